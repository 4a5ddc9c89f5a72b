"""What the search's choice does to an estimate: its adjusted interval, and its shrunken value.

The effects are shifted so that one contrast changes and nothing independent of it does. Each step
is taken again, with its covariance and its critical value held as they were.
"""

from functools import cache

import numpy as np

from metagrove.table import Floats
from metagrove.trees.intervals import invert, most_likely, quantile, selection_set
from metagrove.trees.rules.grown import GrownTree
from metagrove.trees.rules.testing import Tests

# A difference is also found with its sign reversed, which can be far from where it lies.
_SHIFTS = (-13, -10, -8, *range(-6, 7), 8, 10, 13)
_SHRINKING = 0.6  # of the way to the likeliest value given selection, which overshoots
_HAIR = 1 / 16  # standard errors, the precision of the ends
_ANOTHER, _SAME_MODERATORS, _SAME_ROWS = range(3)


def adjusted(tree: GrownTree, tests: Tests, splits: int, contrast: int) -> Floats:
    """The interval's ends and the shrinking, in standard errors from one stage's estimate."""
    found, own = tree.contrasts(splits), tree.stages[splits].working
    estimate, se, df = found.estimate[contrast], found.se[contrast], found.df[contrast]
    if not (se > 0 and df > 0 and np.isfinite(estimate + se)):
        return np.full(3, 0.0 if se == 0 else np.nan)
    if splits == 0:
        return np.array([-1, 1, 0]) * quantile(df)
    along = found.weights[contrast] @ own.axes
    direction = (se * own.axes @ along / (along @ along))[own.group]
    moves = []
    for step, stage in enumerate(tree.stages[:splits]):
        working = stage.working
        # A count's one-step value is its score times its variance, and both stages share the score.
        move = np.where(working.y == own.y, 1, working.v / own.v) * direction
        if np.ptp(working.residuals(move[:, None])) > 1e-9 * se:
            moves.append((stage, tests.critical(step), move))

    @cache
    def outcome(shift: float) -> int:
        worst = _SAME_ROWS
        for stage, least, move in moves:
            evidence = stage.step.evidence(stage.working.y + shift * move)
            question = stage.step.question(evidence) if evidence.statistic > least else None
            if question is None:
                return _ANOTHER
            if question.agreement(stage.asked) < 1:
                if question.moderators != stage.asked.moderators:
                    return _ANOTHER
                worst = _SAME_MODERATORS
        return worst

    difference = contrast > splits
    step = splits - 1 if difference else (tree.stages[splits].nodes[contrast] - 1) // 2
    # Where the estimate would lie if the split that it comes from were spurious.
    chance, margin = -estimate / se, _HAIR
    if not difference:
        before, parent = tree.contrasts(step), tree.stages[step].asked.leaf
        chance += before.estimate[parent] / se
        margin = quantile(before.df[parent]) * before.se[parent] / se
    limits = invert(selection_set(lambda shift: outcome(shift) == _SAME_ROWS, _SHIFTS), df)
    if tests.could_be_chance(step):  # the test knows the effects' real tails, and a t does not
        limits = np.array([min(limits[0], chance - margin), max(limits[1], chance + margin)])
    if not difference:
        return np.append(limits, 0.0)
    # A cut that moves by a row is no sign of the winner's curse, so it still counts here.
    reported = selection_set(lambda shift: outcome(shift) != _ANOTHER, _SHIFTS)
    return np.append(limits, _SHRINKING * most_likely(reported, chance))
