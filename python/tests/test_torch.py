"""PyTorch's tensors on the CPU, and `tintype.torch`."""

from __future__ import annotations

import copy
from typing import Any

import pytest
import torch
from samples import CELLS, SHARPEN, assert_close, in_new_process, noise, sharpened
from torch.autograd import forward_ad

import tintype
from tintype.torch import Operator

sharpen = tintype.compile(SHARPEN)

# Each takes `a` with the shape (4, 6), and a param `p`.
DIFFERENTIABLE = {
    "stencil": "e = repeat_edge(a); f(x, y) = sin(e(x - 1, y) * p) * e(x + 1, y + 1); output f[W, H]",
    "several outputs, one whole": """f(x, y) = a(2 * x, y) * a(2 * x + 1, y); n() = W
        s() = sum(a(i, j) * p for i in 0..W, j in 0..H); output f[W / 2, H]; output n[]; output s[]""",
    "an input as an output, and an unused param": "output a[W, H]",
    "a scan with a schedule": """f(x, y) = a(x, y); f(i, y) += p * f(i - 1, y) for i in 1..W; output f[W, H]
        schedule { f.compute_root() }""",
    "iterate": """def step(u) { next(x, y) = tanh(u(x, y) * p + a(x, y)); return next }
        f = iterate(step, a, 3, 0..W, 0..H); output f[W, H]""",
    "structure that follows a size": """g[0] = a; repeat j in 1..H { g[j](x, y) = g[j - 1](x, y) * p }
        f(x, y) = g[H - 1](x, y); output f[W, H]""",
    "a param in an index that needs its value": """f(x, y) = lerp(a(x + i32(p), y), a(x + i32(p) + 1, y), fract(p))
        output f[W - 1, H]""",
    "a param in an extent": "f(x, y) = a(x, y) * p; output f[W - i32(p + 1), H]",
    "a table": "t(k) = (a(k, 0) * p, a(k, 1) * a(k, 2)); output t[W] as (u, v)",
    "its own grad": "loss() = sum(sin(a(i, j) * p) for i in 0..W, j in 0..H); g = grad(loss, a); output g[W, H]",
}


def tensor(*shape: int, dtype: str = "float32", requires_grad: bool = False) -> Any:
    return torch.from_numpy(noise(*shape, dtype=dtype)).requires_grad_(requires_grad)


def in_f64(body: str) -> Operator:
    return Operator(tintype.compile(f"input a: f64[W, H]; param p: f64 = 0.5\n{body}"))


def test_a_tensor_comes_back_as_one() -> None:
    img = tensor(12, 9).T
    found = sharpen(img=img, amount=torch.tensor(2))
    assert isinstance(found, torch.Tensor)
    assert_close(found.numpy(), sharpened(img.numpy(), 2))
    assert isinstance(tintype.compile("param n: i32 = 0; f() = n; output f[]")(n=torch.tensor(2)), torch.Tensor)
    negated = torch.complex(img, img).conj().imag
    assert_close(sharpen(negated).numpy(), sharpened(-img.numpy()))


def test_advice_is_in_pytorchs_words() -> None:
    with pytest.raises(tintype.ArgumentError, match=r"img.to\(torch.float32\)"):
        sharpen(tensor(4, 5).bfloat16())
    with pytest.raises(tintype.UnsupportedError, match="meta"):
        sharpen(torch.empty(4, 5, device="meta"))


def test_autograd_notices_a_write_through_out() -> None:
    weights, saved = tensor(4, 5, requires_grad=True), tensor(4, 5)
    loss = (weights * saved).sum()
    assert sharpen(tensor(4, 5), out=saved) is saved
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    with pytest.raises(tintype.ArgumentError, match="no_grad"):
        sharpen(weights, out=saved)


def test_a_plain_call_keeps_the_gradient() -> None:
    img, amount = tensor(4, 5, requires_grad=True), torch.tensor([2.0], requires_grad=True)
    sharpen(img, amount=amount)[1, 1].backward()
    assert img.grad[1, 1] == 3 and img.grad[1, 2] == -0.5 and amount.grad.shape == (1,)
    with torch.no_grad():
        assert not sharpen(img, amount=amount).requires_grad


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradcheck(name: str) -> None:
    operator = in_f64(DIFFERENTIABLE[name])
    a, p = tensor(4, 6, dtype="float64", requires_grad=True), torch.tensor(0.7, dtype=torch.float64, requires_grad=True)

    def floats(a: Any, p: Any) -> Any:
        result = operator(a, p=p)
        return tuple(each for each in result if each.is_floating_point()) if isinstance(result, tuple) else result

    assert torch.autograd.gradcheck(floats, (a, p))


def test_second_derivatives() -> None:
    operator = in_f64(DIFFERENTIABLE["stencil"])
    a, p = tensor(2, 3, dtype="float64", requires_grad=True), torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda a, p: operator(a, p=p), (a, p))


def test_opcheck() -> None:
    img, amount = tensor(4, 6, requires_grad=True), torch.tensor(2.0, requires_grad=True)
    assert set(torch.library.opcheck(Operator(sharpen).op, (img, 2.0)).values()) == {"SUCCESS"}
    assert set(Operator(sharpen).opcheck(img=img, amount=amount).values()) == {"SUCCESS"}
    several = in_f64(DIFFERENTIABLE["several outputs, one whole"])
    assert set(several.opcheck(tensor(4, 6, dtype="float64", requires_grad=True)).values()) == {"SUCCESS"}


def test_half_floats_defaults_and_whole_numbers() -> None:
    operator = Operator(
        tintype.compile(
            """input k: f32[2] = [2, 3]; input v: f16[N]; input at: i32[N]; param n: i32 = 1; param on: bool = true
               f(x) = f16(select(on, v(clamp(at(x), 0, N - 1)) * k(n), 0)); output f[N]"""
        )
    )
    v = torch.ones(3, dtype=torch.float16, requires_grad=True)
    operator(v=v, at=[0, 0, 2]).sum().backward()
    assert v.grad.dtype == torch.float16 and v.grad.tolist() == [6, 0, 3]
    assert operator(v=v, at=[0, 0, 2], n=torch.tensor(0)).tolist() == [2, 2, 2]
    assert Operator(tintype.compile(CELLS))([[1, 1, 2]]).area.tolist() == [2, 1]
    assert Operator(tintype.compile("f(x) = x; output f[3]"))().tolist() == [0, 1, 2]


def test_errors_keep_their_kinds() -> None:
    with pytest.raises(tintype.ArgumentError, match="outside its range"):
        Operator(sharpen)(tensor(4, 5), amount=torch.tensor(9.0))
    with pytest.raises(tintype.ArgumentError, match="takes a tensor"):
        Operator(sharpen)(noise(4, 5))
    with pytest.raises(tintype.ArgumentError, match="takes one f32"):
        Operator(sharpen)(tensor(4, 5), amount=(1, 2))
    with forward_ad.dual_level():
        assert sharpen(tensor(4, 5)).shape == (4, 5)
        with pytest.raises(tintype.UnsupportedError, match="forward-mode"):
            sharpen(forward_ad.make_dual(tensor(4, 5), tensor(4, 5)))
    product = Operator(tintype.compile("input v: f32[N]\nf(k) = 1.0\nf(i % 2) *= v(i) for i in 0..N\noutput f[2]"))
    result = product(tensor(4, requires_grad=True))
    with pytest.raises(tintype.UnsupportedError) as caught:
        result.sum().backward()
    assert caught.value.line == 3


class Sharpener(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.sharpen, self.amount = Operator(sharpen), torch.nn.Parameter(torch.tensor(0.5))

    def forward(self, img: Any) -> Any:
        return self.sharpen(img=img, amount=self.amount)


def test_a_compiled_model_trains_at_any_size() -> None:
    model = copy.deepcopy(Sharpener())
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=3)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for step in range(20):
            img = tensor(10 + step, 9)
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(compiled(img), sharpen(img, amount=2.0)).backward()
            optimizer.step()
    assert model.amount.item() == pytest.approx(2, abs=0.01)


def test_compiled_code_has_named_tuples_and_computed_shapes() -> None:
    several = in_f64(DIFFERENTIABLE["several outputs, one whole"])
    compiled = torch.compile(lambda a, p: several(a, p=p).f + 1, backend="aot_eager", fullgraph=True)
    for width, p in [(6, 1.0), (9, 2.0), (11, 3.0)]:
        a = tensor(4, width, dtype="float64")
        assert torch.equal(compiled(a, p), several(a, p=p).f + 1)


def test_inductor_and_export() -> None:
    model, img = Sharpener(), tensor(4, 5)
    due = model(img)
    torch.compile(model, fullgraph=True)(img).sum().backward()
    assert torch.allclose(model.amount.grad, torch.autograd.grad(due.sum(), model.amount)[0])
    assert torch.equal(torch.export.export(model, (img,)).module()(img), due)


def test_a_plain_call_works_in_compiled_code() -> None:
    printed = in_new_process(f"""
        import torch, tintype
        img, out = torch.rand(4, 5), torch.zeros(4, 5)
        for scale in (2, 3):
            plain = tintype.compile({SHARPEN!r}.replace("/ 4", f"/ {{scale}}"))
            whole = torch.compile(lambda img: plain(img * 2, amount=2.0) + 1, backend="aot_eager", fullgraph=True)
            print(torch.equal(whole(img), plain(img * 2, amount=2.0) + 1))
        torch.compile(lambda img: plain(img * 2, out=out), backend="aot_eager")(img)
        print(torch.equal(out, plain(img * 2)))
    """)
    assert printed.split() == ["True"] * 3
