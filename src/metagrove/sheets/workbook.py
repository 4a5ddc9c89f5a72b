"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
from python_calamine import (
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from metagrove.errors import InputError
from metagrove.plan.sheet import Reading
from metagrove.sheets.header import TOP_ROWS, choose_table, count_numbers, find_header, most_named
from metagrove.sheets.limits import MAX_CELLS, check_shape, check_size
from metagrove.sheets.sheet import Sheet, cell_text, typed_column

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')


def read_workbook(raw: bytes, reading: Reading, wanted: Collection[str]) -> Sheet:
    if raw.startswith(b"PK"):
        _check_archive(raw)
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    title = _choose(book, reading.sheet, wanted)
    worksheet = book.get_sheet_by_name(title, load_merged_cells=True)
    last_row, last_column = worksheet.end or (0, 0)
    check_shape(last_row - (reading.header_row or TOP_ROWS), last_column + 1)
    grid: list[list[Any]] = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
    top = _as_text(grid[: reading.header_row or TOP_ROWS])
    position = find_header(top, wanted, reading.header_row)
    rows = [
        row
        for row in range(position + 1, len(grid))
        if any(not isinstance(cell, str) or cell.strip() for cell in grid[row])
    ]
    # A cell that is merged downwards shows its value beside each of its rows.
    with suppress(MergedCellsNotSupported):
        for (first, column), (last, _) in worksheet.merged_cell_ranges:
            if column <= last_column and last >= position:
                for row in range(first + 1, min(last, last_row) + 1):
                    grid[row][column] = grid[first][column]
    columns = [typed_column([grid[row][at] for row in rows]) for at in range(last_column + 1)]
    (header,) = _as_text([grid[position]])
    return Sheet(header, columns, np.array(rows, dtype=np.int64) + 1, header_row=position + 1)


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows]


def _check_archive(raw: bytes) -> None:
    """The reader allocates the whole rectangle of a worksheet, so one far cell can fill memory."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_size(sum(entry.file_size for entry in archive.infolist()), " when unpacked")
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            letters, rows = set(), 0
            with archive.open(name) as stream:
                while block := stream.read(1 << 22):
                    cells = _FILLED_CELL.findall(block + stream.readline(200))
                    letters |= {cell[0] for cell in cells}
                    rows = max(rows, int(cells[-1][1])) if cells else rows
            last = max(letters, key=lambda letter: (len(letter), letter), default=b"A")
            columns = sum((code - 64) * 26**place for place, code in enumerate(reversed(last)))
            if rows * columns > MAX_CELLS:
                raise InputError(
                    f"a worksheet reaches to column {last.decode()} and row {rows:,}, more cells "
                    f"than the limit of {MAX_CELLS:,}. Delete what stands beyond the table."
                )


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
