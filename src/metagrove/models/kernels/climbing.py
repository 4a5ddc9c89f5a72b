"""The maximum of the multilevel likelihood, over up to three variances.

A `place` has the coordinates log(1 + variance / unit), which keep the boundary at 0.
"""

import numpy as np

from metagrove.jit import helper, kernel
from metagrove.models.kernels.least_squares import Floats, dot
from metagrove.models.kernels.multilevel import Data, deviance, differentiate

# The rows of the `work` array, which has a column for each variance. A 1 in PULLED adds that
# variance to a sum whose coordinate is drawn to a target, which traces its profile likelihood.
VARIANCES, PULLED, _PLACE, _SLOPES, _TRIAL, _NEXT, _STEP, _FREE, _BEST, _CURVES = range(10)
_REDUCED = _CURVES + 3
WORK_ROWS = _REDUCED + 3

_PEAKS_CLIMBED = 4
_MAX_STEPS = 200
_NUDGE = 1e-5
_PULL = 25.0  # more than a profile can curve downwards

# The data, the work array, the unit and the target.
Climb = tuple[Data, Floats, float, float]


@helper
def _at(climb: Climb, place: Floats, slopes: Floats) -> float:
    """What is minimised. Fills in its slopes."""
    data, work, unit, target = climb
    variances, pulled = work[VARIANCES], work[PULLED]
    for j in range(len(place)):
        variances[j] = unit * np.expm1(place[j])
    value = deviance(data, variances)
    differentiate(data, slopes)
    total = dot(pulled, variances)
    gap = np.log1p(total / unit) - target
    for j in range(len(place)):
        slopes[j] += 2 * _PULL * gap * pulled[j] / (unit + total)
        slopes[j] *= unit + variances[j]
    return value + _PULL * gap * gap


@helper
def _solve(work: Floats, damping: float) -> bool:
    """Newton's step in the free coordinates; False if the damped curvature is not positive."""
    step, free, reduced = work[_STEP], work[_FREE], work[_REDUCED:]
    n = len(step)
    for i in range(n):
        step[i] = -work[_SLOPES, i] * free[i]
        for j in range(n):
            curve = (work[_CURVES + i, j] + work[_CURVES + j, i]) / 2
            reduced[i, j] = curve if free[i] and free[j] else 0.0
        reduced[i, i] += damping if free[i] else 1.0
    for i in range(n):
        if not reduced[i, i] > 0:
            return False
        for other in range(n):
            if other != i:
                share = reduced[other, i] / reduced[i, i]
                step[other] -= share * step[i]
                for j in range(n):
                    reduced[other, j] -= share * reduced[i, j]
    for i in range(n):
        step[i] /= reduced[i, i]
    return True


@helper
def _choose_step(climb: Climb) -> None:
    work = climb[1]
    place, slopes, trial, free = work[_PLACE], work[_SLOPES], work[_TRIAL], work[_FREE]
    n, steepest = len(place), 1e-6
    for i in range(n):
        free[i] = place[i] > 0 or slopes[i] < 0
        if free[i]:
            for j in range(n):
                trial[j] = place[j] + _NUDGE * (i == j)
            curves = work[_CURVES + i]
            _at(climb, trial, curves)
            for j in range(n):
                curves[j] = (curves[j] - slopes[j]) / _NUDGE
                steepest = max(steepest, abs(curves[j]))
    for _ in range(n):
        if not _solve(work, 0.0):
            # Twice the least damping mirrors negative curvature, so the step follows a valley.
            damping = 1e-7 * steepest
            while not _solve(work, damping) and damping < 8 * steepest:
                damping *= 2
            _solve(work, 2 * damping)
        blocked = False
        for i in range(n):
            if place[i] == 0 and work[_STEP, i] < 0:
                free[i], blocked = 0.0, True
        if not blocked:
            return


@helper
def _descend(climb: Climb) -> float:
    """Projected Newton steps from the place in `work` to the nearest minimum (NaN: none found)."""
    work = climb[1]
    place, slopes, trial, step = work[_PLACE], work[_SLOPES], work[_TRIAL], work[_STEP]
    value, gain = _at(climb, place, slopes), np.inf
    for _ in range(_MAX_STEPS):
        _choose_step(climb)
        longest = 0.0
        for move in step:
            longest = max(longest, abs(move))
        share = 1 / max(1.0, longest)
        gain = -share * dot(slopes, step)
        for j in range(len(place)):
            if step[j] < 0:  # stop on a boundary rather than bend along it, which might lead uphill
                share = min(share, -place[j] / step[j])
        noise = 1e-12 * (abs(value) + len(climb[0][1]))
        while True:
            for j in range(len(place)):
                moved = place[j] + share * step[j]
                trial[j] = moved if moved > 1e-12 else 0.0
            lower = _at(climb, trial, work[_NEXT])
            # The last, tiny steps gain less than the deviance's rounding error.
            if lower <= value + noise or (gain < 1e-7 and longest < 1e-3):
                break
            share /= 4
            if not share * longest > 1e-10:
                return value if gain < 1e-5 else np.nan
        value = lower
        for j in range(len(place)):
            place[j], slopes[j] = trial[j], work[_NEXT, j]
        if gain < 1e-10:
            break
    return value if gain < 1e-5 else np.nan


@helper
def _go_to(cell: int, points: int, spacing: float, unit: float, work: Floats) -> None:
    for j in range(work.shape[1]):
        work[_PLACE, j] = cell % points * spacing
        work[VARIANCES, j] = unit * np.expm1(work[_PLACE, j])
        cell //= points


@helper
def _is_peak(grid: Floats, cell: int, points: int) -> bool:
    stride = 1
    while stride < len(grid):
        along = cell // stride % points
        if along > 0 and grid[cell - stride] < grid[cell]:
            return False
        if along < points - 1 and grid[cell + stride] < grid[cell]:
            return False
        stride *= points
    return True


@kernel
def maximise(data: Data, work: Floats, unit: float, top: float, points: int, grid: Floats) -> None:
    """Leave the estimates in the VARIANCES of `work` (NaN: no convergence).

    The likelihood can have several peaks, so it is tabulated in `grid`, from the boundaries to the
    coordinate `top`, and climbed from the highest local peaks.
    """
    spacing, best = top / (points - 1), work[_BEST]
    for cell in range(len(grid)):
        _go_to(cell, points, spacing, unit, work)
        grid[cell] = deviance(data, work[VARIANCES])
    least, climbed = np.inf, -np.inf
    for _ in range(_PEAKS_CLIMBED):
        level = np.inf
        for cell in range(len(grid)):
            if climbed < grid[cell] < level and _is_peak(grid, cell, points):
                level = grid[cell]
                _go_to(cell, points, spacing, unit, work)
        if level == np.inf:
            break
        climbed, value = level, _descend((data, work, unit, 0.0))
        if value < least:
            least = value
            for j in range(len(best)):
                best[j] = work[_PLACE, j]
    for j in range(len(best)):
        work[VARIANCES, j] = unit * np.expm1(best[j]) if least < np.inf else np.nan


@kernel
def pull(data: Data, work: Floats, unit: float, target: float) -> float:
    """Move the VARIANCES to a point of the profile near `target`. Returns what was minimised."""
    for j in range(work.shape[1]):
        work[_PLACE, j] = np.log1p(work[VARIANCES, j] / unit)
    value = _descend((data, work, unit, target))
    for j in range(work.shape[1]):
        work[VARIANCES, j] = unit * np.expm1(work[_PLACE, j])
    return value
