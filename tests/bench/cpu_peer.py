"""A `processes.Timer` for a library that Halide compiled, or for a version in NumPy: cpu_peer.py REQUEST.json

Before it is ready, it saves the outputs of one run.
"""

from __future__ import annotations

import ctypes
import importlib
import inspect
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from peers.timing import Rotation, median_ms, set_count

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
CACHE_LINE = 64
# A longer run is timed only three times.
SLOW_SECONDS = 0.15


class HalideBuffer(ctypes.Structure):
    """`halide_buffer_t`."""

    _fields_ = (
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(ctypes.c_int32)),
        ("padding", ctypes.c_void_p),
    )


def halide_buffer(array: Any) -> HalideBuffer:
    axes = zip(array.shape[::-1], array.strides[::-1], strict=True)
    # Each dimension has its minimum, extent, stride and flags.
    words = [word for extent, stride in axes for word in (0, extent, stride // array.itemsize, 0)]
    code, dimensions = "iuf".index(array.dtype.kind), (ctypes.c_int32 * len(words))(*words)
    return HalideBuffer(0, None, array.ctypes.data, 0, code, 8 * array.itemsize, 1, array.ndim, dimensions, None)


def aligned_copy(array: Any) -> Any:
    memory = np.empty(array.nbytes + CACHE_LINE, "u1")
    copy = memory[-memory.ctypes.data % CACHE_LINE :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def halide_version(request: dict[str, Any], inputs: list[Any]) -> tuple[Callable[..., Any], list[list[Any]]]:
    """A function, and its arguments for each set of data."""
    pipeline = ctypes.CDLL(request["library"]).pipeline
    outputs = [np.zeros(each["extents"][::-1], each["type"]) for each in request["shapes"]]

    def run(arrays: list[Any], buffers: list[Any]) -> tuple[Any, ...]:
        if status := pipeline(*buffers):
            raise SystemExit(f"error: Halide's pipeline gave status {status}")
        return tuple(arrays[len(inputs) :])

    count = set_count(sum(array.nbytes for array in [*inputs, *outputs]))
    sets = [[aligned_copy(array) for array in [*inputs, *outputs]] for _ in range(count)]
    return run, [[arrays, [ctypes.pointer(halide_buffer(array)) for array in arrays]] for arrays in sets]


def numpy_version(request: dict[str, Any], inputs: list[Any]) -> tuple[Callable[..., Any], list[list[Any]]]:
    function = getattr(importlib.import_module("peers.numpy_apps"), request["app"])
    params = {
        name: value for name, value in request["params"].items() if name in inspect.signature(function).parameters
    }
    count = set_count(2 * sum(array.nbytes for array in inputs))
    return lambda *arrays: (function(*arrays, **params),), [list(map(aligned_copy, inputs)) for _ in range(count)]


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def main(request: dict[str, Any]) -> None:
    # Freed memory stays in the process, as Tintype's does, so that no peer's time is that of page faults.
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)
    version = halide_version if "library" in request else numpy_version
    rotation = Rotation(*version(request, [np.load(path) for path in request["inputs"]]))
    for path, array in zip(request["outputs"], rotation.outputs[0], strict=True):
        np.save(path, array)
    print("ready", flush=True)
    sys.stdin.readline()
    # The process's CPU time can be trusted on a busy machine.
    start, runs = time.process_time(), 0

    def step() -> None:
        nonlocal runs
        runs += 1
        rotation.step()

    first = seconds_of(step)
    if first < SLOW_SECONDS:
        ms = median_ms(step, lambda: None)
    else:
        ms = 1000 * statistics.median([first, seconds_of(step), seconds_of(step)])
    print(json.dumps({"median_ms": ms, "cpu_ms": 1000 * (time.process_time() - start) / runs}), flush=True)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
