"""Timing on the host's clock, as `tintype bench` does it."""

from __future__ import annotations

import itertools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

BATCHES, BATCH_SECONDS, WARM_UP_BATCHES = 7, 0.025, 5
ROTATION_BYTES = 200_000_000
# A CUDA graph has a run for each set, and takes long to record. Fewer sets can only flatter a peer.
MAX_SETS = 24


def set_count(set_bytes: int) -> int:
    return min(math.ceil(ROTATION_BYTES / set_bytes), MAX_SETS)


def median_ms(submit: Callable[[], object], wait: Callable[[], object]) -> float:
    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            submit()
        wait()
        return (time.perf_counter() - start) / count

    count = 1
    for _ in range(WARM_UP_BATCHES):
        count = math.ceil(BATCH_SECONDS / batch(count))
    return 1000 * statistics.median(batch(count) for _ in range(BATCHES))


class Rotation:
    """Runs on each set of inputs in turn. Holding the outputs makes the allocator rotate them too."""

    def __init__(self, run: Callable[..., Any], sets: list[list[Any]]) -> None:
        self.run, self.sets, self.turns = run, sets, itertools.cycle(range(len(sets)))
        self.outputs = [run(*inputs) for inputs in sets]

    def step(self) -> None:
        turn = next(self.turns)
        self.outputs[turn] = self.run(*self.sets[turn])
