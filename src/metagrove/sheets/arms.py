"""One row for each arm: every treated row is paired with its group's control."""

import numpy as np
import pandas as pd

from metagrove.plan.reading import Arms
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets.cells import Cells, Why
from metagrove.sheets.selection import (
    Reasons,
    check_values_occur,
    outranked,
    preference,
    withdrawals,
)
from metagrove.sheets.sheet import Mask
from metagrove.table import Floats, Integers

MOST_CONTROLS = 10  # that are combined


class Pairing:
    """`groups` are the rows that may be compared with one another. `reporting` have a result."""

    def __init__(
        self, cells: Cells, plan: SheetPlan, arms: Arms, groups: Integers, reporting: Mask
    ) -> None:
        self.cells, self.arms, self.groups, self.reporting = cells, arms, groups, reporting
        ids = plan.study.column if plan.study else []
        self.names = [*dict.fromkeys([*ids, *arms.within, *plan.set_column])]
        self.is_control = cells.among(arms.column, arms.control)
        check_values_occur(cells, arms.column, arms.control)
        self.withdrawn = withdrawals(cells, plan.exclude, arms.column, self.is_control)
        self.usable = self.is_control & (self.withdrawn == "")
        if plan.pretest:
            self.usable &= ~cells.among(plan.pretest.column, plan.pretest.values)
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
        """An unused control keeps its own reason, such as being of another outcome."""
        alone, bereft = ~self._with(~self.is_control), self._with(self.withdrawn != "")
        np.copyto(reasons, self.withdrawn, where=reasons == "")
        for rows, reason in [
            (self.is_control & alone, "arms: a control with no treated arm to compare"),
            (self.is_control, "arms: no comparison with this control gives an effect"),
            (bereft & (self.count == 0), "arms: its control is excluded"),
        ]:
            reasons[rows & (reasons == "")] = reason

    def refuse_faults(self, kept: Mask) -> None:
        """Each `kept` row with a result must name its arm, and have a control but not too many."""
        cells, arms, needed = self.cells, self.arms, kept & self.reporting
        if cells.absent & {arms.column, *self.names}:
            return
        unnamed = needed & cells.missing(arms.column)
        cells.refuse(arms.column, unnamed, ("names no arm.", "Name it, or exclude the row."))
        needed = needed & ~unnamed
        remedy = "Add its control's name to `control`, check `within`, or exclude the group."
        self._refuse(self._with(needed & (self.count == 0)), "has no control", remedy)
        self._refuse(
            self._with(needed & (self.count > self.most)) & self.usable,
            f"has over {self.most} controls" if self.most > 1 else "has several controls",
            "Add the column that tells them apart to `within`, "
            + "set `several_controls` to prefer or combine, " * (not arms.several_controls)
            + f"or exclude some with an entry that names '{arms.column}'.",
        )

    def _with(self, rows: Mask) -> Mask:
        """All the rows of these rows' groups."""
        return np.isin(self.groups, self.groups[rows])

    def _refuse(self, bad: Mask, fault: str, remedy: str) -> None:
        cells, column = self.cells, self.arms.column

        def why(at: Integers) -> Why:
            named = ", ".join(f"{name} {_listed(cells, name, at[:1])}" for name in self.names)
            return f"the group with {named} {fault}: {_listed(cells, column, at)}.", remedy

        cells.refuse_groups(column, self.groups, bad, why)


def _listed(cells: Cells, name: str, positions: Integers) -> str:
    return ", ".join(f"'{cells.column(name).cell(at)}'" for at in positions[:5])
