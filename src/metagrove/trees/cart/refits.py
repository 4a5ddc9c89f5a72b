"""Meta-CART's part in stability and in adjusted intervals: growing the tree again."""

from dataclasses import replace

import numpy as np

from metagrove.table import EffectTable, Floats, Integers
from metagrove.trees.cart.crossval import CrossValidation
from metagrove.trees.cart.grower import Grower
from metagrove.trees.cart.path import Path, grow_path
from metagrove.trees.cart.pruned import PrunedTree
from metagrove.trees.inputs import Inputs, Mask
from metagrove.trees.intervals import invert, quantile, selection_set
from metagrove.trees.stability import Refits, Regrown

VOTERS = 11
_CLEAR_LEAD = 3


class CartRefits(Refits):
    def __init__(self, inputs: Inputs, pruned: PrunedTree, resamples: int, leave_out: int) -> None:
        grower, path = pruned.grower, pruned.path
        # With no split, ask how stable the best rejected one is: a pair, under look-ahead.
        least = min(3 if grower.limits.lookahead else 2, path.leaves[-1])
        size = pruned.size or int(np.searchsorted(path.leaves, least))
        super().__init__(inputs, PrunedTree(grower, path, size), resamples, leave_out)
        if grower.limits.random:
            grower = replace(grower, limits=grower.limits._replace(max_splits=max(1, size)))
        self.grower = grower

    def regrow(self, table: EffectTable) -> Regrown:
        grower = Grower.of(table, self.grower.settings)
        if grower.limits.random:
            grower = replace(grower, limits=self.grower.limits)
        return self._nearest_size(grow_path(grower))

    def without(self, held_out: Mask) -> Regrown:
        if self.table.cluster is not None:  # the rest of its cluster gains weight
            return super().without(held_out)
        regrown = self._nearest_size(grow_path(self.grower, held_out))
        return regrown._replace(group=regrown.group[~held_out])

    def _nearest_size(self, path: Path) -> Regrown:
        size = int(np.abs(path.leaves - self.tree.leaves).argmin())
        steps = {s: (int(path.node[s]), [int(path.moderator[s])]) for s in path.steps(size)}
        return Regrown(steps, path.leaf_of(size))


def adjusted_limits(grower: Grower, folds: Integers, rows: Mask, se: float, df: float) -> Floats:
    """The interval's ends, in standard errors from the estimate of the subgroup of `rows`."""
    if not se > 0:
        return np.full(2, 0.0 if se == 0 else np.nan)
    if rows.all():  # shifting every row changes nothing
        return np.array([-1, 1]) * quantile(df)

    def is_reported(shift: float) -> bool:
        shifted = grower.with_effects(grower.table.y + shift * se * rows)
        path = grow_path(shifted)
        sizes = path.sizes_with_leaf(rows)
        if not sizes:
            return False
        validation = CrossValidation(shifted, path)
        return validation.early_vote(folds.__getitem__, len(folds), _CLEAR_LEAD) in sizes

    return invert(selection_set(is_reported), df)
