"""A sheet as `init` sees it: with its header's rows found, and its compound cells split."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from metagrove.plan.reading import Reading
from metagrove.sheets.cells import Cells
from metagrove.sheets.compound import split_columns, usual_form
from metagrove.sheets.frame import as_frame, open_cells
from metagrove.sheets.header import count_numbers
from metagrove.sheets.proposal.columns import Column
from metagrove.sheets.proposal.headers import side
from metagrove.sheets.proposal.spelling import header_words, sheet_words
from metagrove.sheets.sheet import Mask, Remembering, Sheet
from metagrove.table import Floats, level_name
from metagrove.text import MISSING_CODES, fold

_MOSTLY = 0.6
_MOST_ROWS = 1000  # more add no evidence
_MOST_ROWS_BELOW = 2
_NOT_REPORTED = r"(?i)^([-–—./?*x]+|n\.? ?[adrs]\.?|null|missing|unknown|unclear|not \w+)$"
_MISSING_NUMBERS = [-99, -999, -9999]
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
    r"(?i)(?<![^\W_])(mean|m|sd|sem?|n|events?|total|proportion|count|95|ci|confidence interval|"
    r"median|iqr|range)"
    r"(?![^\W_])|[(\[\])/±%]"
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
        # A compound cell's parts stand where it does.
        order = [part for name in self.typed for part in [name, *self.split.get(name, [])]]
        self._positions = {name: at for at, name in enumerate(order)}
        self.numbers: dict[str, Floats] = {  # the columns that mostly hold numbers
            name: values
            for name in order
            if name in self.frame and (values := self._numbers(name)) is not None
        }
        self.texts = [name for name in self.frame.columns if name not in self.numbers]

    def _numbers(self, name: str) -> Floats | None:
        column, values = self.cells.column(name), self.cells.numbers(name, percent="points")
        is_number = ~np.isnan(values)
        filled = ~self.cells.missing(name) & ~column.matches(rf"{_NOT_REPORTED}|\d\*+$")
        is_text = name in self.split or (column.is_factor and column.stored is None)
        if is_text or not is_number.any() or is_number.sum() < _MOSTLY * filled.sum():
            return None
        return np.where(np.isin(values, _MISSING_NUMBERS), np.nan, values)

    def missing_codes(self, name: str) -> list[str]:
        """What a column of numbers seems to have in place of one."""
        column, values = self.cells.column(name), self.cells.numbers(name)
        is_code = column.matches(_NOT_REPORTED) | np.isin(values, _MISSING_NUMBERS)
        codes, distinct = column.coded
        return [distinct[code] for code in np.unique(codes[is_code & ~self.cells.missing(name)])]

    @cached_property
    def columns(self) -> list[Column]:
        rows = slice(None, None, 1 + self.cells.size // _MOST_ROWS)
        names = [name for name, values in self.numbers.items() if np.nan_to_num(values[rows]).any()]
        columns: list[Column] = []
        words = sheet_words([self.headers[name] for name in names])
        for name, own in zip(names, words, strict=True):
            columns.append(Column(name, own, self.numbers[name][rows], columns))
        return columns

    def rows_with(self, roles: dict[str, Column]) -> Mask:
        """RevMan fills the columns that a row does not use with 0."""
        needs: dict[str, Mask] = {}
        for role, column in roles.items():
            if role.startswith("pre_") and "sd1i" in roles:  # the posttest alone will do
                continue
            need = re.sub(r"^(se|ci_low|ci_high|lower_q|upper_q|min|max)([12])i?", r"sd\2i", role)
            need = re.sub(r"median([12])", r"m\1i", need)  # any of these will do
            least = 0 if re.fullmatch(r"(pre_)?(s[de]|n|v)[12]?i", role) else -np.inf
            needs[need] = (self.numbers[column.name] > least) | needs.get(need, False)
        return np.logical_and.reduce([*needs.values()])

    def levels(self, name: str) -> dict[str, int]:
        """A column's values and their rows, the commonest first."""
        counts: Any = self.frame[name].value_counts
        return self.remember(name, lambda: counts().iloc[:500].rename(level_name).to_dict())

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

    @cached_property
    def is_revman_5(self) -> bool:
        return len(self.named(r"(comparison|outcome) number|user defined order")) == 3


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
        elif form == "12.3 (4.5)" and not words & {"mean", "m"} and "se" in words:
            parts = ["", "SE"]
        if form == "0.72 (0.55-0.94)" and "median" in words and words & {"iqr", "range"}:
            parts = ["median", "Q1", "Q3"] if "iqr" in words else ["median", "min", "max"]
        groups = re.search(r"\(?(\w+) ?/ ?(\w+)\)?", name) if form == "14/120" else None
        if groups and {side(frozenset(header_words(one))) for one in groups.groups()} == {1, -1}:
            parts = [f"n {one}" for one in groups.groups()]  # "Sample size (T/C)"
        stem = " ".join(_OF_THE_PARTS.sub(" ", name).split()).strip(" ,;:_-")
        stem = "" if parts[0].startswith("n ") else stem
        names = [f"{stem} {part}".strip() or "estimate" for part in parts]
        names = [f"{own} value" if own in taken else own for own in names]
        if not taken & {*names}:
            split[name] = names
            taken |= {*names}
    return split
