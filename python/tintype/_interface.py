"""What a pipeline declares."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple


class Port(NamedTuple):
    """An input or an output.

    `shape` is the declared extents reversed. Each is a number, the name of a size, or `None` if it is computed.
    """

    name: str
    dtype: str
    shape: tuple[int | str | None, ...]
    has_default: bool

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype} {shape_text(self.shape)}"


class Param(NamedTuple):
    """A number that is chosen for each call. `range` is the least and the greatest value, if it declares them."""

    name: str
    dtype: str
    default: bool | int | float
    range: tuple[int | float, int | float] | None

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype} = {self.default}"


def shape_text(shape: Iterable[object]) -> str:
    extents = ["_" if extent is None else str(extent) for extent in shape]
    return f"({', '.join(extents)}{',' if len(extents) == 1 else ''})"


def identifier(name: str) -> str:
    """The name as Python's source can have it: `level[2]` is `level_2`, and `lambda` is `lambda_`."""
    if not name.isidentifier():
        name = re.sub(r"\W+", "_", name).rstrip("_")
    name = unicodedata.normalize("NFKC", name)
    return f"{name}_" if keyword.iskeyword(name) else name
