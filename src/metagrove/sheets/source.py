"""Where a review's tables come from. Each is opened once, however many plans read it."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from metagrove.errors import InputError, Problem
from metagrove.plan.reading import FileSettings, Join
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets.compound import split_columns
from metagrove.sheets.corrections import Mended, correct, fill_down
from metagrove.sheets.files import open_sheet
from metagrove.sheets.joining import Joined, join_table
from metagrove.sheets.limits import check_shape
from metagrove.sheets.sheet import Remembering, Sheet, cell_text, series_column
from metagrove.sheets.stacking import stack_columns

FRAME = "DataFrame"  # a plan's `data`, where the source is one

_LAYOUT = {"decimal", "missing", "fill_down", "join", "corrections", "stack", "split"}


class Prepared:
    """A review's one table: joined, corrected, stacked, and with its compound cells split."""

    def __init__(self, sheet: Sheet, others: list[Sheet], plan: SheetPlan) -> None:
        tables = [
            fill_down(table, own.fill_down)
            for table, own in zip([sheet, *others], [plan, *plan.join], strict=True)
        ]
        # A key is mended before it is matched, and other cells once their rows are together.
        keys = [name for join in plan.join for pair in join.by.items() for name in pair]
        early = [
            any(
                table.matching(entry.column)
                and table.matching(entry.column) in map(table.matching, keys)
                for table in tables
            )
            for entry in plan.corrections
        ]
        self.corrections: list[Mended] = []
        sheet, *others = correct(tables, plan, np.flatnonzero(early).tolist(), self.corrections)
        self.joins: list[Joined] = []
        for other, join in zip(others, plan.join, strict=True):
            sheet, joined = join_table(sheet, other, join)
            self.joins.append(joined)
        late = [number for number, is_early in enumerate(early) if not is_early]
        (sheet,) = correct([sheet], plan, late, self.corrections)
        if plan.stack:
            sheet, row = stack_columns(sheet, plan, plan.stack)
            self.joins = [replace(j, keys=j.keys[row], copies=j.copies[row]) for j in self.joins]
        self.sheet, self.splits = split_columns(sheet, plan, plan.split)


class Source(Remembering):
    """A project's folder, or a DataFrame that stands for the plan's `data`."""

    def __init__(self, origin: str | Path | pd.DataFrame = ".") -> None:
        self._frame = origin.copy() if isinstance(origin, pd.DataFrame) else None
        self._folder = Path() if isinstance(origin, pd.DataFrame) else Path(origin)
        self._opened: dict[object, list[Sheet]] = {}

    def prepared(self, plan: SheetPlan, wanted: Collection[str]) -> Prepared:
        """`wanted` are the columns that the plan names, which help to find the table."""
        made = {name for names in plan.split.values() for name in names}
        own = {*wanted, *plan.split, *plan.fill_down} - made
        if plan.stack:
            own = own - {plan.stack.name, *plan.stack.columns} | {*plan.stack.headers()}
        others = [self._joined_table(plan, join, own) for join in plan.join]
        own = {name for name in own if not any(other.matching(name) for other in others)}
        own |= {name for join in plan.join[:1] for name in join.by}
        if self._frame is None:
            sheet = self._table(plan.data, plan, own)
        else:
            sheet = self.remember(plan.data, partial(frame_sheet, self._frame, plan.data))
        question = (sheet, *others, plan.model_dump_json(include=_LAYOUT))
        return self.remember(question, lambda: Prepared(sheet, others, plan))

    def _joined_table(self, plan: SheetPlan, join: Join, wanted: set[str]) -> Sheet:
        if join.data is None and self._frame is not None:
            remedy = "Give the other table's file in the join's `data`, or merge the frames first."
            raise InputError(Problem("has no worksheets to join.", remedy, plan.data))
        data = join.data or plan.data
        shown = f"{data}, sheet '{join.sheet}'" if join.sheet else data
        return self._table(data, join, {*join.by.values()}, wanted, shown)

    def _table(
        self,
        data: str,
        reading: FileSettings,
        needed: set[str],
        hints: Collection[str] = (),
        shown: str | None = None,
    ) -> Sheet:
        rows = tuple(reading.header_row or ())
        key = (data, shown, reading.sheet, reading.encoding, reading.separator, rows)
        opened = self._opened.setdefault(key, [])
        for sheet in opened:
            if all(map(sheet.matching, needed)):
                return sheet
        path = self._folder / Path(data).expanduser()
        sheet = self.remember(
            (key, frozenset(needed)),
            lambda: open_sheet(path, reading, shown or data, {*needed, *hints}),
        )
        if sheet not in opened:
            opened.append(sheet)
        return sheet


def frame_sheet(frame: pd.DataFrame, shown: str) -> Sheet:
    """The sheet that the frame would be if it were saved, unless it has `read_sheet`'s rows."""
    names = [name if isinstance(name, tuple) else [name] for name in frame.columns]
    parts = [[*filter(None, map(cell_text, name))] for name in names]
    series = [column for _, column in frame.items()]
    index, header_row = frame.index, frame.columns.nlevels
    rows = np.arange(len(frame), dtype=np.int64) + header_row + 1
    if index.name == "row" and index.dtype.kind == "i" and index.is_unique:
        rows = index.to_numpy(np.int64)
    else:
        for name in reversed(index.names):
            if name is not None and name not in frame.columns:
                parts.insert(0, [cell_text(name)])
                series.insert(0, pd.Series(index.get_level_values(name)))  # type: ignore[arg-type]
    check_shape(len(frame), len(series), shown)
    filled = np.zeros(len(frame), dtype=bool)
    for column in series:
        if not filled.all():
            filled |= ~series_column(column).matches("^$")
    if not filled.any():
        raise InputError(Problem("has no rows.", file=shown))
    columns = [partial(series_column, column[filled]) for column in series]
    headers = [" ".join(own) for own in parts]
    return Sheet(headers, columns, rows[filled], shown, parts=parts)
