"""Funcs and ranges, and what is built from them: reductions and boundary conditions."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import count

import halide as hl

from .errors import OracleError
from .values import Value, as_definition, as_index, typed, unify

BOUNDARY_CONDITIONS = ("repeat_edge", "repeat_image", "mirror_image", "mirror_interior", "constant_exterior")
REDUCTIONS = ("sum", "product", "minimum", "maximum", "argmin", "argmax")
NAME_SUFFIXES = count()


def unique_name(name: str) -> str:
    """A name that Halide accepts, and has not been given before."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name)}_n{next(NAME_SUFFIXES)}"


def implicit_variables(dimensions: int) -> list[str]:
    return [f"_{dimension}" for dimension in range(dimensions)]


def pure_variables(dimensions: int) -> list[hl.Var]:
    return [hl.Var(f"dim{dimension}") for dimension in range(dimensions)]


@dataclass(eq=False)
class Func:
    """A Func, an input or a table."""

    halide: hl.Func | hl.ImageParam | hl.Buffer
    variables: list[str]
    # Only an input and a table have them.
    extents: list[int] = field(default_factory=list)
    # The names inside the `def` that returned it.
    members: dict[str, Value] = field(default_factory=dict)
    # For each update, its reduction variables by name.
    update_variables: list[dict[str, hl.RVar]] = field(default_factory=list)

    def __call__(self, *arguments: Value) -> Value:
        if len(arguments) != len(self.variables):
            raise OracleError(f"a Func of {len(self.variables)} dimensions is given {len(arguments)} arguments")
        call = self.halide[[as_index(argument) for argument in arguments] or ()]
        if isinstance(self.halide, hl.Func) and self.halide.outputs() > 1:
            return tuple(hl.Expr(call[part]) for part in range(self.halide.outputs()))
        return call if isinstance(call, hl.Expr) else hl.Expr(call)

    def at_origin(self) -> Value:
        return self(*[0] * len(self.variables))


@dataclass
class Range:
    start: Value
    stop: Value
    is_reversed: bool = False

    def halide(self) -> hl.Range:
        return hl.Range(as_index(self.start), hl.max(as_index(self.stop) - as_index(self.start), 0))

    def at(self, step: hl.Expr) -> hl.Expr:
        """The loop variable's value when Halide's, which only runs forwards, is `step`."""
        return as_index(self.start) + as_index(self.stop) - 1 - step if self.is_reversed else step


def reduction_domain(ranges: list[Range]) -> hl.RDom:
    return hl.RDom([each.halide() for each in ranges], unique_name("r"))


def depending_on(domain: hl.RDom, value: Value) -> Value:
    """The same value, made to mention `domain`, since Halide only loops over a domain that is mentioned."""
    if isinstance(value, tuple):
        return depending_on(domain, value[0]), *value[1:]
    return hl.select(hl.Expr(domain[0]) == hl.Expr(domain[0]), value, hl.cast(value.type(), hl.i32(0)))


def reduce_over(kind: str, domain: hl.RDom, ranges: list[Range], term: hl.Expr, predicate: hl.Expr | None) -> Value:
    """`kind` is one of `REDUCTIONS`."""
    is_search = kind in ("argmin", "argmax")
    # Halide's argmin never picks a type's own largest value, so it is given doubles.
    key = hl.f64(term) if is_search else term
    if predicate is not None:
        extreme = key.type().max() if kind in ("minimum", "argmin") else key.type().min()
        key = hl.select(predicate, key, typed({"sum": 0, "product": 1}.get(kind, extreme), key.type()))
    result = getattr(hl, kind)(domain, depending_on(domain, key))
    if not is_search:
        return result
    positions = [each.at(result[loop]) for loop, each in enumerate(ranges)]
    return *positions, hl.cast(term.type(), result[len(ranges)])


def boundary_condition(kind: str, source: Value, *arguments: Value) -> Func:
    """`kind` is one of `BOUNDARY_CONDITIONS`."""
    if not isinstance(source, Func) or (kind == "constant_exterior" and not arguments):
        raise OracleError(f"wrong arguments for `{kind}`")
    exterior = [unify(arguments[0], source.at_origin())[0]] if kind == "constant_exterior" else []
    ranges = arguments[len(exterior) :] or [Range(0, extent) for extent in source.extents]
    if not ranges or not all(isinstance(each, Range) for each in ranges):
        raise OracleError(f"`{kind}` of a Func needs ranges")
    variables = pure_variables(len(source.variables))
    interior, result = hl.Func(unique_name("interior")), hl.Func(unique_name(kind))
    interior[variables] = as_definition(source(*map(hl.Expr, variables)))
    bounded = getattr(hl.BoundaryConditions, kind)(interior, *exterior, [each.halide() for each in ranges])
    result[variables] = bounded[variables]
    return Func(result, implicit_variables(len(variables)))
