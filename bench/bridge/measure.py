"""Host time for each of PyTorch's launches, and the memory that red zones make PyTorch reserve.

On the simulator no kernel runs: neither figure depends on one. Run it from the project's root.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

GPUGUARD = str(Path(os.environ.get("GPUGUARD_BUILD", "build"), "bin", "gpuguard"))
DEVICE = os.environ.get("GPUGUARD_TEST_DEVICE", "sim")
WORKLOADS = str(Path(__file__).with_name("workloads.py"))
GROUPS = 5
TURNS = 30
STEPS_A_TURN = 10
MEMORY_STEPS = 3


class Workload:
    """A process that runs steps when it is asked to."""

    def __init__(self, python: str, name: str, options: str | None) -> None:
        """With `options` of None, gpuguard is left out."""
        self.report = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        prefix = [GPUGUARD, "sim", "--"] if DEVICE == "sim" else []
        if options is not None:
            prefix = [GPUGUARD, "run", "--device", DEVICE, "--json", self.report.name, "--"]
        settings = {"GPUGUARD_SIM_SKIP": "*", "GPUGUARD_OPTIONS": f"summary=0:{options}"}
        self.process = subprocess.Popen(
            [*prefix, python, WORKLOADS, name, DEVICE],
            env={**os.environ, **settings},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, steps: int) -> dict[str, float]:
        assert self.process.stdout is not None
        print(steps, file=self.process.stdin, flush=True)
        return dict(json.loads(self.process.stdout.readline()))

    def finish(self) -> int:
        """Gives the number of launches."""
        self.process.communicate()
        if self.process.returncode != 0:
            raise subprocess.CalledProcessError(self.process.returncode, self.process.args)
        with self.report:
            records = [json.loads(line) for line in self.report]
        return sum(sum(each["launches"].values()) for each in records if each["type"] == "summary")


def time_group(python: str, name: str) -> tuple[float, float, float]:
    """Microseconds a launch: without gpuguard, added by the bridge, and added by the defaults."""
    # The other detectors' launches are not the bridge's cost.
    quiet = "checks=0:redzone=0:index=0:bridge="
    sides = [Workload(python, name, options) for options in (None, quiet + "0", quiet + "1", "")]
    # They take turns, so that all meet the same state of the machine.
    turns = [[side.run(STEPS_A_TURN)["seconds"] for side in sides] for _ in range(TURNS)]
    launches = max(side.finish() for side in sides) / (TURNS * STEPS_A_TURN)
    figures = [(native, bridged - bare, whole - native) for native, bare, bridged, whole in turns]
    native, bridge, whole = (statistics.median(each) * 1e6 / launches for each in zip(*figures))
    return native, bridge, whole


def host_time(python: str, name: str) -> None:
    native, bridge, whole = (
        f"{statistics.median(each):.1f} ({min(each):.1f} to {max(each):.1f})"
        for each in zip(*(time_group(python, name) for _ in range(GROUPS)))
    )
    print(f"{name}, us a launch: native {native}; the bridge adds {bridge}; gpuguard adds {whole}")


def reserved_mebibytes(python: str, options: str | None) -> float:
    workload = Workload(python, "unet", options)
    reserved = workload.run(MEMORY_STEPS)["reserved"]
    workload.finish()
    return reserved / 2**20


def reserved_memory(python: str) -> None:
    native, guarded = (reserved_mebibytes(python, options) for options in (None, ""))
    print(
        f"U-Net at 8x512x512: PyTorch reserves {native:.0f} MiB, and {guarded:.0f} MiB under "
        f"gpuguard ({guarded / native - 1:+.1%})"
    )


def main() -> None:
    python = os.environ.get("GPUGUARD_TORCH_PYTHON")
    if not python:
        print("Left out: there is no PyTorch; ./dev torch-env installs one")
        return
    print(f"PyTorch bridge, on device {DEVICE}")
    for name in ("pointwise", "transformer", "recurrent"):
        host_time(python, name)
    reserved_memory(python)


if __name__ == "__main__":
    main()
