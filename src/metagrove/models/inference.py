"""Standard errors and tests, as multiples of the model-based ones.

An axis is a contrast of length 1 in the model's orthonormal basis. A robust variance comes from
the residuals of the units that inform it: one unit leaves none, and a few may agree by chance.
So a guarded test takes from the model what the residuals cannot show, and has floors.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from metagrove.models.kernels.sandwich import expose
from metagrove.models.model import ALPHA, JointTest, critical_value
from metagrove.models.robust import Sandwich
from metagrove.plan.baseline import RELIABLE_DF
from metagrove.table import Floats, Integers

NO_RESIDUALS = 1e-10  # their length, in standard errors
_LONE = 1e-6  # the share of a variance that no residual shows, from which it is not rounding
_Z = critical_value(np.inf)


@dataclass(frozen=True)
class Guard:
    """Each floor is a variance whose z interval the 95% interval must cover."""

    floored_df: float  # a robust test with fewer has the model's variance as its floor
    model_df: int = 1  # of the model-based variances
    lone: Floats | None = None  # the covariance of the decided axes, if not the model's
    exposure: Floats | None = None  # of the large units, if any, to the error of tau2

    def weighed(self, parts: Floats) -> Floats:
        """Rows of coordinates on the decided axes, times the covariance of those."""
        return parts if self.lone is None else parts @ self.lone

    def doubt(self, axes: Floats) -> Floats:
        """The floor of each row of `axes`."""
        if self.exposure is None:
            return np.zeros(len(axes))
        added = ((axes @ self.exposure.T) ** 2).sum(axis=1)
        return np.where(added > _LONE, 1 + added, 0.0)

    def lifted(self, covariance: Floats, axes: Floats, df: float) -> Floats:
        """The covariance of the columns of `axes`, raised to its exposed directions' floors."""
        if self.exposure is None:
            return covariance
        exposed = self.exposure @ axes
        turns = np.linalg.eigh(exposed.T @ exposed)[1]
        floors = _as_t(self.doubt((axes @ turns).T), df)
        lacking = np.maximum(floors - (turns * (covariance @ turns)).sum(axis=0), 0)
        return covariance + (turns * lacking) @ turns.T


def exposures(sums: Floats, precision: Floats, starts: Integers, factors: Floats) -> Floats:
    """From each unit's sums of V^-1 X and of 1 / v, for the problems that begin at `starts`."""
    sums = np.array(sums, order="C")
    expose(sums, precision, starts, factors, np.empty((sums.shape[1],) * 2))
    return sums


def _as_t(variance: Floats, df: Floats | float) -> Floats:
    return variance * (_Z / critical_value(df)) ** 2


def choose_test(method: str | None, test: str, dependent: bool) -> str:
    # A fixed-effect model has no term for what a study's effects share, so it is always robust.
    return "CR2" if dependent and (test != "z" or method == "FE") else test


def floored_df(test: str, coefficients: int) -> float:
    """Under `knha`, as in Knapp and Hartung's own test, an interval may be narrower than z's."""
    return 0 if test == "knha" else np.inf if coefficients == 1 else RELIABLE_DF


def model_scale(test: str, residual_length: Floats, residual_df: Floats) -> tuple[Floats, Floats]:
    """The multiplier of the model-based variances and its degrees of freedom, for many fits."""
    if test not in ("knha", "adhoc"):
        return np.ones_like(residual_length), np.full_like(residual_length, np.inf)
    scale = residual_length**2 / residual_df
    return scale if test == "knha" else np.maximum(scale, 1), residual_df


def floored(scale: Floats, df: Floats, floor: Floats) -> Floats:
    """The multipliers, raised until each 95% interval covers its floor's z interval."""
    if not (needed := floor > scale).any():
        return scale
    scale = scale.copy()
    scale[needed] = np.maximum(scale[needed], _as_t(floor[needed], df[needed]))
    return scale


def robust_scale(sandwich: Sandwich, axes: Floats, guard: Guard | None) -> tuple[Floats, Floats]:
    """The same by CR2, with Satterthwaite's degrees of freedom. NaN: too few units."""
    parts = axes @ sandwich.decided.T if guard and len(sandwich.decided) else None
    seen = axes if parts is None else axes - parts @ sandwich.decided
    variance, expected, spread = sandwich.moments(seen)
    df = expected**2 / np.where(expected > _LONE, spread, np.nan)
    if guard and parts is not None and (lone := (parts**2).sum(axis=1) > _LONE).any():
        unseen = (guard.weighed(parts) * parts).sum(axis=1)
        with_model = (expected + unseen)[lone] ** 2 / (spread + unseen**2 / guard.model_df)[lone]
        df[lone] = np.minimum(with_model, guard.model_df)
        variance[lone] = np.maximum((variance + unseen)[lone], 1)
        variance = floored(variance, df, lone * guard.doubt(axes))
    if guard:
        variance = floored(variance, df, 1.0 * (df < guard.floored_df))
    return np.where(np.isnan(df) | (variance < NO_RESIDUALS**2), np.nan, variance), df


def model_test(
    scale: float, df: float, axes: Floats, distance: Floats, guard: Guard | None
) -> JointTest:
    """Of the columns of `axes`, whose estimates are `distance`."""
    q, squares = len(distance), float(distance @ distance) / scale
    if guard and guard.exposure is not None:
        covariance = guard.lifted(scale * np.eye(q), axes, df)
        squares = float(distance @ np.linalg.solve(covariance, distance))
    return JointTest.of(squares if np.isinf(df) else squares / q, q, df)


def robust_test(
    sandwich: Sandwich, axes: Floats, distance: Floats, guard: Guard | None
) -> JointTest:
    """Hotelling's T-squared with Zhang's degrees of freedom, for the columns of `axes`."""
    decided = sandwich.decided if guard else sandwich.decided[:0]
    parts = decided @ axes
    seen, unseen = axes - decided.T @ parts, (guard.weighed(parts.T) if guard else parts.T) @ parts
    expected, turns = np.linalg.eigh(sandwich.expectation(seen) + unseen)
    if not expected[0] > _LONE:
        return JointTest()
    q, scores, standardise = len(distance), sandwich.scores @ seen, turns / np.sqrt(expected)
    covariance, spread = scores.T @ scores, sandwich.total_variance(seen @ standardise)
    most_squares, most_df = np.inf, np.inf
    if guard and (parts**2).sum() > _LONE:
        covariance = guard.lifted(covariance + unseen, axes, guard.model_df)
        spread += 2 * ((standardise.T @ unseen @ standardise) ** 2).sum() / guard.model_df
        most_squares, most_df = float(distance @ distance), guard.model_df
    wishart = q * (q + 1) / spread
    sizes, directions = np.linalg.eigh(covariance)
    if not (wishart - q + 1 > 1e-6 and sizes[0] > 1e-12 * max(sizes[-1], NO_RESIDUALS)):
        return JointTest()
    squares = min(((distance @ directions) ** 2 / sizes).sum(), most_squares)
    statistic, df2 = squares * (wishart - q + 1) / (wishart * q), min(wishart - q + 1, most_df)
    if guard is not None and df2 < guard.floored_df:
        per_square = special.fdtri(q, df2, 1 - ALPHA) / special.chdtri(q, ALPHA)
        statistic = min(statistic, float(distance @ distance) * float(per_square))
    return JointTest.of(statistic, q, df2)
