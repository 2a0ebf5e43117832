"""What the `record_*.py` scripts share. They write the .npz of the cases here, and CI doesn't run them.

They need `pip install -r tests/library/requirements.txt`. A Func's `f(x, y, c)` is an array's `a[c, y, x]`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


def uniform(seed: int, *shape: int, low: float = 0, high: float = 1) -> Array:
    """Random `f32`s on a grid of 256 levels, so that they compress."""
    levels = np.random.default_rng(seed).integers(0, 256, shape)
    return (low + (high - low) * levels / 255).astype("f4")


def save(case: str, inputs: dict[str, Any], **outputs: Any) -> None:
    """Writes a case's one run. Outputs of 64 bits become `f32` and `i32`, and a list of arrays is stacked."""
    arrays: dict[str, Any] = {f"0/in/{name}": array for name, array in inputs.items()}
    for name, output in outputs.items():
        array = np.asarray(output)
        narrow = {"float64": "f4", "int64": "i4"}.get(array.dtype.name, array.dtype.name)
        arrays[f"0/out/{name}"] = array.astype(narrow)
    np.savez_compressed(Path(__file__).parent / f"{case}.npz", **arrays)
