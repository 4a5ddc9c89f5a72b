"""Each moderator against the effect, two panels abreast."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from metagrove.report.figures.axis import (
    Axis,
    bottom_axis,
    bulk,
    evenly,
    guide,
    left_axis,
    left_room,
    limits,
    scatter,
)
from metagrove.report.figures.drawing import FAINT, MARGIN, MUTED, PAGE_HEIGHT, WIDTH, Drawing
from metagrove.report.figures.fonts import SMALL, line_height, text_width, wrap
from metagrove.report.scale import Scale
from metagrove.report.words import Result, plain

MOST_LEVELS = 20
_MOST_POINTS = 12_000  # over all panels
_PANEL = WIDTH / 2 - 16
_PLOT = 110.0


def points_per_panel(moderators: int) -> int:
    return max(200, min(2000, _MOST_POINTS // moderators))


@dataclass(frozen=True)
class _Effects:
    """What all panels share."""

    y: np.ndarray
    radius: np.ndarray
    drawn: np.ndarray  # positions
    span: tuple[float, float]
    pooled: float | None
    title: str


@dataclass
class _Page:
    drawing: Drawing
    bottoms: list[float]


def moderator_drawings(
    effects: pd.DataFrame, names: list[str], pooled: Result, scale: Scale
) -> list[Drawing]:
    rows = effects.sort_values(["yi", "vi", "label"])
    precision = 1 / (rows["vi"].to_numpy() + (pooled["tau2"] or 0))
    radius = np.maximum(3.0 * np.sqrt(precision / precision.max()), 1.1)
    radius *= 0.75 if len(rows) > 200 else 1
    y = rows["yi"].to_numpy()
    span = limits([*bulk(y), pooled["estimate"]])
    some = evenly(len(rows), points_per_panel(len(names)))
    dots = _Effects(y, radius, some, span, pooled["estimate"], scale.title)
    pages = [_Page(Drawing(), [0.0, 0.0])]
    for name in names:
        panel = _numeric if pd.api.types.is_numeric_dtype(rows[name]) else _levels
        title = wrap(name, _PANEL, 2, bold=True)
        heading = len(title) * line_height() + 8
        for page in (pages[-1], _Page(Drawing(), [0.0, 0.0])):
            column = int(page.bottoms[1] < page.bottoms[0])
            left, top, trial = MARGIN + column * (WIDTH / 2 + 6), page.bottoms[column], Drawing()
            trial.text(left, top + heading / 2, title, bold=True)
            bottom = panel(trial, left, top + heading, rows[name], dots)
            if bottom <= PAGE_HEIGHT or top == 0:
                break
        if page is not pages[-1]:
            pages.append(page)
        page.drawing.marks += trial.marks
        page.drawing.cut_short |= trial.cut_short
        page.drawing.height = max(page.drawing.height, bottom)
        page.bottoms[column] = bottom + 6
    if len(names) == 1:
        pages[0].drawing.width = WIDTH / 2
    return [page.drawing for page in pages]


def _numeric(drawing: Drawing, left: float, top: float, values: pd.Series, dots: _Effects) -> float:
    x = values.to_numpy(dtype=float)
    known = x[~np.isnan(x)]
    some = dots.drawn[~np.isnan(x[dots.drawn])]
    remarks = [f"{len(x) - len(known):,} not reported"] * (len(known) < len(x))
    # Doses and areas often span several powers of ten, and would pile up at zero.
    skewed = len(known) > 0 and known.min() > 0 and known.max() > 100 * known.min()
    skewed = skewed and known.max() > 10 * np.median(known)
    if skewed:
        x, known = np.log10(x), np.log10(known)
        remarks.append("log scale")
    up = Axis(*dots.span, top + _PLOT, top)
    start = left - MARGIN + left_room(up, dots.title)
    across = Axis(*limits([known.min(), known.max()] if len(known) else []), start, left + _PANEL)
    left_axis(drawing, up, start, dots.title)
    if dots.pooled is not None:
        drawing.lines(
            [[(start, up(dots.pooled)), (across.end, up(dots.pooled))]], MUTED, 0.5, (2, 2)
        )
    scatter(drawing, across, up, x[some], dots.y[some], dots.radius[some])
    # Years take no thousands separator.
    ticks = across.ticks(skewed or bool(np.all(known % 1 == 0)), grouped=across.high >= 10_000)
    if skewed:
        ticks = [(power, plain(10.0**power)) for power, _ in ticks]
        ticks = next(ticks[::n] for n in range(1, len(ticks) + 1) if across.roomy(ticks[::n]))
    title = f"{values.name} ({'; '.join(remarks)})" if remarks else str(values.name)
    return bottom_axis(drawing, across, up.start, title, ticks)


def _levels(drawing: Drawing, left: float, top: float, values: pd.Series, dots: _Effects) -> float:
    groups = _groups(values)
    labels = [f"{label} ({len(members):,})" for label, members in groups]
    room = min(max(text_width(label, SMALL) for label in labels) + 1, 104)
    across = Axis(*dots.span, left + max(room, 50) + 6, left + _PANEL)
    bottom = top
    for label, (_, members) in zip(labels, groups, strict=True):
        lines = wrap(label, room, 3 if len(groups) <= 12 else 2, SMALL)
        height = max(len(lines) * line_height(SMALL) + 4, 18 if len(groups) <= 6 else 13)
        middle = bottom + height / 2
        drawing.text(across.start - 6, middle, lines, "end", size=SMALL)
        drawing.lines([[(across.start, middle), (across.end, middle)]], FAINT, 0.5)
        drawn = members[
            evenly(len(members), max(20, len(members) * len(dots.drawn) // len(values)))
        ]
        # Golden-ratio steps spread neighbours apart with no random numbers.
        spread = (np.arange(len(drawn)) * 0.618034 + 0.5) % 1
        band = Axis(0, 1, middle - 0.25 * height, middle + 0.25 * height)
        scatter(drawing, across, band, dots.y[drawn], spread, 0.85 * dots.radius[drawn])
        bottom += height
    guide(drawing, across, dots.pooled, top, bottom)
    return bottom_axis(drawing, across, bottom, dots.title)


def _groups(values: pd.Series) -> list[tuple[str, np.ndarray]]:
    """The rows of each level in its order, with the rarest levels taken together."""
    levels = pd.Categorical(values).remove_unused_categories()
    codes = levels.codes
    sizes = np.bincount(codes[codes >= 0], minlength=len(levels.categories))
    most = len(sizes) if len(sizes) <= MOST_LEVELS + 1 else MOST_LEVELS
    common = np.sort(np.argsort(-sizes, kind="stable")[:most])
    groups = [(str(levels.categories[code]), codes == code) for code in common]
    groups.append((f"{len(sizes) - most} other levels", ~np.isin(codes, [-1, *common])))
    groups.append(("not reported", codes < 0))
    return [(label, np.flatnonzero(members)) for label, members in groups if members.any()]
