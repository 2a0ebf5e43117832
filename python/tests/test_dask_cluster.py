"""`tintype.dask` on a cluster of local processes, from Zarr to Zarr, with an image that their memory can't hold."""

from __future__ import annotations

import os
import signal
import time
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster

import tintype
from tintype.dask import apply

WORKERS, MEMORY_LIMIT = 2, 300 << 20
SHAPE, CHUNK = (41_000, 4_000), 1_024
# The image repeats down its length, so that a short one in one piece has all of the right answers.
PERIOD = 1_000

# A halo that wraps around, and a histogram of the whole image that a second pass needs.
PIPELINE = """
input img: u32[W, H]
e = repeat_image(img)
count(v) = 0
count(u8(img(i, j))) += 1 for i in 0..W, j in 0..H
mixed(x, y) = e(x - 2, y - 3) ^ e(x + 1, y + 5) + u32(count(u8(img(x, y))) / (H / 1000))
output mixed[W, H]
output count[256]
"""


def test_an_image_larger_than_all_memory_survives_a_killed_worker(tmp_path: Path) -> None:
    band = np.random.default_rng(3).integers(0, 1 << 32, (PERIOD, SHAPE[1]), dtype="uint32")
    layout: dict[str, Any] = {"shape": SHAPE, "chunks": (CHUNK, CHUNK), "dtype": "uint32", "compressors": None}
    source, target = (zarr.create_array(tmp_path / name, **layout) for name in ("in.zarr", "out.zarr"))
    assert source.nbytes > WORKERS * MEMORY_LIMIT
    bands = [np.arange(start, min(start + CHUNK, SHAPE[0])) for start in range(0, SHAPE[0], CHUNK)]
    for rows in bands:
        source[rows[0] : rows[-1] + 1] = band[rows % PERIOD]
    pipeline = tintype.compile(PIPELINE, backend="cpu")
    mixed, count = apply(pipeline, img=da.from_zarr(source))

    with (
        dask.config.set({"temporary-directory": str(tmp_path)}),
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, memory_limit=MEMORY_LIMIT, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        victim = min(client.run(os.getpid).values())
        stored, counted = client.compute([da.store(mixed, target, lock=False, compute=False), count])
        while not (tmp_path / "out.zarr/c").exists() and not stored.done():
            time.sleep(0.01)
        os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
        assert not stored.done(), "the worker must die on the way"
        stored.result(timeout=600)
        counts = counted.result(timeout=600)

    expected = pipeline(band)
    assert np.array_equal(counts, expected.count * (SHAPE[0] // PERIOD))
    for rows in bands:
        assert np.array_equal(target[rows[0] : rows[-1] + 1], expected.mixed[rows % PERIOD])
