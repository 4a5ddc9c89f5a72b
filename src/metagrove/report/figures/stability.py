"""How often each moderator, and each pair on one branch, is chosen in the resamples."""

from metagrove.report import words
from metagrove.report.figures.axis import Axis, bottom_axis
from metagrove.report.figures.drawing import BLUE, FAINT, MARGIN, RULE, WIDTH, Drawing, rectangle
from metagrove.report.figures.fonts import SMALL, line_height, text_width, wrap
from metagrove.report.words import Result

MOST_BARS = 10


def stability_drawing(tree: Result) -> Drawing:
    used, stability = set(tree["moderators"]), tree["stability"]
    pairs = _pairs_on_a_branch(tree)
    panels = {
        "Moderators": [
            (row["moderator"], row["share"], row["moderator"] in used)
            for row in stability["moderators"]
        ],
        "Pairs on one branch": [
            (f"{first} + {second}", row["share"], frozenset((first, second)) in pairs)
            for row in stability["pairs"]
            if row["share"]
            for first, second in [(row["first"], row["second"])]
        ],
    }
    panels = {title: sorted(bars, key=lambda bar: -bar[1]) for title, bars in panels.items()}
    longest = max(text_width(bar[0], SMALL) for bars in panels.values() for bar in bars[:MOST_BARS])
    room = min(max(longest + 1, 100), 250)
    axis = Axis(0, 1, MARGIN + room + 8, WIDTH - 40)
    drawing, top = Drawing(), 0.0
    for title, bars in panels.items():
        if bars:
            drawing.text(MARGIN, top + 10, title, bold=True)
            top += 18
        for label, share, reported in bars[:MOST_BARS]:
            lines = wrap(label, room, 3, SMALL)
            height = len(lines) * line_height(SMALL) + 3.5
            y = top + height / 2
            drawing.text(MARGIN, y, lines, size=SMALL)
            drawing.lines([[(axis.start, y), (axis.end, y)]], FAINT, 0.5)
            bar = rectangle(axis.start, y - 4, axis(share), y + 4)
            drawing.shapes([bar], BLUE if reported else RULE)
            drawing.text(WIDTH - MARGIN, y, words.share(share), "end", size=SMALL)
            top += height
    ticks = [(step / 4, words.share(step / 4)) for step in range(5)]
    drawing.height = bottom_axis(drawing, axis, top + 3, "Share of resamples", ticks)
    return drawing


def _pairs_on_a_branch(tree: Result) -> set[frozenset[str]]:
    above: dict[int | None, list[str]] = {None: []}
    for node in tree["nodes"]:
        if node["moderator"] is not None:
            above[node["node"]] = [*above[node["parent"]], node["moderator"]]
    return {frozenset((name, branch[-1])) for branch in above.values() for name in branch}
