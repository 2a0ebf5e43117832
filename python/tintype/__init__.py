"""Image and array pipelines as pure functions, on the GPU or the CPU.

>>> import numpy, tintype
>>> louder = tintype.compile("input v: f32[N]; param gain: f32 = 1; f(x) = v(x) * gain; output f[N]")
>>> louder(v=numpy.ones(3, "float32"), gain=2)
array([2., 2., 2.], dtype=float32)

`tintype.torch` makes a pipeline a differentiable operator, and `tintype.dask` applies one to Dask arrays.
"""

from __future__ import annotations

import importlib
import sys
from typing import Any

from ._errors import (
    ArgumentError,
    BoundsError,
    CompileError,
    DeviceError,
    Diagnostic,
    Error,
    FileError,
    InternalError,
    LimitError,
    OutOfMemoryError,
    PipelineWarning,
    RequirementError,
    UnsupportedError,
)
from ._interface import Param, Port
from ._loading import compile, load
from ._native import __version__
from ._pipeline import Pipeline

__all__ = [
    "ArgumentError",
    "BoundsError",
    "CompileError",
    "DeviceError",
    "Diagnostic",
    "Error",
    "FileError",
    "InternalError",
    "LimitError",
    "OutOfMemoryError",
    "Param",
    "Pipeline",
    "PipelineWarning",
    "Port",
    "RequirementError",
    "UnsupportedError",
    "__version__",
    "compile",
    "load",
]


def load_ipython_extension(shell: Any) -> None:
    """Adds the cell magic `%%tintype`. Importing the package in IPython does so, and so does `%load_ext tintype`."""
    from ._magic import register

    register(shell)


def __getattr__(name: str) -> Any:
    if name in ("dask", "torch"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if _shell := getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)():
    load_ipython_extension(_shell)
