"""The PyTorch and the Python that a bridge is built for. PyTorch is read, never imported."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import sys
from pathlib import Path

from gpuguard.errors import BridgeError

SOURCES = Path(__file__).parent / "bridge"
LIBRARIES = ("libc10.so", "libc10_cuda.so", "libtorch_cpu.so")
OLDEST = (2, 6)


class Installation:
    """One installed PyTorch with CUDA, under the running Python."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.libraries = [folder / "lib" / name for name in LIBRARIES]
        try:
            self._description = (folder / "version.py").read_text(encoding="utf-8")
            self._sizes = [library.stat().st_size for library in self.libraries]
        except OSError as error:
            raise BridgeError(
                f"{folder} is not a PyTorch with CUDA: it lacks {error.filename}"
            ) from None
        found = re.search(r"__version__ = ['\"](\d+)\.(\d+)", self._description)
        if not found:
            raise BridgeError(f"{folder / 'version.py'} gives no version")
        self.version = (int(found[1]), int(found[2]))
        if self.version < OLDEST:
            raise BridgeError(
                f"PyTorch {found[1]}.{found[2]} is older than {OLDEST[0]}.{OLDEST[1]}"
            )

    @classmethod
    def importable(cls) -> Installation:
        """The one that `import torch` would give."""
        spec = importlib.util.find_spec("torch")
        if spec is None or spec.origin is None:
            raise BridgeError(f"{sys.executable} has no PyTorch")
        return cls(Path(spec.origin).parent)

    def key(self) -> str:
        """Names the bridge that fits. It holds no path or time, so a cache can be moved."""
        digest = hashlib.sha256()
        # Builds of one version can share a version.py; their libraries differ in size.
        identity = (self._description, self._sizes, sys.hexversion, sys.abiflags, os.uname()[4])
        digest.update(repr(identity).encode())
        for source in (*sorted(SOURCES.rglob("*.[hc]*")), SOURCES.parent / "compiler.py"):
            digest.update(source.read_bytes())
        python = sys.implementation.cache_tag
        version = f"{self.version[0]}.{self.version[1]}"
        # By this prefix, reports tell the bridge's frames from the user's.
        return f"gpuguard_torch-{version}-{python}-{digest.hexdigest()[:16]}"
