"""A recursive-descent parser. It stops at the first error."""

from collections.abc import Callable
from typing import TypeVar

from . import tree
from .errors import OracleError, Unsupported
from .lexer import ASSIGNMENTS, COMPARISONS, PRECEDENCE, Token, tokenize

T = TypeVar("T")

STATEMENT_KEYWORDS = ("input", "param", "table", "let", "def", "return", "repeat", "output", "label", "schedule")
KEYWORDS = {*STATEMENT_KEYWORDS, "for", "if", "in", "true", "false"}


def parse(source: str) -> list[tree.Statement]:
    return Parser(source).statements(close="")


class Parser:
    def __init__(self, source: str) -> None:
        self.tokens = tokenize(source)
        self.position = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self, *texts: str) -> str | None:
        if self.next.text not in texts:
            return None
        self.position += 1
        return self.tokens[self.position - 1].text

    def unexpected(self, expected: str) -> OracleError:
        # A line that opens with `if` continues the statement before, so an `if` statement fails in many places.
        keywords = [token for token in self.tokens[: self.position + 1] if token.text in KEYWORDS - {"true", "false"}]
        if keywords and keywords[-1].text == "if" and self.next.text in ("if", "{"):
            return Unsupported("`if` statements", keywords[-1].line)
        return OracleError(f"expected {expected}, found {self.next.text!r}", self.next.line)

    def expect(self, *texts: str) -> str:
        if text := self.take(*texts):
            return text
        raise self.unexpected(" or ".join(map(repr, texts)))

    def refuse(self, text: str, feature: str) -> None:
        if self.next.text == text:
            raise Unsupported(feature, self.next.line)

    def name(self, may_be_keyword: bool = False) -> str:
        if self.next.kind != "name" or (self.next.text in KEYWORDS and not may_be_keyword):
            raise self.unexpected("a name")
        return self.expect(self.next.text)

    def comma_separated(self, item: Callable[[], T], close: str) -> list[T]:
        items = []
        while not self.take(close):
            items.append(item())
            if self.next.text != close:
                self.expect(",")
        return items

    def statements(self, close: str) -> list[tree.Statement]:
        statements: list[tree.Statement] = []
        while True:
            while self.take("\n", ";"):
                pass
            if self.take(close) is not None:
                return statements
            statements.append(tree.Statement(self.next.line, self.statement()))
            self.refuse("from", "animation with `from`")
            if self.next.text != close:
                self.expect("\n", ";")

    def block(self) -> list[tree.Statement]:
        self.expect("{")
        return self.statements(close="}")

    def typed_name(self) -> tuple[str, str]:
        name = self.name()
        self.expect(":")
        return name, self.name()

    def initializer(self) -> tree.Expr:
        self.expect("=")
        return self.expr()

    def statement(self) -> tree.StatementKind:
        match self.take(*STATEMENT_KEYWORDS):
            case "input":
                name, type_ = self.typed_name()
                self.expect("[")
                extents = self.comma_separated(self.expr, "]")
                self.refuse("=", "an input's default")
                self.refuse("in", "an input's range")
                return tree.Input(name, type_, extents)
            case "param":
                return tree.Param(*self.typed_name(), self.initializer(), self.expr() if self.take("in") else None)
            case "table":
                return tree.Table(*self.typed_name(), self.initializer())
            case "let":
                self.refuse("(", "`let` with a tuple of names")
                return tree.Let(self.name(), self.initializer())
            case "def":
                name = self.name()
                self.expect("(")
                parameters = self.comma_separated(self.name, ")")
                return tree.Def(name, parameters, self.primary() if self.next.text == "{" else self.initializer())
            case "repeat":
                return tree.Repeat(*self.loop(), self.block())
            case "schedule":
                self.take("auto")
                return tree.Schedule(self.block())
            case "label":
                func, _text = self.postfix(), self.primary()
                return tree.Label(func)
            case "return":
                return tree.Evaluate(self.expr())
            case "output":
                output = self.postfix()
                if not isinstance(output, tree.Index):
                    raise self.unexpected("the output's extents")
                return tree.Output(output.owner, output.indices)
        target = self.expr()
        if operator := self.take(*ASSIGNMENTS):
            return tree.Assign(target, operator, self.expr(), self.domain())
        return tree.Evaluate(target)

    def loop(self) -> tuple[str, tree.Expr]:
        name = self.name()
        self.expect("in")
        return name, self.expr()

    def domain(self) -> tree.Domain:
        loops = [self.loop()] if self.take("for") else []
        while loops and self.take(","):
            loops.append(self.loop())
        return tree.Domain(loops, self.expr() if self.take("if") else None)

    def expr(self) -> tree.Expr:
        self.refuse("..", "a range with no ends")
        first = self.binary(0)
        if operator := self.take("..", "..="):
            return tree.Range(first, self.binary(0), operator == "..=")
        return first

    def binary(self, level: int) -> tree.Expr:
        if level == len(PRECEDENCE):
            return self.unary()
        left = self.binary(level + 1)
        while operator := self.take(*PRECEDENCE[level]):
            left = tree.Binary(operator, left, self.binary(level + 1))
            if operator in COMPARISONS:
                break
        return left

    def unary(self) -> tree.Expr:
        if operator := self.take("-", "!", "~"):
            return tree.Unary(operator, self.unary())
        return self.postfix()

    def argument(self) -> tree.Expr:
        value = self.expr()
        return tree.Comprehension(value, self.domain()) if self.next.text == "for" else value

    def postfix(self) -> tree.Expr:
        node = self.primary()
        while operator := self.take("(", "[", "."):
            if operator == "(":
                node = tree.Call(node, self.comma_separated(self.argument, ")"))
            elif operator == "[":
                node = tree.Index(node, self.comma_separated(self.expr, "]"))
            else:
                node = tree.Member(node, self.name(may_be_keyword=True))
        return node

    def primary(self) -> tree.Expr:
        kind, text, _ = self.next
        if kind in ("int", "float", "string"):
            self.position += 1
            if kind == "int":
                return tree.Constant(int(text, 16 if text.startswith("0x") else 10))
            return tree.Constant(float(text) if kind == "float" else text[1:-1])
        if self.take("true", "false"):
            return tree.Constant(text == "true")
        if self.take("("):
            parts = self.comma_separated(self.expr, ")")
            return parts[0] if len(parts) == 1 else tree.Tuple(parts)
        if self.take("["):
            return tree.List(self.comma_separated(self.expr, "]"))
        if text == "{":
            return tree.Block(self.block())
        return tree.Name(self.name())
