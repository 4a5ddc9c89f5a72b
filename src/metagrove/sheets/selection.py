"""Which rows meet the plan's conditions, and which are the best of their group."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from metagrove.plan.conditions import Condition, Conditions
from metagrove.plan.reading import Select
from metagrove.sheets.cells import Cells
from metagrove.sheets.sheet import Column, Mask
from metagrove.table import Floats, Integers
from metagrove.text import fold, plain_number, tidy

Reasons = NDArray[np.object_]

SUMMARY_FAULT = ("marks a summary of other rows, not a study.", "Leave it out, as with `exclude`.")
_SUMMARY = r"(?i)^(grand )?(totals?|sum|mean|average|overall|pooled|summary):?$"


def summary_rows(column: Column) -> Mask:
    return column.matches(_SUMMARY)


def closing_summary(column: Column) -> Mask:
    """Such words at the foot of a column, unless they are ordinary values further up."""
    found = summary_rows(column)
    closing = np.logical_and.accumulate(found[::-1])[::-1]
    typed = len(np.unique(column.origin.rows[closing])) if column.origin else closing.sum()
    return closing & (not found.all() and not (found & ~closing).any() and typed <= 3)


def meeting(cells: Cells, conditions: Conditions, needed: Mask) -> Mask:
    """The `needed` rows that meet every condition."""
    met = needed.copy()
    # Lists of values first: text in a range's column matters only in the rows they leave.
    for name, condition in sorted(conditions.items(), key=lambda item: not item[1].values):
        met &= _meets(cells, name, condition, met)
    return met


def _meets(cells: Cells, name: str, condition: Condition, needed: Mask | bool = False) -> Mask:
    if condition.values:
        return cells.among(name, condition.values)
    values = cells.numbers(name, needed)
    low = -np.inf if condition.min is None else condition.min
    high = np.inf if condition.max is None else condition.max
    return (values >= low) & (values <= high)


def exclusion_words(conditions: Conditions) -> str:
    words = (f"{name} is {condition.words()}" for name, condition in conditions.items())
    return f"exclude: {' and '.join(words)}"


def exclusion_reasons(cells: Cells, include: Conditions, exclude: Sequence[Conditions]) -> Reasons:
    """For each row, why these conditions leave it out; empty for those that they keep."""
    reasons = np.full(cells.size, "", dtype=object)
    kept = np.ones(cells.size, dtype=bool)
    for name, condition in include.items():
        if name not in cells.absent:
            missing = cells.missing(name)
            out = kept & ~_meets(cells, name, condition)
            if not condition.values:
                out &= missing | ~np.isnan(cells.numbers(name))
            reasons[out] = f"include: {name} is not {condition.words()}"
            reasons[out & missing] = f"include: {name} is missing"
            kept &= ~out
    for conditions in exclude:
        met = np.logical_and.reduce([_meets(cells, name, one) for name, one in conditions.items()])
        reasons[kept & met] = exclusion_words(conditions)
        kept &= ~met
    return reasons


def withdrawals(cells: Cells, exclude: Sequence[Conditions], column: str, rows: Mask) -> Reasons:
    """Why these controls or pretests are left out, which only an entry that names `column` does.

    A range of doses or weeks, say, would otherwise take all of them away.
    """
    reasons = np.full(cells.size, "", dtype=object)
    for entry in exclude:
        if any(cells.column(name) is cells.column(column) for name in entry):
            reasons[meeting(cells, entry, rows)] = exclusion_words(entry)
    return reasons


def check_conditions(cells: Cells, entries: Sequence[Conditions], kept: Mask) -> None:
    """Text in a range's column is a fault only in the rows that nothing else left out."""
    for conditions in entries:
        meeting(cells, conditions, kept)
        for name, condition in conditions.items():
            check_values_occur(cells, name, condition.values or [])


def select_best(
    cells: Cells, step: Select, groups: Integers, rivals: Mask, reasons: Reasons
) -> None:
    """Give a reason to each of the `rivals` that another in its group outranks."""
    for name in step.ranked():
        rivals = rivals & (reasons == "")
        contested = rivals & (np.bincount(groups[rivals], minlength=cells.size + 1)[groups] > 1)
        worse = outranked(_rank(cells, step, name, contested), groups, rivals)
        better = "a lower" if step.lowest else "a higher" if step.highest else "a preferred"
        reasons[worse] = f"select: another row has {better} {name}"


def outranked(rank: Floats, groups: Integers, rivals: Mask) -> Mask:
    """The `rivals` whose group has one of a lower rank. NaN comes last."""
    rank, best = np.nan_to_num(rank, nan=np.inf), np.full(len(rank) + 1, np.inf)
    np.minimum.at(best, groups[rivals], rank[rivals])
    return rivals & (rank > best[groups])


def preference(cells: Cells, name: str, values: Sequence[str]) -> Floats:
    """Each cell's place among the values, or NaN."""
    rank = np.full(cells.size, np.nan)
    for place, value in reversed(list(enumerate(values))):
        rank[cells.among(name, [value])] = place
    return rank


def _rank(cells: Cells, step: Select, name: str, needed: Mask) -> Floats:
    if name in step.prefer:
        check_values_occur(cells, name, step.prefer[name])
        return preference(cells, name, step.prefer[name])
    if order := cells.column(name).order:
        codes, distinct = cells.column(name).coded
        places = {level: place for place, level in enumerate(order)}
        rank = np.array([places.get(text, np.nan) for text in distinct], dtype=float)[codes]
    else:
        rank = cells.numbers(name, needed)
    return rank if step.lowest else -rank


def check_values_occur(cells: Cells, name: str, values: Sequence[str]) -> None:
    """A value that no cell holds is a fault if it is nearly one that some do, else a query."""
    if name in cells.absent or all(cells.among(name, [value]).any() for value in values):
        return
    spellings = zip(cells.column(name).coded[1], cells.levels(name), strict=True)
    held = {fold(form): text for text, spelt in spellings for form in (text, spelt)}
    listed = {fold(plain_number(tidy(value))): value for value in values}
    others = [key for key in held if key not in listed]
    for key, value in listed.items():
        if key in held or key == "na" or cells.among(name, [value]).any():
            continue
        message = f"the plan names '{value}', which no row holds."
        if nearest := get_close_matches(key, others, n=1, cutoff=0.8):
            remedy = f"Did you mean '{held[nearest[0]]}'? If not, take it out of the plan."
            cells.refuse_column(name, message, remedy)
        else:
            cells.query("unused value", name, None, f"T{message[1:]}")
