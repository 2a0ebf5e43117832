"""What a plain call of a pipeline does while `torch.compile` traces it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from ._custom_op import register
from ._pipeline import LIVE, Pipeline
from .torch import run_operator


def register_by_number(number: int) -> str:
    return str(register(LIVE[number]).overloadpacket.__name__)


# The first runs while the graph is traced, and the second outside the graph.
name_of_operator = torch.compiler.assume_constant_result(register_by_number)
run_outside_graph = torch.compiler.disable(Pipeline._call)


def call(pipeline: Pipeline, inputs: tuple[Any, ...], named: Mapping[str, Any], out: Any) -> Any:
    values, count = pipeline._sort(inputs, named), len(pipeline.inputs)
    given = [value for value in values[:count] if not (value is None or isinstance(value, list | tuple))]
    is_all_tensors = given and all(isinstance(value, torch.Tensor) for value in given)
    if out is not None or not is_all_tensors or any(it is not None for it in values[count + len(pipeline.params) :]):
        return run_outside_graph(pipeline, inputs, named, out)
    op = getattr(torch.ops.tintype, name_of_operator(pipeline._number)).default
    return pipeline._results.group(run_operator(pipeline, op, values))
