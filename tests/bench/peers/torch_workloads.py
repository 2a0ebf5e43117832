"""The pipelines of tests/workloads in PyTorch."""

import math
from typing import Any

import torch
import torch.nn.functional as functional

from .torch_library import DEVICE, compiled


def indices(count: int) -> Any:
    return torch.arange(count, device=DEVICE, dtype=torch.int32)


def repeat_edge(array: Any, margin: int) -> Any:
    return functional.pad(array[None], [margin] * 2 * array.ndim, "replicate")[0]


def scatter_add(size: int, at: Any, values: Any) -> Any:
    return values.new_zeros((size, *values.shape[1:])).index_add(0, at, values)


def lerp(a: Any, b: Any, share: Any) -> Any:
    return a + (b - a) * share


@compiled
def adaptive_threshold(img: Any, radius: int, percent: int) -> Any:
    def span(size: int) -> Any:
        return (indices(size) + radius + 1).clamp(0, size) - (indices(size) - radius).clamp(0, size)

    (height, width), value, side = img.shape, img.int(), 2 * radius + 1
    table = functional.pad(value, (1, 0, 1, 0)).cumsum(1, dtype=torch.int32).cumsum(0, dtype=torch.int32)
    table = repeat_edge(table, radius)
    total = table[side:, side:] - table[side:, :width] - table[:height, side:] + table[:height, :width]
    area = span(height)[:, None] * span(width)
    return torch.where(area * value * 100 <= total * (100 - percent), 0, 255).byte()


@compiled
def attention(q: Any, k: Any, v: Any) -> Any:
    return functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]


@compiled
def clahe(img: Any, tiles: int, limit: float) -> Any:
    def at(i: Any, j: Any) -> Any:
        return curve[(j.clamp(0, tiles - 1) * tiles + i.clamp(0, tiles - 1)) * 256 + value]

    value, (height, width) = img.int(), img.shape
    tile_h, tile_w = -(-height // tiles), -(-width // tiles)
    whole = torch.cat([value, value[2 * height - tiles * tile_h :].flip(0)])
    whole = torch.cat([whole, whole[:, 2 * width - tiles * tile_w :].flip(1)], 1)
    tile = indices(tiles * tile_h)[:, None] // tile_h * tiles + indices(tiles * tile_w) // tile_w
    bins = (tile * 256 + whole).flatten()
    counts = scatter_add(tiles * tiles * 256, bins, torch.ones_like(bins)).reshape(-1, 256)
    cap = max(int(limit * tile_h * tile_w / 256), 1)
    excess = (counts - cap).clamp(min=0).sum(1, keepdim=True).float()
    below = counts.clamp(max=cap).cumsum(1, dtype=torch.int32)
    curve = ((below + excess * (indices(256) + 1) / 256) * 255 / (tile_h * tile_w)).flatten()
    fx, fy = (indices(width) + 0.5) / tile_w - 0.5, (indices(height)[:, None] + 0.5) / tile_h - 0.5
    tx, ty = fx.floor().int(), fy.floor().int()
    upper, lower = lerp(at(tx, ty), at(tx + 1, ty), fx - tx), lerp(at(tx, ty + 1), at(tx + 1, ty + 1), fx - tx)
    return (lerp(upper, lower, fy - ty) + 0.5).byte()


@compiled
def gemm_f16(a: Any, b: Any) -> Any:
    return a @ b


@compiled
def heat3d(u: Any, rate: float) -> Any:
    for _ in range(4):
        p, m = repeat_edge(u, 1), slice(1, -1)
        u = u + rate * (p[m, m, :-2] + p[m, m, 2:] + p[m, :-2, m] + p[m, 2:, m] + p[:-2, m, m] + p[2:, m, m] - 6 * u)
    return u, u.amax((1, 2))


@compiled
def kmeans(points: Any, centres: Any) -> Any:
    nearest = ((points[:, None] - centres) ** 2).sum(2).argmin(1)
    members = scatter_add(len(centres), nearest, torch.ones_like(nearest, dtype=torch.int32))
    return scatter_add(len(centres), nearest, points) / members.clamp(min=1)[:, None]


@compiled
def norm_softmax(rows: Any, gain: Any, bias: Any, temperature: float) -> Any:
    centred = rows - rows.mean(1, keepdim=True)
    scale = ((centred * centred).mean(1, keepdim=True) + 1e-5).rsqrt()
    return ((centred * scale * gain + bias) / temperature).softmax(1)


@compiled
def rotate(img: Any, angle: float) -> Any:
    def at(i: Any, j: Any) -> Any:
        return img[j.clamp(0, height - 1), i.clamp(0, width - 1)].float()

    (height, width, _), cos, sin = img.shape, math.cos(angle), math.sin(angle)
    x, y = indices(width) - width // 2, indices(height)[:, None] - height // 2
    u, v = x * cos - y * sin + width // 2, x * sin + y * cos + height // 2
    i, j = u.floor().int(), v.floor().int()
    across, down = (u - i)[..., None], (v - j)[..., None]
    upper, lower = lerp(at(i, j), at(i + 1, j), across), lerp(at(i, j + 1), at(i + 1, j + 1), across)
    return (lerp(upper, lower, down) + 0.5).byte()


@compiled
def spectrum(signal: Any) -> Any:
    return torch.fft.fft(signal).abs()
