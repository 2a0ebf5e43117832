"""Six of Halide's apps in PyTorch."""

import math
from typing import Any

import torch.nn.functional as functional

from .torch_library import compiled


@compiled
def blur(img: Any) -> Any:
    rows = (img[:, :-8] + img[:, 1:-7] + img[:, 2:-6]) // 3
    return (rows[:-2] + rows[1:-1] + rows[2:]) // 3


def luma(img: Any) -> Any:
    return 0.299 * img[0] + 0.587 * img[1] + 0.114 * img[2]


@compiled
def unsharp(img: Any) -> Any:
    (_, height, width), sigma = img.shape, 1.5
    taps = [math.exp(-i * i / (2 * sigma * sigma)) / (sigma * math.sqrt(2 * math.pi)) for i in range(-3, 4)]
    grey = luma(img)
    edge = functional.pad(grey[None], (3, 3, 3, 3), mode="replicate")[0]
    columns: Any = sum(tap * edge[i : i + height] for i, tap in enumerate(taps))
    soft = sum(tap * columns[:, i : i + width] for i, tap in enumerate(taps))
    return img * ((2 * grey - soft) / grey.clamp(min=1e-6))


@compiled
def harris(img: Any) -> Any:
    def near(f: Any, dx: int, dy: int) -> Any:
        return f[1 + dy : f.shape[0] - 1 + dy, 1 + dx : f.shape[1] - 1 + dx]

    def box(f: Any) -> Any:
        return sum(near(f, dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1))

    grey, weights = luma(img[:, 1:-1, 1:-1]), {-1: 1, 0: 2, 1: 1}
    gx = sum(weight * (near(grey, 1, at) - near(grey, -1, at)) for at, weight in weights.items()) / 12
    gy = sum(weight * (near(grey, at, 1) - near(grey, at, -1)) for at, weight in weights.items()) / 12
    a, b, c = box(gx * gx), box(gy * gy), box(gx * gy)
    return a * b - c * c - 0.04 * (a + b) * (a + b)


@compiled
def conv_layer(img: Any, filter: Any, bias: Any) -> Any:
    return functional.conv2d(img.permute(0, 3, 1, 2), filter.permute(3, 0, 1, 2), bias).relu().permute(0, 2, 3, 1)


@compiled
def depthwise_separable_conv(img: Any, depthwise: Any, pointwise: Any, bias: Any) -> Any:
    filtered = functional.conv2d(img.permute(0, 3, 1, 2), depthwise.permute(2, 3, 0, 1), padding=1, groups=img.shape[3])
    return (filtered.permute(0, 2, 3, 1) @ pointwise + bias).relu()


@compiled
def mat_mul(a: Any, b: Any) -> Any:
    return b @ a
