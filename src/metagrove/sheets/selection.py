"""Which rows meet the plan's conditions."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from metagrove.plan.conditions import Condition, Conditions
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets.cells import Cells
from metagrove.sheets.sheet import Column, Mask
from metagrove.sheets.text import fold, plain_number, tidy

Reasons = NDArray[np.object_]

SUMMARY_FAULT = ("marks a summary of other rows, not a study.", "Leave it out, as with `exclude`.")
_SUMMARY = r"(?i)^(grand )?(totals?|sum|mean|average|overall|pooled|summary):?$"


def summary_rows(column: Column) -> Mask:
    return column.matches(_SUMMARY)


def closing_summary(column: Column) -> Mask:
    """Such words at the foot of a column, unless they are ordinary values further up."""
    found = summary_rows(column)
    closing = np.logical_and.accumulate(found[::-1])[::-1]
    return closing & (not found.all() and not (found & ~closing).any() and closing.sum() <= 3)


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


def exclusion_reasons(cells: Cells, plan: SheetPlan) -> Reasons:
    """For each row, why the plan leaves it out; empty for those that it keeps."""
    reasons = np.full(cells.size, "", dtype=object)
    for name, condition in plan.include.items():
        if name not in cells.absent:
            missing = cells.missing(name)
            out = (reasons == "") & ~_meets(cells, name, condition)
            if not condition.values:
                out &= missing | ~np.isnan(cells.numbers(name))
            reasons[out] = f"include: {name} is not {condition.words()}"
            reasons[out & missing] = f"include: {name} is missing"
    for conditions in plan.exclude:
        words = " and ".join(f"{name} is {one.words()}" for name, one in conditions.items())
        met = [_meets(cells, name, one) for name, one in conditions.items()]
        reasons[(reasons == "") & np.logical_and.reduce(met)] = f"exclude: {words}"
    for conditions in [plan.include, *plan.exclude]:
        # Only now is text in a range's column a fault: in the rows that nothing else left out.
        meeting(cells, conditions, reasons == "")
        for name, condition in conditions.items():
            check_values_occur(cells, name, condition.values or [])
    return reasons


def check_values_occur(cells: Cells, name: str, values: Sequence[str]) -> None:
    """A value that no cell holds is a fault if it is nearly one that some do, else a query."""
    if not values or name in cells.absent:
        return
    distinct = cells.column(name).coded[1]
    held = {fold(form): text for text in distinct for form in (text, cells.spelling(text))}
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
