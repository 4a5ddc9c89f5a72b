"""The compiled estimators behind plain array arguments. Designs hold one term in each row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from metagrove.models.kernels import independent, three_level
from metagrove.models.kernels.least_squares import Floats, Integers, decompose

# Points along each variance. Close rival peaks need few studies.
_FINE_GRID, _COARSE_GRID, _MANY_STUDIES = 14, 6, 100


def fit_many(
    y: Floats, v: Floats, x: Floats, starts: Integers, method: str, target: float = 0.0
) -> tuple[Floats, Floats]:
    """tau2 and the triangular factor of each problem, whose independent rows begin at `starts`.

    With PM, a `target` gives the tau2 at which the generalised Q has that value.
    """
    problems, p = len(starts) - 1, len(x)
    tau2, factors = np.empty(problems), np.zeros((problems, p + 1, p + 1))
    scratch = np.empty((p + 3, (starts[1:] - starts[:-1]).max()))
    code = independent.METHODS.index(method)
    y, v, x = _plain(y), _plain(v), _plain(x)
    independent.fit_independent(y, v, x, starts, code, float(target), scratch, tau2, factors)
    return tau2, factors


def fit_one(
    y: Floats, v: Floats, x: Floats, method: str, target: float = 0.0
) -> tuple[float, Floats]:
    tau2, factors = fit_many(y, v, x, np.array([0, len(y)]), method, target)
    return float(tau2[0]), factors[0]


def orthonormal_basis(x: Floats, weights: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """Of the weighted design, with its triangular factor: 0 on the diagonal marks collinearity."""
    p, k = x.shape
    columns, factor = np.zeros((p + 1, k)), np.zeros((p + 1, p + 1))
    np.multiply(x, np.sqrt(weights), out=columns[:p])
    decompose(columns, factor)
    return columns[:p], factor[:p, :p]


@dataclass(frozen=True)
class ThreeLevel:
    """The likelihood of effects that are nested in studies."""

    data: three_level.Data

    @classmethod
    def of(cls, y: Floats, v: Floats, x: Floats, starts: Integers, rho: float, method: str) -> Self:
        width = len(x) + 1
        scratch = np.empty((width + three_level.EXTRA_SCRATCH, len(y)))
        columns, factor = _plain(np.vstack([x, y])), np.zeros((width, width))
        return cls((columns, _plain(v), starts, float(rho), method == "REML", scratch, factor))

    def maximum(self) -> tuple[float, float]:
        """The variances between and within studies."""
        points = _FINE_GRID if len(self.data[2]) < _MANY_STUDIES else _COARSE_GRID
        return three_level.maximise(self.data, np.empty((points, points)))

    def deviance(self, between: float, within: float) -> tuple[float, float, float]:
        """-2 log-likelihood without its constant, and its derivatives by the two variances."""
        return three_level.evaluate(self.data, float(between), float(within))

    def factor(self, between: float, within: float) -> Floats:
        self.deviance(between, within)
        return self.data[-1].copy()


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    y, ones = np.arange(4.0), np.ones((1, 4))
    fit_one(y, ones[0], ones, "REML")
    orthonormal_basis(ones)
    model = ThreeLevel.of(y, ones[0], ones, np.array([0, 2, 4]), 0.0, "REML")
    model.factor(*model.maximum())


def _plain(values: Floats) -> Floats:
    # A read-only or strided array would make numba compile the kernel again.
    flags = values.flags
    return values if flags.c_contiguous and flags.writeable else np.array(values, order="C")
