"""ops.py CASE: a one-byte overflow in or after an op that the bridge wraps."""

import contextlib
import ctypes
import os
import sys

import torch
from torch.utils._python_dispatch import TorchDispatchMode

EXTENSION = ctypes.CDLL(os.environ["EXTENSION"])
EXTENSION.clear.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p]


def overflow(tensor):
    EXTENSION.clear(0, tensor.data_ptr(), tensor.nbytes + 1, None)


class OverflowsInside(TorchDispatchMode):
    """Python that runs within an op."""

    def __init__(self, tensor):
        super().__init__()
        self.tensor = tensor

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        if op.__name__.split(".")[0] in ("neg", "cat", "_foreach_sqrt", "native_layer_norm"):
            overflow(self.tensor)  # inside
        return result


def inside(op):
    tensor = torch.ones(24, device="cuda").view(4, 6)
    other = torch.ones(2, 4, 6, device="cuda")
    first = other[0]
    with OverflowsInside(tensor):
        op(tensor, first, other)


def short_storage():
    tensor = torch.ones(5, 7, device="cuda").t()
    tensor.untyped_storage().resize_(tensor.nbytes - 4)
    tensor.fill_(3)  # short


def short_storage_late():
    """The same shape and line as in many sound calls before."""
    for step in range(22):
        tensor = torch.ones(5, 7, device="cuda").t()
        if step == 21:
            tensor.untyped_storage().resize_(tensor.nbytes - 4)
        tensor.fill_(step)


def training():
    """Has no overflow. Its kernels take new seeds and step sizes in each step."""
    model = torch.nn.Sequential(torch.nn.Linear(6, 5), torch.nn.Dropout(), torch.nn.LayerNorm(5))
    optimizer = torch.optim.Adam(model.cuda().parameters())
    inputs = torch.ones(4, 6, device="cuda")
    for step in range(24):
        print(f"step {step}", file=sys.stderr, flush=True)
        optimizer.zero_grad()
        model(inputs).sum().backward()
        optimizer.step()


def after_an_error():
    tensor = torch.ones(4, 6, device="cuda")
    with contextlib.suppress(RuntimeError):
        tensor.mm(tensor)
    overflow(tensor)  # after


def made_in_turn():
    first = torch.ones(4, 6, device="cuda").neg()
    second = first.neg()  # second
    overflow(second)


def profiled():
    """Has no overflow. The profiler's callback must reach the thread of the backward pass."""
    leaf = torch.ones(4, 6, device="cuda", requires_grad=True)
    activities = [torch.profiler.ProfilerActivity.CPU]
    leaf.tanh().sum().backward()
    with torch.profiler.profile(activities=activities, record_shapes=True) as profile:
        leaf.tanh().sum().backward()
    for event in profile.events():
        if "aten::tanh" in event.name:
            print(event.name, event.input_shapes)


CASES = {
    "argument": lambda: inside(lambda tensor, *_: tensor.neg()),
    "list": lambda: inside(lambda tensor, first, _: torch._foreach_sqrt([first, tensor])),
    "list_reference": lambda: inside(lambda tensor, first, _: torch.cat([first, tensor])),
    "optional": lambda: inside(lambda tensor, _, other: torch.layer_norm(other, (4, 6), tensor)),
    "short_storage": short_storage,
    "short_storage_late": short_storage_late,
    "training": training,
    "after_an_error": after_an_error,
    "made_in_turn": made_in_turn,
    "profiled": profiled,
}

# With no callbacks, only a wrapper can name an op.
torch.autograd._enable_record_function(sys.argv[1] in ("profiled", "training"))
CASES[sys.argv[1]]()
torch.cuda.synchronize()
