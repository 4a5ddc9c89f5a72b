"""The cross-validation curve, and the replicates' votes for a size."""

from metagrove.report.figures.axis import Axis, bottom_axis, left_axis, left_room, limits
from metagrove.report.figures.drawing import (
    BLUE,
    MUTED,
    RULE,
    TINT,
    WHITE,
    WIDTH,
    Drawing,
    rectangle,
)
from metagrove.report.figures.fonts import SMALL
from metagrove.report.words import Result

_TOP, _BOTTOM = 16.0, 126.0
_ERROR, _VOTES, _SIZE = "Relative error", "Votes", "Subgroups"


def pruning_drawing(tree: Result) -> Drawing:
    drawing, chosen = Drawing(), tree["leaves"]
    # Far beyond the last size with a vote, the curve only hides the part that matters.
    largest = max(24, 2 * max(chosen, *(row["leaves"] for row in tree["cv"] if row["votes"]), 1))
    rows = [row for row in tree["cv"] if row["leaves"] <= largest]
    sizes = (0.4, rows[-1]["leaves"] + 0.6)

    known = [row for row in rows if row["error"] is not None]
    ends = [(row["error"] - (row["se"] or 0), row["error"] + (row["se"] or 0)) for row in known]
    up = Axis(*limits(end for pair in ends for end in pair), _BOTTOM, _TOP)
    across = Axis(*sizes, left_room(up, _ERROR), WIDTH / 2 + 10)
    half = min(0.36 * (across(2) - across(1) if len(rows) > 1 else 30), 12)
    band = rectangle(across(chosen) - half, _TOP, across(chosen) + half, _BOTTOM)
    drawing.shapes([band], TINT)
    drawing.text(max(across(chosen), across.start + 12), 9, "chosen", "middle", size=SMALL)
    left_axis(drawing, up, across.start, _ERROR)
    points = [(across(row["leaves"]), up(row["error"])) for row in known]
    spans = zip(points, ends, strict=True)
    drawing.lines([[(x, up(low)), (x, up(high))] for (x, _), (low, high) in spans], MUTED)
    if points:
        drawing.lines([points], BLUE, 1)
        drawing.dots([x for x, _ in points], [y for _, y in points], 2, WHITE, BLUE)
    drawing.height = bottom_axis(drawing, across, _BOTTOM, _SIZE, across.ticks(whole=True))

    up = Axis(0, max(sum(row["votes"] for row in rows), 1), _BOTTOM, _TOP)
    ticks = up.ticks(whole=True)
    voted = max(row["leaves"] for row in rows if row["votes"] or row["leaves"] <= 6)
    sizes = (0.4, voted + 0.6)
    across = Axis(*sizes, WIDTH / 2 + 26 + left_room(up, _VOTES, ticks), WIDTH - 8)
    half = min(0.36 * (across.end - across.start) / (sizes[1] - sizes[0]), 12)
    left_axis(drawing, up, across.start, _VOTES, ticks)
    for row in rows:
        if row["votes"]:
            x, y, won = across(row["leaves"]), up(row["votes"]), row["leaves"] == chosen
            drawing.shapes([rectangle(x - half, y, x + half, _BOTTOM)], BLUE if won else RULE)
            if half > 5:
                drawing.text(x, y - 5.5, f"{row['votes']:,}", "middle", size=SMALL)
    bottom_axis(drawing, across, _BOTTOM, _SIZE, across.ticks(whole=True))
    return drawing
