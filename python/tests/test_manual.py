"""The examples of docs/python.md and the README."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import pytest

import tintype

ROOT = Path(__file__).parents[2]


def blocks(language: str, page: str = "docs/python.md") -> list[str]:
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_readme_s_example_runs(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(ROOT)
    names: dict[str, Any] = {}
    (example,) = blocks("python", "README.md")
    exec(example, names)
    assert names["sharp"].shape == (3, 480, 640)


def test_the_examples_run_and_the_error_is_as_shown() -> None:
    names: dict[str, Any] = {}
    for block in blocks("python"):
        exec(block, names)
    assert names["out"].shape == (48, 64, 3) and names["model"].amount.grad > 0

    error, cell = blocks("text")
    with pytest.raises(tintype.ArgumentError) as caught:
        tintype.compile("input img: u8[W, H, 3]\noutput img[W, H, 3]")(names["photo"].astype("uint8"))
    assert f"tintype.ArgumentError: {caught.value}\n" == error
    assert tintype.compile(cell.partition("\n")[2])([[1, 1]]).tolist() == [[1, 1]]
