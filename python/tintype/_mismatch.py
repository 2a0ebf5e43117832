"""Says what is wrong with a call's dtypes and shapes in the caller's own terms, and what to write instead."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

from ._errors import Error
from ._interface import Port, identifier, shape_text
from ._libraries import LIBRARIES, Library

if TYPE_CHECKING:
    from ._pipeline import Pipeline

TYPE_NAMES = {
    "bool": "bool",
    **{f"{kind}{bits}": f"{kind[0]}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
}

Shape = tuple[int, ...]


def explain(pipeline: Pipeline, inputs: list[Any], scalars: list[Any], outs: list[Any] | None) -> Error | None:
    """The first fault of an array, if one has any."""
    # Each size's value, and the input that gave it.
    sizes: dict[str, tuple[int, str]] = {}
    described: list[tuple[str, Shape] | None] = []
    for index, (port, array) in enumerate(zip(pipeline.inputs, inputs, strict=True)):
        if array is None:
            described.append(None)
            continue
        library = LIBRARIES[type(array)]
        dtype, shape = library.describe(array)
        described.append((dtype, shape))
        if not shape and dtype not in TYPE_NAMES:
            message = f"`{port.name}` takes an array, but was given a `{type(array).__name__}`"
            return pipeline._native.error_at(index, message, [f"pass {port.dtype} {shape_text(port.shape)}"])
        faults = [it for it in (wrong_shape(port, shape, sizes, library), wrong_dtype(port, dtype, library)) if it]
        if faults:
            hints = [hint for _, hints in faults for hint in hints]
            return pipeline._native.error_at(index, f"`{port.name}` {'; and it '.join(it[0] for it in faults)}", hints)
    try:
        due = pipeline._native.output_shapes(described, scalars)
    except Error as failure:
        return failure
    for index, (port, out, (dtype, extents)) in enumerate(zip(pipeline.outputs, outs or (), due, strict=False)):
        if out is not None and (given := LIBRARIES[type(out)].describe(out)) != (dtype, tuple(extents)):
            message = f"`out` for `{port.name}` must be {dtype} {tuple(extents)}, but is {given[0]} {given[1]}"
            return pipeline._native.error_at(len(inputs) + index, message, [])
    return None


def wrong_dtype(port: Port, dtype: str, library: Library) -> tuple[str, list[str]] | None:
    if dtype == port.dtype:
        return None
    hints = [f"pass `{library.cast_text(identifier(port.name), port.dtype)}`"]
    if dtype.startswith("float") != port.dtype.startswith("float") and {dtype, port.dtype} & {"uint8", "uint16"}:
        hints[0] += ", which keeps the numbers as they are and rescales nothing"
    if dtype in TYPE_NAMES:
        hints.append(f"or declare it as `{TYPE_NAMES[dtype]}`")
    return f"takes {port.dtype}, but was given {dtype}", hints


def wrong_shape(
    port: Port, shape: Shape, sizes: dict[str, tuple[int, str]], library: Library
) -> tuple[str, list[str]] | None:
    if (bound := bind(port, shape, sizes)) is not None:
        sizes.update(bound)
        return None
    name, rank = identifier(port.name), len(port.shape)
    hints = [f"`{sizes[size][1]}` makes `{size}` {sizes[size][0]}" for size in sizes if size in port.shape]
    if len(shape) == rank:
        # Moving one axis, as that of the channels, keeps the others in order.
        moves = (move(rank, *pair) for pair in itertools.permutations(range(rank), 2))
        orders = itertools.chain(moves, itertools.permutations(range(rank)))
        for axes in orders:
            if bind(port, tuple(shape[axis] for axis in axes), sizes) is not None:
                declared = [port.shape[axes.index(axis)] or "_" for axis in reversed(range(rank))]
                hints.append(f"pass `{library.transpose_text(name, axes)}`")
                hints.append(
                    f"or declare its extents as `[{', '.join(map(str, declared))}]`, and index it in that order"
                )
                break
    elif len(shape) == rank - 1 and bind(port, (1, *shape), sizes) is not None:
        hints.append(f"pass `{name}[None]`")
    elif len(shape) == rank - 1 and bind(port, (*shape, 1), sizes) is not None:
        hints.append(f"pass `{name}[..., None]`")
    elif len(shape) == rank + 1:
        hints.append(f"pass one slice, as in `{name}[0]` or `{name}[..., 0]`, or declare another dimension")
    if rank > 1:
        hints.append("a shape is the declared extents reversed")
    return f"takes the shape {shape_text(port.shape)}, but was given {shape}", hints


def bind(port: Port, shape: Shape, sizes: dict[str, tuple[int, str]]) -> dict[str, tuple[int, str]] | None:
    """`sizes` with those that the shape adds, if it fits."""
    if len(shape) != len(port.shape):
        return None
    sizes = dict(sizes)
    for declared, extent in zip(port.shape, shape, strict=True):
        due = sizes.setdefault(declared, (extent, port.name))[0] if isinstance(declared, str) else declared
        if due not in (None, extent):
            return None
    return sizes


def move(rank: int, source: int, destination: int) -> Shape:
    axes = list(range(rank))
    axes.insert(destination, axes.pop(source))
    return tuple(axes)
