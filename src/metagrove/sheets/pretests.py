"""One row for each time: every later row is paired with its group's pretest."""

import numpy as np

from metagrove.plan.reading import Pretest
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets.cells import Cells
from metagrove.sheets.selection import Reasons, check_values_occur, withdrawals
from metagrove.sheets.sheet import Mask
from metagrove.table import Integers


class Pretests:
    """`groups` are the rows of one sample and outcome."""

    def __init__(self, cells: Cells, plan: SheetPlan, pretest: Pretest, groups: Integers) -> None:
        self.cells, self.column, self.groups = cells, pretest.column, groups
        check_values_occur(cells, pretest.column, pretest.values)
        is_pretest = cells.among(pretest.column, pretest.values)
        # `exclude: {time: pre}` means no effect from those rows, and not the loss of every pretest.
        narrower = [entry for entry in plan.exclude if len(entry) > 1]
        self.usable = is_pretest & (withdrawals(cells, narrower, pretest.column, is_pretest) == "")
        position = np.full(groups.max() + 1, -1)
        position[groups[self.usable]] = np.flatnonzero(self.usable)
        cells.pretests = position[groups]

    def set_aside(self, reasons: Reasons) -> None:
        reasons[self.usable & (reasons == "")] = "pretest: no later row gives an effect"

    def of(self, rows: Mask) -> Mask:
        """The pretests of these rows and of their controls."""
        return self.usable & np.isin(self.groups, self.groups[rows | self.cells.controls_of(rows)])

    def refuse_faults(self, kept: Mask) -> None:
        several = np.bincount(self.groups, self.of(kept))[self.groups] > 1
        remedy = (
            "Add the column that tells them apart to its `within`, "
            f"or exclude all but one with an entry that names '{self.column}' and another column."
        )
        why = ("`pretest` finds several for one group.", remedy)
        self.cells.refuse_groups(self.column, self.groups, several & self.usable, lambda _: why)
