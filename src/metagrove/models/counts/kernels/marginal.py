"""Each row's likelihood with its normal random effect integrated out, and the derivatives.

A row of `data` holds three or four numbers, by its family:

    NORMAL          effect, variance
    BINOMIAL        events, trials, offset
    POISSON         events, 0, offset
    HYPERGEOMETRIC  events of group 1, events of both groups, size of group 1, size of group 2
"""

import math

import numpy as np
from numpy.typing import NDArray

from metagrove.jit import helper, kernel

Floats = NDArray[np.float64]
Derivatives = tuple[float, float, float, float, float]  # a log-likelihood, and its first four

NORMAL, BINOMIAL, POISSON, HYPERGEOMETRIC = range(4)
# The rows of `out`: the log-likelihood, and its derivatives by the mean and by tau2.
VALUE, BY_MEAN, BY_MEAN_MEAN, BY_TAU2, BY_MEAN_TAU2, BY_TAU2_TAU2 = range(6)

_NEGLIGIBLE = 1e-13
# The trapezoid rule's error falls as exp(-2 pi^2 (sd / step)^2) for a bell, and as
# exp(-pi^2 / step) for the cliff that a count of zero makes. These keep both near 1e-9.
_STEP_IN_SD, _WIDEST_STEP = 0.85, 0.45
_MOST_NODES = 5000


@kernel
def marginal(
    family: NDArray[np.int64], data: Floats, prior: Floats, mean: Floats, tau2: float, out: Floats
) -> None:
    """`prior` is the weight of Jeffreys' penalty on each row's mean. Constants are left out."""
    for at in range(len(family)):
        kind, row = family[at], data[at]
        if kind == NORMAL:
            weight, residual = 1 / (row[1] + tau2), row[0] - mean[at]
            value = 0.5 * (math.log(weight) - weight * residual**2)
            first, second, third, fourth = _ratios(weight * residual, -weight, 0.0, 0.0)
        elif tau2 == 0:
            value, d1, d2, d3, d4 = _conditional(kind, row, mean[at])
            first, second, third, fourth = _ratios(d1, d2, d3, d4)
        else:
            value, first, second, third, fourth = _integrate(kind, row, mean[at], tau2)
        # A normal mixture obeys the heat equation: d/dtau2 is half of d2/dmean2.
        out[VALUE, at], out[BY_MEAN, at] = value, first
        out[BY_MEAN_MEAN, at] = second - first * first
        out[BY_TAU2, at] = second / 2
        out[BY_MEAN_TAU2, at] = (third - first * second) / 2
        out[BY_TAU2_TAU2, at] = (fourth - second * second) / 4
        if prior[at] > 0:
            _, _, d2, d3, d4 = _conditional(kind, row, mean[at])
            out[VALUE, at] += prior[at] / 2 * math.log(-d2)
            out[BY_MEAN, at] += prior[at] / 2 * d3 / d2
            out[BY_MEAN_MEAN, at] += prior[at] / 2 * min(d4 / d2 - (d3 / d2) ** 2, 0.0)


@helper
def _ratios(d1: float, d2: float, d3: float, d4: float) -> tuple[float, float, float, float]:
    """A function's first four derivatives over its value, from those of its logarithm."""
    square = d1 * d1
    return (
        d1,
        square + d2,
        d1 * (square + 3 * d2) + d3,
        square * (square + 6 * d2) + 4 * d1 * d3 + 3 * d2 * d2 + d4,
    )


@helper
def _integrate(kind: int, row: Floats, mean: float, tau2: float) -> Derivatives:
    """The log of the integral and its `_ratios`, by the trapezoid rule outwards from the mode.

    Gauss-Hermite nodes would need hundreds for the lopsided integrand of a zero count.
    """
    mode, information = _mode(kind, row, mean, tau2)
    step = 1 / math.sqrt((information + 1 / tau2) / _STEP_IN_SD**2 + 1 / _WIDEST_STEP**2)
    # Either factor of the integrand can be differentiated. The wider one does not cancel.
    of_normal = information * tau2 > 1
    top = total = first = second = third = fourth = 0.0
    for side in range(2):
        for node in range(side, _MOST_NODES):
            deviation = mode + (1 - 2 * side) * node * step
            value, d1, d2, d3, d4 = _conditional(kind, row, mean + deviation)
            value -= deviation * deviation / (2 * tau2)
            if node == 0:
                top = value
            height = math.exp(value - top)
            if not height > _NEGLIGIBLE:
                break
            if of_normal:
                d1, d2, d3, d4 = deviation / tau2, -1 / tau2, 0.0, 0.0
            r1, r2, r3, r4 = _ratios(d1, d2, d3, d4)
            total += height
            first += height * r1
            second += height * r2
            third += height * r3
            fourth += height * r4
    value = top + math.log(total * step / math.sqrt(2 * math.pi * tau2))
    return value, first / total, second / total, third / total, fourth / total


@helper
def _mode(kind: int, row: Floats, mean: float, tau2: float) -> tuple[float, float]:
    """The most likely random effect, roughly, and the counts' information there."""
    deviation, low, high, d2 = 0.0, -math.inf, math.inf, 0.0
    for _ in range(200):
        _, d1, d2, _, _ = _conditional(kind, row, mean + deviation)
        slope, curvature = d1 - deviation / tau2, 1 / tau2 - d2
        if slope * slope < 1e-3 * curvature:
            break
        if slope > 0:
            low = deviation
        else:
            high = deviation
        deviation += max(-2.0, min(2.0, slope / curvature))
        if not low < deviation < high:
            deviation = (low + high) / 2
    return deviation, -d2


@helper
def _conditional(kind: int, row: Floats, effect: float) -> Derivatives:
    """The log-likelihood of a row's counts at its true effect."""
    events = row[0]
    if kind == HYPERGEOMETRIC:
        return _hypergeometric(events, row[1], row[2], row[3], effect)
    linear = effect + row[2]
    if kind == POISSON:
        expected = math.exp(linear)
        return events * linear - expected, events - expected, -expected, -expected, -expected
    trials, odds = row[1], math.exp(-abs(linear))
    common, rare = 1 / (1 + odds), odds / (1 + odds)
    p, q = (common, rare) if linear > 0 else (rare, common)
    value = (events - trials if linear > 0 else events) * linear - trials * math.log1p(odds)
    spread = trials * p * q
    score = events * q - (trials - events) * p
    return value, score, -spread, -spread * (q - p), -spread * (1 - 6 * p * q)


@helper
def _hypergeometric(events: float, both: float, n1: float, n2: float, effect: float) -> Derivatives:
    """Fisher's noncentral distribution, summed outwards from its mode until the terms vanish."""
    ratio = math.exp(max(-200.0, min(200.0, effect)))
    lowest, highest, spare = max(0.0, both - n2), min(n1, both), n2 - both
    linear, constant = ratio * (n1 + both + 2) + spare, ratio * (n1 + 1) * (both + 1)
    root = math.sqrt(max(linear * linear - 4 * (ratio - 1) * constant, 0.0))
    peak = 2 * constant / (linear + root) if linear > 0 else (linear - root) / (2 * (ratio - 1))
    mode = max(lowest, min(highest, np.floor(peak)))
    total, m1, m2, m3, m4, observed = 1.0, 0.0, 0.0, 0.0, 0.0, 1.0 if events == mode else 0.0
    for side in range(2):
        count, term = mode, 1.0
        while term > 1e-17 and (count > lowest if side else count < highest):
            if side:
                term *= count * (spare + count) / (ratio * (n1 - count + 1) * (both - count + 1))
                count -= 1
            else:
                term *= ratio * (n1 - count) * (both - count) / ((count + 1) * (spare + count + 1))
                count += 1
            if count == events:
                observed = term
            away = count - mode
            total += term
            m1 += term * away
            m2 += term * away**2
            m3 += term * away**3
            m4 += term * away**4
    if observed > 0:
        value = math.log(observed / total)
    else:
        value = _log_ways(events, both, n1, n2) - _log_ways(mode, both, n1, n2)
        value += (events - mode) * effect - math.log(total)
    m1, m2, m3, m4 = m1 / total, m2 / total, m3 / total, m4 / total
    variance = m2 - m1 * m1
    third = m3 - 3 * m1 * variance - m1**3
    fourth = m4 - 4 * m1 * third - 6 * m1 * m1 * variance - m1**4 - 3 * variance * variance
    return value, events - mode - m1, -variance, -third, -fourth


@helper
def _log_ways(events: float, both: float, n1: float, n2: float) -> float:
    others = both - events
    first = math.lgamma(events + 1) + math.lgamma(n1 - events + 1)
    return -first - math.lgamma(others + 1) - math.lgamma(n2 - others + 1)
