"""The forest plot, and a caption that is true of how it was drawn."""

import pandas as pd

from metagrove.report import verdicts, words
from metagrove.report.content import Picture
from metagrove.report.figures.forest import MOST_DRAWN, MOST_LABELLED, forest_drawings
from metagrove.report.scale import Scale
from metagrove.report.words import Result

_MOST_SUBGROUPS = 40
_ONE_PAGE = 50


def forest_picture(
    results: Result, effects: pd.DataFrame, scale: Scale, name: str | None = None, main: bool = True
) -> Picture:
    """Grouped by the subgroups of the tree `name`. Only the main plot may run over pages."""
    tree = results["trees"].get(name)
    if tree and tree["leaves"] > _MOST_SUBGROUPS:
        tree = None
    labelled = len(effects) <= (MOST_LABELLED if main else _ONE_PAGE)
    grouped = f", by the subgroups of the {verdicts.title(name, tree)}" if name and tree else ""
    marks = (
        "Squares are effects, larger when more precise, and lines their 95% confidence intervals."
        if labelled
        else "Dots are effects in order of size, and lines their 95% confidence intervals. "
        "tables/effects.csv names each effect."
    )
    note = words.sentences(
        marks,
        f"About {MOST_DRAWN:,} evenly spaced effects are drawn." * (len(effects) > MOST_DRAWN),
        "The black diamond is the baseline’s pooled estimate.",
        tree and f"The tree is {tree['verdict']}.",
    )
    return Picture(
        "forest" if main else f"forest_by_{name}_tree",
        f"Forest plot of {words.evidence(results)}{grouped}.",
        note,
        forest_drawings(effects, results["pooled"], tree, scale, labelled),
    )
