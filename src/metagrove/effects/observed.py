"""Each row's own result with its interval, as a table or a forest plot shows it."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from metagrove.measures import MEASURES
from metagrove.table import COUNTS, Floats


def observed(
    effects: pd.DataFrame, measure: str, level: float = 95
) -> tuple[Floats, Floats, Floats]:
    """The estimates and their limits on the familiar scale, and never outside its range.

    A proportion or rate is the observed one, with its exact interval. A table that says nothing
    about a ratio has NaN.
    """
    record, alpha = MEASURES[measure], 1 - level / 100
    y = effects["yi"].to_numpy()
    half = NormalDist().inv_cdf(1 - alpha / 2) * np.sqrt(effects["vi"].to_numpy())
    if record.scale_at and effects["n1"].notna().any():
        record = record.sized(1 / (1 / effects["n1"]).mean())
    found = record.scale.back(np.array([y, y - half, y + half]))
    if COUNTS[0] in effects:
        counts = [effects[name].to_numpy() for name in COUNTS]
        found[:, record.weightless(*counts)] = np.nan
        if record.groups == 1:
            known = ~np.isnan(counts[0])
            events, total = counts[0][known], counts[1][known]
            limits = exact_interval(events, total, alpha, record.counts == "rate")
            found[:, known] = events / total, *limits
    return found[0], found[1], found[2]


def exact_interval(
    events: Floats, total: Floats, alpha: float, rate: bool
) -> tuple[Floats, Floats]:
    """Clopper and Pearson's limits of a proportion, or the Poisson ones of a rate."""
    # Both are slow to import.
    from statsmodels.stats.proportion import proportion_confint
    from statsmodels.stats.rates import confint_poisson

    if rate:
        low, high = confint_poisson(events, total, "exact-c", alpha)
    else:
        low, high = proportion_confint(events, total, alpha, method="beta")
    return np.where(events > 0, low, 0), high
