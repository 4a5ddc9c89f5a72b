"""The pooled effect at each level of a moderator, and along a numeric one."""

from typing import Any

import numpy as np

from metagrove.models.design import MAX_COEFFICIENTS
from metagrove.models.fitter import Fitted, Fitter, entry
from metagrove.models.model import JointTest, NotFitted
from metagrove.models.moderators import caveat, coefficients_of, sentences
from metagrove.models.rows import Rows
from metagrove.plan.baseline import COMMON_METHODS
from metagrove.results.baseline import Curve, CurvePoint, Level, LevelTest
from metagrove.table import Floats, Moderator
from metagrove.text import quoted

_CURVE_POINTS = 41
_BORROWED = "One study or cluster cannot show its own τ², so it takes the common one."
_SHARED = "The levels share studies or clusters, so their test takes the common τ²."


def levels_of(fitter: Fitter, moderator: Moderator) -> tuple[list[Level], LevelTest]:
    """Each level that occurs, and the test that they do not differ."""
    name, settings = str(moderator.name), fitter.settings
    values = moderator.values[fitter.rows.index]
    present = np.unique(moderator.values[~np.isnan(moderator.values)])
    if len(present) > MAX_COEFFICIENTS:
        message = f"{quoted(name)} has over {MAX_COEFFICIENTS} levels. Merge some to compare them."
        return [], LevelTest(moderator=name, message=message)
    common, notes = None, []
    try:
        common = fitter.regression([(moderator,)], settings.reference)
    except NotFitted as error:
        if settings.method != "MH" or len(present) < 2:  # MH compares separate fits anyway
            notes.append(str(error))
    separate = common is None or settings.subgroup_tau2 == "separate"
    shared = None if common is None else _at(fitter, common, moderator, present)

    levels = []
    for at, position in enumerate(present):
        rows = fitter.rows.where(values == position)
        found: dict[str, Any] = {"k": len(rows.y), "studies": rows.studies}
        try:
            own = fitter.choice.fit(rows)
            spread = own.heterogeneity()
            found.update(i2=spread.i2, qe=spread.qe, qe_df=len(rows.y) - 1, qe_p=spread.qe_p)
            if common and shared and (not separate or 1 in (rows.studies, rows.clusters)):
                found |= entry(shared, at, Level.model_fields)
                found |= {"tau2": common.model.tau2, "message": _BORROWED if separate else None}
            else:
                found |= entry(fitter.means(own), 0, Level.model_fields)
                found |= {"tau2": own.tau2, "message": own.message}
        except NotFitted as error:
            found["message"] = str(error)
        levels.append(Level(moderator=name, level=moderator.levels[int(position)], **found))

    known = fitter.rows.where(~np.isnan(values))
    test, df = JointTest(), 0
    if separate and _are_independent(known, values[~np.isnan(values)]):
        # With no tau2 to borrow, one study's interval says nothing of its level.
        fewest = 1 if common or settings.method in COMMON_METHODS else 2
        usable = [level for level in levels if level.se and level.studies >= fewest]
        test, df = _welch(usable), len(usable) - 1
    elif common is not None:
        test, df = common.model.joint_test(common.matrix.contrasts(name)), len(common.model.x) - 1
        notes += filter(
            None, [caveat(common.model, test, quoted(name)), _SHARED if separate else None]
        )
    elif not notes:
        notes.append("The levels share studies or clusters, so separate fits cannot be compared.")
    return levels, LevelTest(
        moderator=name,
        subgroup_tau2="separate" if separate else "common",
        k=len(known.y),
        df=df if df > 0 else None,
        message=sentences(notes),
        **test._asdict(),
    )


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
        return JointTest.of(squares, q, np.inf)
    return JointTest.of(squares / q / (1 + 2 * (q - 1) * doubt), q, 1 / (3 * doubt))


def curves_of(fitter: Fitter, moderator: Moderator) -> list[Curve]:
    """The line over the moderator's range, and the parabola where the settings ask for one."""
    name, settings, curves = str(moderator.name), fitter.settings, []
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
                message=sentences(
                    [*matrix.notes, model.message, caveat(model, test, quoted(name))]
                ),
            )
        )
    return curves
