"""A rule tree's whole procedure, in batches."""

from collections.abc import Sequence

import numpy as np

from metagrove.parallel import thread_map
from metagrove.trees.inputs import Inputs
from metagrove.trees.job import Job, Part, gather, gathered_stability
from metagrove.trees.rules.cost import estimate_seconds
from metagrove.trees.rules.grown import Baseline, GrownTree
from metagrove.trees.rules.growth import Growth
from metagrove.trees.rules.result import RuleRefits, RuleTree
from metagrove.trees.rules.selection import adjusted
from metagrove.trees.rules.testing import Tests
from metagrove.trees.support import Verdict


class RuleJob(Job):
    def __init__(self, inputs: Inputs, baseline: Baseline) -> None:
        super().__init__(inputs)
        self.baseline, self.growth = baseline, Growth(inputs.table, inputs.settings)
        self.tests = Tests(self.growth)
        self._tree: GrownTree | None = None

    def search(self, batch: int = 0, batches: int = 1, threads: int | None = None) -> Part:
        """This batch's draws, for as many steps as seem to pass. Any that lack are made later."""
        if self.growth[0].question:
            self.tests.p(0, threads, batch, batches)  # it is reported, so it is complete
        self.tests.splits(threads, batch, batches)
        return dict(self.tests.drawn)

    def follow_up(
        self, searches: Sequence[Part], batch: int = 0, batches: int = 1, threads: int | None = None
    ) -> Part:
        part, tree = {"batch": np.array(batch)}, self._grown(searches, threads)
        if self.settings.adjust:
            contrasts = [(tree.splits, leaf) for leaf in tree.leaf_of_subgroup]
            contrasts += [(splits, splits + 1) for splits in range(1, tree.leaves)]
            for splits in range(tree.leaves):
                tree.contrasts(splits)  # fitted once, and not by each thread
            found = thread_map(
                lambda contrast: adjusted(tree, self.tests, *contrast),
                contrasts[batch::batches],
                self.inputs.useful_threads(threads),
                "adjusted intervals",
            )
            part["adjusted"] = np.reshape(found, (-1, 3))
        if self.refits:
            part |= self._refits(tree).run(batch, batches, threads)
        return part

    def finish(self, searches: Sequence[Part], follow_ups: Sequence[Part]) -> RuleTree:
        tree = self._grown(searches, 1)
        p = [self.tests.p(step) for step in range(tree.splits or len(self.growth.untested(1)))]
        found = gather(follow_ups, "adjusted") if self.settings.adjust else None
        stability = gathered_stability(self._refits(tree), follow_ups) if self.refits else None
        return RuleTree(self.inputs, tree, p, found, stability)

    def verdict(self) -> Verdict:
        return Verdict.of(self._grown([], 1), passes=True)  # each of its splits has passed

    def seconds(self) -> float:
        return estimate_seconds(self.growth)

    def _grown(self, searches: Sequence[Part], threads: int | None) -> GrownTree:
        if self._tree is None:
            for part in searches:
                self.tests.drawn |= part
            self._tree = GrownTree(self.growth, self.tests.splits(threads), self.baseline)
        return self._tree

    def _refits(self, tree: GrownTree) -> RuleRefits:
        return RuleRefits(self.inputs, tree, self.settings.resamples, self.settings.leave_out)
