"""Compiles the bridge against an installation's own headers."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

from gpuguard.errors import BridgeError
from gpuguard.installation import SOURCES, Installation

COMPILERS = ("c++", "g++", "clang++")
FIRST_WITH_CXX20 = (2, 12)
LIMIT_SECONDS = 300
# c10::Error::add_context(std::string). A library of the old ABI has symbols of the new one too.
OLD_ABI_SYMBOL = b"_ZN3c105Error11add_contextESs"


def find_compiler() -> list[str]:
    """The command in CXX, or else the first usual compiler on PATH."""
    chosen = os.environ.get("CXX", "").strip()
    if not chosen:
        for name in COMPILERS:
            if shutil.which(name):
                return [name]
    elif shutil.which(chosen):
        return [chosen]
    else:
        try:
            command = shlex.split(chosen)
        except ValueError as error:
            raise BridgeError(f"CXX={chosen} is not a command: {error}") from None
        if shutil.which(command[0]):
            return command
    missing = f"CXX={chosen} was not found" if chosen else "there is no C++ compiler on PATH"
    raise BridgeError(f"{missing}; install g++, or run `gpuguard prepare` where there is one")


def _holding(header: str, folders: list[Path]) -> Path | None:
    return next((folder for folder in folders if (folder / header).is_file()), None)


def _torch_headers(torch: Installation) -> Path:
    # conda-forge keeps them beside the real libraries, outside the package.
    folders = [torch.folder / "include", torch.libraries[0].resolve().parent.parent / "include"]
    found = _holding("ATen/record_function.h", folders)
    if found is None:
        raise BridgeError(f"PyTorch's headers are not in {folders[0]}")
    return found


def _python_headers() -> Path:
    folder = Path(sysconfig.get_path("include"))
    if not (folder / "Python.h").is_file():
        raise BridgeError(f"Python.h is not in {folder}; install python3-dev or its like")
    return folder


def _cuda_headers(torch: Installation) -> list[Path]:
    """Our few declarations, and then a toolkit's headers, for a PyTorch that needs more."""
    toolkits = [
        Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include"),
        torch.folder.parent / "triton/backends/nvidia/include",
    ]
    toolkit = _holding("crt/host_defines.h", toolkits)
    return [SOURCES / "cuda", *([toolkit] if toolkit else [])]


def flags(torch: Installation, cuda_headers: Path = SOURCES / "cuda") -> list[str]:
    """What any C++ file needs in order to use this PyTorch."""
    new_abi = OLD_ABI_SYMBOL not in torch.libraries[0].read_bytes()
    return [
        "-std=c++20" if torch.version >= FIRST_WITH_CXX20 else "-std=c++17",
        f"-D_GLIBCXX_USE_CXX11_ABI={int(new_abi)}",
        *("-isystem", str(cuda_headers), "-isystem", str(_torch_headers(torch))),
    ]


def _run(command: list[str], scratch: Path, log: Path) -> bool:
    with log.open("a", errors="backslashreplace") as output:
        print(shlex.join(command), file=output, flush=True)
        try:
            done = subprocess.run(
                command,
                stdout=output,
                stderr=output,
                env={**os.environ, "TMPDIR": str(scratch)},
                timeout=LIMIT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise BridgeError(f"{command[0]} took over {LIMIT_SECONDS} s") from None
        except OSError as error:
            raise BridgeError(f"cannot run {command[0]}: {error.strerror}") from None
    return done.returncode == 0


def compile_bridge(torch: Installation, scratch: Path, log: Path) -> Path:
    """Builds the library in the empty folder `scratch`. The compiler's output goes to `log`."""
    compiler = find_compiler()
    # NDEBUG is not optional: it changes the layout of PyTorch's classes.
    common = [*compiler, "-O2", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", f"-I{SOURCES}"]
    frames, unit, library = scratch / "frames.o", scratch / "bridge.cc", scratch / "bridge.so"
    # One translation unit, because nearly all of the time goes into PyTorch's headers.
    unit.write_text("".join(f'#include "{part.name}"\n' for part in sorted(SOURCES.glob("*.cc"))))
    source = str(SOURCES / "python_frames.c")
    python = [*common, f"-I{_python_headers()}", "-c", "-xc", source, "-o", str(frames)]
    # With no run path, the libraries' names match those that the process has loaded.
    link = ["-shared", str(unit), str(frames), *map(str, torch.libraries), "-ldl"]
    commands = [
        [*common, *flags(torch, cuda), *link, "-o", str(library)] for cuda in _cuda_headers(torch)
    ]
    if not (_run(python, scratch, log) and any(_run(each, scratch, log) for each in commands)):
        raise BridgeError(f"{compiler[0]} could not build it; see {log}")
    return library
