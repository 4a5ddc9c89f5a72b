"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Collection, Iterator
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from metagrove.errors import InputError
from metagrove.plan.reading import FileSettings
from metagrove.sheets.archive import Archive
from metagrove.sheets.header import (
    TOP_ROWS,
    best_named,
    choose_table,
    count_numbers,
    find_header,
    header_parts,
)
from metagrove.sheets.limits import MAX_CELLS, check_shape
from metagrove.sheets.marks import Area, Marks
from metagrove.sheets.sheet import Column, Sheet, cell_text, typed_column
from metagrove.sheets.xls import OldWorkbook

Grid = list[list[Any]]

_archive = lru_cache(maxsize=1)(Archive)  # it surveys all worksheets, and each may be read in turn


class Percentage(str):
    """A number that is shown, and was typed, with a percent sign."""


class Uncalculated(str):
    """A formula with no saved value."""


def read_workbook(raw: bytes, reading: FileSettings, wanted: Collection[str]) -> Sheet:
    extras = _archive(raw) if raw.startswith(b"PK") else OldWorkbook(raw)  # it checks the limits
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    title = _choose(book, reading.sheet, wanted)
    marks = extras.marks(title)
    worksheet = book.get_sheet_by_name(title, load_merged_cells=marks.merges is None)
    last_row, last_column = worksheet.end or (0, 0)
    top_rows = max(reading.header_row or [TOP_ROWS])
    check_shape(last_row - top_rows, last_column + 1)
    grid: Grid = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
    filled = [any(not isinstance(cell, str) or cell.strip() for cell in row) for row in grid]
    _show(grid, marks)
    merges = worksheet.merged_cell_ranges if marks.merges is None else marks.merges
    merges = [area for area in merges if area[0][0] <= last_row and area[0][1] <= last_column]
    if sum(min(last[0], last_row) - first[0] for first, last in merges) > MAX_CELLS:
        raise InputError("has merged cells that overlap. Unmerge them.")
    # A cell that is merged downwards shows its value beside each of its rows.
    for (first, column), (last, _) in merges:
        for row, _ in _cells(grid, ((first + 1, column), (last, column))):
            grid[row][column] = grid[first][column]
    top = _as_text(grid[:top_rows])
    positions = find_header(top, wanted, reading.header_row)
    spanned = set()
    for (first, left), (last, right) in merges if len(positions) > 1 else []:
        for depth, row in enumerate(positions):
            if first <= row <= last and left < right:
                spanned.add(depth)
                top[row][left : right + 1] = [top[first][left]] * len(top[row][left : right + 1])
    parts = header_parts([top[row] for row in positions], spanned)
    rows = [row for row in range(positions[-1] + 1, len(grid)) if filled[row]]
    columns = [partial(_column, grid, rows, at) for at in range(len(parts))]
    numbers = np.array(rows, dtype=np.int64) + 1
    headers = [" ".join(own) for own in parts]
    return Sheet(headers, columns, numbers, header_row=positions[-1] + 1, parts=parts, top=top)


def _cells(grid: Grid, area: Area) -> Iterator[tuple[int, int]]:
    (top, left), (bottom, right) = area
    width = len(grid[0]) if grid else 0
    return product(range(top, min(bottom + 1, len(grid))), range(left, min(right + 1, width)))


def _show(grid: Grid, marks: Marks) -> None:
    """Put what a cell shows, and a CSV would hold, in place of the number that is stored."""
    for area in marks.percentages:
        for row, column in _cells(grid, area):
            if type(grid[row][column]) in (float, int):
                grid[row][column] = Percentage(f"{grid[row][column] * 100:.15g}%")
    for kind, marked in [(str, marks.errors), (Uncalculated, marks.uncalculated)]:
        for area, text in marked:
            for row, column in _cells(grid, area):
                grid[row][column] = kind(text)


def _column(grid: Grid, rows: list[int], at: int) -> Column:
    values = [grid[row][at] for row in rows]
    column, kinds = typed_column(values), {*map(type, values)}
    if Percentage in kinds and column.stored is not None:
        column.shows_percent = True
        for position, cell in enumerate(values):
            if type(cell) is Percentage:
                column.stored[position] = float(cell[:-1])
    if Uncalculated in kinds:
        column.uncalculated = np.array([type(cell) is Uncalculated for cell in values])
    return column


def _as_text(rows: Grid) -> list[list[str]]:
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
        merits[title] = (best_named(top, wanted)[0], has_results, bool(top))
    best = [title for title in shown if merits[title] == max(merits.values())]
    return choose_table(best, None)
