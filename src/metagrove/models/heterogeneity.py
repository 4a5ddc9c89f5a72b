"""What a linear fit says of heterogeneity, and how well it fits. Definitions are metafor's."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from metagrove.models.estimators import Multilevel, fit_one, orthonormal_basis
from metagrove.models.model import Criteria, Heterogeneity
from metagrove.models.robust import cross_terms
from metagrove.table import Floats

if TYPE_CHECKING:
    from metagrove.models.fit import Fit

_LOG_TWO_PI = float(np.log(2 * np.pi))
_FARTHEST = 60  # a profile that is still flat at this log of a variance has no upper limit


def describe(fit: "Fit") -> Heterogeneity:
    if fit.rows.dependent:
        qe = float(fit.likelihood.factor(0 * fit.variances)[-1, -1] ** 2)
    else:
        qe = float(fit_one(fit.y, fit.rows.v, fit.x, "FE")[1][-1, -1] ** 2)
    if fit.method == "FE" and fit.residual_df:
        return Heterogeneity.of_q(qe, fit.residual_df)
    split = fit.rows.dependent and fit.method != "FE"
    parts = dict(zip(fit.rows.components, fit.variances, strict=True)) if split else {}
    return of_tau2(fit.x, fit.rows.v, fit.tau2, qe, parts)


def of_tau2(x: Floats, v: Floats, tau2: float, qe: float, parts: dict[str, float]) -> Heterogeneity:
    """I2 sets tau2, and each of its `parts`, beside the typical sampling variance."""
    df = len(v) - len(x)
    typical = df / _free(orthonormal_basis(x, 1 / v)[0]).dot(1 / v) if df else np.nan
    percent = 100 / (typical + tau2)
    values = {"tau2": tau2, "i2": tau2 * percent, "h2": 1 + tau2 / typical}
    for name, variance in parts.items():
        values |= {f"tau2_{name}": variance, f"i2_{name}": variance * percent}
    values |= {"qe": qe, "qe_p": special.chdtrc(df, qe) if df else np.nan}
    return Heterogeneity(**{name: float(value) for name, value in values.items()})


def _free(basis: Floats) -> Floats:
    """One minus each row's leverage."""
    return 1 - np.einsum("pk,pk->k", basis, basis)


def tau2_standard_error(fit: "Fit") -> float:
    """For independent effects: from the information, or the variance of the quadratic form."""
    v, df, method = fit.rows.v, fit.residual_df, fit.method
    if fit.rows.dependent or method == "FE" or df == 0:
        return np.nan
    weights = 1 / (v + fit.tau2)
    if method == "ML":
        return np.sqrt(2 / weights.dot(weights))
    if method == "PM":
        return np.sqrt(2 / df) * len(v) / weights.sum()
    if method == "REML":
        return np.sqrt(2 / _trace_of_square(orthonormal_basis(fit.x, weights)[0], weights))
    start = fit.y.var() if method == "SJ" else 0.0
    used = np.ones_like(v) if method == "HE" else 1 / (v + start)
    basis, _ = orthonormal_basis(fit.x, used)
    scale = {"DL": 1 / _free(basis).dot(used), "HS": 1 / used.sum(), "HE": 1 / df, "SJ": start / df}
    return scale[method] * np.sqrt(2 * _trace_of_square(basis, used / weights))


def _trace_of_square(basis: Floats, diagonal: Floats) -> float:
    """Of (I - basis' basis) diag(diagonal)."""
    own = _free(basis) * diagonal
    return own.dot(own) + cross_terms((basis * np.sqrt(diagonal)).T[:, :, None]) / 2


def tau2_intervals(fit: "Fit", alpha: float) -> dict[str, tuple[float, float]]:
    """The Q-profile; for nested effects, the profile likelihood of each variance and their sum."""
    if fit.method == "FE" or fit.rows.studies == 1:
        return {}
    if not fit.rows.dependent:
        targets = special.chdtri(fit.residual_df, [alpha / 2, 1 - alpha / 2])
        low, high = (fit_one(fit.y, fit.rows.v, fit.x, "PM", target)[0] for target in targets)
        return {"tau2": (low, high)}
    count = len(fit.variances)
    names = ["tau2", *(f"tau2_{name}" for name in fit.rows.components)]
    return {
        name: _profile_interval(fit.likelihood, fit.variances, summed, alpha)
        for name, summed in zip(names, [np.ones(count), *np.eye(count)], strict=True)
    }


def _profile_interval(
    likelihood: Multilevel, estimate: Floats, summed: Floats, alpha: float
) -> tuple[float, float]:
    """Pulling the sum of some variances towards any target ends on a point of its profile."""
    from scipy.optimize import brentq  # slow to import, and only nested effects need it

    least, total, unit = likelihood.deviance(estimate), float(estimate @ summed), likelihood.unit
    centre = float(np.log1p(total / unit))
    reached = {centre: (total, special.ndtri(alpha / 2))}

    def excess(target: float) -> float:
        """On the scale of a z value, which is nearly linear."""
        if target not in reached:
            wanted = unit * np.expm1(max(target, 0))
            starts = [estimate * (1 - summed + summed * wanted / (total or 1))]
            if wanted > total:  # any of the variances may be the one that grows
                starts = [estimate + (wanted - total) * one for one in np.diag(summed)[summed > 0]]
            points = [likelihood.pulled(start, summed, target) for start in starts]
            point = min(points, key=lambda found: np.nan_to_num(found[0], nan=np.inf))[1]
            rise = max(likelihood.deviance(point) - least, 0)
            reached[target] = float(point @ summed), np.sqrt(rise) + special.ndtri(alpha / 2)
        return reached[target][1]

    def limit(stride: float) -> float:
        near = centre
        while excess(far := near + stride) < 0:
            if stride < 0 and reached[far][0] == 0:
                return 0.0
            if abs(far - centre) > _FARTHEST:
                return np.nan
            near, stride = far, 2 * stride
        root = brentq(excess, near, far, xtol=1e-7, disp=False)
        excess(root)
        return float(reached[root][0])

    return limit(-1.0) if total > 0 else 0.0, limit(1.0)


def criteria(fit: "Fit") -> Criteria:
    rows, restricted = fit.rows, fit.method == "REML"
    n = fit.residual_df if restricted else len(rows.y)
    if rows.dependent:
        twice = fit.likelihood.deviance(fit.variances)
    else:
        twice = np.log(rows.v + fit.tau2).sum() + fit.factor[-1, -1] ** 2
        twice += 2 * np.log(fit.factor.diagonal()[:-1]).sum() if restricted else 0
    if restricted:
        twice -= 2 * np.log(orthonormal_basis(fit.x)[1].diagonal()).sum()
        deviance = twice + n * _LOG_TWO_PI
    else:
        saturated = Multilevel(rows, 0 * fit.y, fit.x[:1], fit.settings.rho, restricted=False)
        deviance = twice - saturated.deviance(0 * fit.variances)
    parameters = len(fit.x) + (0 if fit.method == "FE" else len(fit.variances))
    return Criteria.of(-(twice + n * _LOG_TWO_PI) / 2, deviance, parameters, n)
