"""Each row's effect, with its sizes, counts and share in a common control group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from metagrove.effects.pooled import sharers
from metagrove.effects.routes import Columns, Rows
from metagrove.measures import MEASURES
from metagrove.measures.formulas import Values
from metagrove.plan.effect import Effect
from metagrove.plan.forms import RESULTS
from metagrove.sheets.sheet import Mask
from metagrove.table import CONTROL, COUNTS, GROWTH, LOADING, REVERSED, Floats, Integers

_MOST_SHARED = 0.999  # of a row's variance, so that two rows never correlate perfectly


@dataclass(frozen=True)
class RowEffects:
    columns: Columns  # as in the effects table; NaN in the rows without a way
    corrected: Mask  # for zero cells
    persons: Floats  # with a shared control group counted once over its rows


def row_effects(
    parts: Sequence[Rows], read: Mapping[str, Values], effect: Effect, split: bool
) -> RowEffects:
    """`read` has the columns of `sheets.results.read_results`, and `parts` its rows by way."""
    size, measure = len(read["way"]), MEASURES[effect.measure]
    y, v, n1, n2, of_control, growth, *counts = np.full((10, size), np.nan)
    route, corrected = np.full(size, None, dtype=object), np.zeros(size, dtype=bool)
    declared = np.where(read["way"] >= 0, read["control"], -1)
    divisor, to = np.ones(size), _zero_cell_rule(parts, effect)
    split_between = sharers(declared) if split else divisor
    for rows in parts:
        at, form, formula = rows.at, rows.way.form, rows.way.formula
        if form.splits_control:
            divisor[at] = split_between[at]
        with np.errstate(all="ignore"):
            given = used = rows.arguments(divisor[at])
            if form.counted:
                (y[at], v[at]), used = formula.of_counts(form.source, *given, add=effect.add, to=to)
                corrected[at] = (used[0] != given[0]) & (
                    to is not None or formula.corrects != "nothing"
                )
            else:
                y[at], v[at] = formula.effect(*given)
            if formula.control:
                of_control[at] = formula.control(*used)
            if formula.growth:
                growth[at] = formula.growth(*used) / v[at]
        n1[at], n2[at] = rows.sizes()
        names = np.array([rows.way.route(False), rows.way.route(True)], dtype=object)
        route[at] = names[(rows["inflation"] > 1).astype(int)]
        if form.source == measure.counts:
            cells = rows.counts()
            if form.source in ("table", "proportion"):
                cells[1::2] = [n1[at], n2[at]][: len(cells) // 2]
            for column, cell in zip(counts, cells, strict=False):
                column[at] = cell / rows["inflation"]
    flip = read["flip"]
    if effect.direction and effect.direction.always:
        flip = flip ^ (y * read["sign"] < 0)
    sign, control = np.where(flip, -1, 1), _same_measurement(declared, read)
    columns = {"yi": sign * y + 0.0, "vi": v * read["inflation"], "route": route}  # not -0.0
    columns |= {"n1": n1, "n2": n2 / divisor}
    if not np.isnan(counts[0]).all():
        columns |= dict(zip(COUNTS, counts, strict=True))
    if COUNTS[0] in columns or flip.any():
        columns[REVERSED] = flip
    if (control >= 0).any():
        # Without a formula of its own, each group adds to the variance in proportion to 1 / n.
        share = np.where(
            np.isnan(of_control), np.nan_to_num(n1 / (n1 + n2), nan=0.5), of_control / v
        )
        if not effect.split_control:
            # What a split would have added, for the routes that have no group size to split.
            columns["vi"] = columns["vi"] * (1 + share * (split_between / divisor - 1))
        loading = sign * np.sqrt(np.minimum(share, _MOST_SHARED) * columns["vi"])
        columns |= {CONTROL: control, LOADING: np.where((control < 0) | split, 0.0, loading)}
    if not np.isnan(growth).all():
        columns[GROWTH] = growth * columns["vi"]
    return RowEffects(columns, corrected, n1 + np.nan_to_num(n2) / sharers(control))


def comparisons(group: Integers, control: Integers) -> Integers:
    """Equal in the rows of a group that share their control. Any other row has its own code."""
    size = len(group)
    own = np.where(control < 0, size + np.arange(size), control)
    return pd.factorize(group * 2 * size + own)[0]


def only_shared(control: Integers) -> Integers:
    """Numbered in order of appearance, with -1 for a control group that one row has to itself."""
    shared, numbered = sharers(control) > 1, np.full(len(control), -1)
    numbered[shared] = pd.factorize(control[shared])[0]
    return numbered


def _same_measurement(control: Integers, read: Mapping[str, Values]) -> Integers:
    """One control group that is measured on two outcomes has two errors, which `rho` relates."""
    if (control < 0).all():
        return control
    result = np.full(len(control), np.nan)
    for role in RESULTS.values():
        result = np.where(np.isnan(result), read.get(role, np.nan), result)
    # A row that reports a test, and not the control's own result, joins one that does.
    any_known = np.full(control.max() + 2, np.nan)
    np.fmax.at(any_known, control + 1, result)
    code = pd.factorize(np.where(np.isnan(result), any_known[control + 1], result))[0] + 1
    return only_shared(np.where(control < 0, -1, pd.factorize(control * (len(code) + 1) + code)[0]))


def _zero_cell_rule(parts: Sequence[Rows], effect: Effect) -> str | None:
    """`if0all` is settled over all ways."""
    if effect.to != "if0all":
        return effect.to
    cells = [cell for rows in parts if rows.way.form.counted for cell in rows.counts()]
    return "all" if any((cell == 0).any() for cell in cells) else "none"
