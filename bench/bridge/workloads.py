"""workloads.py NAME gpu|sim: runs as many steps as each line of input says, and answers in JSON."""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

Step = Callable[[], object]


def training(model: nn.Module, loss: Callable[[], Tensor]) -> Step:
    optimizer = torch.optim.Adam(model.cuda().parameters())

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def pointwise() -> Step:
    first, second = torch.ones(64, device="cuda"), torch.ones(64, device="cuda")
    return lambda: [(first + second).relu() for _ in range(100)]


def transformer() -> Step:
    model = nn.Sequential(*(nn.TransformerEncoderLayer(64, 4, 128) for _ in range(2)))
    tokens = torch.ones(16, 4, 64, device="cuda")
    return training(model, lambda: model(tokens).square().mean())


def recurrent() -> Step:
    """Has ops that the bridge does not wrap, and indices."""
    model = nn.ModuleList([nn.Embedding(50, 32), nn.GRUCell(32, 32), nn.Linear(32, 50)])
    tokens = torch.zeros(9, 4, dtype=torch.int64, device="cuda")

    def loss() -> Tensor:
        state, scores = None, []
        for word in model[0](tokens[:-1]):
            state = model[1](word, state)
            scores.append(model[2](nn.functional.leaky_relu(state)))
        return nn.functional.cross_entropy(torch.cat(scores), tokens[1:].flatten())

    return training(model, loss)


def convolutions(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class Level(nn.Module):  # type: ignore[misc]
    """A U-Net from one resolution down, which returns as many channels as it takes."""

    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()
        self.inner = nn.Sequential(
            nn.MaxPool2d(2),
            convolutions(channels, 2 * channels),
            Level(2 * channels, depth - 1) if depth > 1 else nn.Identity(),
            nn.ConvTranspose2d(2 * channels, channels, 2, stride=2),
        )
        self.merge = convolutions(2 * channels, channels)

    def forward(self, skipped: Tensor) -> Tensor:
        return self.merge(torch.cat([skipped, self.inner(skipped)], dim=1))


def unet() -> Step:
    model = nn.Sequential(convolutions(3, 64), Level(64, depth=4), nn.Conv2d(64, 21, 1))
    images = torch.zeros(8, 3, 512, 512, device="cuda")
    mask = torch.zeros(8, 512, 512, dtype=torch.int64, device="cuda")
    return training(model, lambda: nn.functional.cross_entropy(model(images), mask))


def seconds_of(step: Step) -> float:
    start = time.thread_time()
    step()
    seconds = time.thread_time() - start
    torch.cuda.synchronize()
    return seconds


def main() -> None:
    name, device = sys.argv[1:]
    torch.backends.cudnn.enabled = device == "gpu"
    # With the backward pass on this thread, one thread's clock covers the whole step.
    torch.autograd.set_multithreading_enabled(False)
    step = {make.__name__: make for make in (pointwise, transformer, recurrent, unet)}[name]()
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        for line in sys.stdin:
            seconds = statistics.median(seconds_of(step) for _ in range(int(line)))
            answer = {"seconds": seconds, "reserved": torch.cuda.max_memory_reserved()}
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
