"""Pipelines that several files of tests use, each with NumPy's or PyTorch's way to the same result."""

from __future__ import annotations

import subprocess
import sys
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

DTYPES = {
    "bool": "bool",
    **{f"{kind}{bits}": f"{kind[0]}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
}

SHARPEN = """\
input img: f32[W, H]
param amount: f32 = 1.0 in 0.0..=8.0

edge = repeat_edge(img)
soft(x, y) = (edge(x - 1, y) + edge(x + 1, y) + edge(x, y - 1) + edge(x, y + 1)) / 4
sharp(x, y) = img(x, y) + amount * (img(x, y) - soft(x, y))
output sharp[W, H]
"""

CELLS = """\
input labels: u8[W, H]
totals(k) = (0, 0.0)
totals(labels(i, j)) += (1, f32(i)) for i in 0..W, j in 0..H
count() = maximum(labels(i, j) for i in 0..W, j in 0..H)
cells(k) = (k + 1, totals(k + 1)[0])
output cells[255] as (id, area) rows count()
"""

CHECKED = """\
input v: f32[N]
f(x) = require(v(x) >= 0, sqrt(v(x)), "negative at", x)
output f[N]
"""

# Rounds that no test waits for.
ENDLESS = """\
input v: f32[N]
param rounds: i32 = 2000000000
def step(u) {
  next(x) = sin(u(x)) + v(x)
  return next
}
last = iterate(step, v, rounds, 0..N)
output last[N]
"""

# Views with the shape (H, W) of an array that has more than twice as many each way.
VIEWS: dict[str, Callable[[Any, int, int], Any]] = {
    "cropped": lambda big, h, w: big[:h, :w],
    "unaligned": lambda big, h, w: big[1 : h + 1, 1 : w + 1],
    "unaligned and dense": lambda big, h, w: big.reshape(-1)[1 : h * w + 1].reshape(h, w),
    "stepped": lambda big, h, w: big[: 2 * h : 2, : 2 * w : 2],
    "transposed": lambda big, h, w: big[:w, :h].T,
    "flipped rows": lambda big, h, w: big[:h, :w][::-1],
    "flipped both": lambda big, h, w: big[:h, :w][::-1, ::-1],
}


def sharpened(img: Any, amount: float = 1.0) -> Any:
    edge = np.pad(img, 1, "edge")
    return img + amount * (img - (edge[1:-1, :-2] + edge[1:-1, 2:] + edge[:-2, 1:-1] + edge[2:, 1:-1]) / 4)


def mirror(dtype: str) -> str:
    return f"input a: {DTYPES[dtype]}[W, H]\nf(x, y) = a(W - 1 - x, y)\noutput f[W, H]"


def noise(*shape: int, dtype: str = "float32") -> Any:
    values = np.random.default_rng(sum(shape)).random(shape)
    if dtype == "bool":
        return values < 0.5
    return (values if dtype.startswith("float") else values * 0.99 * float(np.iinfo(dtype).max)).astype(dtype)


def assert_close(found: Any, due: Any) -> None:
    assert found.shape == due.shape
    np.testing.assert_allclose(found, due, rtol=1e-4, atol=1e-5)


def in_new_process(script: str) -> str:
    """What the script prints."""
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout
