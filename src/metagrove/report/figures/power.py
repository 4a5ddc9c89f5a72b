"""Power curves with their Monte Carlo bands."""

from collections.abc import Mapping, Sequence

from metagrove.report import words
from metagrove.report.figures.axis import Axis, bottom_axis, left_axis, left_room, limits
from metagrove.report.figures.drawing import (
    BLUE,
    INK,
    MARGIN,
    MUTED,
    ORANGE,
    WHITE,
    WIDTH,
    Drawing,
)
from metagrove.report.figures.fonts import SMALL, line_height, text_width, wrap
from metagrove.report.words import Result

# Each curve has a dash of its own, so that none is told by colour alone.
_STYLES: list[tuple[str, tuple[float, ...]]] = [
    (BLUE, ()),
    (ORANGE, (5, 2)),
    ("#00805f", (1.2, 1.6)),
    ("#b5568f", (6, 2, 1.2, 2)),
    (INK, (2.8, 2.8)),
    ("#4aa3d8", (10, 2)),
]
MOST_CURVES = len(_STYLES)


def power_drawing(
    curves: Mapping[str, Sequence[Result]], along: str, titles: tuple[str, str], goal: float | None
) -> Drawing:
    """`curves` holds the cells of each labelled curve, and `along` names their horizontal value."""
    drawing, top, bottom = Drawing(), 8.0, 218.0
    up = Axis(0, 1, bottom, top)
    percents = [(step / 5, words.share(step / 5)) for step in range(6)]
    values = sorted({cell[along] for cells in curves.values() for cell in cells})
    longest = max(text_width(label, SMALL) for label in curves)
    right = WIDTH - (min(longest + 46, 150) if longest else 12)
    across = Axis(*limits(values, 0.04), left_room(up, titles[1], percents), right)
    left_axis(drawing, up, across.start, titles[1], percents, grid=right)
    if goal is not None:
        drawing.lines([[(across.start, up(goal)), (right, up(goal))]], MUTED, 0.6, (2, 2))
    key = top
    for (label, cells), (color, dash) in zip(curves.items(), _STYLES, strict=False):
        known = sorted((c for c in cells if c["power"] is not None), key=lambda c: c[along])
        line, low, high = (
            [(across(cell[along]), up(cell[name])) for cell in known]
            for name in ("power", "power_low", "power_high")
        )
        if len(known) > 1:
            drawing.shapes([low + high[::-1]], color, opacity=0.2)
            drawing.lines([line], color, 1.3, dash)
        elif known:
            drawing.lines([low + high], color, 1.3)
        if known:
            drawing.dots([x for x, _ in line], [y for _, y in line], 1.9, WHITE, color)
        if label:
            lines = wrap(
                label.replace(" = ", "\u00a0=\u00a0"), WIDTH - MARGIN - right - 38, 3, SMALL
            )
            height = len(lines) * line_height(SMALL) + 6
            y = key + height / 2
            drawing.lines([[(right + 10, y), (right + 33, y)]], color, 1.3, dash)
            drawing.text(right + 38, y, lines, size=SMALL)
            key += height
    ticks = [(value, words.plain(value)) for value in values]
    ticks = ticks if across.roomy(ticks) else across.ticks(whole=along in ("k", "n"))
    drawing.height = bottom_axis(drawing, across, bottom, titles[0], ticks)
    return drawing
