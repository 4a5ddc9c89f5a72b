"""A table with a column of intervals: the form of the forest plot and of its relatives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metagrove.report.figures.axis import Axis, foot
from metagrove.report.figures.canvas import Canvas, Page, rectangle
from metagrove.report.figures.intervals import POINTS, arrowheads, diamond, dots, whiskers
from metagrove.report.figures.style import (
    DASHED,
    INK,
    MARGIN,
    MUTED,
    ORANGE,
    PAGE_HEIGHT,
    TINT,
    WHITE,
    WIDTH,
)
from metagrove.report.figures.text import line_height, text_width, wrap
from metagrove.report.scale import Scale

NOTHING = (math.nan, math.nan, math.nan)
_GAP, _LEAST_PLOT, _LEAST_LABEL, _WIDEST_TEXT = 7.0, 120.0, 84.0, 72.0
_NOTES = 240.0
# The space that each kind of row has beside its lines of text.
_SPACING = {"effect": 0.8, "point": 3, "summary": 4, "prediction": 2, "heading": 7, "note": 1}


@dataclass(frozen=True)
class Column:
    header: str
    group: str = ""  # a header over it and its neighbours
    after: bool = False  # the plot
    text: bool = False  # aligned left, and wrapped


@dataclass(frozen=True)
class Row:
    """A "block" stands for many unlabelled effects, and has an array for each of its values."""

    kind: Literal["effect", "point", "summary", "prediction", "heading", "note", "block"]
    label: str
    cells: Sequence[str] = ()
    values: Any = NOTHING  # the estimate and its bounds, on the reader's scale
    size: float = 4.0  # of its square, or a block's height
    color: str = INK
    hollow: bool = False


@dataclass(frozen=True)
class Part:
    """Rows over one axis."""

    rows: Sequence[Row]
    axis: Axis
    reference: Any = NOTHING  # an estimate, drawn as a dashed line, and any bounds as a band
    favours: Sequence[str] = ()  # what lower and what higher values favour
    notes: Sequence[str] = ()  # beside the axis


@dataclass(frozen=True)
class _Layout:
    title: str
    columns: Sequence[Column]
    width: float
    label: float  # its width
    spans: list[tuple[float, float]]  # of the columns
    plot: tuple[float, float]
    headers: list[list[str]] = field(default_factory=list)
    groups: list[tuple[float, float, list[str]]] = field(default_factory=list)

    @property
    def top(self) -> float:
        over = max((len(lines) for _, _, lines in self.groups), default=0)
        return self.header_height + over * line_height() + 3 * bool(over) + 4

    @property
    def header_height(self) -> float:
        return max(map(len, [[""], *self.headers])) * line_height() + 3


@dataclass(frozen=True)
class _Line:
    row: Row
    label: list[str]
    cells: list[list[str]]
    height: float


def fitted_axis(scale: Scale, rows: Sequence[Row], title: str = "", sides: bool = False) -> Axis:
    """For all summaries and most effects. `sides` keeps room on both sides of the null."""
    axis = Axis.of(scale, title)
    single = [np.reshape(row.values, (3, -1)) for row in rows if row.kind in ("effect", "block")]
    others = [np.reshape(row.values, (3, 1)) for row in rows if row.kind not in ("effect", "block")]
    centres = [values[0, 0] for values in others]
    if single and np.isfinite(estimates := np.hstack(single)[0]).any():
        centres += [*axis.bulk(estimates)]
    axis = axis.around(centres, *np.hstack(single + others)[1:])
    # A forest plot always shows where two groups do not differ. A raw mean may lie far from zero.
    always = single and not (scale.record.groups == 1 and scale.record.scale.kind == "plain")
    axis = axis.with_near_null(math.inf) if always else axis.with_near_null()
    if sides and not math.isnan(axis.null):
        low, high = axis.spaced([axis.low, axis.high])
        axis = axis.over(axis.unspaced([low, high, -0.45 * low, -0.45 * high]), 0)
    return axis


def table_pages(
    title: str, columns: Sequence[Column], parts: Sequence[Part], paged: bool = True
) -> list[Page]:
    """`title` heads the labels. A column that is empty in every row is left out."""
    rows = [row for part in parts for row in part.rows]
    layout = _lay_out(title, columns, rows, any(part.notes for part in parts))
    lines = [[_line(row, layout, len(rows)) for row in part.rows] for part in parts]
    bare = [replace(part, rows=()) for part in parts]
    pieces = list(zip(bare, lines, strict=True))
    return [
        partial(_draw, layout, page) for page in (_paged(pieces, layout) if paged else [pieces])
    ]


def _lay_out(title: str, columns: Sequence[Column], rows: Sequence[Row], noted: bool) -> _Layout:
    widths = []
    for at, column in enumerate(columns):
        cells = [(row.cells[at], row.kind == "summary") for row in rows if row.cells]
        needed = max((text_width(cell, bold=bold) for cell, bold in cells), default=0)
        word = max((text_width(word, bold=True) for word in column.header.split()), default=0)
        most = _WIDEST_TEXT if column.text else 160
        widths.append(needed and min(max(needed, word) + 0.5, most))
    labelled = [row for row in rows if row.kind not in ("heading", "note")]
    longest = max(
        (text_width(row.label, bold=row.kind == "summary") for row in labelled), default=0
    )
    taken = 2 * MARGIN + sum(width + _GAP for width in widths if width) + _GAP + 6
    spare = WIDTH - taken
    label = max(longest, text_width(title, bold=True)) + 0.5
    label = min(label, max(spare - _LEAST_PLOT, _LEAST_LABEL), max(0.56 * spare, _LEAST_LABEL))
    if noted:  # they stand under the columns before the plot
        before = sum(
            w + _GAP for w, each in zip(widths, columns, strict=True) if w and not each.after
        )
        label = max(label, min(_NOTES - before, spare - 1.3 * _LEAST_PLOT))
    plot = max(spare - label, _LEAST_PLOT)

    spans, x, start = [], MARGIN + label, 0.0
    for column, width in zip(columns, widths, strict=True):
        if column.after and not start:
            start, x = x + _GAP + 3, x + _GAP + 6 + plot
        x += _GAP * bool(width)
        spans.append((x, x + width))
        x += width
    shown = [(column, span) for column, span in zip(columns, spans, strict=True) if np.ptp(span)]
    groups = []
    for group, members in groupby(shown, key=lambda pair: pair[0].group):
        ends = [end for _, span in members for end in span]
        if group:
            groups.append((ends[0], ends[-1], wrap(group, ends[-1] - ends[0] + 4, 5, bold=True)))
    headers = [
        wrap(column.header, width, 3, bold=True) if width else []
        for column, width in zip(columns, widths, strict=True)
    ]
    return _Layout(title, columns, x + MARGIN, label, spans, (start, start + plot), headers, groups)


def _line(row: Row, layout: _Layout, rows: int) -> _Line:
    if row.kind in ("heading", "note"):
        room = layout.width - 3 * MARGIN if row.kind == "heading" else layout.plot[0] - 2 * MARGIN
        label = wrap(row.label, room, 5, bold=row.kind == "heading")
    else:
        # Hundreds of very long labels keep to a line each, or the plot would fill ten pages.
        most = 4 if row.kind != "effect" else 1 if rows > 100 and len(row.label) > 64 else 3
        label = wrap(row.label, layout.label, most, bold=row.kind == "summary")
    cells = [
        wrap(cell, right - left, 3) if column.text and cell else [cell]
        for cell, column, (left, right) in zip(
            row.cells, layout.columns, layout.spans, strict=False
        )
    ]
    count = max(map(len, [label, *cells]))
    if row.kind == "block":
        return _Line(row, label, cells, max(row.size, count * line_height()) + 6)
    spacing = max(_SPACING[row.kind], 3 * (count > 1), (rows < 30) * 2.5 * (row.kind == "effect"))
    return _Line(row, label, cells, count * line_height() + spacing)


Pieces = list[tuple[Part, list[_Line]]]


def _foot(part: Part, layout: _Layout) -> float:
    favours = max(map(len, _favours(part, layout)), default=0) * line_height()
    notes = len(_notes(part, layout)) * line_height() + 4
    return 2 + max(foot(part.axis.title, np.ptp(layout.plot)) + favours, notes)


def _notes(part: Part, layout: _Layout) -> list[str]:
    return [line for note in part.notes for line in wrap(note, layout.plot[0] - 24, 5)]


def _null(part: Part, layout: _Layout) -> float:
    return float(layout.plot[0] + np.ptp(layout.plot) * part.axis.fraction(part.axis.null))


def _favours(part: Part, layout: _Layout) -> list[list[str]]:
    if not part.favours or math.isnan(part.axis.null):
        return []
    at, (left, right) = _null(part, layout), part.favours
    before, after = at - layout.plot[0] + 12, min(layout.width - at - 2 * MARGIN - 4, 150)
    return [wrap(f"← Favours {left}", before, 5), wrap(f"Favours {right}\u00a0→", after, 5)]


def _paged(pieces: Pieces, layout: _Layout) -> list[Pieces]:
    """Pages of like length. One that starts within a group repeats the group's heading."""
    total = sum(line.height for _, lines in pieces for line in lines)
    feet = [_foot(part, layout) for part, _ in pieces]
    total += sum(feet[:-1])
    count = math.ceil(total / (PAGE_HEIGHT - layout.top - feet[-1]))
    pages: list[Pieces] = [[]]
    used = 0.0
    for (part, lines), below in zip(pieces, feet, strict=True):
        kept: list[_Line] = []
        heading = None
        for line in lines:
            kind = line.row.kind
            may_break = kind in ("heading", "effect", "point") and kept[-1:] != [heading]
            early = 40 * (kind == "heading")  # rather than leave a group's first rows behind
            if may_break and len(pages) < count and used + early > total * len(pages) / count:
                pages[-1] += [(replace(part, notes=()), kept)] * bool(kept)
                pages.append([])
                kept = [heading] if heading and kind != "heading" else []
            heading = line if kind == "heading" else heading
            kept.append(line)
            used += line.height
        pages[-1].append((part, kept))
        used += below
    return pages


def _draw(layout: _Layout, pieces: Pieces, ax: Axes | None = None) -> Figure:
    heights = [sum(line.height for line in lines) + 3 for _, lines in pieces]
    feet = [_foot(part, layout) for part, _ in pieces]
    canvas = Canvas(layout.top + sum(heights) + sum(feet), layout.width, ax)
    _draw_header(canvas, layout)
    top = layout.top
    for (part, lines), height, below in zip(pieces, heights, feet, strict=True):
        edges = top + 2 + np.cumsum([0, *(line.height for line in lines)])
        for line, start in zip(lines, edges, strict=False):
            _draw_text(canvas, layout, line, start)
        bottom = top + height + 2
        # The first Axes reach over the header, so that a user's title comes above it.
        upper = 0 if top == layout.top else top
        panel = canvas.strip(layout.plot[0], upper, layout.plot[1], bottom)
        part.axis.apply(panel, "x", np.ptp(layout.plot), canvas.zoom)
        _draw_guides(panel, part, lines, edges, bottom)
        _draw_marks(panel, lines, edges, canvas.zoom)
        y = bottom + foot(part.axis.title, np.ptp(layout.plot)) - 2
        for text, side in zip(_favours(part, layout), (-1, 1), strict=False):
            middle, x = y + len(text) * line_height() / 2, _null(part, layout) + 5 * side
            canvas.text(x, middle, text, "right" if side < 0 else "left", along=panel, color=MUTED)
        notes = _notes(part, layout)
        canvas.text(MARGIN, bottom + len(notes) * line_height() / 2, notes, color=MUTED)
        top += height + below
    return canvas.figure


def _draw_header(canvas: Canvas, layout: _Layout) -> None:
    def above(lines: list[str], level: float) -> float:
        return level - 2 - len(lines) * line_height() / 2

    canvas.text(MARGIN, above([""], layout.top), layout.title, bold=True)
    for column, (left, right), lines in zip(
        layout.columns, layout.spans, layout.headers, strict=True
    ):
        x, y = left if column.text else right, above(lines, layout.top)
        canvas.text(x, y, lines, "left" if column.text else "right", bold=True)
    level = layout.top - layout.header_height - 1
    for left, right, lines in layout.groups:
        canvas.text((left + right) / 2, above(lines, level + 1), lines, "center", bold=True)
    canvas.lines([[(left, level), (right, level)] for left, right, _ in layout.groups])
    canvas.lines([[(MARGIN, layout.top), (layout.width - MARGIN, layout.top)]], MUTED)


def _draw_text(canvas: Canvas, layout: _Layout, line: _Line, top: float) -> None:
    kind, y = line.row.kind, top + line.height / 2
    if kind == "heading":
        band = rectangle(MARGIN - 2, top + 3, layout.width - MARGIN + 2, top + line.height - 1)
        canvas.shapes([band], TINT)
        y += 1
    bold, color = kind in ("heading", "summary"), MUTED if kind in ("note", "block") else INK
    canvas.text(MARGIN, y, line.label, bold=bold, color=color)
    for cell, column, (left, right) in zip(line.cells, layout.columns, layout.spans, strict=False):
        x = left if column.text else right
        canvas.text(x, y, cell, "left" if column.text else "right", bold=bold)


def _draw_guides(ax: Axes, part: Part, lines: list[_Line], edges: Any, bottom: float) -> None:
    """They pass behind no heading, whose text may reach across the plot."""
    headings = [at for at, line in enumerate(lines) if line.row.kind == "heading"]
    starts = np.array([edges[0] - 2, *(edges[at + 1] - 1 for at in headings)])
    ends = np.array([*(edges[at] + 3 for at in headings), bottom])
    starts, ends = starts[ends - starts > 6], ends[ends - starts > 6]
    estimate, low, high = part.reference
    if low < high:
        ax.fill(
            [low, low, high, high],
            [starts[0], bottom, bottom, starts[0]],
            color=TINT,
            lw=0,
            zorder=0.6,
        )
    for x, style in ((part.axis.null, "solid"), (estimate, DASHED)):
        if part.axis.low <= x <= part.axis.high:
            ax.vlines([x] * len(ends), starts, ends, MUTED, ls=style, lw=0.5, zorder=1)


def _draw_marks(ax: Axes, lines: list[_Line], edges: Any, zoom: float) -> None:
    squares: dict[tuple[str, bool], list[tuple[float, ...]]] = {}
    for line, top in zip(lines, edges, strict=False):
        row, y = line.row, top + line.height / 2
        if row.kind in ("effect", "point"):
            squares.setdefault((row.color, row.hollow), []).append((y, row.size, *row.values))
        elif row.kind == "summary" and not math.isnan(row.values[0]):
            diamond(ax, y, row.values, row.color, row.hollow)
        elif row.kind == "prediction":
            whiskers(ax, [y], row.values[1:2], row.values[2:], ORANGE, lw=2.4)
        elif row.kind == "block":
            estimate, low, high = row.values
            down = np.linspace(top + 4, top + line.height - 4, len(estimate) + 2)[1:-1]
            width = min(max(0.5 * row.size / len(down), 0.15), 0.6)
            left, right = np.clip([low, high], *ax.get_xlim())
            ax.hlines(down, left, right, "#97a1ad", lw=width)
            dots(ax, estimate, down, 2.8 * zoom, INK)
    for (color, hollow), members in squares.items():
        y, size, estimate, low, high = np.array(members).T
        whiskers(ax, y, low, high, color)
        inside = arrowheads(ax, estimate, y, color)
        at = estimate[inside], y[inside]
        style: dict[str, Any] = {"fc": WHITE if hollow else color, "lw": 0.8 * hollow, "zorder": 2}
        if color == INK and not hollow:  # the interval of a large study stays visible within
            style |= {"fc": "#6f9cc4", "zorder": 1.5}
            ax.plot(*at, marker="|", ms=2.5 * zoom, mec=INK, mew=0.6, **POINTS)
        ax.scatter(*at, (size[inside] * zoom) ** 2, marker="s", ec=color, clip_on=False, **style)
