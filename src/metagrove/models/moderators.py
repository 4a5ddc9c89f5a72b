"""A regression's coefficients, and a test for each moderator, alone and adjusted for the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from metagrove.models.design import Term, model_terms, term_name
from metagrove.models.fitter import Fitted, Fitter, entry
from metagrove.models.model import JointTest, Model, NotFitted
from metagrove.plan.baseline import RELIABLE_DF, RegressionSettings
from metagrove.results.baseline import Coefficient
from metagrove.table import Floats
from metagrove.text import quoted


def coefficient_columns(fitted: Fitted, alpha: float) -> dict[str, Floats]:
    columns = fitted.model.coefficients(alpha=alpha)
    return {name: _padded(fitted, column) for name, column in columns.items()}


def inflation_column(fitted: Fitted) -> Floats:
    """Each coefficient's variance inflation factor; the intercept has none."""
    return _padded(fitted, np.append(np.nan, np.linalg.inv(_correlations(fitted.model)).diagonal()))


def _padded(fitted: Fitted, column: Floats) -> Floats:
    """With NaN for the collinear terms."""
    if not fitted.matrix.faults:
        return column
    padded = np.full(len(fitted.matrix.names), np.nan)
    padded[fitted.matrix.kept] = column
    return padded


def coefficients_of(fitter: Fitter, fitted: Fitted) -> list[Coefficient]:
    matrix, columns = fitted.matrix, coefficient_columns(fitted, fitter.settings.alpha)
    columns["vif"] = inflation_column(fitted)
    return [
        Coefficient(
            term=name,
            moderator=owner,
            message=f"{matrix.faults[name]}." if name in matrix.faults else None,
            **entry(columns, at, Coefficient.model_fields),
        )
        for at, (name, owner) in enumerate(zip(matrix.names, matrix.owners, strict=True))
    ]


def moderator_tests(
    fitter: Fitter, settings: RegressionSettings, joint: Fitted | None
) -> list[dict[str, Any]]:
    """Alone, a moderator uses all rows that report it, and an interaction its main effects."""
    tests, terms = [], model_terms(fitter.table, settings)
    for term in terms:
        name, widths = term_name(term), {}
        notes: list[str | None] = []
        test: dict[str, Any] = {"moderator": name}
        fits = {} if joint is None else {"adjusted": joint}
        lower = [other for other in terms if _is_part(other, term)]
        try:
            alone = fitter.regression([*lower, term], settings.reference, settings.quadratic)
            test.update(alone_k=len(alone.model.rows.y), alone_r2=fitter.explained_percent(alone))
            fits["alone"] = alone
        except NotFitted as error:
            notes.append(str(error))
        for kind, (matrix, model) in fits.items():
            if not len(contrasts := matrix.contrasts(name)):
                collinear = f"{quoted(name)} follows from the other terms."
                notes.append(matrix.left_out.get(name, collinear))
                continue
            statistic, df2, p = found = model.joint_test(contrasts)
            test |= {f"{kind}_statistic": statistic, f"{kind}_df2": df2, f"{kind}_p": p}
            test["df"] = widths[kind] = len(contrasts)
            notes.append(caveat(model, found, quoted(name)))
        if joint is not None and "adjusted" in widths:
            test["vif"] = _joint_inflation(joint, name)
        if len(set(widths.values())) > 1:
            notes.append(
                f"The adjusted test has {widths['adjusted']} df: some levels lose all rows, or "
                "follow from other terms."
            )
        tests.append({**test, "message": sentences(notes)})
    for kind in ("alone", "adjusted"):
        raw = np.array([test.get(f"{kind}_p", np.nan) for test in tests])
        for test, p in zip(tests, holm(raw), strict=True):
            test[f"{kind}_p_holm"] = p
    return tests


def _is_part(part: Term, whole: Term) -> bool:
    return len(part) < len(whole) and {m.name for m in part} <= {m.name for m in whole}


def sentences(notes: Sequence[str | None]) -> str | None:
    return " ".join(dict.fromkeys(filter(None, notes))) or None


def caveat(model: Model, test: JointTest, subject: str) -> str | None:
    if np.isnan(test.p):
        kind = "a robust test" if model.test == "CR2" else "a test"
        return f"Too few studies inform {subject} for {kind}."
    if model.test == "CR2" and test.df2 < RELIABLE_DF:
        return (
            f"The robust test of {subject} has under {RELIABLE_DF} degrees of freedom, so it can "
            "show little."
        )
    return None


def _joint_inflation(fitted: Fitted, term: str) -> float:
    """Fox and Monette's generalised factor of a term's coefficients."""
    chosen = fitted.matrix.owned(term)[fitted.matrix.kept][1:]
    correlations, own = _correlations(fitted.model), np.ix_(chosen, chosen)
    parts = correlations[own], np.linalg.inv(correlations)[own]
    return float(np.exp(sum(np.linalg.slogdet(part)[1] for part in parts)))


def _correlations(model: Model) -> Floats:
    covariance = model.covariance[1:, 1:]
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def holm(p: Floats) -> Floats:
    """Holm's adjustment over the tests that could be made.

    statsmodels' module imports scipy.stats, which takes ten times as long as a whole baseline.
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
