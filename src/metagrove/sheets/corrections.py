"""Changes that the plan makes to cells, so that the sheet itself stays untouched."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from metagrove.errors import InputError, Problem
from metagrove.plan.reading import Correction
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets.cells import Cells
from metagrove.sheets.selection import meeting
from metagrove.sheets.sheet import Column, Lazy, Mask, Sheet
from metagrove.table import name_rows
from metagrove.text import plain_number, tidy

Mended = dict[str, Any]  # file, row, column, was, value and reason, as results.json stores them

_PLAIN_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?")


def fill_down(sheet: Sheet, names: Sequence[str]) -> Sheet:
    """In these columns an empty cell repeats the one above, as a merged cell would."""
    if problems := sheet.lacking(names):
        raise InputError(problems)
    changed: dict[int, Lazy] = {}
    for name in names:
        filled = np.where(sheet[name].matches("^$"), -1, np.arange(len(sheet.rows)))
        changed[sheet.matching(name)[0]] = sheet[name].take(np.maximum.accumulate(filled))
    return sheet.with_columns(changed) if changed else sheet


def correct(
    tables: list[Sheet], plan: SheetPlan, numbers: Sequence[int], mended: list[Mended]
) -> list[Sheet]:
    """The tables after these of the plan's corrections, each of which sees the cells as typed."""
    if not numbers:
        return tables
    ranges = [
        name for entry in plan.corrections for name, one in entry.where.items() if not one.values
    ]
    readers = [Cells(table, plan, [], ranges) for table in tables]
    edits: list[dict[int, dict[int, str]]] = [{} for _ in tables]  # by column, then by position
    problems = []
    for number in numbers:
        entry, faults = plan.corrections[number], []
        for cells, own in zip(readers, edits, strict=True):
            found = _cells_meant(cells, entry)
            if isinstance(found, Problem):
                faults.append(found)
                continue
            positions = np.flatnonzero(found).tolist()
            values = own.setdefault(cells.sheet.matching(entry.column)[0], {})
            origin = cells.sheet.origin(cells.column(entry.column))
            rows = np.unique(origin.rows[found]).tolist()
            if any(values.setdefault(at, entry.value) != entry.value for at in positions):
                message, remedy = "two corrections give it different values.", "Keep one."
                fault = Problem(message, remedy, origin.file, name_rows(rows), entry.column)
                problems.append(fault)
            told = entry.model_dump(include={"column", "was", "value", "reason"})
            mended += [{"file": origin.file, "row": row, **told} for row in rows]
        if len(faults) == len(tables):
            problems.append(faults[0])
    if problems:
        raise InputError(problems)
    return [
        table.with_columns({at: _edited(table.column(at), new) for at, new in own.items()})
        for table, own in zip(tables, edits, strict=True)
    ]


def _cells_meant(cells: Cells, entry: Correction) -> Mask | Problem:
    sheet = cells.sheet
    if problems := sheet.lacking([entry.column, *entry.where]):
        return problems[0]
    column = cells.column(entry.column)
    origin = sheet.origin(column)
    named = meeting(cells, entry.where, origin.rows > 0)
    if entry.row is not None:
        named &= origin.rows == entry.row
    words = [f"{name} is {condition.words()}" for name, condition in entry.where.items()]
    words += [] if entry.row is None else [f"the row is {entry.row}"]
    if not named.any():
        message = f"a correction is for the rows where {' and '.join(words)}, and there is none."
        return Problem(message, "Mend or remove the correction.", origin.file, column=entry.column)
    codes, distinct = column.coded
    was, spelt = tidy(entry.was), cells.levels(entry.column)
    holding = [
        code
        for code in np.unique(codes[named]).tolist()
        if distinct[code] == was or spelt[code] == plain_number(was)
    ]
    if holding:
        return named & np.isin(codes, holding)
    held = " or ".join(dict.fromkeys(f"'{column.cell(at)}'" for at in np.flatnonzero(named)[:5]))
    message = f"a correction expects '{was[:80]}', but the sheet holds {held}."
    remedy = "If the sheet has been mended, remove the correction; if not, update its `was`."
    rows = name_rows(np.unique(origin.rows[named]))
    return Problem(message, remedy, origin.file, rows, entry.column)


def _edited(column: Column, values: dict[int, str]) -> Column:
    positions = sorted(values)
    texts = [tidy(values[at]) for at in positions]
    edited = np.zeros(len(column.text), dtype=bool)
    edited[positions] = True
    stored = np.full(len(edited), np.nan) if column.stored is None else column.stored.copy()
    # A number in the plan has a decimal point, whatever the sheet's mark.
    stored[positions] = [float(text) if _PLAIN_NUMBER.fullmatch(text) else np.nan for text in texts]
    return replace(
        column,
        raw=pc.replace_with_mask(column.text, pa.array(edited), pa.array(texts, pa.string())),
        stored=stored,
        uncalculated=None if column.uncalculated is None else column.uncalculated & ~edited,
    )
