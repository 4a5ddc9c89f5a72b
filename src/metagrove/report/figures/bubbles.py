"""Bubble plots: the effects against each numeric moderator, with the fitted line and its band."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metagrove.report.figures.axis import TICKS_WIDTH, Axis, evenly, foot, limits, number_axis
from metagrove.report.figures.canvas import Canvas, Page
from metagrove.report.figures.intervals import dots
from metagrove.report.figures.style import INK, MARGIN, MUTED, ORANGE, WIDTH
from metagrove.report.figures.text import wrap
from metagrove.report.scale import Scale

MOST_POINTS = 2000
_ON_A_PAGE = 6
_LEFT, _HEADING = MARGIN + TICKS_WIDTH + 12, 16.0


@dataclass(frozen=True)
class Bubbles:
    title: str
    x: Any  # for each effect
    remark: str = ""  # such as the slope's test
    curve: Any = None  # four arrays: x, the fitted effect, and its bounds
    logged: bool = False


def bubble_plot(panels: Sequence[Bubbles], y: Any, weight: Any, scale: Scale) -> list[Page]:
    """`y` is on the reader's scale. The area of an effect's bubble follows its `weight`."""
    size = np.maximum(10 * np.sqrt(weight / np.max(weight)), 2.5)
    size *= 1 if len(y) <= 40 else 0.75
    axis = Axis.of(scale)
    fitted = [scale.shown(panel.curve[1]) for panel in panels if panel.curve is not None]
    axis = axis.over(np.concatenate([axis.bulk(y), *fitted]), 0.08)
    drawn = []
    for panel in panels:
        points = np.column_stack([panel.x, y, size])[~np.isnan(panel.x)]
        points = points[np.lexsort(points.T)][evenly(len(points), MOST_POINTS)]
        drawn.append(replace(panel, x=points))
    starts = range(0, len(drawn), _ON_A_PAGE)
    return [partial(_draw, drawn[start : start + _ON_A_PAGE], axis) for start in starts]


def _draw(panels: Sequence[Bubbles], axis: Axis) -> Figure:
    width, plot = (WIDTH / 2, 130.0) if len(panels) > 1 else (0.75 * WIDTH, 180.0)
    length = width - _LEFT - 12
    height = _HEADING + plot + max(foot(_title(panel), length) for panel in panels) + 4
    canvas = Canvas(height * ((len(panels) + 1) // 2), width * min(len(panels), 2))
    for at, panel in enumerate(panels):
        left, top = at % 2 * width + _LEFT, at // 2 * height + _HEADING
        ax = canvas.panel(left, top, left + length, top + plot)
        axis.apply(ax, "y", plot)
        canvas.text(left + length, top - 8, wrap(panel.remark, length, 1), "right", color=MUTED)
        _draw_panel(ax, panel, axis, length)
    return canvas.figure


def _skewed(panel: Bubbles) -> bool:
    """Doses and areas often span several powers of ten, and would pile up at zero."""
    x = panel.x[:, 0]
    return panel.logged or bool(x.min() > 0 and x.max() > max(100 * x.min(), 10 * np.median(x)))


def _title(panel: Bubbles) -> str:
    return f"{panel.title} (log scale)" if _skewed(panel) else panel.title


def _draw_panel(ax: Axes, panel: Bubbles, axis: Axis, length: float) -> None:
    x, y, size = panel.x.T
    if _skewed(panel):
        Axis.logarithmic(_title(panel)).over(x).apply(ax, "x", length)
    else:
        number_axis(ax, "x", limits(x), length, panel.title, whole=bool(np.all(x % 1 == 0)))
    ax.axhline(axis.null, color=MUTED, lw=0.5)
    if panel.curve is not None:
        along, (fitted, low, high) = panel.curve[0], axis.scale.shown(panel.curve[1:])
        bounds = np.clip([low, high], axis.low, axis.high)
        ax.fill_between(along, *bounds, color=ORANGE, alpha=0.22, lw=0)
        ax.plot(along, fitted, color=INK, lw=1.1, zorder=3)
    dots(ax, x, y, size)
