"""The pooled estimate without each study, beside that study's Cook's distance."""

from collections.abc import Sequence

from metagrove.report.figures.axis import Axis, bottom_axis, guide, limits, whiskers
from metagrove.report.figures.drawing import (
    BLUE,
    MARGIN,
    ORANGE,
    RULE,
    TINT,
    WIDTH,
    Drawing,
    rectangle,
    square,
)
from metagrove.report.figures.fonts import SMALL, line_height, text_width, wrap
from metagrove.report.scale import Scale
from metagrove.report.words import Result

MOST_STUDIES = 20


def influence_drawing(rows: Sequence[Result], pooled: Result, scale: Scale) -> Drawing:
    drawing, right = Drawing(), WIDTH - MARGIN
    names = [f"{row['label']}{' *' if row['influential'] else ''}" for row in rows]
    room = min(max(70, *(text_width(name, SMALL) + 1 for name in names)), 170)
    labels = [wrap(name, room, 2, SMALL) for name in names]
    heights = [len(lines) * line_height(SMALL) + 2.5 for lines in labels]
    bottom = 22 + sum(heights)
    ends = [row[key] for row in [*rows, pooled] for key in ("estimate", "ci_low", "ci_high")]
    axis = Axis(*limits(ends), MARGIN + room + 10, right - 125)
    distances = [row["cooks_distance"] or 0.0 for row in rows]
    bars = Axis(0, 1.05 * max(distances) or 1, right - 105, right - 6)

    if pooled["ci_low"] is not None:
        band = rectangle(axis(pooled["ci_low"]), 16, axis(pooled["ci_high"]), bottom)
        drawing.shapes([band], TINT)
    drawing.text(MARGIN, 9, "Study left out", size=SMALL, bold=True)
    drawing.text(axis.start, 9, "Pooled estimate (95% CI)", size=SMALL, bold=True)
    drawing.text(bars.start, 9, "Influence", size=SMALL, bold=True)
    drawing.lines([[(MARGIN, 16), (right, 16)]], RULE)
    guide(drawing, axis, pooled["estimate"], 16, bottom)
    top = 19.0
    for row, lines, height, distance in zip(rows, labels, heights, distances, strict=True):
        y, color = top + height / 2, ORANGE if row["influential"] else BLUE
        drawing.text(MARGIN, y, lines, size=SMALL)
        if row["ci_low"] is not None:
            whiskers(drawing, axis, [(y, row["ci_low"], row["ci_high"])], color)
        drawing.shapes([square(axis(row["estimate"]), y, 1.9)], color)
        drawing.shapes([rectangle(bars.start, y - 3, bars(distance), y + 3)], color)
        top += height
    drawing.height = max(
        bottom_axis(drawing, axis, bottom, scale.title),
        bottom_axis(drawing, bars, bottom, "Cook’s distance"),
    )
    return drawing
