"""The language's types, conversions and operators, on Halide expressions and untyped constants."""

import operator
from collections.abc import Callable
from typing import Any

import halide as hl
import numpy as np

from .errors import OracleError, Unsupported
from .lexer import COMPARISONS

# An untyped Python constant, a Halide `Expr`, or a tuple of these. Names also hold Funcs, ranges and callables.
Value = Any

TYPES = {
    "bool": hl.Bool(),
    **{f"u{bits}": hl.UInt(bits) for bits in (8, 16, 32)},
    **{f"i{bits}": hl.Int(bits) for bits in (8, 16, 32)},
    **{f"f{bits}": hl.Float(bits) for bits in (16, 32)},
}
BOOL, I32, F32 = TYPES["bool"], TYPES["i32"], TYPES["f32"]
OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod,
    "&": operator.and_, "|": operator.or_, "^": operator.xor, "&&": operator.and_, "||": operator.or_,
    "<<": operator.lshift, ">>": operator.rshift, "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


def numpy_type(name: str) -> np.dtype[Any]:
    if name in ("i64", "u64"):
        raise Unsupported(f"`{name}`")
    if name not in TYPES:
        raise OracleError(f"`{name}` is not a type")
    return np.dtype(name if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")


def is_constant(*values: Value) -> bool:
    return all(isinstance(value, int | float) for value in values)


def typed(value: Value, type_: hl.Type | None = None) -> hl.Expr:
    """Gives a constant `type_`, or else its default type. An expression stays as it is."""
    if isinstance(value, hl.Expr):
        return value
    if isinstance(value, tuple):
        raise Unsupported("a tuple here; only `select`, indexing and Funcs take one")
    if not is_constant(value):
        raise OracleError(f"expected a number, found a {type(value).__name__}")
    if isinstance(value, bool):
        return hl.cast(BOOL, hl.i32(int(value)))
    if type_ is not None and type_.is_float():
        return hl.cast(type_, hl.f32(hl.f64(float(value))))
    if isinstance(value, float):
        return hl.f32(hl.f64(value))
    type_ = I32 if type_ is None or type_.is_bool() else type_
    lowest = -(1 << type_.bits() - 1) if type_.is_int() else 0
    if not lowest <= value < lowest + (1 << type_.bits()):
        raise OracleError(f"{value} doesn't fit {type_}")
    return hl.cast(type_, hl.i32((value + 2**31) % 2**32 - 2**31))


def unify(*values: Value) -> list[hl.Expr]:
    """Converts the values to their common type."""
    types = [value.type() for value in values if isinstance(value, hl.Expr)]
    types += [BOOL for value in values if isinstance(value, bool)]
    if any(isinstance(value, float) for value in values) and not any(type_.is_float() for type_ in types):
        types.append(F32)
    if 0 < sum(type_.is_bool() for type_ in types) < max(len(values), len(types)):
        raise OracleError("`bool` doesn't mix with numbers")
    if floats := [type_ for type_ in types if type_.is_float()]:
        common = hl.Float(max(type_.bits() for type_ in floats))
    elif types:
        common = (hl.Int if any(type_.is_int() for type_ in types) else hl.UInt)(max(type_.bits() for type_ in types))
    else:
        common = I32
    return [hl.cast(common, typed(value, common)) for value in values]


def as_condition(value: Value) -> hl.Expr:
    if not typed(value).type().is_bool():
        raise OracleError("a condition must be a `bool`")
    return typed(value)


def as_index(value: Value) -> hl.Expr:
    if typed(value).type().is_float() or typed(value).type().is_bool():
        raise OracleError("an index must be an integer")
    return hl.cast(I32, typed(value))


def as_definition(value: Value) -> hl.Expr | hl.Tuple:
    """The right-hand side of a Halide definition."""
    return hl.Tuple([typed(part) for part in value]) if isinstance(value, tuple) else typed(value)


def fold_constants(symbol: str, left: Value, right: Value) -> Value:
    if symbol in ("/", "%") and isinstance(left, int) and isinstance(right, int):
        if right == 0:
            return 0
        remainder = left % abs(right)
        return remainder if symbol == "%" else (left - remainder) // right
    if symbol in ("/", "%") and right == 0:
        raise Unsupported("infinity and NaN")
    return OPERATORS[symbol](left, right)


def binary(symbol: str, left: Value, right: Value) -> Value:
    if is_constant(left, right):
        return fold_constants(symbol, left, right)
    if symbol in ("&&", "||"):
        return OPERATORS[symbol](as_condition(left), as_condition(right))
    if symbol in ("<<", ">>"):
        left = typed(left)
        return OPERATORS[symbol](left, hl.cast(hl.UInt(left.type().bits()), typed(right)))
    left, right = unify(left, right)
    if left.type().is_bool() and symbol not in (*COMPARISONS, "&", "|", "^"):
        raise OracleError("`bool` has no arithmetic")
    return OPERATORS[symbol](left, right)


def unary(symbol: str, operand: Value) -> Value:
    if symbol == "!":
        return (not operand) if isinstance(operand, bool) else hl.logical_not(as_condition(operand))
    operand = operand if is_constant(operand) else typed(operand)
    return -operand if symbol == "-" else ~operand


def cast(type_: hl.Type, value: Value, saturate: bool = False) -> hl.Expr:
    value = typed(value, TYPES["u32"] if isinstance(value, int) and value >= 2**31 else None)
    if type_.is_bool():
        return value if value.type().is_bool() else binary("!=", value, 0)
    if not type_.is_float() and (saturate or value.type().is_float()):
        return hl.saturating_cast(type_, value)
    return hl.cast(type_, value)
