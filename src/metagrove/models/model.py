"""What every fitted model offers, whether it is linear or made for counts."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from metagrove.errors import InputError
from metagrove.models.rows import Rows
from metagrove.table import Floats

ALPHA = 0.05


class NotFitted(InputError):
    """These data cannot give this model. The workflow reports the message and goes on."""


class Errors(NamedTuple):
    """Of some contrasts. `se_model` is before any Knapp-Hartung or robust adjustment."""

    se: Floats
    se_model: Floats
    df: Floats


class JointTest(NamedTuple):
    """An F test, or with `df2` infinite a chi-square test."""

    statistic: float = np.nan
    df2: float = np.nan
    p: float = np.nan

    @classmethod
    def of(cls, statistic: float, df: int, df2: float) -> "JointTest":
        p = special.chdtrc(df, statistic) if np.isinf(df2) else special.fdtrc(df, df2, statistic)
        return cls(statistic, df2, p)


class Heterogeneity(NamedTuple):
    """I2 is in percent. What a model or its data do not define is NaN."""

    tau2: float = np.nan
    tau2_cluster: float = np.nan
    tau2_between: float = np.nan
    tau2_within: float = np.nan
    i2: float = np.nan
    i2_cluster: float = np.nan
    i2_between: float = np.nan
    i2_within: float = np.nan
    h2: float = np.nan
    qe: float = np.nan
    qe_p: float = np.nan

    @classmethod
    def of_q(cls, qe: float, df: int) -> "Heterogeneity":
        """Of a model without tau2."""
        i2 = 100 * (qe - df) / qe if qe > df else 0.0
        return cls(tau2=0.0, i2=i2, h2=qe / df, qe=qe, qe_p=float(special.chdtrc(df, qe)))


class Criteria(NamedTuple):
    log_likelihood: float = np.nan
    deviance: float = np.nan
    aic: float = np.nan
    aicc: float = np.nan
    bic: float = np.nan

    @classmethod
    def of(cls, log_likelihood: float, deviance: float, parameters: int, n: int) -> "Criteria":
        padded = max(n, parameters + 2)
        penalties = 2, 2 * padded / (padded - parameters - 1), np.log(n) if n else np.nan
        criteria = (parameters * penalty - 2 * log_likelihood for penalty in penalties)
        return cls(*map(float, (log_likelihood, deviance, *criteria)))


def critical_value(df: float | Floats, alpha: float = ALPHA) -> Floats:
    """The two-sided t quantile. Infinite degrees of freedom give the normal one."""
    return -special.stdtrit(df, alpha / 2)


class Model(Protocol):
    """`x` holds one term in each row, the intercept first. A contrast is a row of weights on them.

    Subclass it to inherit the methods that have a body.
    """

    rows: Rows  # with their sampling variances
    x: Floats
    method: str
    test: str
    message: str | None
    estimate: Floats
    # The variances of true effects; 0 where the model has none.
    cluster: float = 0.0
    between: float = 0.0
    within: float = 0.0
    knows_tau2: bool = True  # False: the data cannot show it, and it is taken as 0
    refit_cost: float = 1.0  # for a row, beside a linear model of the same rows

    @property
    def covariance(self) -> Floats:
        """Of the coefficients, model-based."""

    @property
    def scale(self) -> float:
        """Knapp and Hartung's multiplier of `covariance`, or 1."""

    def errors(self, contrasts: Floats) -> Errors: ...

    def joint_test(self, contrasts: Floats) -> JointTest:
        """That all these contrasts are zero."""

    def heterogeneity(self) -> Heterogeneity: ...

    def weights(self) -> Floats | None:
        """Each row's share in the pooled estimate, if that is a weighted mean."""
        return None

    def tau2_se(self) -> float:
        return np.nan

    def tau2_intervals(self, alpha: float) -> dict[str, tuple[float, float]]:
        """By the names in `Heterogeneity`, for the variances that have one."""
        return {}

    def criteria(self) -> Criteria:
        return Criteria()

    @property
    def tau2(self) -> float:
        return self.cluster + self.between + self.within

    def coefficients(
        self, contrasts: Floats | None = None, alpha: float = ALPHA
    ) -> dict[str, Floats]:
        """Each contrast, or else each coefficient, with its test and interval."""
        contrasts = np.eye(len(self.x)) if contrasts is None else contrasts
        estimate, (se, se_model, df) = contrasts @ self.estimate, self.errors(contrasts)
        statistic, margin = estimate / se, critical_value(df, alpha) * se
        return {
            "estimate": estimate,
            "se": se,
            "se_model": se_model,
            "statistic": statistic,
            "df": df,
            "p": 2 * special.stdtr(df, -np.abs(statistic)),
            "ci_low": estimate - margin,
            "ci_high": estimate + margin,
        }
