"""Runs a pipeline where its arrays are, and gives results of their kind."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import error
from ._interface import Port
from ._libraries import HOST, LIBRARIES, LITERALS, NUMPY, Library
from ._mismatch import explain

if TYPE_CHECKING:
    from ._pipeline import Pipeline

PLAIN_SCALARS = {type(None), float, int, bool}


def run(pipeline: Pipeline, values: list[Any], outs: list[Any] | None, like: Any = None) -> list[Any]:
    """`values` are the inputs, the params and the sizes. The results are of the kind of the first array that isn't
    NumPy's. An operator, which autograd has already seen, gives a tensor to take that place as `like`."""
    count = len(pipeline.inputs)
    inputs, scalars = values[:count], values[count:]
    library, device, is_mixed = NUMPY, None, False
    may_track = like is None
    if like is not None:
        library = LIBRARIES[type(like)]
        device = library.device(like)
    for array in inputs + outs if outs else inputs:
        if array is None:
            continue
        own = LIBRARIES[type(array)]
        if own is LITERALS:
            is_mixed = True
            continue
        if may_track and own.is_tracked(array):
            return run_with_autograd(pipeline, values, outs)
        where = own.device(array)
        if where != device:
            if device is not None:
                raise on_two_devices(pipeline, inputs + (outs or []))
            device = where
        if own is not library:
            if library is NUMPY:
                library, like = own, array
            else:
                is_mixed = True
    for scalar in scalars:
        if type(scalar) in PLAIN_SCALARS:
            continue
        own = LIBRARIES[type(scalar)]
        if may_track and own.is_tracked(scalar):
            return run_with_autograd(pipeline, values, outs)
        if device is None and own not in (NUMPY, LITERALS):
            library, like, device = own, scalar, own.device(scalar)

    if is_mixed:
        inputs = [from_literal(pipeline, at, array, library, like) for at, array in enumerate(inputs)]
    if outs:
        check_mutable(pipeline, outs)
    try:
        if device is None or device == HOST:
            results = run_on_host(pipeline, inputs, scalars, outs, library, like)
        else:
            results = run_on_cuda(pipeline, inputs, scalars, outs, library, like, device, is_mixed)
    except (TypeError, BufferError) as failure:
        raise explain(pipeline, inputs, scalars, outs) or failure from None
    for out in outs or ():
        if out is not None:
            LIBRARIES[type(out)].mark_written(out)
    return results


def run_on_cuda(
    pipeline: Pipeline,
    inputs: list[Any],
    scalars: list[Any],
    outs: list[Any] | None,
    library: Library,
    like: Any,
    device: int,
    is_mixed: bool,
) -> list[Any]:
    stream, export = library.stream(device), library.export
    must_wait = stream is None
    if stream is None or is_mixed:
        # Another library frees its arrays with no regard to this stream.
        arrays = inputs + (outs or [])
        must_wait = must_wait or any(array is not None and LIBRARIES[type(array)] is not library for array in arrays)
        stream = _native.own_stream(device) if stream is None else stream
    if must_wait:

        def export(array: Any) -> Any:
            return LIBRARIES[type(array)].export_to(array, stream)

    made = pipeline._native.run_on_cuda(
        (device, stream, library.allocate, must_wait),
        [None if array is None else export(array) for array in inputs],
        scalars,
        [None if out is None else export(out) for out in outs] if outs else pipeline._no_outs,
    )
    if not (outs or must_wait):
        return made
    triples = zip(outs or pipeline._no_outs, made, pipeline.outputs, strict=True)
    return [library.adopt(array, port.dtype, like) if out is None else out for out, array, port in triples]


def run_on_host(
    pipeline: Pipeline, inputs: list[Any], scalars: list[Any], outs: list[Any] | None, library: Library, like: Any
) -> list[Any]:
    import numpy

    outs = outs or pipeline._no_outs
    arrays = [None if array is None else LIBRARIES[type(array)].to_numpy(array) for array in inputs]
    given = [None if array is None else (array.dtype.name, array.shape) for array in arrays]
    shapes = pipeline._native.output_shapes(given, scalars)
    dense = [None if it is None else numpy.ascontiguousarray(it, it.dtype.newbyteorder("=")) for it in arrays]
    targets = [None if out is None else LIBRARIES[type(out)].to_numpy(out) for out in outs]

    written: list[Any] = []
    for port, target, (dtype, shape) in zip(pipeline.outputs, targets, shapes, strict=True):
        if target is not None:
            check_target(port, target, dtype, tuple(shape))
        others = (other for other in dense + written if other is not None)
        is_direct = target is not None and target.flags.c_contiguous and target.dtype.isnative
        is_direct = is_direct and not any(numpy.may_share_memory(target, other) for other in others)
        written.append(target if is_direct else numpy.empty(shape, dtype))
    pipeline._native.run_on_host(
        [None if shape is None else (shape, as_bytes(array)) for shape, array in zip(given, dense, strict=True)],
        scalars,
        [as_bytes(array) for array in written],
        library.prefers_cpu,
    )
    for target, array in zip(targets, written, strict=True):
        if target is not None and target is not array:
            target[...] = array
    return [library.from_numpy(array, like) if out is None else out for out, array in zip(outs, written, strict=True)]


def as_bytes(array: Any) -> Any:
    return array.reshape(-1).view("uint8")


def check_target(port: Port, target: Any, dtype: str, shape: tuple[int, ...]) -> None:
    if (target.dtype.name, target.shape) != (dtype, shape):
        raise error("argument", f"`out` for `{port.name}` must be {dtype} with the shape {shape}")
    if target.size and any(stride == 0 and extent > 1 for stride, extent in zip(target.strides, shape, strict=True)):
        raise error("argument", f"`out` for `{port.name}` is broadcast, so its elements share their memory")
    if not target.flags.writeable:
        raise error("argument", f"`out` for `{port.name}` is read-only", "pass a copy, or leave `out` out")


def check_mutable(pipeline: Pipeline, outs: list[Any]) -> None:
    for port, out in zip(pipeline.outputs, outs, strict=True):
        # NumPy would make a copy of anything else, and the result would be lost in that.
        if out is not None and not (hasattr(out, "__dlpack_device__") and LIBRARIES[type(out)].is_mutable):
            kind = type(out).__name__
            raise error("argument", f"`out` for `{port.name}` is a `{kind}`, which can't be written in place")


def from_literal(pipeline: Pipeline, index: int, value: Any, library: Library, like: Any) -> Any:
    if LIBRARIES[type(value)] is not LITERALS:
        return value
    import numpy

    port = pipeline.inputs[index]
    try:
        with numpy.errstate(all="raise", under="ignore"):
            array = numpy.array(value, port.dtype)
        given = numpy.array(value)
        is_exact = given.dtype.kind in "biuf" and (array.dtype.kind == "f" or numpy.array_equal(array, given))
    except (ValueError, TypeError, ArithmeticError):
        is_exact = False
    if not is_exact:
        message = f"the {type(value).__name__} for `{port.name}` is no array of {port.dtype}"
        raise pipeline._native.error_at(index, message, ["its rows must be equally long, and its numbers must fit"])
    return library.from_numpy(array, like)


def on_two_devices(pipeline: Pipeline, arrays: list[Any]) -> Exception:
    places = []
    for port, array in zip(pipeline.inputs + pipeline.outputs, arrays, strict=False):
        if array is not None and (library := LIBRARIES[type(array)]) is not LITERALS:
            device = library.device(array)
            places.append(f"`{port.name}` is on {'the CPU' if device == HOST else f'cuda:{device}'}")
    return error("argument", f"a call's arrays must be on one device, but {', '.join(places)}")


def run_with_autograd(pipeline: Pipeline, values: list[Any], outs: list[Any] | None) -> list[Any]:
    if outs:
        raise error("argument", "autograd can't follow `out=`", "leave it out, or call under `torch.no_grad()`")
    from .torch import Operator, run_operator

    return run_operator(pipeline, Operator(pipeline).op, values)
