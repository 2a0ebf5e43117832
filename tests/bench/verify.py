"""Checks outputs at the size at which they are timed, where the reference back end would take minutes."""

from __future__ import annotations

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from apps import Workload
from processes import Command, run

WINDOW = 48
PLACES = (0, 0.5, 1)
CHUNK = 1 << 18


class Judge:
    """For a pipeline with one output, of which a part is cheap.

    The reference computes three windows of the output, from the whole inputs, and bounds inference limits its work to
    what they need. The first output that matches those is then the standard for every element of the others.
    """

    def __init__(self, workload: Workload, folder: Path, tintype: Command, seconds: float) -> None:
        """`tintype` is the binary, and then the flags that give the inputs."""
        self.workload, self.folder, self.tintype, self.seconds = workload, folder, tintype, seconds
        self.standard: Any = None
        self.windows: list[tuple[tuple[slice, ...], Any]] = []

    def fault(self, output: Any) -> str | None:
        if not self.windows:
            with ThreadPoolExecutor(len(PLACES)) as pool:
                self.windows = list(pool.map(lambda place: self.window(output.shape, place), PLACES))
        found = np.concatenate([output[where].ravel() for where, _ in self.windows])
        expected = np.concatenate([values.ravel() for _, values in self.windows])
        if fault := difference(self.workload, found, expected):
            return f"{fault} from the reference"
        if self.standard is None:
            self.standard = output
        elif fault := difference(self.workload, output, self.standard):
            return f"{fault} from the first column's"
        return None

    def window(self, shape: tuple[int, ...], place: float) -> tuple[tuple[slice, ...], Any]:
        """The reference's values at this share of the way along every dimension."""
        extents = [min(extent, WINDOW) for extent in shape[::-1]]
        starts = [int((whole - extent) * place) for whole, extent in zip(shape[::-1], extents, strict=True)]
        names = [f"window_{dimension}" for dimension in range(len(shape))]
        shifted = ", ".join(f"{name} + {start}" for name, start in zip(names, starts, strict=True))
        crop = f"the_window({', '.join(names)}) = {self.workload.outputs[0]}({shifted})\noutput the_window{extents}"
        source, result = self.folder / f"window-{place}.tin", self.folder / f"window-{place}.npy"
        source.write_text(re.sub(r"^output .*", crop, self.workload.case.source, flags=re.MULTILINE))
        run([self.tintype[0], "run", source, *self.tintype[1:], "--backend=reference", f"--out={result}"], self.seconds)
        where = [slice(start, start + extent) for start, extent in zip(starts, extents, strict=True)]
        return tuple(where[::-1]), np.load(result)


def disagreements(workload: Workload, outputs: dict[str, list[Any]], peers: Collection[str]) -> dict[str, str]:
    """The fault of each column whose outputs match those of no other implementation.

    Each peer is an implementation, and the other columns are one. With no peer, those must match each other.
    """

    @cache
    def fault(one: str, other: str) -> str | None:
        pairs = zip(workload.outputs, outputs[one], outputs[other], strict=True)
        return next((f"`{name}`: {text}" for name, a, b in pairs if (text := difference(workload, a, b))), None)

    faults, has_peer = {}, any(column in peers for column in outputs)
    for column in outputs:
        others = [other for other in outputs if other != column]
        witnesses = [other for other in others if not has_peer or column in peers or other in peers]
        if witnesses and all(fault(*sorted([column, other])) for other in witnesses):
            faults[column] = f"{fault(*sorted([column, witnesses[0]]))} from {witnesses[0]}'s"
    return faults


def difference(workload: Workload, found: Any, expected: Any) -> str | None:
    """With the case's own tolerance."""
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype}{found.shape} differs"
    case, found, expected = workload.case, np.asarray(found).ravel(), np.asarray(expected).ravel()
    allowed = case.number("tolerance", 0)
    if expected.dtype.kind == "f":
        # An infinity would otherwise allow anything.
        largest = float(np.abs(expected).max())
        allowed = case.number("tolerance", 1e-4) * largest if np.isfinite(largest) else 0
    chunks = (slice(start, start + CHUNK) for start in range(0, found.size, CHUNK))
    close = sum(np.count_nonzero(np.abs(found[at].astype("f8") - expected[at]) <= allowed) for at in chunks)
    missed = found.size - close
    return f"{missed} of {found.size} values differ" if missed > case.number("outliers", 0) * found.size else None
