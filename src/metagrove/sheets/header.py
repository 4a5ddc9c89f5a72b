"""Finding the table in a file: its worksheet, and its header below any titles and notes."""

import re
from collections.abc import Collection, Sequence

from metagrove.errors import InputError, did_you_mean
from metagrove.sheets.sheet import shorter_names
from metagrove.text import DASHES, MISSING_CODES, fold, header_key, tidy

TOP_ROWS = 100
_MOST_HEADER_ROWS = 4

Rows = Sequence[Sequence[str]]
_NUMBER = re.compile(rf"\s*[-+{DASHES}]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")


def count_numbers(row: Sequence[str]) -> int:
    return sum(len(cell) < 40 and _NUMBER.fullmatch(cell) is not None for cell in row)


def best_named(top: Rows, wanted: Collection[str]) -> tuple[int, int]:
    """The most of the plan's columns that one row names, and the first such row."""
    keys, most, best = {*map(header_key, wanted)}, 0, 0
    for position, row in enumerate(top):
        if most == len(keys):
            break
        if (count := len(keys.intersection(map(header_key, row)))) > most:
            most, best = count, position
    return most, best


def find_header(top: Rows, wanted: Collection[str], header_row: Sequence[int] | None) -> list[int]:
    """The positions in `top` of the header's rows."""
    filled = [sum(cell.strip().lower() not in MISSING_CODES for cell in row) for row in top]
    if header_row is not None:
        for row in header_row:
            if row > len(top) or not filled[row - 1]:
                raise InputError(f"row {row} is empty. Set `header_row` to the header's row.")
        return [row - 1 for row in header_row]
    if not any(filled):
        raise InputError(f"is empty, or has no header in its first {TOP_ROWS} rows (`header_row`).")
    position = _best_row(top, wanted, filled)
    keys = {header_key(name) for name in wanted}
    best, most = [position], best_named([top[position]], wanted)[0]
    if most < len(keys):
        # The plan's names may be spread over the rows above the first numbers.
        end = next((at for at in range(position + 1, len(top)) if count_numbers(top[at])), 0)
        for start in range(position, max(end - _MOST_HEADER_ROWS, 0) - 1, -1):
            block = [at for at in range(start, end) if filled[at]]
            if 1 < len(block) <= _MOST_HEADER_ROWS:
                parts = header_parts([top[at] for at in block])
                names = {header_key(name) for own in parts for name in shorter_names(own)}
                if len(keys & names) > most:
                    best, most = block, len(keys & names)
    return best


def header_parts(rows: Rows, merged: Collection[int] = ()) -> list[list[str]]:
    """Each column's headers from the top down.

    A heading covers the blank cells to its right, up to the next heading in its row or above it.
    The `merged` rows state what their headings cover, and have been filled in already.
    """
    width = max(map(len, rows))
    cells = [[tidy(cell) for cell in row] + [""] * (width - len(row)) for row in rows]
    parts: list[list[str]] = [[] for _ in range(width)]
    starts: set[int] = set()
    for depth, row in enumerate(cells):
        starts |= {at for at in range(width) if row[at] and (not at or row[at] != row[at - 1])}
        heading = ""
        for at, cell in enumerate(row):
            has_below = any(lower[at] for lower in cells[depth + 1 :])
            if cell or at in starts or depth in merged or not has_below:
                heading = cell
            if heading and heading not in parts[at][-1:]:
                parts[at].append(heading)
            if not has_below:  # a column's own name covers no other
                heading = ""
    return parts


def _best_row(top: Rows, wanted: Collection[str], filled: Sequence[int]) -> int:
    most, best = best_named(top, wanted)
    if most >= 2:
        return best
    wide = [position for position, count in enumerate(filled) if count > max(filled) / 2]
    # The header is the fullest row above the numbers. R leaves the first header blank.
    fullness = {at: filled[at] + (not top[at][0].strip()) for at in wide}
    above = wide[: next((n for n, at in enumerate(wide) if count_numbers(top[at])), len(wide))]
    if count_numbers(top[wide[0]]) == filled[wide[0]] and not above:
        raise InputError("starts with numbers. Add a header, or name its row in `header_row`.")
    return max(above or wide[:1], key=fullness.__getitem__)


class SeveralTables(InputError):
    names: Sequence[str]


def choose_table(names: Sequence[str], chosen: str | None) -> str:
    """One of a workbook's worksheets, or of an R file's data frames."""
    found = [name for name in names if chosen is None or fold(name) == fold(chosen)]
    found = [name for name in found if name == chosen] or found
    if len(found) == 1:
        return found[0]
    listed = ", ".join(f"'{name}'" for name in names)
    if not names:
        raise InputError("holds no table.")
    if chosen is None:
        error = SeveralTables(f"holds several tables: {listed}. Choose one with `sheet`.")
        error.names = names
        raise error
    hint = did_you_mean(chosen, names) or f"It has {listed}."
    raise InputError(f"has no sheet '{chosen}'. {hint}")
