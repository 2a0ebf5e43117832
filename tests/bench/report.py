"""The results of a benchmark: as a file, and as a Markdown table."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from apps import hand_scheduled_ms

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
}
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

    def speedup(self, column: str) -> float | None:
        """How many times as fast as Halide's hand-written schedule."""
        cell, halide = self.cells.get(column), hand_scheduled_ms(self.app, self.size)
        return halide / cell.ms if halide and cell and cell.ms and not cell.wrong else None


@dataclass
class Results:
    device: str
    bytes_per_second: float | None
    rows: list[Row]

    @property
    def columns(self) -> list[str]:
        return [column for column in COLUMNS if any(column in row.cells for row in self.rows)]

    def floor_ms(self, row: Row) -> float | None:
        """Every input and output moved once."""
        if not self.bytes_per_second or not row.output_bytes:
            return None
        return 1000 * (row.input_bytes + row.output_bytes) / self.bytes_per_second

    def speedups(self, column: str) -> list[float]:
        return [speedup for row in self.rows if (speedup := row.speedup(column))]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=1) + "\n")

    @staticmethod
    def load(paths: list[Path]) -> Results:
        """A later file's cells take the place of an earlier one's."""
        rows: dict[tuple[str, str], Row] = {}
        for path in paths:
            saved = json.loads(path.read_text())
            if saved.get("version") != VERSION:
                raise SystemExit(f"{path} is not a results file of version {VERSION}")
            for row in saved["rows"]:
                cells = {column: Cell(**cell) for column, cell in row.pop("cells").items()}
                rows.setdefault((row["app"], row["size"]), Row(**row)).cells.update(cells)
        return Results(saved["device"], saved["bytes_per_second"], list(rows.values()))


def figure(number: float | None) -> str:
    """Three significant digits, and no exponent."""
    if not number:
        return ""
    return f"{number:.{max(0, 2 - int(f'{number:.2e}'.split('e')[1]))}f}"


def markdown(lines: list[list[str]], names: int) -> str:
    """The first line is the heading, and the columns after the first `names` are numbers."""
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * width if index < names else "-" * (width - 1) + ":" for index, width in enumerate(widths)]
    padded = (
        [text.ljust(widths[index]) if index < names else text.rjust(widths[index]) for index, text in enumerate(line)]
        for line in [lines[0], rule, *lines[1:]]
    )
    return "".join(f"| {' | '.join(line)} |\n" for line in padded)


def table(results: Results) -> str:
    notes: list[str] = []

    def text(row: Row, column: str) -> str:
        cell = row.cells.get(column, Cell())
        if note := cell.missing or cell.wrong:
            notes.extend([note] if note not in notes else [])
            return f"{'wrong' if cell.wrong else 'none'} ({notes.index(note) + 1})"
        speedup = row.speedup(column)
        return figure(cell.ms) + (f" ({speedup:.2f}×)" if speedup else "")

    def summary(column: str) -> str:
        found = results.speedups(column)
        return f"{geometric_mean(found):.2f}× of {len(found)}" if found else ""

    columns = results.columns
    lines = [["App", "Size", *(COLUMNS[column] for column in columns), "Halide, by hand", "Floor"]]
    for row in results.rows:
        known = [figure(hand_scheduled_ms(row.app, row.size)), figure(results.floor_ms(row))]
        lines.append([row.app, row.size, *(text(row, column) for column in columns), *known])
    lines.append(["Geometric mean", "", *map(summary, columns), "", ""])
    floor = f"{figure(results.bytes_per_second / 1e9)} GB/s" if results.bytes_per_second else "an unknown rate"
    heading = (
        f"Milliseconds on {results.device}, and in brackets how many times as fast as Halide's hand-written schedule "
        f"was on an H100. The floor is every input and output moved once at {floor}, the speed of a copy."
    )
    tuned = [max(found) for row in results.rows if (found := [it for each in TUNED if (it := row.speedup(each))])]
    if tuned:
        heading += (
            f" After tuning, the better of Vulkan and CUDA is {geometric_mean(tuned):.2f}× by the geometric mean of "
            f"{len(tuned)}, and at least {min(tuned):.2f}×."
        )
    listed = "".join(f"{number}. {note}\n" for number, note in enumerate(notes, 1))
    return f"{heading}\n\n{markdown(lines, names=2)}" + (f"\n{listed}" if notes else "")
