"""Runs on CUDA arrays of a made-up library, over driver.cpp. It needs a process of its own, for that driver."""

from __future__ import annotations

import ctypes
import gc
from typing import Any

import numpy as np
import pytest
from samples import VIEWS, assert_close, noise

import tintype
from tintype._libraries import LIBRARIES, DLPack

DRIVER = ctypes.CDLL("libcuda.so.1")
CAPTURED, OWN_STREAM, ON_CPU, ON_CUDA = 7, 100, 1, 2

TWO_STAGES = """\
input a: f32[W, H]
input bias: f32[2] = [10, 20]
table weights: f32 = [1, 2, 3]
param gain: f32 = 1
scaled(x, y) = a(x, y) * weights(x % 3) * gain
f(x, y) = scaled(W - 1 - x, y) + bias(y % 2)
output f[W, H]
schedule {
  scaled.compute_root().gpu_tile(x, y, xo, yo, xi, yi, 8, 4)
  f.gpu_tile(x, y, xo, yo, xi, yi, 8, 4)
}
"""


def due(a: Any, gain: float = 1) -> Any:
    return (a * (np.arange(a.shape[1]) % 3 + 1) * gain)[:, ::-1] + np.where(np.arange(a.shape[0]) % 2, 20, 10)[:, None]


def counter(name: str) -> Any:
    return (ctypes.c_size_t if name == "last_stream" else ctypes.c_int).in_dll(DRIVER, name)


def moved(capsule: Any, device_type: int) -> Any:
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    ctypes.c_int.from_address(pointer(capsule, b"dltensor") + 8).value = device_type
    return capsule


class Streamless:
    """NumPy's array, which claims to be on a GPU. Like JAX's, its library lends no stream and no allocator."""

    def __init__(self, host: Any) -> None:
        self.host, self.dtype, self.shape = host, host.dtype, host.shape

    def __dlpack_device__(self) -> tuple[int, int]:
        return ON_CUDA, 0

    def __dlpack__(self, **options: Any) -> Any:
        return moved(self.host.__dlpack__(), ON_CUDA)

    def __array_namespace__(self) -> Any:
        return type(self)

    @classmethod
    def from_dlpack(cls, array: Any) -> Streamless:
        class OnHost:
            def __dlpack__(self, **options: Any) -> Any:
                return moved(array.__dlpack__(stream=1), ON_CPU)

        return cls(np.from_dlpack(OnHost()))


class Array(Streamless):
    """Like PyTorch's and CuPy's, its library lends both."""


class Library(DLPack):
    current = 3
    # All that it has allocated, as a graph's pool would keep it.
    pool: list[Any] = []

    def stream(self, ordinal: int) -> int:
        return self.current

    def export(self, array: Any) -> Any:
        return array.__dlpack__()

    def allocate(self, ordinal: int, dtype: str, shape: tuple[int, ...]) -> tuple[Any, Any]:
        array = Array(np.full(shape, 255 if dtype == "uint8" else -1, dtype))
        self.pool.append(array)
        return array, array.__dlpack__()

    def adopt(self, array: Any, dtype: str, like: Any) -> Any:
        return array

    def from_numpy(self, array: Any, like: Any) -> Any:
        return Array(array)


LIBRARIES[Array] = library = Library()
two_stages = tintype.compile(TWO_STAGES)


def test_a_warm_call_on_dense_rows_only_launches_its_kernels_in_the_callers_stream() -> None:
    a, before = noise(5, 12), {}
    for gain in (1, 2.5):
        before = {name: counter(name).value for name in ("launches", "waits", "allocations")}
        assert_close(two_stages(Array(a), gain=gain).host, due(a, gain))
    assert {name: counter(name).value - value for name, value in before.items()} == {
        "launches": 2,
        "waits": 0,
        "allocations": 0,
    }
    assert counter("last_stream").value == library.current


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("width", [12, 13])
def test_any_strides_work_in_and_out(view: str, width: int) -> None:
    a, canvas = VIEWS[view](noise(32, 32), 5, width), np.zeros((32, 32), "float32")
    out = VIEWS[view](canvas, 5, width)
    two_stages(Array(a), out=Array(out))
    assert_close(out, due(a))
    out[...] = 0
    assert not canvas.any()


def test_new_sizes_broadcasts_lists_and_overlaps() -> None:
    for a in (noise(5, 9), noise(5, 17), noise(5, 1), np.lib.stride_tricks.as_strided(noise(12), (5, 12), (0, 4))):
        assert_close(two_stages(Array(a), bias=[10, 20]).host, due(a))
    a = Array(noise(5, 12))
    assert_close(two_stages(a, out=a).host, due(noise(5, 12)))
    with pytest.raises(tintype.ArgumentError, match=r"must be float32 \(5, 12\)"):
        two_stages(a, out=Array(noise(5, 11)))
    with pytest.raises(tintype.ArgumentError, match="`a` is on cuda:0, `bias` is on the CPU"):
        two_stages(a, bias=noise(2))


def test_a_repeated_run_becomes_a_graph(monkeypatch: pytest.MonkeyPatch) -> None:
    workspace = library.allocate(0, "uint8", (1 << 16,))
    monkeypatch.setattr(library, "allocate", lambda *arguments: workspace)
    a, out, before = noise(5, 12)[::-1], Array(noise(5, 12)), counter("graph_launches").value
    for _ in range(3):
        a += 1
        assert_close(two_stages(Array(a), out=out).host, due(a))
    assert counter("graph_launches").value == before + 2


def test_a_library_with_no_stream_gets_our_memory_and_a_finished_run() -> None:
    a, allocations, waits = noise(5, 12), counter("allocations").value, counter("waits").value
    found = two_stages(Streamless(a))
    assert type(found) is Streamless and counter("last_stream").value == OWN_STREAM and counter("waits").value > waits
    assert_close(found.host, due(a))
    del found
    gc.collect()
    assert counter("allocations").value == allocations


def test_a_requirement_is_judged_on_the_true_sizes_and_spares_the_input() -> None:
    checked = tintype.compile(
        """input v: f32[N]; f(x) = require(v(x) >= 0, v(x) + 1, "negative at", x); output f[N]
           schedule { f.gpu_tile(x, xo, xi, 8) }"""
    )
    for size in (12, 9):
        assert checked(Array(np.ones(size, "float32"))).host.tolist() == [2] * size
    v = Array(np.arange(10, -2, -1, dtype="float32"))
    with pytest.raises(tintype.RequirementError, match="negative at 11"):
        checked(v, out=v)
    assert v.host[0] == 10


def test_a_capture_may_compile_and_outlives_its_pipeline(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(library, "current", CAPTURED)
    counter("is_capturing").value = 1
    a = noise(5, 12)[::-1]
    found = tintype.compile(TWO_STAGES.replace("1, 2, 3", "2, 4, 6"))(Array(a))
    with pytest.raises(tintype.UnsupportedError, match="CUDA graph") as caught:
        tintype.compile("\nf(x) = print(x); output f[1]")(out=Array(np.zeros(1, "int32")))
    assert caught.value.line == 2
    counter("is_capturing").value = 0
    a += 1
    DRIVER.replay()
    assert_close(found.host, due(a, 2))


def test_the_callers_context_stays_current() -> None:
    context = ctypes.c_size_t(2)
    DRIVER.cuCtxSetCurrent(context)
    tintype.compile(TWO_STAGES)(Array(noise(5, 12)))
    DRIVER.cuCtxGetCurrent(ctypes.byref(context))
    assert context.value == 2
