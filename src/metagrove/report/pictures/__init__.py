"""Each figure of a review, with a caption that is true of it. None: there is nothing to draw."""

from metagrove.report.pictures.comparisons import (
    coefficients,
    influence,
    outcomes,
    sensitivity,
    specifications,
)
from metagrove.report.pictures.effects import forest, forest_by_study, funnel
from metagrove.report.pictures.moderators import bubbles, levels
from metagrove.report.pictures.studies import (
    flow,
    risk_of_bias,
    risk_of_bias_summary,
)
from metagrove.report.pictures.trees import pruning, stability, tree

__all__ = [
    "bubbles",
    "coefficients",
    "flow",
    "forest",
    "forest_by_study",
    "funnel",
    "influence",
    "levels",
    "outcomes",
    "pruning",
    "risk_of_bias",
    "risk_of_bias_summary",
    "sensitivity",
    "specifications",
    "stability",
    "tree",
]
