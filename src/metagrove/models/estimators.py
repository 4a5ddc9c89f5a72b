"""The compiled estimators behind plain array arguments. Designs hold one term in each row."""

from math import log1p

import numpy as np

from metagrove.models.covariance import Covariance
from metagrove.models.kernels import climbing, independent, multilevel
from metagrove.models.kernels.least_squares import Floats, Integers, decompose
from metagrove.models.rows import Rows

# Points along each of 1, 2 or 3 variances, for few units and for many. Rival peaks need few.
_GRID_POINTS = {1: (30, 12), 2: (14, 6), 3: (8, 5)}
_MANY_UNITS = 100


def fit_many(
    y: Floats, v: Floats, x: Floats, starts: Integers, method: str, target: float = 0.0
) -> tuple[Floats, Floats]:
    """tau2 and the triangular factor of each problem, whose independent rows begin at `starts`.

    With PM, a `target` gives the tau2 at which the generalised Q has that value.
    """
    problems, p = len(starts) - 1, len(x)
    tau2, factors = np.empty(problems), np.zeros((problems, p + 1, p + 1))
    scratch = np.empty((p + 4, (starts[1:] - starts[:-1]).max(initial=1)))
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


class Multilevel:
    """The likelihood of nested effects. Variances come in the order of the rows' components."""

    def __init__(self, rows: Rows, y: Floats, x: Floats, rho: float, restricted: bool) -> None:
        self.rows, self.covariance = rows, Covariance.of(rows, rho)
        model, width = self.covariance, len(x) + 1
        scratch = np.empty((width + len(model.signs) + 2, len(y)))
        columns, self._factor = np.concatenate([x, y[None]]), np.zeros((width, width))
        terms = _plain(model.diagonal), model.loadings, model.signs, model.sizes
        self._data = (_plain(columns), *terms, restricted, scratch, self._factor)
        self._range, self.unit = float(y.max() - y.min()), float(model.diagonal.min())

    def maximum(self) -> Floats:
        count, top = len(self.rows.components), log1p(self._range**2 / self.unit)
        most = _GRID_POINTS[count][self.rows.units >= _MANY_UNITS]
        points, work = 2 + int(min(most - 2, top)), np.zeros((climbing.WORK_ROWS, count))
        climbing.maximise(self._data, work, self.unit, top, points, np.empty(points**count))
        return work[climbing.VARIANCES]

    def pulled(self, start: Floats, summed: Floats, target: float) -> tuple[float, Floats]:
        """A cost, and the likeliest variances whose sum has log(1 + sum / unit) near `target`."""
        work = np.zeros((climbing.WORK_ROWS, len(start)))
        work[climbing.VARIANCES], work[climbing.PULLED] = start, summed
        return climbing.pull(self._data, work, self.unit, float(target)), work[climbing.VARIANCES]

    def deviance(self, variances: Floats) -> float:
        """-2 log-likelihood without its constant."""
        return multilevel.evaluate(self._data, variances)

    def factor(self, variances: Floats) -> Floats:
        self.deviance(variances)
        return self._factor.copy()


def _plain(values: Floats) -> Floats:
    # A read-only or strided array would make numba compile the kernel again.
    flags = values.flags
    return values if flags.c_contiguous and flags.writeable else np.array(values, order="C")
