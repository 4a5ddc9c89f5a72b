"""The pooled estimate without each study, and the measures of Viechtbauer and Cheung (2010)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from metagrove.models.fit import Fit, NotFitted, Rows
from metagrove.models.heterogeneity import heterogeneity
from metagrove.table import Floats, Integers

# Each refit costs time in proportion to the rows, so large reviews refit fewer studies.
MOST_REFITS = 1000
_FEWEST_REFITS = 10
_ROWS_REFITTED = {"independent": 2_000_000, "dependent": 300_000}


def study_means(rows: Rows, rho: float, between: float, within: float) -> tuple[Floats, Floats]:
    """Each study's generalised least-squares mean, and its variance."""
    if not rows.dependent:
        return rows.y, rows.v + between + within
    inverse, sd = 1 / ((1 - rho) * rows.v + within), np.sqrt(rows.v)

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values, rows.starts[:-1])

    shared = rho * total(inverse * sd) / (1 + rho * total(inverse * rows.v))
    weights = inverse * (1 - sd * np.repeat(shared, np.diff(rows.starts)))
    return total(weights * rows.y) / total(weights), 1 / total(weights) + between


def leave_one_out(fit: Fit, names: Sequence[Any]) -> dict[str, Any]:
    """`fit` is the pooled model, and `names` are those of the studies by their codes."""
    rows = fit.rows
    result: dict[str, Any] = {"studies": rows.studies, "refitted": 0, "message": None, "rows": []}
    if rows.studies < 3:
        return {**result, "message": "Leaving a study out needs at least 3 studies."}
    means, variances = study_means(rows, fit.settings.rho, fit.between, fit.within)
    shares = 1 / variances / (1 / variances).sum()
    budget = _ROWS_REFITTED["dependent" if rows.dependent else "independent"] // len(rows.y)
    count = min(rows.studies, MOST_REFITS, max(budget, _FEWEST_REFITS))
    notes = []
    if count < rows.studies:
        notes.append(
            f"The {count} of {rows.studies} studies with the largest one-step influence or "
            "standardised residual were refitted."
        )
    for at in _most_influential(means - fit.estimate[0], variances, shares)[:count]:
        name = names[rows.study[rows.starts[at]]]
        try:
            result["rows"].append({"study": name, **_without(fit, at, shares[at])})
        except NotFitted as error:
            notes.append(f"Without {name}: {error}")
    result["rows"].sort(key=lambda row: _natural(row["study"]))
    return {**result, "refitted": len(result["rows"]), "message": " ".join(notes) or None}


def _natural(name: Any) -> tuple[int, str]:
    """Numbered studies in numerical order, then the others by name."""
    text = str(name)
    return (len(text) if text.isdigit() else 1 << 30), text


def _most_influential(residuals: Floats, variances: Floats, shares: Floats) -> Integers:
    """Studies that pull the estimate and studies that raise tau2, in turn."""
    kept = np.maximum(1 - shares, 1e-16)
    scores = np.abs([residuals * shares / kept, residuals / np.sqrt(variances * kept)])
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    return np.argsort(ranks.min(axis=0), kind="stable")


def _without(fit: Fit, at: int, share: float) -> dict[str, Any]:
    rows = fit.rows
    rest = Fit(rows.where(rows.study != rows.study[rows.starts[at]]), None, fit.settings)
    pooled, spread = rest.coefficients(), heterogeneity(rest)
    means, variances = study_means(rows, fit.settings.rho, rest.between, rest.within)
    before, after = (model.se_model[0] ** 2 * model.scale for model in (fit, rest))
    shift = fit.estimate[0] - rest.estimate[0]
    dffits = shift / np.sqrt(rest.scale * share * variances[at])
    dfbetas = shift * np.sqrt((1 / variances).sum() / rest.scale)
    cooks_distance = shift**2 / before
    return {
        "k": len(rows.y) - len(rest.y),
        **{name: pooled[name][0] for name in ("estimate", "se", "ci_low", "ci_high")},
        "tau2": rest.tau2,
        "qe": spread.qe,
        "i2": spread.i2,
        "weight": 100 * share,
        "residual": (means[at] - rest.estimate[0]) / np.sqrt(rest.scale * variances[at] + after),
        "dffits": dffits,
        "cooks_distance": cooks_distance,
        "covariance_ratio": after / before,
        "influential": bool(
            abs(dffits) > 3 / np.sqrt(rows.studies - 1)
            or special.chdtr(1, cooks_distance) > 0.5
            or share > 3 / rows.studies
            or abs(dfbetas) > 1
        ),
    }
