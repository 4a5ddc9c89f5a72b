"""Standard errors and tests, as multiples of the model-based ones.

A robust variance comes from the residuals of the units that inform a contrast. One unit leaves
none, and a few may agree by chance. So a guarded test takes from the model what the residuals
cannot show, and with few degrees of freedom claims no more than the model-based z test does.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from metagrove.models.model import ALPHA, RELIABLE_DF, JointTest, critical_value
from metagrove.models.robust import Sandwich
from metagrove.table import Floats

NO_RESIDUALS = 1e-10  # their length, in standard errors
_LONE = 1e-6  # the share of a variance that no residual shows, from which it is not rounding
_Z = critical_value(np.inf)


class Guard(NamedTuple):
    model_df: int  # of the model-based variances
    floored_df: float  # with fewer, a test is held to the z test


def choose_test(method: str | None, test: str, dependent: bool) -> str:
    # A fixed-effect model has no term for what a study's effects share, so it is always robust.
    return "CR2" if dependent and (test != "z" or method == "FE") else test


def choose_guard(test: str, coefficients: int, model_df: int) -> Guard:
    """Under `knha`, as in Knapp and Hartung's own test, an interval may be narrower than z's."""
    return Guard(model_df, 0 if test == "knha" else np.inf if coefficients == 1 else RELIABLE_DF)


def model_scale(test: str, residual_length: Floats, residual_df: Floats) -> tuple[Floats, Floats]:
    """The multiplier of the model-based variances and its degrees of freedom, for many fits."""
    if test not in ("knha", "adhoc"):
        return np.ones_like(residual_length), np.full_like(residual_length, np.inf)
    scale = residual_length**2 / residual_df
    return scale if test == "knha" else np.maximum(scale, 1), residual_df


def robust_scale(sandwich: Sandwich, axes: Floats, guard: Guard | None) -> tuple[Floats, Floats]:
    """The same for each row of `axes`, by CR2 and Satterthwaite. NaN: too few units."""
    variance, expected, spread = sandwich.moments(axes)
    df = expected**2 / np.where(expected > _LONE, spread, np.nan)
    if guard is not None:
        if (lone := expected < 1 - _LONE).any():
            unseen = 1 - expected[lone]
            variance[lone] = np.maximum(variance[lone] + unseen, 1)
            df[lone] = np.minimum(1 / (spread[lone] + unseen**2 / guard.model_df), guard.model_df)
        if (few := df < guard.floored_df).any():
            variance[few] = np.maximum(variance[few], (_Z / critical_value(df[few])) ** 2)
    return np.where(np.isnan(df) | (variance < NO_RESIDUALS**2), np.nan, variance), df


def model_test(distance: Floats, scale: float, df: float) -> JointTest:
    """`distance` holds independent contrasts, in model-based standard errors."""
    q, squares = len(distance), distance @ distance
    if np.isinf(df):
        return JointTest(squares, df, special.chdtrc(q, squares))
    return JointTest(squares / (q * scale), df, special.fdtrc(q, df, squares / (q * scale)))


def robust_test(
    sandwich: Sandwich, axes: Floats, distance: Floats, guard: Guard | None
) -> JointTest:
    """Hotelling's T-squared with Zhang's degrees of freedom, for the columns of `axes`."""
    q, scores = len(distance), sandwich.scores @ axes
    covariance, (seen, turns) = scores.T @ scores, np.linalg.eigh(sandwich.expectation(axes))
    most_squares, most_df = np.inf, np.inf
    if guard is not None and seen[0] < 1 - _LONE:
        covariance += (turns * (1 - seen)) @ turns.T
        spread = sandwich.total_variance(axes) + 2 * ((1 - seen) ** 2).sum() / guard.model_df
        most_squares, most_df = distance @ distance, guard.model_df
    elif seen[0] > _LONE:
        spread = sandwich.total_variance(axes @ (turns / np.sqrt(seen)))
    else:
        return JointTest()
    wishart = q * (q + 1) / spread
    sizes, directions = np.linalg.eigh(covariance)
    if not (wishart - q + 1 > 1e-6 and sizes[0] > 1e-12 * max(sizes[-1], NO_RESIDUALS)):
        return JointTest()
    squares = min(((distance @ directions) ** 2 / sizes).sum(), most_squares)
    statistic, df2 = squares * (wishart - q + 1) / (wishart * q), min(wishart - q + 1, most_df)
    if guard is not None and df2 < guard.floored_df:
        per_square = special.fdtri(q, df2, 1 - ALPHA) / special.chdtri(q, ALPHA)
        statistic = min(statistic, distance @ distance * per_square)
    return JointTest(statistic, df2, special.fdtrc(q, df2, statistic))
