#!/usr/bin/env python3
"""Tests the oracle: recording a case afresh must give the arrays that are stored beside it.

check_oracle.py            a few small cases, a schedule, and the errors for what the oracle lacks
check_oracle.py PATH...    the cases under these paths
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from conformance import HERE, Case, cases, report

sys.path.append(str(HERE.parent))
import oracle  # noqa: E402

QUICK_CASES = ["language/boundary_of_func", "language/defs", "language/tuples", "language/update_forms", "apps/blur"]
# Each on the second line of a program.
UNSUPPORTED = [
    "if true { f(x) = x }",
    "f(x, ...) = x",
    "f(x) = i64(x)",
    "input a: u64[4]",
    "input a: u8[1] = [0]",
    "param t: f32 = 0.0 from clock",
    "let (a, b) = (1, 2)",
    "f(x) = (x, x) + (x, x)",
]


def recording_fault(case: Case) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        copy = Case(Path(shutil.copy(case.path, folder)))
        if fault := copy.record():
            return fault
        fresh, stored = copy.stored(), case.stored()
    if fresh.keys() != stored.keys():
        return f"recorded {sorted(fresh)}, not {sorted(stored)}"
    for key, array in stored.items():
        if "/in/" in key and not np.array_equal(fresh[key], array):
            return f"{key} differs"
        if fault := case.array_fault(key, fresh[key], array):
            return fault
    return None


def check_unsupported_features() -> None:
    for statement in UNSUPPORTED:
        try:
            oracle.realize(f"g(x) = x\n{statement}\noutput g[1]", {}, {})
        except oracle.Unsupported as error:
            assert error.line == 2, f"{statement}: {error}"
        else:
            raise AssertionError(f"{statement}: it was accepted")


def check_schedules() -> None:
    algorithm = "g(x) = x; f(x) = g(x) + g(x + 1); output f[64]"
    oracle.lower_for_gpu(f"{algorithm}; schedule {{ f.gpu_tile(x, xo, xi, 8); g.compute_at(f, xo) }}", {})
    try:
        oracle.lower_for_gpu(f"{algorithm}; schedule {{ f.gpu_tile(x, xo, xi, 8); g.compute_at(f, x) }}", {})
    except oracle.OracleError:
        return
    raise AssertionError("a Func was computed at a loop that had been split")


def main(paths: list[str]) -> int:
    if not paths:
        check_unsupported_features()
        check_schedules()
    chosen = cases(paths or [str(HERE / f"{name}.tin") for name in QUICK_CASES])
    return report([case for case in chosen if not case.headers("numpy")], recording_fault)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
