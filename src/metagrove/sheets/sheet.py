"""A sheet as it was saved, whatever the format: named columns of cells, and their row numbers."""

import datetime
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from metagrove.errors import Problem, did_you_mean
from metagrove.sheets.limits import check_repeated
from metagrove.table import Floats, Integers, level_name
from metagrove.text import column_letter, fold, header_key, tidy

Mask = NDArray[np.bool_]
Check = dict[str, Any]
T = TypeVar("T")

_NUMBERS = (float, int, np.float64, np.int64)
_EDGES = " \t\r\n\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"


def coding_check(kind: str, column: str | None, rows: Iterable[Any], message: str) -> Check:
    """A query about the coding, as results.json stores it. It changes no value."""
    numbers = [*dict.fromkeys(map(int, rows))]
    return {"kind": kind, "column": column, "rows": numbers, "message": message}


def as_mask(flags: Any) -> Mask:
    return np.array(flags.to_numpy(zero_copy_only=False), dtype=bool)


class Remembering:
    """Many plans ask the same of one sheet, so each answer is worked out once."""

    @cached_property
    def _answers(self) -> dict[Hashable, Any]:
        return {}

    def remember(self, question: Hashable, answer: Callable[[], T]) -> T:
        if question not in self._answers:
            self._answers[question] = answer()
        return self._answers[question]


@dataclass(frozen=True)
class Origin:
    """Where a column's cells were typed, for messages and for their decimal mark."""

    file: str | None
    rows: NDArray[Any]
    name: str | None = None  # None: the name that the plan gives it
    whole: "Column | None" = None  # the cells that these are parts of
    notation: tuple[str | None, str | None] | None = None  # a joined table's decimal, separator
    headers: NDArray[np.object_] | None = None  # in place of `name`: each cell's, under `stack`


@dataclass(eq=False)
class Column(Remembering):
    raw: Any  # Arrow strings, one a row
    stored: Floats | None = None  # the cells that the file holds as numbers; NaN for the others
    order: Sequence[str] | None = None  # the levels of an ordered factor
    is_factor: bool = False
    uncalculated: Mask | None = None  # formulas that were saved without their values
    origin: Origin | None = None  # None: its own sheet's row
    shows_percent: bool = False  # a stored number whose text ends in % is a percentage

    @cached_property
    def text(self) -> Any:
        text = pc.utf8_trim(self.raw, _EDGES)
        return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text

    @cached_property
    def coded(self) -> tuple[Integers, list[str]]:
        """Each row's position among the distinct cells, and those cells tidied."""
        encoded = self.text.dictionary_encode()
        distinct = [tidy(cell) for cell in encoded.dictionary.to_pylist()]
        return encoded.indices.to_numpy().astype(np.int64), distinct

    def matches(self, pattern: str) -> Mask:
        found = self.remember(
            ("matches", pattern), lambda: as_mask(pc.match_substring_regex(self.text, pattern))
        )
        return found.copy()

    def take(self, positions: Integers, origin: Origin | None = None) -> "Column":
        """The cells at these positions, and an empty one for -1."""
        absent = positions < 0
        lengths = pc.binary_length(self.text).to_numpy()[positions[~absent]]
        check_repeated(int(lengths.sum(dtype=np.int64)), origin.file if origin else None)
        text = self.text.take(pa.array(positions, mask=absent)).fill_null("")
        stored = None if self.stored is None else np.where(absent, np.nan, self.stored[positions])
        uncalculated = None if self.uncalculated is None else self.uncalculated[positions] & ~absent
        if origin:
            whole = origin.whole and origin.whole.take(positions)
            origin = replace(origin, rows=np.where(absent, 0, origin.rows[positions]), whole=whole)
        return replace(self, raw=text, stored=stored, uncalculated=uncalculated, origin=origin)

    def cell(self, position: int) -> str:
        """One cell, short enough for a message."""
        text = tidy(self.text[position].as_py())
        return text if len(text) <= 40 else f"{text[:37]}..."


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return "" if value != value else level_name(value)
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(getattr(value, "value", value))  # `value` is a spreadsheet's error, such as #DIV/0!


def typed_column(values: Sequence[Any]) -> Column:
    """From cells that each have a type of their own, as in a workbook."""
    stored = np.array([cell if type(cell) in _NUMBERS else np.nan for cell in values], float)
    texts = [cell_text(cell) for cell in values]
    check_repeated(sum(map(len, texts)))
    return Column(pa.array(texts, pa.string()), stored)


def series_column(series: pd.Series) -> Column:
    if series.dtype == np.float32:  # as Stata's default type, it holds 0.1 as 0.10000000149
        series = pd.Series(series.to_numpy().astype(str).astype(float))
    if series.dtype.kind in "fiu":
        stored = series.to_numpy(dtype=np.float64, na_value=np.nan)
        text = pa.array(series, from_pandas=True).cast(pa.string()).fill_null("")
        return Column(text, stored)
    column = typed_column(series.tolist())
    if isinstance(series.dtype, pd.CategoricalDtype):
        column.is_factor = True
        if series.dtype.ordered:
            column.order = [tidy(cell_text(level)) for level in series.dtype.categories]
    return column


Lazy = Column | Callable[[], Column]  # most of a wide sheet's columns are never read


@dataclass(eq=False)
class Sheet(Remembering):
    headers: Sequence[str]
    columns: Sequence[Lazy]
    rows: NDArray[Any]  # as a spreadsheet numbers them
    file: str | None = None
    header_row: int | None = None
    separator: str | None = None
    checks: list[Check] = field(default_factory=list)
    parts: Sequence[Sequence[str]] = ()  # of each header that spans several rows
    top: Sequence[Sequence[str]] = ()  # the file's first rows, headers and titles included

    def column(self, position: int) -> Column:
        column = self.columns[position]
        return column if isinstance(column, Column) else self.remember(position, column)

    def __getitem__(self, name: str) -> Column:
        """For a name that is not `lacking`."""
        return self.column(self.matching(name)[0])

    def taken(self, names: Sequence[str], setting: str) -> list[Problem]:
        """A fault for each of a setting's new columns whose name is in use."""
        message = f"`{setting}` makes a second column of this name."
        return [
            Problem(message, "Choose another.", self.file, None, name)
            for name, count in Counter(names).items()
            if count > 1 or name in self.names
        ]

    def origin(self, column: Column) -> Origin:
        return column.origin or Origin(self.file, self.rows)

    def with_columns(
        self, changed: dict[int, Lazy], added: Sequence[tuple[str, Lazy]] = ()
    ) -> "Sheet":
        columns = [changed.get(at) or partial(self.column, at) for at in range(len(self.columns))]
        return replace(
            self,
            headers=[*self.headers, *(name for name, _ in added)],
            columns=[*columns, *(column for _, column in added)],
            checks=list(self.checks),
        )

    @cached_property
    def names(self) -> list[str]:
        """The headers. Blank and repeated ones take their column's letter."""
        headers = [tidy(header) for header in self.headers]
        repeats = Counter(headers)
        return [
            header
            if header and repeats[header] == 1
            else f"{header or 'column'} ({column_letter(position)})"
            for position, header in enumerate(headers)
        ]

    @cached_property
    def _positions(self) -> list[tuple[Callable[[str], str], dict[str, list[int]]]]:
        """The columns that a name can mean, from the strictest spelling to the loosest."""
        spellings: list[tuple[Callable[[str], str], Iterable[Iterable[str]]]] = [
            (tidy, zip(self.names)),
            (fold, zip(self.headers)),
            (header_key, zip(self.headers)),
            (header_key, map(shorter_names, self.parts)),
        ]
        found = []
        for key, columns in spellings:
            positions: dict[str, list[int]] = {}
            for position, names in enumerate(columns):
                for name in {*map(key, names)}:
                    positions.setdefault(name, []).append(position)
            found.append((key, positions))
        return found

    def matching(self, name: str) -> list[int]:
        found = (positions.get(key(name)) for key, positions in self._positions)
        return self.remember(("matching", name), lambda: next(filter(None, found), []))

    def lacking(self, names: Iterable[str]) -> list[Problem]:
        """A fault for each name that does not mean exactly one column."""
        return [self._why_lacking(name) for name in names if len(self.matching(name)) != 1]

    def _why_lacking(self, name: str) -> Problem:
        if found := self.matching(name):
            choices = " or ".join(f"'{self.names[position]}'" for position in found[:5])
            message, remedy = "several columns have this name.", f"Write {choices}."
        else:
            listed = ", ".join(name[:40] for name in self.names[:12])
            listed += ", ..." if len(self.names) > 12 else "."
            message = "no such column."
            known = [*self.names, *(part for parts in self.parts for part in parts)]
            remedy = did_you_mean(name, known) or f"The headers are: {listed}"
        return Problem(message, remedy, self.file, self.header_row, name)


def shorter_names(parts: Sequence[str]) -> list[str]:
    """A header of several rows also goes by any one, two or three of its parts."""
    return [" ".join(some) for count in (1, 2, 3) for some in combinations(parts, count)]
