"""Five of Halide's apps in NumPy and SciPy, in the type of their data, and with SciPy's filters where it has them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage, signal


def luma(img: Any) -> Any:
    red, green, blue = img.astype("f4", copy=False)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def blur(img: Any) -> Any:
    across = (img[:, :-8] + img[:, 1:-7] + img[:, 2:-6]) // 3
    return (across[:-2] + across[1:-1] + across[2:]) // 3


def unsharp(img: Any) -> Any:
    grey, sigma = luma(img), 1.5
    gauss = np.exp(-(np.arange(-3, 4) ** 2) / (2 * sigma**2)) / (sigma * np.sqrt(2 * np.pi))
    blurred = ndimage.correlate1d(ndimage.correlate1d(grey, gauss, 0, mode="nearest"), gauss, 1, mode="nearest")
    return img * ((2 * grey - blurred) / np.maximum(grey, 1e-6))


def harris(img: Any) -> Any:
    """Slices are faster than `ndimage.sobel` and `ndimage.uniform_filter`."""

    def box(f: Any) -> Any:
        down = f[:-2] + f[1:-1] + f[2:]
        return down[:, :-2] + down[:, 1:-1] + down[:, 2:]

    grey = luma(img[:, 1:-1, 1:-1])
    across, down = grey[:, 2:] - grey[:, :-2], grey[2:] - grey[:-2]
    gx = (across[:-2] + 2 * across[1:-1] + across[2:]) / 12
    gy = (down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]) / 12
    a, b, c = box(gx * gx), box(gy * gy), box(gx * gy)
    return a * b - c * c - 0.04 * (a + b) ** 2


def hist(img: Any) -> Any:
    grey = luma(img)
    bins = grey.astype("u1")
    level = (np.bincount(bins.ravel(), minlength=256).cumsum().astype("f4") * (255 / bins.size)).clip(0, 255)[bins]
    cr, cb = 0.713 * (img[0] - grey), 0.564 * (img[2] - grey)
    return np.stack([level + 1.4 * cr, level - 0.343 * cb - 0.711 * cr, level + 1.765 * cb]).clip(0, 255).astype("u1")


def iir_blur(img: Any, alpha: float) -> Any:
    weights = np.array([alpha], "f4"), np.array([1, alpha - 1], "f4")
    for axis in (1, 1, 2, 2):
        # The first sample stays as it is. Each pass leaves the axis reversed for the next.
        start = (1 - alpha) * img.take([0], axis)
        img = np.flip(signal.lfilter(*weights, img, axis, zi=start)[0], axis)
    return img
