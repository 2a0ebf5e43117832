"""The apps, the sizes at which they are timed, and Halide's recorded times."""

from __future__ import annotations

import csv
import re
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "conformance"))
from conformance import Case, cases  # noqa: E402

# `small` is the size of a case's first conformance run, for trying the benchmark itself.
SIZES = ("usual", "large", "small")


@dataclass
class Workload:
    """An app at one size."""

    case: Case
    size: str
    sizes: dict[str, str]

    @property
    def app(self) -> str:
        return self.case.path.stem

    @property
    def name(self) -> str:
        return f"{self.app}-{self.size}"

    @property
    def output(self) -> str:
        return str(re.findall(r"^output (\w+)", self.case.source, re.MULTILINE)[0])

    @property
    def size_flag(self) -> str:
        return "--size=" + ",".join(f"{name}={value}" for name, value in self.sizes.items())


def all_apps() -> dict[str, Case]:
    """In the order of Halide's table, then any others."""
    found = {
        case.path.stem: case for case in cases([str(HERE.parent / "conformance/apps"), str(HERE.parent / "pipelines")])
    }
    return {name: found[name] for name in [*recorded_rows(), *found]}


def workloads(apps: list[str], sizes: list[str]) -> list[Workload]:
    chosen = []
    for app in apps:
        case = all_apps()[app]
        timed = [dict(pair.split("=") for pair in line.split(",")) for line in case.headers("bench")]
        available = dict(zip(SIZES, timed, strict=False)) | {"small": case.runs[0]}
        chosen += [Workload(case, size, available[size]) for size in sizes if size in available]
    return chosen


def recorded_rows() -> dict[str, dict[str, str]]:
    with (HERE / "halide-h100.csv").open() as file:
        return {row["app"]: row for row in csv.DictReader(file)}


def hand_scheduled_ms(app: str, size: str) -> float | None:
    """Halide 21's time on an H100, with the schedule that its authors wrote."""
    text = recorded_rows().get(app, {}).get(f"{size}_ms")
    return float(text) if text else None
