"""Records the cases of the module `filter`."""

from typing import Any

import cv2
import numpy as np
import skimage.filters
from recording import Array, save, uniform
from scipy import ndimage

PLANE: dict[str, Any] = {"axes": (-2, -1), "mode": "nearest"}


def linear() -> None:
    img, k = uniform(1, 2, 6, 7, high=255).astype("u1"), uniform(2, 3, 4, low=-0.5)
    f, kx, ky = img.astype("f8"), np.array([0.1, 0.2, 0.3, 0.4]), np.array([1.0, -2, 3])
    soft = skimage.filters.gaussian(f, 1, channel_axis=0)
    grey = f.sum(0)
    boxed = ndimage.uniform_filter(grey, 3, **PLANE)
    save(
        "filter_linear",
        {"img": img, "k": k},
        blurred=[
            ndimage.gaussian_filter(f, 1.3, **PLANE),
            ndimage.gaussian_filter(f, (0, 3, 3), mode="reflect"),
            ndimage.gaussian_filter(f, (0, 0, 0.8), mode="constant"),
            ndimage.uniform_filter(f, 4, **PLANE),
            f + 0.5 * (f - soft),
        ],
        filtered=[
            ndimage.correlate(f, k, **PLANE),
            ndimage.convolve(f, k, **PLANE),
            [cv2.sepFilter2D(plane, -1, kx, ky) for plane in f],
            ndimage.laplace(f, **PLANE),
        ],
        slopes=[
            [ndimage.sobel(boxed, axis, mode="nearest") for axis in (1, 0)],
            [cv2.Scharr(grey, -1, dx, 1 - dx, borderType=cv2.BORDER_REPLICATE) for dx in (1, 0)],
        ],
    )


def guided(f: Array, guide: Array, radius: int, eps: float) -> Array:
    """He, Sun and Tang's algorithm 1. OpenCV has it only among its extra modules."""

    def mean(image: Array) -> Array:
        return np.asarray(ndimage.uniform_filter(image, 2 * radius + 1, **PLANE))

    a = (mean(guide * f) - mean(guide) * mean(f)) / (mean(guide**2) - mean(guide) ** 2 + eps)
    return np.asarray(mean(a) * guide + mean(mean(f) - a * mean(guide)))


def edges() -> None:
    grey, img = uniform(3, 7, 9, high=255).astype("u1"), uniform(4, 3, 7, 9)
    save(
        "filter_edges",
        {"bytes": grey, "img": img},
        ordered=[cv2.medianBlur(grey, 3), ndimage.median_filter(grey, 4), ndimage.rank_filter(grey, 2, 3, **PLANE)],
        smooth=[
            [cv2.bilateralFilter(plane, 5, 0.3, 2, borderType=cv2.BORDER_REPLICATE) for plane in img],
            np.moveaxis(cv2.bilateralFilter(np.dstack(list(img)), 5, 0.6, 2), -1, 0),
            guided(img, img[1], 2, 0.01),
        ],
    )


def up(coarse: Array, shape: tuple[int, ...]) -> Array:
    """`pyrUp` has no option to repeat the edges."""
    return np.asarray(cv2.pyrUp(np.pad(coarse, 1, "edge"))[2 : 2 + shape[0], 2 : 2 + shape[1]])


def pyramids() -> None:
    img = uniform(5, 10, 13, high=255).astype("u1")
    f = img.astype("f8")
    half = cv2.pyrDown(f, borderType=cv2.BORDER_REPLICATE)
    quarter = cv2.pyrDown(half, borderType=cv2.BORDER_REPLICATE)
    middle = 2 * (half - up(quarter, half.shape)) + up(quarter, half.shape)
    boosted = 3 * (f - up(half, f.shape)) + up(middle, f.shape)
    save("filter_pyramids", {"img": img}, down=cv2.pyrDown(f), up=up(f, (20, 26)), coarse=quarter, boosted=boosted)


if __name__ == "__main__":
    linear()
    edges()
    pyramids()
