"""Between a run's flat list of outputs and what a call returns, or takes as `out=`."""

from __future__ import annotations

import functools
from collections import namedtuple
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

from ._errors import error
from ._interface import identifier


@functools.cache
def named_tuple(title: str, fields: tuple[str, ...]) -> Any:
    """A class that pickles, though no module has it."""
    made = cast(Any, namedtuple(title, fields, rename=True))
    made.__reduce__ = lambda self: (rebuild, (title, fields, tuple(self)))
    return made


def rebuild(title: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return named_tuple(title, fields)(*values)


def field_names(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(identifier(name).lstrip("_") for name in names)


class Group(NamedTuple):
    """One `output` statement."""

    name: str
    first: int
    columns: list[str]
    rows: int | None
    # The class of its result, if it has columns.
    table: Any

    def gather(self, flat: Sequence[Any], trim: bool) -> Any:
        parts = flat[self.first : self.first + max(len(self.columns), 1)]
        if trim and self.rows is not None:
            count = int(flat[self.rows])
            parts = [part if count == part.shape[0] else part[:count] for part in parts]
        return self.table(*parts) if self.columns else parts[0]


class Results:
    def __init__(self, groups: list[tuple[str, int, list[str], int | None]], count: int) -> None:
        self.groups = [Group(*group, named_tuple("Table", field_names(group[2]))) for group in groups]
        self.outputs = named_tuple("Outputs", field_names([group.name for group in self.groups]))
        self.count = count
        self.is_one_array = count == 1 and not self.groups[0].columns

    def group(self, flat: Sequence[Any], trim: bool = True) -> Any:
        if self.is_one_array:
            return flat[0]
        results = [group.gather(flat, trim) for group in self.groups]
        return results[0] if len(results) == 1 else self.outputs(*results)

    def flatten(self, out: Any) -> list[Any]:
        """An entry for each output, with `None` where the caller gives no array."""
        flat: list[Any] = [None] * self.count
        names = [group.name for group in self.groups]
        if len(names) == 1:
            # What is given for a lone table is its columns, unless it names the table.
            is_named = isinstance(out, Mapping) and names[0] in out and names[0] not in self.groups[0].columns
            is_wrapped = is_named if self.groups[0].columns else isinstance(out, Mapping | tuple)
            out = out if is_wrapped else (out,)
        for group, given in zip(self.groups, by_position(out, names, "outputs"), strict=True):
            if not group.columns:
                flat[group.first] = given
            elif given is not None:
                columns = by_position(given, group.columns, f"columns of `{group.name}`")
                flat[group.first : group.first + len(columns)] = columns
        return flat


def by_position(given: Any, names: list[str], what: str) -> list[Any]:
    listed = ", ".join(f"`{name}`" for name in names)
    if isinstance(given, Mapping):
        fields = dict(zip(field_names(names), names, strict=True))
        named = {name if name in names else fields.get(name, name): array for name, array in given.items()}
        if unknown := [name for name in named if name not in names]:
            raise error("argument", f"`out` names `{unknown[0]}`, but the {what} are {listed}")
        return [named.get(name) for name in names]
    if not isinstance(given, tuple | list) or len(given) != len(names):
        raise error(
            "argument",
            f"`out` needs an entry for each of the {what}: {listed}",
            "pass a tuple, with `None` for those to allocate, or a dict by name",
        )
    return list(given)
