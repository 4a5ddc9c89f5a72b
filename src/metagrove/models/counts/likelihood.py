"""The likelihood of counts with a normal random effect, and its maximum."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from metagrove.models.counts.kernels import marginal as kernel
from metagrove.table import Floats, Integers

_MOST_STEPS = 200
_SETTLED, _FLAT = 1e-13, 1e-8  # twice the rise in log-likelihood that another step promises
_LONGEST_STEP = 3.0  # in any row's log odds or log rate
_RUNAWAY = 0.1  # a last step this long means that the row's effect has no finite maximum


class Peak(NamedTuple):
    """`rows` holds the kernel's output there."""

    estimate: Floats
    tau2: float
    rows: Floats
    value: float
    last_step: Floats


@dataclass(frozen=True)
class Likelihood:
    """`x` holds one term in each row. See the kernel for `family`, `data` and `prior`.

    Each row's log-likelihood counts with its `weight`.
    """

    family: Integers
    data: Floats
    prior: Floats
    x: Floats
    weight: Floats | None = None

    def at(self, estimate: Floats, tau2: float) -> Floats:
        out = np.empty((6, len(self.family)))
        kernel.marginal(self.family, self.data, self.prior, estimate @ self.x, float(tau2), out)
        return out if self.weight is None else out * self.weight

    def information(self, rows: Floats) -> tuple[Floats, Floats, float]:
        """The coefficients' covariance at a known tau2, their drift with tau2, and what is then
        left of the information about tau2."""
        weighted = (self.x * -rows[kernel.BY_MEAN_MEAN]) @ self.x.T
        covariance = 1 / weighted if len(weighted) == 1 else np.linalg.inv(weighted)
        cross = self.x @ rows[kernel.BY_MEAN_TAU2]
        drift = covariance @ cross
        return covariance, drift, -rows[kernel.BY_TAU2_TAU2].sum() - cross @ drift

    def climb(self, estimate: Floats, tau2: float, free: bool = False) -> Peak:
        """Newton's method with step halving, over tau2 too if it is `free`."""
        rows = self.at(estimate, tau2)
        value = rows[kernel.VALUE].sum()
        for _ in range(_MOST_STEPS):
            covariance, drift, curvature = self.information(rows)
            score = self.x @ rows[kernel.BY_MEAN]
            step, change = covariance @ score, 0.0
            promise = score @ step
            if free:
                slope = rows[kernel.BY_TAU2].sum() + drift @ score
                # Beyond its peak the likelihood turns convex in tau2. Its expected curvature stays.
                expected = rows[kernel.BY_MEAN_MEAN] @ rows[kernel.BY_MEAN_MEAN] / 2
                if curvature > (expected / 100 if slope < 0 else 0):
                    change = slope / curvature
                else:
                    change = np.copysign(max(abs(slope) / expected, tau2 / 4), slope)
                change = min(max(change, -tau2), 3 * tau2 + 1)
                step, promise = step + drift * change, promise + slope * change
            moves = step @ self.x
            longest = np.abs(moves).max()
            if promise < (_FLAT if longest > _RUNAWAY else _SETTLED):
                return Peak(estimate, tau2, rows, value, moves)
            # Rows far out in a tail may move further, or they would hold back all the others.
            length = 1 / max(
                np.abs(moves / (_LONGEST_STEP + np.abs(estimate @ self.x) / 4)).max(), 1
            )
            while length > 1e-9:
                trial = estimate + length * step, tau2 + length * change
                rows = self.at(*trial)
                reached = rows[kernel.VALUE].sum()
                # Close to the peak, a rise is smaller than the errors of rounding and quadrature.
                if reached > value - 1e-7 - 1e-13 * abs(value):
                    break
                length /= 2
            else:
                break
            (estimate, tau2), value = trial, reached
            if promise < 1e-9 and longest < 1e-4:
                return Peak(estimate, tau2, rows, value, moves)
        raise np.linalg.LinAlgError("no maximum")

    def bounded(self, start: Floats) -> tuple[Self, Peak, NDArray[np.bool_]]:
        """The common-effect maximum, with Firth's penalty on any rows whose effect runs away.

        That happens when all the events of a level, or of the review, are in one group.
        """
        peak = self.climb(start, 0.0)
        runaway = np.abs(peak.last_step) > _RUNAWAY
        if not runaway.any():
            return self, peak, runaway
        runaway = np.abs(peak.last_step) > _RUNAWAY / 100
        weights = -self.at(start, 0.0)[kernel.BY_MEAN_MEAN] * runaway
        weighted = self.x * np.sqrt(weights)
        leverage = np.einsum("pk,kp->k", weighted, np.linalg.pinv(weighted, 1e-9))
        penalised = replace(self, prior=np.where(runaway, leverage, 0.0))
        return penalised, penalised.climb(start, 0.0), runaway
