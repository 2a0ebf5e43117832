"""The results as an SVG: a line of marks for each app and size, on a logarithmic scale of speed."""

from __future__ import annotations

from html import escape
from math import ceil, floor, log2
from statistics import geometric_mean

from apps import group_of
from results import COLUMNS, Results, Row

WIDTH, LEFT, RIGHT, TOP, LINE = 1040, 230, 24, 100, 19
# Anything slower is drawn at the edge, so that one disaster leaves room for the rest.
MIN_POWER = -4
INK, FAINT, RULE, BAND = "#1c1e21", "#62666d", "#dcdee2", "#f4f5f7"
# Tintype's are filled and the others hollow. Each has its own shape, for those who can't tell the colours apart.
MARKS = {
    "vulkan": '<circle r="4.6" fill="#0b62c4"/>',
    "webgpu": '<path d="M0-5 5 0 0 5-5 0z" fill="#56b4e9"/>',
    "cuda": '<rect x="-3.6" y="-3.6" width="7.2" height="7.2" fill="#00926a"/>',
    "tuned": '<path d="M0-5.5V5.5M-5.5 0H5.5" stroke="#0b2f6b" stroke-width="2.6"/>',
    "tuned_cuda": '<path d="M0 5 4.8-3.8-4.8-3.8z" fill="#005c43"/>',
    "naive": '<path d="M-3-3 3 3M3-3-3 3" stroke="#8b9098" stroke-width="1.5"/>',
    "anderson": '<circle r="3.8" fill="none" stroke="#d55e00" stroke-width="1.6"/>',
    "torch": '<path d="M0-4.2 4.2 3.4-4.2 3.4z" fill="none" stroke="#b0509a" stroke-width="1.6"/>',
    "jax": '<rect x="-3.4" y="-3.4" width="6.8" height="6.8" fill="none" stroke="#b07800" stroke-width="1.6"/>',
    "cupy": '<path d="M0-4.4 4.4 0 0 4.4-4.4 0z" fill="none" stroke="#5c7a00" stroke-width="1.6"/>',
}


def label(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" {style}>{escape(text)}</text>'


def mark(column: str, x: float, y: float) -> str:
    return f'<g transform="translate({x:.1f} {y:.1f})">{MARKS[column]}</g>'


def detail(row: Row) -> str:
    return group_of(row.app) if row.has_peers else row.size


def charts(results: Results) -> dict[str, str]:
    """By the names of their files."""
    apps = results.only(lambda row: not row.has_peers and bool(row.baseline_ms()))
    return {
        "chart.svg": chart(apps, "Speed beside Halide's hand-written schedules", "Halide"),
        "peers.svg": chart(results.only(lambda row: row.has_peers), "Speed beside PyTorch and JAX", "Faster peer"),
    }


def chart(results: Results, title: str, baseline: str) -> str:
    columns = [column for column in results.columns if results.speedups(column)]
    lines = [(row.app, detail(row), {column: row.speedup(column) for column in columns}) for row in results.rows]
    lines.append(("Geometric mean", "", {column: geometric_mean(results.speedups(column)) for column in columns}))
    powers = [log2(speedup) for column in columns for speedup in results.speedups(column)]
    least, most = max(MIN_POWER, floor(min([-1, *powers]))), ceil(max([1, *powers]))
    bottom = TOP + LINE * len(lines)

    def place(power: float) -> float:
        return LEFT + (max(power, least) - least) / (most - least) * (WIDTH - LEFT - RIGHT)

    parts = [
        f'<rect width="{WIDTH}" height="{bottom + 16}" fill="#fff"/>',
        label(16, 20, title, 'font-size="16" font-weight="600"'),
        label(16, 40, f"Measured on {results.device}. Further right is faster.", f'fill="{FAINT}"'),
    ]
    x = 21.0
    for column in columns:
        parts += [mark(column, x, 64), label(x + 10, 64, COLUMNS[column])]
        x += 52 + 5.6 * len(COLUMNS[column])
    apps = list(dict.fromkeys(app for app, _, _ in lines))
    for index, (app, size, _) in enumerate(lines):
        y = TOP + LINE * (index + 0.5)
        if apps.index(app) % 2 == 0:
            parts.append(f'<rect x="8" y="{y - LINE / 2}" width="{WIDTH - 16}" height="{LINE}" fill="{BAND}"/>')
        if index == 0 or lines[index - 1][0] != app:
            parts.append(label(16, y, app, "" if size else 'font-weight="600"'))
        parts.append(label(LEFT - 12, y, size, f'text-anchor="end" fill="{FAINT}"'))
    for power in range(least, most + 1):
        x, colour = place(power), INK if power == 0 else RULE
        text = baseline if power == 0 else f"{2**power}×" if power > 0 else f"1/{2**-power}"
        text = f"≤ {text}" if power == MIN_POWER else text
        parts.append(f'<path d="M{x:.1f} {TOP}V{bottom}" stroke="{colour}"/>')
        parts.append(label(x, TOP - 10, text, f'text-anchor="middle" fill="{INK if power == 0 else FAINT}"'))
    for index, (_, _, speedups) in enumerate(lines):
        y = TOP + LINE * (index + 0.5)
        parts += [mark(column, place(log2(speedup)), y) for column, speedup in reversed(speedups.items()) if speedup]
    style = f'font-family="Inter, Helvetica, Arial, sans-serif" font-size="12" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 16}" {style}>'
    return "\n".join([opening, *parts, "</svg>\n"])
