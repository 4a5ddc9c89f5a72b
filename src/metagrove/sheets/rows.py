"""A sheet under one plan: its cells, its studies, and the rows that the plan keeps."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from metagrove.plan.reading import CONTROL_ROW, EVERY_COLUMN
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets.arms import Pairing
from metagrove.sheets.cells import Cells, own_name
from metagrove.sheets.joining import Joined
from metagrove.sheets.levels import read_ids
from metagrove.sheets.pretests import Pretests
from metagrove.sheets.results import effect_columns, number_columns, read_results
from metagrove.sheets.selection import Reasons, check_conditions, exclusion_reasons, select_best
from metagrove.sheets.sheet import Mask
from metagrove.sheets.source import Source
from metagrove.table import Integers


class Rows:
    """`reasons` says why each row is left out, and is empty for those that are kept."""

    def __init__(self, source: Source, plan: SheetPlan, also: Sequence[str] = ()) -> None:
        self.plan = plan
        self.named, self._numeric = [*_named_columns(plan), *also], _numeric_columns(plan)
        wanted = {own_name(name) for name in self.named if name != CONTROL_ROW}
        self.prepared = source.prepared(plan, wanted)
        self.cells = cells = Cells(self.prepared.sheet, plan, self.named, self._numeric)
        cells.ids = plan.study.column if plan.study else plan.label or []
        self.ids = read_ids(cells, plan.study) if plan.study else None
        self.pairing: Pairing | None = None
        self.pretests: Pretests | None = None
        if plan.pretest:
            arm, sets = [plan.arms.column] if plan.arms else [], plan.set_column
            groups = self.groups([*plan.pretest.within, *arm, *sets])
            self.pretests = Pretests(cells, plan, plan.pretest, groups)
        if plan.arms:
            results = [way.columns[way.form.roles[0]] for way in plan.effect.ways()]
            groups = self.groups([*plan.arms.within, *plan.set_column])
            self.pairing = Pairing(cells, plan, plan.arms, groups, self._filled(results))
        self.reasons = exclusion_reasons(cells, plan.include, plan.exclude)
        if self.pairing:
            self.pairing.set_controls_aside(self.reasons)
        if self.pretests:
            self.pretests.set_aside(self.reasons)
            self.pretests.refuse_faults(self.reasons == "")
        kept = self.reasons == ""
        check_conditions(cells, [plan.include, *plan.exclude], kept)
        # A cell that cannot be read must not decide that its row is left out.
        deciding = [name for entry in [plan.include, *plan.exclude] for name in entry]
        self.refuse_unreadable(deciding, np.ones(cells.size, dtype=bool))
        for joined in self.prepared.joins:
            self._refuse_unmatched(joined)
        if self.pairing:
            self.pairing.refuse_faults(kept & self._has_study())

    @property
    def study_codes(self) -> Integers:
        return self.ids.keys if self.ids else np.zeros(self.cells.size, np.int64)

    def groups(self, within: Iterable[str]) -> Integers:
        """Groups never reach across studies."""
        return self.cells.groups(within, self.study_codes + 1)

    def has_results(self) -> Mask:
        return self._filled(number_columns(self.plan.effect))

    def read_results(self, cells: Cells, reasons: Reasons) -> pd.DataFrame:
        plan = self.plan
        # Under `arms` a control is known by its row, which `stack` repeats for each set.
        scope = self.groups(plan.set_column) if plan.arms and plan.stack else self.study_codes
        results = read_results(cells, plan.effect, reasons, scope)
        if plan.sets_share_control:
            named = results["control"].to_numpy()
            results["control"] = pd.factorize(np.where(named < 0, -1 - cells.sheet.rows, named))[0]
        return results

    def credit(self, included: Mask) -> None:
        """Says of each row that the `included` ones read what it was for."""
        self.reasons[self.cells.controls_of(included)] = "arms: the control of other rows"
        if self.pretests:
            self.reasons[self.pretests.of(included)] = "pretest: the pretest of other rows"

    def _filled(self, names: Iterable[str]) -> Mask:
        filled = [~self.cells.missing(name) for name in names if name == own_name(name)]
        filled += [split.unclear for split in self.prepared.splits]
        return np.logical_or.reduce([np.zeros(self.cells.size, dtype=bool), *filled])

    def select(self) -> None:
        """Only rows that give an effect compete, so a study keeps the best that it reports."""
        if not self.plan.select:
            return
        plan, cells = self.plan, self.cells
        trial = Cells(cells.sheet, plan, self.named, self._numeric)  # its faults may never matter
        trial.pretests = cells.pretests
        trial.pair(cells.controls, cells.further_controls)
        reasons = self.reasons.copy()
        self.read_results(trial, reasons)
        rivals = (reasons == "") & self._has_study()
        for step in plan.select:
            self.refuse_unreadable([*step.within, *step.ranked()], rivals)
            select_best(cells, step, self.groups(step.within), rivals, self.reasons)

    def refuse_unreadable(self, names: Iterable[str], needed: Mask) -> None:
        """Formulas without values, and compound cells that could not be split."""
        cells = self.cells
        for name in dict.fromkeys(names):
            cells.refuse_uncalculated(name, needed)
            own = own_name(name)
            for split in self.prepared.splits:
                if any(cells.column(own) is cells.column(part) for part in split.parts):
                    split.refuse_faults(cells, needed, name.removeprefix(own))

    def _has_study(self) -> Mask:
        return self.study_codes >= 0

    def _refuse_unmatched(self, joined: Joined) -> None:
        """A row without a partner cannot be left out by the cells that the partner would give."""
        if (joined.copies == 1).all():
            return
        cells, plan = self.cells, self.plan

        def is_own(entry: Iterable[str]) -> bool:
            places = [at for name in entry for at in cells.sheet.matching(own_name(name))]
            return not any(at in joined.columns for at in places)

        include = {name: one for name, one in plan.include.items() if is_own([name])}
        reasons = exclusion_reasons(cells, include, [*filter(is_own, plan.exclude)])
        if self.pairing:
            self.pairing.set_controls_aside(reasons)
        needed = (reasons == "") & self.has_results()
        twins = [name for name in self.named if name != own_name(name)]
        if not is_own(twins):
            needed |= cells.controls_of(needed)
        joined.refuse_faults(cells, needed)


def _named_columns(plan: SheetPlan) -> list[str]:
    groupings = [plan.pretest, plan.arms, *plan.select, plan.aggregate]
    return [
        *(name for ids in (plan.study, plan.cluster) if ids for name in ids.column),
        *(plan.label or []),
        *(marked.column for marked in (plan.pretest, plan.arms) if marked),
        *(name for grouping in groupings if grouping for name in grouping.within),
        *(name for step in plan.select for name in step.ranked()),
        *(name for entry in [plan.include, *plan.exclude] for name in entry),
        *effect_columns(plan.effect),
        *(one.column or name for name, one in plan.moderators.items()),
        *(name for name in plan.missing if name != EVERY_COLUMN),
    ]


def _numeric_columns(plan: SheetPlan) -> list[str]:
    """Those whose cells tell the sheet's decimal mark."""
    entries = [plan.include, *plan.exclude]
    return [
        *number_columns(plan.effect, counts=False),
        *(
            one.column or name
            for name, one in plan.moderators.items()
            if one.type == "numeric" or one.bands
        ),
        *(name for step in plan.select for name in [*step.lowest, *step.highest]),
        *(name for entry in entries for name, one in entry.items() if not one.values),
    ]
