"""The pipelines of tests/workloads/gradients in PyTorch."""

from typing import Any

import torch
import torch.nn.functional as functional

from . import formulas
from .torch_library import compiled
from .torch_workloads import indices


def value_and_gradients(loss: Any, *variables: Any) -> Any:
    gradients, value = torch.func.grad_and_value(loss, tuple(range(len(variables))))(*variables)
    return value, *gradients


def sample(source: Any, places: list[Any]) -> Any:
    """Linear interpolation of each channel, at places in samples that are given with the innermost axis first."""
    scaled = [2 * place / (side - 1) - 1 for place, side in zip(places, source.shape[:0:-1], strict=True)]
    grid = torch.stack(torch.broadcast_tensors(*scaled), -1)
    return functional.grid_sample(source[None], grid[None], padding_mode="border", align_corners=True)[0]


@compiled
def fit_filter(img: Any, target: Any, k: Any) -> Any:
    def loss(k: Any, img: Any) -> Any:
        filtered = functional.conv2d(functional.pad(img[None, None], (2, 2, 2, 2), "replicate"), k[None, None])
        return functional.mse_loss(filtered[0, 0], target)

    return value_and_gradients(loss, k, img)


@compiled
def fit_warp(img: Any, target: Any, flow: Any) -> Any:
    def loss(img: Any, flow: Any) -> Any:
        _, height, width = img.shape
        return functional.mse_loss(sample(img, [indices(width) + flow[0], indices(height)[:, None] + flow[1]]), target)

    return value_and_gradients(loss, img, flow)


@compiled
def fit_grid(img: Any, target: Any, guide: Any, grid: Any) -> Any:
    def loss(grid: Any, guide: Any) -> Any:
        height, width = guide.shape
        places = [indices(width) / 16, indices(height)[:, None] / 16, guide.clamp(0, 1)[None] * 7]
        matrix = sample(grid, places).reshape(3, 4, height, width)
        return functional.mse_loss((matrix[:, :3] * img).sum(1) + matrix[:, 3], target)

    return value_and_gradients(loss, grid, guide)


@compiled
def fit_ssim(a: Any, b: Any) -> Any:
    return value_and_gradients(lambda a: formulas.similarity(torch.stack([a, b, a * a, b * b, a * b])).mean(), a)


@compiled
def fit_network(features: Any, labels: Any, w1: Any, b1: Any, w2: Any, b2: Any) -> Any:
    def loss(w1: Any, b1: Any, w2: Any, b2: Any) -> Any:
        scores = functional.linear(functional.linear(features, w1, b1).relu(), w2, b2)
        return functional.cross_entropy(scores, labels.long())

    return value_and_gradients(loss, w1, b1, w2, b2)
