"""Whether a simulated review's tree is supported, at a cost that suits the review's size.

The budget counts *work*, which is about a second a unit. It never comes from a clock or from the
estimates of time, so that a faster search does not change a result.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from metagrove.means import dersimonian_laird
from metagrove.models.model import ALPHA
from metagrove.parallel import thread_map
from metagrove.plan.tree import TreeSettings
from metagrove.table import EffectTable, Floats
from metagrove.trees import Job
from metagrove.trees.cart.cost import count_candidates
from metagrove.trees.cart.job import CartJob
from metagrove.trees.cart.permutation import SCHEMES, SPLITS, PermutationTest, p_value
from metagrove.trees.rules.growth import Growth
from metagrove.trees.rules.job import RuleJob
from metagrove.trees.rules.testing import Tests
from metagrove.trees.support import significant

VERDICTS = 5.0  # for one simulation of both kinds
_PATIENCE = 60.0  # work above both this and the tree's own needs the plan's consent
_FEWEST, _MOST = 20, 200  # simulations; fewer leave the interval without an upper end
_FEW_STUDIES = 40  # below it, the null distribution differs too much between reviews to share
_MANY_STUDIES, _FEW_FOLDS = 500, 5  # with so many, smaller training sets change little
_BARE = {"adjust": False, "resamples": 0, "leave_out": 0}


class Judge(ABC):
    """Effects are given in the order of `table`. A number of simulations in the plan gets the
    tree's own settings, with no shortcut. 0 simulations: they would take too long."""

    job: Job  # with the settings of the simulations
    simulations: int
    smallest_leaf: int  # that is planted

    @property
    def table(self) -> EffectTable:
        return self.job.inputs.table

    @property
    @abstractmethod
    def procedure(self) -> str:
        """What the simulated trees did, in a sentence."""

    def calibrate(self, review: Callable[[int], Floats | None], threads: int | None) -> None:  # noqa: B027
        """Draw what all reviews share, if anything."""

    @abstractmethod
    def supports(self, y: Floats) -> bool: ...

    @abstractmethod
    def seconds(self) -> float: ...


def judge_of(job: Job, simulations: int | None) -> Judge:
    if isinstance(job, RuleJob):
        return RuleJudge(job, simulations)
    assert isinstance(job, CartJob)
    return CartJudge(job, simulations)


def _fewer_permutations(tree: TreeSettings, extreme_draws: int) -> int:
    """As many as are expected to give these draws beyond the critical value."""
    return min(tree.permutations, math.ceil(extreme_draws / tree.alpha) - 1)


class RuleJudge(Judge):
    """A rule tree is supported by its first step alone."""

    _WORK = 0.4
    _CLEAR_LEAD = 0.7  # twice the highest of 32 draws, which about one draw in 60 would reach

    def __init__(self, job: RuleJob, simulations: int | None) -> None:
        self._own, tree = job, job.settings
        self.smallest_leaf, self._candidates = 2 * tree.min_leaf, job.growth.candidates
        self._shortcut = simulations is None and tree.alpha >= ALPHA
        draws = tree.permutations if simulations else _fewer_permutations(tree, 5)
        tree = tree.model_copy(update={**_BARE, "permutations": draws, "max_splits": 1})
        self.job = RuleJob(replace(job.inputs, settings=tree), job.baseline)
        conditions, rows = len(self._candidates.conditions.mask), len(job.inputs.rows)
        each = VERDICTS * (1e-3 + draws * 4e-9 * conditions * (conditions + rows))
        affordable = min(max(int(self._WORK / each), _FEWEST), _MOST)
        own = each / VERDICTS * 2 * job.settings.permutations / draws
        self.simulations = simulations or affordable * (affordable * each <= max(_PATIENCE, own))

    @cached_property
    def table(self) -> EffectTable:
        """Simulated effects have no counts, so they take the variances at the pooled effect."""
        working = self._own.growth[0].working
        return replace(super().table, y=working.y, v=working.v, measure=None, counts=None)

    @property
    def procedure(self) -> str:
        draws, most = self.job.settings.permutations, "up to " * self._shortcut
        return f"Trees used {most}{draws} rearrangements of each kind."

    def supports(self, y: Floats) -> bool:
        growth = Growth(replace(self.table, y=y), self.job.settings, self._candidates)
        tests = Tests(growth)
        if self._shortcut and growth[0].question and tests.leads(0, self._CLEAR_LEAD):
            return True
        return tests.splits() > 0

    def seconds(self) -> float:
        return self.simulations * VERDICTS * self.job.seconds()


class CartJudge(Judge):
    _WORK = 1.5
    _OVERHEAD, _TEST_OVERHEAD = 1e-3, 2e-3  # of a verdict

    job: CartJob

    def __init__(self, job: CartJob, simulations: int | None) -> None:
        # A leaf of barely `min_leaf` studies cannot be regrown in the folds, whatever its effect.
        self.smallest_leaf, self._own = 2 * job.settings.min_leaf, job
        tree, self._shared = job.settings.model_copy(update=_BARE), False
        self.simulations, self._nulls = simulations or 0, list[Floats]()
        if simulations is None:
            tree = self._cheaper(tree)
        self.job = self._each = self._with(tree)
        if self._shared:
            self._each = self._with(tree.model_copy(update={"permutations": 0}))

    @property
    def procedure(self) -> str:
        tree = self.job.settings
        folds = "leave-one-out" if tree.folds == self.job.grower.studies else f"{tree.folds}-fold"
        test = f" and {tree.permutations} permutations" if tree.permutations else ""
        ending = ", with one null distribution for all reviews" * self._shared
        return f"Trees used {tree.replicates} × {folds} cross-validation{test}{ending}."

    def calibrate(self, review: Callable[[int], Floats | None], threads: int | None) -> None:
        """Draw the shared null distribution, each block from another simulated review."""

        def null(block: int) -> Floats:
            y = review(block)
            test, dispersion = self._test(self.table.y if y is None else y)
            return np.array([test.null_block(scheme, block) for scheme in SCHEMES]) / dispersion

        if self._shared:
            blocks = range(PermutationTest(self.job.grower).blocks)
            self._nulls = list(np.concatenate(thread_map(null, blocks, threads), axis=1))

    def supports(self, y: Floats) -> bool:
        if self._nulls:
            test, dispersion = self._test(y)
            observed = test.observed() / dispersion
            p = max(p_value(observed, null) for null in self._nulls)
            if not significant(p, self.job.settings.alpha):
                return False
        return self._each.with_effects(y).verdict().leaves > 1

    def seconds(self) -> float:
        shared = self._shared * self.job.seconds()
        return self.simulations * VERDICTS * self._each.seconds() + shared

    def _with(self, tree: TreeSettings) -> CartJob:
        return CartJob(replace(self._own.inputs, settings=tree))

    def _cheaper(self, tree: TreeSettings) -> TreeSettings:
        """Also sets the number of simulations, and whether they share a null distribution."""
        permutations, studies = _fewer_permutations(tree, 10), self._own.grower.studies
        affordable = self._WORK / (_FEWEST * VERDICTS)
        if studies >= _MANY_STUDIES and int(tree.folds) > _FEW_FOLDS:
            tree = tree.model_copy(update={"folds": _FEW_FOLDS})
        replicate = self._work(tree, replicates=1, permutations=0)
        test = self._work(tree, replicates=1, permutations=permutations) - replicate
        self._shared = permutations > 0 and not (studies < _FEW_STUDIES and test < 2 * affordable)
        replicates = min(tree.replicates, 5 if replicate < affordable / 10 else 1)
        testing = 0 if self._shared else test + self._TEST_OVERHEAD
        each = VERDICTS * (self._OVERHEAD + replicates * replicate + testing)
        count = min(max(int(self._WORK / each), _FEWEST), _MOST)
        own = self._work(self._own.settings)
        self.simulations = count * (count * each + self._shared * test <= max(_PATIENCE, own))
        return tree.model_copy(update={"replicates": replicates, "permutations": permutations})

    def _work(self, tree: TreeSettings, **changes: int) -> float:
        tree, grower = tree.model_copy(update=changes), self._own.grower
        rows, candidates = grower.design.rows, count_candidates(grower)
        scan = 6e-9 * candidates + 2e-9 * rows * (grower.design.moderators + 3)
        pair, depth = candidates * scan * tree.lookahead, min(tree.max_depth, 2 * math.log2(rows))
        grow = pair + scan * (tree.max_splits if grower.limits.random else depth)
        grows = (tree.replicates + 240 * tree.adjust) * int(tree.folds)
        grows += tree.resamples + min(tree.leave_out, rows)
        return grows * grow + len(SCHEMES) * tree.permutations * (pair + SPLITS * scan)

    def _test(self, y: Floats) -> tuple[PermutationTest, float]:
        """With the scale of Q_B under the null, which is all that differs much between reviews."""
        grower = self.job.grower.with_effects(y)
        table, together = grower.table, np.zeros(len(y), np.int64)
        weights = grower.weights(dersimonian_laird(y, table.v, together) * grower.limits.random)
        totals = np.bincount(table.study, weights * (y - np.average(y, weights=weights)))
        return PermutationTest(grower), float((totals**2).sum() / weights.sum())
