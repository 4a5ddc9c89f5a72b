"""The figures that Python's `plot`, `forest` and `funnel` give, for a user to edit."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metagrove.errors import InputError
from metagrove.report import pictures
from metagrove.report.figures.canvas import Page
from metagrove.report.figures.forest_plot import WEIGHT, ForestOptions, forest_plot
from metagrove.report.figures.funnel_plot import funnel_plot
from metagrove.report.figures.style import house_style
from metagrove.report.figures.tree import tree_plot
from metagrove.report.scale import Scale
from metagrove.results.baseline import Pooled
from metagrove.results.review import Findings
from metagrove.results.tree import TreeResult


def tree_figure(tree: TreeResult, measure: str, ax: Axes | None = None) -> Figure:
    return _drawn(tree_plot(tree, Scale.named(measure)), ax)


def forest(found: Findings, ax: Axes | None = None) -> Figure:
    """The report's forest plot, on one page however long."""
    return _drawn(pictures.forest(found, paged=False).pages, ax)


def funnel(found: Findings, ax: Axes | None = None) -> Figure:
    if (picture := pictures.funnel(found)) is None:
        raise InputError("No effect can be estimated, so there is no funnel to draw.")
    return _drawn(picture.pages, ax)


def forest_of(
    effects: pd.DataFrame, pooled: Pooled, measure: str, weights: Sequence[float], ax: Axes | None
) -> Figure:
    """Of a frame with label, yi and vi, in its own order. The weights are in percent."""
    frame = effects.assign(**{WEIGHT: list(weights)}) if len(weights) else effects
    scale = replace(Scale.named(measure), level=pooled.level)
    return _drawn(forest_plot(frame, pooled, scale, ForestOptions("sheet"), paged=False), ax)


def funnel_of(effects: pd.DataFrame, estimate: float, measure: str, ax: Axes | None) -> Figure:
    return _drawn(funnel_plot(effects["yi"], effects["vi"], estimate, Scale.named(measure)), ax)


def _drawn(pages: list[Page], ax: Axes | None) -> Figure:
    if not (ax is None or isinstance(ax, Axes)):
        raise InputError(f"`ax` is a {type(ax).__name__}. Pass one matplotlib Axes, or none.")
    (page,) = pages
    with house_style():
        return page(ax)
