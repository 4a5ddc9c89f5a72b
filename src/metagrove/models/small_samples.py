"""The bias that small samples give an inverse-variance mean, and the values that are free of it."""

from dataclasses import replace

import numpy as np

from metagrove.effects.pooled import pooled_table, sharers, wild_effects
from metagrove.measures import Measure
from metagrove.models.rows import measure_of
from metagrove.table import EffectTable, Floats, Integers

_STEP = 1e-4
_AMPLE_EVENTS, _AMPLE_ROWS, _MOST_BANDS = 10, 5, 5


def _sizes(table: EffectTable, measure: Measure) -> Floats:
    """A row for each group, with NaN where unknown."""
    unknown = np.full(len(table.y), np.nan)
    return measure.group_sizes(*(unknown if n is None else n for n in (table.n1, table.n2)))


def _bias(table: EffectTable, measure: Measure, effect: Floats) -> Floats:
    """Splitting a control group changes its rows' weights, but not the bias of its mean."""
    assert measure.bias_at is not None
    (n1, n2), v = _sizes(table, measure), table.v
    if table.control is not None and table.loading is None and measure.groups == 2:
        whole = n2 * sharers(table.control)
        v, n2 = v * (1 / n1 + 1 / whole) / (1 / n1 + 1 / n2), whole
    return measure.bias_at(effect, v, n1, n2)


def sample_pull(table: EffectTable, measure: Measure, effect: Floats) -> Floats:
    """How far each row is expected to pull the mean from `effect`. 0 where sizes are unknown."""
    n1, n2 = _sizes(table, measure)
    pull = np.zeros(len(effect))
    if measure.bias_at:
        # With skewed data, the error of a noisy variance pulls up to twice as far again.
        pull += _bias(table, measure, effect) * (3 if measure.noisy_variance else 1)
    if measure.variance_at:
        below, above = (measure.variance_at(effect + step, n1, n2) for step in (-_STEP, _STEP))
        pull -= (above - below) / (2 * _STEP)
    return np.where(np.isfinite(pull), pull, 0.0)


def steadied_table(table: EffectTable, group: Integers | None = None) -> EffectTable:
    """Variances at the pooled effect of each `group`, and effects less their bias there.

    A noisy factor of the variances is shrunk towards its mean, as far as its spread is chance.
    """
    measure = measure_of(table)
    groups = np.zeros(len(table.y), np.int64) if group is None else group
    own, table = table, pooled_table(table, groups)
    if own.counts is not None:
        return table
    if (wild := wild_effects(own.y, table.v, groups)).any():
        # With a typical weight, one SMD of 50 would decide both the mean and tau2.
        groups = np.where(wild, groups.max() + 1, groups)
        table = _revalued(
            own, own.y, np.where(wild, np.maximum(own.v, table.v), pooled_table(own, groups).v)
        )
    if not (measure.bias_at or measure.noisy_variance):
        return table
    (n1, n2), y, v = _sizes(table, measure), table.y, table.v

    def mean(values: Floats, weights: Floats) -> Floats:
        known = np.isfinite(values * weights)
        totals = (
            np.bincount(groups, np.where(known, each, 0)) for each in (values * weights, weights)
        )
        return np.divide(*totals)[groups]

    with np.errstate(divide="ignore", invalid="ignore"):
        if measure.noisy_variance:
            groups_of = np.array([n1, n2][: measure.groups])
            unit = (1 / groups_of).sum(axis=0)
            # Of the log of each row's factor: twice that of normal data, to allow for skew.
            noise = 4 * (groups_of**-2 / np.maximum(groups_of - 1, 1)).sum(axis=0) / unit**2
            log, equal = np.log(v / unit), np.ones(len(v))
            real = np.maximum(mean((log - mean(log, equal)) ** 2 - noise, equal), 0)
            weights = 1 / (real + noise)
            shrunken = unit * np.exp(log + noise * weights * (mean(log, weights) - log))
            v = np.where(np.isfinite(shrunken), shrunken * mean(v / shrunken, weights), v)
        if measure.bias_at:
            bias = _bias(replace(table, v=v), measure, mean(y, 1 / v))
            y = np.where(np.isfinite(bias), y - bias, y)
    return _revalued(table, np.where(wild, table.y, y), np.where(wild, table.v, v))


def steadied_for(whole: EffectTable, at: Integers, x: Floats | None) -> EffectTable:
    """The rows `at`, each at the effect pooled over those that a regression on `x` treats alike.

    A few events make their own group look precise by chance, so such a group gets no smaller
    variances than the effect of all rows gives it.
    """

    def within(group: Integers | int) -> EffectTable:
        # The other rows stay, since PFT's scale is that of the whole review.
        groups = np.zeros(len(whole.y), np.int64)
        groups[at] = group + 1
        return steadied_table(whole, groups).take(at)

    overall = within(0)
    if x is None or len(x) == 1:
        return overall
    distinct, group = np.unique(x, axis=1, return_inverse=True)
    if distinct.shape[1] > len(x):
        root = overall.v**-0.5
        fitted = np.linalg.lstsq((x * root).T, overall.y * root)[0] @ x
        bands = min(max(len(fitted) // _AMPLE_ROWS, 1), _MOST_BANDS)
        group = np.searchsorted(np.quantile(fitted, np.arange(1, bands) / bands), fitted)
    apart, counts = within(group), overall.counts
    ample, single = np.bincount(group) >= _AMPLE_ROWS, False
    if counts is not None:
        measure = measure_of(whole)
        pairs = [(counts.events1, counts.total1), (counts.events2, counts.total2)][: measure.groups]
        cells = [events for events, _ in pairs]
        if measure.counts in ("table", "proportion"):
            cells += [total - events for events, total in pairs]
        fewest = np.min([np.bincount(group, np.nan_to_num(cell)) for cell in cells], axis=0)
        ample, single = fewest >= _AMPLE_EVENTS, measure.groups == 1
    y = np.where(ample[group] | single, apart.y, overall.y)
    return _revalued(overall, y, np.where(ample[group], apart.v, np.maximum(apart.v, overall.v)))


def _revalued(table: EffectTable, y: Floats, v: Floats) -> EffectTable:
    """Rows that share a control group keep their correlation."""
    loading = None if table.loading is None else table.loading * np.sqrt(v / table.v)
    return replace(table, y=y, v=v, loading=loading)
