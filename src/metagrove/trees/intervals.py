"""Confidence intervals that allow for the data having chosen the subgroup.

Shifting a subgroup's effects by d standard errors and refitting shows for which d it would have
been reported. Its estimate follows a t distribution cut down to those d.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy import special

from metagrove.table import Floats

TAIL = 0.025
_BISECTIONS = 3
_BOUND = 6.0  # normal standard errors; a subgroup that only just survived would get far more


def quantile(df: Floats | float) -> Floats:
    """The half-width of an ordinary 95% interval, in standard errors."""
    return special.stdtrit(df, 1 - TAIL)


def selection_set(
    is_reported: Callable[[float], bool], shifts: Sequence[float] = range(-6, 7)
) -> Floats:
    """The stretches (n x 2) of shifts that are reported. The data as they stand always are."""
    reported = [shift == 0 or is_reported(shift) for shift in shifts]
    edges = [-np.inf] if reported[0] else []
    for (low, high), (before, after) in zip(pairwise(shifts), pairwise(reported), strict=True):
        if before != after:
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                low, high = (middle, high) if is_reported(middle) == before else (low, middle)
            edges.append((low + high) / 2)
    return np.array(edges + [np.inf] * reported[-1]).reshape(-1, 2)


def invert(stretches: Floats, df: float) -> Floats:
    """The least and greatest means under which an estimate of 0 is in neither tail."""
    bound = _BOUND * quantile(df) / quantile(np.inf)
    limits = []
    for side in (-1, 1):
        # For the upper limit, mirror the problem. A truncated t is not monotone, hence a grid.
        mirrored, outer, inner = np.sort(-side * stretches), -bound, 0.0
        for _ in range(5):
            means = np.linspace(outer, inner, 65)
            above = _mass(np.maximum(mirrored, 0), means, df) / _mass(mirrored, means, df)
            first = int(np.append(above[:-1] >= TAIL, True).argmax())
            outer, inner = means[max(0, first - 1)], means[first]
        limits.append(-side * inner)
    return np.array(limits)


def most_likely(stretches: Floats, furthest: float) -> float:
    """The mean, from 0 to `furthest`, under which a reported estimate of 0 is likeliest."""
    means = np.linspace(0, np.clip(furthest, -_BOUND, _BOUND), 241)
    return float(means[(means**2 / 2 + np.log(_mass(stretches, means, np.inf))).argmin()])


def _mass(stretches: Floats, means: Floats, df: float) -> Floats:
    low, high = stretches[:, :1] - means, stretches[:, 1:] - means
    # Work in the lower tail, where small probabilities keep their digits.
    low, high = np.where(low > 0, -high, low), np.where(low > 0, -low, high)
    return (special.stdtr(df, high) - special.stdtr(df, low)).sum(axis=0)
