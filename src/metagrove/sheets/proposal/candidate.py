"""One effect that a sheet's columns could give."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from metagrove.sheets.proposal.headers import Words
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.sheet import Mask


@dataclass(eq=False)
class Candidate:
    measure: str
    roles: dict[str, str]
    rows: Mask  # those that have its cells
    merit: float  # raw results go before computed ones, and sure readings before guesses
    outcome: Words = frozenset()  # the words that name what was measured
    sides: tuple[Words, ...] = ()
    doubt: str = ""  # what the user must settle before the plan can run
    may_be_swapped: bool = False  # nothing says which group is the control
    is_plain: bool = False  # its headers leave no doubt, though any comparison would go first
    note: str = ""
    arms: tuple[str, list[str]] | None = None  # the column, and its values that are controls
    optional: dict[str, str] = field(default_factory=dict)
    routes: list[dict[str, Any]] = field(default_factory=list)

    def setting(self) -> dict[str, Any]:
        """The plan's `effect`."""
        if not self.routes:
            return {"measure": self.measure, **self.roles}
        # A route names the spreads, where another column says what they are.
        shared = {role: name for role, name in self.roles.items() if not role.startswith("sd")}
        return {"measure": self.measure, **shared, "routes": self.routes}


def complete_rows(table: Table, roles: dict[str, str]) -> Mask:
    """RevMan fills the columns that a row does not use with 0."""
    rows = np.ones(table.cells.size, dtype=bool)
    for role, name in roles.items():
        if name in table.numbers:
            is_positive = re.fullmatch(r"(pre_)?(sd|se|n|v)[12]?i", role)
            rows &= table.numbers[name] > 0 if is_positive else ~np.isnan(table.numbers[name])
    return rows


def candidate(table: Table, measure: str, roles: dict[str, str], merit: float) -> Candidate:
    return Candidate(measure, roles, complete_rows(table, roles), merit)
