"""The pipelines of tests/workloads/gradients in JAX."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.ndimage import map_coordinates

from . import formulas
from .jax_more import product


def value_and_gradients(loss: Any, *variables: Any) -> Any:
    value, gradients = jax.value_and_grad(loss, range(len(variables)))(*variables)
    return value, *gradients


def fit_filter(img: Any, target: Any, k: Any) -> Any:
    def loss(k: Any, img: Any) -> Any:
        filtered = lax.conv(jnp.pad(img, 2, "edge")[None, None], k[None, None], (1, 1), "VALID", "highest")
        return jnp.square(filtered[0, 0] - target).mean()

    return value_and_gradients(loss, k, img)


def fit_warp(img: Any, target: Any, flow: Any) -> Any:
    def loss(img: Any, flow: Any) -> Any:
        places = list(jnp.indices(img.shape[1:]) + flow[::-1])
        warped = jax.vmap(lambda plane: map_coordinates(plane, places, 1, "nearest"))(img)
        return jnp.square(warped - target).mean()

    return value_and_gradients(loss, img, flow)


def fit_grid(img: Any, target: Any, guide: Any, grid: Any) -> Any:
    def loss(grid: Any, guide: Any) -> Any:
        places = [guide.clip(0, 1) * 7, *(jnp.indices(guide.shape) / 16)]
        matrix = jax.vmap(lambda cells: map_coordinates(cells, places, 1, "nearest"))(grid).reshape(3, 4, *guide.shape)
        return jnp.square((matrix[:, :3] * img).sum(1) + matrix[:, 3] - target).mean()

    return value_and_gradients(loss, grid, guide)


def fit_ssim(a: Any, b: Any) -> Any:
    return value_and_gradients(lambda a: formulas.similarity(jnp.stack([a, b, a * a, b * b, a * b])).mean(), a)


def fit_network(features: Any, labels: Any, w1: Any, b1: Any, w2: Any, b2: Any) -> Any:
    def loss(w1: Any, b1: Any, w2: Any, b2: Any) -> Any:
        scores = product(jax.nn.relu(product(features, w1.T) + b1), w2.T) + b2
        return -jnp.take_along_axis(jax.nn.log_softmax(scores), labels[:, None], 1).mean()

    return value_and_gradients(loss, w1, b1, w2, b2)
