"""Power curves with their Monte Carlo bands."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from metagrove.report import words
from metagrove.report.figures.axis import foot, limits, number_axis, set_ticks
from metagrove.report.figures.canvas import Canvas, Page
from metagrove.report.figures.style import BLUE, DASHED, FAINT, INK, MUTED, ORANGE, WHITE, WIDTH
from metagrove.report.figures.text import text_width, wrap
from metagrove.results.simulation import PowerCell

# Each curve has a dash of its own, so that none is told by colour alone.
_STYLES: list[tuple[str, Any]] = [
    (BLUE, "solid"),
    (ORANGE, (0, (4, 1.5))),
    ("#00805f", (0, (1, 1.2))),
    ("#b5568f", (0, (4.5, 1.5, 1, 1.5))),
    (INK, (0, (2, 2))),
    ("#4aa3d8", (0, (8, 1.5))),
]
MOST_CURVES = len(_STYLES)


def power_plot(
    curves: Mapping[str, Sequence[PowerCell]],
    along: str,
    titles: tuple[str, str],
    goal: float | None,
) -> list[Page]:
    """`curves` holds the cells of each labelled curve, and `along` names their horizontal value."""
    tables = {}
    for label, cells in curves.items():
        rows = [
            (getattr(cell, along), cell.power, cell.power_low, cell.power_high) for cell in cells
        ]
        tables[label] = np.array(sorted(rows, key=lambda row: row[0]), float) * [1, 100, 100, 100]
    return [partial(_draw, tables, titles, goal)]


def _draw(curves: dict[str, np.ndarray], titles: tuple[str, str], goal: float | None) -> Figure:
    longest = max(map(text_width, curves))
    left, right, bottom = 50, WIDTH - (min(longest + 50, 150) if longest else 12), 218.0
    canvas = Canvas(bottom + foot(titles[0], right - left))
    ax = canvas.panel(left, 8, right, bottom)
    values = np.unique(np.concatenate([table[:, 0] for table in curves.values()]))
    span = limits(values, 0.04)
    number_axis(ax, "x", span, right - left, titles[0], whole=bool(np.all(values % 1 == 0)))
    number_axis(ax, "y", (0, 100), bottom - 8, f"{titles[1]} (%)")
    closest = np.diff(values).min(initial=np.inf) * (right - left) / np.ptp(span)
    if closest > max(text_width(words.plain(value)) for value in values) + 4:
        set_ticks(ax, "x", FixedLocator(values.tolist()))
    ax.grid(axis="y", color=FAINT, lw=0.5)
    if goal is not None:
        ax.axhline(100 * goal, color=MUTED, ls=DASHED)
    for (label, table), (color, dash) in zip(curves.items(), _STYLES, strict=False):
        x, power, low, high = table[~np.isnan(table[:, 1])].T
        ax.fill_between(x, low, high, color=color, alpha=0.2, lw=2 * (len(x) == 1))
        name = "\n".join(wrap(label.replace(" = ", "\u00a0=\u00a0"), WIDTH - right - 46, 3))
        dot: dict[str, Any] = {
            "marker": "o",
            "markersize": 3.8,
            "mfc": WHITE,
            "mew": 0.7,
            "clip_on": False,
        }
        ax.plot(x, power, color=color, ls=dash, lw=1.3, label=name, **dot)
    if longest:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=3.6, markerscale=0)
    return canvas.figure
