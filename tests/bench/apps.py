"""The pipelines, the sizes at which they are timed, and Halide's recorded times."""

from __future__ import annotations

import csv
import json
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "conformance"))
from conformance import Case  # noqa: E402

# `small` is the size of a case's first conformance run, for trying the benchmark itself.
SIZES = ("usual", "large", "small")
# Each is named after its folder.
FOLDERS = ["conformance/apps", "pipelines", "workloads", "workloads/more", "workloads/standard", "workloads/gradients"]
GROUPS = {Path(folder).name: folder for folder in FOLDERS}
# The groups that are held against the peers.
PEER_GROUPS = ("workloads", "more", "standard", "gradients")


@dataclass
class Workload:
    """An app at one size."""

    case: Case
    size: str
    # The sizes, and any params that are not at their defaults.
    sizes: dict[str, str]

    @property
    def app(self) -> str:
        return self.case.path.stem

    @property
    def name(self) -> str:
        return f"{self.app}-{self.size}"

    @property
    def inputs(self) -> list[str]:
        return re.findall(r"^input (\w+)", self.case.source, re.MULTILINE)

    @property
    def outputs(self) -> list[str]:
        return re.findall(r"^output (\w+)", self.case.source, re.MULTILINE)

    @property
    def params(self) -> dict[str, float]:
        defaults = dict(re.findall(r"^param (\w+): \w+ = (\S+)", self.case.source, re.MULTILINE))
        return {name: json.loads(text) for name, text in (defaults | self.case.params(self.sizes)).items()}

    @property
    def param_flags(self) -> list[str]:
        return [f"--param={name}={value}" for name, value in self.case.params(self.sizes).items()]

    @property
    def size_flag(self) -> str:
        params = self.case.params(self.sizes)
        return "--size=" + ",".join(f"{name}={value}" for name, value in self.sizes.items() if name not in params)


@cache
def all_apps() -> dict[str, Case]:
    """In the order of Halide's table, then any others."""
    paths = [path for folder in GROUPS.values() for path in sorted((HERE.parent / folder).glob("*.tin"))]
    found = {path.stem: Case(path) for path in paths}
    return {name: found[name] for name in [*recorded_rows(), *found]}


def group_of(app: str) -> str:
    return all_apps()[app].path.parent.name


def has_version(peer: str, app: str) -> bool:
    """Reads the peer's file, since importing it would start the library."""
    path = HERE / "peers" / f"{peer}_{group_of(app)}.py"
    return path.exists() and f"\ndef {app}(" in path.read_text()


def takes_f16(app: str) -> bool:
    return bool(re.search(r"^input \w+: f16", all_apps()[app].source, re.MULTILINE))


def workloads(names: list[str], sizes: list[str]) -> list[Workload]:
    """`names` are those of apps and of groups."""
    chosen = []
    for app, case in all_apps().items():
        if app in names or group_of(app) in names:
            timed = [dict(pair.split("=") for pair in line.split(",")) for line in case.headers("bench")]
            available = dict(zip(SIZES, timed, strict=False)) | {"small": case.runs[0]}
            chosen += [Workload(case, size, available[size]) for size in sizes if size in available]
    return chosen


@cache
def recorded_rows() -> dict[str, dict[str, str]]:
    with (HERE / "halide-h100.csv").open() as file:
        return {row["app"]: row for row in csv.DictReader(file)}


def hand_scheduled_ms(app: str, size: str) -> float | None:
    """Halide 21's time on an H100, with the schedule that its authors wrote."""
    text = recorded_rows().get(app, {}).get(f"{size}_ms")
    return float(text) if text else None
