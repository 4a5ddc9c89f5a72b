"""Which reviews the usual inverse-variance analysis would mislead, for many reviews at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagrove.effects.pooled import weightless
from metagrove.measures import Measure
from metagrove.models.counts.pull import expected_pull, peto_pull
from metagrove.models.counts.tables import Tables
from metagrove.models.rows import measure_of
from metagrove.models.small_samples import sample_pull
from metagrove.plan.baseline import BaselineSettings
from metagrove.plan.pooling_rule import LARGEST_SHIFT, RARE, glmm_name, takes_correction
from metagrove.table import EffectTable, Floats, Integers

Flags = NDArray[np.bool_]


class Departures(NamedTuple):
    """One value for each review."""

    pooled_variances: Flags
    counts_model: Flags
    zero_cells: Floats  # rows that the usual analysis would have to correct
    shift: Floats  # of the usual estimate, in its standard errors


def departures(
    table: EffectTable, group: Integers, settings: BaselineSettings, variance: str | None = None
) -> Departures:
    """The default rule. `group` numbers the reviews in order; `variance` is the effect's."""
    count = int(group.max()) + 1
    needed, model = np.zeros(count, bool), np.full(count, settings.method in ("MH", "GLMM"))
    zero_cells, shift = np.zeros(count), np.zeros(count)
    measure = measure_of(table)
    if settings.method is None and measure.weights_can_mislead:
        tables = Tables.of(table.counts) if measure.counts and table.counts else None
        shift = _shift(table, tables, group, measure)
        if tables and takes_correction(measure):
            zero_cells = zero_cells + np.bincount(group, _has_zero(tables, measure))
        needed = (zero_cells > 0) | (np.abs(shift) > LARGEST_SHIFT)
        if tables and glmm_name(measure):
            model = needed
            if measure.counts == "table" and measure.contrast == "ratio" and variance != "own":
                events, persons = (
                    np.bincount(group, np.nan_to_num(one + other))
                    for one, other in zip(tables[:2], tables[2:], strict=True)
                )
                model = needed & (events <= RARE * persons)
    pooled = (needed & (variance is None)) | (variance == "pooled")
    return Departures(pooled & ~model, model, zero_cells, shift)


def _has_zero(tables: Tables, measure: Measure) -> Flags:
    cells = tables.cells if measure.counts in ("table", "proportion") else tables[::2]
    return np.any(np.equal(cells, 0), axis=0)


def _shift(table: EffectTable, tables: Tables | None, group: Integers, measure: Measure) -> Floats:
    kept, sizes = ~weightless(table), np.bincount(group)
    starts = sizes.cumsum() - sizes

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values, starts)

    with np.errstate(divide="ignore", invalid="ignore"):
        # DerSimonian and Laird's tau2 is close enough to judge by, and needs no iteration.
        weights = kept / table.v
        precision = total(weights)
        residuals = table.y - (total(weights * table.y) / precision).repeat(sizes)
        excess = total(weights * residuals**2 - kept) + 1
        spread = precision - total(weights**2) / precision
        tau2 = np.where(spread > 1e-9 * precision, np.maximum(excess / spread, 0), 0).repeat(sizes)
        weights = kept / (table.v + tau2)
        precision = total(weights)
        usual = (total(weights * table.y) / precision).repeat(sizes)
        if tables is None:
            pull = sample_pull(table, measure, usual)
        elif measure.contrast == "odds ratio" and not takes_correction(measure):
            pull = peto_pull(tables, usual, tau2)
        else:
            pull = expected_pull(tables, measure, weights, tau2)
        spread = np.maximum(precision, _between_units(table, group, weights * (table.y - usual)))
        return np.nan_to_num(total(weights * pull) / np.sqrt(spread), posinf=0, neginf=0)


def _between_units(table: EffectTable, group: Integers, scores: Floats) -> Floats | float:
    """Each review's cluster-robust variance of the sum of `scores`; 0 for independent rows."""
    if not table.dependent and table.cluster is None:
        return 0.0
    ids = table.study if table.cluster is None else table.cluster
    _, first, unit = np.unique(
        group * (ids.max() + 1) + ids, return_index=True, return_inverse=True
    )
    nested = np.bincount(group[first]) < np.bincount(group)
    return np.where(nested, np.bincount(group[first], np.bincount(unit, scores) ** 2), 0.0)
