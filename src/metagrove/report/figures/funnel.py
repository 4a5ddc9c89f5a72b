"""The contour-enhanced funnel plot."""

import numpy as np
import pandas as pd

from metagrove.report.figures.axis import (
    Axis,
    bulk,
    effect_axis,
    evenly,
    left_axis,
    left_room,
    limits,
    scatter,
)
from metagrove.report.figures.drawing import (
    BLUE,
    INK,
    ORANGE,
    RULE,
    WHITE,
    WIDTH,
    Drawing,
    rectangle,
)
from metagrove.report.figures.fonts import SMALL
from metagrove.report.scale import Scale
from metagrove.report.words import Result

MOST_POINTS = 5000
# Two-sided critical values, from the outermost contour inwards.
_CONTOURS = [
    (np.inf, "#f3f5f7", "p < 0.01"),
    (2.575829, "#dde2e7", "0.01 < p < 0.05"),
    (1.959964, "#c3cad2", "0.05 < p < 0.10"),
    (1.644854, WHITE, "p > 0.10"),
]


def funnel_drawing(effects: pd.DataFrame, pooled: Result, filled: Result, scale: Scale) -> Drawing:
    rows = effects[["yi", "vi"]].sort_values(["yi", "vi"]).iloc[evenly(len(effects), MOST_POINTS)]
    y, se = rows["yi"].to_numpy(), np.sqrt(rows["vi"].to_numpy())
    centre = (pooled["estimate"] or 0.0) if scale.null is None else scale.null
    imputed = np.array([[point["yi"], point["vi"] ** 0.5] for point in filled["points"]])
    imputed = imputed.reshape(-1, 2)[evenly(len(imputed), MOST_POINTS // 2)]
    deepest = 1.06 * bulk(se)[1]
    span = [*bulk([*y, *imputed[:, 0]]), centre - 2 * deepest, centre + 2 * deepest]
    top, bottom = 8.0, 238.0
    down = Axis(0, deepest, top, bottom)
    upward = Axis(-deepest, 0, bottom, top)
    ticks = [(-value, label) for value, label in down.ticks()]
    left = left_room(upward, "Standard error", ticks)
    across = Axis(*limits(span), left, WIDTH - 104)

    drawing = Drawing()
    drawing.shapes([rectangle(left, top, across.end, bottom)], _CONTOURS[0][1])
    for z, color, _ in _CONTOURS[1:]:
        # Each side runs down to where it leaves the plot, then along the edge.
        sides = [
            [
                (across(centre + sign * z * deepest), down(abs(edge - centre) / z)),
                (across(centre + sign * z * deepest), bottom),
            ]
            for sign, edge in ((-1, across.low), (1, across.high))
        ]
        drawing.shapes([[(across(centre), top), *sides[0], *sides[1][::-1]]], color)
    if pooled["estimate"] is not None:
        x = across(pooled["estimate"])
        drawing.lines([[(x, top), (x, bottom)]], INK, 0.7, (3, 2))
    scatter(drawing, across, down, y, se, 2.4)
    held = across.holds(imputed[:, 0]) & down.holds(imputed[:, 1])
    drawing.dots(across(imputed[held, 0]), down(imputed[held, 1]), 2.2, WHITE, ORANGE)
    scatter(drawing, across, down, imputed[~held, 0], imputed[~held, 1])
    left_axis(drawing, upward, left, "Standard error", ticks)
    drawing.height = effect_axis(drawing, across, bottom, scale)

    x = across.end + 14
    labels = [label for _, _, label in _CONTOURS] + ["Pooled estimate", "Observed"]
    for index, (_, color, _) in enumerate(_CONTOURS):
        drawing.shapes([rectangle(x, top + 13 * index, x + 10, top + 13 * index + 8)], color, RULE)
    drawing.lines([[(x, top + 56), (x + 10, top + 56)]], INK, 0.7, (3, 2))
    drawing.dots([x + 5], [top + 69], 2.4, BLUE, None, 0.55)
    if len(imputed):
        drawing.dots([x + 5], [top + 82], 2.2, WHITE, ORANGE)
        labels.append("Imputed")
    for index, label in enumerate(labels):
        drawing.text(x + 15, top + 4 + 13 * index, label, size=SMALL)
    return drawing
