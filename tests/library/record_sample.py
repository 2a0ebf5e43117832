"""Records the cases of the module `sample`."""

from typing import Any

import cv2
import numpy as np
import skimage.transform
from PIL import Image
from recording import Array, save, uniform
from scipy import ndimage


def resized(planes: Array, width: int, height: int, method: str = "LANCZOS") -> Array:
    images = [Image.fromarray(plane.astype("f4")) for plane in planes]
    return np.array([image.resize((width, height), Image.Resampling[method]) for image in images])


def resize() -> None:
    img = uniform(1, 2, 9, 23, high=255).astype("u1")
    methods = ["NEAREST", "BILINEAR", "BICUBIC", "LANCZOS"]
    # OpenCV takes true areas only if both axes shrink or both grow.
    narrow = [cv2.resize(plane.astype("f8"), (7, 9), interpolation=cv2.INTER_AREA) for plane in img]
    area = [cv2.resize(plane, (7, 13), interpolation=cv2.INTER_AREA) for plane in narrow]
    small = Image.fromarray(img[0])
    small.thumbnail((20, 4))
    by = [resized(img, 7, 13, method) for method in methods]
    save("sample_resize", {"img": img}, resized=[*by, area], small=resized(img, *small.size))


def lanczos(img: Array, u: Array, v: Array) -> Array:
    def weights(at: Array, size: int) -> tuple[Array, Array]:
        taps = np.floor(at)[..., None] + np.arange(-2, 4)
        weight = np.sinc(taps - at[..., None]) * np.sinc((taps - at[..., None]) / 3)
        return taps.clip(0, size - 1).astype(int), weight / weight.sum(-1, keepdims=True)

    (xs, across), (ys, down) = weights(u, img.shape[2]), weights(v, img.shape[1])
    return np.asarray(np.einsum("c...ji,...j,...i->c...", img[:, ys[..., None], xs[..., None, :]], down, across))


def cubic(plane: Array, inverse: Array, shape: tuple[int, ...]) -> Array:
    return np.asarray(skimage.transform.warp(plane, inverse, output_shape=shape, order=3, mode="edge", clip=False))


def warps() -> None:
    img, at = uniform(2, 2, 7, 9), uniform(3, 24, 2, low=-2.1, high=10)
    affine = np.array([[0.9, 0.3, -1.2], [-0.2, 1.1, 0.7]], "f4")
    homography = np.array([[1.1, 0.2, -0.6], [0.1, 0.9, 0.4], [0.02, -0.01, 1]], "f4")
    y, x = np.mgrid[:7, :9]
    points = [[ndimage.map_coordinates(it, at.T[::-1], order=n, mode="nearest") for it in img] for n in (0, 1)]
    curved = [cubic(img[0], np.array([[1, 0, u], [0, 1, v], [0, 0, 1]]), (1, 1)).item() for u, v in at]
    save(
        "sample_warps",
        {"img": img, "at": at, "affine": affine, "homography": homography},
        points=[*points, lanczos(img, *at.T), [curved] * 2],
        warped=[
            [cv2.warpAffine(plane, affine, (9, 7)) for plane in img],
            [cubic(plane, np.linalg.inv(homography), (7, 9)) for plane in img],
            [skimage.transform.rotate(plane, 25, order=0, mode="edge") for plane in img],
            lanczos(img, x + np.sin(y), y * 0.7),
        ],
    )


def channels(pattern: str, shape: tuple[int, ...]) -> Array:
    return np.tile(np.reshape(["RGB".index(it) for it in pattern], (2, 2)), shape)[: shape[0], : shape[1]]


def malvar(raw: Array, pattern: str) -> Array:
    """By the kernels of Malvar, He and Cutler (2004), given here by their upper left quarters."""

    def filtered(quarter: Any) -> Array:
        return np.asarray(ndimage.convolve(raw.astype("f8"), np.pad(quarter, (0, 2), "reflect") / 8, mode="mirror"))

    in_row = np.array([[0, 0, 0.5], [0, -1, 0], [-1, 4, 5]])
    green, opposite = filtered([[0, 0, -1], [0, 0, 2], [-1, 2, 4]]), filtered([[0, 0, -1.5], [0, 2, 0], [-1.5, 0, 6]])
    site = channels(pattern, raw.shape)
    red, blue = (
        np.select(
            [site == c, site == 2 - c, (site == c).any(1, keepdims=True)],
            [raw, opposite, filtered(in_row)],
            filtered(in_row.T),
        )
        for c in (0, 2)
    )
    return np.array([red, np.where(site == 1, raw, green), blue])


def demosaic() -> None:
    # Multiples of 4, so that OpenCV's means are whole.
    raw, patterns = uniform(4, 6, 7, high=255).astype("u2") * 4, ["RGGB", "GRBG", "GBRG", "BGGR"]
    soft = [cv2.cvtColor(raw, getattr(cv2, f"COLOR_Bayer{it}2RGB"))[1:-1, 1:-1] for it in patterns]
    save(
        "sample_demosaic",
        {"raw": raw},
        malvar=[malvar(raw, it) for it in patterns],
        inner=np.moveaxis(np.array(soft, "f4"), -1, 1),
        channel=[channels(it, (2, 2)) for it in patterns],
    )


if __name__ == "__main__":
    resize()
    warps()
    demosaic()
