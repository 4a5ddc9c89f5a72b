"""Axes, and the marks that several figures place on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from metagrove.report.figures.drawing import (
    BLUE,
    FAINT,
    INK,
    MARGIN,
    MUTED,
    WHITE,
    Drawing,
    Point,
)
from metagrove.report.figures.fonts import SMALL, line_height, text_width, wrap
from metagrove.report.scale import Scale
from metagrove.report.words import capital, plain

Ticks = list[tuple[float, str]]
Z95 = 1.959964


@dataclass(frozen=True)
class Axis:
    """Values from `low` to `high`, placed from `start` to `end` in points."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: Any) -> Any:
        inside = np.minimum(np.maximum(value, self.low), self.high)
        return self.start + (inside - self.low) / (self.high - self.low) * (self.end - self.start)

    def holds(self, value: Any) -> Any:
        return (value >= self.low) & (value <= self.high)

    def ticks(self, whole: bool = False, grouped: bool = True) -> Ticks:
        """Round values, as many as leave room between their labels."""
        for most in range(max(2, int(abs(self.end - self.start) / 20)), 0, -1):
            locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2)
            values = [v for v in locator.tick_values(self.low, self.high) if self.holds(v)]
            values = [v if abs(v) > 1e-9 * (self.high - self.low) else 0.0 for v in values]
            labels = _aligned(values)
            ticks = [
                (value, label if grouped else label.replace(",", ""))
                for value, label in zip(values, labels, strict=True)
            ]
            if self.end < self.start or self.roomy(ticks):
                break
        return ticks

    def roomy(self, ticks: Ticks) -> bool:
        return all(
            abs(self(a) - self(b)) > text_width(first + second, SMALL) / 2 + 6
            for (a, first), (b, second) in pairwise(sorted(ticks))
        )


def _aligned(values: list[float]) -> list[str]:
    """Labels with the same number of decimals."""
    labels = [plain(value) for value in values]
    if any("e" in label for label in labels):
        return labels
    decimals = max((len(label.partition(".")[2]) for label in labels), default=0)
    return [f"{value:,.{decimals}f}".replace("-", "−") for value in values]


def limits(values: Iterable[float | None], pad: float = 0.05) -> tuple[float, float]:
    known = [value for value in values if value is not None and np.isfinite(value)] or [0.0]
    low, high = min(known), max(known)
    flat = high - low <= 1e-9 * max(abs(low), abs(high), 1e-3)
    room = (abs(high) / 2 or 1.0) if flat else pad * (high - low)
    return low - room, high + room


def bulk(values: ArrayLike) -> list[float]:
    """The range without wild values, which would squeeze all others into a corner."""
    data = np.asarray(values, dtype=float)
    lower, upper = np.quantile(data, [0.1, 0.9])
    reach = 1.5 * (upper - lower) or np.inf
    kept = data[(data >= lower - reach) & (data <= upper + reach)]
    if np.ptp(data) <= 2.5 * np.ptp(kept):
        kept = data
    return [kept.min(), kept.max()]


def bottom_axis(
    drawing: Drawing, axis: Axis, y: float, title: str, ticks: Ticks | None = None
) -> float:
    """Returns the level below it."""
    ticks = axis.ticks() if ticks is None else ticks
    marks = [[(axis(value), y), (axis(value), y + 2.5)] for value, _ in ticks]
    drawing.lines([[(axis.start, y), (axis.end, y)], *marks], MUTED)
    for value, label in ticks:
        x = min(axis(value), drawing.width - 1 - text_width(label, SMALL) / 2)
        drawing.text(x, y + 8.5, label, "middle", size=SMALL, color=MUTED)
    lines = wrap(title, axis.end - axis.start + 2 * MARGIN, 3)
    height = len(lines) * line_height()
    drawing.text((axis.start + axis.end) / 2, y + 14.5 + height / 2, lines, "middle")
    return y + 14.5 + height + MARGIN


def effect_axis(drawing: Drawing, axis: Axis, y: float, scale: Scale) -> float:
    """The scale of the analysis and, under it, the one that readers know."""
    y = bottom_axis(drawing, axis, y, scale.title)
    ticks = _familiar_ticks(axis, scale) if scale.back_name else []
    if len(ticks) < 2:
        return y
    return bottom_axis(drawing, axis, y + 3, capital(scale.back_name), ticks)


def _familiar_ticks(axis: Axis, scale: Scale) -> Ticks:
    """The fullest series of round back-transformed values that has room on the axis."""
    grid = np.linspace(axis.low, axis.high, 400)
    familiar = np.array([scale.back(value) for value in grid], dtype=float).clip(-1e12, 1e12)
    low, high = familiar[0], familiar[-1]
    series: list[Any] = [
        MaxNLocator(most, steps=[1, 2, 5]).tick_values(low, high) for most in range(2, 9)
    ]
    series = [values for values in series if high < 8 * low or low <= 0 or high < 1]
    if low > 0:
        for step, leads in ((4, [1]), (2, [1]), (1, [1]), (1, [1, 3]), (1, [1, 2, 5])):
            series.append(np.outer(10.0 ** np.arange(-8, 9, step), leads).ravel())
    if high <= 1:  # a correlation or a proportion crowds at its ends
        series += [
            [-0.9, -0.5, 0, 0.5, 0.9],
            [-0.99, -0.9, 0, 0.9, 0.99],
            [0.01, 0.1, 0.5, 0.9, 0.99],
        ]
    options = [
        [
            (float(np.interp(value, familiar, grid)), plain(round(value, 10)))
            for value in values
            if low < value < high
        ]
        for values in series
    ]
    return max(filter(axis.roomy, options), key=len, default=[])


def left_axis(
    drawing: Drawing, axis: Axis, x: float, title: str, ticks: Ticks | None = None, grid: float = 0
) -> None:
    """With `grid`, faint lines run from the ticks to that position."""
    ticks = axis.ticks() if ticks is None else ticks
    if grid:
        drawing.lines([[(x, axis(value)), (grid, axis(value))] for value, _ in ticks], FAINT, 0.5)
    marks = [[(x - 2.5, axis(value)), (x, axis(value))] for value, _ in ticks]
    drawing.lines([[(x, axis.start), (x, axis.end)], *marks], MUTED)
    for value, label in ticks:
        drawing.text(x - 4.5, axis(value), label, "end", size=SMALL, color=MUTED)
    lines = wrap(title, axis.start - axis.end + 2 * MARGIN, 2)
    beside = x - 8 - label_width(ticks) - len(lines) * line_height() / 2
    drawing.text(beside, (axis.start + axis.end) / 2, lines, "middle", upright=True)


def label_width(ticks: Ticks) -> float:
    return max((text_width(label, SMALL) for _, label in ticks), default=0)


def left_room(axis: Axis, title: str, ticks: Ticks | None = None) -> float:
    """How far from the figure's edge `left_axis` has to stand."""
    lines = wrap(title, axis.start - axis.end + 2 * MARGIN, 2)
    labels = label_width(axis.ticks() if ticks is None else ticks)
    return MARGIN + len(lines) * line_height() + 8 + labels


def guide(drawing: Drawing, axis: Axis, value: float | None, top: float, bottom: float) -> None:
    if value is not None and axis.holds(value):
        drawing.lines([[(axis(value), top), (axis(value), bottom)]], MUTED, 0.5, (2, 2))


def diamond(
    drawing: Drawing,
    axis: Axis,
    y: float,
    estimate: float | None,
    bounds: tuple[float | None, float | None],
    color: str = BLUE,
    hollow: bool = False,
) -> None:
    if estimate is None:
        return
    (low, high), x, half = bounds, axis(estimate), 4.2
    if low is not None and high is not None and low <= estimate <= high:
        corners = [(axis(low), y), (x, y - half), (axis(high), y), (x, y + half)]
        drawing.shapes([corners], WHITE if hollow else color, color)
        return
    # An adjusted interval can lie wholly to one side of its estimate.
    if low is not None and high is not None:
        drawing.lines([[(axis(low), y), (axis(high), y)]], color, 2)
    drawing.lines([[(x, y - half), (x, y + half)]], color, 1.2)


def whiskers(
    drawing: Drawing, axis: Axis, rows: Sequence[tuple[float, float, float]], color: str = INK
) -> None:
    """Intervals, each as (y, low, high), with an arrowhead where one leaves the axis."""
    drawing.lines([[(axis(low), y), (axis(high), y)] for y, low, high in rows], color)
    heads = [arrowhead(axis.start, y, -1) for y, low, _ in rows if low < axis.low]
    heads += [arrowhead(axis.end, y, 1) for y, _, high in rows if high > axis.high]
    drawing.shapes(heads, color)
    drawing.cut_short |= bool(heads)


def arrowhead(x: float, y: float, towards: float) -> list[Point]:
    return [(x + towards, y), (x - 3.5 * towards, y - 2), (x - 3.5 * towards, y + 2)]


def scatter(
    drawing: Drawing, across: Axis, up: Axis, x: Any, y: Any, radius: Any = 2.2, color: str = BLUE
) -> None:
    """Translucent dots. Those beyond an axis become triangles at its edge that point outwards."""
    inside = across.holds(x) & up.holds(y)
    crowded = len(x) > 150
    sizes = np.broadcast_to(radius, len(x))[inside] * (0.7 if crowded else 1)
    drawing.dots(across(x[inside]), up(y[inside]), sizes, color, None, 0.45 if crowded else 0.55)
    heads = set()
    for a, b in zip(x[~inside], y[~inside], strict=True):
        at_x, at_y = round(across(a), 1), round(up(b), 1)
        if up.holds(b):
            heads.add(tuple(arrowhead(at_x, at_y, 1 if a > across.high else -1)))
        else:
            towards = -1 if (b > up.high) == (up.end < up.start) else 1
            heads.add(tuple((p, q) for q, p in arrowhead(at_y, at_x, towards)))
    drawing.shapes(sorted(heads), INK)
    drawing.cut_short |= bool(heads)


def evenly(size: int, most: int) -> Any:
    """At most `most` positions out of `size`, evenly spaced, with the first and the last."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)
