"""Why the oracle gives no result."""

from collections.abc import Iterator
from contextlib import contextmanager

import halide as hl


class OracleError(Exception):
    """The program or its data breaks a rule of the language, or Halide refuses it."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line

    def __str__(self) -> str:
        return self.message if self.line is None else f"line {self.line}: {self.message}"


class Unsupported(OracleError):
    """The program uses a part of the language that the oracle doesn't implement."""

    def __init__(self, feature: str, line: int | None = None) -> None:
        super().__init__(f"the oracle doesn't support {feature}", line)


@contextmanager
def at_line(line: int | None) -> Iterator[None]:
    """Gives this line to errors that have none yet. Halide's bindings raise `TypeError` for wrong arguments."""
    try:
        yield
    except OracleError as error:
        error.line = error.line or line
        raise
    except (hl.HalideError, TypeError) as error:
        raise OracleError(str(error).strip(), line) from error
