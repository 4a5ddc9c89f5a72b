"""A review's whole baseline, and the pooled estimate alone."""

from typing import Any, Literal

import numpy as np

from metagrove.effects.pooled import weightless
from metagrove.errors import InputError
from metagrove.models.bias import not_examined, small_study
from metagrove.models.checking import check_baseline
from metagrove.models.choice import Choice, choose
from metagrove.models.design import model_terms
from metagrove.models.fitter import Fitter, entry
from metagrove.models.influence import leave_one_out
from metagrove.models.model import NotFitted
from metagrove.models.moderators import coefficients_of, moderator_tests
from metagrove.models.regression import MetaRegression
from metagrove.models.studies import study_means
from metagrove.models.subgroups import curves_of, levels_of
from metagrove.plan.baseline import (
    COMMON_METHODS,
    FEW_STUDIES,
    BaselineSettings,
    RegressionSettings,
)
from metagrove.results.baseline import (
    Baseline,
    Estimate,
    FitStatistics,
    Influence,
    LeftOut,
    ModeratorTest,
    Pooled,
    Reference,
    Regression,
    StudyMean,
)
from metagrove.table import EffectTable

Variance = Literal["own", "pooled"] | None


def pool(table: EffectTable, settings: BaselineSettings, variance: Variance = None) -> Estimate:
    """Quickly, and with a message in place of an estimate that these data cannot give."""
    try:
        check_baseline(table, settings, pooled_only=True)
        return _estimate(table, choose(table, settings, variance))
    except InputError as error:
        return Estimate(**_not_estimable(table, error))


def _estimate(table: EffectTable, choice: Choice) -> Estimate:
    try:
        fitter = Fitter(table, choice)
        model = fitter.pooled
    except NotFitted as error:
        return Estimate(**_not_estimable(table, error))
    return Estimate(
        **entry(fitter.means(model), 0, Estimate.model_fields),
        method=model.method,
        test=model.test,
        k=len(model.rows.y),
        studies=model.rows.studies,
        tau2=model.tau2,
        i2=model.heterogeneity().i2,
        message=model.message,
        model=choice.model_name,
        pooled_variances=choice.pooled_variances,
    )


def _not_estimable(table: EffectTable, error: InputError) -> dict[str, Any]:
    return {"k": len(table.y), "studies": len(table.study_names), "message": str(error)}


def run_baseline(
    table: EffectTable, settings: BaselineSettings, variance: Variance = None
) -> Baseline:
    """A part that these data cannot give carries a message, so that the rest of the review runs."""
    check_baseline(table, settings, pooled_only=True)
    try:
        fitter = Fitter(table, choose(table, settings, variance))
        pooled = MetaRegression(fitter, RegressionSettings(moderators=[])).pooled_result()
    except NotFitted as error:
        return _nothing(table, settings, error)
    by_level = [levels_of(fitter, m) for m in table.moderators if m.kind != "numeric"]
    return Baseline(
        pooled=pooled.model_copy(update=_beside(fitter)),
        regression=_regression(fitter, settings),
        influence=_influence(fitter),
        small_study=small_study(fitter.choice, fitter.pooled),
        models={name: _regression(fitter, terms) for name, terms in settings.models.items()},
        levels=[level for levels, _ in by_level for level in levels],
        level_tests=[test for _, test in by_level],
        curves=[c for m in table.moderators if m.kind == "numeric" for c in curves_of(fitter, m)],
        weights=fitter.weights(),
        study_means=_study_means(fitter),
    )


def _nothing(table: EffectTable, settings: BaselineSettings, error: NotFitted) -> Baseline:
    message, level = str(error), settings.level
    return Baseline(
        pooled=Pooled(
            **_not_estimable(table, error), level=level, weightless=int(weightless(table).sum())
        ),
        regression=Regression(message=message, level=level),
        influence=Influence(studies=len(table.study_names), refitted=0, message=message),
        small_study=not_examined(message),
        models={name: Regression(message=message, level=level) for name in settings.models},
    )


def _beside(fitter: Fitter) -> dict[str, Any]:
    """What the rule decided, and the results that a reader should see next to the pooled one."""
    table, choice = fitter.table, fitter.choice
    few = 1 < fitter.rows.units < FEW_STUDIES and fitter.pooled.method not in COMMON_METHODS
    return {
        "model": choice.model_name,
        "pooled_variances": choice.pooled_variances,
        "reason": choice.reason,
        "weightless": len(table.y) - len(fitter.rows.y),
        "usual": choice.usual and _estimate(table, choice.usual),
        "common": _estimate(table, choice.common()) if few else None,
    }


def _influence(fitter: Fitter) -> Influence:
    found, message = leave_one_out(fitter)
    rows = [LeftOut.model_validate(row | {"study": str(row["study"])}) for row in found]
    return Influence(studies=fitter.rows.studies, refitted=len(rows), message=message, rows=rows)


def _study_means(fitter: Fitter) -> list[StudyMean]:
    """Of the effects as they are shown, in the table's order."""
    rows, names = fitter.rows, fitter.table.study_names
    if not rows.repeated:
        return []
    means = study_means(rows, fitter.settings.rho, 0, fitter.pooled.within)
    studies = zip(rows.study[rows.starts[:-1]], np.diff(rows.starts), *means, strict=True)
    return [StudyMean(study=str(names[at]), k=k, yi=y, vi=v) for at, k, y, v in sorted(studies)]


def _regression(fitter: Fitter, terms: RegressionSettings) -> Regression:
    level = fitter.settings.level
    terms = terms.model_copy(update={"reference": fitter.settings.reference | terms.reference})
    if not model_terms(fitter.table, terms):
        return Regression(message="The plan gives the regression no moderators.", level=level)
    try:
        model = MetaRegression(fitter, terms)
    except NotFitted as error:
        alone = [ModeratorTest(**test) for test in moderator_tests(fitter, terms, None)]
        return Regression(message=str(error), level=level, tests=alone)
    return Regression(
        **model.attributes(*FitStatistics.model_fields),
        **model.attributes("qm", "qm_df", "qm_df2", "qm_p", "r2", "dropped"),
        reference=[Reference(moderator=name, level=at) for name, at in model.reference.items()],
        coefficients=coefficients_of(fitter, model.fitted),
        tests=[ModeratorTest(**test) for test in moderator_tests(fitter, terms, model.fitted)],
    )
