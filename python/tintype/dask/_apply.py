"""Checks the arguments of an application, and makes its lazy results."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import dask
import dask.array
import numpy
from dask.array.core import normalize_chunks
from dask.base import tokenize

from .. import _native
from .._dispatch import from_literal
from .._errors import Error, UnsupportedError, error
from .._libraries import HOST, LIBRARIES, NUMPY
from .._mismatch import explain
from .._pipeline import Pipeline
from . import _graph
from ._blocks import Array
from ._job import Chunks, Input, Job, Spec

# An array in memory goes to the workers in chunks of this size, so that each gets only those that it reads.
HELD_CHUNK = "8 MiB"
# Inputs of one chunk each are run in one piece, if no output has more points than this, or than 8 of those.
ONE_PIECE_POINTS = 1 << 24

Shape = tuple[str, Sequence[int]]


def apply(pipeline: Pipeline, /, *inputs: Any, **named: Any) -> Any:
    """Applies a pipeline to Dask arrays. Nothing is read or run until a result is computed.

    Each chunk's halo comes from bounds inference, and the results are those of a run in one piece. A task runs on one
    thread of the CPU, unless the pipeline's own options name `threads` or a `backend`.

    Args:
        pipeline: What `tintype.compile` or `tintype.load` gave.
        *inputs: Arrays for the first inputs, in order.
        **named: Inputs and params by name. An input is a Dask array with any chunks, a Zarr array, or one in memory.
        chunks: The outputs' chunks, in any form that Dask takes, or a dict of those by output. By default they follow
            the inputs' chunks.
        max_points: The most elements of one array that a task may hold. By default it is 2^26 or 8 chunks, whichever
            is more, and a task that would need all of a chunked image is refused too.

    Returns:
        A Dask array, or a named tuple of several, as a call of the pipeline gives.

    Raises:
        UnsupportedError: It can't be cut into chunks. The error has the reason and the line.
        ArgumentError: A name, a dtype, a shape or a value is wrong.
    """
    if not isinstance(pipeline, Pipeline):
        message = f"`apply` takes a pipeline first, but was given a `{type(pipeline).__name__}`"
        raise error("argument", message, "write `tintype.dask.apply(tintype.load(path), img=array)`")
    options = {name: named.pop(name) for name in ("chunks", "max_points") if name in named.keys() - pipeline._slots}
    return pipeline._results.group(apply_to_values(pipeline, pipeline._sort(inputs, named), **options), trim=False)


def apply_to_values(pipeline: Pipeline, values: list[Any], chunks: Any = None, max_points: Any = None) -> list[Any]:
    """`values` are the inputs, the params and the sizes. It gives a flat list, with each table cut to its rows."""
    count = len(pipeline.inputs)
    arrays = [as_array(pipeline, index, value) for index, value in enumerate(values[:count])]
    pipeline._native.check_scalars(values[count:])
    scalars = tuple(value.item() if hasattr(value, "item") else value for value in values[count:])
    shapes = output_shapes(pipeline, arrays, scalars)
    if max_points is not None and not (isinstance(max_points, int | float | numpy.integer) and max_points >= 1):
        raise error("argument", f"`max_points` is a number of elements, not {max_points!r}")

    # Dask already gives each core a task, and many workers would crowd one GPU.
    recipe = pipeline._recipe._replace(threads=pipeline._recipe.threads or 1, capacity=())
    if recipe.backend == "auto" and recipe.device is None:
        recipe = recipe._replace(backend="cpu")
    lazy = [it if isinstance(it, dask.array.Array) else dask.array.from_array(it, HELD_CHUNK) for it in arrays]
    inputs = tuple(Input(it.dtype.name, plain(it.chunks), it is not own) for it, own in zip(lazy, arrays, strict=True))
    limit = None if max_points is None else int(min(max_points, 1 << 62))
    spec = Spec(recipe, inputs, scalars, output_chunks(pipeline, shapes, chunks), limit)

    room = max([ONE_PIECE_POINTS, *(8 * array.size for array in lazy)])
    is_one_piece = chunks is None and all(array.npartitions == 1 for array in lazy)
    is_one_piece = is_one_piece and all(math.prod(shape) <= room for _, shape in shapes)
    try:
        job = Job(spec)
    except UnsupportedError:
        if not is_one_piece:
            raise
    if is_one_piece:
        return trimmed(pipeline, in_one_piece(spec, lazy, shapes))
    pairs = zip(_graph.outputs(job, lazy), shapes, strict=True)
    flat = [dask.array.zeros(shape, dtype=dtype, chunks=-1) if it is None else it for it, (dtype, shape) in pairs]
    return trimmed(pipeline, flat)


def as_array(pipeline: Pipeline, index: int, value: Any) -> Any:
    """A Dask array, or NumPy's for what is in memory."""
    port = pipeline.inputs[index]

    def refuse(problem: str, *hints: str) -> Error:
        return pipeline._native.error_at(index, f"`{port.name}` {problem}", list(hints))

    if value is None:
        if (default := _native.default_of(pipeline._native, index)) is None:
            raise refuse("was given no data")
        return numpy.frombuffer(default[1], port.dtype).reshape(default[0])
    # Zarr's, h5py's and xarray's arrays have chunks too, and stay where they are.
    if getattr(value, "chunks", None) is None:
        value = from_literal(pipeline, index, value, NUMPY, None)
        if LIBRARIES[type(value)].device(value) != HOST:
            raise refuse("is on a GPU, and Dask's workers can't read it there", "copy it to the host")
        return LIBRARIES[type(value)].to_numpy(value)
    array = dask.array.asarray(value)
    if isinstance(array._meta, numpy.ma.MaskedArray):
        raise refuse("is masked, and a pipeline would ignore the mask", "fill it with `dask.array.ma.filled`")
    if not isinstance(array._meta, numpy.ndarray):
        kind = type(array._meta)
        raise refuse(f"has chunks of `{kind.__module__}.{kind.__name__}`", "make them NumPy's, with `map_blocks`")
    if math.isnan(array.size):
        raise refuse("has chunks of unknown sizes", "call its `compute_chunk_sizes()` first")
    return array


def output_shapes(pipeline: Pipeline, arrays: list[Any], scalars: Sequence[Any]) -> Sequence[Shape]:
    try:
        return pipeline._native.output_shapes([(array.dtype.name, array.shape) for array in arrays], scalars)
    except TypeError as failure:
        stand_ins = [numpy.broadcast_to(numpy.zeros((), array.dtype), array.shape) for array in arrays]
        raise explain(pipeline, stand_ins, list(scalars), None) or failure from None


def output_chunks(pipeline: Pipeline, shapes: Sequence[Shape], chunks: Any) -> tuple[Chunks | None, ...]:
    names = [port.name for port in pipeline.outputs]
    if chunks is None:
        return (None,) * len(names)
    if isinstance(chunks, Mapping) and any(isinstance(name, str) for name in chunks):
        if unknown := set(chunks) - set(names) - {group.name for group in pipeline._results.groups}:
            raise error("argument", f"`chunks` names `{unknown.pop()}`, but the outputs are {', '.join(names)}")
        # A table's name stands for its columns.
        asked = [chunks.get(name, chunks.get(name.rpartition(".")[0])) for name in names]
    else:
        # Chunks for an image aren't for the histogram beside it.
        ranks = [len(shape) for _, shape in shapes]
        rank = len(chunks) if isinstance(chunks, tuple | list) and len(chunks) in ranks else None
        asked = [chunks if rank in (None, own) else None for own in ranks]

    def normalized(name: str, chunks: Any, dtype: str, shape: Sequence[int]) -> Chunks | None:
        if chunks is None or not shape or 0 in shape:
            return None
        try:
            return plain(normalize_chunks(chunks, tuple(shape), dtype=numpy.dtype(dtype)))
        except (ValueError, TypeError, ArithmeticError, LookupError) as failure:
            message = f"the chunks {chunks!r} don't suit `{name}`, whose shape is {tuple(shape)}"
            raise error("argument", message, str(failure)) from None

    return tuple(normalized(name, own, *shape) for name, own, shape in zip(names, asked, shapes, strict=True))


def plain(chunks: Any) -> Chunks:
    return tuple(tuple(map(int, along)) for along in chunks)


def in_one_piece(spec: Spec, inputs: list[dask.array.Array], shapes: Sequence[Shape]) -> list[dask.array.Array]:
    name = f"tintype-{tokenize(_native.__version__, repr(spec), [array.name for array in inputs])}"
    results = dask.delayed(run_whole)(Pipeline(spec.recipe), spec.scalars, *inputs, dask_key_name=name)
    return [dask.array.from_delayed(results[at], tuple(shape), dtype) for at, (dtype, shape) in enumerate(shapes)]


def run_whole(pipeline: Pipeline, scalars: Sequence[Any], *arrays: Array) -> list[Array]:
    return pipeline._run([*arrays, *scalars], None)


def trimmed(pipeline: Pipeline, flat: list[dask.array.Array]) -> list[dask.array.Array]:
    """Cuts each table to its count of rows. Its chunks' sizes are then unknown until they are computed."""
    for group in pipeline._results.groups:
        if group.rows is None:
            continue
        for index in range(group.first, group.first + max(len(group.columns), 1)):
            column, axes = flat[index], tuple(range(flat[index].ndim))
            starts = numpy.array(list(itertools.accumulate(column.chunks[0][:-1], initial=0)))
            flat[index] = dask.array.blockwise(
                first_rows,
                axes,
                *(dask.array.from_array(starts, 1), (0,), column, axes, flat[group.rows], ()),
                adjust_chunks={0: (math.nan,) * len(starts)},
                align_arrays=False,
                meta=column._meta,
            )
    return flat


def first_rows(start: Array, block: Array, rows: Array) -> Array:
    return block[: max(int(rows) - int(start[0]), 0)]
