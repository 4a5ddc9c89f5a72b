"""One fitted linear model, for independent or nested effects, and tests of its coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from metagrove.errors import InputError
from metagrove.models import robust
from metagrove.models.estimators import ThreeLevel, fit_one
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import Floats, Integers

ALPHA = 0.05
_NO_RESIDUALS = 1e-10  # their length, in standard errors


class NotFitted(InputError):
    """These data cannot give this model. The workflow reports the message and goes on."""


@dataclass(frozen=True)
class Rows:
    """Effects whose studies stand together. `index` holds their positions in the caller's table."""

    y: Floats
    v: Floats
    study: Integers
    index: Integers

    def where(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(self.y[chosen], self.v[chosen], self.study[chosen], self.index[chosen])

    @cached_property
    def starts(self) -> Integers:
        changes = np.flatnonzero(self.study[1:] != self.study[:-1]) + 1
        return np.concatenate([[0], changes, [len(self.y)]] if len(self.y) else [[0]])

    @property
    def studies(self) -> int:
        return len(self.starts) - 1

    @property
    def dependent(self) -> bool:
        return self.studies < len(self.y)


class JointTest(NamedTuple):
    """An F test, or with `df2` infinite a chi-square test."""

    statistic: float
    df2: float
    p: float


def critical_value(df: float | Floats, alpha: float = ALPHA) -> Floats:
    """The two-sided t quantile. Infinite degrees of freedom give the normal one."""
    return -special.stdtrit(df, alpha / 2)


def choose_test(method: str, test: str, dependent: bool) -> str:
    # A fixed-effect model has no term for what a study's effects share, so it is always robust.
    return "CR2" if dependent and (test != "z" or method == "FE") else test


class Fit:
    """`x` holds one term in each row, the intercept first, and has full rank."""

    def __init__(self, rows: Rows, x: Floats | None, settings: BaselineSettings) -> None:
        self.rows, self.settings = rows, settings
        self.x = np.ones((1, len(rows.y))) if x is None else x
        self.residual_df = len(rows.y) - len(self.x)
        self.centre = float(rows.y[len(rows.y) // 2])
        self.y = rows.y - self.centre
        self.between = self.within = 0.0
        if not rows.dependent:
            self.between, self.factor = fit_one(self.y, rows.v, self.x, settings.method)
        else:
            if settings.method != "FE":
                self.between, self.within = self.likelihood().maximum()
            self.factor = self.likelihood().factor(self.between, self.within)
        self.tau2 = self.between + self.within
        if not (np.isfinite(self.tau2) and np.isfinite(self.factor).all()):
            raise NotFitted(
                f"{settings.method} did not converge for effects from {rows.y.min():.3g} to "
                f"{rows.y.max():.3g} with variances from {rows.v.min():.3g} to "
                f"{rows.v.max():.3g}. Check the most extreme rows."
            )
        if not self.factor.diagonal()[:-1].all():
            raise NotFitted("The variances are too unequal to tell the regression's terms apart.")
        # Rows are coefficients, columns are coordinates in the orthonormal basis.
        self.contrasts = np.linalg.inv(self.factor[:-1, :-1])
        self.estimate = self.contrasts @ self.factor[:-1, -1]
        self.estimate[0] += self.centre
        self.se_model = np.sqrt((self.contrasts**2).sum(axis=1))
        self.test, self.message = self._usable_test()

    def likelihood(self) -> ThreeLevel:
        rows, settings = self.rows, self.settings
        return ThreeLevel.of(self.y, rows.v, self.x, rows.starts, settings.rho, settings.method)

    def _usable_test(self) -> tuple[str, str | None]:
        test = choose_test(self.settings.method, self.settings.test, self.rows.dependent)
        if self.rows.studies == 1:
            return "z", (
                "There is only one study, so the variation between studies is unknown and the "
                "interval describes that study alone."
            )
        if test == "z":
            return test, None
        scatter = self.factor[-1, -1] if test == "knha" else np.linalg.norm(self._scores)
        if scatter < _NO_RESIDUALS:
            name = "Knapp-Hartung" if test == "knha" else "cluster-robust"
            return "z", (
                f"The studies agree exactly, so {name} standard errors would be 0. "
                "Model-based z tests are given instead."
            )
        return test, None

    @cached_property
    def _sandwich(self) -> robust.Sandwich:
        rows = self.rows
        model = robust.covariance(rows.v, rows.starts, self.settings.rho, self.between, self.within)
        basis = self.x.T @ self.contrasts
        adjusted = robust.adjusted_weights(model, basis)
        return robust.Sandwich(basis, adjusted, model.times(adjusted), rows.starts)

    @cached_property
    def _scores(self) -> Floats:
        return self._sandwich.scores(self.y - self._sandwich.basis @ self.factor[:-1, -1])

    @cached_property
    def scale(self) -> float:
        """Knapp and Hartung's multiplier of the model-based variances."""
        return self.factor[-1, -1] ** 2 / self.residual_df if self.test == "knha" else 1.0

    @cached_property
    def df(self) -> Floats:
        if self.test == "CR2":
            return np.array([self._sandwich.degrees_of_freedom(c[:, None]) for c in self.contrasts])
        return np.full(len(self.x), self.residual_df if self.test == "knha" else np.inf, float)

    @cached_property
    def se(self) -> Floats:
        if self.test != "CR2":
            return self.se_model * np.sqrt(self.scale)
        se = np.linalg.norm(self._scores @ self.contrasts.T, axis=0)
        return np.where(np.isnan(self.df) | (se < _NO_RESIDUALS * self.se_model), np.nan, se)

    def coefficients(self) -> dict[str, Floats]:
        statistic, margin = self.estimate / self.se, critical_value(self.df) * self.se
        return {
            "estimate": self.estimate,
            "se": self.se,
            "se_model": self.se_model,
            "statistic": statistic,
            "df": self.df,
            "p": 2 * special.stdtr(self.df, -np.abs(statistic)),
            "ci_low": self.estimate - margin,
            "ci_high": self.estimate + margin,
        }

    def joint_test(self, terms: slice) -> JointTest:
        """That all these coefficients, which do not include the intercept, are zero."""
        axes = np.linalg.qr(self.contrasts[terms].T)[0]
        q, distance = axes.shape[1], self.factor[:-1, -1] @ axes
        if self.test == "z":
            statistic = distance @ distance
            return JointTest(statistic, np.inf, special.chdtrc(q, statistic))
        statistic, df2 = distance @ distance / (q * self.scale), float(self.residual_df)
        if self.test == "CR2":
            wishart = self._sandwich.degrees_of_freedom(axes)
            df2, scores = wishart - q + 1, self._scores @ axes
            sizes, directions = np.linalg.eigh(scores.T @ scores)
            if not (df2 > 1e-6 and sizes[0] > 1e-12 * max(sizes[-1], _NO_RESIDUALS)):
                return JointTest(np.nan, np.nan, np.nan)
            statistic = ((distance @ directions) ** 2 / sizes).sum() * df2 / (wishart * q)
        return JointTest(statistic, df2, special.fdtrc(q, df2, statistic))
