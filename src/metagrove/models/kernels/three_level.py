"""The three-level model's likelihood and its maximum.

A study's covariance is diag((1 - rho) v + within) + rho sqrt(v) sqrt(v)' + between 1 1': a
diagonal and two terms of rank one, so its rows are whitened in linear time.
"""

import numpy as np

from metagrove.jit import helper, kernel
from metagrove.models.kernels.least_squares import (
    Floats,
    Integers,
    dot,
    log_determinant,
    orthogonalise,
)

# Design and effects, variances, where each study starts, rho, REML or not, scratch, the factor.
Data = tuple[Floats, Floats, Integers, float, bool, Floats, Floats]

EXTRA_SCRATCH = 4
_PEAKS_CLIMBED = 4
_MAX_STEPS = 200
_NUDGE = 1e-5


@helper
def _shrink(column: Floats, direction: Floats, starts: Integers) -> None:
    """Multiply each study's part of `column` by I - direction direction'."""
    for study in range(len(starts) - 1):
        part, along = column[starts[study] : starts[study + 1]], direction[starts[study] :]
        overlap = 0.0
        for i in range(len(part)):
            overlap += part[i] * along[i]
        for i in range(len(part)):
            part[i] -= overlap * along[i]


@helper
def _as_direction(term: Floats, variance: float, starts: Integers) -> float:
    """Rescale `term` so that `_shrink` whitens I + variance term term'; its log-determinant."""
    total = 0.0
    for study in range(len(starts) - 1):
        part = term[starts[study] : starts[study + 1]]
        stretch = np.sqrt(1 + variance * dot(part, part))
        total += 2 * np.log(stretch)
        scale = np.sqrt(variance / (stretch * (1 + stretch)))
        for i in range(len(part)):
            part[i] *= scale
    return total


@helper
def _deviance(data: Data, between: float, within: float) -> float:
    """-2 log-likelihood without its constant. Leaves the whitened basis in the scratch."""
    columns, v, starts, rho, restricted, scratch, factor = data
    k, width = len(v), len(columns)
    scale, sampling, shared = scratch[width], scratch[width + 1], scratch[width + 2]
    total = 0.0
    for i in range(k):
        diagonal = (1 - rho) * v[i] + within
        total += np.log(diagonal)
        scale[i] = shared[i] = 1 / np.sqrt(diagonal)
        sampling[i] = np.sqrt(v[i]) * scale[i]
    total += _as_direction(sampling, rho, starts)
    _shrink(shared, sampling, starts)
    total += _as_direction(shared, between, starts)
    for j in range(width):
        column = scratch[j]
        for i in range(k):
            column[i] = columns[j, i] * scale[i]
        _shrink(column, sampling, starts)
        _shrink(column, shared, starts)
    orthogonalise(scratch, k, factor)
    total += factor[width - 1, width - 1] * factor[width - 1, width - 1]
    return total + (log_determinant(factor) if restricted else 0.0)


@helper
def _slopes(data: Data) -> tuple[float, float]:
    """The derivatives by `between` and `within` of the deviance that was computed last."""
    columns, v, starts, _, restricted, scratch, _ = data
    k, width = len(v), len(columns)
    scale, sampling, shared = scratch[width], scratch[width + 1], scratch[width + 2]
    # The traces of V^-1 1 1' and of V^-1, from the two directions.
    spare = scratch[width + 3]
    for i in range(k):
        spare[i] = scale[i]
    _shrink(spare, sampling, starts)
    _shrink(spare, shared, starts)
    by_between, by_within = dot(spare, spare), dot(scale, scale)
    for i in range(k):
        spare[i] = shared[i]
    _shrink(spare, sampling, starts)
    for study in range(len(starts) - 1):
        first, end = starts[study], starts[study + 1]
        sampling_gain = 2 - dot(sampling[first:end], sampling[first:end])
        shared_gain = 2 - dot(shared[first:end], shared[first:end])
        for i in range(first, end):
            lost = sampling_gain * sampling[i] * sampling[i] + shared_gain * spare[i] * spare[i]
            by_within -= scale[i] * scale[i] * lost
    for j in range(0 if restricted else width - 1, width):
        column = scratch[j]
        _shrink(column, shared, starts)
        _shrink(column, sampling, starts)
        for study in range(len(starts) - 1):
            total = 0.0
            for i in range(starts[study], starts[study + 1]):
                entry = column[i] * scale[i]
                total += entry
                by_within -= entry * entry
            by_between -= total * total
    return by_between if len(starts) > 2 else 0.0, by_within


@helper
def _at(data: Data, unit: float, a: float, b: float) -> tuple[float, float, float]:
    """The deviance and its gradient in the coordinates log(1 + variance / unit)."""
    deviance = _deviance(data, unit * np.expm1(a), unit * np.expm1(b))
    by_between, by_within = _slopes(data)
    return deviance, by_between * unit * np.exp(a), by_within * unit * np.exp(b)


@helper
def _descend(data: Data, unit: float, a: float, b: float) -> tuple[float, float, float]:
    """Projected Newton steps to the nearest minimum: its deviance (NaN: none found) and place."""
    deviance, slope_a, slope_b = _at(data, unit, a, b)
    for _ in range(_MAX_STEPS):
        _, next_a, next_b = _at(data, unit, a + _NUDGE, b)
        curve_a, mixed = (next_a - slope_a) / _NUDGE, (next_b - slope_b) / _NUDGE
        curve_b = (_at(data, unit, a, b + _NUDGE)[2] - slope_b) / _NUDGE
        determinant = curve_a * curve_b - mixed * mixed
        step_a = (mixed * slope_b - curve_b * slope_a) / determinant
        step_b = (mixed * slope_a - curve_a * slope_b) / determinant
        if not (curve_a > 0 and determinant > 0):
            # Mirror the negative curvature, so that the step follows a valley downhill.
            aa = curve_a * curve_a + mixed * mixed + abs(determinant)
            bb = curve_b * curve_b + mixed * mixed + abs(determinant)
            ab = mixed * (curve_a + curve_b)
            scale = np.sqrt(aa + bb) / (aa * bb - ab * ab)
            step_a = (ab * slope_b - bb * slope_a) * scale
            step_b = (ab * slope_a - aa * slope_b) * scale
        blocked = (a == 0 and min(step_a, -slope_a) <= 0) or (b == 0 and min(step_b, -slope_b) <= 0)
        if blocked or not np.isfinite(step_a + step_b):
            step_a = -slope_a / (abs(curve_a) + 1e-12) if a > 0 or slope_a < 0 else 0.0
            step_b = -slope_b / (abs(curve_b) + 1e-12) if b > 0 or slope_b < 0 else 0.0
        share = 1 / max(1.0, abs(step_a), abs(step_b))
        gain = -share * (slope_a * step_a + slope_b * step_b)
        # Stop on a boundary rather than bend along it, which might lead uphill.
        share = min(share, -a / step_a if step_a < 0 else 1.0, -b / step_b if step_b < 0 else 1.0)
        noise = 1e-12 * (abs(deviance) + len(data[1]))
        while True:
            new_a, new_b = a + share * step_a, b + share * step_b
            new_a, new_b = new_a if new_a > 1e-12 else 0.0, new_b if new_b > 1e-12 else 0.0
            lower, next_a, next_b = _at(data, unit, new_a, new_b)
            # The last, tiny steps gain less than the deviance's rounding error.
            if lower <= deviance + noise or (gain < 1e-7 and abs(step_a) + abs(step_b) < 1e-3):
                break
            share /= 4
            if not share * max(abs(step_a), abs(step_b)) > 1e-10:
                return deviance if gain < 1e-5 else np.nan, a, b
        a, b, deviance, slope_a, slope_b = new_a, new_b, lower, next_a, next_b
        if gain < 1e-10:
            return deviance, a, b
    return deviance if gain < 1e-5 else np.nan, a, b


@kernel
def maximise(data: Data, grid: Floats) -> tuple[float, float]:
    """The variances between and within studies (NaN: no convergence).

    The likelihood can have several peaks, so it is tabulated in `grid`, boundaries included,
    and climbed from the highest local peaks.
    """
    columns, v, starts, rho = data[0], data[1], data[2], data[3]
    y = columns[len(columns) - 1]
    unit, least, most = np.inf, np.inf, -np.inf
    for i in range(len(v)):
        unit, least, most = min(unit, (1 - rho) * v[i]), min(least, y[i]), max(most, y[i])
    top = np.log1p((most - least) * (most - least) / unit)
    points = min(len(grid), 2 + int(top))
    spacing = top / (points - 1)
    rows = points if len(starts) > 2 else 1  # one study says nothing of the variance between
    for i in range(rows):
        for j in range(points):
            grid[i, j] = _deviance(data, unit * np.expm1(i * spacing), unit * np.expm1(j * spacing))
    best, best_a, best_b = np.inf, np.nan, np.nan
    climbed = -np.inf
    for _ in range(_PEAKS_CLIMBED):
        level, a, b = np.inf, 0.0, 0.0
        for i in range(rows):
            for j in range(points):
                near = min(grid[i, max(j - 1, 0)], grid[i, min(j + 1, points - 1)])
                near = min(near, grid[max(i - 1, 0), j], grid[min(i + 1, rows - 1), j])
                if climbed < grid[i, j] < level and grid[i, j] <= near:
                    level, a, b = grid[i, j], i * spacing, j * spacing
        if level == np.inf:
            break
        climbed = level
        deviance, a, b = _descend(data, unit, a, b)
        if deviance < best:
            best, best_a, best_b = deviance, a, b
    return unit * np.expm1(best_a), unit * np.expm1(best_b)


@kernel
def evaluate(data: Data, between: float, within: float) -> tuple[float, float, float]:
    """The deviance and its two derivatives. Leaves the triangular factor in `data`."""
    deviance = _deviance(data, between, within)
    by_between, by_within = _slopes(data)
    return deviance, by_between, by_within
