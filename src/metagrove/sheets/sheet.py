"""A sheet as it was saved, whatever the format: named columns of cells, and their row numbers."""

import datetime
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from metagrove.errors import Problem, did_you_mean
from metagrove.sheets.text import column_letter, fold, header_key, tidy
from metagrove.table import Floats, Integers, level_name

Mask = NDArray[np.bool_]
Check = dict[str, Any]

ROWS_NAMED = 25
_EDGES = " \t\r\n\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"


def coding_check(kind: str, column: str | None, rows: Iterable[Any], message: str) -> Check:
    """A query about the coding, as results.json stores it. It changes no value."""
    return {"kind": kind, "column": column, "rows": [int(row) for row in rows], "message": message}


def as_mask(flags: Any) -> Mask:
    return np.array(flags.to_numpy(zero_copy_only=False), dtype=bool)


def name_rows(rows: Sequence[Any] | NDArray[Any]) -> str:
    more = f" and {len(rows) - ROWS_NAMED:,} more" if len(rows) > ROWS_NAMED else ""
    return ", ".join(map(str, rows[:ROWS_NAMED])) + more


@dataclass
class Column:
    raw: Any  # Arrow strings, one a row
    stored: Floats | None = None  # the cells that the file holds as numbers; NaN for the others
    order: Sequence[str] | None = None  # the levels of an ordered factor
    is_factor: bool = False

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
        return as_mask(pc.match_substring_regex(self.text, pattern))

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
    stored = np.array([cell if type(cell) in (float, int) else np.nan for cell in values], float)
    return Column(pa.array([cell_text(cell) for cell in values], pa.string()), stored)


def series_column(series: pd.Series) -> Column:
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


@dataclass
class Sheet:
    headers: Sequence[str]
    columns: Sequence[Column]
    rows: NDArray[Any]  # as a spreadsheet numbers them
    file: str | None = None
    header_row: int | None = None
    separator: str | None = None
    checks: list[Check] = field(default_factory=list)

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

    def find(self, name: str) -> int | Problem:
        """The position of the one column that `name` can mean."""
        found: list[int] = []
        for key, headers in [(tidy, self.names), (fold, self.headers), (header_key, self.headers)]:
            wanted = key(name)
            found = found or [at for at, header in enumerate(headers) if key(header) == wanted]
        if len(found) == 1:
            return found[0]
        if found:
            choices = " or ".join(f"'{self.names[position]}'" for position in found[:5])
            message, remedy = "several columns have this name.", f"Write {choices}."
        else:
            listed = ", ".join(name[:40] for name in self.names[:12])
            listed += ", ..." if len(self.names) > 12 else "."
            message = "no such column."
            remedy = did_you_mean(name, self.names) or f"The headers are: {listed}"
        return Problem(message, remedy, self.file, self.header_row, name)
