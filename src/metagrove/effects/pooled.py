"""Effects and variances taken at the pooled effect, so that a row's weight is blind to its error.

The usual variance of a standardised or counted effect depends on the effect. Small studies then
seem to differ from large ones, and the pooled effect is biased.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from metagrove.measures import MEASURES, Measure
from metagrove.measures.formulas import Effects, Values
from metagrove.table import (
    CONTROL,
    COUNTS,
    GROWTH,
    LOADING,
    REVERSED,
    Counts,
    EffectTable,
    Floats,
    Integers,
)

_FAR = 4.0  # robust standard deviations


def as_table(columns: Mapping[str, Values], measure: Measure) -> EffectTable:
    """Of the effects table's columns, as arrays. Loadings of 0 mean that controls are split."""
    y, v, n1, n2 = (columns[name] for name in ("yi", "vi", "n1", "n2"))
    counted = COUNTS[0] in columns
    counts = Counts(*(columns[name] for name in (*COUNTS, REVERSED))) if counted else None
    loading = columns[LOADING] if np.any(np.nan_to_num(columns.get(LOADING, 0))) else None
    rows, control = np.arange(len(y)), columns.get(CONTROL)
    table = EffectTable(y, v, rows, [], (), None, measure.name, n1, n2, counts, control, loading)
    return replace(table, growth=columns.get(GROWTH))


def sharers(control: Integers) -> Integers:
    """How many rows use each row's control group."""
    return np.where(control < 0, 1, np.bincount(control + 1)[control + 1])


def weightless(table: EffectTable) -> Values:
    """Which rows say nothing about the ratio: their `y` and `v` only hold a place."""
    counts = table.counts
    if counts is None or table.measure is None:
        return np.zeros(len(table.y), dtype=bool)
    cells = counts.events1, counts.total1, counts.events2, counts.total2
    return MEASURES[table.measure].weightless(*cells)


def wild_effects(y: Floats, v: Floats, group: Integers) -> Values:
    """Those far from their group's median, by both their own error and the group's spread."""
    sizes = np.bincount(group)
    ends = np.cumsum(sizes)[group]

    def median(values: Floats) -> Floats:
        ordered = values[np.lexsort([values, group])]
        return (ordered[ends - 1 - sizes[group] // 2] + ordered[ends - (sizes[group] + 1) // 2]) / 2

    distance = np.abs(y - median(y))
    return distance > _FAR * np.maximum(np.sqrt(v), 1.4826 * median(distance))


def pooled_table(table: EffectTable, group: Integers | None = None) -> EffectTable:
    """The table with the values of `at_pooled_effect`, and loadings that suit them."""
    y, v = at_pooled_effect(table, group)
    if table.loading is None:
        return replace(table, y=y, v=v)
    share = table.loading**2 / table.v
    if table.counts is not None and table.measure is not None:
        # Its own share is smallest where a control group had few events by chance.
        group = np.zeros(len(y), dtype=np.int64) if group is None else group
        with np.errstate(all="ignore"):
            pooled = _control_share(table.counts, MEASURES[table.measure], group)
        share = np.where(np.isfinite(pooled), pooled, share)
    return replace(table, y=y, v=v, loading=np.sign(table.loading) * np.sqrt(share * v))


def at_pooled_effect(table: EffectTable, group: Integers | None = None) -> tuple[Floats, Floats]:
    """Each row's values at the effect pooled within its `group` (codes from 0 up).

    Counts are linearised there, in one step. Rows whose sizes are unknown keep their own values.
    """
    if table.measure is None:
        return table.y, table.v
    measure, size = MEASURES[table.measure], len(table.y)
    group = np.zeros(size, dtype=np.int64) if group is None else group
    with np.errstate(all="ignore"):
        if table.counts is None:
            y, v = table.y, _variance_from_sizes(table, measure, group)
        elif measure.groups == 1:
            y, v = _one_group(table.counts, measure, group)
        else:
            y, v = _two_groups(_as_analysed(table, table.counts), measure, group)
    known = np.isfinite(y) & np.isfinite(v) & (v > 0) & ~weightless(table)
    return np.where(known, y, table.y), np.where(known, v, table.v)


def _total(values: Floats, group: Integers) -> Values:
    """For each row, the sum of what is known in its group."""
    return np.bincount(group, np.where(np.isfinite(values), values, 0))[group]


def _variance_from_sizes(table: EffectTable, measure: Measure, group: Integers) -> Floats:
    n1, n2 = table.n1, table.n2
    if measure.variance_at is None or n1 is None or n2 is None:
        return table.v
    n1, n2 = measure.group_sizes(n1, n2)
    implied = measure.variance_at(table.y, n1, n2)
    # By size alone, at any one effect that is possible for the measure.
    weight = np.where(
        implied > 0, 1 / measure.variance_at(0.0 if measure.signed else 0.5, n1, n2), np.nan
    )
    pooled = _total(weight * table.y, group) / _total(weight, group)
    at_pooled = measure.variance_at(pooled, n1, n2)
    # The variance of a cluster trial or of merged rows is a multiple of the plain one. A pre-post
    # design has a smaller constant part, and the same part that grows with the effect.
    factor = table.v / implied
    v = factor * at_pooled
    if measure.has_pretest:
        v = np.maximum(table.v + (at_pooled - implied) * np.maximum(factor, 1), v / 10)
    if table.growth is not None:
        constant = np.maximum(table.v - table.growth * table.y**2, table.v / 100)
        v = np.where(np.isnan(table.growth), v, constant + table.growth * pooled**2)
    return np.where(implied > 0, v, np.nan)


def _one_group(counts: Counts, measure: Measure, group: Integers) -> Effects:
    x, n, binomial = counts.events1, counts.total1, measure.counts == "proportion"
    events, total = _total(x, group), _total(n, group)
    p = np.clip(events, 0.5, total - 0.5 if binomial else None) / total
    spread = p * (1 - p) if binomial else p
    forward, step = measure.sized(1 / np.nanmean(1 / n)).scale.forward, 1e-5 * spread
    slope = (forward(p + step) - forward(p - step)) / (2 * step)
    return forward(p) + slope * (x / n - p), slope**2 * spread / n


def _as_analysed(table: EffectTable, counts: Counts) -> Counts:
    """With a control group split where the rows' own variances have it split."""
    if table.control is None or table.loading is not None:
        return counts
    among = sharers(table.control)
    return replace(counts, events2=counts.events2 / among, total2=counts.total2 / among)


def _two_groups(counts: Counts, measure: Measure, group: Integers) -> Effects:
    """About the Mantel-Haenszel estimate, with risks that fit it and each table's margins."""
    first, second = [counts.events1, counts.total1], [counts.events2, counts.total2]
    x1, n1, x2, n2 = np.where(counts.reversed, second + first, first + second)
    n, events, binomial = n1 + n2, x1 + x2, measure.counts == "table"
    if measure.contrast == "difference":
        # At the risks pooled over the group, since a row's own may be 0.
        risks = _pooled_risks(x1, n1, x2, n2, binomial, group)
        return x1 / n1 - x2 / n2, np.sum(risks * (1 - binomial * risks) / [n1, n2], axis=0)
    odds = measure.contrast == "odds ratio"
    above = _total(x1 * (n2 - odds * x2) / n, group)
    below = _total(x2 * (n1 - odds * x1) / n, group)
    extra = 0.25 * ((above == 0) | (below == 0))  # half an event, where an arm has none at all
    ratio = (above + extra) / (below + extra)
    if odds:
        expected, information = _hypergeometric_moments(n1, n2, events, ratio)
        return np.log(ratio) + (x1 - expected) / information, 1 / information
    if binomial:
        # The risks of most likelihood under this ratio (Miettinen and Nurminen 1985).
        b = n1 * ratio + x1 + n2 + x2 * ratio
        p2 = 2 * events / (b + np.sqrt(np.maximum(b**2 - 4 * n * ratio * events, 0)))
        p1 = ratio * p2
        others1, others2 = np.maximum(1 - p1, 0) + 1 / n, np.maximum(1 - p2, 0) + 1 / n
        variance = others1 / (n1 * p1) + others2 / (n2 * p2)
    else:
        p1 = ratio * events / (n1 * ratio + n2)
        variance = (1 / n1 + ratio / n2) / p1
    return np.log(ratio) + (x1 / n1 - ratio * x2 / n2) / p1, variance


def _hypergeometric_moments(n1: Floats, n2: Floats, events: Floats, ratio: Floats) -> Effects:
    """The mean and variance of group 1's events, given the margins (McCullagh 1984)."""
    n, variance = n1 + n2, np.zeros(len(n1))
    b = n2 - events + ratio * (n1 + events)
    for _ in range(3):
        c = ratio * n1 * events + (ratio - 1) * variance
        a = 2 * c / (b + np.sqrt(b**2 + 4 * (1 - ratio) * c))
        cells = 1 / a + 1 / (n1 - a) + 1 / (events - a) + 1 / (n2 - events + a)
        variance = n / (n - 1) / cells
    return a, variance


def _pooled_risks(
    x1: Floats, n1: Floats, x2: Floats, n2: Floats, binomial: bool, group: Integers
) -> Floats:
    """A row of them for each of the two groups, half an event away from 0 and 1."""
    risks, weight = [], n1 * n2 / (n1 + n2)
    for x, n in [(x1, n1), (x2, n2)]:
        least = 0.5 / _total(n, group)
        p = _total(weight * x / n, group) / _total(weight, group)
        risks.append(np.clip(p, least, 1 - least if binomial else None))
    return np.array(risks)


def _control_share(counts: Counts, measure: Measure, group: Integers) -> Values:
    """The part of each row's variance that group 2 causes, at the pooled risks."""
    n1, n2, binomial = counts.total1, counts.total2, measure.counts == "table"
    group = 2 * group + counts.reversed
    p = _pooled_risks(counts.events1, n1, counts.events2, n2, binomial, group)
    spread = p * (1 - binomial * p)
    of_one = {"difference": spread, "ratio": spread / p**2, "odds ratio": 1 / spread}
    first, second = of_one[str(measure.contrast)] / [n1, n2]
    return second / (first + second)
