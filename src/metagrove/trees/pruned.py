"""One subtree of a path: its nodes, subgroups and rules."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metagrove.table import Integers
from metagrove.trees.conditions import Condition, conditions_of, rule_of
from metagrove.trees.grower import Grower
from metagrove.trees.path import Path
from metagrove.trees.subgroups import Estimates, estimate_subgroups, weighted_means


@dataclass(frozen=True)
class PrunedTree:
    grower: Grower
    path: Path
    size: int

    @property
    def leaves(self) -> int:
        return int(self.path.leaves[self.size])

    @property
    def tau2(self) -> float:
        return float(self.path.tau2[self.size])

    @cached_property
    def step_of(self) -> dict[int, int]:
        """The step that splits each inner node."""
        return {int(self.path.node[step]): step for step in self.path.steps(self.size)}

    @cached_property
    def nodes(self) -> list[int]:
        """Each node before its children, and left before right."""
        nodes, waiting = [], [0]
        while waiting:
            nodes.append(node := waiting.pop())
            if node in self.step_of:
                waiting += [2 * self.step_of[node] + 2, 2 * self.step_of[node] + 1]
        return nodes

    @property
    def steps(self) -> list[int]:
        """In the order of their nodes."""
        return [self.step_of[node] for node in self.nodes if node in self.step_of]

    @cached_property
    def subgroup_of(self) -> dict[int, int]:
        """Each leaf's position among the subgroups."""
        leaves = (node for node in self.nodes if node not in self.step_of)
        return {node: position for position, node in enumerate(leaves)}

    @cached_property
    def group(self) -> Integers:
        """Each row's subgroup."""
        positions = np.zeros(max(self.nodes) + 1, np.int64)
        positions[list(self.subgroup_of)] = np.arange(self.leaves)
        return positions[self.path.leaf_of(self.size)]

    @cached_property
    def estimates(self) -> Estimates:
        return estimate_subgroups(self.grower, self.group, self.tau2)

    @property
    def moderators(self) -> tuple[str, ...]:
        used = np.unique(self.path.moderator[list(self.step_of.values())])
        return tuple(self.grower.table.moderators[index].name for index in used)

    def parent(self, node: int) -> int | None:
        return int(self.path.node[(node - 1) // 2]) if node else None

    def condition(self, node: int) -> Condition:
        """What a row meets on its way from the parent to this node."""
        step, side = divmod(node - 1, 2)
        if step not in self._conditions:
            self._conditions[step] = conditions_of(self.grower.table, self.path, step)
        return self._conditions[step][side]

    def conditions(self, node: int) -> list[Condition]:
        """Those on the way from the root."""
        return [*self.conditions(self.parent(node) or 0), self.condition(node)] if node else []

    def rule(self, node: int) -> str:
        return rule_of(self.conditions(node))

    def node_estimate(self, node: int) -> float:
        if node in self.subgroup_of:
            return float(self.estimates.estimate[self.subgroup_of[node]])
        rows = self.path.rows_of(node)
        y, w = self.grower.table.y[rows], self.grower.weights(self.tau2)[rows]
        return float(weighted_means(y, w, np.zeros(len(rows), np.int64))[0])

    @cached_property
    def _conditions(self) -> dict[int, tuple[Condition, Condition]]:
        return {}
