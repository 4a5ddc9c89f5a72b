"""One subtree of a path."""

from functools import cached_property

import numpy as np

from metagrove.means import weighted_means
from metagrove.table import Floats, Integers
from metagrove.trees.cart.grower import Grower
from metagrove.trees.cart.path import Path
from metagrove.trees.cart.subgroups import estimate_subgroups
from metagrove.trees.conditions import Condition, conditions_of
from metagrove.trees.shape import Estimates, Shape


class PrunedTree(Shape):
    def __init__(self, grower: Grower, path: Path, size: int) -> None:
        self.grower, self.path, self.size = grower, path, size
        self.table = grower.table
        self.divided = path.node.tolist()
        self.step_of = {self.divided[step]: step for step in path.steps(size)}

    @property
    def tau2(self) -> float:
        return float(self.path.tau2[self.size])

    def rows_of(self, node: int) -> Integers:
        return self.path.rows_of(node)

    def asked(self, step: int) -> tuple[int]:
        return (int(self.path.moderator[step]),)

    def branches(self, step: int) -> tuple[Condition, Condition]:
        moderator = self.table.moderators[self.path.moderator[step]]
        return conditions_of(moderator, self.rows_of(2 * step + 1), self.rows_of(2 * step + 2))

    @cached_property
    def estimates(self) -> Estimates:
        return estimate_subgroups(self.grower, self.group, self.tau2)

    @cached_property
    def weights(self) -> Floats:
        return self.grower.weights(self.tau2)

    def inner_estimate(self, node: int) -> float:
        rows = self.rows_of(node)
        together = np.zeros(len(rows), np.int64)
        return float(weighted_means(self.table.y[rows], self.weights[rows], together)[0])
