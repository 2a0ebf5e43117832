"""Pipelines from text, files and links."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Unpack

from . import _native
from ._errors import error
from ._pipeline import Options, Pipeline, Recipe, with_options


def compile(
    text: str,
    /,
    *,
    imports: str | os.PathLike[str] | Mapping[str, str] | None = None,
    name: str = "<text>",
    **options: Unpack[Options],
) -> Pipeline:
    """Makes a pipeline of `.tin` text, or of a link from the playground.

    It checks the text at once. Kernels are compiled at the first call, when the sizes are known.

    Args:
        text: The source, or a link.
        imports: The folder that `import "lib/tone.tin"` starts from, or the texts of such files by their paths.
            Without it the text can import only the standard modules.
        name: What errors call the text.
        **options: `backend`, `device`, `threads` and `capacity`, as for `Pipeline.with_options`.

    Raises:
        CompileError: The text is wrong.
        FileError: An import or the link can't be read.
    """
    if not isinstance(text, str) or (is_one_word(text) and text.endswith(".tin")):
        raise error("argument", f"`compile` takes the text of a pipeline, not {text!r:.80}", "`load` takes a path")
    if is_one_word(text) and _native.looks_like_link(text):
        return from_link(text, options)
    if isinstance(imports, Mapping):
        files = dict(imports)
    else:
        files = _native.read_imports(text, name, None if imports is None else os.fspath(imports))
    return build(Recipe(text, name, tuple(sorted(files.items()))), options)


def load(path: str | os.PathLike[str], /, **options: Unpack[Options]) -> Pipeline:
    """Makes a pipeline of a `.tin` file and the files that it imports, or of a link from the playground.

    A link holds its pipeline, so nothing is downloaded. Its params become the defaults.

    Args:
        path: The file, or a link.
        **options: `backend`, `device`, `threads` and `capacity`, as for `Pipeline.with_options`.

    Raises:
        OSError: The file can't be opened.
        CompileError: Its text is wrong.
        FileError: It is no text, or an import or the link can't be read.
    """
    if isinstance(path, str) and _native.looks_like_link(path) and not os.path.exists(path):
        return from_link(path, options)
    name = os.fsdecode(path).encode(errors="replace").decode()
    with open(path, "rb") as file:
        text = _native.decode(file.read(), name)
    files = _native.read_imports(text, name, os.path.dirname(path))
    return build(Recipe(text, name, tuple(files.items())), options)


def is_one_word(text: str) -> bool:
    return len(text.split(maxsplit=1)) == 1


def from_link(link: str, options: Options) -> Pipeline:
    text, files, params = _native.parse_link(link.strip())
    return build(Recipe(text, "<link>", tuple(files.items()), tuple(params), link.strip()), options)


def build(recipe: Recipe, options: Options) -> Pipeline:
    pipeline = Pipeline(with_options(recipe, options))
    pipeline._native.warn()
    return pipeline
