"""Effects regressed on how small their studies are: the tests of asymmetry, and PET-PEESE."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from metagrove.models.bias.funnel import Funnel, require_spread
from metagrove.models.counts.tables import Tables
from metagrove.models.fit import Fit
from metagrove.models.model import Model, NotFitted
from metagrove.plan.pooling_rule import FEWEST_STUDIES
from metagrove.results.bias import Egger
from metagrove.table import Floats

_PET_LEVEL = 0.05  # one-sided


def asymmetry_test(funnel: Funnel) -> Egger:
    named: dict[str, Any] = {"predictor": funnel.predictor}
    peters = funnel.choice.measure.small_study == "Peters"
    if peters and funnel.predictor == "sample size":
        named["name"] = "Peters’ test"
    try:
        funnel.require_studies()
        small = funnel.smallness
        peters = peters and small.predictor == "sample size"
        named = {"predictor": small.predictor, "name": "Peters’ test" if peters else "Egger’s test"}
        require_spread(small.values, named["name"])
        model = _peters(funnel) if peters else None
        named["model"] = "weighted least squares" if model else "the baseline’s own model"
        model = model or _regress(funnel, small.values ** (1 + peters))
    except NotFitted as error:
        return Egger(**named, message=str(error))
    slope, notes = model.coefficients(np.eye(2)[1:]), [small.note, model.message]
    if funnel.rows.studies < FEWEST_STUDIES:
        notes.append(f"With fewer than {FEWEST_STUDIES} studies the test has little power.")
    if funnel.as_first_release or not _extrapolation(funnel, model):
        named |= funnel.summary(model, ("limit", "limit_low", "limit_high"))
    return Egger(
        **named,
        test=model.test,
        slope=slope["estimate"][0],
        **{name: slope[name][0] for name in ("se", "statistic", "df", "p")},
        message=" ".join(filter(None, notes)) or None,
    )


def _peters(funnel: Funnel) -> Model | None:
    """Peters' own weights, which come from the margins. They suit independent, ample counts."""
    _, rows, values, _ = funnel.smallness
    counts = funnel.table.counts
    if counts is None or rows.dependent or funnel.sound.departed or funnel.sparse:
        return None
    a, b, c, d = Tables.of(counts, rows).cells
    variances = 1 / (a + c) + (1 / (b + d) if funnel.choice.measure.counts == "table" else 0)
    if np.isnan(variances).any():
        return None
    settings = funnel.choice.settings.model_copy(update={"method": "FE", "test": "knha"})
    return Fit(replace(rows, v=variances), _line(values**2), settings)


def _line(predictor: Floats) -> Floats:
    return np.vstack([np.ones_like(predictor), predictor])


def _regress(funnel: Funnel, predictor: Floats) -> Model:
    return funnel.sound.fit(funnel.smallness.rows, _line(predictor))


def _extrapolation(funnel: Funnel, model: Model) -> str | None:
    """Why the line's value at an infinitely large study is no estimate, if it is not."""
    predictor, effects = model.x[1], funnel.smallness.rows.y
    if predictor.min() > np.ptp(predictor):
        return "the studies are too alike in size to say what a far larger one would find"
    if not effects.min() <= model.estimate[0] <= effects.max():
        return "its line ends beyond every observed effect"
    return None


def pet_peese(funnel: Funnel) -> dict[str, Any]:
    """PET's intercept, unless that shows an effect; then PEESE's (Stanley and Doucouliagos)."""
    if not funnel.choice.measure.signed:
        raise NotFitted("PET-PEESE needs a measure on which 0 means no effect.")
    small = funnel.smallness
    require_spread(small.values, "PET-PEESE")
    start, model = funnel.sound.fit(small.rows), _regress(funnel, small.values)
    pet = model.coefficients(np.eye(1, 2))
    towards = -1 if start.estimate[0] < 0 else 1
    p = special.stdtr(pet["df"][0], -towards * pet["statistic"][0])
    used = "PEESE" if p < _PET_LEVEL else "PET"
    if used == "PEESE":
        model = _regress(funnel, small.values**2)
    found = {"used": used, **funnel.summary(start, ("start", "start_low", "start_high"))}
    if why := _extrapolation(funnel, model):
        return {**found, "message": f"PET-PEESE gives no estimate, because {why}."}
    detail = (
        "PEESE, since PET shows an effect"
        if used == "PEESE"
        else "PET, which shows no clear effect"
    )
    return {
        **found,
        **funnel.summary(model, ("estimate", "ci_low", "ci_high")),
        "se": model.errors(np.eye(1, 2)).se[0],
        "tau2": model.tau2,
        "pet_p": p,
        "detail": detail,
        "message": " ".join(filter(None, [small.note, model.message])) or None,
    }
