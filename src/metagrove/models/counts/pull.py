"""How far each row is expected to pull an inverse-variance mean of counts from the truth.

Two things pull: the log of a count is biased, and a row's weight moves with its own error.
Both are of the order of one over the count, while the mean's error shrinks with every study.
"""

import numpy as np

from metagrove.measures import Measure
from metagrove.models.counts.tables import Tables
from metagrove.table import Floats


def expected_pull(tables: Tables, measure: Measure, weights: Floats, tau2: Floats) -> Floats:
    """To first order. 0 for a row without counts; not finite where a cell is zero."""
    groups = [tables[:2], tables[2:]][: measure.groups]
    pull = np.zeros(len(weights))
    with np.errstate(divide="ignore", invalid="ignore"):
        for sign, (events, total) in zip((1, -1), groups, strict=False):
            variance, bias, slope = _of_group(events, total, measure)
            pull += sign * (bias - weights * slope * (variance + tau2 / len(groups)))
    return np.where(tables.known, pull, 0.0)


def _of_group(events: Floats, total: Floats, measure: Measure) -> tuple[Floats, Floats, Floats]:
    """The variance and bias of one group's transformed risk, and how the variance moves with it."""
    p, none = events / total, np.zeros(len(events))
    q = 1 - p if measure.counts in ("table", "proportion") else 1 + none
    if measure.scale_at:  # the double arcsine, whose variance is fixed
        variance = 1 / (4 * total + 2)
        return variance, (p - q) / 4 * np.sqrt(variance / (events * q + 1)), none
    if not measure.back_words:  # the risk or rate itself
        return p * q / total, none, (2 * q - 1) / total
    if measure.scale.log_axis and measure.contrast != "odds ratio":
        return q / events, -q / (2 * events), -1 / events
    variance = 1 / (events * q)
    return variance, (p - q) * variance / 2, (p - q) * variance


def peto_pull(tables: Tables, effect: Floats, tau2: Floats) -> Floats:
    """Peto's estimate is one Newton step from no effect. It misses the next two cumulants."""
    events, everyone = tables.events1 + tables.events2, tables.total1 + tables.total2
    share, risk = tables.total1 / everyone, events / everyone
    skew = (1 - 2 * share) * (1 - 2 * risk)
    of_arms, of_risk = share * (1 - share), risk * (1 - risk)
    kurtosis = 1 - 6 * (of_arms + of_risk) + 30 * of_arms * of_risk
    pull = skew * (effect**2 + tau2) / 2 + kurtosis * effect * (effect**2 + 3 * tau2) / 6
    return np.where(tables.known, pull, 0.0)
