"""The three-parameter selection model: significant results are published more readily."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from metagrove.models.bias.funnel import Funnel
from metagrove.models.bias.step_likelihood import Point, StepLikelihood
from metagrove.models.estimators import fit_one
from metagrove.models.model import NotFitted, critical_value
from metagrove.models.rows import Rows
from metagrove.plan.pooling_rule import SELECTION_STEP
from metagrove.table import Floats


def selection_model(funnel: Funnel) -> dict[str, Any]:
    """The favoured results are those on the side of the pooled estimate."""
    if not funnel.choice.measure.signed:
        raise NotFitted("The selection model needs a measure on which 0 means no effect.")
    if funnel.sparse:
        raise NotFitted("The selection model is left out: it needs effects that are nearly normal.")
    rows = funnel.rows if funnel.choice.of_counts else funnel.pooled.rows
    sign = -1 if funnel.pooled.estimate[0] < 0 else 1
    return fit_selection(rows, sign, funnel.choice.settings.alpha)


def fit_selection(rows: Rows, sign: int, alpha: float) -> dict[str, Any]:
    """Dependent rows enter the likelihood as if independent, and get a cluster-robust variance."""
    unit = np.sqrt(np.median(rows.v))
    y, v = sign * rows.y / unit, rows.v / unit**2
    likelihood = StepLikelihood(y, v, -special.ndtri(SELECTION_STEP) * np.sqrt(v))
    significant = int((y > likelihood.cut).sum())
    favoured = "positive" if sign > 0 else "negative"
    if significant in (0, len(y)):
        raise NotFitted(
            "The selection model needs both kinds of result, and "
            f"{'every' if significant else 'no'} effect is significantly {favoured}."
        )
    tau2, factor = fit_one(y, v, np.ones((1, len(y))), "ML")
    plain = likelihood.at(np.array([factor[0, 1] / factor[0, 0], tau2, 0.0]))
    peak = likelihood.climb(plain.parameters)
    if peak is None or peak.parameters[1] == 0:
        # A peak on the boundary may hide a higher one, where strong selection masks the spread.
        other = likelihood.climb(np.array([plain.parameters[0] / 2, y.var() + 0.1, -1.0]))
        peak = max(filter(None, [peak, other]), key=lambda point: point.value, default=None)
    if peak is None:
        raise NotFitted("The selection model has no maximum for these effects.")
    (mean, tau2, log_ratio), df = peak.parameters, rows.units - 1 if rows.dependent else np.inf
    se, _, log_ratio_se = _errors(peak, rows, np.array([True, tau2 > 0, True]))
    start_se = _errors(plain, rows, np.array([True, False, False]))[0]
    statistic = (
        (log_ratio / log_ratio_se) ** 2 if rows.dependent else 2 * (peak.value - plain.value)
    )
    found = {
        "favoured": favoured,
        "significant": significant,
        "ratio": np.exp(log_ratio),
        "ratio_se": np.exp(log_ratio) * log_ratio_se,
        "test": "robust Wald" if rows.dependent else "likelihood ratio",
        "statistic": max(statistic, 0.0),
        "p": 2 * special.stdtr(df, -np.sqrt(max(statistic, 0.0))),
    }
    critical = critical_value(df, alpha) * np.array([0, -1, 1])
    start = unit * (sign * plain.parameters[0] + critical * start_se)
    found |= dict(zip(("start", "start_low", "start_high"), start, strict=True))
    if not y.min() <= mean <= y.max():
        why = "its mean lies beyond every observed effect"
        return {**found, "message": f"The selection model gives no estimate, because {why}."}
    adjusted = unit * (sign * mean + critical * se)
    return {
        **found,
        **dict(zip(("estimate", "ci_low", "ci_high"), adjusted, strict=True)),
        "se": unit * se,
        "tau2": unit**2 * tau2,
        "detail": f"Results that are not significantly {favoured} are {np.exp(log_ratio):.2g} "
        "times as likely to be published as the rest",
    }


def _errors(point: Point, rows: Rows, free: NDArray[np.bool_]) -> Floats:
    """The standard errors of the parameters, 0 for those that are not `free`."""
    errors, covariance = np.zeros(3), np.linalg.pinv(-point.hessian[free][:, free], hermitian=True)
    variances = covariance.diagonal()
    if rows.dependent:
        moves = covariance @ np.add.reduceat(point.scores[free], rows.unit_starts[:-1], axis=1)
        robust = (moves**2).sum(axis=1) * rows.units / (rows.units - free.sum())
        variances = np.maximum(variances, robust)
    errors[free] = np.sqrt(variances)
    return errors
