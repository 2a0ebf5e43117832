"""An array's chunks, and which of them a box overlaps.

A halo takes only a thin strip of each neighbour. So a *rim*, with the strips along a chunk's faces, stands in for the
chunk there: less goes between workers, and the chunk is freed sooner.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy

from .._errors import error

# Smaller chunks cost less to send whole than a task does.
MIN_RIMMED_POINTS = 1 << 14
# A strip is at most this share of its chunk.
MAX_STRIP_SHARE = 0.25

Array: TypeAlias = numpy.ndarray[Any, Any]
# A chunk of an input or of a pass. A pass over a tuple has an array for each part.
Block: TypeAlias = Array | tuple[Array, ...]
# A start and a stop along each axis.
Box: TypeAlias = Sequence[tuple[int, int]]
# An axis, and whether it is at that axis's end.
Face: TypeAlias = tuple[int, bool]
Rim: TypeAlias = dict[Face, tuple[Array, ...]]


class Overlap(NamedTuple):
    """What a box takes from one chunk, along one axis."""

    chunk: int
    source: slice
    target: slice
    # The strip of the rim that holds it, and where in that.
    face: Face | None
    in_strip: slice


class Blocks:
    """An input or a pass, as one pass reads it."""

    def __init__(
        self, name: str, dtypes: Sequence[str], bounds: Sequence[Sequence[int]], samples: Iterable[Box]
    ) -> None:
        """The boxes in `samples` decide the rim. Any overlap that it doesn't hold takes its whole chunk."""
        self.name, self.dtypes, self.bounds = name, dtypes, bounds
        self.widths: dict[Face, int] = {}
        self._known: dict[tuple[int, int, int], list[Overlap]] = {}
        widths: dict[Face, int] = {}
        for overlaps in itertools.chain.from_iterable(map(self.overlaps, samples)):
            shape = self.shape(overlaps)
            for axis, overlap in enumerate(overlaps if math.prod(shape) >= MIN_RIMMED_POINTS else ()):
                for is_end, width in ((False, overlap.source.stop), (True, shape[axis] - overlap.source.start)):
                    if width <= MAX_STRIP_SHARE * shape[axis]:
                        widths[axis, is_end] = max(width, widths.get((axis, is_end), 0))
        self.widths, self._known = widths, {}

    def overlaps(self, box: Box) -> Iterable[tuple[Overlap, ...]]:
        return itertools.product(*[self._along(axis, *ends) for axis, ends in enumerate(box)])

    def shape(self, overlaps: Sequence[Overlap]) -> tuple[int, ...]:
        return tuple(bounds[it.chunk + 1] - bounds[it.chunk] for bounds, it in zip(self.bounds, overlaps, strict=True))

    def _along(self, axis: int, start: int, stop: int) -> list[Overlap]:
        if (known := self._known.get((axis, start, stop))) is not None:
            return known
        bounds, found = self.bounds[axis], []
        for chunk in range(bisect.bisect_right(bounds, start) - 1, bisect.bisect_left(bounds, stop)):
            first, extent = bounds[chunk], bounds[chunk + 1] - bounds[chunk]
            low, high = max(start - first, 0), min(stop - first, extent)
            face, skipped = None, 0
            if high <= self.widths.get((axis, False), 0) < extent:
                face = axis, False
            elif extent - low <= (width := self.widths.get((axis, True), 0)) < extent:
                face, skipped = (axis, True), extent - width
            if low < high:
                target, in_strip = (
                    slice(first + low - start, first + high - start),
                    slice(low - skipped, high - skipped),
                )
                found.append(Overlap(chunk, slice(low, high), target, face, in_strip))
        self._known[axis, start, stop] = found
        return found

    def gather(self, box: Box, blocks: Iterable[Any]) -> list[Array]:
        """The box of each array. It takes from `blocks` a chunk or a rim for each overlap."""
        pieces = []
        for overlaps, block in zip(self.overlaps(box), blocks, strict=False):
            source = [overlap.source for overlap in overlaps]
            if face := face_of(overlaps):
                arrays, source[face[0]] = block[face], overlaps[face[0]].in_strip
            else:
                arrays = arrays_of(block)
                self._check(arrays[0], self.shape(overlaps))
            pieces.append((tuple(it.target for it in overlaps), [array[(*source, ...)] for array in arrays]))
        if len(pieces) == 1:
            return pieces[0][1]
        gathered = [numpy.empty([stop - start for start, stop in box], dtype) for dtype in self.dtypes]
        for target, arrays in pieces:
            for whole, array in zip(gathered, arrays, strict=True):
                whole[target] = array
        return gathered

    def _check(self, array: Array, shape: tuple[int, ...]) -> None:
        """Dask takes a function's word for what it returns, and NumPy would cast and broadcast it."""
        if (array.dtype.name, array.shape) != (self.dtypes[0], shape):
            due, found = f"{self.dtypes[0]} {shape}", f"{array.dtype.name} {array.shape}"
            raise error("argument", f"a chunk of `{self.name}` is {found}, but its Dask array says {due}")


def face_of(overlaps: Sequence[Overlap]) -> Face | None:
    for overlap in overlaps:
        if overlap.face:
            return overlap.face
    return None


def arrays_of(block: Block) -> tuple[Array, ...]:
    return block if isinstance(block, tuple) else (numpy.asarray(block),)


def rim(block: Block, widths: dict[Face, int]) -> Rim:
    """The strips are copies, so that they don't keep the chunk alive."""

    def strip(array: Array, axis: int, is_end: bool, width: int) -> Array:
        return array[(slice(None),) * axis + (slice(-width, None) if is_end else slice(width),)].copy()

    return {face: tuple(strip(array, *face, width) for array in arrays_of(block)) for face, width in widths.items()}
