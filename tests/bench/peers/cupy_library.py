"""Running and timing in CuPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cupy

from .timing import Rotation, median_ms


def description() -> dict[str, str]:
    return {"device": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), "version": cupy.__version__}


def upload(array: Any) -> Any:
    return cupy.asarray(array)


def download(array: Any) -> Any:
    return array.get()


def program(version: Callable[..., tuple[Any, ...]]) -> Callable[..., tuple[Any, ...]]:
    return version


def time(run: Callable[..., Any], inputs: list[Any], sets: int) -> dict[str, float]:
    """The milliseconds of a run. `label` waits for the device, so there is no CUDA graph."""
    rotation = Rotation(run, [[array.copy() for array in inputs] for _ in range(sets)])
    return {"plain calls": median_ms(rotation.step, cupy.cuda.Device().synchronize)}


def intermediate_bytes(run: Callable[..., Any], inputs: list[Any]) -> int:
    """What a new pool holds after a run, beside the outputs."""
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        _outputs = run(*inputs)
    return int(pool.total_bytes() - pool.used_bytes())
