"""Marks in an Axes' own coordinates. Each is a few artists, however many values it shows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from numpy.typing import ArrayLike

from metagrove.report.figures.style import BLUE, INK, WHITE

BEYOND = "_beyond"  # the label of arrowheads


def line(ax: Axes, x: ArrayLike, y: ArrayLike, color: str = INK, **style: Any) -> None:
    """As `ax.plot`, without moving the limits."""
    ax.add_artist(Line2D(x, y, color=color, **style))


def segments(ax: Axes, x: tuple[Any, Any], y: tuple[Any, Any], color: str, **style: Any) -> None:
    """From each first value to each second, as one path."""
    x0, x1, y0, y1, gap = np.broadcast_arrays(*x, *y, np.nan)
    along, up = np.column_stack([x0, x1, gap]), np.column_stack([y0, y1, gap])
    line(ax, along.ravel(), up.ravel(), color, **style)


def markers(
    ax: Axes, x: ArrayLike, y: ArrayLike, size: ArrayLike, marker: str = "o", **style: Any
) -> None:
    """Those of like size become one artist, in an order that does not depend on the rows'."""
    table = np.column_stack(np.broadcast_arrays(x, y, np.round(np.multiply(size, 2)) / 2))
    table = np.unique(table, axis=0)
    style = {"mfc": INK, "mew": 0, "ls": "none", "clip_on": False, "snap": False, **style}
    for each in np.unique(table[:, 2])[::-1]:
        these = table[table[:, 2] == each]
        line(ax, these[:, 0], these[:, 1], marker=marker, markersize=each, **style)


def whiskers(ax: Axes, y: ArrayLike, low: Any, high: Any, color: str = INK, **style: Any) -> None:
    """Horizontal intervals, with an arrowhead where one leaves the axis."""
    ends = ax.get_xlim()
    segments(ax, (np.clip(low, *ends), np.clip(high, *ends)), (y, y), color, **style)
    arrowheads(ax, np.append(low, high), np.append(y, y), color)


def arrowheads(ax: Axes, x: Any, y: Any, color: str = INK) -> Any:
    """At the edge, for the points beyond it. Returns which points are inside."""
    (left, right), (low, high) = ax.get_xlim(), sorted(ax.get_ylim())
    down, up = "^v" if ax.yaxis_inverted() else "v^"
    level = (y >= low) & (y <= high)
    beyond = {"<": level & (x < left), ">": level & (x > right), down: y < low, up: y > high}
    for marker, these in beyond.items():
        at = x[these].clip(left, right), y[these].clip(low, high)
        markers(ax, *at, 4, marker, mfc=color, label=BEYOND)
    return level & (x >= left) & (x <= right)


def dots(ax: Axes, x: Any, y: Any, size: ArrayLike = 4.5, color: str = BLUE) -> None:
    """Translucent, and smaller in a crowd."""
    inside, crowded = arrowheads(ax, x, y), len(x) > 150
    sizes = np.broadcast_to(size, len(x))[inside] * (0.7 if crowded else 1)
    markers(ax, x[inside], y[inside], sizes, mfc=to_rgba(color, 0.45 if crowded else 0.55))


def diamond(ax: Axes, y: float, values: Any, color: str = BLUE, hollow: bool = False) -> None:
    """An estimate and its bounds, where the vertical axis counts points."""
    arrowheads(ax, np.asarray(values), np.full(3, y), color)
    (x, low, high), half = np.clip(values, *ax.get_xlim()), 4.0
    if low <= x <= high:
        # The edge of the Axes cuts a long diamond off, as long as its ends have a place at all.
        if np.isfinite(ax.xaxis.get_transform().transform(np.asarray(values))).all():
            x, low, high = values
        corners = [(low, y), (x, y - half), (high, y), (x, y + half)]
        fill = WHITE if hollow else color
        ax.add_artist(Polygon(corners, fc=fill, ec=color, lw=0.7, zorder=2.5, joinstyle="round"))
    else:  # an adjusted interval can lie wholly to one side of its estimate
        line(ax, [low, high], [y, y], color, lw=2)
        line(ax, [x, x], [y - half, y + half], color, lw=1.2)


def evenly(size: int, most: int) -> Any:
    """At most `most` positions out of `size`, evenly spaced, with the first and the last."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)
