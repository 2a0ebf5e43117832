"""A pipeline as one of PyTorch's custom operators, whose backward pass comes from `grad`.

>>> sharpen = tintype.torch.Operator(tintype.load("sharpen.tin"))
>>> amount = torch.tensor(1.0, requires_grad=True)
>>> sharpen(img=photo, amount=amount).sum().backward()
"""

from __future__ import annotations

from typing import Any

import torch
from torch.autograd import forward_ad

from ._custom_op import register
from ._errors import error
from ._pipeline import Pipeline

__all__ = ["Operator"]


class Operator:
    """A pipeline that autograd, `torch.compile`, `torch.export` and CUDA graphs can see.

    It is called as the pipeline is. Gradients go to its float inputs, and to the float params that are given as
    tensors. They can be differentiated again.

    Attributes:
        pipeline: The pipeline.
        op: The operator in `torch.ops.tintype`, as `torch.library.opcheck` takes it. Its arguments are the inputs, the
            params as numbers, and for each float param `NAME_tensor`, which takes its place. It returns the outputs.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        if not isinstance(pipeline, Pipeline):
            message = f"an `Operator` takes a pipeline, not a `{type(pipeline).__name__}`"
            raise error("argument", message, "make one with `tintype.compile` or `tintype.load`")
        self.pipeline = pipeline
        self.op: Any = register(pipeline)

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Runs it on inputs and params. Gives the output, or a named tuple of several."""
        return self.pipeline._results.group(run_operator(self.pipeline, self.op, self.pipeline._sort(inputs, named)))

    def opcheck(self, /, *inputs: Any, **named: Any) -> dict[str, str]:
        """Runs `torch.library.opcheck` on this call."""
        arguments = op_arguments(self.pipeline, self.pipeline._sort(inputs, named))
        return dict(torch.library.opcheck(self.op, tuple(arguments)))

    def __repr__(self) -> str:
        return f"<tintype.torch.Operator {self.op._schema}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Operator, (self.pipeline,)


def run_operator(pipeline: Pipeline, op: Any, values: list[Any]) -> list[Any]:
    arguments = op_arguments(pipeline, values)
    # PyTorch would take a custom operator's tangent for zero.
    if forward_ad._current_level >= 0 and any(
        isinstance(it, torch.Tensor) and forward_ad.unpack_dual(it).tangent is not None for it in arguments
    ):
        raise error("unsupported", "a pipeline has no forward-mode derivative", "use `backward` or `autograd.grad`")
    results = op(*arguments)
    return list(results) if len(pipeline.outputs) > 1 else [results]


def op_arguments(pipeline: Pipeline, values: list[Any]) -> list[Any]:
    """Those of the pipeline's operator. `torch.compile` traces this."""
    first_param = len(pipeline.inputs)
    first_size = first_param + len(pipeline.params)
    if any(value is not None for value in values[first_size:]):
        raise error("argument", "an operator takes its sizes from its inputs, and none by name")
    devices = [value.device for value in values if isinstance(value, torch.Tensor)]
    inputs = values[:first_param]
    for at, (port, value) in enumerate(zip(pipeline.inputs, inputs, strict=True)):
        if isinstance(value, list | tuple):
            inputs[at] = torch.tensor(value, dtype=getattr(torch, port.dtype), device=devices[0] if devices else None)
        elif not (isinstance(value, torch.Tensor) or (value is None and port.has_default)):
            given = "nothing" if value is None else f"a `{type(value).__name__}`"
            raise pipeline._native.error_at(at, f"`{port.name}` takes a tensor, but was given {given}", [])
    numbers: list[Any] = []
    tensors: list[Any] = []
    for param, value in zip(pipeline.params, values[first_param:first_size], strict=True):
        is_float = param.dtype.startswith("float")
        if is_float and isinstance(value, torch.Tensor):
            numbers.append(None)
            tensors.append(value)
            continue
        if isinstance(value, torch.Tensor):
            value = value.item()
        elif isinstance(value, float) and not is_float and value == int(value):
            value = int(value)
        numbers.append(value)
        tensors += [None] if is_float else []
    # The dispatcher's own errors would name only its schema.
    if not torch.compiler.is_compiling():
        pipeline._native.check_scalars(numbers)
    return inputs + numbers + tensors
