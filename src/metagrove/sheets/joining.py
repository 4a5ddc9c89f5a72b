"""Another table's columns beside each row, matched by a key."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from metagrove.errors import InputError, Problem, did_you_mean
from metagrove.plan.reading import Join
from metagrove.sheets.cells import Cells, Why
from metagrove.sheets.limits import check_shape
from metagrove.sheets.sheet import Column, Mask, Origin, Sheet, coding_check
from metagrove.table import ROWS_NAMED, Integers, name_rows
from metagrove.text import MISSING_CODES, fold

_MOST_COMPARED = 2_000  # keys, in the search for the one that was meant


@dataclass(frozen=True)
class Joined:
    table: Sheet
    by: dict[str, str]
    columns: range  # the positions of its columns in the whole
    keys: Integers  # of the review's rows
    own_keys: Integers  # of this table's
    copies: Integers  # for each of the review's rows, how many of this table's have its key

    def refuse_faults(self, cells: Cells, needed: Mask) -> None:
        """Each `needed` row must have exactly one partner."""
        table, (name, own_name) = self.table, next(iter(self.by.items()))

        def unmatched(cell: str) -> Why:
            others = [key for key in self.by if key != name]
            together = f" with this row's {' and '.join(others)}" if others else ""
            known = table[own_name].coded[1][:_MOST_COMPARED]
            hint = "" if cell in known else did_you_mean(cell, known)
            remedy = f"{hint} Add a row there, correct the key, or exclude this row."
            return f"has no row{together} in {table.file}.", remedy.strip()

        cells.refuse(name, needed & (self.copies == 0), unmatched)
        for key in np.unique(self.keys[needed & (self.copies > 1)])[:ROWS_NAMED]:
            at = np.flatnonzero(self.own_keys == key)
            shown = " ".join(table[own].cell(at[0]) for own in self.by.values())
            remedy = "Keep one row for each key, or add the column that tells them apart to `by`."
            rows = name_rows(table.rows[at])
            message = f"the key '{shown}' is repeated."
            cells.report(Problem(message, remedy, table.file, rows, own_name))


def join_table(sheet: Sheet, table: Sheet, join: Join) -> tuple[Sheet, Joined]:
    if problems := [*sheet.lacking(join.by), *table.lacking(join.by.values())]:
        raise InputError(problems)
    size = len(sheet.rows)
    check_shape(size, len(sheet.columns) + len(table.columns), f"{sheet.file} with {table.file}")
    both = _keys((sheet[key], table[own]) for key, own in join.by.items())
    keys, own_keys = both[:size], both[size:]
    known = own_keys >= 0
    # One place more than the keys need, which -1 finds empty.
    copies = np.bincount(own_keys[known], minlength=both.max() + 2)
    position = np.full(len(copies), -1)
    position[own_keys[known]] = np.flatnonzero(known)
    partner = position[keys]

    def beside(at: int) -> Column:
        marks = (join.decimal, table.separator)
        return table.column(at).take(partner, Origin(table.file, table.rows, notation=marks))

    # A header that both tables have means the review's own column.
    title = join.sheet or (join.data or "").rpartition("/")[2]
    added = [
        (f"{name} ({title})" if sheet.matching(name) else name, partial(beside, at))
        for at, name in enumerate(table.names)
    ]
    whole = sheet.with_columns({}, added)
    own_parts = table.parts or [[]] * len(added)
    whole.parts = [
        *(sheet.parts or [[]] * len(sheet.columns)),
        *(parts if len(parts) > 1 else [] for parts in own_parts),
    ]
    whole.checks += [
        check | {"rows": [], "message": f"{table.file}, row {name_rows(rows)}: {check['message']}"}
        for check in table.checks
        if (rows := check["rows"])
    ]
    if len(unused := table.rows[~np.isin(own_keys, keys[keys >= 0])]):
        message = f"No row here matches row {name_rows(unused)} of {table.file}."
        whole.checks.append(coding_check("unmatched", next(iter(join.by)), [], message))
    columns = range(len(sheet.columns), len(whole.columns))
    return replace(whole), Joined(table, join.by, columns, keys, own_keys, copies[keys])


def _keys(pairs: Iterable[tuple[Column, Column]]) -> Integers:
    """One code for each key in either table, and -1 where all its cells are missing."""
    keys, present = np.zeros(1, np.int64), np.zeros(1, dtype=bool)
    for pair in pairs:
        (codes, texts), (own_codes, own_texts) = (column.coded for column in pair)
        spelt = [whole_number(fold(text)) for text in [*texts, *own_texts]]
        spelt = ["" if text in MISSING_CODES else text for text in spelt]
        cells = np.concatenate([codes, own_codes + len(texts)])
        part = pd.factorize(np.array(["", *spelt], dtype=object))[0][cells + 1]
        keys, present = pd.factorize(keys * (len(spelt) + 1) + part)[0], present | (part > 0)
    return np.where(present, keys, -1)


def whole_number(text: str) -> str:
    """As ids, 7 and 7.0 are the same, but 1.1 and 1.10 are not."""
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text
