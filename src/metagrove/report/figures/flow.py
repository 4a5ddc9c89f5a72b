"""The PRISMA 2020 flow diagram."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from metagrove.plan.report import Screening
from metagrove.report.figures.canvas import Canvas, Page, Point
from metagrove.report.figures.style import BLUE, INK, MARGIN, MUTED, SIZE, TINT, WHITE, WIDTH
from metagrove.report.figures.text import line_height, wrap

_PAD, _GAP, _BOX, _INDENT = 6.0, 16.0, 208.0, 8.0
_MAIN, _SIDE = 30.0, WIDTH - MARGIN - _BOX
_MOST_ITEMS = 15
Lines = list[tuple[str, bool]]  # each with whether it is indented


@dataclass(frozen=True)
class _Step:
    phase: str
    main: Lines
    side: Lines  # what leaves the flow there, or without `main` what joins it

    @property
    def height(self) -> float:
        return max(_height(self.main), _height(self.side))


def flow_plot(counts: Screening) -> list[Page]:
    removed = {"Duplicate records": counts.duplicates}
    removed |= {"Removed for other reasons": counts.removed} if counts.removed else {}
    included = {"Studies included in review": counts.studies}
    included["Reports of included studies"] = counts.reports_included
    steps = [
        _Step(
            "Identification",
            _listed("Records identified", counts.identified),
            _listed("Records removed before screening", removed),
        ),
        _Step(
            "Screening",
            _item("Records screened", counts.screened),
            _item("Records excluded", counts.excluded),
        ),
        *[_Step("Screening", [], _listed("Reports from other sources", counts.other_sources))]
        * bool(counts.other_sources),
        _Step(
            "Screening",
            _item("Reports sought for retrieval", counts.sought),
            _item("Reports not retrieved", counts.not_retrieved),
        ),
        _Step(
            "Screening",
            _item("Reports assessed for eligibility", counts.assessed),
            _listed("Reports excluded", counts.reports_excluded),
        ),
        _Step(
            "Included",
            [line for item in included.items() for line in _item(*item)],
            _item("Studies with no effect to pool", counts.not_pooled) * bool(counts.not_pooled),
        ),
    ]
    if counts.not_pooled:
        pooled = _item("Studies in the meta-analysis", counts.studies - counts.not_pooled)
        steps.append(_Step("Included", pooled, []))
    return [partial(_draw, steps)]


def _item(name: str, count: int, indented: bool = False) -> Lines:
    text = f"{name} (n\u00a0=\u00a0{count:,})"
    return [(line, indented) for line in wrap(text, _BOX - 2 * _PAD - _INDENT, 4, SIZE)]


def _listed(title: str, counts: Mapping[str, int]) -> Lines:
    items = list(counts.items())
    if len(items) > _MOST_ITEMS + 1:
        rest = items[_MOST_ITEMS:]
        items = [*items[:_MOST_ITEMS], (f"{len(rest)} others", sum(count for _, count in rest))]
    parts = [line for name, count in items for line in _item(name, count, True)]
    return _item(title, sum(counts.values())) + parts


def _height(lines: Lines) -> float:
    return len(lines) * line_height(SIZE) + 2 * _PAD


def _draw(steps: list[_Step]) -> Figure:
    # A phase's name needs room along its bar.
    heights = [
        max(step.height, {"Identification": 70, "Included": 48}.get(step.phase, 0))
        for step in steps
    ]
    canvas = Canvas(sum(heights) + _GAP * (len(steps) - 1) + 2 * MARGIN)
    top, above, centre = MARGIN, None, _MAIN + _BOX / 2
    phases: dict[str, list[float]] = {}
    for step, height in zip(steps, heights, strict=True):
        y = top + height / 2
        phases.setdefault(step.phase, []).extend([top, top + height])
        if step.main:
            _draw_box(canvas, _MAIN, y, step.main, step.phase == "Included")
            if above is not None:
                _arrow(canvas, (centre, above), (centre, y - _height(step.main) / 2))
            above = y + _height(step.main) / 2
        if step.side:
            _draw_box(canvas, _SIDE, y, step.side, False)
            start, end = (_MAIN + _BOX, _SIDE) if step.main else (_SIDE, centre)
            _arrow(canvas, (start, y), (end, y))
        top += height + _GAP
    for phase, levels in phases.items():
        canvas.box(MARGIN, levels[0], MARGIN + 16, levels[-1], TINT, TINT)
        at = MARGIN + 11, (levels[0] + levels[-1]) / 2
        upright = {"rotation": 90, "rotation_mode": "anchor", "ha": "center"}
        canvas.ax.text(*at, phase, upright, transform=canvas.points, size=SIZE, weight="bold")
    return canvas.figure


def _draw_box(canvas: Canvas, left: float, y: float, lines: Lines, final: bool) -> None:
    top = y - _height(lines) / 2
    canvas.box(left, top, left + _BOX, 2 * y - top, *((TINT, BLUE) if final else (WHITE, MUTED)))
    for at, (line, indented) in enumerate(lines):
        middle = top + _PAD + (at + 0.5) * line_height(SIZE)
        canvas.text(left + _PAD + _INDENT * indented, middle, line, size=SIZE)


def _arrow(canvas: Canvas, start: Point, end: Point) -> None:
    head = "-|>,head_length=4.5,head_width=2"
    canvas.add(
        FancyArrowPatch(start, end, arrowstyle=head, shrinkA=0, shrinkB=0, color=INK, lw=0.7)
    )
