"""The pipelines of tests/workloads in JAX."""

import math
from typing import Any

import jax
import jax.numpy as jnp


def scatter_add(size: int, at: Any, values: Any) -> Any:
    return jnp.zeros((size, *values.shape[1:]), values.dtype).at[at].add(values)


def lerp(a: Any, b: Any, share: Any) -> Any:
    return a + (b - a) * share


def adaptive_threshold(img: Any, radius: int, percent: int) -> Any:
    def span(size: int) -> Any:
        return (jnp.arange(size) + radius + 1).clip(0, size) - (jnp.arange(size) - radius).clip(0, size)

    (height, width), value, side = img.shape, img.astype("int32"), 2 * radius + 1
    table = jnp.pad(jnp.pad(value, (1, 0)).cumsum(1).cumsum(0), radius, "edge")
    total = table[side:, side:] - table[side:, :width] - table[:height, side:] + table[:height, :width]
    area = span(height)[:, None] * span(width)
    return jnp.where(area * value * 100 <= total * (100 - percent), 0, 255).astype("uint8")


def attention(q: Any, k: Any, v: Any) -> Any:
    return jax.nn.dot_product_attention(q[:, :, None], k[:, :, None], v[:, :, None])[:, :, 0]


def clahe(img: Any, tiles: int, limit: float) -> Any:
    def at(i: Any, j: Any) -> Any:
        return curve[(j.clip(0, tiles - 1) * tiles + i.clip(0, tiles - 1)) * 256 + value]

    value, (height, width) = img.astype("int32"), img.shape
    tile_h, tile_w = -(-height // tiles), -(-width // tiles)
    whole = jnp.pad(value, [(0, tiles * tile_h - height), (0, tiles * tile_w - width)], "symmetric")
    tile = jnp.arange(tiles * tile_h)[:, None] // tile_h * tiles + jnp.arange(tiles * tile_w) // tile_w
    bins = (tile * 256 + whole).ravel()
    counts = scatter_add(tiles * tiles * 256, bins, jnp.ones_like(bins)).reshape(-1, 256)
    cap = max(int(limit * tile_h * tile_w / 256), 1)
    excess = jnp.maximum(counts - cap, 0).sum(1, keepdims=True).astype("float32")
    below = jnp.minimum(counts, cap).cumsum(1)
    curve = ((below + excess * (jnp.arange(256) + 1) / 256) * 255 / (tile_h * tile_w)).ravel()
    fx, fy = (jnp.arange(width) + 0.5) / tile_w - 0.5, (jnp.arange(height)[:, None] + 0.5) / tile_h - 0.5
    tx, ty = jnp.floor(fx).astype("int32"), jnp.floor(fy).astype("int32")
    upper, lower = lerp(at(tx, ty), at(tx + 1, ty), fx - tx), lerp(at(tx, ty + 1), at(tx + 1, ty + 1), fx - tx)
    return (lerp(upper, lower, fy - ty) + 0.5).astype("uint8")


def gemm_f16(a: Any, b: Any) -> Any:
    return a @ b


def heat3d(u: Any, rate: float) -> Any:
    for _ in range(4):
        p, m = jnp.pad(u, 1, "edge"), slice(1, -1)
        u = u + rate * (p[m, m, :-2] + p[m, m, 2:] + p[m, :-2, m] + p[m, 2:, m] + p[:-2, m, m] + p[2:, m, m] - 6 * u)
    return u, u.max((1, 2))


def kmeans(points: Any, centres: Any) -> Any:
    nearest = ((points[:, None] - centres) ** 2).sum(2).argmin(1)
    members = scatter_add(len(centres), nearest, jnp.ones_like(nearest))
    return scatter_add(len(centres), nearest, points) / jnp.maximum(members, 1)[:, None]


def norm_softmax(rows: Any, gain: Any, bias: Any, temperature: float) -> Any:
    centred = rows - rows.mean(1, keepdims=True)
    scale = jax.lax.rsqrt((centred * centred).mean(1, keepdims=True) + 1e-5)
    return jax.nn.softmax((centred * scale * gain + bias) / temperature)


def rotate(img: Any, angle: float) -> Any:
    def at(i: Any, j: Any) -> Any:
        return img[j.clip(0, height - 1), i.clip(0, width - 1)].astype("float32")

    (height, width, _), cos, sin = img.shape, math.cos(angle), math.sin(angle)
    x, y = jnp.arange(width) - width // 2, jnp.arange(height)[:, None] - height // 2
    u, v = x * cos - y * sin + width // 2, x * sin + y * cos + height // 2
    i, j = jnp.floor(u).astype("int32"), jnp.floor(v).astype("int32")
    across, down = (u - i)[..., None], (v - j)[..., None]
    upper, lower = lerp(at(i, j), at(i + 1, j), across), lerp(at(i, j + 1), at(i + 1, j + 1), across)
    return (lerp(upper, lower, down) + 0.5).astype("uint8")


def spectrum(signal: Any) -> Any:
    return jnp.abs(jnp.fft.fft(signal))
