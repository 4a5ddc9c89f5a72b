"""Stage 1: from a sheet and its plan to typed, validated studies."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from metagrove.plan.sheet import EVERY_COLUMN, SheetPlan
from metagrove.sheets.cells import Cells
from metagrove.sheets.checks import check_coding
from metagrove.sheets.files import open_sheet
from metagrove.sheets.levels import read_levels, read_study
from metagrove.sheets.results import effect_columns, number_columns, read_results
from metagrove.sheets.schema import MODERATOR, validate_coding
from metagrove.sheets.selection import (
    SUMMARY_FAULT,
    closing_summary,
    exclusion_reasons,
    summary_rows,
)
from metagrove.sheets.sheet import Check, Mask


@dataclass(frozen=True)
class Validated:
    """Every row that holds anything is in `studies` or in `excluded`."""

    studies: pd.DataFrame  # row, study, label, the columns of `read_results`, the moderators
    excluded: pd.DataFrame  # row, reason
    checks: list[Check]


def validate_sheet(path: str | Path, plan: SheetPlan) -> Validated:
    """Raises one InputError with every fault in the rows that the plan keeps."""
    cells = _open_cells(Path(path), plan)
    reasons = exclusion_reasons(cells, plan)
    kept = reasons == ""
    ids = read_study(cells, plan.study, kept) if plan.study else None
    study_codes = np.zeros(cells.size, np.int64) if ids is None else ids.codes.astype(np.int64)
    results = read_results(cells, plan.effect, reasons, study_codes)
    included = reasons == ""
    if plan.study:
        for name in plan.study.column:
            lacking = cells.missing(name) if len(plan.study.column) > 1 else study_codes < 0
            remedy = "Give the id in each of the study's rows."
            cells.refuse(name, included & lacking, ("is not a study id.", remedy))
    _refuse_summary_rows(cells, plan, included)
    # Where a column is lacking, rows have no way to an effect, yet their other faults are due.
    coded = kept if cells.absent else included
    moderators = {
        MODERATOR + name: cells.numbers(moderator.column or name, coded)
        if moderator.type == "numeric"
        else read_levels(cells, moderator.column or name, moderator, coded)
        for name, moderator in plan.moderators.items()
    }
    names = _name_rows(cells, plan, ids, included)
    studies = pd.concat([names, results, pd.DataFrame(moderators, index=names.index)], axis=1)
    validate_coding(cells, studies[coded], plan)
    if not included.any() and not cells.faults():
        why = "; ".join(f"{reason} ({rows})" for reason, rows in Counter(reasons).most_common(5))
        cells.refuse_column(None, f"no row is left: {why}.", "Check those settings.")
    cells.raise_faults()
    studies = studies[included].reset_index(drop=True)
    excluded = pd.DataFrame({"row": cells.sheet.rows, "reason": reasons})[~included]
    excluded = excluded.astype({"reason": str}).reset_index(drop=True)
    return Validated(studies, excluded, cells.checks + check_coding(studies, plan))


def _open_cells(path: Path, plan: SheetPlan) -> Cells:
    moderators = {one.column or name: one.type for name, one in plan.moderators.items()}
    conditions = [pair for part in [plan.include, *plan.exclude] for pair in part.items()]
    named = [
        *(plan.study.column if plan.study else []),
        *([plan.label] if plan.label else []),
        *(name for name, _ in conditions),
        *effect_columns(plan.effect),
        *moderators,
        *(name for name in plan.missing if name != EVERY_COLUMN),
    ]
    numeric = [
        *number_columns(plan.effect, counts=False),
        *(name for name, kind in moderators.items() if kind == "numeric"),
        *(name for name, condition in conditions if not condition.values),
    ]
    return Cells(open_sheet(path, plan, plan.data, set(named)), plan, named, numeric)


def _refuse_summary_rows(cells: Cells, plan: SheetPlan, included: Mask) -> None:
    """A row of totals would pass for the largest study of all."""
    for name in plan.study.column if plan.study else []:
        cells.refuse(name, included & summary_rows(cells.column(name)), SUMMARY_FAULT)
    for name in [cells.sheet.names[0], *([plan.label] if plan.label else [])]:
        cells.refuse(name, included & closing_summary(cells.column(name)), SUMMARY_FAULT)


def _name_rows(
    cells: Cells, plan: SheetPlan, ids: pd.Categorical | None, included: Mask
) -> pd.DataFrame:
    """Each row's number, study and label. Either of the last two can stand in for the other."""
    row = pd.Series(cells.sheet.rows)
    study = "Row " + row.astype(str) if ids is None else pd.Series(ids).astype(str)
    label = study
    if plan.label:
        codes, distinct = cells.column(plan.label).coded
        written = pd.Series(np.array(distinct, dtype=object)[codes]).astype(str)
        label = written.mask(cells.missing(plan.label), study)
    if ids is None:
        repeated = label.where(included).duplicated(keep=False)
        study = label.mask(repeated, label + " (row " + row.astype(str) + ")")
    return pd.DataFrame({"row": row, "study": study, "label": label})
