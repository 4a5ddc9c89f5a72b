"""Random orders for the tests of both searches, with one row for each draw."""

import numpy as np

from metagrove.table import Floats, Integers

STRATUM = 10  # the fewest studies that swap their means among each other
_LIKE_PRECISION = 1.25  # the least ratio of variances that a stratum spans
_ROUNDING = 1e-9


def precision_strata(variance: Floats) -> Integers:
    """Runs of like precision. They keep any link between effects and their variances.

    Finer ones would sort studies of one size by their effects, which the swaps would then keep.
    """
    ordered, tops, start = np.sort(variance), list[float](), 0
    while start + 2 * STRATUM <= len(ordered):
        top = max(ordered[start + STRATUM - 1] * (1 + _ROUNDING), ordered[start] * _LIKE_PRECISION)
        start = int(ordered.searchsorted(top, side="right"))
        tops += [top] * (start + STRATUM <= len(ordered))
    return np.searchsorted(tops, variance)


def shuffled_within(group: Integers, draws: int, random: np.random.Generator) -> Integers:
    """Positions in order of their group, and at random within it."""
    return np.argsort(group + 0.5 * random.random((draws, len(group))), axis=1)
