"""One effect that a sheet's columns could give."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from metagrove.plan.sheet import SECOND_GROUP
from metagrove.sheets.proposal.columns import Column
from metagrove.sheets.proposal.headers import Words

Roles = dict[str, Column]
Arms = tuple[str, list[str]]  # the column, and its values that are controls

PAIRED = {"ri": 0.5}  # the pre-post correlation, which studies seldom report
_OTHER_GROUP = SECOND_GROUP | {second: first for first, second in SECOND_GROUP.items()}


@dataclass(eq=False)
class Candidate:
    measure: str
    roles: Roles  # the first is the effect, or group 1's result
    belief: float  # that the columns are what their roles say
    weight: float  # how often such columns, where a sheet has them, are its review's effect
    outcome: Words = frozenset()  # the words that name what was measured
    sides: tuple[Words, ...] = ()  # those that name the two groups
    may_be_swapped: bool = False  # nothing says which group is the control
    computed: set[Column] = field(default_factory=set)  # the columns that hold its effect
    arms: Arms | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # of `effect`, besides the columns
    guess: str = ""  # a question about a column whose header does not name its role
    doubts: list[str] = field(default_factory=list)  # what to settle before the plan can run
    coverage: float = 1  # the share of the rows that have its cells

    @property
    def lead(self) -> Column:
        return next(iter(self.roles.values()))

    @property
    def names(self) -> set[str]:
        return {column.name for column in self.roles.values()}

    @property
    def is_paired(self) -> bool:
        return any("ri" in own for own in [self.settings, *self.settings.get("routes", [])])

    @property
    def score(self) -> float:
        # Between two readings that are both sure, the weight decides.
        sureness = np.interp(self.belief, [0, 0.92, 1], [0, 0.975, 1])
        return float(sureness * self.weight * self.coverage**0.4)

    def but(self, measure: str, roles: Roles, weight: float, **settings: Any) -> "Candidate":
        own = replace(self, measure=measure, roles=roles, weight=weight)
        own.settings, own.doubts = settings, []
        return own

    @staticmethod
    def of_other_group(role: str) -> str:
        return _OTHER_GROUP.get(role, role)

    def swap_groups(self) -> None:
        self.roles = {role: self.roles[self.of_other_group(role)] for role in self.roles}
        self.sides = self.sides[::-1]

    def setting(self) -> dict[str, Any]:
        """The plan's `effect`."""
        roles = {role: column.name for role, column in self.roles.items()}
        return {"measure": self.measure, **roles, **self.settings}
