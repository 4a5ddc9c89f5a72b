"""The funnel plot: against the standard error with contours, or against the sample size."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from metagrove.report.figures.axis import Axis, bulk, evenly, foot, number_axis
from metagrove.report.figures.canvas import Canvas, Page
from metagrove.report.figures.intervals import POINTS, arrowheads, dots
from metagrove.report.figures.style import BLUE, DASHED, INK, ORANGE, RULE, WHITE, WIDTH
from metagrove.report.scale import Scale
from metagrove.results.bias import Point

MOST_POINTS = 5000
_OUTSIDE = "#f3f5f7"
# Two-sided critical values, from the outermost contour inwards.
_CONTOURS = [
    (2.575829, "#dde2e7", "0.01 < p < 0.05"),
    (1.959964, "#c3cad2", "0.05 < p < 0.10"),
    (1.644854, WHITE, "p > 0.10"),
]
_PLOT = 54.0, 8.0, WIDTH - 104, 228.0


def funnel_plot(
    yi: Any,
    vi: Any,
    estimate: float | None,
    scale: Scale,
    imputed: Sequence[Point] = (),
    sizes: Any = None,
) -> list[Page]:
    """With `sizes`, for measures whose standard error follows from the effect itself."""
    points = _some(np.column_stack([yi, np.sqrt(vi) if sizes is None else sizes]), MOST_POINTS)
    filled = np.reshape([[point.yi, point.vi**0.5] for point in imputed], (-1, 2))
    filled = _some(filled, MOST_POINTS // 2 if sizes is None else 0)
    return [partial(_draw, points, filled, estimate, scale, sizes is not None)]


def _some(points: Any, most: int) -> Any:
    return points[np.lexsort(points.T[::-1])][evenly(len(points), most)]


def _draw(
    points: Any,
    filled: Any,
    estimate: float | None,
    scale: Scale,
    by_size: bool,
    ax: Axes | None = None,
) -> Figure:
    axis, own = Axis.of(scale, straight=True), ax is None
    if ax is None:
        ax = Canvas(_PLOT[3] + foot(axis.title, _PLOT[2] - _PLOT[0])).panel(*_PLOT)
    across, up = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    span = [*bulk([*points[:, 0], *filled[:, 0]]), estimate]
    keys: list[Any] = []
    if by_size:
        axis.over(scale.shown(span)).apply(ax, "x", across)
        Axis.logarithmic("Sample size").over(points[:, 1]).apply(ax, "y", up)
    else:
        centre = (estimate or 0.0) if scale.null is None else scale.null
        deepest = 1.06 * bulk(points[:, 1])[1]
        axis = axis.over(scale.shown([*span, centre - 2 * deepest, centre + 2 * deepest]))
        axis.apply(ax, "x", across)
        of = f" ({scale.name.partition(' (')[0]})" * bool(scale.back_name or scale.unit)
        number_axis(ax, "y", (deepest, 0), up, f"Standard error{of}")
        keys += _contours(ax, axis, centre, deepest)
    if estimate is not None:
        pooled = scale.shown(estimate)
        keys.append(ax.axvline(pooled, color=INK, ls=DASHED, lw=0.7, label="Pooled estimate"))
    dots(ax, scale.shown(points[:, 0]), points[:, 1], 5)
    dot = {"marker": "o", "ms": 4.5, **POINTS}
    keys.append(Line2D([], [], mfc=to_rgba(BLUE, 0.55), mew=0, label="Observed", **dot))
    if len(filled):
        x, y = scale.shown(filled[:, 0]), filled[:, 1]
        inside = arrowheads(ax, x, y, ORANGE)
        keys += ax.plot(
            x[inside], y[inside], mfc=WHITE, mec=ORANGE, mew=0.8, label="Imputed", **dot
        )
    ax.legend(handles=keys, loc="upper left", bbox_to_anchor=(1.02, 1) if own else None)
    return ax.get_figure(root=True)  # type: ignore[return-value]


def _contours(ax: Axes, axis: Axis, centre: float, deepest: float) -> list[Patch]:
    ax.set_facecolor(_OUTSIDE)
    keys = [Patch(fc=_OUTSIDE, ec=RULE, lw=0.5, label="p < 0.01")]
    low, high = axis.scale.unshown([axis.low, axis.high])
    for z, color, label in _CONTOURS:
        # Each side runs down to where it leaves the plot, then along the edge.
        left, right = max(centre - z * deepest, low), min(centre + z * deepest, high)
        x = axis.scale.shown([centre, left, left, right, right])
        y = [0, (centre - left) / z, deepest, deepest, (right - centre) / z]
        ax.fill(x, y, fc=color, lw=0, zorder=0.5)
        keys.append(Patch(fc=color, ec=RULE, lw=0.5, label=label))
    return keys
