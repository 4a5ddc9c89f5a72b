"""One row for each arm: every treated row is paired with its group's control."""

from collections.abc import Sequence

import numpy as np

from metagrove.errors import Problem
from metagrove.plan.reading import Arms
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets.cells import Cells
from metagrove.sheets.selection import Reasons, check_values_occur, exclusion_words, meeting
from metagrove.sheets.sheet import Mask
from metagrove.table import ROWS_NAMED, Integers, name_rows

CONTROL_USED = "arms: the control of other rows"
CONTROL_UNUSED = "arms: a control with no treated arm to compare"


class Pairing:
    """`groups` are the rows that may be compared with one another."""

    def __init__(self, cells: Cells, plan: SheetPlan, arms: Arms, groups: Integers) -> None:
        self.cells, self.arms, self.groups = cells, arms, groups
        self.names = list(dict.fromkeys([*(plan.study.column if plan.study else []), *arms.within]))
        self.is_control = cells.among(arms.column, arms.control)
        check_values_occur(cells, arms.column, arms.control)
        # Conditions choose comparisons, by the treated row. Only one that names the arm can
        # mean a control: a range of doses, say, would otherwise take every control away.
        self.withdrawn = np.full(cells.size, "", dtype=object)
        for entry in plan.exclude:
            if any(cells.column(name) is cells.column(arms.column) for name in entry):
                self.withdrawn[meeting(cells, entry, self.is_control)] = exclusion_words(entry)
        self.usable = self.is_control & (self.withdrawn == "")
        self.count = np.bincount(groups[self.usable], minlength=groups.max() + 1)[groups]
        position = np.full(groups.max() + 1, -1)
        position[groups[self.usable]] = np.flatnonzero(self.usable)
        self.controls = np.where(~self.is_control & (self.count == 1), position[groups], -1)
        cells.pair(self.controls)

    def set_controls_aside(self, reasons: Reasons) -> None:
        reasons[self.is_control] = CONTROL_UNUSED
        reasons[self.withdrawn != ""] = self.withdrawn[self.withdrawn != ""]
        bereft = (self.count == 0) & np.isin(self.groups, self.groups[self.withdrawn != ""])
        reasons[bereft & (reasons == "")] = "arms: its control is excluded"

    def credit_controls(self, reasons: Reasons) -> None:
        used = self.controls[reasons == ""]
        reasons[used[used >= 0]] = CONTROL_USED

    def refuse_faults(self, needed: Mask) -> None:
        """Each `needed` row must name its arm, and have exactly one control."""
        cells, arms = self.cells, self.arms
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
            needed & (self.count > 1),
            self.usable,
            "has several controls",
            "Add the column that tells them apart to `within`, "
            f"or exclude all but one with an entry that names '{arms.column}'.",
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
