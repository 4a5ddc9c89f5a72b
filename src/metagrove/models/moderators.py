"""A test for each moderator, alone and adjusted for the others."""

from typing import Any

import numpy as np

from metagrove.models.design import Design, Term, build_design, term_name
from metagrove.models.fit import Fit, NotFitted, Rows
from metagrove.models.heterogeneity import explained_percent, unmoderated_tau2
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import Floats

_NUMBERS = (
    *("df", "alone_k", "alone_statistic", "alone_df2", "alone_p", "alone_p_holm", "alone_r2"),
    *("adjusted_statistic", "adjusted_df2", "adjusted_p", "adjusted_p_holm"),
)


def moderator_tests(
    rows: Rows, terms: list[Term], settings: BaselineSettings, joint: tuple[Design, Fit] | None
) -> list[dict[str, Any]]:
    """Alone, a moderator uses all rows that report it, and an interaction its main effects."""
    tests, of_all_rows = [], unmoderated_tau2(rows, settings)
    for term in terms:
        name = term_name(term)
        test: dict[str, Any] = {"moderator": name, **dict.fromkeys(_NUMBERS, np.nan)}
        message = None
        fits = {} if joint is None else {"adjusted": joint}
        lower = [other for other in terms if _is_part(other, term)]
        try:
            design = build_design(rows, [*lower, term], settings)
            alone = Fit(design.rows, design.x, settings)
            total = of_all_rows if design.rows is rows else unmoderated_tau2(design.rows, settings)
            test |= {"alone_k": len(alone.y), "alone_r2": explained_percent(alone, total)}
            fits["alone"] = design, alone
        except NotFitted as error:
            message = str(error)
        widths = {}
        for kind, (design, fit) in fits.items():
            place = design.terms[name]
            statistic, df2, p = fit.joint_test(place)
            test |= {f"{kind}_statistic": statistic, f"{kind}_df2": df2, f"{kind}_p": p}
            test["df"] = widths[kind] = place.stop - place.start
            if np.isnan(p):
                message = f"Too few studies inform {name} for a robust test."
        if len(set(widths.values())) > 1 and message is None:
            message = f"The adjusted test has {widths['adjusted']} df: some levels lose all rows."
        tests.append({**test, "message": message})
    for kind in ("alone", "adjusted"):
        for test, p in zip(tests, holm(np.array([t[f"{kind}_p"] for t in tests])), strict=True):
            test[f"{kind}_p_holm"] = p
    return tests


def _is_part(part: Term, whole: Term) -> bool:
    return len(part) < len(whole) and {m.name for m in part} <= {m.name for m in whole}


def holm(p: Floats) -> Floats:
    """Holm's adjustment over the tests that could be made (statsmodels takes 2 s to import)."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
