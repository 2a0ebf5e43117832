"""Draws a pipeline's Funcs and what each reads, as SVG in the colours of the page around it."""

from __future__ import annotations

import itertools
import statistics
import unicodedata
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING

from ._interface import shape_text

if TYPE_CHECKING:
    from ._pipeline import Pipeline

MAX_NODES, MAX_BENDS, MAX_LABEL = 300, 5000, 32
# In pixels.
NODE_HEIGHT, BEND_HEIGHT, ROW_GAP, COLUMN_GAP, PADDING, CHARACTER, MARGIN = 42, 2, 14, 40, 12, 7.3, 2
COLOURS = {"input": "#2e9e6b", "table": "#c08a1e", "func": "#808080", "output": "#3d7fe0"}


@dataclass(eq=False)
class Node:
    """A Func, or with no role, a bend of an edge that passes a column."""

    column: int
    reads: list[Node] = field(default_factory=list)
    role: str = ""
    name: str = ""
    detail: str = ""
    y: float = 0

    @property
    def height(self) -> float:
        return NODE_HEIGHT if self.role else BEND_HEIGHT

    @property
    def width(self) -> float:
        return round(CHARACTER * max(cells(self.name), cells(self.detail))) + 2 * PADDING


def cells(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def shortened(text: str) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= MAX_LABEL else text[: MAX_LABEL - 1] + "…"


def in_columns(pipeline: Pipeline) -> list[list[Node]] | None:
    """Each Func just before its first reader, and edges only between neighbouring columns. `None` if it is too big."""
    funcs = pipeline._native.graph()
    depths = [0] * len(funcs)
    for at, (_, _, _, reads) in reversed(list(enumerate(funcs))):
        for read in reads:
            depths[read] = max(depths[read], depths[at] + 1)
    bends = sum(depths[read] - depths[at] for at, func in enumerate(funcs) for read in func[3])
    if len(funcs) > MAX_NODES or bends > MAX_BENDS:
        return None
    ports = {port.name: f"{port.dtype} {shape_text(port.shape)}" for port in pipeline.inputs + pipeline.outputs}
    columns: list[list[Node]] = [[] for _ in range(max(depths) + 1)]
    # For each Func: its node, and then the bends that carry its value on.
    trails: list[list[Node]] = []
    for (name, role, types, reads), depth in zip(funcs, depths, strict=True):
        detail = ports.get(name, types) if role in ("input", "output") else types
        node = Node(len(columns) - 1 - depth, [], role, shortened(name), shortened(detail))
        for trail in (trails[read] for read in dict.fromkeys(reads)):
            while trail[-1].column < node.column - 1:
                trail.append(Node(trail[-1].column + 1, [trail[-1]]))
                columns[trail[-1].column].append(trail[-1])
            node.reads.append(trail[node.column - 1 - trail[0].column])
        trails.append([node])
        columns[node.column].append(node)
    return columns


def place(column: list[Node]) -> None:
    """Puts each node level with what it reads, as far as its neighbours allow."""
    wanted = {node: statistics.fmean(read.y for read in node.reads) for node in column if node.reads}
    floor = min(wanted.values(), default=0) - NODE_HEIGHT
    for node in sorted(wanted, key=wanted.__getitem__) + [node for node in column if not node.reads]:
        node.y = max(wanted.get(node, floor), floor + node.height / 2)
        floor = node.y + node.height / 2 + ROW_GAP
    shift = statistics.fmean(node.y - y for node, y in wanted.items()) if wanted else 0
    for node in column:
        node.y -= shift


def svg(pipeline: Pipeline) -> str | None:
    if not (columns := in_columns(pipeline)):
        return None
    for column in columns:
        place(column)
    widths = [max(node.width for node in column) for column in columns]
    lefts = list(itertools.accumulate((width + COLUMN_GAP for width in widths), initial=0.0))
    nodes = [node for column in columns for node in column]
    edges, boxes = [], []
    for node in nodes:
        left, width, y = lefts[node.column], widths[node.column], node.y
        for read in node.reads:
            start, middle = left - COLUMN_GAP, left - COLUMN_GAP / 2
            end = "m-5 -3.5l5 3.5l-5 3.5" if node.role else f"h{width:.0f}"
            edges.append(
                f"M{start:.0f} {read.y:.0f}C{middle:.0f} {read.y:.0f} {middle - 6:.0f} {y:.0f}"
                f" {left - 6:.0f} {y:.0f}h6{end}"
            )
        if node.role:
            colour, centre = COLOURS[node.role], left + width / 2
            boxes.append(
                f'<rect x="{left:.0f}" y="{y - NODE_HEIGHT / 2:.0f}" width="{width:.0f}" height="{NODE_HEIGHT}" rx="6"'
                f' fill="{colour}" fill-opacity="0.13" stroke="{colour}"/>'
                f'<text x="{centre:.0f}" y="{y - 3:.0f}" font-weight="bold">{escape(node.name)}</text>'
                f'<text x="{centre:.0f}" y="{y + 12:.0f}" opacity="0.7">{escape(node.detail)}</text>'
            )
    top = min(node.y - node.height / 2 for node in nodes) - MARGIN
    height = max(node.y + node.height / 2 for node in nodes) + MARGIN - top
    width = lefts[-1] - COLUMN_GAP + 2 * MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" style="max-width:none"'
        f' viewBox="{-MARGIN} {top:.0f} {width:.0f} {height:.0f}" role="img" aria-label="The pipeline\'s graph"'
        ' font-family="monospace" font-size="12" text-anchor="middle" fill="currentColor">'
        f'<path d="{"".join(edges)}" fill="none" stroke="#888" stroke-width="1.2"/>{"".join(boxes)}</svg>'
    )


def html(pipeline: Pipeline) -> str:
    picture = svg(pipeline) or f"<code>{escape(repr(pipeline))}</code><p>Its graph is too large to draw.</p>"
    params = [
        f"{param}, from {param.range[0]} to {param.range[1]}" if param.range else str(param)
        for param in pipeline.params
    ]
    lines = "".join(f"<div>{escape(param)}</div>" for param in params)
    return (
        f'<div style="overflow:auto;max-height:36em;padding:4px 0">{picture}</div>'
        f'<div style="font:12px/1.6 monospace;margin-top:4px">{lines}</div>'
    )
