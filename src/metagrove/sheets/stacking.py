"""Effects that stand side by side, as one row for each."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from metagrove.errors import InputError, Problem
from metagrove.plan.reading import Reading, Stack
from metagrove.sheets.cells import Cells
from metagrove.sheets.limits import check_shape
from metagrove.sheets.sheet import Column, Lazy, Sheet
from metagrove.table import Integers
from metagrove.text import FULL_WIDTH, header_key

Sets = dict[str, dict[str, str]]  # by a set's name: the header of each new column that it has


def stack_columns(sheet: Sheet, reading: Reading, stack: Stack) -> tuple[Sheet, Integers]:
    """A row for each set that a row fills, and the position of the row that each came from."""
    made = [stack.name, *stack.columns]
    if problems := [*sheet.lacking(stack.headers()), *sheet.taken(made, "stack")]:
        raise InputError(problems)
    cells, sets = Cells(sheet, reading, [], []), _find_sets(sheet, stack)
    filled = np.column_stack(
        [~np.all([cells.missing(one) for one in own.values()], axis=0) for own in sets.values()]
    )
    filled[:, 0] |= ~filled.any(axis=1)  # so that it is listed among the excluded rows
    check_shape(int(filled.sum()), len(made), f"{sheet.file}, stacked")
    row, of_set = np.nonzero(filled)

    def repeated(position: int) -> Column:
        column = sheet.column(position)
        return column.take(row, sheet.origin(column))

    def stacked(name: str) -> Column:
        headers = [own.get(name) for own in sets.values()]
        return _stacked(cells, name, headers, row, of_set)

    added: list[tuple[str, Lazy]] = [(stack.name, Column(pa.array(list(sets)).take(of_set)))]
    added += [(name, partial(stacked, name)) for name in stack.columns]
    whole = sheet.with_columns({at: partial(repeated, at) for at in range(len(sheet.names))}, added)
    return replace(whole, rows=sheet.rows[row]), row


def _stacked(
    cells: Cells, name: str, headers: list[str | None], row: Integers, of_set: Integers
) -> Column:
    """What `missing` lists for a header is left out here, since the new column has another name."""
    parts = [cells.column(header) for header in headers if header]
    absent = np.concatenate([cells.missing(header) for header in headers if header])
    part = np.where([*map(bool, headers)], np.cumsum([*map(bool, headers)]) - 1, -1)[of_set]
    at = part * cells.size + row
    no_numbers, no_formulas = np.full(cells.size, np.nan), np.zeros(cells.size, dtype=bool)
    formulas = [no_formulas if one.uncalculated is None else one.uncalculated for one in parts]
    whole = Column(
        pa.concat_arrays([one.text.cast(pa.string()) for one in parts]),
        np.concatenate([no_numbers if one.stored is None else one.stored for one in parts]),
        is_factor=all(one.is_factor for one in parts),
        uncalculated=np.concatenate(formulas),
        shows_percent=any(one.shows_percent for one in parts),
    )
    column, origin = (
        whole.take(np.where((part < 0) | absent[at], -1, at)),
        cells.sheet.origin(parts[0]),
    )
    typed_under = np.array([header or name for header in headers], dtype=object)[of_set]
    column.origin = replace(
        origin, rows=np.where(part < 0, 0, origin.rows[row]), headers=typed_under
    )
    return column


def _find_sets(sheet: Sheet, stack: Stack) -> Sets:
    lists = {name: one for name, one in stack.columns.items() if isinstance(one, list)}
    patterns = {name: one for name, one in stack.columns.items() if isinstance(one, str)}
    found = _matched(sheet, patterns)
    names = stack.sets or [*map(str, next(iter(lists.values()), found))]
    by_key = {header_key(name): own for name, own in found.items()}
    sets = {
        name: by_key.get(header_key(name), {})
        | {new: header for new, headers in lists.items() if (header := headers[at])}
        for at, name in enumerate(names)
    }
    unmet = [
        f"for '{new}'" for new in stack.columns if not any(new in own for own in sets.values())
    ]
    if unmet := unmet or [f"for the set '{name}'" for name, own in sets.items() if not own]:
        shown = ", ".join(f"'{name}'" for name in [*found, *sheet.names][: len(found) or 12][:12])
        remedy = f"The {'sets found are' if found else 'headers begin'} {shown}."
        raise InputError(Problem(f"`stack` finds no column {unmet[0]}.", remedy, sheet.file))
    return sets


def _matched(sheet: Sheet, patterns: dict[str, str]) -> Sets:
    """In the sheet's order. A header goes to the longest pattern that it fits."""
    longest_first = sorted(patterns, key=lambda new: -len(patterns[new]))
    compiled = {new: _compiled(patterns[new].translate(FULL_WIDTH)) for new in longest_first}
    found: Sets = {}
    spellings: dict[str, str] = {}
    for header in sheet.names:
        for new, pattern in compiled.items():
            if match := pattern.fullmatch(header.translate(FULL_WIDTH)):
                name = spellings.setdefault(header_key(match[1]), match[1].strip(" _."))
                if (other := found.setdefault(name, {}).setdefault(new, header)) != header:
                    message = f"this and '{other}' are both '{new}' of the set '{name}'."
                    remedy = "List the headers in `stack`."
                    raise InputError(Problem(message, remedy, sheet.file, column=header))
                break
    return found


def _compiled(pattern: str) -> re.Pattern[str]:
    """As for any header, case does not count, and a space is also _ or a full stop."""
    parts = ["[ _.]".join(map(re.escape, re.split("[ _.]+", one))) for one in pattern.split("*")]
    return re.compile("([ _.]*[^ _.].*)".join(parts), re.IGNORECASE)
