"""The CPU's results as Markdown: a line for each row of the benchmark, and then the figures behind them."""

from __future__ import annotations

from statistics import geometric_mean

from cpu_jobs import CPU_PEERS
from report import figure, markdown
from results import Cell, Results, Row

FIRST_SIZE = {"W": "1024", "H": "1024"}
TITLES = {
    "cpu": "Tintype",
    "one_thread": "One thread",
    "halide": "Halide",
    "numpy": "NumPy and SciPy",
    "vulkan": "Software Vulkan",
    "wasm": "wasm",
}
# Each row that is a ratio of two columns' times: what it says, its numerator and its denominator.
RATIOS = {
    "halide": ("Speed, against Halide with Adams2019", "halide", "cpu"),
    "numpy": ("Speed, against NumPy and SciPy", "numpy", "cpu"),
    "vulkan": ("Speed, against software Vulkan", "vulkan", "cpu"),
    "scaling": ("Speed of all cores, against one", "one_thread", "cpu"),
    "wasm": ("Speed of wasm, against one native thread", "one_thread", "wasm"),
}
ROWS = ("halide", "numpy", "vulkan", "scaling", "first", "wasm", "memory")


def ms(row: Row, column: str) -> float | None:
    """A peer's time counts even if its floats are less exact than the case allows."""
    return row.cells.get(column, Cell()).ms if column in CPU_PEERS else row.ms(column)


def ratio(row: Row, above: str, below: str) -> float | None:
    numerator, denominator = ms(row, above), ms(row, below)
    return numerator / denominator if numerator and denominator else None


def ratio_row(results: Results, name: str) -> tuple[list[str], str]:
    """Its line of the summary, and its table."""
    title, above, below = RATIOS[name]
    rows = [row for row in results.rows if above in row.cells and below in row.cells]
    rows = [row for row in rows if name != "scaling" or row.size != "usual"]
    lines = [["Pipeline", f"{TITLES[below]}, ms", f"{TITLES[above]}, ms", "Ratio"]]
    for row in sorted(rows, key=lambda row: ratio(row, above, below) or 0):
        lines.append([row.app, figure(ms(row, below)), figure(ms(row, above)), figure(ratio(row, above, below))])
        if name == "scaling":
            lines[-1].append(figure(results.floor_ms(row)))
    if name == "scaling":
        lines[0].append("A copy of as many bytes, ms")
    found = [(each, row.app) for row in rows if (each := ratio(row, above, below))]
    if not found:
        return [title, "not measured"], ""
    mean, (least, app) = geometric_mean(each for each, _ in found), min(found)
    summary = f"{figure(mean)}× by the geometric mean of {len(found)} of {len(rows)}; least {figure(least)}×, {app}"
    return [title, summary], f"## {title}\n\n{markdown(lines, names=1)}"


def first_row(results: Results) -> tuple[list[str], str]:
    title = "From text to the first result, unsharp"
    for row in results.rows:
        if row.size == "first" and (ours := ms(row, "process")) and (run_ms := ms(row, "halide")):
            report = row.cells["halide"].report
            theirs = 1000 * report["compile_seconds"] + run_ms
            text = (
                f"## {title}\n\nTintype's time is a whole `tintype run`, with its .npy files. Halide's is one run, and "
                f"the CPU time of scheduling and compiling when its library was built, on {report['compiled_on']}.\n"
            )
            return [title, f"{figure(ours)} ms, {figure(ours / theirs)} of Halide's {figure(theirs)} ms"], text
    return [title, "not measured"], ""


def memory_row(results: Results) -> tuple[list[str], str]:
    title = "Peak memory, beyond the input, the output and the program"
    peaks = {(it.app, it.size): it.cells.get("process", Cell()).report.get("peak_bytes") for it in results.rows}
    lines, excess = [["Pipeline", "Peak, MB", "Input and output, MB", "With next to no data, MB", "The rest, MB"]], []
    for row in results.rows:
        if row.size == "large" and (peak := peaks[row.app, "large"]) and (idle := peaks.get((row.app, "small"))):
            data = row.input_bytes + row.output_bytes
            excess.append(f"{row.app} {(peak - data - idle) / 1e6:.1f} MB")
            lines.append([row.app, *(f"{each / 1e6:.1f}" for each in (peak, data, idle, peak - data - idle))])
    if not excess:
        return [title, "not measured"], ""
    return [title, ", ".join(excess)], f"## {title}\n\nOf a whole `tintype run`.\n\n{markdown(lines, names=1)}"


def notes(results: Results) -> str:
    found: dict[str, list[str]] = {}
    for row in results.rows:
        for column, cell in row.cells.items():
            if note := cell.missing or cell.wrong:
                found.setdefault(f"`{column}`: {note}", []).append(row.app)
    lines = "".join(f"- {', '.join(dict.fromkeys(apps))}, {note}\n" for note, apps in found.items())
    return lines and f"## Missing or different\n\n{lines}"


def tables(results: Results, rows: list[str]) -> str:
    others = {"first": first_row, "memory": memory_row}
    parts = [others[name](results) if name in others else ratio_row(results, name) for name in rows]
    reports = [cell.report for row in results.rows for cell in row.cells.values()]
    ours = next((f" Tintype has {it['driver']}." for it in reports if it.get("backend") == "cpu"), "")
    sets = " and ".join(sorted({it["instructions"] for it in reports if "instructions" in it}))
    heading = f"On {results.device}.{ours}{sets and f' Halide has {sets}.'}\n"
    summary = markdown([["Row", "Result"], *(line for line, _ in parts)], names=2)
    return "\n".join(filter(None, [heading, summary, *(text for _, text in parts), notes(results)]))
