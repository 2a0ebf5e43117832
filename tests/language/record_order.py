"""Writes the .npz of `large_windows.tin` and `percentiles.tin`, from NumPy's sort. CI doesn't run it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def save(case: str, inputs: dict[str, Any], **outputs: Any) -> None:
    arrays = {f"0/in/{name}": array for name, array in inputs.items()}
    arrays |= {f"0/out/{name}": array for name, array in outputs.items()}
    np.savez_compressed(Path(__file__).with_name(f"{case}.npz"), **arrays)


def windows(image: Any, radius: int) -> Any:
    view = sliding_window_view(np.pad(image, radius, mode="edge"), (2 * radius + 1,) * 2)
    return np.sort(view.reshape(*image.shape, -1))


random = np.random.default_rng(1)
img = random.integers(-30000, 30000, (13, 19)).astype("i2")
depth = random.integers(-99, 99, (13, 19)).astype("f4") / 8
depth[random.random(depth.shape) < 0.2] = np.nan
near = windows(depth, 1)
middles = np.isfinite(near).sum(-1, keepdims=True) // 2
filled = np.take_along_axis(near, middles, -1)[..., 0]
save("large_windows", {"img": img, "depth": depth}, wide=windows(img, 6)[..., 40], filled=filled)

photo = random.integers(-500, 500, (3, 24, 40)).astype("f4") / 16
save("percentiles", {"photo": photo}, levels=np.sort(photo.reshape(3, -1))[:, int(960 * 0.75)])
