#!/usr/bin/env python3
"""Times the Python package, each thing beside its peer. `cargo xtask bench python` builds the wheel and calls this.

import     `import tintype` against `import numpy`, in new processes
call       a warm call on small CUDA tensors against a `torch.compile`d function
workloads  tests/workloads on CUDA tensors against `tintype bench --backend cuda`
"""

from __future__ import annotations

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from apps import HERE, Workload, workloads
from peers.timing import ROTATION_BYTES, Rotation, median_ms

import tintype

PARTS = ["import", "call", "workloads"]
IMPORTS = 9
SCALE = "input a: f32[W, H]; param gain: f32 = 1; f(x, y) = a(x, y) * gain + 1; output f[W, H]"

# What was timed, Tintype's milliseconds, the peer, and its milliseconds.
Row = tuple[str, float, str, float]


def time_imports() -> Iterator[Row]:
    def once(module: str) -> float:
        script = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
        return 1000 * float(subprocess.check_output([sys.executable, "-c", script]))

    ours, numpys = zip(*((once("tintype"), once("numpy")) for _ in range(IMPORTS)), strict=True)
    yield "`import tintype`", statistics.median(ours), "`import numpy`", statistics.median(numpys)


def time_calls() -> Iterator[Row]:
    import torch

    def timed(call: Callable[[], Any]) -> float:
        return median_ms(call, torch.cuda.synchronize)

    def beside_compiled(shape: tuple[int, int]) -> Row:
        scale, a = tintype.compile(SCALE), torch.rand(shape, device="cuda")
        compiled = torch.compile(lambda a, gain: a * gain + 1, dynamic=False)
        torch.testing.assert_close(scale(a=a, gain=2.0), compiled(a, 2.0))
        ours, theirs = timed(lambda: scale(a=a, gain=2.0)), timed(lambda: compiled(a, 2.0))
        return f"A warm call on {shape[0]} x {shape[1]}", ours, "`torch.compile`", theirs

    # Rows of the second aren't a multiple of 16 bytes, so both its arrays are copied.
    yield from map(beside_compiled, [(64, 64), (63, 63)])


def time_workload(workload: Workload, binary: Path, folder: Path) -> Row:
    import torch

    arrays = workload.case.random_inputs(workload.sizes)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    flags = [*(f"--in={name}={folder / name}.npy" for name in arrays), *workload.param_flags]
    report = json.loads(
        subprocess.check_output([binary, "bench", workload.case.path, *flags, "--backend=cuda", "--json"])
    )

    pipeline, params = tintype.load(workload.case.path), workload.params
    inputs = [torch.from_numpy(arrays[port.name]).cuda() for port in pipeline.inputs]
    sets = [[each.clone() for each in inputs] for _ in range(math.ceil(ROTATION_BYTES / report["set_bytes"]))]
    rotation = Rotation(lambda *inputs: pipeline(*inputs, **params), sets)
    return f"`{workload.app}`", median_ms(rotation.step, torch.cuda.synchronize), "`tintype bench`", report["median_ms"]


def time_workloads(names: list[str], binary: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for workload in workloads(names, ["usual"]):
            yield time_workload(workload, binary, Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS, help="all but `import` need PyTorch on CUDA")
    parser.add_argument(
        "--tintype", type=Path, default=HERE.parent.parent / "target/release/tintype", help="the binary"
    )
    parser.add_argument("--apps", default="workloads", help="pipelines or groups, as for bench.py")
    args = parser.parse_args()
    parts = {
        "import": time_imports(),
        "call": time_calls(),
        "workloads": time_workloads(args.apps.split(","), args.tintype),
    }
    print("| | Tintype, ms | Peer | Its ms | Ratio |\n| --- | --: | --- | --: | --: |")
    for part in args.only:
        for name, ours, peer, theirs in parts[part]:
            print(f"| {name} | {ours:.4f} | {peer} | {theirs:.4f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
