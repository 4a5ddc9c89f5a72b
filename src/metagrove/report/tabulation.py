"""A table from typed rows, column by column."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, Generic, Self, TypeVar

from metagrove.report import words
from metagrove.report.content import Table
from metagrove.results.base import Result

Row = TypeVar("Row")

MOST_ROWS = 60
_LONGEST_CELL = 1000


class Tabulation(Generic[Row]):
    """A column whose cells are all empty is left out."""

    def __init__(self, rows: Iterable[Row], most: int = MOST_ROWS) -> None:
        self.rows = list(rows)
        self._shown = self.rows if len(self.rows) <= most + 3 else self.rows[:most]
        self._columns: list[tuple[str, list[str], bool]] = []

    def text(self, header: str, cell: Callable[[Row], object], when: object = True) -> Self:
        return self._add(header, cell, False) if when else self

    def numbers(self, header: str, cell: Callable[[Row], object], when: object = True) -> Self:
        return self._add(header, cell, True) if when else self

    def table(
        self,
        name: str,
        caption: str,
        *notes: str | None,
        record: Callable[[Row], dict[str, Any]] | None = None,
    ) -> Table:
        """`record` gives a row of the CSV file, which has every row at full precision."""
        cut = (
            f"The first {len(self._shown)} of {len(self.rows):,} rows; "
            f"tables/{name}.csv has them all."
        )
        return Table(
            name,
            caption,
            [header for header, _, _ in self._columns],
            [list(row) for row in zip(*(cells for _, cells, _ in self._columns), strict=True)],
            [numeric for _, _, numeric in self._columns],
            [*map(record or flat, self.rows)],
            words.sentences(cut * (len(self._shown) < len(self.rows)), *notes),
        )

    def _add(self, header: str, cell: Callable[[Row], object], numeric: bool) -> Self:
        cells = [_printed(cell(row)) for row in self._shown]
        if set(cells) != {words.MISSING}:
            self._columns.append((header, cells, numeric))
        return self


def flat(row: Any) -> dict[str, Any]:
    """The single values of a result or a named tuple, with those of the results in the tuple."""
    if isinstance(row, dict):
        return row
    if isinstance(row, Result):
        return {key: one for key, one in row if not isinstance(one, list | dict | Result)}
    record: dict[str, Any] = {}
    for key, value in row._asdict().items():
        record |= flat(value) if isinstance(value, Result) else {key: value}
    return record


def facts(name: str, caption: str, fit: dict[str, Any], shown: dict[str, str], note: str) -> Table:
    """One record, printed down the page."""
    body = [[label, value] for label, value in shown.items() if value not in ("", words.MISSING)]
    return Table(name, caption, ["Statistic", "Value"], body, [False, True], [fit], note)


def text_table(
    name: str,
    caption: str,
    headers: list[str],
    rows: Iterable[Sequence[str | None]],
    note: str = "",
) -> Table:
    """Of words alone, and never cut short."""
    keys = [header.lower().replace(" ", "_") for header in headers]
    records = [dict(zip(keys, row, strict=True)) for row in rows]
    table = Tabulation(records, most=len(records))
    for header, key in zip(headers, keys, strict=True):
        table.text(header, itemgetter(key))
    return table.table(name, caption, note)


def _printed(value: object) -> str:
    if value is None or value == "":
        return words.MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = f"{value:,}" if isinstance(value, int) else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
