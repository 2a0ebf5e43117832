"""Has Halide compute a pipeline's outputs, or lower its schedule."""

from collections.abc import Mapping
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

from .errors import OracleError, at_line
from .funcs import pure_variables
from .parser import parse
from .schedule import apply_schedule
from .translate import Pipeline, Scalar


def realize(source: str, inputs: Mapping[str, NDArray[Any]], params: Mapping[str, Scalar]) -> dict[str, NDArray[Any]]:
    """Each output, computed on the CPU in strict floating point. The schedule block is ignored."""
    statements = parse(source)
    with at_line(None):
        try:
            return realize_pipeline(Pipeline(statements, inputs, params, {}), store_all=True)
        except hl.HalideError:
            # Halide has one kind of error. A Func whose region is unbounded can only be inlined.
            return realize_pipeline(Pipeline(statements, inputs, params, {}), store_all=False)


def realize_pipeline(pipeline: Pipeline, store_all: bool) -> dict[str, NDArray[Any]]:
    if pipeline.inputs_without_data:
        raise OracleError(f"no data was given for the input `{pipeline.inputs_without_data[0]}`")
    for func in pipeline.funcs:
        if store_all or func.halide.has_update_definition():
            func.halide.compute_root()
    target = hl.get_host_target().with_feature(hl.TargetFeature.StrictFloat)
    outputs = {}
    for name, (func, extents) in pipeline.outputs.items():
        # A copy, since an update may need a larger region of the Func than the output's.
        variables, cropped = pure_variables(len(extents)), hl.Func()
        cropped[variables] = func(*map(hl.Expr, variables))
        outputs[name] = np.array(cropped.realize(extents, target))
    return outputs


def lower_for_gpu(source: str, sizes: Mapping[str, int]) -> None:
    """Raises unless Halide accepts the schedule block for CUDA."""
    pipeline = Pipeline(parse(source), {}, {}, sizes)
    apply_schedule(pipeline)
    with at_line(None):
        outputs = hl.Pipeline([output.func.halide for output in pipeline.outputs.values()])
        outputs.compile_to_module(outputs.infer_arguments(), "pipeline", hl.Target("host-cuda"))


def parse_scalar(text: str) -> Scalar:
    """A param's value, as `tintype run --param` takes it."""
    if text in ("true", "false"):
        return text == "true"
    return int(text) if text.lstrip("-").isdigit() else float(text)
