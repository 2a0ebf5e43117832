"""The gallery and the recorded cases in seeded, uneven chunks: each agrees with one piece, or is refused with a reason.

CI takes one case in `STRIDE`. With `TINTYPE_ALL_CASES=1` it takes all.
"""

from __future__ import annotations

import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pytest

import tintype
from tintype.dask import apply

ROOT = Path(__file__).parents[2]
FOLDERS = ["tests/conformance/language", "tests/language", "tests/library", "tests/f64", "tests/workloads"]
STRIDE = 1 if os.environ.get("TINTYPE_ALL_CASES") else 6
CASES = [*sorted(ROOT.glob("examples/*.tin")), *(it for name in FOLDERS for it in sorted(ROOT.glob(f"{name}/*.tin")))]
# Those of the gallery that may read anywhere in their image.
WARPS = {"ripples", "stained_glass"}

pytestmark = pytest.mark.filterwarnings("ignore::tintype.PipelineWarning")


def header(text: str, key: str) -> str | None:
    found = re.search(rf"^#! {key}\b(.*)$", text, re.MULTILINE)
    return found[1].strip() if found else None


def leaves(result: Any) -> list[Any]:
    return [leaf for part in result for leaf in leaves(part)] if isinstance(result, tuple) else [result]


def inputs(path: Path, pipeline: tintype.Pipeline, random: np.random.Generator) -> dict[str, Any]:
    """Those of the case's first run, or for the gallery random ones."""
    if path.with_suffix(".npz").exists():
        with np.load(path.with_suffix(".npz")) as stored:
            return {key.removeprefix("0/in/"): stored[key] for key in stored if key.startswith("0/in/")}

    def generated(port: tintype.Port) -> Any:
        shape = [extent if isinstance(extent, int) else 32 for extent in port.shape]
        return (random.random(shape) * (1 if port.dtype.startswith("float") else 255)).astype(port.dtype)

    return {port.name: generated(port) for port in pipeline.inputs if not port.has_default}


@pytest.mark.parametrize("path", CASES[::STRIDE], ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_case_agrees_with_one_piece_or_is_refused(path: Path) -> None:
    text, random = path.read_text(encoding="utf-8-sig"), np.random.default_rng(zlib.crc32(path.name.encode()))
    pipeline = tintype.load(path.parent / (header(text, "pipeline") or path.name), backend="cpu")
    run = dict(setting.split("=") for setting in (header(text, "run") or "").split(",") if setting)
    params = {param.name: json.loads(run[param.name]) for param in pipeline.params if param.name in run}
    arrays = inputs(path, pipeline, random)

    def chunked(array: Any) -> Any:
        """In two along its two longest axes."""
        chunks: list[tuple[int, ...]] = [(extent,) for extent in array.shape]
        for axis in np.argsort(array.shape)[-2:]:
            if array.shape[axis] > 1:
                cut = int(random.integers(1, array.shape[axis]))
                chunks[axis] = cut, array.shape[axis] - cut
        return da.from_array(array, chunks)

    def in_chunks() -> Any:
        lazy = apply(pipeline, **{name: chunked(array) for name, array in arrays.items()}, **params)
        return dask.compute(*leaves(lazy), scheduler="sync")

    try:
        expected = leaves(pipeline.run(arrays | params))
    except tintype.Error as failure:
        with pytest.raises(type(failure)):
            in_chunks()
        return
    try:
        results = in_chunks()
    except tintype.UnsupportedError as refusal:
        assert "can't be cut into chunks: " in refusal.message and refusal.line
        assert path.parent.name != "examples" or path.stem in WARPS
        return
    for found, due in zip(results, expected, strict=True):
        assert (found.dtype, found.shape) == (due.dtype, due.shape)
        tolerance = float(header(text, "tolerance") or (1e-4 if due.dtype.kind == "f" else 0))
        if due.dtype.kind == "f":
            tolerance *= np.abs(due[np.isfinite(due)]).max(initial=0)
        agrees = np.isclose(found, due, rtol=0, atol=tolerance, equal_nan=True) if tolerance else found == due
        assert np.count_nonzero(~agrees) <= float(header(text, "outliers") or 0) * due.size
