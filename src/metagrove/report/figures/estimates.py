"""Estimates side by side: of outcomes, levels, variants, coefficients and left-out studies."""

from collections.abc import Sequence
from dataclasses import dataclass

from metagrove.report.figures.canvas import Page
from metagrove.report.figures.forest_plot import estimate_text
from metagrove.report.figures.rows import NOTHING, Column, Part, Row, fitted_axis, table_pages
from metagrove.report.figures.style import BLUE, INK, ORANGE
from metagrove.report.scale import Scale
from metagrove.results.baseline import Interval, Level


@dataclass(frozen=True)
class Entry:
    """A heading, if it has no `fit`."""

    label: str
    fit: Interval | Level | None = None
    before: Sequence[str] = ()  # its cells before the plot
    after: Sequence[str] = ()  # and after the estimate
    main: bool = False  # a diamond, which the others are compared with
    flagged: bool = False


@dataclass(frozen=True)
class Estimates:
    """Those that share a scale, and so an axis."""

    scale: Scale
    entries: Sequence[Entry]
    title: str = ""  # of the axis, if it is not the scale's


def estimates_plot(
    title: str,
    sets: Sequence[Estimates],
    before: Sequence[str] = (),
    after: Sequence[str] = (),
    header: str = "",
) -> list[Page]:
    """`title` heads the labels, `header` the estimates, `before` and `after` the other cells."""
    shorts = {each.scale.short for each in sets}
    levels = {each.scale.ci for each in sets}
    header = header or (shorts.pop() if len(shorts) == 1 else "Estimate")
    header = f"{header} ({levels.pop() if len(levels) == 1 else 'CI'})"
    columns = [*map(Column, before), *(Column(name, after=True) for name in (header, *after))]
    parts = []
    for each in sets:
        rows = [_row(entry, each.scale) for entry in each.entries]
        main = next((row.values for row in rows if row.kind == "summary"), NOTHING)
        parts.append(Part(rows, fitted_axis(each.scale, rows, each.title), main))
    return table_pages(title, columns, parts)


def _row(entry: Entry, scale: Scale) -> Row:
    if entry.fit is None:
        return Row("heading", entry.label)
    values = scale.shown([entry.fit.estimate, entry.fit.ci_low, entry.fit.ci_high])
    cells = [*entry.before, estimate_text(scale, values), *entry.after]
    color = INK if entry.main else ORANGE if entry.flagged else BLUE
    kind = "summary" if entry.main else "point"
    return Row(kind, entry.label, cells, tuple(values.tolist()), 4.5, color, entry.flagged)  # type: ignore[arg-type]
