"""The worksheet and header row under which a file has the likeliest effect."""

from contextlib import suppress
from pathlib import Path

from metagrove.errors import InputError
from metagrove.plan.reading import Reading
from metagrove.sheets.header import SeveralTables, count_numbers
from metagrove.sheets.proposal.candidate import Candidate
from metagrove.sheets.proposal.ranking import LIKELY, ranked_effects
from metagrove.sheets.proposal.table import Table

Option = tuple[Table, list[Candidate]]

_MOST_TABLES = 30
_MOST_HEADERS = 3


def best_table(path: Path, reading: Reading) -> Option:
    try:
        return _under_best_header(path, reading)
    except SeveralTables as error:
        options = []
        for name in error.names[:_MOST_TABLES]:
            with suppress(InputError):
                options.append(_under_best_header(path, reading.model_copy(update={"sheet": name})))
        if not (options := [option for option in options if option[1]]):
            raise
    # Later worksheets are often parts or older copies of the first.
    merits = [
        found[0].score * table.rows_with(found[0].roles).sum() ** 0.15 * (1 if at else 1.15)
        for at, (table, found) in enumerate(options)
    ]
    table, found = options[merits.index(max(merits))]
    rivals = [
        f"'{other.reading.sheet}'"
        for (other, _), merit in zip(options, merits, strict=True)
        if other is not table and merit > 0.75 * max(merits)
    ]
    if rivals:
        found[0].doubts.append(f"is this the worksheet, and not {' or '.join(rivals[:5])}?")
    return table, found


def _under_best_header(path: Path, reading: Reading) -> Option:
    """Where the fullest row gives no effect, it may hold instructions, and another the headers."""
    table = Table(path, reading)
    found = ranked_effects(table)
    if reading.header_row or (found and found[0].score > LIKELY / 2):
        return table, found
    sheet = table.cells.sheet
    rows = [
        row
        for row, cells in enumerate(sheet.top, 1)
        if row != sheet.header_row and sum(map(bool, cells)) > 3 * count_numbers(cells) + 2
    ]
    for row in rows[:_MOST_HEADERS]:
        with suppress(InputError):
            other = Table(path, reading.model_copy(update={"header_row": [row]}))
            if (
                (effects := ranked_effects(other))
                and effects[0].score > LIKELY
                and not effects[0].guess
            ):
                return other, effects
    return table, found
