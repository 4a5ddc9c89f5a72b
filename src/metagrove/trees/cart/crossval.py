"""Cross-validated errors, the c-SE rule and the vote."""

from collections.abc import Callable

import numpy as np

from metagrove.parallel import thread_map
from metagrove.table import Floats, Integers
from metagrove.trees.cart.grower import Grower
from metagrove.trees.cart.kernels.layout import TIE
from metagrove.trees.cart.kernels.pruning import fixed_losses, random_losses
from metagrove.trees.cart.path import Path, complexities, root_risk
from metagrove.trees.inputs import Mask

_CAP = 3.0  # no row's squared error counts for more than one with 3 times the median variance


class CrossValidation:
    """Errors of the subtrees of one path, for any folds."""

    def __init__(self, grower: Grower, path: Path) -> None:
        self.grower, self.path = grower, path
        y, v, share = grower.table.y, grower.table.v, grower.design.share
        if grower.limits.random:
            self.multiplier = share
            if grower.settings.pruning == "robust":
                variance = v + path.tau2[0]
                middle = np.sort(variance)[[(len(v) - 1) // 2, len(v) // 2]].sum() / 2
                self.multiplier = share * np.minimum(1, _CAP * middle / variance)
            self.scale = float((self.multiplier * (y - y.mean()) ** 2).sum())
        else:
            self.multiplier, self.scale = grower.weights(0.0), root_risk(grower)
        self.rows = np.array([y - y[v.argmin()], v, share, self.multiplier])

    def curves(self, folds: Integers, threads: int | None = 1) -> Floats:
        """The error and its standard error (replicate x 2 x size), for replicate x row folds."""
        replicates, rows = folds.shape
        if self.path.sizes == 1 and (self.scale == 0 or folds.max() == 0):
            return np.full((replicates, 2, 1), np.nan)
        labels, width = np.arange(folds.max() + 1), self.grower.trees_at_once

        def losses_of(first: int) -> Floats:
            held_out = folds[:, None, :] == labels[first : first + width, None]
            losses = self._losses(held_out.reshape(-1, rows))
            return losses.reshape(replicates, -1, self.path.sizes, 3).sum(axis=1)

        parts = thread_map(losses_of, range(0, len(labels), width), threads, "cross-validation")
        loss, squared, weighted_square = sum(parts[1:], parts[0]).transpose(2, 0, 1)
        if self.grower.limits.random or self.grower.settings.pruning == "robust":
            variance = squared - loss**2 / rows
        else:
            weight = self.multiplier.sum()
            variance = weight / rows * (weighted_square - loss**2 / weight)
        return np.stack([loss, np.sqrt(np.maximum(variance, 0))], axis=1) / self.scale

    def _losses(self, held_out: Mask) -> Floats:
        held = held_out.view(np.uint8)
        sums = np.empty((2 * self.grower.limits.max_splits + 1, 2))
        if self.grower.limits.random:
            losses = np.zeros((len(held), self.path.sizes, 3))
            random_losses(self.grower.grow(held_out=held_out), held, self.rows, sums, losses)
            return losses
        cp = self.path.cp
        thresholds = self.scale * np.append(10 * cp[0], np.sqrt(cp[:-1] * cp[1:]))
        training_share = (self.multiplier * ~held_out).sum(axis=1) / self.multiplier.sum()
        least = thresholds[-1] * training_share.min()
        forest = self.grower.grow(held_out=held_out, negligible=least)
        scaled = complexities(forest) / training_share[:, None]
        first_size = np.searchsorted(-thresholds, -scaled, side="right")
        changes = np.zeros((len(held), self.path.sizes + 1, 3))
        fixed_losses(forest, held, self.rows, sums, changes, first_size)
        return changes.cumsum(axis=1)[:, :-1]

    def early_vote(self, folds_of: Callable[[range], Integers], replicates: int, lead: int) -> int:
        """The vote, stopped once a size leads by `lead` or cannot be caught."""
        votes, done = np.zeros(self.path.sizes + 1, np.int64), 0
        while True:
            runner_up, leader = np.sort(votes)[-2:]
            ahead, left = leader - runner_up, replicates - done
            # The fewest replicates that could settle it.
            needed = min(lead - ahead, (left - ahead) // 2 + 1, left)
            if needed <= 0 or self.path.sizes == 1:
                return int(votes.argmax())
            needed = min(needed, replicates_at_once(self.grower))
            curves = self.curves(folds_of(range(done, done + needed)))
            votes[:-1] += count_votes(curves, self.grower.settings.c or 0.0)
            done += needed


def replicates_at_once(grower: Grower) -> int:
    return max(1, grower.trees_at_once // int(grower.settings.folds))


def count_votes(curves: Floats, c: float) -> Integers:
    """How many replicates choose each size: the smallest within `c` standard errors of the best."""
    error, se = curves[:, 0], curves[:, 1]
    best = np.arange(len(error)), error.argmin(axis=1)
    limit = (error[best] + c * se[best]) * (1 + TIE)
    return np.bincount((error <= limit[:, None]).argmax(axis=1), minlength=error.shape[1])
