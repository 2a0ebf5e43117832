from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import halide as hl
import numpy as np

# Tintype's one way with a split that leaves a remainder.
GUARD = hl.TailStrategy.GuardWithIf


class Program:
    """A pipeline, with its inputs, params and outputs under their names in the .tin file."""

    def __init__(self, target: hl.Target) -> None:
        self.target = target
        self.inputs: dict[str, hl.ImageParam] = {}
        self.params: dict[str, hl.Param] = {}
        self.outputs: dict[str, hl.Func] = {}
        self.output_extents: dict[str, list[int]] = {}
        self.pipeline = hl.Pipeline()

    def run(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Sets inputs and params, which keep their values for later runs. An array's shape is its extents reversed."""
        for name, value in values.items():
            if name in self.params:
                self.params[name].set(value)
            else:
                self.inputs[name].set(hl.Buffer(np.array(value, order="C")).copy())
        buffers = [hl.Buffer(func.type(), self.output_extents[name]) for name, func in self.outputs.items()]
        self.pipeline.realize(buffers, self.target)
        for buffer in buffers:
            buffer.copy_to_host()
        return {name: np.array(buffer) for name, buffer in zip(self.outputs, buffers, strict=True)}

    def input(self, name: str, image: hl.ImageParam, extents: list[int]) -> hl.ImageParam:
        self.inputs[name] = dense(image, extents)
        image.set_estimates([(0, extent) for extent in extents])
        return image

    def param(self, name: str, param: hl.Param, value: float) -> hl.Param:
        self.params[name] = param
        param.set(value)
        if not param.type().is_bool():
            param.set_estimate(value)
        return param

    def output(self, name: str, func: hl.Func, extents: list[int]) -> None:
        self.outputs[name], self.output_extents[name] = func, extents
        dense(func.output_buffer(), extents)
        for var, extent in zip(func.args(), extents, strict=True):
            func.bound(var, 0, extent).set_estimate(var, 0, extent)
        self.pipeline = hl.Pipeline(list(self.outputs.values()))


def dense(buffer: hl.OutputImageParam, extents: Sequence[int]) -> hl.OutputImageParam:
    stride = 1
    for dimension, extent in enumerate(extents):
        buffer.dim(dimension).set_bounds(0, extent).set_stride(stride)
        stride *= extent
    return buffer


def table(dtype: str, extents: Sequence[int], elements: Sequence[float]) -> hl.Buffer:
    return hl.Buffer(np.array(elements, dtype).reshape(extents[::-1])).copy()


def f16(value: hl.Expr) -> hl.Expr:
    return hl.cast(hl.Float(16), value)


def select(condition: hl.Expr, then: hl.Expr, otherwise: hl.Expr) -> hl.Expr:
    """Between two bare calls of Funcs, `hl.select` would give a Python tuple."""
    return hl.select(condition, hl.Expr(then) if isinstance(then, hl.FuncRef) else then, otherwise)


def fenced(data: hl.ImageParam | hl.Buffer) -> hl.Func:
    """Under some schedules, Halide overestimates what is read. No read that counts is out of range."""
    func, place = hl.Func(), [hl.Var(f"at{dimension}") for dimension in range(data.dimensions())]
    func[place] = data[[hl.clamp(var, 0, data.dim(index).extent() - 1) for index, var in enumerate(place)]]
    return func
