"""Running and timing under `torch.compile`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch

from .timing import Rotation, median_ms

Function = TypeVar("Function", bound=Callable[..., Any])
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True


def compiled(version: Function) -> Function:
    """With no GPU it is only traced, which is enough to try it."""
    return cast(Function, torch.compile(version, dynamic=False, backend="inductor" if DEVICE == "cuda" else "eager"))


def description() -> dict[str, str]:
    return {"device": torch.cuda.get_device_name() if DEVICE == "cuda" else "the CPU", "version": torch.__version__}


def upload(array: Any) -> Any:
    # torch has no arithmetic on u16. The one such input is blur's, and three 12-bit samples also fit an i16.
    return torch.from_numpy(array.view("i2") if array.dtype == "u2" else array).to(DEVICE)


def download(tensor: Any) -> Any:
    array = tensor.cpu().numpy()
    return array.view("u2") if array.dtype == "i2" else array


def program(version: Callable[..., tuple[Any, ...]]) -> Callable[..., tuple[Any, ...]]:
    return lambda *inputs: tuple(output.contiguous() for output in version(*inputs))


def time(run: Callable[..., Any], inputs: list[Any], sets: int) -> dict[str, float]:
    """The milliseconds of a run, by each way of submitting it."""
    rotation = Rotation(run, [[tensor.clone() for tensor in inputs] for _ in range(sets)])
    if DEVICE == "cpu":
        return {"plain calls": median_ms(rotation.step, lambda: None)}
    plain, graph = median_ms(rotation.step, torch.cuda.synchronize), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(sets):
            rotation.step()
    return {"plain calls": plain, "CUDA graph": median_ms(graph.replay, torch.cuda.synchronize) / sets}


def intermediate_bytes(run: Callable[..., Any], inputs: list[Any]) -> int:
    """The most that a run holds beside its inputs and outputs."""
    if DEVICE == "cpu":
        return 0
    torch.cuda.reset_peak_memory_stats()
    _outputs = run(*inputs)
    return int(torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated())
