"""A sheet as `init` sees it: with its header's rows found, and its compound cells split."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import numpy as np

from metagrove.plan.reading import Reading
from metagrove.sheets.cells import Cells
from metagrove.sheets.compound import split_columns, usual_form
from metagrove.sheets.frame import as_frame, open_cells
from metagrove.sheets.header import count_numbers
from metagrove.sheets.proposal.headers import Sense, header_words, senses
from metagrove.sheets.sheet import Remembering, Sheet
from metagrove.table import Floats
from metagrove.text import MISSING_CODES, fold

_MOSTLY = 0.6
_MOST_ROWS_BELOW = 2
# What the parts of a compound cell usually are, by the example of its form.
_PARTS = {
    "12.3 (4.5)": ["mean", "SD"],
    "14/120": ["events", "n"],
    "0.55-0.94": ["lower", "upper"],
    "0.72 (0.55-0.94)": ["", "lower", "upper"],
    "14/120 (11.7%)": ["events", "n", "percent"],
    "11.7% (14/120)": ["percent", "events", "n"],
    "12.3 ± 4.5 (30)": ["mean", "SD", "n"],
}
_OF_THE_PARTS = re.compile(
    r"(?i)(?<![^\W_])(mean|m|sd|sem?|n|events?|total|95|ci|confidence interval)(?![^\W_])|"
    r"[(\[\])/±%]"
)


class Table(Remembering):
    def __init__(self, path: Path, reading: Reading) -> None:
        cells = open_cells(path, reading)
        if reading.header_row is None and len(rows := _header_rows(cells.sheet)) > 1:
            reading = reading.model_copy(update={"header_row": rows})
            cells = open_cells(path, reading)
        self.reading, self.typed = reading, cells.sheet.names
        self.split = _compound_columns(cells)
        sheet, _ = split_columns(cells.sheet, reading, self.split)
        self.cells = Cells(sheet, reading, [], sheet.names)
        self.frame, _ = as_frame(self.cells)
        self.headers = dict(zip(sheet.names, sheet.headers, strict=True))
        self._positions = {name: at for at, name in enumerate(sheet.names)}
        self.numbers: dict[str, Floats] = {}  # the columns that mostly hold numbers
        for name in self.frame.columns:
            values = self.cells.numbers(name, percent="points")
            count, filled = (~np.isnan(values)).sum(), (~self.cells.missing(name)).sum()
            is_text = self.cells.column(name).is_factor and self.cells.column(name).stored is None
            if count and count >= _MOSTLY * filled and name not in self.split and not is_text:
                self.numbers[name] = values

    @cached_property
    def senses(self) -> list[Sense]:
        return [sense for name in self.numbers for sense in senses(name, self.headers[name])]

    @cached_property
    def _spellings(self) -> dict[str, set[str]]:
        """Each header's words, and those of each of its rows."""
        sheet = self.cells.sheet
        return {
            name: {" ".join(header_words(text)) for text in [self.headers[name], *parts]}
            for name, parts in zip_longest(sheet.names, sheet.parts, fillvalue="")
        }

    def named(self, pattern: str, among: Sequence[str] | None = None) -> list[str]:
        """The columns of numbers, or those `among`, whose header's words are these."""
        return [
            name
            for name in (self.numbers if among is None else among)
            if any(re.fullmatch(pattern, text) for text in self._spellings[name])
        ]

    def distance(self, name: str, other: str) -> int:
        return abs(self._positions[name] - self._positions[other])

    @property
    def is_revman_5(self) -> bool:
        return len(self.named(r"(comparison|outcome) number|user defined order")) == 3

    @property
    def texts(self) -> list[str]:
        return [name for name in self.frame.columns if name not in self.numbers]


def _header_rows(sheet: Sheet) -> list[int]:
    """The header's row, with rows of units below it and of headings above it."""
    if sheet.header_row is None:
        return []
    top, last = sheet.top, sheet.header_row - 1
    first = last

    def filled(row: Sequence[str]) -> set[int]:
        return {at for at, cell in enumerate(row) if fold(cell) not in MISSING_CODES}

    data = [row for row in top[last + 1 :] if count_numbers(row)]
    used = Counter(at for row in data for at in filled(row))
    numbers = Counter(at for row in data for at in filled(row) if count_numbers([row[at]]))
    numeric = {at for at in used if numbers[at] >= _MOSTLY * used[at]}
    for row in top[last + 1 : last + 1 + _MOST_ROWS_BELOW]:
        if count_numbers(row) or 2 * len(filled(row) & numeric) < max(len(numeric) / 2, 1):
            break
        last += 1
    while first and len(filled(top[first - 1])) >= 2 - (0 not in filled(top[first - 1])):
        names = [
            tuple(fold(row[at]) for row in top[first : last + 1] if at < len(row)) for at in used
        ]
        is_clear = len({*names}) == len(names) and all(map(any, names))
        if (is_clear and first == last) or last - first >= 3:
            break
        first -= 1
    return [row + 1 for row in range(first, last + 1)]


def _compound_columns(cells: Cells) -> dict[str, list[str]]:
    split: dict[str, list[str]] = {}
    taken = {*cells.sheet.names}
    for name in cells.sheet.names:
        form, _ = usual_form(cells.column(name), ~cells.missing(name))
        if not form:
            continue
        parts, words = _PARTS[form], {*header_words(name)}
        if "se" in words:
            parts = ["SE" if part == "SD" else part for part in parts]
        if form == "12.3 (4.5)" and ("%" in name or cells.column(name).matches("%").any()):
            parts = ["events", "percent"]
        stem = " ".join(_OF_THE_PARTS.sub(" ", name).split()).strip(" ,;:_-")
        names = [f"{stem} {part}".strip() or "estimate" for part in parts]
        names = [f"{own} value" if own in taken else own for own in names]
        if not taken & {*names}:
            split[name] = names
            taken |= {*names}
    return split
