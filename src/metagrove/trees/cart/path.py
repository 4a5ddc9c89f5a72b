"""A grown tree as its sequence of nested subtrees. A *size* is a position in that sequence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metagrove.table import Floats, Integers
from metagrove.trees.cart.grower import Grower
from metagrove.trees.cart.kernels import pruning
from metagrove.trees.cart.kernels.layout import TIE, Forest, Indices, Limits
from metagrove.trees.inputs import Mask


@dataclass(frozen=True)
class Path:
    # By step, which splits `node[step]` into nodes `2 * step + 1` and `2 * step + 2`
    node: Indices
    moderator: Indices
    score: Floats
    first_size: Integers  # the smallest subtree that has the step; `sizes` if none does
    # By size
    leaves: Integers
    q_between: Floats
    tau2: Floats
    cp: Floats  # fixed effect only
    # By row
    reached: Indices

    @property
    def sizes(self) -> int:
        return len(self.leaves)

    def steps(self, size: int) -> list[int]:
        return np.flatnonzero(self.first_size <= size).tolist()

    def leaf_of(self, size: int) -> Integers:
        """Each row's leaf in the subtree of this size."""
        leaf = list(range(2 * len(self.node) + 1))
        for step in np.flatnonzero(self.first_size > size).tolist():
            leaf[2 * step + 1] = leaf[2 * step + 2] = leaf[self.node[step]]
        return np.array(leaf)[self.reached]

    def rows_of(self, node: int) -> Integers:
        order, start, count = self._slices
        return order[start[node] : start[node] + count[node]]

    def sizes_with_leaf(self, rows: Mask) -> range:
        """The sizes at which exactly these rows form a leaf."""
        inside, everyone = self._counts(self.reached[rows]), self._counts(self.reached)
        node = int(self.reached[rows.argmax()])
        while inside[node] < inside[0]:
            node = int(self.node[(node - 1) // 2])
        if everyone[node] != inside[0]:
            return range(0)
        since = self.first_size[(node - 1) // 2] if node else 0
        return range(since, self.first_size[self.node == node].min(initial=self.sizes))

    def _counts(self, deepest: Indices) -> list[int]:
        count = np.bincount(deepest, minlength=2 * len(self.node) + 1).tolist()
        for step, node in reversed(list(enumerate(self.node.tolist()))):
            count[node] += count[2 * step + 1] + count[2 * step + 2]
        return count

    @cached_property
    def _slices(self) -> tuple[Integers, list[int], list[int]]:
        count = self._counts(self.reached)
        start = [0] * len(count)
        for step, node in enumerate(self.node.tolist()):
            start[2 * step + 2] = start[node] + count[node] - count[2 * step + 2]
            start[2 * step + 1] = start[2 * step + 2] - count[2 * step + 1]
        return np.array(start)[self.reached].argsort(kind="stable"), start, count


def grow_path(grower: Grower, held_out: Mask | None = None, limits: Limits | None = None) -> Path:
    """Held-out rows stay at the root."""
    risk = 0.0 if grower.limits.random else root_risk(grower, held_out)
    floor = grower.settings.cp or 0.0
    forest = grower.grow(held_out=held_out, limits=limits, negligible=floor * risk)
    splits = int(forest.splits[0])
    score = forest.score[0, :splits]
    if grower.limits.random:
        first_size, leaves = np.arange(1, splits + 1), np.arange(1, splits + 2)
        q_between, tau2 = np.append(0.0, score), forest.tau2[0, : splits + 1]
        cp = np.full(splits + 1, np.nan)
    else:
        relative = complexities(forest)[0, :splits] / (risk or 1.0)
        first_size, cp = _weakest_links(relative, floor)
        leaves = 1 + np.bincount(first_size, minlength=len(cp))[: len(cp)].cumsum()
        q_between = np.bincount(first_size, score, minlength=len(cp))[: len(cp)].cumsum()
        tau2 = np.zeros(len(cp))
    steps = (forest.node[0, :splits], forest.moderator[0, :splits], score)
    reached = forest.reached[0] if held_out is None else np.where(held_out, 0, forest.reached[0])
    return Path(*steps, first_size, leaves, q_between, tau2, cp, reached)


def root_risk(grower: Grower, held_out: Mask | None = None) -> float:
    """The fixed-effect Q of the training rows."""
    w = grower.weights(0.0) * (1 if held_out is None else ~held_out)
    y = grower.table.y - grower.table.y[w.argmax()]
    return float((w * (y - (w * y).sum() / w.sum()) ** 2).sum())


def complexities(forest: Forest) -> Floats:
    trees, steps = forest.node.shape
    complexity = np.zeros((trees, steps))
    links = np.empty((2, 2 * steps + 1), np.int32)
    pruning.complexities(forest, complexity, links, np.empty((2, steps)))
    return complexity


def _weakest_links(relative: Floats, floor: float) -> tuple[Integers, Floats]:
    """Each step's first size, and each size's cp. Steps of equal complexity come together."""
    kept = np.sort(relative[relative > max(floor, TIE**2)])[::-1]
    last_of_equals = np.append(kept[1:] < kept[:-1] * (1 - TIE), True)[: len(kept)]
    cp = kept[last_of_equals]
    return 1 + np.searchsorted(-cp, -relative), np.append(cp, floor)
