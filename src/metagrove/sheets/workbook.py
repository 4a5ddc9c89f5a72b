"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Collection
from typing import Any

import numpy as np
from python_calamine import (
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from metagrove.plan.reading import FileSettings
from metagrove.sheets.archive import Survey, check_archive
from metagrove.sheets.header import TOP_ROWS, choose_table, count_numbers, find_header, most_named
from metagrove.sheets.limits import check_shape
from metagrove.sheets.sheet import Sheet, cell_text, coding_check, typed_column


def read_workbook(raw: bytes, reading: FileSettings, wanted: Collection[str]) -> Sheet:
    survey = check_archive(raw) if raw.startswith(b"PK") else Survey()
    merges = survey.merges
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    title = _choose(book, reading.sheet, wanted)
    worksheet = book.get_sheet_by_name(title, load_merged_cells=merges is None)
    last_row, last_column = worksheet.end or (0, 0)
    check_shape(last_row - max(reading.header_row or [TOP_ROWS]), last_column + 1)
    grid: list[list[Any]] = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
    top = _as_text(grid[: max(reading.header_row or [TOP_ROWS])])
    position = find_header(top, wanted, reading.header_row)[-1]
    rows = [
        row
        for row in range(position + 1, len(grid))
        if any(not isinstance(cell, str) or cell.strip() for cell in grid[row])
    ]
    # A cell that is merged downwards shows its value beside each of its rows.
    merged = worksheet.merged_cell_ranges if merges is None else merges.get(title, [])
    for (first, column), (last, _) in merged:
        if column <= last_column and last >= position:
            for row in range(first + 1, min(last, last_row) + 1):
                grid[row][column] = grid[first][column]
    columns = [typed_column([grid[row][at] for row in rows]) for at in range(last_column + 1)]
    (header,) = _as_text([grid[position]])
    sheet = Sheet(header, columns, np.array(rows, dtype=np.int64) + 1, header_row=position + 1)
    if survey.has_blank_formulas:
        message = "Some formulas have no saved value and read as empty. Save it again in Excel."
        sheet.checks.append(coding_check("formulas", None, [], message))
    return sheet


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows]


def _choose(book: CalamineWorkbook, name: str | None, wanted: Collection[str]) -> str:
    """The named worksheet, or the only one that can be meant."""
    tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    if name is not None:
        return choose_table([tab.name for tab in tabs], name)
    shown = [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
    if len(shown) == 1:
        return shown[0]
    merits = {}
    for title in shown:
        worksheet = book.get_sheet_by_name(title, load_merged_cells=False)
        top = _as_text(worksheet.to_python(nrows=TOP_ROWS))
        has_results = sum(count_numbers(row) >= 2 for row in top) >= 2
        merits[title] = (most_named(top, wanted), has_results, bool(top))
    best = [title for title in shown if merits[title] == max(merits.values())]
    return choose_table(best, None)
