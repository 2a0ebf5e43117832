"""One application of a pipeline: what each piece reads, and running it on a worker."""

from __future__ import annotations

import functools
import itertools
import math
import threading
from typing import Any, NamedTuple, TypeAlias

from .. import _native
from .._pipeline import Pipeline, Recipe
from ._blocks import Block, Blocks, Box

# A compiled part keeps its scratch memory. So only the latest are kept, for about this many points in all.
KEPT_POINTS = 1 << 26
MIN_KEPT_PARTS, MAX_KEPT_PARTS = 3, 64

Chunks: TypeAlias = tuple[tuple[int, ...], ...]


class Input(NamedTuple):
    dtype: str
    chunks: Chunks
    # The caller had it in memory, so any piece may read all of it.
    is_held: bool


class Spec(NamedTuple):
    """All that a job is made from. It holds no data."""

    recipe: Recipe
    inputs: tuple[Input, ...]
    # The params and the sizes.
    scalars: tuple[bool | int | float | None, ...]
    output_chunks: tuple[Chunks | None, ...]
    max_points: int | None


class Pass(NamedTuple):
    name: str
    dtypes: list[str]
    bounds: list[list[int]]
    # The arrays that it reads, which are numbered with the inputs first and then the passes.
    sources: list[int]

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(len(bounds) - 1 for bounds in self.bounds)

    @property
    def chunks(self) -> Chunks:
        return tuple(tuple(stop - start for start, stop in itertools.pairwise(bounds)) for bounds in self.bounds)


class Job:
    """It pickles as its spec, from which each process splits the run again. A task then needs only two numbers."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.pipeline = spec, Pipeline(spec.recipe)
        shapes = [(it.dtype, [sum(along) for along in it.chunks]) for it in spec.inputs]
        chunks = [None if it.is_held else it.chunks for it in spec.inputs], spec.output_chunks
        self.split = _native.Split(self.pipeline._native, shapes, spec.scalars, chunks, spec.max_points)
        self.passes = [Pass(*fields) for fields in self.split.passes()]
        self._blocks: dict[tuple[int, int], Blocks] = {}
        self._parts: dict[int, tuple[Pipeline, int]] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (self.spec,)

    def __dask_tokenize__(self) -> Any:
        return _native.__version__, repr(self.spec)

    def reads(self, number: int, index: int) -> list[tuple[int, Blocks, Box]]:
        """What a piece of the pass with this number reads."""
        return [(source, self.blocks(number, source), box) for source, box in self.split.reads(number, index)]

    def blocks(self, number: int, source: int) -> Blocks:
        if (number, source) not in self._blocks:
            if source < len(self.spec.inputs):
                dtype, chunks, _ = self.spec.inputs[source]
                name, dtypes = self.pipeline.inputs[source].name, [dtype]
                bounds = [list(itertools.accumulate(along, initial=0)) for along in chunks]
            else:
                name, dtypes, bounds, _ = self.passes[source - len(self.spec.inputs)]
            grid = self.passes[number].grid
            samples = [0, flat_index([count // 2 for count in grid], grid), math.prod(grid) - 1]
            boxes = [box for index in samples for read, box in self.split.reads(number, index) if read == source]
            self._blocks[number, source] = Blocks(name, dtypes, bounds, boxes)
        return self._blocks[number, source]

    def run(self, number: int, index: int, *blocks: Any) -> Block:
        """`blocks` are the chunks or the rims that the piece's reads overlap, in order."""
        given = iter(blocks)
        arrays = [array for _, source, box in self.reads(number, index) for array in source.gather(box, given)]
        key, native, params = self.split.part(number, index)
        with self._lock:
            part, points = self._parts.pop(key) if key in self._parts else (Pipeline._wrap(native), 0)
            points = max([points, *(array.size for array in arrays)])
            self._parts[key] = part, points
            while len(self._parts) > MIN_KEPT_PARTS and (
                len(self._parts) > MAX_KEPT_PARTS or sum(kept[1] for kept in self._parts.values()) > KEPT_POINTS
            ):
                del self._parts[next(iter(self._parts))]
        outputs = part._run([*arrays, *params], None)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def unpickle(spec: Spec) -> Job:
    # Specs that are equal may differ, as 0.0 and -0.0 do.
    return shared_job(spec, repr(spec.scalars))


@functools.lru_cache(maxsize=4)
def shared_job(spec: Spec, _scalars: str) -> Job:
    """A process that is sent a job again keeps what it has compiled for it."""
    return Job(spec)


def flat_index(position: list[int] | tuple[int, ...], grid: tuple[int, ...]) -> int:
    index = 0
    for at, count in zip(position, grid, strict=True):
        index = index * count + at
    return index
