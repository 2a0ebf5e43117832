"""The cell magic `%%tintype`."""

from __future__ import annotations

import argparse
import shlex
from typing import Any, NoReturn

from ._errors import Error
from ._loading import compile
from ._pipeline import Pipeline


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        from IPython.core.error import UsageError

        raise UsageError(f"{message}\n{self.format_usage()}")


def register(shell: Any) -> None:
    def tintype(line: str, cell: str) -> Pipeline:
        """%%tintype [NAME] [--backend BACKEND] [--device DEVICE] [--threads N]

        Compiles the cell as a pipeline, keeps it in the variable NAME (`pipeline` by default), and shows its graph.
        Imports start from the working folder.
        """
        parser = Parser("%%tintype", add_help=False, argument_default=argparse.SUPPRESS)
        parser.add_argument("name", nargs="?", default="pipeline")
        parser.add_argument("--backend")
        parser.add_argument("--device")
        parser.add_argument("--threads", type=int)
        options = vars(parser.parse_args(shlex.split(line)))
        if not (name := options.pop("name")).isidentifier():
            parser.error(f"`{name}` is no name for a variable")
        try:
            pipeline = compile(cell, imports=".", name=name, **options)
        except Error as failure:
            # IPython shows this in place of Python's frames, which say nothing about the cell.
            lines = f"{type(failure).__name__}: {failure}".splitlines()
            failure._render_traceback_ = lines.copy  # type: ignore[attr-defined]
            raise
        shell.user_ns[name] = pipeline
        return pipeline

    shell.register_magic_function(tintype, "cell")
