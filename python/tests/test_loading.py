"""Files, imports, links and pickles, and what the installed package holds."""

from __future__ import annotations

import copy
import inspect
import pickle
from pathlib import Path

import pytest
from samples import SHARPEN, assert_close, in_new_process, noise, sharpened

import tintype

MAIN = 'import "lib/tone.tin"\ninput v: f32[N]\nf(x) = tone.half(v(x))\noutput f[N]\n'
TONE = "def half(v) = v / 2.0\n"


def project(folder: Path, tone: str = TONE) -> Path:
    (folder / "lib").mkdir()
    (folder / "lib/tone.tin").write_text(tone)
    (folder / "main.tin").write_text(MAIN, encoding="utf-16", newline="\r\n")
    return folder / "main.tin"


def test_a_file_finds_its_imports_and_a_pickle_and_a_link_carry_them(tmp_path: Path) -> None:
    pipeline = tintype.load(project(tmp_path))
    (tmp_path / "lib/tone.tin").unlink()
    for each in (
        pipeline,
        pickle.loads(pickle.dumps(pipeline)),
        copy.deepcopy(pipeline),
        tintype.load(pipeline.link()),
    ):
        assert each([3]).tolist() == [1.5]


def test_text_imports_only_what_it_is_given(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(project(tmp_path).parent)
    with pytest.raises(tintype.FileError, match='imports="."') as caught:
        tintype.compile(MAIN)
    assert caught.value.line == 1
    assert tintype.compile(MAIN, imports=".")([3]) == tintype.compile(MAIN, imports={"lib/tone.tin": TONE})([3]) == 1.5
    assert tintype.load("main.tin")([3]) == 1.5


def test_an_error_in_an_import_names_that_file(tmp_path: Path) -> None:
    with pytest.raises(tintype.CompileError) as caught:
        tintype.load(project(tmp_path, "\ndef half(v) = v / )\n"))
    assert (Path(str(caught.value.path)), caught.value.line) == (tmp_path / "lib/tone.tin", 2)


def test_what_is_no_pipeline(tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError):
        tintype.load(tmp_path / "missing.tin")
    with pytest.raises(tintype.ArgumentError, match="`load` takes a path"):
        tintype.compile("sharpen.tin")
    with pytest.raises(tintype.FileError):
        tintype.load(tintype.compile(SHARPEN).link()[:-20])
    with pytest.raises(tintype.CompileError):
        tintype.compile("")


def test_a_links_params_become_the_defaults() -> None:
    link, img = (
        tintype.compile("# https://example.org\n" + SHARPEN).link("https://example.org/", amount=2.5),
        noise(4, 5),
    )
    assert link.startswith("https://example.org/#v1.")
    for shared in (tintype.compile(link), tintype.load(link), tintype.load(tintype.load(link).link())):
        assert shared.params[0] == ("amount", "float32", 2.5, (0.0, 8.0))
        assert_close(shared(img), sharpened(img, 2.5))
        assert_close(shared(img, amount=1), sharpened(img))


def test_it_describes_itself() -> None:
    sharpen = tintype.compile(SHARPEN)
    assert str(inspect.signature(sharpen)) == "(*, img, amount=1.0, out=None)"
    assert "img: float32 (H, W), amount: float32 = 1.0) -> sharp: float32 (H, W)" in repr(sharpen)


def test_the_package_has_types_and_docstrings() -> None:
    folder = Path(tintype.__file__).parent
    assert (folder / "py.typed").exists() and (folder / "_native.pyi").exists()
    public = [getattr(tintype, name) for name in tintype.__all__ if not name.startswith("_")]
    public += [member for name, member in vars(tintype.Pipeline).items() if not name.startswith("_")]
    assert all(each.__doc__ for each in public)


def test_no_library_is_imported_until_it_is_used() -> None:
    printed = in_new_process(f"""
        import sys, tintype
        libraries = {{"numpy", "torch", "cupy", "jax", "dask", "IPython", "ipywidgets"}}
        sharpen = tintype.compile({SHARPEN!r})
        print(libraries & set(sys.modules))
        sharpen([[1]])
        print(libraries & set(sys.modules))
    """)
    assert printed.splitlines() == ["set()", "{'numpy'}"]
