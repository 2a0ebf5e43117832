"""Splits text into tokens, and decides which line breaks end a statement."""

import re
from typing import NamedTuple

from .errors import OracleError, Unsupported

TOKEN = re.compile(
    r"""(?P<space>[^\S\n]+|\#[^\n]*)|(?P<end>[\n;])|(?P<string>"[^"\n]*")
      |(?P<float>\d[\d_]*(?:\.\d[\d_]*(?:[eE][-+]?\d+)?|[eE][-+]?\d+))
      |(?P<int>0x[\da-fA-F_]+|\d[\d_]*)|(?P<name>[^\W\d]\w*)
      |(?P<operator>\.\.=|\.\.|<<|>>|&&|\|\||[-+*/=!<>]=|[-+*/%&|^~!<>=(){}\[\],.:])""",
    re.VERBOSE,
)
UNSUPPORTED_TOKENS = {"...": "`...`", '$"': "strings with escapes"}

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# The binary operators, from the loosest.
PRECEDENCE = [("||",), ("&&",), COMPARISONS, ("|",), ("^",), ("&",), ("<<", ">>"), ("+", "-"), ("*", "/", "%")]
ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=")
# A line break before or after one of these doesn't end the statement.
CONTINUATIONS = {operator for level in PRECEDENCE for operator in level} | {*ASSIGNMENTS, ",", "."}


class Token(NamedTuple):
    kind: str
    text: str
    line: int


def scan(source: str) -> list[Token]:
    """Every token, line breaks included, and then an empty one for the end."""
    tokens = []
    position, line = 0, 1
    while position < len(source):
        for text, feature in UNSUPPORTED_TOKENS.items():
            if source.startswith(text, position):
                raise Unsupported(feature, line)
        match = TOKEN.match(source, position)
        if not match:
            raise OracleError(f"unexpected {source[position]!r}", line)
        if match.lastgroup != "space":
            tokens.append(Token(str(match.lastgroup), match.group(), line))
        line += match.group() == "\n"
        position = match.end()
    return [*tokens, Token("eof", "", line)]


def tokenize(source: str) -> list[Token]:
    """The tokens, with only those line breaks that end a statement."""
    scanned = scan(source)
    tokens: list[Token] = []
    brackets = ["{"]
    for position, token in enumerate(scanned):
        if token.text in ("(", "[", "{"):
            brackets.append(token.text)
        elif token.text in (")", "]", "}") and len(brackets) > 1:
            brackets.pop()
        elif token.text == "\n":
            following = next(later for later in scanned[position:] if later.text != "\n")
            continues = following.text in CONTINUATIONS | {"for", "if"} or (tokens and tokens[-1].text in CONTINUATIONS)
            if brackets[-1] != "{" or continues:
                continue
        tokens.append(token)
    return tokens
