"""The built-in functions on values. Those on Funcs and domains are in funcs.py."""

import math
from collections.abc import Callable
from functools import partial, reduce

import halide as hl

from .errors import OracleError
from .values import TYPES, Value, as_condition, as_index, cast, is_constant, typed, unify

# Halide has each of these under the same name.
FLOAT_FUNCTIONS = (
    *("floor", "ceil", "round", "trunc", "fract", "sqrt", "exp", "log", "pow", "hypot", "lerp"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
)
BIT_COUNTS = ("popcount", "count_leading_zeros", "count_trailing_zeros")
UNSUPPORTED_NAMES = ("i64", "u64", "i64_sat", "u64_sat", "nan", "inf", "is_nan", "is_inf", "is_finite")


def select(*arguments: Value) -> Value:
    if len(arguments) < 3 or len(arguments) % 2 == 0:
        raise OracleError("`select` takes pairs of a condition and a value, then a last value")
    conditions, choices = arguments[:-1:2], [*arguments[1::2], arguments[-1]]
    if isinstance(choices[0], tuple):
        return tuple(first_true(conditions, parts) for parts in zip(*choices, strict=True))
    return first_true(conditions, tuple(choices))


def first_true(conditions: tuple[Value, ...], choices: tuple[Value, ...]) -> hl.Expr:
    """The choice of the first condition that holds, or else the last choice."""
    *guarded, result = unify(*choices)
    for condition, choice in reversed(list(zip(conditions, guarded, strict=True))):
        result = hl.select(as_condition(condition), choice, result)
    return result


def minimum(*arguments: Value) -> Value:
    return min(arguments) if is_constant(*arguments) else reduce(hl.min, unify(*arguments))


def maximum(*arguments: Value) -> Value:
    return max(arguments) if is_constant(*arguments) else reduce(hl.max, unify(*arguments))


def absolute(value: Value) -> Value:
    """Unlike Halide's, it keeps a signed type."""
    if is_constant(value):
        return abs(value)
    value = typed(value)
    return value if value.type().is_uint() else hl.cast(value.type(), hl.abs(value))


def call_on_floats(function: Callable[..., hl.Expr], *arguments: Value) -> hl.Expr:
    floats = unify(*arguments, 0.0)[:-1]
    return hl.cast(floats[0].type(), function(*map(hl.f32, floats)))


def call_on_typed(function: Callable[..., hl.Expr], *arguments: Value) -> hl.Expr:
    return function(*[argument if isinstance(argument, str) else typed(argument) for argument in arguments])


BUILT_INS: dict[str, Value] = {
    "pi": math.pi,
    "select": select,
    "mux": lambda index, *choices: hl.mux(as_index(index), unify(*choices)),
    "min": minimum,
    "max": maximum,
    "clamp": lambda value, low, high: maximum(minimum(value, high), low),
    "abs": absolute,
    "absd": lambda left, right: hl.absd(*unify(left, right)),
    "require": lambda condition, value, *_: hl.require(as_condition(condition), typed(value)),
    **{name: partial(call_on_typed, getattr(hl, name)) for name in ("print", "print_when", *BIT_COUNTS)},
    **{name: partial(call_on_floats, getattr(hl, name)) for name in FLOAT_FUNCTIONS},
    **{name: partial(cast, type_) for name, type_ in TYPES.items()},
    **{f"{name}_sat": partial(cast, type_, saturate=True) for name, type_ in TYPES.items() if name[0] in "iu"},
}
