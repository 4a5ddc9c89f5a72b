"""A question about one subgroup, as the rows that meet each of its conditions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from metagrove.table import EffectTable
from metagrove.trees.conditions import Branch, Condition, Joint, conditions_of
from metagrove.trees.inputs import Mask


@dataclass(frozen=True)
class Question:
    """Masks cover the whole table."""

    leaf: int
    rows: Mask  # of the leaf
    moderators: tuple[int, ...]  # positions in the table, in order
    meets: tuple[Mask, ...]
    alike: bool = False  # asks for both or neither, and not for all

    @property
    def yes(self) -> Mask:
        if self.alike:
            return self.rows & (self.meets[0] == self.meets[1])
        return np.logical_and.reduce([self.rows, *self.meets])

    def with_condition(self, at: int, meets: Mask) -> Self:
        return replace(self, meets=(*self.meets[:at], meets, *self.meets[at + 1 :]))

    def without(self, at: int) -> Self:
        moderators = self.moderators[:at] + self.moderators[at + 1 :]
        meets = self.meets[:at] + self.meets[at + 1 :]
        return replace(self, moderators=moderators, meets=meets, alike=False)

    def agreement(self, other: Self) -> float:
        """The share of the leaf's rows that the two sort alike, whichever side is called "yes"."""
        if self.leaf != other.leaf:
            return 0.0
        same = float((self.yes == other.yes)[self.rows].mean())
        return max(same, 1 - same)

    def simplest(self, table: EffectTable) -> Self:
        """Without the conditions that change nothing in its subgroup."""
        if len(self.meets) > 1:
            shorter = (self.without(at) for at in reversed(range(len(self.meets))))
            same = next((other for other in shorter if self.agreement(other) == 1), None)
            return self if same is None else same.simplest(table)
        # Either side could be asked for, so name the one with fewer levels.
        moderator, other = table.moderators[self.moderators[0]], ~self.meets[0]
        if moderator.kind != "nominal":
            return self
        yes, no = (len(np.unique(moderator.values[self.rows & side])) for side in (~other, other))
        return self.with_condition(0, other) if yes > no else self

    def branches(self, table: EffectTable) -> tuple[Branch, Branch]:
        """Its two answers, in terms of the values that its subgroup has."""
        parts = list[tuple[Condition, Condition]]()
        for position, meets in zip(self.moderators, self.meets, strict=True):
            moderator = table.moderators[position]
            yes, no = np.flatnonzero(self.rows & meets), np.flatnonzero(self.rows & ~meets)
            lowest = [np.fmin.reduce(moderator.values[side], initial=np.inf) for side in (yes, no)]
            if lowest[0] <= lowest[1]:
                parts.append(conditions_of(moderator, yes, no))
            else:
                parts.append(conditions_of(moderator, no, yes)[::-1])
        if len(parts) == 1:
            return parts[0]
        joint = Joint(tuple(parts), self.alike)
        return joint, replace(joint, answer=False)
