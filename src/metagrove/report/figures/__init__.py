"""Figures, on matplotlib. Each module lays out pages, which `saving` turns into files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from metagrove.errors import InputError
from metagrove.measures import GENERIC

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from metagrove.report.figures.canvas import Page
    from metagrove.results.baseline import Pooled
    from metagrove.results.review import Findings
    from metagrove.results.tree import TreeResult


def tree_figure(tree: "TreeResult", measure: str = GENERIC, ax: "Axes | None" = None) -> "Figure":
    """The tree as the report shows it."""
    from metagrove.report.figures.tree import tree_plot
    from metagrove.report.scale import Scale

    return draw(tree_plot(tree, Scale.named(measure)), ax)


def forest(found: "Findings", ax: "Axes | None" = None) -> "Figure":
    """The report's forest plot, on one page however long."""
    from metagrove.report import pictures

    return draw(pictures.forest(found, paged=False).pages, ax)


def funnel(found: "Findings", ax: "Axes | None" = None) -> "Figure":
    from metagrove.report import pictures

    if (picture := pictures.funnel(found)) is None:
        raise InputError("No effect can be estimated, so there is no funnel to draw.")
    return draw(picture.pages, ax)


def forest_of(
    effects: "pd.DataFrame",
    pooled: "Pooled",
    measure: str = GENERIC,
    weights: Sequence[float] = (),
    ax: "Axes | None" = None,
) -> "Figure":
    """Of a frame with label, yi and vi, in its own order. The weights are in percent."""
    from metagrove.report.figures.forest_plot import WEIGHT, ForestOptions, forest_plot
    from metagrove.report.scale import Scale

    frame = effects.assign(**{WEIGHT: list(weights)}) if len(weights) else effects
    scale = replace(Scale.named(measure), level=pooled.level)
    return draw(forest_plot(frame, pooled, scale, ForestOptions("sheet"), paged=False), ax)


def funnel_of(
    effects: "pd.DataFrame",
    estimate: float | None,
    measure: str = GENERIC,
    ax: "Axes | None" = None,
) -> "Figure":
    from metagrove.report.figures.funnel_plot import funnel_plot
    from metagrove.report.scale import Scale

    return draw(funnel_plot(effects["yi"], effects["vi"], estimate, Scale.named(measure)), ax)


def draw(pages: "list[Page]", ax: "Axes | None") -> "Figure":
    """One page, for a user to edit."""
    from matplotlib.axes import Axes

    from metagrove.report.figures.style import house_style

    if not (ax is None or isinstance(ax, Axes)):
        raise InputError(f"`ax` is a {type(ax).__name__}. Pass one matplotlib Axes, or none.")
    (page,) = pages
    with house_style():
        return page(ax)
