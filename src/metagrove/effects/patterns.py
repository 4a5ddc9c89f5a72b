"""Mistakes that no cell shows, but a whole column does, and that would reverse a conclusion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from metagrove.effects.routes import Rows
from metagrove.measures import MEASURES
from metagrove.measures.formulas import Values
from metagrove.table import Floats, Integers


@dataclass(frozen=True)
class Pattern:
    kind: str
    column: str | None
    at: Integers
    message: str
    remedy: str
    certain: bool  # a fault, and otherwise a query


def pattern_faults(
    parts: Sequence[Rows],
    read: Mapping[str, Values],
    found: Mapping[str, Values],
    study: Integers | None,
) -> list[Pattern]:
    if not parts or not MEASURES[parts[0].effect.measure].signed:
        return []
    unflipped = np.where(read["flip"], -found["yi"], found["yi"])
    ratios = [pattern for rows in parts for pattern in _unlogged_ratios(rows)]
    return [*ratios, *_both_directions(unflipped, found["vi"], study)]


def last_digit(*columns: Floats) -> Floats:
    """The coarsest power of ten, from 1 down, to which all of a row's numbers are rounded."""
    numbers, unit = np.array(columns), np.zeros(len(columns[0]))
    for decimals in range(5, -1, -1):
        unit[(np.round(numbers, decimals) == numbers).all(axis=0)] = 10.0**-decimals
    return unit


def _unlogged_ratios(rows: Rows) -> Iterator[Pattern]:
    """Positive estimates at the geometric centre of their intervals, on a scale that has no log."""
    measure, role = MEASURES[rows.effect.measure], rows.way.form.roles[0]
    if not rows.has("ci_low") or (measure.groups and not (measure.scale.log_axis and role == "yi")):
        return
    x, low, high = rows[role], rows["ci_low"], rows["ci_high"]
    if (low <= 0).any():
        return
    unit, slack = last_digit(x, low, high), 0.02 * (high - low)
    plain = np.abs(x - (low + high) / 2) <= unit + slack
    logged = np.abs(x - np.sqrt(low * high)) <= unit * (0.5 + np.sqrt(high / low) / 2) + slack
    telling = int((logged & ~plain).sum())
    if telling >= min(2, len(x)) and telling > (plain & ~logged).sum():
        ratios = [name for name, one in MEASURES.items() if one.scale.kind == "ratio"]
        remedy = "Name the column as `estimate`."
        if not measure.groups:
            remedy = f"Choose the ratio's measure ({', '.join(ratios)}), and name it as `estimate`."
        message = (
            "These look like ratios: all are positive, and their intervals are symmetric only on "
            "the log scale. As they stand, they would be tested against 0 instead of 1."
        )
        yield Pattern("ratio", rows.way.columns[role], rows.at, message, remedy, True)


def _both_directions(y: Floats, v: Floats, study: Integers | None) -> Iterator[Pattern]:
    """Studies in which each effect has a twin of the opposite sign and the same variance."""
    at = np.flatnonzero(np.abs(y) > 0)
    group = np.zeros(len(at), np.int64) if study is None else study[at]
    y, v = y[at], v[at]
    balanced = np.abs(np.bincount(group, y)) <= 1e-9 * np.bincount(group, np.abs(y))
    if not balanced[group].any():
        return
    rounded = y.astype(np.float32)
    up, down = np.lexsort((v, rounded, group)), np.lexsort((v, -rounded, group))
    twins = np.isclose(y[up], -y[down], 1e-6, 0) & np.isclose(v[up], v[down], 1e-6, 0)
    mirrored = (np.bincount(group[up], ~twins) == 0)[group]
    # Two rounded effects can mirror each other by chance. Half of a sheet cannot, if it has as
    # many different sizes as this.
    sizes = len(np.unique(np.abs(rounded[mirrored])))
    certain = mirrored.mean() >= 0.5 and sizes >= (3 if study is None else 2)
    if certain or (mirrored.any() and study is not None):
        message = (
            "Each comparison is listed twice, once in each direction, so that the effects cancel."
            if certain
            else "These rows of a study mirror each other. Is a comparison listed both ways?"
        )
        remedy = "Keep one direction, with `include` or `exclude`."
        yield Pattern("both directions", None, at[mirrored], message, remedy, bool(certain))
