"""Stage 1: from a sheet and its plan to typed, validated studies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metagrove.errors import NoRowsLeft, Problem
from metagrove.plan.reading import SET
from metagrove.plan.sheet import SheetPlan, Study
from metagrove.sheets.cells import Cells, Why
from metagrove.sheets.checks import check_coding
from metagrove.sheets.corrections import Mended
from metagrove.sheets.levels import Ids, read_ids, unify
from metagrove.sheets.moderators import read_moderator
from metagrove.sheets.rows import Rows
from metagrove.sheets.schema import MODERATOR
from metagrove.sheets.selection import SUMMARY_FAULT, closing_summary, summary_rows
from metagrove.sheets.sheet import Check, Mask
from metagrove.sheets.source import Source
from metagrove.table import CLUSTER, SHEET, Integers

Texts = NDArray[np.object_]

GROUP = "id: aggregate"  # under `aggregate`, the rows that become one effect
ARMS = "id: arms"  # under `arms`, equal in the rows that have one control


@dataclass(frozen=True)
class Validated:
    """Every row that holds anything is in `studies` or in `excluded`."""

    studies: pd.DataFrame  # row, study, label, the columns of `read_results`, the moderators
    excluded: pd.DataFrame  # row, reason
    checks: list[Check]
    corrections: list[Mended] = field(default_factory=list)
    centres: dict[str, float] = field(default_factory=dict)  # taken from these moderators


def validate_sheet(
    source: Source, plan: SheetPlan, carry: Sequence[str] = (), checks: bool = True
) -> Validated:
    """Raises one InputError with every fault in the rows that the plan keeps.

    The text of the columns in `carry` is kept for the report. Without `checks` the coding is not
    queried, which saves most of the time.
    """
    rows = Rows(source, plan, carry)
    cells, reasons = rows.cells, rows.reasons
    rows.select()
    kept = reasons == ""
    rows.refuse_unreadable(rows.named, kept)
    results = rows.read_results(cells, reasons)
    included = reasons == ""
    rows.credit(included)
    _refuse_summary_rows(cells, plan, included)
    places: dict[str, Any] = {"row": cells.sheet.rows}
    if plan.stack:
        codes, sets = cells.column(plan.stack.name).coded
        places[SET] = _text(np.array(sets, dtype=object)[codes])
    columns = {name: values[included] for name, values in places.items()}
    columns |= _name_rows(cells, plan, rows.ids, kept, included)
    # Where a column is lacking, rows have no way to an effect, yet their other faults are due.
    coded = kept if cells.absent else included
    moderators = {
        name: read_moderator(cells, moderator.column or name, moderator, coded)
        for name, moderator in plan.moderators.items()
    }
    cells.raise_faults()
    if not included.any():
        why = "; ".join(f"{reason} ({rows})" for reason, rows in Counter(reasons).most_common(5))
        problem = Problem(f"no row is left: {why}.", "Check those settings.", cells.sheet.file)
        raise NoRowsLeft(problem)
    columns |= {name: values.array[included] for name, values in results.items()}  # type: ignore[misc]
    columns |= {MODERATOR + name: values for name, (values, _) in moderators.items()}
    if plan.aggregate:
        columns[GROUP] = rows.groups(plan.aggregate.within)[included]
    if cells.controls is not None:
        columns[ARMS] = cells.controls[included]
    columns |= {SHEET + name: _text(_written(cells, [name])[included]) for name in carry}
    studies = pd.DataFrame(columns, copy=False)
    excluded = {name: values[~included] for name, values in places.items()}
    excluded["reason"] = _text(reasons[~included])
    return Validated(
        studies,
        pd.DataFrame(excluded, copy=False),
        cells.checks + check_coding(studies, plan, cells, included) if checks else [],
        rows.prepared.corrections,
        {name: centre for name, (_, centre) in moderators.items() if centre is not None},
    )


def outcome_values(source: Source, plan: SheetPlan, by: Sequence[str]) -> list[dict[str, str]]:
    """The combinations of the `by` columns among the rows that are kept, in the sheet's order."""
    rows = Rows(source, plan, by)
    cells, kept = rows.cells, rows.reasons == ""
    rows.refuse_unreadable(by, kept)
    filled = kept & rows.has_results()
    for name in by:
        why = ("names no outcome.", "Name it, or exclude the row.")
        cells.refuse(name, filled & cells.missing(name), why)
        kept &= ~cells.missing(name)
    cells.raise_faults()
    if not kept.any():
        raise NoRowsLeft(Problem("no row is left.", "Check `include` and `exclude`.", plan.data))
    levels = {name: unify(cells.column(name).coded[0], cells.levels(name), kept)[0] for name in by}
    found = pd.DataFrame(levels)[kept].drop_duplicates()
    return [dict(zip(by, values, strict=True)) for values in found.to_numpy().tolist()]


def _refuse_summary_rows(cells: Cells, plan: SheetPlan, included: Mask) -> None:
    """A row of totals would pass for the largest study of all."""
    for name in plan.study.column if plan.study else []:
        cells.refuse(name, included & summary_rows(cells.column(name)), SUMMARY_FAULT, False)
    for name in [cells.sheet.names[0], *(plan.label or [])[:1]]:
        cells.refuse(name, included & closing_summary(cells.column(name)), SUMMARY_FAULT, False)


def _name_rows(
    cells: Cells, plan: SheetPlan, ids: Ids | None, kept: Mask, included: Mask
) -> dict[str, Any]:
    """Each row's study, label and cluster. Either of the first two can stand in for the other."""
    numbers = cells.sheet.rows[included]
    if plan.study and ids:
        remedy = "Give the id in each of the study's rows, or list its column under `fill_down`."
        _refuse_lacking(cells, plan.study, included & (ids.keys < 0), "is not a study id.", remedy)
        study = ids.named(cells, plan.study.column[0], kept)[included]
    else:
        study = np.array([f"Row {number}" for number in numbers.tolist()], dtype=object)
    label = study
    if plan.label:
        written = _written(cells, plan.label)[included]
        label = np.where(written == "", study, written)
        if ids is None:
            study, repeated = label.copy(), pd.Index(label).duplicated(keep=False)
            study[repeated] += np.array([f" (row {row})" for row in numbers[repeated]], object)
    names = {"study": _text(study), "label": _text(label)}
    if plan.cluster:
        names[CLUSTER] = _text(_read_clusters(cells, plan.cluster, ids, included)[included])
    return names


def _read_clusters(cells: Cells, cluster: Study, studies: Ids | None, included: Mask) -> Texts:
    ids, name = read_ids(cells, cluster), cluster.column[0]
    remedy = "Give each row its cluster. A study that shares none takes a name of its own."
    _refuse_lacking(cells, cluster, included & (ids.keys < 0), "is not a cluster.", remedy)
    names = ids.named(cells, name, included)
    if studies:
        _refuse_divided_studies(cells, name, names, studies, included & (names != ""))
    return names


def _refuse_divided_studies(
    cells: Cells, name: str, clusters: Texts, studies: Ids, known: Mask
) -> None:
    known = known & (studies.keys >= 0)
    divided = pd.Series(clusters).where(known).groupby(studies.keys).transform("nunique") > 1

    def why(at: Integers) -> Why:
        listed = " and ".join(f"'{cluster}'" for cluster in pd.unique(clusters[at])[:5])
        message = f"study '{studies.texts[studies.codes[at[0]]]}' lies in the clusters {listed}."
        return message, f"If its parts are separate samples, add '{name}' to `study`."

    cells.refuse_groups(name, studies.keys, known & divided.to_numpy(), why)


def _refuse_lacking(cells: Cells, id_: Study, lacking: Mask, message: str, remedy: str) -> None:
    """Blames the parts that are missing, or the first where `before` or `after` left nothing."""
    if lacking.any():
        missing = [cells.missing(name) for name in id_.column]
        missing[0] |= ~np.logical_or.reduce(missing)
        for name, own in zip(id_.column, missing, strict=True):
            cells.refuse(name, lacking & own, (message, remedy))


def _written(cells: Cells, names: Sequence[str]) -> Texts:
    """The columns' text side by side, without what is missing."""
    joined = np.full(cells.size, "", dtype=object)
    for name in names:
        codes, distinct = cells.column(name).coded
        part = np.where(cells.missing(name), "", np.array(distinct, dtype=object)[codes])
        joined = np.where((joined == "") | (part == ""), joined + part, joined + " " + part)
    return joined


def _text(values: Texts) -> Any:
    return pd.array(values, dtype=str)
