"""Running and timing under `jax.jit`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from .timing import Rotation, median_ms


def description() -> dict[str, str]:
    return {"device": jax.devices()[0].device_kind, "version": jax.__version__}


def upload(array: Any) -> Any:
    return jax.device_put(array)


def download(array: Any) -> Any:
    return np.asarray(array)


def program(version: Callable[..., tuple[Any, ...]]) -> Any:
    return jax.jit(version)


def time(run: Callable[..., Any], inputs: list[Any], sets: int) -> dict[str, float]:
    """The milliseconds of a run. XLA makes CUDA graphs by itself."""
    rotation = Rotation(run, [[array.copy() for array in inputs] for _ in range(sets)])
    return {"plain calls": median_ms(rotation.step, lambda: jax.block_until_ready(rotation.outputs))}


def intermediate_bytes(run: Any, inputs: list[Any]) -> int:
    return int(run.lower(*inputs).compile().memory_analysis().temp_size_in_bytes)
