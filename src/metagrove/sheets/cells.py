"""A sheet's cells by column name, as numbers or text. Faults are collected, not raised."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from metagrove.errors import InputError, Problem
from metagrove.plan.sheet import EVERY_COLUMN, Reading
from metagrove.sheets.numbers import Numerals, notation_of, why_not_a_number
from metagrove.sheets.sheet import ROWS_NAMED, Column, Mask, Sheet, as_mask, coding_check, name_rows
from metagrove.sheets.text import MISSING_CODES, fold, plain_number, tidy
from metagrove.table import Floats


class Cells:
    """A column that the sheet lacks is reported once, and then reads as empty."""

    def __init__(
        self, sheet: Sheet, reading: Reading, named: Iterable[str], numeric: Iterable[str]
    ) -> None:
        self.sheet = sheet
        self.size = len(sheet.rows)
        self.checks = list(sheet.checks)
        self.absent: set[str] = set()
        self._problems: list[tuple[int, Problem]] = []
        self._positions = {name: position for position, name in enumerate(sheet.names)}
        self._empty = Column(pa.repeat("", self.size))
        self._reported: dict[str, Mask] = {}
        self.numerals = cache(lambda name: Numerals(self.column(name)))
        for name in dict.fromkeys([*named, *reading.missing]):
            if name not in self._positions and name != EVERY_COLUMN:
                found = sheet.find(name)
                if isinstance(found, Problem):
                    self.absent.add(name)
                    self._problems.append((-1, found))
                else:
                    self._positions[name] = found
        self._codes = reading.missing
        numerals = map(self.numerals, dict.fromkeys(numeric))
        self.notation = notation_of(numerals, reading.decimal, sheet.separator)

    def column(self, name: str) -> Column:
        return self._empty if name in self.absent else self.sheet.columns[self._positions[name]]

    def missing(self, name: str, levels: Collection[str] = ()) -> Mask:
        """Which cells are missing. A code that is among the declared `levels` is a level."""
        column = self.column(name)
        codes = [
            code
            for key, listed in self._codes.items()
            if key == EVERY_COLUMN or self.column(key) is column
            for code in listed
        ]
        spelt = {*MISSING_CODES, *(code.strip().lower() for code in codes)}
        spelt -= {fold(level) for level in levels if level}
        found = pc.is_in(pc.utf8_lower(column.text), pa.array(sorted(spelt), pa.string()))
        missing = as_mask(found)
        if codes:
            numbers = Numerals(Column(pa.array(codes))).numbers(notation_of([], ".", None))
            if not np.isnan(numbers).all():
                missing |= np.isin(self.numerals(name).numbers(self.notation), numbers)
        return missing

    def numbers(
        self, name: str, needed: Mask | bool = False, counts: bool = False, percent: bool = True
    ) -> Floats:
        """The column with NaN for what is missing. Other text in a `needed` row is a fault."""
        values = self.numerals(name).numbers(self.notation, counts, percent)
        missing = self.missing(name)
        values[missing] = np.nan
        unreadable = needed & np.isnan(values) & ~missing
        self.refuse(name, unreadable, lambda cell: why_not_a_number(cell, self.notation))
        return values

    def spelling(self, text: str) -> str:
        """A tidy cell as a level: 1, 1.0 and 1,0 are one level."""
        return plain_number(text, self.notation.comma)

    def among(self, name: str, values: Sequence[str]) -> Mask:
        """Which cells hold one of these values, whatever the case. NA stands for missing."""
        keys = {fold(plain_number(tidy(value))) for value in values}
        codes, distinct = self.column(name).coded
        hits = [fold(self.spelling(text)) in keys or fold(text) in keys for text in distinct]
        found = np.array(hits, dtype=bool)[codes]
        stored = self.column(name).stored
        if stored is not None and self.column(name).is_factor:
            labelled = [code for code in np.unique(stored) if plain_number(str(code)) in keys]
            found |= np.isin(stored, labelled)
        return found | self.missing(name) if "na" in keys or "" in keys else found

    def refuse(
        self, name: str, bad: Mask, why: tuple[str, str] | Callable[[str], tuple[str, str]]
    ) -> None:
        """Record a fault for each of these cells, once. `why` is a message and a remedy."""
        if not bad.any() or name in self.absent:
            return
        earlier = self._reported.get(name, np.zeros(self.size, dtype=bool))
        self._reported[name] = earlier | bad
        positions = np.flatnonzero(bad & ~earlier)
        for position in positions[:ROWS_NAMED].tolist():
            cell = self.column(name).cell(position)
            message, remedy = why(cell) if callable(why) else why
            subject = f"'{cell}'" if cell else "the empty cell"
            row = self.sheet.rows[position : position + 1].tolist()[0]
            problem = Problem(f"{subject} {message}", remedy, self.sheet.file, row, name)
            self._problems.append((position, problem))
        if len(positions) > ROWS_NAMED:
            rows = name_rows(self.sheet.rows[positions[ROWS_NAMED:]])
            problem = Problem("further faults of the kind above.", "", self.sheet.file, rows, name)
            self._problems.append((self.size, problem))

    def refuse_column(self, name: str | None, message: str, remedy: str) -> None:
        if name not in self.absent:
            self._problems.append((-1, Problem(message, remedy, self.sheet.file, column=name)))

    def query(self, kind: str, name: str | None, rows: Mask | None, message: str) -> None:
        """Record a coding check about these rows, if there are any, or about the whole column."""
        if rows is None or rows.any():
            positions = np.flatnonzero(False if rows is None else rows)
            numbers = self.sheet.rows[positions] if self.sheet.file else positions
            self.checks.append(coding_check(kind, name, numbers, message))

    def faults(self) -> list[Problem]:
        ordered = sorted(self._problems, key=lambda pair: pair[0])
        return list(dict.fromkeys(problem for _, problem in ordered))

    def raise_faults(self) -> None:
        if self._problems:
            raise InputError(self.faults())
