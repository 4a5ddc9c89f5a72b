"""A tree's nodes, subgroups and rules, whichever search found them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metagrove.table import EffectTable, Floats, Integers
from metagrove.trees.conditions import Branch, rule_of


@dataclass(frozen=True)
class Estimates:
    """By subgroup."""

    estimate: Floats
    se: Floats
    df: Floats  # infinite where rows are independent
    # For adjusted intervals: they allow for heterogeneity, also in a fixed-effect tree, and for
    # its being estimated. Choosing splits shrinks that estimate, which a normal tail punishes.
    full_se: Floats
    full_df: Floats


class Shape(ABC):
    """Step `s` splits a node into nodes `2s + 1` and `2s + 2`. Node 0 is the root."""

    table: EffectTable
    step_of: dict[int, int]  # the step that splits each inner node, in the order of the steps
    divided: Sequence[int]  # the node that each step splits, also where it was pruned away

    @property
    @abstractmethod
    def tau2(self) -> float:
        """The heterogeneity that is left within the subgroups."""

    @abstractmethod
    def rows_of(self, node: int) -> Integers: ...

    @abstractmethod
    def asked(self, step: int) -> tuple[int, ...]:
        """The positions in the table of a step's moderators."""

    @abstractmethod
    def branches(self, step: int) -> tuple[Branch, Branch]:
        """What the rows of a step's two children meet."""

    @property
    @abstractmethod
    def estimates(self) -> Estimates: ...

    @abstractmethod
    def inner_estimate(self, node: int) -> float: ...

    @property
    @abstractmethod
    def weights(self) -> Floats:
        """Each row's weight in its subgroup's mean."""

    @property
    def leaves(self) -> int:
        return len(self.step_of) + 1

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
        group = np.empty(len(self.table.y), np.int64)
        for node, position in self.subgroup_of.items():
            group[self.rows_of(node)] = position
        return group

    @property
    def moderators(self) -> tuple[str, ...]:
        used = {at for step in self.step_of.values() for at in self.asked(step)}
        return tuple(self.table.moderators[at].name for at in sorted(used))

    def parent(self, node: int) -> int | None:
        return self.divided[(node - 1) // 2] if node else None

    def condition(self, node: int) -> Branch:
        """What a row meets on its way from the parent to this node."""
        step, side = divmod(node - 1, 2)
        if step not in self._branches:
            self._branches[step] = self.branches(step)
        return self._branches[step][side]

    def conditions(self, node: int) -> list[Branch]:
        """Those on the way from the root."""
        return [*self.conditions(self.parent(node) or 0), self.condition(node)] if node else []

    def rule(self, node: int) -> str:
        return rule_of(self.conditions(node))

    def node_estimate(self, node: int) -> float:
        if node in self.subgroup_of:
            return float(self.estimates.estimate[self.subgroup_of[node]])
        return self.inner_estimate(node)

    @cached_property
    def _branches(self) -> dict[int, tuple[Branch, Branch]]:
        return {}
