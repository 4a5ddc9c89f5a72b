"""The coefficients of the meta-regression."""

from collections.abc import Sequence

from metagrove.report import words
from metagrove.report.figures.axis import Axis, bottom_axis, bulk, guide, limits, whiskers
from metagrove.report.figures.drawing import BLUE, MARGIN, RULE, WIDTH, Drawing
from metagrove.report.figures.fonts import SMALL, line_height, text_width, wrap
from metagrove.report.words import Result

MOST_TERMS = 40


def coefficient_drawing(terms: Sequence[Result]) -> Drawing:
    drawing, right = Drawing(), WIDTH - MARGIN
    values = [words.estimate(term["estimate"], term["ci_low"], term["ci_high"]) for term in terms]
    room = min(max(text_width(term["term"], SMALL) for term in terms) + 1, 190)
    wide = min(max(84, *(text_width(value, SMALL) for value in values)), 160)
    bounded = [term for term in terms if term["ci_low"] is not None]
    ends = [0, *(term[end] for term in bounded for end in ("ci_low", "ci_high"))]
    span = limits([0, *bulk(ends), *(term["estimate"] for term in terms)])
    axis = Axis(*span, MARGIN + max(room, 40) + 10, right - wide - 10)

    drawing.text(MARGIN, 9, "Term", size=SMALL, bold=True)
    drawing.text(right, 9, "Coefficient (95% CI)", "end", size=SMALL, bold=True)
    drawing.lines([[(MARGIN, 16), (right, 16)]], RULE)
    top, middles = 19.0, []
    for index, (term, value) in enumerate(zip(terms, values, strict=True)):
        if index and term["moderator"] != terms[index - 1]["moderator"]:
            top += 4
        lines = wrap(term["term"], room, 3, SMALL)
        height = len(lines) * line_height(SMALL) + 3
        middles.append(top + height / 2)
        drawing.text(MARGIN, middles[-1], lines, size=SMALL)
        drawing.text(right, middles[-1], value, "end", size=SMALL)
        top += height
    guide(drawing, axis, 0, 16, top + 3)
    intervals = [
        (y, term["ci_low"], term["ci_high"])
        for y, term in zip(middles, terms, strict=True)
        if term in bounded
    ]
    whiskers(drawing, axis, intervals, BLUE)
    drawing.dots([axis(term["estimate"]) for term in terms], middles)
    drawing.height = bottom_axis(drawing, axis, top + 3, "Coefficient")
    return drawing
