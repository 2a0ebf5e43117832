"""Records the slopes through the standard modules, by finite differences."""

from collections.abc import Callable

import numpy as np
import skimage.color
from record_nn import normed
from record_sample import resized
from recording import Array, save, uniform
from scipy import ndimage, optimize, special


def slopes(loss: Callable[[Array], float], at: Array) -> Array:
    flat = optimize.approx_fprime(at.astype("f8").ravel(), lambda it: loss(it.reshape(at.shape)), 1e-7)
    return np.reshape(flat, at.shape)


def energy(img: Array, shift: Array) -> float:
    soft = ndimage.gaussian_filter(skimage.color.rgb2lab(img, channel_axis=0), (0, 0.6, 0.6), mode="nearest")
    # Pillow has no `f64`, so its resize is taken as a matrix.
    basis = resized(np.eye(soft[0].size).reshape(-1, *soft[0].shape), 3, 2, "BILINEAR")
    small = np.tensordot(soft.reshape(3, -1), basis, 1)
    at = [[shift[1]] * 2, [shift[0], 1 + shift[0]]]
    return float(sum((ndimage.map_coordinates(plane, at, order=1) ** 2).sum() for plane in small))


def loss(logits: Array) -> float:
    active = special.expit(logits) + special.softplus(logits) + logits * special.ndtr(logits)
    return float(-special.log_softmax(normed(active, -1), -1)[[0, 1], [3, 1]].sum())


if __name__ == "__main__":
    img, shift, logits = uniform(1, 3, 4, 5), np.array([0.3, 0.6], "f4"), uniform(2, 2, 4, low=-2, high=2)
    img[:, 1, 2], logits[0, 1] = 0, 0
    save(
        "gradients",
        {"img": img, "shift": shift, "logits": logits, "labels": np.array([3, 1], "i4")},
        by_img=slopes(lambda it: energy(it, shift), img),
        by_shift=slopes(lambda it: energy(img.astype("f8"), it), shift),
        by_logits=slopes(loss, logits),
    )
