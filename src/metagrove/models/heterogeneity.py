"""What a fit says of heterogeneity, and how well it fits. Definitions are metafor's."""

from typing import NamedTuple

import numpy as np
from scipy import special

from metagrove.models.estimators import fit_one, orthonormal_basis
from metagrove.models.fit import ALPHA, Fit, Rows
from metagrove.models.robust import cross_terms
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import Floats

_LOG_TWO_PI = float(np.log(2 * np.pi))


class Heterogeneity(NamedTuple):
    """I2 is in percent. What a model or its data do not define is NaN."""

    tau2: float
    tau2_between: float
    tau2_within: float
    i2: float
    i2_between: float
    i2_within: float
    h2: float
    qe: float
    qe_p: float


def heterogeneity(fit: Fit) -> Heterogeneity:
    v, df, fixed = fit.rows.v, fit.residual_df, fit.settings.method == "FE"
    nested = fit.rows.dependent and not fixed
    basis, _ = orthonormal_basis(fit.x, 1 / v)
    if fit.rows.dependent:
        qe = fit.likelihood().factor(0, 0)[-1, -1] ** 2
    else:
        qe = fit_one(fit.y, v, fit.x, "FE")[1][-1, -1] ** 2
    typical_variance = df / _free(basis).dot(1 / v) if df else np.nan
    percent = 100 / (typical_variance + fit.tau2)
    i2, h2 = fit.tau2 * percent, 1 + fit.tau2 / typical_variance
    if fixed and df:
        i2, h2 = 100 * (qe - df) / qe if qe > df else 0.0, qe / df
    between = fit.between if nested and fit.rows.studies > 1 else np.nan
    within = fit.within if nested else np.nan
    qe_p = special.chdtrc(df, qe) if df else np.nan
    values = fit.tau2, between, within, i2, between * percent, within * percent, h2, qe, qe_p
    return Heterogeneity(*map(float, values))


def _free(basis: Floats) -> Floats:
    """One minus each row's leverage."""
    return 1 - np.einsum("pk,pk->k", basis, basis)


def tau2_standard_error(fit: Fit) -> float:
    """For independent effects: from the information, or the variance of the quadratic form."""
    v, df, method = fit.rows.v, fit.residual_df, fit.settings.method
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


def tau2_interval(fit: Fit) -> tuple[float, float]:
    """The Q-profile interval; for nested effects, the profile likelihood's of the total."""
    if fit.settings.method == "FE" or fit.rows.studies == 1:
        return np.nan, np.nan
    if fit.rows.dependent:
        return _profile_interval(fit)
    targets = special.chdtri(fit.residual_df, [ALPHA / 2, 1 - ALPHA / 2])
    low, high = (fit_one(fit.y, fit.rows.v, fit.x, "PM", target)[0] for target in targets)
    return low, high


def _profile_interval(fit: Fit) -> tuple[float, float]:
    from scipy.optimize import brentq  # slow to import, and only nested effects need it

    likelihood = fit.likelihood()
    least = likelihood.deviance(fit.between, fit.within)[0]

    def shortfall(total: float) -> float:
        """On the scale of a z value, which is nearly linear."""
        tried: dict[float, tuple[float, float, float]] = {}

        def slope(share: float) -> float:
            if share not in tried:
                tried[share] = likelihood.deviance(total * share, total * (1 - share))
            return tried[share][1] - tried[share][2]

        middle = fit.between / fit.tau2 if 0 < fit.between < fit.tau2 else 0.5
        for low, high in ((0.0, middle), (middle, 1.0)):
            if (slope(low) < 0) & (slope(high) > 0):
                brentq(slope, low, high, xtol=1e-6, disp=False)
        rise = min(deviance for deviance, _, _ in tried.values()) - least
        return np.sqrt(max(rise, 0)) + special.ndtri(ALPHA / 2)

    def root(low: float, high: float) -> float:
        return brentq(shortfall, low, high, xtol=1e-12 * high, rtol=1e-7, disp=False)

    stride = (fit.tau2 + np.median(fit.rows.v)) * 4 / np.sqrt(fit.rows.studies)
    near = max(fit.tau2 - stride, 0.0)
    low = root(near, fit.tau2) if shortfall(near) > 0 else 0.0
    if low == 0 < near and shortfall(0) > 0:
        low = root(0, near)
    near = fit.tau2
    for far in fit.tau2 + stride * 4.0 ** np.arange(20):
        if shortfall(far) > 0:
            return low, root(near, far)
        near = far
    return low, np.inf


def fit_statistics(fit: Fit) -> list[float]:
    """Log-likelihood, deviance, AIC, AICc and BIC."""
    rows, method, p = fit.rows, fit.settings.method, len(fit.x)
    restricted = method == "REML"
    n = fit.residual_df if restricted else len(rows.y)
    if rows.dependent:
        twice = fit.likelihood().deviance(fit.between, fit.within)[0]
    else:
        twice = np.log(rows.v + fit.tau2).sum() + fit.factor[-1, -1] ** 2
        twice += 2 * np.log(fit.factor.diagonal()[:-1]).sum() if restricted else 0
    if restricted:
        twice -= 2 * np.log(orthonormal_basis(fit.x)[1].diagonal()).sum()
    deviance = twice + n * _LOG_TWO_PI if restricted else twice - _saturated(fit)
    twice += n * _LOG_TWO_PI
    parameters = p + (0 if method == "FE" else 1 + rows.dependent)
    padded = max(n, parameters + 2)
    penalties = 2, 2 * padded / (padded - parameters - 1), np.log(n) if n else np.nan
    criteria = [twice + parameters * penalty for penalty in penalties]
    return [float(value) for value in (-twice / 2, deviance, *criteria)]


def _saturated(fit: Fit) -> float:
    """The log-determinant of the sampling covariance."""
    rho, sizes = fit.settings.rho, np.diff(fit.rows.starts)
    shared = (sizes - 1) * np.log1p(-rho) + np.log1p((sizes - 1) * rho)
    return np.log(fit.rows.v).sum() + shared.sum()


def unmoderated_tau2(rows: Rows, settings: BaselineSettings) -> float:
    return Fit(rows, None, settings.model_copy(update={"test": "z"})).tau2


def explained_percent(fit: Fit, total: float) -> float:
    """R2: how much the moderators remove of `total`, the unmoderated tau2 of the same rows."""
    if fit.settings.method == "FE":
        return np.nan
    return max(0.0, 100 * (1 - fit.tau2 / total)) if total > 0 else 0.0
