"""The results as Markdown."""

from __future__ import annotations

from collections.abc import Callable
from statistics import geometric_mean

from apps import group_of, hand_scheduled_ms, takes_f16
from results import COLUMNS, PEERS, TUNED, Cell, Results, Row

# The sets of workloads whose means are given apart.
SETS: dict[str, Callable[[Row], bool]] = {
    "`workloads`, without `f16`": lambda row: group_of(row.app) == "workloads" and not takes_f16(row.app),
    "`workloads`, with `f16`": lambda row: group_of(row.app) == "workloads" and takes_f16(row.app),
    "`more`, without `f16`": lambda row: group_of(row.app) == "more" and not takes_f16(row.app),
    "`more`, with `f16`": lambda row: group_of(row.app) == "more" and takes_f16(row.app),
    "`standard`": lambda row: group_of(row.app) == "standard",
    "`gradients`": lambda row: group_of(row.app) == "gradients",
    "All without `f16`": lambda row: not takes_f16(row.app),
    "All with `f16`": lambda row: takes_f16(row.app),
}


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


class Notes:
    """Why cells have no time, numbered for the foot of a table."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def cell(self, row: Row, column: str) -> str:
        cell = row.cells.get(column, Cell())
        if note := cell.missing or cell.wrong:
            self.notes.extend([note] if note not in self.notes else [])
            return f"{'wrong' if cell.wrong else 'none'} ({self.notes.index(note) + 1})"
        speedup = None if row.has_peers and column in PEERS else row.speedup(column)
        return figure(cell.ms) + (f" ({speedup:.2f}×)" if speedup else "")

    def foot(self) -> str:
        return "".join(f"{number}. {note}\n" for number, note in enumerate(self.notes, 1))


def table(results: Results) -> str:
    apps, workloads = results.only(lambda row: not row.has_peers), results.only(lambda row: row.has_peers)
    parts = [*beside_halide(apps), *beside_peers(workloads), means(workloads)]
    parts += [memory(workloads), beside_tuning(results)]
    return "\n".join(part for part in parts if part)


def heading(results: Results, baseline: str) -> str:
    floor = f"{figure(results.bytes_per_second / 1e9)} GB/s" if results.bytes_per_second else "an unknown rate"
    return (
        f"Milliseconds on {results.device}, and in brackets how many times as fast as {baseline}. "
        f"The floor is every input and output moved once at {floor}, the speed of a copy."
    )


def beside_halide(results: Results) -> list[str]:
    def summary(column: str) -> str:
        found = results.speedups(column)
        return f"{geometric_mean(found):.2f}× of {len(found)}" if found else ""

    if not (columns := results.columns):
        return []
    notes, lines = Notes(), [["App", "Size", *(COLUMNS[column] for column in columns), "Halide, by hand", "Floor"]]
    for row in results.rows:
        known = [figure(hand_scheduled_ms(row.app, row.size)), figure(results.floor_ms(row))]
        lines.append([row.app, row.size, *(notes.cell(row, column) for column in columns), *known])
    lines.append(["Geometric mean", "", *map(summary, columns), "", ""])
    text = heading(results, "Halide's hand-written schedule was on an H100")
    tuned = [max(found) for row in results.rows if (found := [it for each in TUNED if (it := row.speedup(each))])]
    if tuned:
        text += (
            f" After tuning, the better of Vulkan and CUDA is {geometric_mean(tuned):.2f}× by the geometric mean of "
            f"{len(tuned)}, and at least {min(tuned):.2f}×."
        )
    return [f"{text}\n", markdown(lines, names=2), notes.foot()]


def beside_peers(results: Results) -> list[str]:
    if not (columns := results.columns):
        return []
    notes, lines = Notes(), [["Workload", "Folder", *(COLUMNS[column] for column in columns), "Floor"]]
    for row in results.rows:
        cells = (notes.cell(row, column) for column in columns)
        lines.append([row.app, group_of(row.app), *cells, figure(results.floor_ms(row))])
    return [f"{heading(results, 'the faster peer')}\n", markdown(lines, names=2), notes.foot()]


def means(results: Results) -> str:
    def summary(chosen: Results, column: str) -> str:
        found = chosen.speedups(column)
        return f"{geometric_mean(found):.2f}× of {len(found)}; least {min(found):.2f}×" if found else ""

    if not (columns := [column for column in results.columns if column not in PEERS and results.speedups(column)]):
        return ""
    lines = [["Against the faster peer, by the geometric mean", *(COLUMNS[column] for column in columns)]]
    sets = {name: results.only(is_in) for name, is_in in SETS.items()}
    lines += [[name, *(summary(chosen, column) for column in columns)] for name, chosen in sets.items() if chosen.rows]
    return markdown(lines, names=1)


def memory(results: Results) -> str:
    def megabytes(row: Row, column: str) -> str:
        held = row.cells.get(column, Cell()).report.get("intermediate_bytes")
        return "" if held is None else f"{held / 1e6:.1f}"

    lines = [["Megabytes beside the inputs and outputs", *(COLUMNS[column] for column in results.columns)]]
    rows = [row for row in results.rows if group_of(row.app) == "gradients"]
    lines += [[row.app, *(megabytes(row, column) for column in results.columns)] for row in rows]
    return markdown(lines, names=1) if rows else ""


def beside_tuning(results: Results) -> str:
    lines = [["The automatic schedule's time over the tuned one's, on Vulkan", "Geometric mean", "Most"]]
    for group in dict.fromkeys(group_of(row.app) for row in results.rows):
        rows = [row for row in results.rows if group_of(row.app) == group]
        ratios = [(ms / tuned, row.app) for row in rows if (ms := row.ms("vulkan")) and (tuned := row.ms("tuned"))]
        if ratios:
            mean, (most, app) = geometric_mean(ratio for ratio, _ in ratios), max(ratios)
            lines.append([f"`{group}`", f"{mean:.2f} of {len(ratios)}", f"{most:.2f}, {app}"])
    return markdown(lines, names=1) if lines[1:] else ""
