"""Builds the Halide pipeline that a syntax tree means, by interpreting its statements."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from typing import Any, NamedTuple

import halide as hl
import numpy as np
from numpy.typing import NDArray

from . import funcs, tree
from .errors import OracleError, Unsupported, at_line
from .funcs import Func, Range, implicit_variables, unique_name
from .functions import BUILT_INS, UNSUPPORTED_NAMES, select
from .values import (
    I32,
    TYPES,
    Value,
    as_condition,
    as_definition,
    as_index,
    binary,
    is_constant,
    numpy_type,
    typed,
    unary,
)

Scope = ChainMap[str, Value]
Scalar = bool | int | float

# NumPy's default types, which `tintype run` also converts.
CONVERSIONS = (("float64", "f32"), ("int64", "i32"))


class Output(NamedTuple):
    func: Func
    extents: list[int]


class Pipeline:
    """An input takes its extents from its array in `inputs`, or else from `sizes`."""

    def __init__(
        self,
        statements: list[tree.Statement],
        inputs: Mapping[str, NDArray[Any]],
        params: Mapping[str, Scalar],
        sizes: Mapping[str, int],
    ) -> None:
        self.given_inputs, self.given_params, self.given_sizes = dict(inputs), dict(params), sizes
        self.inputs_without_data: list[str] = []
        self.outputs: dict[str, Output] = {}
        self.funcs: list[Func] = []
        self.directives: list[tree.Statement] = []
        # Halide's buffers borrow these.
        self.arrays: list[NDArray[Any]] = []
        self.scope: Scope = ChainMap({})
        self.execute_all(statements, self.scope, self.scope)
        for kind, unused in (("input", self.given_inputs), ("param", self.given_params)):
            if unused:
                raise OracleError(f"the pipeline has no {kind} called `{next(iter(unused))}`")
        if not self.outputs:
            raise OracleError("the pipeline has no output")

    def execute_all(self, statements: list[tree.Statement], scope: Scope, func_scope: Scope) -> Value:
        """Gives the last statement's value. Funcs go to `func_scope`, which outlives the rounds of a `repeat`."""
        result = None
        for statement in statements:
            with at_line(statement.line):
                result = self.execute(statement.kind, scope, func_scope)
        return result

    def execute(self, statement: tree.StatementKind, scope: Scope, func_scope: Scope) -> Value:
        match statement:
            case tree.Evaluate(value) | tree.Label(value):
                return self.evaluate(value, scope)
            case tree.Input():
                bind(scope, statement.name, self.input(statement, scope))
            case tree.Param():
                bind(scope, statement.name, self.param(statement, scope))
            case tree.Table(name, type_, rows):
                array = np.array(self.evaluate(rows, scope), numpy_type(type_))
                buffer = hl.Buffer(array, unique_name(name)).copy()
                bind(scope, name, Func(buffer, implicit_variables(array.ndim), list(array.shape[::-1])))
            case tree.Let(name, value):
                bind(scope, name, self.evaluate(value, scope))
            case tree.Def():
                bind(scope, statement.name, Macro(self, statement, ChainMap(dict(scope))))
            case tree.Repeat(variable, range_, body):
                for round_ in self.rounds(range_, scope):
                    self.execute_all(body, scope.new_child({variable: round_}), func_scope)
            case tree.Assign():
                self.assign(statement, scope, func_scope)
            case tree.Output(name, extents):
                func = self.func(name, scope)
                if isinstance(func(*[0] * len(extents)), tuple):
                    raise OracleError("an output can't be a tuple")
                self.outputs[self.path(name, scope)] = Output(func, [self.integer(each, scope) for each in extents])
            case tree.Schedule(directives):
                self.directives = directives
        return None

    def input(self, declaration: tree.Input, scope: Scope) -> Func:
        name, dtype, dimensions = declaration.name, numpy_type(declaration.type), len(declaration.extents)
        array = self.given_inputs.pop(name, None)
        image = hl.ImageParam(TYPES[declaration.type], dimensions, unique_name(name))
        if array is None:
            self.inputs_without_data.append(name)
        elif array.ndim != dimensions:
            raise OracleError(f"`{name}` has {dimensions} dimensions, and its data {array.ndim}")
        elif array.dtype.name != dtype.name and (array.dtype.name, declaration.type) not in CONVERSIONS:
            raise OracleError(f"`{name}` is {declaration.type}, and its data {array.dtype.name}")
        else:
            self.arrays.append(np.ascontiguousarray(array, dtype))
            image.set(hl.Buffer(self.arrays[-1]))
        extents = []
        for dimension, extent in enumerate(declaration.extents):
            if isinstance(extent, tree.Name) and extent.text not in scope:
                size = self.given_sizes.get(extent.text) if array is None else array.shape[-1 - dimension]
                if size is None:
                    raise OracleError(f"the size `{extent.text}` has no value")
                scope[extent.text] = hl.i32(size)
            extents.append(self.integer(extent, scope))
        if array is not None and extents != list(array.shape[::-1]):
            raise OracleError(f"`{name}` must have the extents {extents}, and its data has {list(array.shape[::-1])}")
        return Func(image, implicit_variables(dimensions), extents)

    def param(self, declaration: tree.Param, scope: Scope) -> hl.Expr:
        name, dtype = declaration.name, numpy_type(declaration.type)
        value = self.given_params.pop(name, self.evaluate(declaration.default, scope))
        # Halide can't set an `f16` param.
        type_ = TYPES["f32" if declaration.type == "f16" else declaration.type]
        param = hl.Param(type_, unique_name(name))
        param.set(dtype.type(value).item())
        if isinstance(declaration.range, tree.Range):
            low, high = self.evaluate(declaration.range.start, scope), self.evaluate(declaration.range.stop, scope)
            if not (low <= value < high or (value == high and declaration.range.is_inclusive)):
                raise OracleError(f"the param `{name}` is outside its range")
            param.set_range(typed(low, type_), typed(high, type_))
        return hl.cast(TYPES[declaration.type], hl.Expr(param))

    def assign(self, assignment: tree.Assign, scope: Scope, func_scope: Scope) -> None:
        target = assignment.target
        if not isinstance(target, tree.Call):
            bind(func_scope, self.path(target, scope), self.func(assignment.value, scope))
        elif (name := self.path(target.callee, scope)) in func_scope.maps[0]:
            self.update(self.func(target.callee, scope), target.arguments, assignment, scope)
        else:
            written = [each.text for each in target.arguments if isinstance(each, tree.Name)]
            variables = [variable for variable in written if variable not in func_scope.maps[0]]
            is_plain = assignment.operator == "=" and assignment.domain == tree.Domain([], None)
            if not is_plain or len(set(variables)) != len(target.arguments):
                raise OracleError(f"the first definition of `{name}` takes new variables, `=` and no `for`")
            bind(func_scope, name, self.define(name, variables, assignment.value, scope))

    def define(self, name: str, names: list[str], value: tree.Expr, scope: Scope) -> Func:
        func, variables = Func(hl.Func(unique_name(name)), names), funcs.pure_variables(len(names))
        inner = scope.new_child(dict(zip(names, map(hl.Expr, variables), strict=True)))
        func.halide[variables or ()] = as_definition(self.evaluate(value, inner))
        self.funcs.append(func)
        return func

    def update(self, func: Func, arguments: list[tree.Expr], assignment: tree.Assign, scope: Scope) -> None:
        if not isinstance(func.halide, hl.Func):
            raise OracleError("an input or a table can't be updated")
        loops, predicate = assignment.domain.loops, assignment.domain.predicate
        positions = zip(func.variables, func.halide.args(), arguments, strict=False)
        free = {name: hl.Expr(variable) for name, variable, argument in positions if argument == tree.Name(name)}
        domain, _, loop_variables = self.domain(loops, scope)
        inner = scope.new_child(free | loop_variables)
        coordinates = [as_index(self.evaluate(argument, inner)) for argument in arguments]
        old, new = func(*coordinates), self.evaluate(assignment.value, inner)
        if assignment.operator != "=":
            new = binary(assignment.operator.removesuffix("="), old, new)
        new = tuple(map(with_type_of, old, new)) if isinstance(old, tuple) else with_type_of(old, new)
        if predicate and loops:
            domain.where(as_condition(self.evaluate(predicate, inner)))
        elif predicate:
            new = select(self.evaluate(predicate, inner), new, old)
        func.halide[coordinates or ()] = as_definition(funcs.depending_on(domain, new) if loops else new)
        func.update_variables.append({name: domain[loop] for loop, (name, _) in enumerate(loops)})

    def domain(self, loops: list[tuple[str, tree.Expr]], scope: Scope) -> tuple[hl.RDom, list[Range], dict[str, Value]]:
        """Halide's domain, unless there are no loops; their ranges; and the values of their variables."""
        ranges = [self.range(range_, scope) for _, range_ in loops]
        domain = funcs.reduction_domain(ranges) if loops else None
        values = [each.at(hl.Expr(domain[loop])) for loop, each in enumerate(ranges)] if domain is not None else []
        return domain, ranges, {name: value for (name, _), value in zip(loops, values, strict=True)}

    def reduction(self, kind: str, argument: tree.Comprehension, scope: Scope) -> Value:
        domain, ranges, loop_variables = self.domain(argument.domain.loops, scope)
        inner, written = scope.new_child(loop_variables), argument.domain.predicate
        predicate = as_condition(self.evaluate(written, inner)) if written else None
        return funcs.reduce_over(kind, domain, ranges, typed(self.evaluate(argument.body, inner)), predicate)

    def rounds(self, node: tree.Expr, scope: Scope) -> list[int]:
        """The values of a `repeat`'s variable."""
        range_ = self.range(node, scope)
        if not is_constant(range_.start, range_.stop):
            raise OracleError("`repeat` needs a constant range")
        return list(range(range_.start, range_.stop))[:: -1 if range_.is_reversed else 1]

    def integer(self, node: tree.Expr, scope: Scope) -> int:
        value = self.evaluate(node, scope)
        return int(value if is_constant(value) else hl.evaluate(hl.cast(I32, value)))

    def func(self, node: tree.Expr, scope: Scope) -> Func:
        if isinstance(value := self.evaluate(node, scope), Func):
            return value
        raise OracleError("expected a Func")

    def range(self, node: tree.Expr, scope: Scope) -> Range:
        if isinstance(value := self.evaluate(node, scope), Range):
            return value
        raise OracleError("expected a range")

    def path(self, node: tree.Expr, scope: Scope) -> str:
        """The name that a Func is bound to, with its indices if it belongs to a family: `level[2]`."""
        match node:
            case tree.Name(name):
                return name
            case tree.Index(owner, indices):
                values = [self.evaluate(index, scope) for index in indices]
                if not is_constant(*values):
                    raise Unsupported("a family's index that isn't constant")
                return f"{self.path(owner, scope)}{values}"
        raise OracleError("expected a Func's name")

    def evaluate(self, node: tree.Expr, scope: Scope) -> Value:
        match node:
            case tree.Constant(value):
                return value
            case tree.Name(name):
                if name in UNSUPPORTED_NAMES and name not in scope:
                    raise Unsupported(f"`{name}`")
                return look_up(name, scope if name in scope else BUILT_INS)
            case tree.Unary(operator, operand):
                return unary(operator, self.evaluate(operand, scope))
            case tree.Binary(operator, left, right):
                return binary(operator, self.evaluate(left, scope), self.evaluate(right, scope))
            case tree.Tuple(parts):
                return tuple(self.evaluate(part, scope) for part in parts)
            case tree.List(items):
                return [self.evaluate(item, scope) for item in items]
            case tree.Range(start, stop, is_inclusive):
                return Range(self.evaluate(start, scope), binary("+", self.evaluate(stop, scope), int(is_inclusive)))
            case tree.Block(statements):
                inner = scope.new_child()
                result = self.execute_all(statements, inner, inner)
                if isinstance(result, Func):
                    result.members = {**result.members, **inner.maps[0]}
                return result
            case tree.Member(owner, name):
                return look_up(name, self.func(owner, scope).members)
            case tree.Index(tree.Member(owner, name), indices):
                return look_up(self.path(tree.Index(tree.Name(name), indices), scope), self.func(owner, scope).members)
            case tree.Index(tree.Name(name)) if name not in scope:
                return look_up(self.path(node, scope), scope)
            case tree.Index(owner, [index]):
                parts, part = self.evaluate(owner, scope), self.integer(index, scope)
                if not isinstance(parts, tuple | list) or not 0 <= part < len(parts):
                    raise OracleError(f"this has no part {part}")
                return parts[part]
            case tree.Call(tree.Name(kind), [tree.Comprehension() as argument]) if kind in funcs.REDUCTIONS:
                return self.reduction(kind, argument, scope)
            case tree.Call(tree.Name("rev"), [operand]) if "rev" not in scope:
                range_ = self.range(operand, scope)
                return Range(range_.start, range_.stop, not range_.is_reversed)
            case tree.Call(tree.Name(kind), arguments) if kind in funcs.BOUNDARY_CONDITIONS and kind not in scope:
                return funcs.boundary_condition(kind, *[self.evaluate(argument, scope) for argument in arguments])
            case tree.Call(callee, arguments):
                return self.evaluate(callee, scope)(*[self.evaluate(argument, scope) for argument in arguments])
        raise OracleError("this can't stand here")


class Macro(NamedTuple):
    """A `def`, with the names that were defined above it."""

    pipeline: Pipeline
    definition: tree.Def
    scope: Scope

    def __call__(self, *arguments: Value) -> Value:
        name, parameters = self.definition.name, self.definition.parameters
        if len(arguments) != len(parameters):
            raise OracleError(f"`{name}` takes {len(parameters)} arguments")
        inner = self.scope.new_child(dict(zip(parameters, arguments, strict=True)))
        return self.pipeline.evaluate(self.definition.body, inner)


def bind(scope: Scope, name: str, value: Value) -> None:
    if name in scope.maps[0]:
        raise OracleError(f"`{name}` is already defined")
    scope[name] = value


def look_up(name: str, names: Mapping[str, Value]) -> Value:
    if name not in names:
        raise OracleError(f"`{name}` is not defined")
    return names[name]


def with_type_of(old: hl.Expr, new: Value) -> hl.Expr:
    new = typed(new, old.type())
    if new.type() != old.type():
        raise OracleError(f"the update is {new.type()}, and the Func {old.type()}")
    return new
