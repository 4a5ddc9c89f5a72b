"""The pooled estimate without each study, and the measures of Viechtbauer and Cheung (2010)."""

from typing import Any

import numpy as np
from scipy import special

from metagrove.models.fit import prepare_robust
from metagrove.models.fitter import Fitter, entry
from metagrove.models.model import Model, NotFitted
from metagrove.models.studies import study_means
from metagrove.table import Floats, Integers
from metagrove.text import natural_key

# Each refit costs time in proportion to the rows, so large reviews refit fewer studies.
MOST_REFITS = 1000
_FEWEST_REFITS = 10
_ROWS_REFITTED = {"independent": 2_000_000, "dependent": 300_000}
_ROWS_AT_ONCE = 20_000


def leave_one_out(fitter: Fitter) -> tuple[list[dict[str, Any]], str | None]:
    """A row for each study that was left out, and why any other was not."""
    fit, rows, found = fitter.pooled, fitter.rows, []
    if rows.studies < 3:
        return [], "Leaving a study out needs at least 3 studies."
    means, variances = _study_effects(fitter, fit)
    shares, weights = 1 / variances / (1 / variances).sum(), fit.weights()
    if weights is not None:
        shares = np.add.reduceat(weights, rows.starts[:-1])
    budget = _ROWS_REFITTED["dependent" if rows.dependent else "independent"] / fit.refit_cost
    count = min(rows.studies, MOST_REFITS, max(int(budget // len(rows.y)), _FEWEST_REFITS))
    notes = []
    if count < rows.studies:
        notes.append(
            f"The {count} of {rows.studies} studies with the largest one-step influence or "
            "standardised residual were refitted."
        )
    chosen = _most_influential(means - fit.estimate[0], variances, shares)[:count]
    studies = rows.study[rows.starts[:-1]]
    names = {at: fitter.table.study_names[studies[at]] for at in chosen.tolist()}
    for batch in np.array_split(chosen, 1 + count * len(rows.y) // _ROWS_AT_ONCE):
        refits = {}
        for at in batch.tolist():
            try:
                refits[at] = fitter.choice.fit(rows.where(rows.study != studies[at]))
            except NotFitted as error:
                notes.append(f"Without {names[at]}: {error}")
        prepare_robust(refits.values())
        for at, rest in refits.items():
            found.append({"study": names[at], **_without(fitter, rest, at, shares[at])})
    return sorted(found, key=lambda row: natural_key(row["study"])), " ".join(notes) or None


def _study_effects(fitter: Fitter, model: Model) -> tuple[Floats, Floats]:
    """All studies' means, and their variances under those that `model` estimated."""
    between = model.between + model.cluster
    return study_means(fitter.pooled.rows, fitter.settings.rho, between, model.within)


def _most_influential(residuals: Floats, variances: Floats, shares: Floats) -> Integers:
    """Studies that pull the estimate and studies that raise tau2, in turn."""
    kept = np.maximum(1 - shares, 1e-16)
    scores = np.abs([residuals * shares / kept, residuals / np.sqrt(variances * kept)])
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    return np.argsort(ranks.min(axis=0), kind="stable")


def _without(fitter: Fitter, rest: Model, at: int, share: float) -> dict[str, Any]:
    fit, rows, spread = fitter.pooled, fitter.rows, rest.heterogeneity()
    means, variances = _study_effects(fitter, rest)
    before, after = (model.covariance[0, 0] * model.scale for model in (fit, rest))
    shift = fit.estimate[0] - rest.estimate[0]
    dffits = shift / np.sqrt(rest.scale * abs(share) * variances[at]) if share else np.nan
    dfbetas = shift * np.sqrt((1 / variances).sum() / rest.scale)
    cooks_distance = shift**2 / before
    return {
        "k": len(rows.y) - len(rest.rows.y),
        **entry(fitter.means(rest), 0, ("estimate", "se", "ci_low", "ci_high")),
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
