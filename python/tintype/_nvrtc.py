"""Finds the NVRTC that pip installs with PyTorch, CuPy, JAX or `tintype[cuda]`, which is on no search path."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
from pathlib import Path

# It loads its built-ins by name, so those come first.
PATTERNS = {
    "linux": ["nvidia/*/lib/libnvrtc-builtins.so.1[23].*", "nvidia/*/lib/libnvrtc.so.1[23]"],
    "win32": [
        f"{folder}/{name}"
        for name in ("nvrtc-builtins64_1[23]*.dll", "nvrtc64_1[23]0_0.dll")
        for folder in ("nvidia/*/bin", "nvidia/*/bin/x86_64", "torch/lib")
    ],
}


@functools.cache
def preload() -> None:
    """A library that is loaded is then found by its bare name, which is how the back end asks for it."""
    loaded = set()
    # Only where packages are installed, and not the working folder or the script's.
    folders = [Path(folder) for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    for pattern in PATTERNS.get(sys.platform, []):
        for path in (path for folder in folders for path in folder.glob(pattern)):
            if path.name not in loaded:
                loaded.add(path.name)
                with contextlib.suppress(OSError):
                    ctypes.CDLL(str(path))
