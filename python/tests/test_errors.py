"""Each mistake is an exception that says where it is and what to write."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np
import pytest
from samples import CHECKED, SHARPEN, noise

import tintype

sharpen = tintype.compile(SHARPEN)
img = noise(4, 5)


def test_a_compile_error_has_its_kind_and_its_place() -> None:
    with pytest.raises(tintype.CompileError) as caught:
        tintype.compile("# é\né(x) = 1\nf(x) = é(x) + gain\noutput f[4]", name="a.tin")
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (type(error), error.kind) == (tintype.CompileError, "name")
        assert (error.path, error.line, error.column) == ("a.tin", 3, 15)
        assert "a.tin:3:15" in str(error) and "f(x) = é(x) + gain" in str(error)


def test_a_failed_requirement_and_a_read_out_of_bounds() -> None:
    with pytest.raises(tintype.RequirementError, match="negative at 1") as caught:
        tintype.compile(CHECKED)([4, -1])
    assert (caught.value.kind, caught.value.line) == ("requirement", 2)
    with pytest.raises(tintype.BoundsError) as outside:
        tintype.compile("input v: f32[N]\nf(x) = v(x + 1)\noutput f[N]")([1])
    assert (outside.value.kind, outside.value.line) == ("out_of_bounds", 2)


def test_a_warning_points_at_the_caller() -> None:
    with pytest.warns(tintype.PipelineWarning, match="<text>:1") as caught:
        tintype.compile("input a: u8[N]; f(x) = (a(x) + a(x)) / 2; output f[N]")
    assert caught[0].filename == __file__


def test_the_advice_for_a_wrong_shape_works() -> None:
    planar, photo = tintype.compile("input img: u8[W, H, 3]; output img[W, H, 3]"), noise(4, 5, 3, dtype="uint8")
    with pytest.raises(tintype.ArgumentError) as caught:
        planar(img=photo)
    assert caught.value.message == "`img` takes the shape (3, H, W), but was given (4, 5, 3)"
    assert caught.value.line == 1
    assert caught.value.hints[0] == "pass `img.transpose(2, 0, 1)`" and "`[3, W, H]`" in caught.value.hints[1]
    assert planar(img=photo.transpose(2, 0, 1)).shape == (3, 4, 5)


def test_inputs_that_disagree_on_a_size() -> None:
    add = tintype.compile("input a: f32[N]; input b: f32[N]; f(x) = a(x) + b(x); output f[N]")
    with pytest.raises(ValueError, match="`a` makes `N` 2"):
        add([1, 2], [1, 2, 3])


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"img": img.astype("float64")}, 'pass `img.astype("float32")`'),
        ({"img": img.astype("uint8")}, "or declare it as `u8`"),
        ({"img": img.astype("complex64")}, "was given complex64"),
        ({"img": img[0]}, "pass `img[None]`"),
        ({"img": 1.5}, "was given ()"),
        ({"img": "photo.png"}, "takes an array, but was given a `str`"),
        ({"img": [[1, 2], [3]]}, "equally long"),
        ({"img": np.ma.masked_less(img, 0.5)}, "filled"),
        ({}, "no data was given for the input `img`"),
        ({"img": img, "amout": 2}, "did you mean `amount`?"),
        ({"img": img, "sharp": img}, "pass `out=`"),
        ({"img": img, "amount": 9}, "outside its range"),
        ({"img": img, "amount": float("nan")}, "finite"),
        ({"img": img, "amount": 10**400}, "amount"),
        ({"img": img, "amount": (1, 2, 3)}, "declare `input amount: f32[3]`"),
        ({"img": img, "amount": img}, "takes one f32"),
        ({"img": img, "amount": "2"}, "a `str`"),
        ({"img": img, "W": 6}, "`W` was given as 6"),
        ({"img": img, "out": np.zeros((5, 4), "float32")}, "must be float32 (4, 5)"),
        ({"img": img, "out": np.zeros((4, 5))}, "but is float64"),
        ({"img": img, "out": np.frombuffer(img.tobytes(), "float32").reshape(4, 5)}, "read-only"),
        ({"img": img, "out": np.broadcast_to(img[0], (4, 5))}, "broadcast"),
        ({"img": img, "out": img.tolist()}, "can't be written in place"),
        ({"img": img, "out": (img, img)}, "an entry for each"),
        ({"img": img, "out": {"soft": img}}, "`soft`"),
    ],
)
def test_a_wrong_argument_says_what_to_write(arguments: dict[str, Any], advice: str) -> None:
    with pytest.raises(tintype.ArgumentError) as caught:
        sharpen(**arguments)
    assert advice in str(caught.value)


def test_a_list_is_never_rounded_or_wrapped() -> None:
    same = tintype.compile("input v: u8[N]; output v[N]")
    for values in ([1.5], [256], [-1], ["1"], [None]):
        with pytest.raises(tintype.ArgumentError, match="no array of uint8"):
            same(values)


def test_arguments_by_position() -> None:
    with pytest.raises(TypeError, match="params go by name"):
        sharpen(img, 2.0)
    with pytest.raises(TypeError, match="given twice"):
        sharpen(img, img=img)


@pytest.mark.parametrize("options", [{"backend": "gpu"}, {"threads": 0}, {"capacity": {"N": 9}}, {"amount": 2}])
def test_a_wrong_option(options: Any) -> None:
    with pytest.raises(tintype.ArgumentError):
        tintype.compile(SHARPEN, **options)


def test_an_adapter_that_is_missing() -> None:
    with pytest.raises(tintype.DeviceError) as caught:
        sharpen.with_options(device="no such adapter")(img)
    assert caught.value.kind == "unavailable"
