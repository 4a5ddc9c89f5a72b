"""One row for each arm: every treated row is paired with its group's control."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from metagrove.errors import Problem
from metagrove.plan.reading import Arms
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets.cells import Cells
from metagrove.sheets.selection import (
    Reasons,
    check_values_occur,
    exclusion_words,
    meeting,
    outranked,
    preference,
)
from metagrove.sheets.sheet import Mask
from metagrove.table import ROWS_NAMED, Floats, Integers, name_rows

CONTROL_USED = "arms: the control of other rows"
CONTROL_UNUSED = "arms: a control with no treated arm to compare"
MOST_CONTROLS = 10  # that are combined


def within(plan: SheetPlan) -> list[str]:
    """The columns that make a group of arms, beside the study id."""
    return [*(plan.arms.within if plan.arms else []), *([plan.stack.name] if plan.stack else [])]


class Pairing:
    """`groups` are the rows that may be compared with one another. `reporting` have a result."""

    def __init__(
        self, cells: Cells, plan: SheetPlan, arms: Arms, groups: Integers, reporting: Mask
    ) -> None:
        self.cells, self.arms, self.groups, self.reporting = cells, arms, groups, reporting
        self.names = [*dict.fromkeys([*(plan.study.column if plan.study else []), *within(plan)])]
        self.is_control = cells.among(arms.column, arms.control)
        check_values_occur(cells, arms.column, arms.control)
        # Conditions choose comparisons, by the treated row. Only one that names the arm can
        # mean a control: a range of doses, say, would otherwise take every control away.
        self.withdrawn = np.full(cells.size, "", dtype=object)
        for entry in plan.exclude:
            if any(cells.column(name) is cells.column(arms.column) for name in entry):
                self.withdrawn[meeting(cells, entry, self.is_control)] = exclusion_words(entry)
        self.usable = self.is_control & (self.withdrawn == "")
        if arms.several_controls:
            self._keep_best(~reporting)
        if arms.several_controls == "prefer":
            self._keep_best(preference(cells, arms.column, arms.control))
        self.count = np.bincount(groups[self.usable], minlength=groups.max() + 1)[groups]
        self.most = MOST_CONTROLS if arms.several_controls == "combine" else 1
        at = np.flatnonzero(self.usable & (self.count <= self.most))
        turn = pd.Series(at).groupby(groups[at]).cumcount().to_numpy(np.int64)
        position = np.full((turn.max(initial=0) + 1, groups.max() + 1), -1)
        position[turn, groups[at]] = at
        self.controls = np.where(self.is_control, -1, position[:, groups])  # the first, second, ...
        cells.pair(self.controls[0], list(self.controls[1:]))

    def _keep_best(self, rank: Floats | Mask) -> None:
        passed_over = outranked(rank.astype(float), self.groups, self.usable)
        self.withdrawn[passed_over] = "arms: another control goes first"
        self.usable &= ~passed_over

    def set_controls_aside(self, reasons: Reasons) -> None:
        reasons[self.is_control] = CONTROL_UNUSED
        reasons[self.withdrawn != ""] = self.withdrawn[self.withdrawn != ""]
        bereft = (self.count == 0) & np.isin(self.groups, self.groups[self.withdrawn != ""])
        reasons[bereft & (reasons == "")] = "arms: its control is excluded"

    def credit_controls(self, reasons: Reasons) -> None:
        used = self.controls[:, reasons == ""]
        reasons[used[used >= 0]] = CONTROL_USED

    def refuse_faults(self, kept: Mask) -> None:
        """Each `kept` row with a result must name its arm, and have a control but not too many."""
        cells, arms, needed = self.cells, self.arms, kept & self.reporting
        if cells.absent & {arms.column, *self.names}:
            return
        unnamed = needed & cells.missing(arms.column)
        cells.refuse(arms.column, unnamed, ("names no arm.", "Name it, or exclude the row."))
        needed = needed & ~unnamed
        self._refuse_groups(
            needed & (self.count == 0),
            np.ones(cells.size, dtype=bool),
            "has no control",
            "Add its control's name to `control`, check `within`, or exclude the group.",
        )
        self._refuse_groups(
            needed & (self.count > self.most),
            self.usable,
            f"has over {self.most} controls" if self.most > 1 else "has several controls",
            "Add the column that tells them apart to `within`, "
            + "set `several_controls` to prefer or combine, " * (not arms.several_controls)
            + f"or exclude some with an entry that names '{arms.column}'.",
        )

    def _refuse_groups(self, bad: Mask, shown: Mask, message: str, remedy: str) -> None:
        cells, column = self.cells, self.arms.column
        faulty = self.groups[bad][np.sort(np.unique(self.groups[bad], return_index=True)[1])]
        for group in faulty[:ROWS_NAMED]:
            at = np.flatnonzero(shown & (self.groups == group))
            named = ", ".join(f"{name} {_listed(cells, name, at[:1])}" for name in self.names)
            text = f"the group with {named} {message}: {_listed(cells, column, at)}."
            rows = name_rows(cells.sheet.rows[at])
            cells.report(Problem(text, remedy, cells.sheet.file, rows, column), int(at[0]))
        if len(faulty) > ROWS_NAMED:
            rows = name_rows(cells.sheet.rows[bad & np.isin(self.groups, faulty[ROWS_NAMED:])])
            text = f"each of {len(faulty) - ROWS_NAMED:,} further groups {message}."
            cells.report(Problem(text, "", cells.sheet.file, rows, column), cells.size)


def _listed(cells: Cells, name: str, positions: Sequence[int] | Integers) -> str:
    return ", ".join(f"'{cells.column(name).cell(at)}'" for at in positions[:5])
