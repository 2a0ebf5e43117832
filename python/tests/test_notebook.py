"""The cell magic, the graph and the sliders, in a real IPython shell."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
from IPython.core.interactiveshell import InteractiveShell
from samples import CELLS, SHARPEN, assert_close, noise, sharpened

import tintype


@pytest.fixture
def shell(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Any:
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    made = InteractiveShell()
    made.run_cell("%load_ext tintype").raise_error()
    return made


def labels(html: str) -> list[str]:
    tree = ElementTree.fromstring(f"<div>{html}</div>")
    return [str(each.text) for each in tree.iter("{http://www.w3.org/2000/svg}text")]


def test_a_cell_defines_a_pipeline_and_shows_its_graph(shell: Any) -> None:
    cell = shell.run_cell("%%tintype sharpen --backend cpu\n" + SHARPEN)
    sharpen, img = shell.user_ns["sharpen"], noise(4, 5)
    assert cell.result is sharpen and sharpen.device[0] == "cpu"
    assert_close(sharpen(img), sharpened(img))
    html = shell.display_formatter.format(sharpen)[0]["text/html"]
    assert labels(html)[::2] == ["img", "edge", "soft", "sharp"] and "amount" in html


def test_a_cell_with_an_error_shows_its_line_and_no_frames(shell: Any, capsys: pytest.CaptureFixture[str]) -> None:
    cell = shell.run_cell("%%tintype\nf(x) = y\noutput f[4]")
    assert isinstance(cell.error_in_exec, tintype.CompileError) and "pipeline" not in shell.user_ns
    shown = capsys.readouterr().out
    assert "f(x) = y" in shown and "_magic.py" not in shown


def test_labels_stay_text() -> None:
    pipeline = tintype.compile('f(x) = x; label f "<script>&"; output f[4]')
    assert labels(pipeline._repr_html_())[0] == "<script>&"


def test_a_graph_too_large_to_draw_says_so() -> None:
    pipeline = tintype.compile("f[0](x) = x; repeat j in 1..400 { f[j](x) = f[j - 1](x) + 1 }; output f[399][4]")
    assert "too large" in pipeline._repr_html_()


def test_a_slider_runs_it_again() -> None:
    img = noise(9, 12)
    panel = tintype.compile(SHARPEN).interact(img=img, amount=2)
    slider, (picture,) = panel.controls["amount"], panel.shown.children
    before = bytes(picture.value)
    assert (slider.min, slider.value, slider.max) == (0, 2, 8) and before.startswith(b"\x89PNG")
    slider.value = 5
    assert_close(panel.result, sharpened(img, 5))
    assert bytes(picture.value) != before and tintype.load(panel.link()).params[0].default == 5


def test_a_failure_under_a_slider_is_shown_until_it_is_mended() -> None:
    panel = tintype.compile(
        'param n: u8 = 200; param on: bool = true; f() = require(on, n, "<off>"); output f[]'
    ).interact()
    assert panel.controls["n"].max == 255 and "f = 200" in panel.shown.children[0].value
    panel.controls["on"].value = False
    assert panel.result is None and "&lt;off&gt;" in panel.failure.value
    panel.controls["on"].value = True
    assert panel.result == 200 and not panel.failure.value


def test_a_table_is_shown_as_its_rows() -> None:
    assert "area = [2 1]" in tintype.compile(CELLS).interact([[1, 1, 2]]).shown.children[0].value
