"""Finding the table in a file: its worksheet, and its header below any titles and notes."""

import re
from collections.abc import Collection, Sequence

from metagrove.errors import InputError, did_you_mean
from metagrove.sheets.text import DASHES, MISSING_CODES, fold, header_key

TOP_ROWS = 100

Rows = Sequence[Sequence[str]]
_NUMBER = re.compile(rf"\s*[-+{DASHES}]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")


def count_numbers(row: Sequence[str]) -> int:
    return sum(len(cell) < 40 and _NUMBER.fullmatch(cell) is not None for cell in row)


def count_named(row: Sequence[str], wanted: Collection[str]) -> int:
    """How many of the plan's columns this row would name as the header."""
    if not wanted:
        return 0
    return len({header_key(name) for name in wanted} & {header_key(cell) for cell in row})


def most_named(top: Rows, wanted: Collection[str]) -> int:
    return max((count_named(row, wanted) for row in top), default=0)


def find_header(top: Rows, wanted: Collection[str], header_row: int | None) -> int:
    """The header's position in `top`."""
    filled = [sum(cell.strip().lower() not in MISSING_CODES for cell in row) for row in top]
    if header_row is not None:
        if header_row > len(top) or not filled[header_row - 1]:
            raise InputError(f"row {header_row} is empty. Set `header_row` to the header's row.")
        return header_row - 1
    if not any(filled):
        raise InputError(f"is empty, or has no header in its first {TOP_ROWS} rows (`header_row`).")
    named = [count_named(row, wanted) for row in top]
    if max(named) >= 2:
        return named.index(max(named))
    wide = [position for position, count in enumerate(filled) if count > max(filled) / 2]
    # The header is the fullest row above the numbers. R leaves the first header blank.
    fullness = {at: filled[at] + (not top[at][0].strip()) for at in wide}
    above = wide[: next((n for n, at in enumerate(wide) if count_numbers(top[at])), len(wide))]
    if count_numbers(top[wide[0]]) == filled[wide[0]] and not above:
        raise InputError("starts with numbers. Add a header, or name its row in `header_row`.")
    return max(above or wide[:1], key=fullness.__getitem__)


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
        raise InputError(f"holds several tables: {listed}. Choose one with `sheet`.")
    hint = did_you_mean(chosen, names) or f"It has {listed}."
    raise InputError(f"has no sheet '{chosen}'. {hint}")
