"""A whole sheet as a DataFrame, with each column's type told from its cells."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metagrove.errors import InputError, Problem
from metagrove.plan.reading import Reading
from metagrove.sheets.cells import Cells
from metagrove.sheets.corrections import fill_down
from metagrove.sheets.files import open_sheet
from metagrove.sheets.levels import unify
from metagrove.sheets.numbers import why_not_a_number
from metagrove.sheets.selection import SUMMARY_FAULT, closing_summary


def read_sheet(path: str | Path, sheet: str | None = None, **settings: Any) -> pd.DataFrame:
    """Read CSV, TSV, Excel, ODS, SPSS, Stata or R data as people save it.

    The index is the row number that a spreadsheet shows. Columns of numbers become numeric and
    the others text, with one spelling for levels that differ only in case or spacing. Empty
    cells, NA, N/A and NR are missing; "None" is a level.

    `sheet` names a worksheet, or a data frame in an .rda file. The other settings are the
    plan's: `encoding`, `separator`, `decimal`, `header_row`, `fill_down`, `percentages`, and
    `missing` (more codes, as a list or by column).
    """
    cells = open_cells(Path(path).expanduser(), Reading.checked({"sheet": sheet, **settings}))
    frame, doubts = as_frame(cells)
    first = cells.sheet.names[0]
    for name in cells.sheet.names:
        cells.refuse_uncalculated(name, np.ones(cells.size, dtype=bool))
    cells.refuse(first, closing_summary(cells.column(first)), SUMMARY_FAULT)
    if problems := [*(cells.row_of_units() if doubts else []), *cells.faults(), *doubts.values()]:
        warnings.warn(str(InputError(problems)), stacklevel=2)
    return frame


def open_cells(path: Path, reading: Reading) -> Cells:
    sheet = fill_down(open_sheet(path, reading, str(path)), reading.fill_down)
    cells = Cells(sheet, reading, [], sheet.names)
    cells.raise_faults()
    return cells


def as_frame(cells: Cells) -> tuple[pd.DataFrame, dict[str, Problem]]:
    """The sheet, and what keeps each column that is mostly numbers from being numeric."""
    columns: dict[str, Any] = {}
    doubts = {}
    for name, header in zip(cells.sheet.names, cells.sheet.headers, strict=True):
        column, present = cells.column(name), ~cells.missing(name)
        if not header.strip() and not present.any():
            continue
        numerals, values = cells.numerals(name), cells.numbers(name)
        unreadable = present & np.isnan(values)
        # Codes such as 007, and ids with more digits than a float holds.
        is_code = numerals.written(r"0\d+|\d{16,}").any()
        if not (unreadable.any() or column.is_factor or is_code):
            is_whole = present.all() and (values % 1 == 0).all() and np.abs(values).max() < 2**53
            columns[name] = values.astype(np.int64) if is_whole else values
            continue
        codes, distinct = column.coded
        levels, _ = unify(codes, distinct, present)
        if column.order and set(column.order) >= set(levels.categories):
            columns[name] = levels.set_categories([*dict.fromkeys(column.order)], ordered=True)
        else:
            columns[name] = np.asarray(levels, dtype=object)
        numeric = ~np.isnan(values) | numerals.point | numerals.comma
        is_text = column.is_factor or column.uncalculated is not None
        if unreadable.any() and not is_text and numeric.sum() >= 0.75 * present.sum():
            first = int(np.argmax(unreadable))
            message, remedy = why_not_a_number(column.cell(first), cells.notation)
            message = f"the column stays text, because '{column.cell(first)}' {message}"
            row = int(cells.sheet.rows[first])
            doubts[name] = Problem(message, remedy, cells.sheet.file, row, name)
    return pd.DataFrame(columns, index=pd.Index(cells.sheet.rows, name="row")), doubts
