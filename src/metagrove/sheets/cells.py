"""A sheet's cells by column name, as numbers or text. Faults are collected, not raised."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metagrove.errors import InputError, Problem
from metagrove.plan.reading import CONTROL_ARM, CONTROL_ROW, EVERY_COLUMN, PRETEST_ROW, Reading
from metagrove.sheets.numbers import Notation, Numerals, notation_of, why_not_a_number
from metagrove.sheets.pasting import correction_to_paste
from metagrove.sheets.sheet import Column, Mask, Sheet, as_mask, coding_check
from metagrove.table import ROWS_NAMED, Floats, Integers, name_rows
from metagrove.text import MISSING_CODES, fold, plain_number, tidy

Why = tuple[str, str]  # a message and a remedy

_FEWEST_ALIKE = 4
_UNCALCULATED = (
    "is a formula that was saved without being calculated.",
    "Open the file, recalculate all (Ctrl+Alt+F9 in Excel, Ctrl+Shift+F9 in LibreOffice) and save. "
    "If the formulas all give 0 or nothing, paste them as values.",
)


def own_name(name: str) -> str:
    """Without what points to another row."""
    return name.removesuffix(CONTROL_ARM).removesuffix(PRETEST_ROW)


class Cells:
    """A column that the sheet lacks is reported once, and then reads as empty."""

    def __init__(
        self, sheet: Sheet, reading: Reading, named: Iterable[str], numeric: Iterable[str]
    ) -> None:
        self.sheet = sheet
        self.size = len(sheet.rows)
        self.checks = list(sheet.checks)
        self.absent: set[str] = set()
        self.controls: Integers | None = None  # under `arms`: the position of each row's control
        self.pretests: Integers | None = None  # the same for `pretest`
        self.further_controls: Sequence[Integers] = ()  # the second of several, the third, ...
        self.ids: Sequence[str] | None = None  # with a plan: the columns that name a row in it
        self._reading = reading
        self._problems: list[tuple[int, Problem]] = []
        self._reported: dict[str, Mask] = {}
        self._columns: dict[str, Column] = {}
        self._missing: dict[str, Mask] = {}
        suffixes = {CONTROL_ARM: "arms", PRETEST_ROW: "pretest"}
        for name in dict.fromkeys([*named, *reading.missing, *reading.percentages]):
            own = name
            for suffix, setting in suffixes.items():
                own = own.removesuffix(suffix) if getattr(reading, setting, None) else own
            if name != EVERY_COLUMN and (name != CONTROL_ROW or own == name):
                for problem in sheet.lacking([own]):
                    self.absent |= {name, own}
                    self.report(problem)
        self._numeric = [self.column(name) for name in {*map(own_name, numeric)} if self.has(name)]
        self._notations: dict[object, Notation] = {}
        self.notation = self.notation_for(None)

    def pair(self, controls: Integers | None, further: Sequence[Integers] = ()) -> None:
        """From now on, a control's cells can be read beside its treated rows."""
        self.controls, self.further_controls = controls, further
        self._columns, self._missing = {}, {}

    def controls_of(self, rows: Mask) -> Mask:
        found = np.zeros(self.size + 1, dtype=bool)  # the last place takes the -1s
        for controls in [] if self.controls is None else [self.controls, *self.further_controls]:
            found[controls[rows]] = True
        return found[:-1]

    def beside(self, name: str, own: Mask) -> Mask:
        """What holds of each row, for the row in which `name` has its cell."""
        for suffix, others in [(PRETEST_ROW, self.pretests), (CONTROL_ARM, self.controls)]:
            if suffix in name and others is not None:
                own = own[others] & (others >= 0)
        return own

    def has(self, name: str) -> bool:
        return len(self.sheet.matching(name)) == 1

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._find(name)
        return self._columns[name]

    def _find(self, name: str) -> Column:
        sheet, suffix = self.sheet, CONTROL_ARM if name.endswith(CONTROL_ARM) else PRETEST_ROW
        others = self.controls if suffix == CONTROL_ARM else self.pretests
        if self.has(name):
            return sheet[name]
        if others is None or name in self.absent or not name.endswith(suffix):
            return sheet.remember("empty", lambda: Column(pa.repeat("", self.size)))
        if name == CONTROL_ROW:
            own = sheet.remember("rows", lambda: Column(pa.array(sheet.rows).cast(pa.string())))
        else:
            own = self.column(name.removesuffix(suffix))
        return own.remember(others.tobytes(), lambda: own.take(others, sheet.origin(own)))

    def numerals(self, name: str) -> Numerals:
        return _numerals(self.column(name))

    def notation_for(self, name: str | None) -> Notation:
        """Each table has its own decimal mark."""

        def table(column: Column) -> object:
            origin = column.origin
            return (origin.file, origin.notation) if origin and origin.notation else None

        column = None if name is None else self.column(name)
        key = column and table(column)
        if key not in self._notations:
            marks = column and column.origin and column.origin.notation
            numerals = [_numerals(one) for one in self._numeric if table(one) == key]
            decimal, separator = marks or (self._reading.decimal, self.sheet.separator)
            self._notations[key] = notation_of(numerals, decimal, separator)
        return self._notations[key]

    def _setting(self, settings: Collection[str], name: str) -> list[str]:
        """The keys of a setting by column that mean this column, its own name last."""
        if not settings:
            return []
        column = self.column(name if self.has(name) else own_name(name))
        own = [key for key in settings if key != EVERY_COLUMN and self.column(key) is column]
        return [EVERY_COLUMN] * (EVERY_COLUMN in settings) + own

    def missing(self, name: str, levels: Collection[str] = ()) -> Mask:
        """Which cells are missing. A code that is among the declared `levels` is a level."""
        if not levels and name in self._missing:
            return self._missing[name].copy()
        column, listed = self.column(name), self._reading.missing
        codes = tuple(code for key in self._setting(listed, name) for code in listed[key])
        notation = self.notation_for(name)

        def find() -> Mask:
            spelt = {*MISSING_CODES, *(code.strip().lower() for code in codes)}
            spelt -= {fold(level) for level in levels if level}
            found = pc.is_in(pc.utf8_lower(column.text), pa.array(sorted(spelt), pa.string()))
            missing = as_mask(found)
            if codes:
                numbers = Numerals(Column(pa.array(codes))).numbers(notation_of([], ".", None))
                if not np.isnan(numbers).all():
                    missing |= np.isin(_numerals(column).numbers(notation), numbers)
            return missing

        missing = column.remember(("missing", codes, tuple(levels), notation), find)
        if not levels:
            self._missing[name] = missing
        return missing.copy()

    def numbers(
        self,
        name: str,
        needed: Mask | bool = False,
        counts: bool = False,
        percent: bool | Literal["points"] = True,
    ) -> Floats:
        """The column with NaN for what is missing. Other text in a `needed` row is a fault.

        By `percent`, 45% is 0.45 where all the cells are percentages, or a fault, or 45.
        """
        column, notation, missing = self.column(name), self.notation_for(name), self.missing(name)
        scale = "points" if percent == "points" else "alone" if percent else None
        if scale != "points" and (keys := self._setting(self._reading.percentages, name)):
            scale = self._reading.percentages[keys[-1]]
        read = column.remember(
            ("numbers", notation, counts, scale, missing.tobytes()),
            lambda: np.where(
                missing, np.nan, _numerals(column).numbers(notation, counts, scale, missing)
            ),
        )
        unreadable = needed & np.isnan(read) & ~missing
        self.refuse(name, unreadable, lambda cell: why_not_a_number(cell, notation))
        return read.copy()

    def all_percentages(self, names: Iterable[str]) -> bool:
        """Whether these columns hold nothing but percentages, so that they share one scale."""
        return all((self.numerals(name).percent | self.missing(name)).all() for name in names)

    def levels(self, name: str) -> list[str]:
        """Each of the column's distinct cells as a level: 1, 1.0 and 1,0 are one."""
        column, comma = self.column(name), self.notation_for(name).comma
        return column.remember(
            ("levels", comma), lambda: [plain_number(text, comma) for text in column.coded[1]]
        )

    def among(self, name: str, values: Sequence[str]) -> Mask:
        """Which cells hold one of these values, whatever the case. NA stands for missing."""
        keys = frozenset(fold(plain_number(tidy(value))) for value in values)
        column, comma = self.column(name), self.notation_for(name).comma
        codes, distinct = column.coded

        def index() -> dict[str, list[int]]:
            found: dict[str, list[int]] = {}
            for code, spellings in enumerate(zip(distinct, self.levels(name), strict=True)):
                for key in {*map(fold, spellings)}:
                    found.setdefault(key, []).append(code)
            return found

        holding, hits = column.remember(("index", comma), index), np.zeros(len(distinct), bool)
        hits[[code for key in keys for code in holding.get(key, [])]] = True
        found = hits[codes]
        if column.stored is not None and column.is_factor:
            stored = column.stored
            labelled = [code for code in np.unique(stored) if plain_number(str(code)) in keys]
            found |= np.isin(stored, labelled)
        return found | self.missing(name) if "na" in keys or "" in keys else found

    def groups(self, names: Iterable[str], outer: Integers | None = None) -> Integers:
        """One code for each combination of these columns' values, within the `outer` groups."""

        def number(name: str) -> Integers:
            return pd.factorize(np.array([*map(fold, self.levels(name))], object))[0]

        groups = np.zeros(self.size, np.int64) if outer is None else pd.factorize(outer)[0]
        for name in names:
            column = self.column(name)
            keys = column.remember(("keys", self.notation_for(name).comma), partial(number, name))
            own = np.where(self.missing(name), 0, keys[column.coded[0]] + 1)
            groups = pd.factorize(groups * (self.size + 1) + own)[0]
        return groups

    def refuse(
        self, name: str, bad: Mask, why: Why | Callable[[str], Why], mendable: bool = True
    ) -> None:
        """Record a fault for each of these cells, once."""
        if not bad.any() or name in self.absent:
            return
        earlier = self._reported.get(name, np.zeros(self.size, dtype=bool))
        self._reported[name] = earlier | bad
        column, positions = self.column(name), np.flatnonzero(bad & ~earlier)
        origin = self.sheet.origin(column)
        place = origin.name or (name if self.has(name) else own_name(name))
        headers = np.full(self.size, place, object) if origin.headers is None else origin.headers
        for header in pd.unique(headers[positions]):
            self._refuse_in(column, header, positions[headers[positions] == header], why, mendable)

    def _refuse_in(
        self,
        column: Column,
        place: str,
        positions: Integers,
        why: Why | Callable[[str], Why],
        mendable: bool,
    ) -> None:
        """These cells were typed under the header `place`."""
        origin = self.sheet.origin(column)
        if column.origin:  # one typed cell may serve several rows
            positions = positions[np.sort(np.unique(origin.rows[positions], return_index=True)[1])]
        # Many cells with the same text are one fault, such as an unlisted code for missing.
        codes = (origin.whole or column).coded[0][positions]
        is_common = np.bincount(codes)[codes] >= _FEWEST_ALIKE
        fault = pd.factorize(np.where(is_common, codes, -1 - positions))[0]
        for number in range(min(fault.max(initial=-1) + 1, ROWS_NAMED)):
            alike = positions[fault == number]
            position = int(alike[0])
            cell = column.cell(position)
            message, remedy = why(cell) if callable(why) else why
            subject = f"'{cell}'" if cell else "the empty cell"
            if column.uncalculated is not None and column.uncalculated[position]:
                message, remedy = _UNCALCULATED
            elif mendable and self.ids is not None:
                remedy += correction_to_paste(self, column, place, alike)
            if origin.whole and (whole := origin.whole.cell(position)) != cell:
                subject += f" in '{whole}'"
            rows = origin.rows[alike]
            row = rows.tolist()[0] if len(rows) == 1 else name_rows(rows)
            problem = Problem(f"{subject} {message}", remedy, origin.file, row, place)
            self._problems.append((position, problem))
        if len(others := origin.rows[positions[fault >= ROWS_NAMED]]):
            message = "further faults of the kind above."
            problem = Problem(message, "", origin.file, name_rows(others), place)
            self._problems.append((self.size, problem))

    def refuse_uncalculated(self, name: str, needed: Mask) -> None:
        if (uncalculated := self.column(name).uncalculated) is not None:
            self.refuse(name, needed & uncalculated, _UNCALCULATED)

    def refuse_groups(
        self, name: str, groups: Integers, bad: Mask, why: Callable[[Integers], Why]
    ) -> None:
        """Record a fault for each group's `bad` rows together. `why` gets their positions."""
        faulty, rows, file = pd.unique(groups[bad]), self.sheet.rows, self.sheet.file
        for group in faulty[:ROWS_NAMED]:
            at = np.flatnonzero(bad & (groups == group))
            self.report(Problem(*why(at), file, name_rows(pd.unique(rows[at])), name), int(at[0]))
        if len(others := faulty[ROWS_NAMED:]):
            message = f"{len(others):,} further faults of the kind above."
            named = name_rows(pd.unique(rows[bad & np.isin(groups, others)]))
            self.report(Problem(message, "", file, named, name), self.size)

    def refuse_column(self, name: str | None, message: str, remedy: str) -> None:
        if name not in self.absent:
            file = self.sheet.origin(self.column(name)).file if name else self.sheet.file
            self.report(Problem(message, remedy, file, column=name))

    def report(self, problem: Problem, position: int = -1) -> None:
        self._problems.append((position, problem))

    def query(self, kind: str, name: str | None, rows: Mask | None, message: str) -> None:
        """Record a coding check about these rows, if there are any, or about the whole column."""
        if rows is None or rows.any():
            positions = np.flatnonzero(False if rows is None else rows)
            numbers = self.sheet.rows[positions] if self.sheet.file else positions
            self.checks.append(coding_check(kind, name, numbers, message))

    def faults(self) -> list[Problem]:
        ordered = sorted(self._problems, key=lambda pair: pair[0])
        hint = self.row_of_units() if any(position == 0 for position, _ in ordered) else []
        return [*hint, *dict.fromkeys(problem for _, problem in ordered)]

    def row_of_units(self) -> list[Problem]:
        """The likely cause, where the row below the header has text in the columns of numbers."""
        header, row = self.sheet.header_row, self.sheet.rows[0]
        columns = [(column.cell(0), _numerals(column)) for column in self._numeric]
        columns = [(cell, own) for cell, own in columns if own.is_number.mean() >= 0.5]
        texts = [cell for cell, _ in columns if cell.lower() not in MISSING_CODES]
        if header != row - 1 or len(texts) < 2 or any(own.is_number[0] for _, own in columns):
            return []
        rows = [*(self._reading.header_row or [int(row) - 1]), int(row)]
        remedy = f"If so, set `header_row: {rows}`."
        return [Problem("may hold units or more headers.", remedy, self.sheet.file, int(row))]

    def raise_faults(self) -> None:
        if self._problems:
            raise InputError(self.faults())


def _numerals(column: Column) -> Numerals:
    return column.remember("numerals", lambda: Numerals(column))
