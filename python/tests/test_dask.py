"""`tintype.dask`, on Dask's own threads. core/compiler/tests/kernels/split.rs has more on how runs are cut."""

from __future__ import annotations

import pickle
import re
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pytest
import zarr

import tintype
from tintype.dask import apply

ROOT = Path(__file__).parents[2]
PHOTO = np.random.default_rng(1).integers(0, 256, (37, 45), dtype="uint8")
UNEVEN = ((11, 0, 1, 25), (7, 20, 18))
BLUR = "f = filter.gaussian(img, 2.0); output f[W, H]"


def on_image(body: str) -> tintype.Pipeline:
    return tintype.compile(f"import filter; import stats\ninput img: u8[W, H]\n{body}", backend="cpu")


def leaves(result: Any) -> list[Any]:
    return [leaf for part in result for leaf in leaves(part)] if isinstance(result, tuple) else [result]


def assert_same(lazy: Any, expected: Any, tolerance: float = 1e-5) -> None:
    assert type(lazy) is type(expected) or isinstance(lazy, da.Array)
    for found, due in zip(dask.compute(*leaves(lazy)), leaves(expected), strict=True):
        assert (found.dtype, found.shape) == (due.dtype, due.shape)
        if due.dtype.kind == "f":
            np.testing.assert_allclose(found, due, rtol=0, atol=tolerance * np.abs(due).max(initial=0))
        else:
            np.testing.assert_array_equal(found, due)


def never(block: Any) -> Any:
    raise AssertionError("a chunk was read")


@pytest.mark.parametrize(
    "body",
    [
        "e = repeat_edge(img); f(x, y) = e(x - 23, y) ^ e(x + 1, y + 9); output f[W, H]",
        "f = filter.box(repeat_image(img), 7); g = filter.box(mirror_image(img), 7); output f[W, H]; output g[W, H]",
        "f(c, x, y) = img(x / 2, 2 * y) + u8(random_bits(x, y, c)); output f[3, 2 * W, H / 2]",
        "f = stats.equalize(img); at() = argmax(img(i, j) for i in 0..W, j in 0..H)[0]; output f[W, H]; output at[]",
        "f(x) = sum(i32(img(x, j)) for j in 0..H); g = stats.integral_image(img); output f[W]; output g[W, H]",
        "f(x, y) = img(x, y); output f[W, H - H]",
    ],
    ids=["halo", "boundaries", "resized", "summaries", "totals", "empty"],
)
def test_the_results_are_those_of_one_piece(body: str) -> None:
    pipeline = on_image(body)
    assert_same(apply(pipeline, img=da.from_array(PHOTO, UNEVEN)), pipeline(PHOTO))


def test_large_chunks_give_their_neighbours_only_a_rim() -> None:
    image = np.random.default_rng(2).integers(0, 256, (400, 390), dtype="uint8")
    pipeline = on_image(
        """e = repeat_image(img)
        f(x, y) = (e(x - 3, y + 5) ^ e(x + 2, y - 1), 1)
        f(i, y) += f(i - 1, y) for i in 1..W
        g(x, y) = f(x, y)[0] + f(x, y)[1]
        output g[W, H]"""
    )
    lazy = apply(pipeline, da.from_array(image, 130))
    assert any(key[0].startswith("rim-") for key in dict(lazy.dask) if isinstance(key, tuple))
    assert_same(lazy, pipeline(image))
    assert_same(lazy[200:, 300:], pipeline(image)[200:, 300:])


def test_inputs_may_have_other_chunks_or_none() -> None:
    pipeline = tintype.compile(
        """input a: u8[W, H]; input b: f32[W, H]; input c: f32[W, H]; input lut: f32[256]
        input weights: f32[2] = [3, 4]; input offsets: i32[2]; param gain: f32 = 1
        f(x, y) = (lut(a(x, y)) * weights(0) + b(x, y) * weights(1) - c(W - 1 - x, y)) * gain + offsets(1)
        output f[W, H]"""
    )
    b, lut = PHOTO.astype(">f4")[::-1], np.linspace(0, 1, 256, dtype="float32")
    rest = {"c": b.T.copy().T, "lut": lut, "offsets": [1, 2], "gain": np.float32(0.5)}
    lazy = apply(pipeline, da.from_array(PHOTO, (10, 16)), zarr.array(b.astype("f4"), chunks=(7, 9)), **rest)
    assert_same(lazy, pipeline(PHOTO, b, **rest))
    lazy = apply(pipeline, da.from_array(PHOTO, (10, 16)), da.from_array(b, UNEVEN), **rest)
    assert lazy.chunks == da.from_array(PHOTO, (10, 16)).chunks
    assert_same(lazy, pipeline(PHOTO, b, **rest))


def test_calling_a_pipeline_on_a_dask_array_is_lazy_too() -> None:
    lazy = on_image(BLUR)(img=da.from_array(PHOTO, 16).map_blocks(never, meta=PHOTO[:0, :0]))
    assert isinstance(lazy, da.Array) and lazy.chunksize == (16, 16)
    with pytest.raises(tintype.ArgumentError, match="out="):
        on_image(BLUR)(img=da.from_array(PHOTO, 16), out=np.empty(PHOTO.shape, "float32"))


def test_the_outputs_chunks_may_be_chosen() -> None:
    pipeline, image = on_image(f"{BLUR}; h = stats.histogram(img, 8, 0, 255); output h[8]"), da.from_array(PHOTO, 16)
    assert [it.chunksize for it in apply(pipeline, image, chunks=(5, -1))] == [(5, 45), (8,)]
    lazy = apply(pipeline, image, chunks={"h": 3})
    assert [it.chunksize for it in lazy] == [(16, 16), (3,)]
    assert_same(lazy, pipeline(PHOTO))
    for wrong in [(5, 5, 5), {"g": 3}, ((1, 2), (45,)), "large"]:
        with pytest.raises(tintype.ArgumentError, match="chunks"):
            apply(pipeline, image, chunks=wrong)


def test_a_table_is_cut_to_its_rows() -> None:
    pipeline = on_image(
        """count() = i32(minimum(img(i, j) for i in 0..W, j in 0..H)) + 20
        rows(y) = (y, maximum(img(i, y) for i in 0..W))
        output rows[H] as (y, most) rows count()"""
    )
    assert_same(apply(pipeline, da.from_array(PHOTO, 8)), pipeline(PHOTO))


def test_a_huge_image_has_its_own_coordinates_and_only_what_is_asked_for_is_read() -> None:
    reads = []

    def ones(block_id: tuple[int, int]) -> Any:
        reads.append(block_id)
        return np.ones((200, 200), "uint8")

    chunks = ((200,) * 400, (200,) * 400)
    image = da.map_blocks(ones, chunks=chunks, meta=PHOTO[:0, :0])
    pipeline = on_image("e = constant_exterior(img, 0); f(x, y) = i64(y) * W + x + e(x + 1, y); output f[W, H]")
    lazy = apply(pipeline, image)
    assert lazy.size > 1 << 32 and lazy.npartitions == 160_000 and not reads
    assert len(pickle.dumps(lazy.dask.layers[lazy.name])) < 10_000
    assert lazy.blocks[-1, -2:].compute()[-1, -2:].tolist() == [lazy.size - 1, lazy.size - 1]
    assert sorted(reads) == [(399, 398), (399, 399)]


def test_graphs_pickle_and_have_the_same_keys_each_time() -> None:
    text = "param gain: f32 = 1; f(x, y) = img(x, y) * gain / stats.average(img); output f[W, H]"
    lazy = apply(on_image(text), da.from_array(PHOTO, 16), gain=2)
    assert set(lazy.dask) == set(apply(on_image(text), da.from_array(PHOTO.copy(), 16), gain=2).dask)
    others = [(PHOTO, 3), (PHOTO, 0.0), (PHOTO, -0.0), (PHOTO + 1, 2)]
    assert len({lazy.name, *(apply(on_image(text), da.from_array(a, 16), gain=b).name for a, b in others)}) == 5
    assert_same(pickle.loads(pickle.dumps(lazy)), on_image(text)(PHOTO, gain=2))


class Store:
    """An array that keeps a list of what is read from it."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, array.ndim
        self.reads: list[str] = []

    def __getitem__(self, key: Any) -> Any:
        self.reads.append(str(key))
        return self.array[key]

    def in_chunks(self, side: int) -> Any:
        return da.from_array(self, side, name=False, meta=self.array[:0, :0])


def test_a_stored_image_is_read_again_after_a_summary_and_any_other_is_not() -> None:
    pipeline, store = on_image("f(x, y) = img(x, y) - stats.average(img); output f[W, H]"), Store(PHOTO)
    assert_same(apply(pipeline, store.in_chunks(16)), pipeline(PHOTO))
    assert sorted(store.reads[:9]) == sorted(store.reads[9:]) and len(store.reads) == 18
    store.reads.clear()
    assert_same(apply(pipeline, store.in_chunks(16) + 1), pipeline(PHOTO + 1))
    assert len(store.reads) == 9

    store.reads.clear()
    wrapped = on_image("e = repeat_image(img); f(x, y) = e(x + 1, y) - stats.average(img); output f[W, H]")
    assert_same(apply(wrapped, store.in_chunks(16)), wrapped(PHOTO))
    assert sorted(store.reads[:9]) == sorted(store.reads[9:]) and len(store.reads) == 18


@pytest.mark.parametrize(("kept_bytes", "reads"), [(1 << 20, 6), (1000, 12)])
def test_a_stored_image_is_read_again_for_its_rims_if_a_row_is_too_much_to_keep(
    kept_bytes: int, reads: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("tintype.dask._graph.MAX_KEPT_BYTES", kept_bytes)
    store = Store(np.random.default_rng(4).integers(0, 256, (256, 384), dtype="uint8"))
    assert_same(apply(on_image(BLUR), store.in_chunks(128)), on_image(BLUR)(store.array))
    assert len(store.reads) == reads


WARP = "e = repeat_edge(img)\nf(x, y) = e(i32(img(x, y)) * 7, i32(img(x, y)) * 3)\noutput f[W, H]"
FLOOD = """def step(u) { e = repeat_edge(u); next(x, y) = max(e(x - 1, y), e(x, y)); return next }
def same(a, b) = all(a(x, y) == b(x, y) for x in 0..W, y in 0..H)
f = iterate_until(same, step, img, W); output f[W, H]"""


@pytest.mark.parametrize(("body", "reason", "line"), [(WARP, "any chunk", 4), (FLOOD, "depends on the data", 5)])
def test_what_cannot_be_cut_is_refused_at_once_unless_it_is_one_chunk(body: str, reason: str, line: int) -> None:
    with pytest.raises(tintype.UnsupportedError, match=reason) as caught:
        apply(on_image(body), da.from_array(PHOTO, 16).map_blocks(never, meta=PHOTO[:0, :0]))
    assert caught.value.line == line
    assert_same(apply(on_image(body), da.from_array(PHOTO, -1)), on_image(body)(PHOTO))


def test_max_points_is_the_limit_on_a_task() -> None:
    assert_same(apply(on_image(WARP), da.from_array(PHOTO, 16), max_points=PHOTO.size), on_image(WARP)(PHOTO))
    with pytest.raises(tintype.UnsupportedError, match="the limit is 300"):
        apply(on_image(BLUR), da.from_array(PHOTO, 16), max_points=300)


def test_mistakes_are_named() -> None:
    image, blur = da.from_array(PHOTO, 16), on_image(BLUR)
    mistakes: list[tuple[dict[str, Any], str]] = [
        ({"img": image.astype("float32")}, 'img.astype."uint8".'),
        ({"img": image[None]}, r"takes the shape \(H, W\)"),
        ({"img": image[image[:, 0] > 9]}, "compute_chunk_sizes"),
        ({"img": da.ma.masked_less(image, 9)}, "masked"),
        ({}, "no data"),
        ({"img": image, "sigma": 2}, "no input or param called `sigma`"),
        ({"img": image, "max_points": "1 GB"}, "number of elements"),
    ]
    for arguments, message in mistakes:
        with pytest.raises(tintype.ArgumentError, match=message):
            apply(blur, **arguments)
    with pytest.raises(tintype.ArgumentError, match="takes a pipeline first"):
        apply(image, blur)
    with pytest.raises(tintype.ArgumentError, match="is float64 .*, but its Dask array says uint8"):
        apply(blur, image.map_blocks(lambda block: block / 2, dtype="uint8")).compute()
    with pytest.raises(tintype.BoundsError):
        apply(on_image("f(x, y) = img(x + 1, y); output f[W, H]"), image)


def test_pieces_print_and_require_at_their_own_coordinates(capsys: pytest.CaptureFixture[str]) -> None:
    image = da.from_array(PHOTO, 16)
    apply(on_image("f(x, y) = print_when(x == 40 && y == 20, img(x, y), x, y); output f[W, H]"), image).compute()
    assert set(capsys.readouterr().out.splitlines()) == {f"{PHOTO[20, 40]} 40 20"}
    lazy = apply(on_image('f(x, y) = require(x + y < 80, img(x, y), "at", x, y); output f[W, H]'), image)
    with pytest.raises(tintype.RequirementError, match="at 44 36") as caught:
        lazy.compute()
    assert caught.value.line == 3


def test_the_manuals_examples_run(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    page = (ROOT / "docs/dask.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    zarr.array(PHOTO.astype("uint16"), chunks=(16, 16), store="slide.zarr")
    names: dict[str, Any] = {}
    for block in re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        exec(block, names)
    assert np.array_equal(zarr.open_array("mask.zarr")[:], names["find"](PHOTO.astype("uint16"), sigma=3).mask)
