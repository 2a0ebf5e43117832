"""The syntax tree."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Constant:
    value: bool | int | float | str


@dataclass
class Name:
    text: str


@dataclass
class Unary:
    operator: str
    operand: Expr


@dataclass
class Binary:
    operator: str
    left: Expr
    right: Expr


@dataclass
class Range:
    start: Expr
    stop: Expr
    is_inclusive: bool


@dataclass
class Tuple:
    parts: list[Expr]


@dataclass
class List:
    items: list[Expr]


@dataclass
class Block:
    statements: list[Statement]


@dataclass
class Call:
    callee: Expr
    arguments: list[Expr]


@dataclass
class Index:
    owner: Expr
    indices: list[Expr]


@dataclass
class Member:
    owner: Expr
    name: str


@dataclass
class Domain:
    """`for i in R, j in R if c`. Either part may be missing."""

    loops: list[tuple[str, Expr]]
    predicate: Expr | None


@dataclass
class Comprehension:
    """The argument of a reduction."""

    body: Expr
    domain: Domain


Expr = Constant | Name | Unary | Binary | Range | Tuple | List | Block | Call | Index | Member | Comprehension


@dataclass
class Input:
    name: str
    type: str
    extents: list[Expr]


@dataclass
class Param:
    name: str
    type: str
    default: Expr
    range: Expr | None


@dataclass
class Table:
    name: str
    type: str
    rows: Expr


@dataclass
class Let:
    name: str
    value: Expr


@dataclass
class Def:
    name: str
    parameters: list[str]
    body: Expr


@dataclass
class Repeat:
    variable: str
    range: Expr
    body: list[Statement]


@dataclass
class Assign:
    """A Func's definition, one of its updates, or a new name for it."""

    target: Expr
    operator: str
    value: Expr
    domain: Domain


@dataclass
class Output:
    func: Expr
    extents: list[Expr]


@dataclass
class Label:
    func: Expr


@dataclass
class Schedule:
    directives: list[Statement]


@dataclass
class Evaluate:
    """A block's result, or a chain of directives."""

    value: Expr


StatementKind = Input | Param | Table | Let | Def | Repeat | Assign | Output | Label | Schedule | Evaluate


@dataclass
class Statement:
    line: int
    kind: StatementKind
