"""Calls on NumPy's arrays."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np
import pytest
from samples import CELLS, DTYPES, SHARPEN, VIEWS, assert_close, mirror, noise, sharpened

import tintype

sharpen = tintype.compile(SHARPEN)
both = tintype.compile(
    "input v: i32[N]; twice(x) = v(x) * 2; top() = maximum(v(i) for i in 0..N); output twice[N]; output top[]"
)


@pytest.mark.parametrize("backend", ["auto", "cpu", "vulkan", "reference"])
def test_every_back_end_takes_new_sizes_and_params(backend: Any) -> None:
    pipeline = sharpen.with_options(backend=backend)
    for shape, amount in [((11, 13), 2.0), ((20, 9), 0.5), ((1, 1), 1), ((10, 17), 3)]:
        img = noise(*shape)
        found = pipeline(img=img, amount=amount)
        assert type(found) is np.ndarray and found.flags.c_contiguous and found.flags.writeable
        assert_close(found, sharpened(img, amount))
    assert backend in ("auto", pipeline.device[0])


def test_shapes_are_the_extents_reversed() -> None:
    grey = tintype.compile("input img: u8[3, W, H]; green(x, y) = img(1, x, y); output green[W, H]")
    photo = noise(5, 7, 3, dtype="uint8")
    assert grey.inputs[0].shape == ("H", "W", 3)
    assert np.array_equal(grey(photo), photo[..., 1])


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_goes_in_and_comes_back(dtype: str) -> None:
    pipeline, a = tintype.compile(mirror(dtype)), noise(3, 11, dtype=dtype)
    for given in (a, a.astype(a.dtype.newbyteorder(">"))):
        found = pipeline(a=given)
        assert found.dtype == np.dtype(dtype) and np.array_equal(found, a[:, ::-1])


@pytest.mark.parametrize("view", VIEWS)
def test_any_strides_work_in_and_out(view: str) -> None:
    img, canvas = VIEWS[view](noise(30, 30), 9, 13), np.zeros((30, 30), "float32")
    out = VIEWS[view](canvas, 9, 13)
    assert sharpen(img=img, out=out) is out
    assert_close(out, sharpened(img))
    out[...] = 0
    assert not canvas.any()


def test_read_only_broadcast_and_misaligned_inputs() -> None:
    img = noise(9, 13)
    misaligned = np.frombuffer(b"\0" + img.tobytes(), "float32", offset=1).reshape(img.shape)
    for given in (misaligned, np.broadcast_to(img[:1], img.shape), np.asfortranarray(img), memoryview(img)):
        assert_close(sharpen(img=given), sharpened(np.array(given)))


def test_an_empty_array_gives_an_empty_one() -> None:
    double = tintype.compile("input a: f32[W, H]; f(x, y) = a(x, y) * 2; output f[W, H]")
    for shape in [(0, 5), (5, 0), (0, 0)]:
        assert double(np.zeros(shape, "float32")).shape == shape


def test_out_may_overlap_an_input() -> None:
    img = noise(9, 13)
    due = sharpened(img)
    assert_close(sharpen(img=img, out=img), due)
    rows = noise(10, 13)
    due = sharpened(rows[:9])
    assert_close(sharpen(img=rows[:9], out=rows[1:]), due)


def test_several_outputs_are_a_named_tuple_that_pickles() -> None:
    result = both([3, 9, 4])
    assert result._fields == ("twice", "top") and result.twice.tolist() == [6, 18, 8]
    assert result.top.shape == () and int(result.top) == 9
    assert pickle.loads(pickle.dumps(result)).top == 9


def test_out_takes_some_of_several() -> None:
    twice, top = np.zeros(3, "int32"), np.zeros((), "int32")
    assert both([3, 9, 4], out=(twice, None)).twice is twice
    assert both([3, 9, 4], out={"top": top}).top is top
    assert (twice.tolist(), top) == ([6, 18, 8], 9)


def test_a_table_is_cut_to_its_rows() -> None:
    cells, labels = tintype.compile(CELLS), np.array([[0, 1, 1], [3, 3, 3]], "uint8")
    table = cells(labels)
    assert (table.id.tolist(), table.area.tolist()) == ([1, 2, 3], [2, 0, 3])
    area = np.zeros(255, "int32")
    assert np.shares_memory(cells(labels, out={"area": area}).area, area)


def test_defaults_lists_and_scalars_of_any_kind() -> None:
    pipeline = tintype.compile(
        """input m: f32[K] = [1, 2]
           param n: i32 = 3; param gain: f64 = 1; param flip: bool = false; param big: u64 = 0
           f(x) = f64(m(x % K)) * select(flip, -gain, gain)
           same() = big
           output f[n]; output same[]"""
    )
    assert pipeline().f.tolist() == [1, 2, 1]
    assert pipeline(m=(5,), n=np.int64(2), gain=np.array(0.1), flip=np.True_).f.tolist() == [-0.5, -0.5]
    assert pipeline(n=1.0, big=2**64 - 1, gain=None, K=2).same == 2**64 - 1


def test_names_that_python_has_uses_for() -> None:
    pipeline = tintype.compile(
        """input out: i32[N]; param lambda: i32 = 1; param self: i32 = 0; param \N{MICRO SIGN}: i32 = 0
           level[0](x) = out(x) * lambda + self + \N{MICRO SIGN}; class(x) = x
           output level[0][N]; output class[N]"""
    )
    named: dict[str, Any] = {"\N{GREEK SMALL LETTER MU}": 10}
    result = pipeline(out=[1, 2], lambda_=2, self=1, **named)
    assert (result.level_0.tolist(), result.class_.tolist()) == ([13, 15], [0, 1])
    into = np.zeros(2, "int32")
    pipeline.run({"out": [1, 2], "lambda": 3}, out={"level[0]": into})
    assert into.tolist() == [3, 6]


def test_structure_may_follow_a_param() -> None:
    pipeline = tintype.compile(
        "input v: i32[N]; param n: i32 = 1 in 0..=4; f(x) = v(x); repeat j in 0..n { f(x) *= 2 }; output f[N]"
    )
    assert [pipeline([1], n=n).item() for n in (0, 3, 1)] == [1, 8, 2]


def test_prints_go_to_pythons_output(capsys: pytest.CaptureFixture[str]) -> None:
    tintype.compile('f(x) = print_when(x == 2, x, "is here"); output f[4]')()
    assert set(capsys.readouterr().out.splitlines()) == {"2 is here"}
