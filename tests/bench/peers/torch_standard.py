"""The pipelines of tests/workloads/standard in PyTorch, which has no connected components."""

from typing import Any

import torch
import torch.nn.functional as functional

from .torch_library import DEVICE, compiled

BELL = torch.softmax(-(torch.arange(-12.0, 13.0, device=DEVICE) ** 2) / 18, 0)


def padded(img: Any, margin: int) -> Any:
    return functional.pad(img[None], [margin] * 4, "replicate")[0]


@compiled
def jacobi(u: Any, img: Any) -> Any:
    e = padded(u, 1)
    return (e[1:-1, :-2] + e[1:-1, 2:] + e[:-2, 1:-1] + e[2:, 1:-1] + img) / 5


def relax(img: Any, rounds: int) -> Any:
    u = img
    for _ in range(rounds):
        u = jacobi(u, img)
    return u


def relax_unrolled(img: Any, rounds: int) -> Any:
    return relax(img, rounds)


def median(img: Any, size: int) -> Any:
    return padded(img, size // 2).unfold(0, size, 1).unfold(1, size, 1).flatten(2).median(2).values


@compiled
def median3(img: Any) -> Any:
    return median(img, 3)


@compiled
def median5(img: Any) -> Any:
    return median(img, 5)


@compiled
def gaussian_blur(img: Any) -> Any:
    rows = functional.conv2d(padded(img, 12)[None], BELL.view(1, 1, 1, -1))
    return functional.conv2d(rows, BELL.view(1, 1, -1, 1))[0]


@compiled
def downscale(img: Any) -> Any:
    size = [extent * 3 // 8 for extent in img.shape[1:]]
    return functional.interpolate(img[None], size, mode="bicubic", antialias=True)[0]


def fourier(parts: Any) -> Any:
    return torch.view_as_real(torch.fft.fft2(torch.view_as_complex(parts)))
