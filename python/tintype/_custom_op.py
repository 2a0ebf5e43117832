"""Registers operators with `torch.library`: one for each pipeline, and one for all backward passes."""

from __future__ import annotations

import hashlib
import json
import operator
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import _native
from ._derivatives import Chain, Derivatives, first_tensor
from ._interface import identifier
from ._pipeline import Pipeline

# By the operator's name, which a compiled graph holds, and which is the same in every process.
REGISTERED: dict[str, Derivatives] = {}
LOCK = threading.Lock()

OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    ">>": lambda value, bits: value // 2**bits,
    "min": torch.sym_min,
    "max": torch.sym_max,
}


def register(pipeline: Pipeline) -> Any:
    if pipeline._operator is None:
        digest = hashlib.sha256(repr((_native.__version__, pipeline._recipe)).encode()).hexdigest()
        name = f"{schema_name(pipeline.outputs[0].name, 'pipeline')}_{digest[:16]}"
        with LOCK:
            if name not in REGISTERED:
                Forward(name, pipeline).define()
        pipeline._operator = getattr(torch.ops.tintype, name).default
    return pipeline._operator


def schema_name(name: str, otherwise: str) -> str:
    name = identifier(name)
    return name if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and name not in ("Tensor", "inf", "none") else otherwise


class Forward:
    """A pipeline's own operator."""

    def __init__(self, name: str, pipeline: Pipeline) -> None:
        self.name, self.pipeline, self.derivatives = name, pipeline, Derivatives(pipeline)
        self.floats = [at for at, param in enumerate(pipeline.params) if param.dtype.startswith("float")]
        self.formulas = pipeline._native.shape_formulas()

    def define(self) -> None:
        made = torch.library.custom_op(f"tintype::{self.name}", self.run, mutates_args=(), schema=self.schema())
        made.register_fake(self.fake)
        made.register_autograd(self.backward, setup_context=self.set_up)
        REGISTERED[self.name] = self.derivatives

    def schema(self) -> str:
        inputs, params = self.pipeline.inputs, self.pipeline.params
        types = [f"Tensor{'?' if port.has_default else ''}" for port in inputs]
        types += [{"b": "bool?", "f": "float?"}.get(param.dtype[0], "SymInt?") for param in params]
        types += ["Tensor?"] * len(self.floats)
        names = self.pipeline._names + [f"{params[at].name}_tensor" for at in self.floats]
        names = [schema_name(name, f"_{at}") if name not in names[:at] else f"_{at}" for at, name in enumerate(names)]
        required = max((at + 1 for at, port in enumerate(inputs) if not port.has_default), default=0)
        arguments = [f"{types[at]} {name}{'' if at < required else '=None'}" for at, name in enumerate(names)]
        outputs = ", ".join(["Tensor"] * len(self.pipeline.outputs))
        return f"({', '.join(arguments)}) -> {outputs if len(self.pipeline.outputs) == 1 else f'({outputs})'}"

    def split(self, arguments: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The tensor in each slot, and the number for each param. The dispatcher leaves out defaults at the end."""
        first_param, first_slope = self.derivatives.first_param, self.derivatives.first_slope
        given = [*arguments, *[None] * (first_slope + len(self.floats) - len(arguments))]
        tensors = given[:first_param] + [None] * len(self.pipeline.params)
        for at, tensor in zip(self.floats, given[first_slope:], strict=True):
            tensors[first_param + at] = tensor
        pairs = zip(self.pipeline.params, given[first_param:first_slope], strict=True)
        return tensors, [param.default if number is None else number for param, number in pairs]

    def run(self, *arguments: Any) -> Any:
        return returned(self.derivatives.run(*self.split(arguments), ()))

    def fake(self, *arguments: Any) -> Any:
        tensors, numbers = self.split(arguments)
        like, outputs = first_tensor(tensors), self.pipeline.outputs
        shapes = zip(outputs, self.shapes(tensors, numbers), strict=True)
        return returned([like.new_empty(shape, dtype=getattr(torch, port.dtype)) for port, shape in shapes])

    def shapes(self, tensors: list[Any], numbers: list[Any]) -> list[list[Any]]:
        """Symbolic where it can be. Otherwise it takes the sizes as numbers, and the graph is compiled for each."""
        inputs = list(zip(self.pipeline.inputs, tensors, strict=False))
        given = [(port, tensor) for port, tensor in inputs if tensor is not None]
        if self.formulas is not None and all(len(port.shape) == tensor.dim() for port, tensor in given):
            pairs = [pair for port, tensor in given for pair in zip(port.shape, tensor.shape, strict=True)]
            sizes = {name: extent for name, extent in reversed(pairs) if isinstance(name, str)}
            if len(sizes) == len(self.pipeline.sizes):
                return [[torch.sym_max(evaluate(it, sizes), 0) for it in shape] for shape in self.formulas]
        described = [None if it is None else (port.dtype, [int(extent) for extent in it.shape]) for port, it in inputs]
        plain = [type(param.default)(number) for param, number in zip(self.pipeline.params, numbers, strict=True)]
        return [shape for _, shape in self.pipeline._native.output_shapes(described, plain)]

    def set_up(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        tensors, ctx.numbers = self.split(inputs)
        ctx.save_for_backward(*tensors)

    def backward(self, ctx: Any, *slopes: Any) -> tuple[Any, ...]:
        needs, _ = self.split(ctx.needs_input_grad)
        given = [it for it, port in zip(slopes, self.pipeline.outputs, strict=True) if port.dtype.startswith("float")]
        found = differentiate(self.name, (), list(ctx.saved_tensors), ctx.numbers, needs, given)
        first_param = self.derivatives.first_param
        return (*found[:first_param], *[None] * len(ctx.numbers), *(found[first_param + at] for at in self.floats))


def returned(outputs: list[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def evaluate(formula: _native.Formula, sizes: dict[str, Any]) -> Any:
    if isinstance(formula, tuple):
        return OPERATIONS[formula[0]](evaluate(formula[1], sizes), evaluate(formula[2], sizes))
    return sizes[formula] if isinstance(formula, str) else formula


def differentiate(
    name: str, chain: Chain, tensors: list[Any], numbers: list[Any], needs: Sequence[Any], slopes: list[Any]
) -> list[Any]:
    """For each slot, the loss's slope by it if that is needed, from the `slopes` by the outputs."""
    wanted = [slot for slot, need in enumerate(needs) if need]
    slots = tensors + slopes
    task = json.dumps([name, [*chain, wanted], [tensor is not None for tensor in slots]])
    present = [tensor for tensor in slots if tensor is not None]
    found: list[Any] = [None] * len(tensors)
    for slot, slope in zip(wanted, torch.ops.tintype.backward(task, present, numbers), strict=True):
        own = tensors[slot]
        found[slot] = slope.reshape(own.shape).to(own.device, own.dtype)
    return found


def parse(task: str, present: Sequence[Any]) -> tuple[str, Chain, list[Any]]:
    """The pipeline's name, the passes, and the value in each slot."""
    name, chain, is_present = json.loads(task)
    values = iter(present)
    return name, tuple(map(tuple, chain)), [next(values) if each else None for each in is_present]


def run_backward(task: str, tensors: list[Any], numbers: list[Any]) -> list[Any]:
    name, chain, slots = parse(task, tensors)
    return REGISTERED[name].run(slots, numbers, chain)


def fake_backward(task: str, tensors: list[Any], numbers: list[Any]) -> list[Any]:
    name, chain, slots = parse(task, tensors)
    derivatives = REGISTERED[name]

    def slope(slot: int) -> Any:
        shape, dtype = slots[slot].shape, slots[slot].dtype
        if derivatives.first_param <= slot < derivatives.first_slope:
            shape, dtype = (), getattr(torch, derivatives.pipeline.params[slot - derivatives.first_param].dtype)
        return tensors[0].new_empty(shape, dtype=torch.promote_types(dtype, torch.float32))

    return [slope(slot) for slot in chain[-1]]


def set_up_backward(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    ctx.task, tensors, ctx.numbers = inputs
    ctx.save_for_backward(*tensors)


def differentiate_backward(ctx: Any, slopes: list[Any]) -> tuple[Any, ...]:
    name, chain, slots = parse(ctx.task, ctx.saved_tensors)
    found = differentiate(name, chain, slots, ctx.numbers, parse(ctx.task, ctx.needs_input_grad[1])[2], list(slopes))
    # PyTorch takes an empty list for one of tensors.
    return None, [it for it, own in zip(found, slots, strict=True) if own is not None], None if ctx.numbers else []


# It is defined ahead of any use, since a cached graph may call it before this process has traced a backward pass.
BACKWARD = torch.library.custom_op(
    "tintype::backward",
    run_backward,
    mutates_args=(),
    schema="(str task, Tensor[] tensors, Scalar[] numbers) -> Tensor[]",
)
BACKWARD.register_fake(fake_backward)
BACKWARD.register_autograd(differentiate_backward, setup_context=set_up_backward)
