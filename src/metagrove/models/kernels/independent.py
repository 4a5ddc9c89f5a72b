"""Estimators of tau2 for one effect a study.

W holds the weights 1 / (v + tau2), and P = W - W X (X'WX)^-1 X'W. No k-by-k matrix is formed.
"""

import numpy as np

from metagrove.jit import helper, kernel
from metagrove.models.kernels.least_squares import Floats, Integers, log_determinant, orthogonalise

METHODS = ("FE", "DL", "HE", "HS", "SJ", "PM", "ML", "REML")
FE, DL, HE, HS, SJ, PM, ML, REML = range(len(METHODS))

# Effects, variances, all problems' design, this problem's place in it, scratch, and the factor.
Data = tuple[Floats, Floats, Floats, int, Floats, Floats]

_TOLERANCE = 1e-11
_MAX_STEPS = 2000
_LEAST_STRIDE = 1.4
_HOPELESS = 1e30  # an excess from which the next stride might overflow


@helper
def _regress(data: Data, tau2: float) -> tuple[float, float, float, float, int]:
    """y'Py, y'PPy, trace P, trace W and the rank. An infinite tau2 stands for equal weights."""
    y, v, x, first, scratch, factor = data
    k, p = len(y), len(x)
    weights, scratch[p + 3, 0] = scratch[p + 1], tau2
    for i in range(k):
        weights[i] = 1 / (v[i] + tau2) if tau2 < np.inf else 1.0
    q = squares = trace = total = 0.0
    if p == 1:  # the intercept alone needs no square roots
        mean = 0.0
        for i in range(k):
            trace += weights[i] * total  # unlike total - sum(w^2) / total, this cannot cancel
            total += weights[i]
            mean += weights[i] * y[i]
        mean /= total
        for i in range(k):
            weighted = weights[i] * (y[i] - mean)
            q += weighted * (y[i] - mean)
            squares += weighted * weighted
        root = np.sqrt(total)
        factor[0, 0], factor[0, 1], factor[1, 1] = root, mean * root, np.sqrt(q)
        return q, squares, 2 * trace / total, total, 1
    roots = scratch[p + 2]
    for i in range(k):
        roots[i] = np.sqrt(weights[i])
    for j in range(p + 1):
        source, column = x[j, first:] if j < p else y, scratch[j]
        for i in range(k):
            column[i] = source[i] * roots[i]
    rank = orthogonalise(scratch, k, factor)
    for i in range(k):
        free = 1.0
        for j in range(p):
            free -= scratch[j, i] * scratch[j, i]
        trace += weights[i] * free
        total += weights[i]
        squares += weights[i] * scratch[p, i] * scratch[p, i]
    return factor[p, p] * factor[p, p], squares, trace, total, rank


@helper
def _balance(
    method: int, target: float, q: float, squares: float, trace: float, total: float
) -> float:
    if method == PM:
        return target / q - 1
    return (trace if method == REML else total) / squares - 1


@helper
def _excess(data: Data, tau2: float, method: int, target: float) -> float:
    """Zero at the estimate and negative just below it. With equal variances it is linear."""
    q, squares, trace, total, _ = _regress(data, tau2)
    return _balance(method, target, q, squares, trace, total)


@helper
def _deviance(data: Data, tau2: float, method: int) -> float:
    deviance = _regress(data, tau2)[0]
    for variance in data[1]:
        deviance += np.log(variance + tau2)
    return deviance + (log_determinant(data[5]) if method == REML else 0.0)


@helper
def _root(
    data: Data, method: int, target: float, a: float, at_a: float, b: float, at_b: float
) -> float:
    """The zero of `_excess` between a and b, by Anderson and Bjorck's false position."""
    for _ in range(_MAX_STEPS):
        c = b - at_b * (b - a) / (at_b - at_a)
        at_c = _excess(data, c, method, target)
        if abs(at_c) < _TOLERANCE or abs(b - a) <= _TOLERANCE * c:
            return c
        if (at_c < 0) != (at_b < 0):
            a, at_a = b, at_b
        else:
            at_a *= max(1 - at_c / at_b, 0.5)
        b, at_b = c, at_c
    return np.nan


@helper
def _solve(data: Data, method: int, target: float, at_zero: float) -> float:
    """The global maximum of the likelihood, or for PM the tau2 at which y'Py is `target`.

    Against log(min v + tau2), log(1 + excess) has a slope between -1 and 2, so each stride
    passes every point where it cannot be zero. Beyond max v - 2 min v it only rises.
    """
    smallest, largest = np.inf, 0.0
    for variance in data[1]:
        smallest, largest = min(smallest, variance), max(largest, variance)
    rising_from = 0.0 if method == PM else largest - 2 * smallest
    low, at_low = 0.0, at_zero
    best = 0.0 if at_zero >= 0 else np.nan
    for _ in range(_MAX_STEPS):
        if at_low >= 0 and (low >= rising_from or at_low > _HOPELESS):
            return best
        if low >= rising_from:
            high = (smallest + low) * 1.1 / max(1 + at_low, 1e-12) - smallest
        else:
            stride = 1 + at_low if at_low >= 0 else 1 / np.sqrt(max(1 + at_low, 1e-12))
            high = (smallest + low) * max(stride, _LEAST_STRIDE) - smallest
        at_high = _excess(data, high, method, target)
        if at_low < 0 <= at_high:
            peak = _root(data, method, target, low, at_low, high, at_high)
            if np.isnan(best) or _deviance(data, peak, method) < _deviance(data, best, method):
                best = peak
        low, at_low = high, at_high
    return np.nan


@helper
def _estimate(data: Data, method: int, target: float) -> float:
    y, v, x, _, scratch, _ = data
    k, p = len(y), len(x)
    start = np.inf if method == HE else 0.0
    if method == SJ:
        mean = 0.0
        for i in range(k):
            mean += y[i] / k
        for i in range(k):
            start += (y[i] - mean) * (y[i] - mean) / k
    q, squares, trace, total, rank = _regress(data, start)
    df = k - rank
    if method == FE or df == 0:
        return 0.0
    if method == DL:
        return max(0.0, (q - df) / trace)
    if method == HS:
        return max(0.0, (q - k) / total)
    if method == SJ:
        return start * q / df
    if method == HE:
        for i in range(k):
            leverage = 1 / k
            for j in range(1, p):
                leverage += scratch[j, i] * scratch[j, i]
            q -= v[i] * (1 - leverage)
        return max(0.0, q / df)
    target = target if target > 0 else float(df)
    return _solve(data, method, target, _balance(method, target, q, squares, trace, total))


@kernel
def fit_independent(
    y: Floats,
    v: Floats,
    x: Floats,
    starts: Integers,
    method: int,
    target: float,
    scratch: Floats,
    tau2: Floats,
    factors: Floats,
) -> None:
    """Fill `tau2` (NaN: no convergence) and `factors` for the problems that begin at `starts`.

    A positive `target` replaces PM's degrees of freedom, which gives the Q-profile.
    """
    for problem in range(len(tau2)):
        first, end = starts[problem], starts[problem + 1]
        data = (y[first:end], v[first:end], x, first, scratch, factors[problem])
        tau2[problem] = _estimate(data, method, target) if end > first else np.nan
        if scratch[len(x) + 3, 0] != tau2[problem]:  # else the last factor is that of the estimate
            _regress(data, tau2[problem])
