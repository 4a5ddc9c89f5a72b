"""Estimates and intervals on an axis that they may run off. Arrowheads show where they do."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from numpy.typing import ArrayLike

from metagrove.report.figures.style import BLUE, INK, WHITE

BEYOND = "_beyond"  # the label of arrowheads
POINTS: dict[str, Any] = {"ls": "none", "clip_on": False, "snap": False}  # for `Axes.plot`


def arrowheads(ax: Axes, x: Any, y: Any, color: str = INK) -> Any:
    """At the edge, for the points beyond it. Returns which points are inside."""
    (left, right), (low, high) = ax.get_xlim(), sorted(ax.get_ylim())
    down, up = "^v" if ax.yaxis_inverted() else "v^"
    level = (y >= low) & (y <= high)
    beyond = {"<": level & (x < left), ">": level & (x > right), down: y < low, up: y > high}
    for marker, these in beyond.items():
        if these.any():
            at = x[these].clip(left, right), y[these].clip(low, high)
            ax.plot(*at, marker=marker, ms=4, mfc=color, mew=0, label=BEYOND, **POINTS)
    return level & (x >= left) & (x <= right)


def whiskers(ax: Axes, y: ArrayLike, low: Any, high: Any, color: str = INK, **style: Any) -> None:
    left, right = np.clip([low, high], *ax.get_xlim())
    ax.hlines(y, left, right, color, **style)
    arrowheads(ax, np.append(low, high), np.append(y, y), color)


def dots(ax: Axes, x: Any, y: Any, size: ArrayLike, color: str = BLUE) -> None:
    """Translucent, and smaller in a crowd."""
    inside, crowded = arrowheads(ax, x, y), len(x) > 150
    sizes = np.round(2 * np.broadcast_to(size, len(x)) * (0.7 if crowded else 1)) / 2
    fill = to_rgba(color, 0.45 if crowded else 0.55)
    # `scatter` would write each dot's whole outline, and thousands would take megabytes.
    for each in np.unique(sizes[inside])[::-1]:
        these = inside & (sizes == each)
        ax.plot(x[these], y[these], marker="o", ms=each, mfc=fill, mew=0, **POINTS)


def diamond(ax: Axes, y: float, values: Any, color: str = BLUE, hollow: bool = False) -> None:
    """An estimate and its bounds, where the vertical axis counts points."""
    arrowheads(ax, np.asarray(values), np.full(3, y), color)
    (x, low, high), half = np.clip(values, *ax.get_xlim()), 4.0
    if low <= x <= high:
        # The edge of the Axes cuts a long diamond off, as long as its ends have a place at all.
        if np.isfinite(ax.xaxis.get_transform().transform(np.asarray(values))).all():
            x, low, high = values
        corners = [low, x, high, x], [y, y - half, y, y + half]
        fill = WHITE if hollow else color
        ax.fill(*corners, fc=fill, ec=color, lw=0.7, zorder=2.5, joinstyle="round")
    else:  # an adjusted interval can lie wholly to one side of its estimate
        ax.plot([low, high], [y, y], color=color, lw=2)
        ax.plot([x, x], [y - half, y + half], color=color, lw=1.2)
