"""Runs the benchmarks. With no GPU, the default is the host and pytorch parts."""

from __future__ import annotations

import argparse
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path

from bench import compare
from tools import jobs
from tools.sources import ROOT

# Each part takes the device and a deadline, prints its figures, and returns what went wrong.
Part = Callable[[str, jobs.Deadline], "list[str]"]
TORCH_PYTHON = os.environ.get("GPUGUARD_TORCH_PYTHON")
# It starts PyTorch some sixty times, and so needs the time of a whole part.
PYTORCH_COSTS = jobs.BUILD / "bench/pytorch"


def flags(device: str, seconds: float, pattern: str) -> list[str]:
    limit = "1x" if device == "sim" else f"{seconds}s"
    return [f"--benchmark_filter={pattern}", f"--benchmark_min_time={limit}"]


def side_by_side(programs: dict[str, jobs.Command], device: str, end: jobs.Deadline) -> list[str]:
    if not programs:
        return ["there is no program to run"]
    samples = compare.measure(programs, device, end)
    print(f"On {jobs.describe(device)}\n{compare.report(samples)}", flush=True)
    return samples.problems


def in_turn(programs: list[Path], device: str, deadline: jobs.Deadline) -> list[str]:
    problems = []
    for program in programs:
        print(f"\n--- {program.name}", flush=True)
        # One that hangs must leave time for the rest.
        share = 1 if program == programs[-1] else 0.5
        done = jobs.run([program], jobs.environment(device), share * deadline.left())
        print(done.output, end="", flush=True)
        # Google Benchmark ends with status 0 after an error.
        if problem := done.problem() or ("an error" if "ERROR OCCURRED" in done.output else ""):
            problems.append(f"{program.name}: {problem}")
    return problems


def host(device: str, deadline: jobs.Deadline) -> list[str]:
    """Host costs, proof rates and SASS counts, none of which depend on the device."""
    programs = [
        program
        for program in jobs.programs(jobs.BUILD / "bench")
        if not program.name.endswith("_device") and program != PYTORCH_COSTS
    ]
    return in_turn(programs, device, deadline)


def kernels(device: str, deadline: jobs.Deadline) -> list[str]:
    chosen = flags(device, 0.05, "small" if device == "sim" else ".")
    programs: dict[str, jobs.Command] = {
        program.name: [program, *chosen]
        for program in jobs.programs(jobs.BUILD / "bench", "*_device")
    }
    for script in sorted(ROOT.glob("bench/kernels/*_device.py")):
        if TORCH_PYTHON:
            programs[script.name] = [TORCH_PYTHON, script, *chosen]
        else:
            print(f"{script.name} is left out: there is no PyTorch")
    return side_by_side(programs, device, deadline)


def step(name: str, device: str, deadline: jobs.Deadline) -> list[str]:
    if not TORCH_PYTHON:
        return ["there is no PyTorch; ./dev torch-env installs one"]
    chosen = flags(device, 1, f"{name}/{'small' if device == 'sim' else 'large'}")
    command: jobs.Command = [TORCH_PYTHON, ROOT / "bench/steps/steps_device.py", *chosen]
    return side_by_side({name: command}, device, deadline)


PARTS: dict[str, Part] = {
    "host": host,
    "pytorch": functools.partial(in_turn, [PYTORCH_COSTS]),
    "kernels": kernels,
    **{name: functools.partial(step, name) for name in ("deeplab", "transformer", "compiled")},
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    args = jobs.parse_parts(parser, PARTS)
    device = args.device or ("gpu" if jobs.has_gpu() else "sim")
    parts = args.parts or (list(PARTS) if args.device or device == "gpu" else ["host", "pytorch"])
    problems = [p for part in parts for p in PARTS[part](device, jobs.Deadline(args.seconds))]
    if device == "sim":
        print("\nNot measured, for want of a GPU: the cost to kernels and to whole steps.")
    for problem in problems:
        print("FAILED", problem)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
