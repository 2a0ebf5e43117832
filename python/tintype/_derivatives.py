"""Runs a pipeline, or a derivative of it of any order, on tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ._errors import Error, UnsupportedError, error
from ._pipeline import Pipeline

# For each backward pass in turn, the slots whose slopes it gives.
Chain = tuple[tuple[int, ...], ...]


class Derivatives:
    """The pipelines that are derived from one.

    A call's tensors lie in *slots*: the inputs, then the params, then the slopes that each backward pass was given. A
    slot holds `None` for a default, and for a param that is a number.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.first_param = len(pipeline.inputs)
        self.first_slope = self.first_param + len(pipeline.params)
        self.derived: dict[tuple[tuple[int, ...], Chain], Pipeline] = {((), ()): pipeline}
        # Sets of params whose values the compiler needs, as for bounds inference.
        self.needed_on_host: set[tuple[int, ...]] = set()

    def run(self, tensors: Sequence[Any], numbers: Sequence[Any], chain: Chain) -> list[Any]:
        like = first_tensor(tensors)
        params = tensors[self.first_param : self.first_slope]
        # Kernels read these where they are, so that the host needn't wait for their values, and a graph sees new ones.
        resident = tuple(at for at, it in enumerate(params) if it is not None and self.may_stay(at, it, like))
        if resident and resident not in self.needed_on_host:
            try:
                return self.run_with(resident, tensors, numbers, chain)
            except Error as failure:
                if failure.kind not in ("out_of_bounds", "overflow", "limit", "schedule"):
                    raise
            results = self.run_with((), tensors, numbers, chain)
            self.needed_on_host.add(resident)
            return results
        return self.run_with((), tensors, numbers, chain)

    def may_stay(self, param: int, tensor: Any, like: Any) -> bool:
        if (param,) in self.needed_on_host or tensor.device != like.device or tensor.numel() != 1:
            return False
        try:
            self.derive((param,), ())
        except UnsupportedError:
            self.needed_on_host.add((param,))
            return False
        return True

    def run_with(
        self, resident: tuple[int, ...], tensors: Sequence[Any], numbers: Sequence[Any], chain: Chain
    ) -> list[Any]:
        declared, params = self.pipeline.params, tensors[self.first_param : self.first_slope]
        like, scalars, checked = first_tensor(tensors), list(numbers), [None] * len(declared)
        for at, tensor in enumerate(params):
            if tensor is None:
                continue
            is_captured = tensor.is_cuda and torch.cuda.is_current_stream_capturing()
            if at in resident:
                checked[at] = tensor if declared[at].range and not chain and not is_captured else None
            elif is_captured:
                message = f"the compiler needs the value of `{declared[at].name}`, which a CUDA graph can't give it"
                raise error("unsupported", message, "pass it as a number")
            else:
                scalars[at] = tensor
        if any(tensor is not None for tensor in checked):
            self.pipeline._native.check_scalars(checked)
        stayed = [params[at].detach().reshape(()).to(getattr(torch, declared[at].dtype)) for at in resident]
        arrays = [*tensors[: self.first_param], *stayed, *tensors[self.first_slope :]]
        return self.derive(resident, chain)._run([*arrays, *scalars], None, like)

    def derive(self, resident: tuple[int, ...], chain: Chain) -> Pipeline:
        if (resident, chain) not in self.derived:
            if chain:
                forward = self.derive(resident, chain[:-1])
                native = forward._native.backward([self.variable(slot, resident, forward) for slot in chain[-1]])
            else:
                native = self.pipeline._native.with_params_as_inputs(resident)
            self.derived[resident, chain] = Pipeline._wrap(native)
        return self.derived[resident, chain]

    def variable(self, slot: int, resident: tuple[int, ...], forward: Pipeline) -> int:
        """Its place among the inputs and then the params of `forward`."""
        if slot < self.first_param:
            return slot
        if slot >= self.first_slope:
            return slot - len(self.pipeline.params) + len(resident)
        param = slot - self.first_param
        return self.first_param + resident.index(param) if param in resident else len(forward.inputs) + param


def first_tensor(tensors: Sequence[Any]) -> Any:
    """The one whose device the results are on."""
    first = next((tensor for tensor in tensors if tensor is not None), None)
    return torch.empty(0, device="cpu") if first is None else first
