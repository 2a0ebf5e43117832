"""The pipelines of tests/workloads/standard that CuPy has a function for."""

from typing import Any

import cupy
from cupyx.scipy import ndimage


def median3(img: Any) -> Any:
    return ndimage.median_filter(img, 3, mode="nearest")


def median5(img: Any) -> Any:
    return ndimage.median_filter(img, 5, mode="nearest")


def gaussian_blur(img: Any) -> Any:
    return ndimage.gaussian_filter(img, 3, mode="nearest")


def components(mask: Any) -> Any:
    return ndimage.label(mask)[0]


def fourier(parts: Any) -> Any:
    return cupy.fft.fft2(parts.view("c8")[..., 0])[..., None].view("f4")
