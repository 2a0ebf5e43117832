"""The exceptions and the warning."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from types import FrameType
from typing import Any, NamedTuple


class Diagnostic(NamedTuple):
    """One error or warning. `path`, `line` and `column` are `None` if its cause isn't in the source."""

    severity: str
    kind: str
    message: str
    hints: list[str]
    path: str | None
    line: int | None
    column: int | None
    rendered: str


class Error(Exception):
    """Any failure of Tintype's. As a string it shows the source's lines, as the command line does.

    Attributes:
        kind: What it is about, such as "syntax", "argument" or "requirement".
        message: The first error, in one line.
        hints: What would work instead.
        path, line, column: Where it is, counted from 1, or `None` if its cause isn't in the source.
        diagnostics: All the errors, and the warnings that were found with them.
        prints: What the run printed before a `require` failed.
    """

    def __init__(self, diagnostics: Sequence[Diagnostic], prints: Iterable[str] = ()) -> None:
        errors = [each for each in diagnostics if each.severity == "error"]
        super().__init__("\n\n".join(each.rendered for each in errors).removeprefix("error: "))
        first = errors[0]
        self.kind, self.message, self.hints = first.kind, first.message, first.hints
        self.path, self.line, self.column = first.path, first.line, first.column
        self.diagnostics, self.prints = list(diagnostics), list(prints)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.diagnostics, self.prints), self.__dict__


class CompileError(Error):
    """The text or its schedule is wrong: the kinds "syntax", "name", "type", "definition" and "schedule"."""


class ArgumentError(Error, ValueError, TypeError):
    """A name, a dtype, a shape or a value in the call is wrong: the kind "argument"."""


class BoundsError(Error):
    """At these sizes and params a read leaves its input, or a number its type: "out_of_bounds" and "overflow"."""


class RequirementError(Error):
    """A `require` failed: the kind "requirement"."""


class LimitError(Error):
    """The run passes a limit of the device or of Tintype: the kind "limit"."""


class UnsupportedError(Error):
    """The pipeline is valid, and can't be used in this way: the kind "unsupported"."""


class DeviceError(Error, RuntimeError):
    """The device is missing or has failed: the kinds "unavailable", "device" and "device_lost"."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed: the kind "out_of_memory"."""


class FileError(Error):
    """An import, a link or a file's encoding can't be read: the kind "file"."""


class InternalError(Error):
    """A bug in Tintype: the kind "internal"."""


class PipelineWarning(UserWarning):
    """Something in a pipeline is suspect or slow. `diagnostic` has the details."""

    diagnostic: Diagnostic


CLASSES: dict[str, type[Error]] = {
    **dict.fromkeys(["syntax", "name", "type", "definition", "schedule"], CompileError),
    **dict.fromkeys(["out_of_bounds", "overflow"], BoundsError),
    **dict.fromkeys(["unavailable", "device", "device_lost"], DeviceError),
    "argument": ArgumentError,
    "requirement": RequirementError,
    "limit": LimitError,
    "unsupported": UnsupportedError,
    "out_of_memory": OutOfMemoryError,
    "file": FileError,
    "internal": InternalError,
}

# Tracebacks then show the public names.
for _class in (*CLASSES.values(), Error, PipelineWarning, Diagnostic):
    _class.__module__ = "tintype"


def error(kind: str, message: str, *hints: str) -> Error:
    """An error with no place in the source."""
    rendered = "".join([message, *(f"\n  = help: {hint}" for hint in hints)])
    return CLASSES[kind]([Diagnostic("error", kind, message, list(hints), None, None, None, rendered)])


def from_native(diagnostics: list[Any], prints: list[str]) -> Error:
    found = [Diagnostic(*fields) for fields in diagnostics]
    kind = next(each.kind for each in found if each.severity == "error")
    return CLASSES.get(kind, Error)(found, prints)


def warn(fields: Any) -> None:
    """Warns at the first caller outside the package."""
    diagnostic = Diagnostic(*fields)
    warning = PipelineWarning(diagnostic.rendered.removeprefix("warning: "))
    warning.diagnostic = diagnostic
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
