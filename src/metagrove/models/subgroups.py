"""The pooled effect at each level of a moderator, and along a numeric one."""

from typing import Any

import numpy as np
from scipy import special

from metagrove.models.design import MAX_COEFFICIENTS
from metagrove.models.fit import prepare_robust
from metagrove.models.fitter import Fitted, Fitter, entry
from metagrove.models.model import JointTest, Model, NotFitted
from metagrove.models.moderators import caveat, coefficients_of, sentences
from metagrove.models.rows import Rows
from metagrove.results.baseline import Curve, CurvePoint, Level, LevelTest
from metagrove.table import Floats, Moderator

_CURVE_POINTS = 41
_BORROWED = "One study cannot show its own tau2, so it takes the common one."


def levels_of(fitter: Fitter, moderator: Moderator) -> tuple[list[Level], LevelTest]:
    """Each level that occurs, and the test that they do not differ."""
    name, values = moderator.name, moderator.values[fitter.rows.index]
    present = np.unique(values[~np.isnan(values)])
    if len(present) > MAX_COEFFICIENTS:
        message = f"{name} has more than {MAX_COEFFICIENTS} levels. Merge some to compare them."
        return [], LevelTest(moderator=name, message=message)
    parts = [fitter.rows.where(values == at) for at in present]
    notes: list[str | None] = []
    common = None
    try:
        common = fitter.regression([(moderator,)], fitter.settings.reference)
    except NotFitted as error:
        if fitter.settings.method != "MH" or len(parts) < 2:  # MH compares only separate fits
            notes.append(str(error))
    separate = common is None or fitter.settings.subgroup_tau2 == "separate"

    own = [_own_model(fitter, part) for part in parts]
    if separate:
        prepare_robust(model for model in own if not isinstance(model, str))
    shared = {} if common is None else _at(fitter, common, moderator, present)
    levels = []
    for at, (part, model) in enumerate(zip(parts, own, strict=True)):
        found = {} if isinstance(model, str) else _spread(model)
        if common is not None and (not separate or part.units == 1 or part.clusters == 1):
            found |= {**entry(shared, at, Level.model_fields), "tau2": common.model.tau2}
            found["message"] = _BORROWED if separate else None
        elif isinstance(model, str):
            found["message"] = model
        else:
            found |= {**entry(fitter.means(model), 0, Level.model_fields), "message": model.message}
        if np.isnan(found.get("estimate", 0)) and isinstance(model, str):
            found["message"] = model
        label = moderator.levels[int(present[at])]
        levels.append(
            Level(moderator=name, level=label, k=len(part.y), studies=part.studies, **found)
        )

    test, df = JointTest(), len(parts) - 1
    known = fitter.rows.where(~np.isnan(values))
    if separate and _are_independent(known, values[~np.isnan(values)]) and df > 0:
        usable = [level for level in levels if level.se]
        # Without a tau2 for it, a lone study's interval says nothing of its level.
        if common is None and fitter.settings.method not in ("FE", "MH"):
            usable = [level for level in usable if level.studies > 1]
        test, df = _welch(usable), len(usable) - 1
    elif common is not None:
        test = common.model.joint_test(common.matrix.contrasts(name))
        notes.append(caveat(common.model, test, name))
        if separate:
            notes.append("The levels share studies or clusters, so the test has a common tau2.")
    return levels, LevelTest(
        moderator=name,
        subgroup_tau2="separate" if separate else "common",
        k=len(known.y),
        df=df if df > 0 else None,
        message=sentences(notes),
        **test._asdict(),
    )


def _own_model(fitter: Fitter, rows: Rows) -> Model | str:
    try:
        return fitter.choice.fit(rows)
    except NotFitted as error:
        return str(error)


def _spread(model: Model) -> dict[str, Any]:
    spread, df = model.heterogeneity(), len(model.rows.y) - 1
    return {"tau2": spread.tau2, "i2": spread.i2, "qe": spread.qe, "qe_df": df, "qe_p": spread.qe_p}


def _at(fitter: Fitter, fitted: Fitted, moderator: Moderator, values: Floats) -> dict[str, Floats]:
    contrasts = fitted.matrix.contrasts_at({moderator.name: values}, len(values))
    return fitter.means(fitted.model, contrasts)


def _are_independent(rows: Rows, levels: Floats) -> bool:
    """No study or cluster has rows at two levels."""
    return np.isin(np.flatnonzero(np.diff(levels)) + 1, rows.unit_starts).all().item()


def _welch(levels: list[Level]) -> JointTest:
    """Cochran's Q of independent estimates, or Welch's F where their variances are estimated."""
    if (q := len(levels) - 1) < 1:
        return JointTest()
    estimate, se, df = np.array([(at.estimate, at.se, at.df or np.inf) for at in levels]).T
    shares = se**-2 / (se**-2).sum()
    squares = (((estimate - shares @ estimate) / se) ** 2).sum()
    doubt = ((1 - shares) ** 2 / df).sum() / (q * (q + 2))
    if doubt == 0:
        return JointTest(squares, np.inf, special.chdtrc(q, squares))
    statistic, df2 = squares / q / (1 + 2 * (q - 1) * doubt), 1 / (3 * doubt)
    return JointTest(statistic, df2, special.fdtrc(q, df2, statistic))


def curves_of(fitter: Fitter, moderator: Moderator) -> list[Curve]:
    """The line over the moderator's range, and the parabola where the settings ask for one."""
    name, settings, curves = moderator.name, fitter.settings, []
    squared = any(name in model.quadratic for model in (settings, *settings.models.values()))
    for degree in range(1, 2 + squared):
        try:
            fitted = fitter.regression([(moderator,)], {}, [name] if degree == 2 else [])
        except NotFitted as error:
            curves.append(Curve(moderator=name, degree=degree, message=str(error)))
            continue
        matrix, model = fitted
        values = moderator.values[matrix.rows.index]
        along = np.linspace(values.min(), values.max(), _CURVE_POINTS)
        means = _at(fitter, fitted, moderator, along)
        test = model.joint_test(matrix.contrasts(name))
        curves.append(
            Curve(
                moderator=name,
                degree=degree,
                k=len(values),
                p=test.p,
                coefficients=coefficients_of(fitter, fitted),
                points=[
                    CurvePoint(x=x, **entry(means, at, CurvePoint.model_fields))
                    for at, x in enumerate(along.tolist())
                ],
                message=sentences([*matrix.notes, model.message, caveat(model, test, name)]),
            )
        )
    return curves
