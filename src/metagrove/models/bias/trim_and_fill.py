"""Duval and Tweedie's trim-and-fill, with the L0 estimator."""

from dataclasses import replace
from typing import Any

import numpy as np

from metagrove.models.bias.funnel import Funnel, require_spread
from metagrove.models.estimators import fit_one
from metagrove.models.fit import Fit
from metagrove.models.model import NotFitted
from metagrove.models.rows import Rows
from metagrove.models.studies import study_means
from metagrove.table import Floats

_MAX_TRIMS = 100


def trim_and_fill(funnel: Funnel) -> dict[str, Any]:
    """Dependent effects are first averaged, so it need not start from the baseline's estimate."""
    if funnel.sparse:
        raise NotFitted(
            "Trim-and-fill is left out: the funnel of sparse counts is lopsided without any bias."
        )
    choice = funnel.choice
    method = {"MH": "FE", "GLMM": "ML"}.get(choice.settings.method or "", choice.settings.method)
    settings = choice.settings.model_copy(update={"method": method})
    assert method is not None
    rows = funnel.rows if choice.of_counts else funnel.pooled.rows
    y, v = study_means(rows, settings.rho, 0, 0)
    if rows.clustered:
        firsts = rows.starts[:-1]
        by_cluster = replace(_apart(y, v), study=np.searchsorted(rows.unit_starts, firsts, "right"))
        y, v = study_means(by_cluster, 0, 0, 0)
    require_spread(np.sqrt(v), "Trim-and-fill")
    slope = Fit(_apart(y, v), np.vstack([np.ones_like(v), np.sqrt(v)]), settings).estimate[1]
    sign = -1 if slope < 0 else 1
    order = np.lexsort([v, sign * y])
    filled, centre = _trim(sign * y[order], v[order], method)
    mirrored = order[len(y) - filled :]
    new_y, new_v = 2 * sign * centre - y[mirrored], v[mirrored]
    fit = Fit(_apart(np.append(y, new_y), np.append(v, new_v)), None, settings)
    scale = choice.measure.scale
    impossible = not choice.measure.back_words and (scale.back(new_y) != new_y).any()
    if impossible and not funnel.as_first_release:
        raise NotFitted("Trim-and-fill is left out: it would impute impossible effects.")
    side = "right" if sign < 0 else "left"
    imputed = f"{filled} {'study' if filled == 1 else 'studies'} imputed on the {side}"
    return {
        **funnel.summary(Fit(_apart(y, v), None, settings), ("start", "start_low", "start_high")),
        **funnel.summary(fit, ("estimate", "ci_low", "ci_high")),
        "se": fit.errors(np.ones((1, 1))).se[0],
        "tau2": fit.tau2,
        "side": side,
        "filled": filled,
        "aggregated": rows.dependent,
        "points": [{"yi": yi, "vi": vi} for yi, vi in zip(new_y, new_v, strict=True)],
        "detail": imputed if filled else "No study imputed",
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
