"""Sums over the independent units that tests need, in time linear in their number."""

import numpy as np

from metagrove.jit import helper, kernel
from metagrove.models.kernels.least_squares import Floats, Integers, dot

_LARGE = 4  # times the geometric mean of the units' sampling precisions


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

    That is a large unit's weight in each coordinate of the basis, times the root of REML's
    standard error of the variance between units. Other units get zeros.
    """
    p = sums.shape[1]
    for problem in range(len(factors)):
        first, end, factor = starts[problem], starts[problem + 1], factors[problem]
        units, sizes = sums[first:end], precision[first:end]
        least, most, logs, trace = np.inf, 0.0, 0.0, 0.0
        for size in sizes:
            least, most = min(least, size), max(most, size)
        for size in sizes:
            logs += np.log(size) if most > _LARGE * least else np.inf
        large = _LARGE * np.exp(logs / max(len(units), 1))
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
        root = (2 / trace) ** 0.25 if trace > 0 else 0.0
        for part in units:
            for a in range(p):
                part[a] *= root
