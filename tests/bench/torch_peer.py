"""Times an app under `torch.compile`, as a `processes.Timer`: torch_peer.py APP OUTPUT.npy NAME=INPUT.npy ..."""

from __future__ import annotations

import itertools
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as functional

ROTATION_BYTES, MAX_SETS, BATCHES, BATCH_SECONDS = 200_000_000, 1024, 7, 0.025


def blur(img: Any) -> Any:
    rows = (img[:, :-8] + img[:, 1:-7] + img[:, 2:-6]) // 3
    return (rows[:-2] + rows[1:-1] + rows[2:]) // 3


def luma(img: Any) -> Any:
    return 0.299 * img[0] + 0.587 * img[1] + 0.114 * img[2]


def unsharp(img: Any) -> Any:
    (_, height, width), sigma = img.shape, 1.5
    taps = [math.exp(-i * i / (2 * sigma * sigma)) / (sigma * math.sqrt(2 * math.pi)) for i in range(-3, 4)]
    grey = luma(img)
    edge = functional.pad(grey[None], (3, 3, 3, 3), mode="replicate")[0]
    columns: Any = sum(tap * edge[i : i + height] for i, tap in enumerate(taps))
    soft = sum(tap * columns[:, i : i + width] for i, tap in enumerate(taps))
    return img * ((2 * grey - soft) / grey.clamp(min=1e-6))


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


def conv_layer(img: Any, filter: Any, bias: Any) -> Any:
    return functional.conv2d(img.permute(0, 3, 1, 2), filter.permute(3, 0, 1, 2), bias).relu().permute(0, 2, 3, 1)


def depthwise_separable_conv(img: Any, depthwise: Any, pointwise: Any, bias: Any) -> Any:
    filtered = functional.conv2d(img.permute(0, 3, 1, 2), depthwise.permute(2, 3, 0, 1), padding=1, groups=img.shape[3])
    return (filtered.permute(0, 2, 3, 1) @ pointwise + bias).relu()


def mat_mul(a: Any, b: Any) -> Any:
    return b @ a


def report(way: str, submit: Callable[[], object], runs_in_each: int = 1) -> None:
    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            submit()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    count = 1
    for _ in range(3):
        count = math.ceil(BATCH_SECONDS / batch(count))
    median = statistics.median(batch(count) for _ in range(BATCHES)) / runs_in_each
    print(json.dumps({"median_ms": 1000 * median, "way": way, "torch": torch.__version__}), flush=True)


def main(app: str, output: str, *inputs: str) -> None:
    # Plain f32, as the others use.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    arrays = {name: np.load(path) for name, path in (each.split("=", 1) for each in inputs)}
    # torch has no arithmetic on u16. Three 12-bit samples also fit an i16.
    tensors = {k: torch.from_numpy(v.view("i2") if v.dtype == "u2" else v).cuda() for k, v in arrays.items()}
    compiled = torch.compile(globals()[app], dynamic=False)
    result = compiled(**tensors).contiguous().cpu().numpy()
    np.save(output, result.view("u2") if result.dtype == "i2" else result)

    count = min(math.ceil(ROTATION_BYTES / (result.nbytes + sum(v.nbytes for v in arrays.values()))), MAX_SETS)
    sets = [{name: tensor.clone() for name, tensor in tensors.items()} for _ in range(count)]
    # Holding the outputs makes the allocator rotate them too.
    outputs, turns = [compiled(**each) for each in sets], itertools.cycle(range(count))

    def call() -> None:
        turn = next(turns)
        outputs[turn] = compiled(**sets[turn])

    torch.cuda.synchronize()
    print("ready", flush=True)
    input()
    report("plain calls", call)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in sets:
            call()
    report("CUDA graph", graph.replay, count)


if __name__ == "__main__":
    main(*sys.argv[1:])
