"""Times a Gaussian and a threshold over Dask, from Zarr to Zarr, beside `map_overlap` with SciPy.

Each run gets a new cluster of local processes, with one thread for each core. Tintype also runs on ten times the
pixels, for which its time should grow ten times, and its memory not at all.
"""

from __future__ import annotations

import argparse
import math
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster
from scipy import ndimage

import tintype
import tintype.dask

SIGMA, LEVEL = 2.0, 2048.0
PIPELINE = f"""
import filter
input img: u16[W, H]
soft = filter.gaussian(img, {SIGMA})
mask(x, y) = soft(x, y) > {LEVEL}
output mask[W, H]
"""
# The two round differently, so a pixel that is at the threshold may fall either way.
MAX_DIFFERING_SHARE = 1e-5


class Measure(NamedTuple):
    seconds: float
    # Of the workers together.
    cpu_seconds: float
    peak_bytes: int


def with_tintype(image: Any) -> Any:
    return tintype.dask.apply(tintype.compile(PIPELINE), img=image)


def with_scipy(image: Any) -> Any:
    def threshold(block: Any) -> Any:
        return ndimage.gaussian_filter(block, SIGMA, output=np.float32, mode="nearest") > LEVEL

    return image.map_overlap(threshold, depth=int(4 * SIGMA + 0.5), boundary="none", meta=np.empty((0, 0), bool))


def create(path: Path, side: int, chunk: int, dtype: str) -> Any:
    """It is not compressed, so that the time is not a codec's."""
    return zarr.create_array(
        path, shape=(side, side), chunks=(chunk, chunk), dtype=dtype, compressors=None, overwrite=True
    )


def noise(path: Path, side: int, chunk: int) -> Any:
    array = create(path, side, chunk, "uint16")
    band = np.random.default_rng(0).integers(0, 4096, (chunk, side), dtype="uint16")
    for start in range(0, side, chunk):
        array[start : start + chunk] = np.roll(band, start, axis=1)[: side - start]
    return array


def usage() -> tuple[float, int]:
    own = resource.getrusage(resource.RUSAGE_SELF)
    # On Linux `ru_maxrss` starts from that of the process that spawned this one.
    status = Path("/proc/self/status").read_text()
    return own.ru_utime + own.ru_stime, int(status.partition("VmHWM:")[2].split()[0]) << 10


def measure(method: Callable[[Any], Any], source: Any, target: Any, args: argparse.Namespace) -> Measure:
    """The best of some runs, each from making the graph to the last write. A corner first warms the imports."""
    workers, threads = args.cores // args.threads, args.threads
    cluster = LocalCluster(n_workers=workers, threads_per_worker=threads, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        for worker in client.scheduler_info(n_workers=-1)["workers"]:
            client.compute(method(da.from_zarr(source)[:64, :64].rechunk(32)), workers=[worker]).result()
        runs = []
        for _ in range(args.runs):
            before, start = sum(cpu for cpu, _ in client.run(usage).values()), time.perf_counter()
            da.store(method(da.from_zarr(source)), target, lock=False)
            seconds, after = time.perf_counter() - start, client.run(usage).values()
            runs.append(Measure(seconds, sum(cpu for cpu, _ in after) - before, sum(peak for _, peak in after)))
    return min(runs)


def differing_share(first: Any, second: Any) -> float:
    return float((da.from_zarr(first) != da.from_zarr(second)).mean().compute())


def main() -> int:
    parser = argparse.ArgumentParser("cargo xtask bench dask", description=__doc__)
    parser.add_argument("--side", type=int, default=16384, help="of the smaller image, which is square")
    parser.add_argument("--chunk", type=int, default=2048, help="the side of a chunk")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--threads", type=int, default=1, help="in each worker")
    parser.add_argument("--runs", type=int, default=3, help="the best of them counts")
    parser.add_argument("--folder", type=Path, help="for the arrays, which take 34 bytes a pixel of the smaller one")
    args = parser.parse_args()
    if min(args.side, args.chunk, args.threads, args.runs) < 1 or args.cores < args.threads:
        parser.error("each number must be at least 1, and --threads at most --cores")

    print(f"{args.cores} cores, chunks of {args.chunk} x {args.chunk}\n")
    print("| | Megapixels | Seconds | Workers' CPU seconds | Workers' peak memory |\n| --- | --: | --: | --: | --: |")
    large_side, found = round(args.side * math.sqrt(10)), []
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        sources = {side: noise(Path(folder, f"{side}.zarr"), side, args.chunk) for side in (args.side, large_side)}
        rows = [("SciPy", with_scipy, args.side), *(("Tintype", with_tintype, side) for side in sources)]
        targets = [create(Path(folder, f"{name}{side}.zarr"), side, args.chunk, "bool") for name, _, side in rows]
        for (name, method, side), target in zip(rows, targets, strict=True):
            found.append(own := measure(method, sources[side], target, args))
            cells = f"{side**2 / 1e6:.0f} | {own.seconds:.2f} | {own.cpu_seconds:.2f} | {own.peak_bytes >> 20} MiB"
            print(f"| {name} | {cells} |", flush=True)
        corner = (slice(-min(args.side, args.chunk + 100), None),) * 2
        large = np.mean(with_scipy(da.from_zarr(sources[large_side]))[corner].compute() != targets[2][corner])
        differing = max(differing_share(targets[0], targets[1]), float(large))

    peer, small, tenfold = found
    speed, growth = ([a / b for a, b in zip(*pair, strict=True)] for pair in ((peer, small), (tenfold, small)))
    print(f"\nTintype is {speed[0]:.1f} times as fast, and {speed[1]:.1f} times by CPU seconds.")
    print("Ten times the pixels take {:.1f} times the time, {:.1f} the CPU, and {:.2f} the memory.".format(*growth))
    print(f"{differing:.1e} of the pixels differ from SciPy's.")
    return int(differing > MAX_DIFFERING_SHARE)


if __name__ == "__main__":
    sys.exit(main())
