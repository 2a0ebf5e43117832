#!/usr/bin/env python3
"""Compiles what `tintype emit --target cuda` writes for each conformance case, with NVRTC. It needs no GPU.

    nvrtc.py BINARY [PATH...]      needs numpy and nvidia-cuda-nvrtc

A warning is a failure too. It also compiles the snapshots, which have every operation and unused values.
"""

from __future__ import annotations

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import files
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "conformance"))

from conformance import Case
from emitted import accepted_cases, emit

ROOT = Path(__file__).resolve().parents[2]
SNAPSHOTS = sorted((ROOT / "core/compiler/tests/kernels/snapshots").rglob("*.cu"))


def library(name: str) -> ctypes.CDLL:
    path = next(file for file in files("nvidia-cuda-nvrtc") or [] if file.name.startswith(name))
    return ctypes.CDLL(str(path.locate()))


def complaint(nvrtc: ctypes.CDLL, code: bytes) -> str:
    """Empty if the code compiles cleanly to machine code."""
    # The oldest GPUs that CUDA 13 supports, or that have the tensor cores which the code uses.
    architecture = b"sm_90a" if b"wgmma" in code else b"sm_80" if b"mma.sync" in code else b"sm_75"
    options = [b"--gpu-architecture=" + architecture, b"--use_fast_math"]
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    if status := nvrtc.nvrtcCreateProgram(ctypes.byref(program), code, b"case.cu", 0, None, None):
        return f"NVRTC's status is {status}"
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value + 1)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return log.value.decode().strip() or (f"NVRTC's status is {status}" if status else "")


def fault(nvrtc: ctypes.CDLL, binary: str, case: Case) -> str:
    """Takes the case's first run."""
    done = emit(binary, case, "cuda", case.runs[0])
    return done.stderr.decode() if done.returncode else complaint(nvrtc, done.stdout)


def main(binary: str, *paths: str) -> int:
    # NVRTC looks for its other half by name, and so finds it once it is loaded.
    _builtins, nvrtc = library("libnvrtc-builtins.so"), library("libnvrtc.so")
    if "undefined" not in complaint(nvrtc, b"__global__ void broken() { missing(); }"):
        sys.exit("NVRTC does not report errors")
    chosen = accepted_cases(paths)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = list(pool.map(lambda case: fault(nvrtc, binary, case), chosen))
    faults += [complaint(nvrtc, b"#pragma nv_diag_suppress 177\n" + path.read_bytes()) for path in SNAPSHOTS]
    for path, text in zip([case.path for case in chosen] + SNAPSHOTS, faults, strict=True):
        if text:
            print(f"{path.parent.name}/{path.name}: {text[:2000]}")
    print(f"{faults.count('')} compiled, {len(faults) - faults.count('')} failed")
    return int(any(faults) or not chosen or not SNAPSHOTS)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
