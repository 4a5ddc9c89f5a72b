"""Figures. Each module lays one out as a `Drawing`; `svg` and `render` save it."""

from typing import TYPE_CHECKING

from metagrove.report.words import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def tree_figure(tree: Result, measure: str = "GEN") -> "Figure":
    """The tree as the report shows it, from its entry in the results."""
    from metagrove.report.figures.render import DrawnFigure
    from metagrove.report.figures.tree import tree_drawing
    from metagrove.report.scale import Scale

    return DrawnFigure(tree_drawing(tree, Scale(measure)))
