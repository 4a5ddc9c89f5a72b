"""Do small studies report other effects than large ones? Egger's test and trim-and-fill."""

from typing import Any

import numpy as np

from metagrove.models.estimators import fit_one
from metagrove.models.fit import Fit, NotFitted, Rows
from metagrove.models.influence import study_means
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import Floats

STANDARDISED = ("SMD", "SMDH")
_FEWEST_STUDIES = 3
_ADVISED_STUDIES = 10
_MAX_TRIMS = 100


def size_predictor(rows: Rows, n1: Floats, n2: Floats) -> Floats:
    """An SMD's standard error without the part that grows with the SMD itself.

    That part fakes asymmetry (Pustejovsky and Rodgers 2019). Unknown groups are taken as equal.
    """
    n1, n2 = n1[rows.index], n2[rows.index]
    known = (n1 > 0) & (n2 > 0)
    variance = rows.v / (1 + rows.y**2 / 8)
    variance[known] = 1 / n1[known] + 1 / n2[known]
    return np.sqrt(variance)


def egger(rows: Rows, sizes: Floats | None, settings: BaselineSettings) -> dict[str, Any]:
    """The baseline's model, regressed on `sizes` or else on the standard error."""
    predictor = np.sqrt(rows.v) if sizes is None else sizes
    result: dict[str, Any] = {
        "predictor": "standard error" if sizes is None else "sample size",
        **dict.fromkeys(("test", "slope", "se", "statistic", "df", "p")),
        **dict.fromkeys(("limit", "limit_low", "limit_high")),
    }
    try:
        fit = _asymmetry(rows, predictor, settings, "Egger's test")
    except NotFitted as error:
        return {**result, "message": str(error)}
    table = fit.coefficients()
    few = f"With fewer than {_ADVISED_STUDIES} studies the test has little power."
    return {
        **result,
        "test": fit.test,
        "slope": table["estimate"][1],
        **{name: table[name][1] for name in ("se", "statistic", "df", "p")},
        "limit": table["estimate"][0],
        "limit_low": table["ci_low"][0],
        "limit_high": table["ci_high"][0],
        "message": fit.message or (few if rows.studies < _ADVISED_STUDIES else None),
    }


def _asymmetry(rows: Rows, predictor: Floats, settings: BaselineSettings, name: str) -> Fit:
    if rows.studies < _FEWEST_STUDIES:
        raise NotFitted(f"{name} needs at least {_FEWEST_STUDIES} studies.")
    if np.ptp(predictor) <= 1e-8 * predictor.max():
        raise NotFitted(f"{name} needs studies that differ in precision.")
    return Fit(rows, np.vstack([np.ones_like(predictor), predictor]), settings)


def trim_and_fill(rows: Rows, settings: BaselineSettings) -> dict[str, Any]:
    """Duval and Tweedie's L0 estimator. Nested effects are first averaged within studies."""
    result: dict[str, Any] = {
        **dict.fromkeys(("side", "filled", "estimate", "se", "ci_low", "ci_high", "tau2")),
        "aggregated": rows.dependent,
        "points": [],
    }
    y, v = study_means(rows, settings.rho, 0, 0)
    try:
        slope = _asymmetry(_apart(y, v), np.sqrt(v), settings, "Trim-and-fill").estimate[1]
        sign = -1 if slope < 0 else 1
        order = np.lexsort([v, sign * y])
        filled, centre = _trim(sign * y[order], v[order], settings.method)
        mirrored = order[len(y) - filled :]
        new_y, new_v = 2 * sign * centre - y[mirrored], v[mirrored]
        fit = Fit(_apart(np.append(y, new_y), np.append(v, new_v)), None, settings)
    except NotFitted as error:
        return {**result, "message": str(error)}
    table = fit.coefficients()
    return {
        **result,
        "side": "right" if sign < 0 else "left",
        "filled": filled,
        **{name: table[name][0] for name in ("estimate", "se", "ci_low", "ci_high")},
        "tau2": fit.tau2,
        "points": [{"yi": yi, "vi": vi} for yi, vi in zip(new_y, new_v, strict=True)],
        "message": fit.message,
    }


def _apart(y: Floats, v: Floats) -> Rows:
    return Rows(y, v, np.arange(len(y)), np.arange(len(y)))


def _trim(y: Floats, v: Floats, method: str) -> tuple[int, float]:
    """How many of the ascending effects lack a mirror image, and the centre of the others."""
    k, filled = len(y), 0
    if y[0] == y[-1]:
        return 0, y[0]
    for _ in range(_MAX_TRIMS):
        kept = k - filled
        factor = fit_one(y[:kept], v[:kept], np.ones((1, kept)), method)[1]
        centre = factor[0, 1] / factor[0, 0]
        ranks = np.argsort(np.argsort(np.abs(y - centre), kind="stable")) + 1
        estimate = (4 * ranks[y > centre].sum() - k * (k + 1)) / (2 * k - 1)
        previous, filled = filled, min(max(0, round(estimate)), k - 1)
        if filled == previous:
            return filled, centre
    raise NotFitted(f"Trim-and-fill did not settle on a number of studies in {_MAX_TRIMS} rounds.")
