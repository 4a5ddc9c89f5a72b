"""The specification curve: every specification's estimate, above the options that gave it."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from metagrove.report.figures.axis import Axis, evenly, foot, number_axis
from metagrove.report.figures.canvas import Canvas, Page
from metagrove.report.figures.intervals import POINTS, arrowheads
from metagrove.report.figures.style import (
    BLUE,
    DASHED,
    FAINT,
    INK,
    MARGIN,
    MUTED,
    ORANGE,
    SIZE,
    WHITE,
    WIDTH,
)
from metagrove.report.figures.text import line_height, text_width, wrap
from metagrove.report.scale import Scale
from metagrove.results.review import Multiverse, Specification

MOST_DRAWN = 500
MOST_OPTIONS = 40
_TITLE = "Specifications, in order of their estimates"
_TOP, _PLOT = 18.0, 150.0
# Those that keep the conclusion are solid, and the others open.
_KINDS = {True: (BLUE, BLUE, "Same conclusion"), False: (ORANGE, WHITE, "Another conclusion")}


def comparable(multiverse: Multiverse, scale: Scale) -> list[Specification]:
    """Those that have an estimate on this scale, from the lowest to the highest."""
    found = [
        (each.pooled.estimate, at, each)
        for at, each in enumerate(multiverse.specifications)
        if each.measure == scale.measure and each.pooled and each.pooled.estimate is not None
    ]
    return [each for _, _, each in sorted(found)]


def specification_plot(multiverse: Multiverse, main: float | None, scale: Scale) -> list[Page]:
    ranked = comparable(multiverse, scale)
    ranks = evenly(len(ranked), MOST_DRAWN)
    drawn = [ranked[rank] for rank in ranks]
    fits = [each.pooled for each in drawn if each.pooled]
    values = scale.shown([(fit.estimate, fit.ci_low, fit.ci_high) for fit in fits]).T
    kept = np.array([each.same_conclusion is not False for each in drawn])
    rows: list[tuple[str, np.ndarray | None]] = []
    for choice in multiverse.choices:
        chosen = np.array([each.options[choice.choice] for each in drawn])
        options = [(each.option, chosen == each.option) for each in choice.options]
        rows += [(choice.choice, None), *options]
    shown = rows[: MOST_OPTIONS + len(multiverse.choices)]
    return [partial(_draw, ranks + 1.0, values, kept, shown, float(scale.shown(main)), scale)]


def _draw(
    x: np.ndarray,
    values: np.ndarray,
    kept: np.ndarray,
    rows: list[tuple[str, np.ndarray | None]],
    main: float,
    scale: Scale,
) -> Figure:
    room = min(max(text_width(label, bold=True) for label, _ in rows) + 7, 150)
    left, right, start = MARGIN + max(room + 4, 54), WIDTH - 10, _TOP + _PLOT + 4
    labels = [wrap(label, room - 6, 2, bold=chosen is None) for label, chosen in rows]
    heights = [
        len(lines) * line_height() + (5 if chosen is None else 1)
        for lines, (_, chosen) in zip(labels, rows, strict=True)
    ]
    bottom, span = start + sum(heights) + 4, (0.4 - 0.01 * x[-1], 1.01 * x[-1] + 0.6)
    canvas = Canvas(bottom + foot(_TITLE, right - left))
    pitch = (right - left) / len(x)
    size, width = min(max(0.8 * pitch, 1.5), 4.5), min(max(0.5 * pitch, 0.4), 1.2)

    curve, axis = canvas.panel(left, _TOP, right, _TOP + _PLOT), Axis.of(scale)
    axis.around([*values[0], main], *values[1:]).with_near_null().apply(curve, "y", _PLOT)
    curve.set(xlim=span, xticks=[])
    curve.axhline(axis.null, color=MUTED, lw=0.5)
    curve.axhline(main, color=INK, ls=DASHED, lw=0.7, label="Main analysis", zorder=3)
    options = canvas.strip(left, start, right, bottom)
    number_axis(options, "x", span, right - left, _TITLE, whole=True)

    middles = start + np.cumsum(heights) - [len(lines) * line_height() / 2 for lines in labels]
    for y, lines, (_, chosen) in zip(middles, labels, rows, strict=True):
        canvas.text(MARGIN + 6 * (chosen is not None), y, lines, bold=chosen is None)
        canvas.lines([[(left, y), (right, y)]] * (chosen is not None), FAINT, 0.5)
    for same, (color, fill, name) in _KINDS.items():
        these = kept == same
        if not these.any():
            continue
        estimate, low, high = values[:, these].clip(*curve.get_ylim())
        curve.vlines(x[these], low, high, color, lw=width, alpha=0.45)
        arrowheads(curve, np.tile(x[these], 2), values[1:, these].ravel(), color)
        style: dict[str, Any] = {"mfc": fill, "mec": color, "mew": min(0.7, size / 4), **POINTS}
        curve.plot(x[these], estimate, marker="o", ms=size, label=name, **style)
        ticks = [
            (at, y)
            for y, (_, chosen) in zip(middles, rows, strict=True)
            if chosen is not None
            for at in x[chosen & these]
        ]
        shape = ("o", size) if pitch > 3 else ("|", 6 if same else 3.5)
        style["mew"] = style["mew"] if pitch > 3 else width
        options.plot(*np.reshape(ticks, (-1, 2)).T, marker=shape[0], ms=shape[1], **style)
    key = {"ncols": 3, "borderpad": 0, "markerscale": SIZE / 2 / size}
    curve.legend(loc="lower right", bbox_to_anchor=(1, 1), **key)
    return canvas.figure
