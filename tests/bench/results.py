"""The results of a benchmark, and their file."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from apps import PEER_GROUPS, group_of, hand_scheduled_ms

VERSION = 1
COLUMNS = {
    "vulkan": "Vulkan",
    "webgpu": "WebGPU limits",
    "cuda": "CUDA",
    "tuned": "Tuned, Vulkan",
    "tuned_cuda": "Tuned, CUDA",
    "naive": "Naive schedule",
    "anderson": "Halide, autoscheduled",
    "torch": "torch.compile",
    "jax": "jax.jit",
    "cupy": "CuPy",
}
PEERS = ("torch", "jax", "cupy")
TUNED = ("tuned", "tuned_cuda")


@dataclass
class Cell:
    ms: float | None = None
    # Why there is no time.
    missing: str | None = None
    # How the output differs. Such a time counts for nothing.
    wrong: str | None = None
    # All that the timer said.
    report: dict[str, Any] = field(default_factory=dict)


@dataclass
class Row:
    app: str
    size: str
    sizes: dict[str, str]
    input_bytes: int = 0
    output_bytes: int = 0
    cells: dict[str, Cell] = field(default_factory=dict)

    @property
    def has_peers(self) -> bool:
        return group_of(self.app) in PEER_GROUPS

    def ms(self, column: str) -> float | None:
        cell = self.cells.get(column)
        return cell.ms if cell and not cell.wrong else None

    def baseline_ms(self) -> float | None:
        """The faster peer's time, or for Halide's apps that of the hand-written schedule."""
        if self.has_peers:
            return min((ms for peer in PEERS if (ms := self.ms(peer))), default=None)
        return hand_scheduled_ms(self.app, self.size)

    def speedup(self, column: str) -> float | None:
        """How many times as fast as the baseline."""
        ms, baseline = self.ms(column), self.baseline_ms()
        return baseline / ms if baseline and ms else None


@dataclass
class Results:
    device: str
    bytes_per_second: float | None
    rows: list[Row]

    @property
    def columns(self) -> list[str]:
        return [column for column in COLUMNS if any(column in row.cells for row in self.rows)]

    def only(self, is_wanted: Callable[[Row], bool]) -> Results:
        return replace(self, rows=[row for row in self.rows if is_wanted(row)])

    def floor_ms(self, row: Row) -> float | None:
        """Every input and output moved once."""
        if not self.bytes_per_second or not row.output_bytes:
            return None
        return 1000 * (row.input_bytes + row.output_bytes) / self.bytes_per_second

    def speedups(self, column: str) -> list[float]:
        return [speedup for row in self.rows if (speedup := row.speedup(column))]

    def save(self, path: Path) -> None:
        """The file is whole at every moment, since a run may be killed."""
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=1) + "\n")
        draft.replace(path)

    @staticmethod
    def load(paths: list[Path]) -> Results:
        """A later file's cells take the place of an earlier one's."""
        rows: dict[tuple[str, str], Row] = {}
        bytes_per_second = None
        for path in paths:
            saved = json.loads(path.read_text())
            if saved.get("version") != VERSION:
                raise SystemExit(f"{path} is not a results file of version {VERSION}")
            for row in saved["rows"]:
                cells = {column: Cell(**cell) for column, cell in row.pop("cells").items()}
                rows.setdefault((row["app"], row["size"]), Row(**row)).cells.update(cells)
            bytes_per_second = saved["bytes_per_second"] or bytes_per_second
        return Results(saved["device"], bytes_per_second, list(rows.values()))
