"""Checks an output at the size at which it is timed.

The reference back end would take minutes over 25 megapixels. So it computes three windows of the output, from the
whole inputs, and bounds inference limits its work to what they need. The first output that matches those is then the
standard for every element of the others.
"""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from apps import Workload
from processes import Command, run

WINDOW = 48
PLACES = (0, 0.5, 1)
CHUNK = 1 << 20


class Judge:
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
        if fault := self.difference(found, np.concatenate([expected.ravel() for _, expected in self.windows])):
            return f"{fault} from the reference"
        if self.standard is None:
            self.standard = output
        elif fault := self.difference(output, self.standard):
            return f"{fault} from the first column's"
        return None

    def window(self, shape: tuple[int, ...], place: float) -> tuple[tuple[slice, ...], Any]:
        """The reference's values at this share of the way along every dimension."""
        extents = [min(extent, WINDOW) for extent in shape[::-1]]
        starts = [int((whole - extent) * place) for whole, extent in zip(shape[::-1], extents, strict=True)]
        names = [f"window_{dimension}" for dimension in range(len(shape))]
        shifted = ", ".join(f"{name} + {start}" for name, start in zip(names, starts, strict=True))
        crop = f"the_window({', '.join(names)}) = {self.workload.output}({shifted})\noutput the_window{extents}"
        source, result = self.folder / f"window-{place}.tin", self.folder / f"window-{place}.npy"
        source.write_text(re.sub(r"^output .*", crop, self.workload.case.source, flags=re.MULTILINE))
        run([self.tintype[0], "run", source, *self.tintype[1:], "--backend=reference", f"--out={result}"], self.seconds)
        where = [slice(start, start + extent) for start, extent in zip(starts, extents, strict=True)]
        return tuple(where[::-1]), np.load(result)

    def difference(self, found: Any, expected: Any) -> str | None:
        """With the case's own tolerance."""
        if (found.dtype, found.shape) != (expected.dtype, expected.shape):
            return f"{found.dtype}{found.shape} differs"
        case, found, expected = self.workload.case, found.ravel(), expected.ravel()
        allowed = case.number("tolerance", 0)
        if expected.dtype.kind == "f":
            allowed = case.number("tolerance", 1e-4) * max(float(expected.max()), -float(expected.min()))
        chunks = (slice(start, start + CHUNK) for start in range(0, found.size, CHUNK))
        close = sum(np.count_nonzero(np.abs(found[at].astype("f8") - expected[at]) <= allowed) for at in chunks)
        missed = found.size - close
        return f"{missed} of {found.size} values differ" if missed > case.number("outliers", 0) * found.size else None
