"""Whether a simulated review's tree is supported, at a cost that suits the review's size.

The budget follows from the trees' cost model and never from a clock, so results are repeatable.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from metagrove.parallel import thread_map
from metagrove.plan.simulation import DetectableSettings
from metagrove.plan.tree import TreeSettings
from metagrove.table import Floats
from metagrove.trees import TreeJob, estimate_seconds
from metagrove.trees.cart.permutation import SCHEMES, PermutationTest, p_value
from metagrove.trees.means import dersimonian_laird

_SECONDS = 1.5
_PATIENCE = 60.0  # seconds; a cost above both this and the tree's own needs the plan's consent
_FEWEST, _MOST = 20, 200  # simulations; fewer leave the interval without an upper end
_VERDICTS = 5.0  # for one simulation of both kinds
_OVERHEAD, _TEST_OVERHEAD = 1e-3, 2e-3  # seconds a verdict
_EXTREME_DRAWS = 10  # permutations that are expected beyond the critical value
_FEW_STUDIES = 40  # below it, the null distribution differs too much between reviews to share
_MANY_STUDIES, _FEW_FOLDS = 500, 5  # with so many, smaller training sets change little


@dataclass(frozen=True)
class Budget:
    simulations: int
    tree: TreeSettings
    shared_null: bool
    seconds: float
    refusal: str | None = None

    def description(self) -> str:
        tree = self.tree
        folds = "leave-one-out" if tree.folds == "loo" else f"{tree.folds}-fold"
        test = f" and {tree.permutations} permutations" if tree.permutations else ""
        return (
            f"Each value comes from {self.simulations} simulated reviews with this review's "
            "moderators, variances, studies and REML estimate of τ². The difference was planted in "
            "half of a random moderator, or where halves of two meet, in subgroups of at least "
            f"{smallest_leaf(tree)} studies. Trees used "
            f"{tree.replicates} × {folds} cross-validation{test}"
            + (", with one null distribution for all reviews." if self.shared_null else ".")
        )


def smallest_leaf(tree: TreeSettings) -> int:
    """A leaf of barely `min_leaf` studies cannot be regrown in the folds, whatever its effect."""
    return 2 * tree.min_leaf


def budget_for(
    effects: pd.DataFrame,
    moderators: Sequence[str],
    tree: TreeSettings,
    settings: DetectableSettings,
) -> Budget:
    """A number of simulations in the plan gets the tree's own settings, with no shortcut."""

    def seconds(tree: TreeSettings, **changes: int) -> float:
        return estimate_seconds(effects, moderators, tree.model_copy(update=changes), "study")

    bare = tree.model_copy(update={"adjust": False, "resamples": 0, "leave_out": 0})
    if settings.simulations is not None:
        cost = settings.simulations * _VERDICTS * (seconds(bare) + _OVERHEAD)
        return Budget(settings.simulations, bare, False, cost)

    permutations = min(tree.permutations, math.ceil(_EXTREME_DRAWS / tree.alpha) - 1)
    studies, affordable = effects["study"].nunique(), _SECONDS / (_FEWEST * _VERDICTS)
    if studies >= _MANY_STUDIES and (tree.folds == "loo" or int(tree.folds) > _FEW_FOLDS):
        bare = bare.model_copy(update={"folds": _FEW_FOLDS})
    replicate = seconds(bare, replicates=1, permutations=0)
    test = seconds(bare, replicates=1, permutations=permutations) - replicate
    shared = permutations > 0 and not (studies < _FEW_STUDIES and test < 2 * affordable)
    replicates = min(tree.replicates, 5 if replicate < affordable / 10 else 1)
    testing = 0 if shared else test + _TEST_OVERHEAD
    each = _VERDICTS * (_OVERHEAD + replicates * replicate + testing)
    simulations = min(max(int(_SECONDS / each), _FEWEST), _MOST)
    cost = simulations * each + shared * test
    cheaper = bare.model_copy(update={"replicates": replicates, "permutations": permutations})
    if cost > max(_PATIENCE, seconds(tree)):
        refusal = (
            "The smallest detectable effect was not simulated, since that would take longer than "
            "the tree itself. To have it, set the review's detectable: {simulations: 20}."
        )
        return Budget(0, cheaper, shared, 0.0, refusal)
    return Budget(simulations, cheaper, shared, cost)


class Judge:
    """Effects are given in the order of `job.grower.table`."""

    def __init__(
        self, effects: pd.DataFrame, moderators: Sequence[str], budget: Budget, seed: int
    ) -> None:
        self.job = TreeJob(effects, moderators, budget.tree, study="study", seed=seed)
        self._rows, self._nulls = len(effects), list[Floats]()
        self._untested = None
        if budget.shared_null:
            untested = budget.tree.model_copy(update={"permutations": 0})
            self._untested = TreeJob(effects, moderators, untested, study="study", seed=seed)

    def calibrate(self, review: Callable[[int], Floats | None], threads: int | None) -> None:
        """Draw the shared null distribution, each block from another simulated review."""
        if self._untested is None:
            return
        blocks = range(PermutationTest(self.job.grower).blocks)

        def null(block: int) -> Floats:
            y = review(block)
            test, dispersion = self._test(self.job.grower.table.y if y is None else y)
            return np.array([test.null_block(scheme, block) for scheme in SCHEMES]) / dispersion

        self._nulls = list(np.concatenate(thread_map(null, blocks, threads), axis=1))

    def supports(self, y: Floats) -> bool:
        if self._nulls:
            test, dispersion = self._test(y)
            observed = test.observed() / dispersion
            if any(p_value(observed, null) > self.job.settings.alpha for null in self._nulls):
                return False
        in_data_order = np.zeros(self._rows)
        in_data_order[self.job.inputs.rows] = y
        return (self._untested or self.job).with_effects(in_data_order).verdict().supported

    def _test(self, y: Floats) -> tuple[PermutationTest, float]:
        """With the scale of Q_B under the null, which is all that differs much between reviews."""
        grower = self.job.grower.with_effects(y)
        table, together = grower.table, np.zeros(len(y), np.int64)
        weights = grower.weights(dersimonian_laird(y, table.v, together) * grower.limits.random)
        totals = np.bincount(table.study, weights * (y - np.average(y, weights=weights)))
        return PermutationTest(grower), float((totals**2).sum() / weights.sum())
