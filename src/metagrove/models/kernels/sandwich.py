"""Sums over the independent units that tests need, in time linear in their number."""

import numpy as np

from metagrove.jit import helper, kernel
from metagrove.models.kernels.least_squares import Floats, Integers, dot

LARGE = 4  # times the geometric mean of the units' sampling precisions
_DOUBT = 3.5  # found by simulation: it nearly gives the t interval of 2 to 4 degrees of freedom


@helper
def _clear(products: Floats) -> None:
    for a in range(len(products)):
        for b in range(a + 1):
            products[a, b] = 0.0


@helper
def _pair(part: Floats, products: Floats) -> float:
    """Twice the squared products of `part` with the earlier ones, which it then joins.

    Unlike the square of a total, this has no part of high leverage to subtract again.
    """
    total = 0.0
    for a in range(len(part)):
        earlier, entry = products[a, : a + 1], part[a]
        total += 2 * entry * (2 * dot(earlier, part) - earlier[a] * entry)
        for b in range(a + 1):
            earlier[b] += entry * part[b]
    return total


@kernel
def contrast_moments(
    basis: Floats,
    adjusted: Floats,
    stretched: Floats,
    scores: Floats,
    starts: Integers,
    axes: Floats,
    scratch: Floats,
    moments: Floats,
) -> None:
    """For each axis: the robust variance, its expectation, and half of its own variance."""
    p = basis.shape[1]
    products, fitted = scratch[:p], scratch[p]
    for at in range(len(axes)):
        axis, variance, expected, spread = axes[at], 0.0, 0.0, 0.0
        _clear(products)
        for unit in range(len(starts) - 1):
            own = 0.0
            for a in range(p):
                fitted[a] = 0.0
            for i in range(starts[unit], starts[unit + 1]):
                weight = dot(adjusted[i], axis)
                own += weight * dot(stretched[i], axis)
                for a in range(p):
                    fitted[a] += weight * basis[i, a]
            own -= dot(fitted, fitted)
            score = dot(scores[unit], axis)
            variance += score * score
            expected += own
            spread += own * own + _pair(fitted, products)
        moments[0, at], moments[1, at], moments[2, at] = variance, expected, spread


@kernel
def expose(
    sums: Floats, precision: Floats, starts: Integers, factors: Floats, scratch: Floats
) -> None:
    """Turn each unit's sums of V^-1 X into its exposure, in the problems that begin at `starts`.

    Small studies cannot tell from 0 a tau2 that is far more than the variance of a few large ones.
    So a large unit's variance is multiplied by a factor that grows with its relative standard
    error under REML. The square of an exposure is what that adds to a coordinate's variance.
    """
    p = sums.shape[1]
    for problem in range(len(factors)):
        first, end, factor = starts[problem], starts[problem + 1], factors[problem]
        units, sizes = sums[first:end], precision[first:end]
        least, most, logs, trace = np.inf, 0.0, 0.0, 0.0
        for size in sizes:
            least, most = min(least, size), max(most, size)
        for size in sizes:
            logs += np.log(size) if most > LARGE * least else np.inf
        large = LARGE * np.exp(logs / max(len(units), 1))
        _clear(scratch)
        for at in range(len(units)):
            part, weight = units[at], units[at, 0]
            if most > large:
                for a in range(p):
                    for b in range(a):
                        part[a] -= part[b] * factor[b, a]
                    part[a] = part[a] / factor[a, a] if factor[a, a] > 0 else 0.0
                trace += (weight - dot(part, part)) ** 2 + _pair(part, scratch)
            for a in range(p):
                part[a] *= sizes[at] > large
        tau2_se = np.sqrt(2 / trace) if trace > 0 else 0.0
        for part in units:
            weight = part[0] * factor[0, 0]
            error = tau2_se * weight
            added = _DOUBT * error * min(error, 1.0) - 1
            root = np.sqrt(added / weight) if added > 0 else 0.0
            for a in range(p):
                part[a] *= root
