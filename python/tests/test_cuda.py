"""CUDA arrays of PyTorch, CuPy and JAX. This needs all three and an NVIDIA GPU: `cargo xtask test cuda` runs it."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cupy
import jax
import numpy as np
import pytest
import torch
from samples import (
    CELLS,
    CHECKED,
    DTYPES,
    ENDLESS,
    SHARPEN,
    VIEWS,
    assert_close,
    in_new_process,
    mirror,
    noise,
    sharpened,
)

import tintype
from tintype.torch import Operator

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

UPLOADS: dict[str, Callable[[Any], Any]] = {
    "torch": lambda array: torch.from_numpy(array).cuda(),
    "cupy": cupy.asarray,
    "jax": lambda array: jax.numpy.asarray(array),
}
# About 50 ms.
DELAY_CYCLES = 100_000_000

sharpen = tintype.compile(SHARPEN)
# Several kernels, with scratch memory between them.
STAGES = """\
input a: f32[W, H]
table weights: f32 = [1, 2, 3]
input bias: f32[2] = [0.5, 0.25]
rows(x, y) = a(x, y) * weights(x % 3)
rows(i, y) += rows(i - 1, y) for i in 1..W
top() = maximum(rows(i, j) for i in 0..W, j in 0..H)
f(x, y) = rows(x, y) / top() + bias(y % 2)
output f[W, H]
output top[]
"""
stages = tintype.compile(STAGES)


def staged(a: Any) -> Any:
    rows = np.cumsum(a * (np.arange(a.shape[1]) % 3 + 1), axis=1)
    return rows / rows.max() + np.where(np.arange(a.shape[0]) % 2, 0.25, 0.5)[:, None]


def download(array: Any) -> Any:
    if isinstance(array, torch.Tensor):
        return array.detach().cpu().numpy()
    return array.get() if isinstance(array, cupy.ndarray) else np.asarray(array)


def cuda(*shape: int, dtype: str = "float32") -> Any:
    return UPLOADS["torch"](noise(*shape, dtype=dtype))


def poison() -> None:
    """Leaves NaN in the memory that PyTorch will hand out next."""
    blocks = [torch.full((1 << bits,), torch.nan, device="cuda") for bits in range(6, 22) for _ in range(4)]
    del blocks


@pytest.mark.parametrize("library", UPLOADS)
def test_an_array_comes_back_as_its_own_kind(library: str) -> None:
    for shape in [(64, 128), (37, 101), (1, 1), (300, 7), (90, 64)]:
        img = noise(*shape)
        given = UPLOADS[library](img)
        found = sharpen(img=given, amount=2.0)
        assert type(found) is type(given) and found.device == given.device
        assert_close(download(found), sharpened(img, 2.0))
    result = stages(UPLOADS[library](img), bias=[0.5, 0.25])
    assert_close(download(result.f), staged(img))
    assert result.top.shape == ()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_at_an_odd_width(dtype: str) -> None:
    a, pipeline = noise(5, 11, dtype=dtype), tintype.compile(mirror(dtype))
    for library in ("torch", "cupy"):
        found = download(pipeline(UPLOADS[library](a)))
        assert found.dtype == a.dtype and np.array_equal(found, a[:, ::-1])


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("width", [13, 32])
def test_any_strides_work_in_and_out(view: str, width: int) -> None:
    big, canvas = noise(80, 80), cupy.zeros((80, 80), "float32")
    out = VIEWS[view](canvas, 9, width)
    assert sharpen(img=VIEWS[view](cupy.asarray(big), 9, width), out=out) is out
    assert_close(out.get(), sharpened(VIEWS[view](big, 9, width)))
    out[...] = 0
    assert not canvas.any()


def test_channels_broadcasts_and_empty_arrays() -> None:
    invert = tintype.compile("input img: u8[3, W, H]; f(c, x, y) = 255 - img(c, x, y); output f[3, W, H]")
    planar = cuda(3, 501, 1003, dtype="uint8")
    for img in (planar.permute(1, 2, 0), planar[0, :, :, None].expand(-1, -1, 3), planar.permute(1, 2, 0)[:0]):
        assert torch.equal(invert(img), 255 - img)
    with pytest.raises(tintype.ArgumentError, match="broadcast"):
        sharpen(cuda(4, 8), out=cuda(1, 8).expand(4, 8))


def test_out_may_be_the_input() -> None:
    img = cuda(300, 256)
    due = sharpened(download(img))
    assert_close(download(sharpen(img, out=img)), due)


def test_padding_and_scratch_may_hold_anything() -> None:
    product = tintype.compile(
        """input a: f16[K, M]; input b: f16[N, K]
           c(n, m) = sum(f32(a(k, m)) * f32(b(n, k)) for k in 0..K); output c[N, M]"""
    )
    for m, k, n in [(67, 45, 51), (130, 77, 99)]:
        a, b, img = cuda(m, k, dtype="float16"), cuda(k, n, dtype="float16"), cuda(m, n)
        poison()
        assert_close(download(product(a, b)), download(a).astype("float32") @ download(b).astype("float32"))
        poison()
        assert_close(download(stages(img).f), staged(download(img)))


def test_dense_tensors_are_not_copied() -> None:
    img, out, fresh = cuda(1024, 1024), cuda(1024, 1024), tintype.compile(SHARPEN)
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    fresh(img, out=out)
    assert torch.cuda.max_memory_allocated() == torch.cuda.memory_allocated()


def test_a_run_takes_its_place_in_a_side_stream_and_does_not_wait() -> None:
    source, img, side = cuda(64, 101), torch.zeros(64, 101, device="cuda"), torch.cuda.Stream()
    fresh = tintype.compile(STAGES)
    with torch.cuda.stream(side):
        for _ in range(3):
            img.zero_()
            fresh(img).f.clone()
        torch.cuda.synchronize()
        torch.cuda._sleep(DELAY_CYCLES)
        img.copy_(source)
        found = fresh(img).f.clone()
        assert not side.query()
    side.synchronize()
    assert_close(download(found), staged(download(source)))


def test_cupys_stream_and_a_tensor_beside_its_array() -> None:
    add = tintype.compile("input a: f32[N]; input b: f32[N]; f(x) = a(x) + b(x); output f[N]")
    with cupy.cuda.Stream(non_blocking=True) as side, torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
        a = cupy.zeros(1000, "float32")
        a += 0
        add(a, a)
        torch.cuda._sleep(DELAY_CYCLES)
        a += 1
        found = add(a, a)
        assert not side.done and (found == 2).all()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        b = torch.full((1000,), 5.0, device="cuda")
        assert (add(a, b) == 6).all() and (add(b, a) == 6).all()


def test_threads_with_their_own_streams_share_a_pipeline() -> None:
    def check(thread: int) -> None:
        a = noise(200, 256) + thread
        with torch.cuda.stream(torch.cuda.Stream()):
            given = UPLOADS["torch"](a)
            for found in [stages(given).f for _ in range(20)]:
                assert_close(download(found), staged(a))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(4)))


@pytest.mark.parametrize("is_warm", [True, False])
def test_a_graph_outlives_its_pipeline(is_warm: bool) -> None:
    pipeline, a, graph = tintype.compile(STAGES + "\n"), cuda(33, 77 + is_warm), torch.cuda.CUDAGraph()
    (pipeline if is_warm else sharpen)(a)
    with torch.cuda.graph(graph):
        found = pipeline(a).f
    del pipeline
    for size in range(40):
        tintype.compile("input v: f32[N]; f(x) = v(x); output f[1]")(a[0, : 1 + size % 2])
    a.copy_(a.flip(0) + 1)
    poison()
    graph.replay()
    assert_close(download(found), staged(download(a)))


def test_a_training_step_in_a_graph_sees_its_param_change() -> None:
    operator, img = Operator(sharpen), cuda(40, 50)
    target, amount = sharpen(img, amount=2.0), torch.tensor(0.5, device="cuda", requires_grad=True)

    def step() -> None:
        (slope,) = torch.autograd.grad(torch.nn.functional.mse_loss(operator(img, amount=amount), target), amount)
        amount.data -= 3 * slope

    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        step()
    for _ in range(30):
        graph.replay()
    assert amount.item() == pytest.approx(2, abs=0.01)


def test_what_reports_to_the_host(capsys: pytest.CaptureFixture[str]) -> None:
    checked = tintype.compile(CHECKED)
    for size in (100, 75, 90):
        poison()
        assert (checked(torch.full((size,), 4.0, device="cuda")) == 2).all()
    v = torch.tensor([4.0, -1.0], device="cuda")
    with pytest.raises(tintype.RequirementError, match="negative at 1"):
        checked(v, out=v)
    assert v.tolist() == [4, -1]
    with pytest.raises(tintype.UnsupportedError, match="CUDA graph"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        checked(v + 1)
    assert tintype.compile(CELLS)(torch.tensor([[1, 1, 2]], dtype=torch.uint8).cuda()).area.tolist() == [2, 1]
    tintype.compile('f(x) = print_when(x == 2, x, "is here"); output f[4]')(out=cupy.zeros(4, "int32"))
    assert set(capsys.readouterr().out.splitlines()) == {"2 is here"}


def test_loops() -> None:
    count = "input v: i32[N]; def step(u) { next(x) = min(u(x) + 1, 9000); return next }\n"
    until = (
        "def done(old, new) = all(old(i) == new(i) for i in 0..N); f = iterate_until(done, step, v, 1000000000, 0..N)"
    )
    v = torch.arange(5, dtype=torch.int32, device="cuda")
    assert tintype.compile(f"{count}{until}; output f[N]")(v).tolist() == [9000] * 5
    assert torch.equal(tintype.compile(f"{count}f = iterate(step, v, 8001, 0..N); output f[N]")(v), v + 8001)


def test_an_array_too_large_for_one_buffer() -> None:
    a = torch.randint(0, 200, (50_000, 50_001), dtype=torch.uint8, device="cuda")
    assert torch.equal(tintype.compile("input a: u8[W, H]; f(x, y) = a(x, y) + 1; output f[W, H]")(a), a + 1)


def test_opcheck_gradcheck_and_compile() -> None:
    operator, img = Operator(sharpen), cuda(20, 31).requires_grad_()
    amount = torch.tensor(2.0, device="cuda", requires_grad=True)
    assert set(operator.opcheck(img, amount=amount).values()) == {"SUCCESS"}
    precise = Operator(tintype.compile(SHARPEN.replace("f32", "f64")))
    arguments = (cuda(4, 5, dtype="float64").requires_grad_(), amount.detach().double().requires_grad_())
    assert torch.autograd.gradcheck(lambda a, p: precise(a, amount=p), arguments, nondet_tol=1e-12)

    def loss(img: Any, amount: Any) -> Any:
        return operator(img * 2, amount=amount).square().mean()

    due, compiled = (
        torch.autograd.grad(loss(img, amount), (img, amount)),
        torch.compile(loss, mode="reduce-overhead", fullgraph=True),
    )
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        torch.testing.assert_close(torch.autograd.grad(compiled(img, amount), (img, amount)), due)


def test_mistakes() -> None:
    with pytest.raises(tintype.ArgumentError, match="`img` is on the CPU, `sharp` is on cuda:0"):
        sharpen(noise(4, 4), out=cuda(4, 4))
    with pytest.raises(tintype.ArgumentError, match=r"img.to\(torch.float32\)"):
        sharpen(cuda(4, 4).bfloat16())
    with pytest.raises(tintype.ArgumentError, match=r"must be float32 \(4, 4\)"):
        sharpen(cuda(4, 4), out=cuda(4, 5))
    img = jax.numpy.ones((4, 4))
    with pytest.raises(tintype.ArgumentError, match="in place"):
        sharpen(img, out=img)
    with pytest.raises(tintype.UnsupportedError, match="trace"):
        jax.jit(sharpen)(img)
    with pytest.raises(tintype.UnsupportedError, match="trace"):
        jax.grad(lambda amount: sharpen(img, amount=amount).sum())(1.0)
    with pytest.raises(tintype.UnsupportedError, match="x64"):
        tintype.compile("input a: f32[W, H]; f(x) = i64(x); output f[2]")(img)
    on_cpu = jax.device_put(img, jax.devices("cpu")[0])
    assert sharpen(on_cpu).device == on_cpu.device


def test_ctrl_c_and_a_fork() -> None:
    printed = in_new_process(f"""
        import cupy, os, signal, threading, tintype
        signal.signal(signal.SIGINT, signal.default_int_handler)
        endless, v = tintype.compile({ENDLESS!r}), cupy.zeros(100, "float32")
        endless(v, rounds=100)
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
        try:
            endless(v)
        except KeyboardInterrupt:
            print("stopped", endless(v, rounds=100).sum(), flush=True)
        if os.fork() == 0:
            try:
                endless([0.0], rounds=2)
            except tintype.DeviceError as error:
                print("fork" in error.message, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert printed.splitlines() == ["stopped 0.0", "True"]
