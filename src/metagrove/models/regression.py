"""`meta_regression` and its result."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from metagrove.errors import InputError
from metagrove.models.design import Term, build_design, listing, model_terms, setting_problems
from metagrove.models.fit import Fit, JointTest, NotFitted, Rows, critical_value
from metagrove.models.heterogeneity import (
    explained_percent,
    fit_statistics,
    heterogeneity,
    tau2_interval,
    tau2_standard_error,
    unmoderated_tau2,
)
from metagrove.models.influence import leave_one_out
from metagrove.models.moderators import moderator_tests
from metagrove.plan.baseline import DEFAULT_METHOD, BaselineSettings, Method, Test
from metagrove.plan.tree import DEFAULT_RHO
from metagrove.table import EffectTable, effect_table, level_name

_RELIABLE_DF = 4  # Tipton (2015)

# What every fit reports, as attributes and in the results.
FIT_KEYS = (
    *("method", "test", "dependent", "rho", "k", "studies"),
    *("tau2", "tau2_se", "tau2_low", "tau2_high", "tau2_between", "tau2_within"),
    *("i2", "i2_between", "i2_within", "h2", "qe", "qe_df", "qe_p"),
    *("log_likelihood", "deviance", "aic", "aicc", "bic", "message"),
)
MODERATOR_KEYS = ("qm", "qm_df", "qm_df2", "qm_p", "r2", "dropped")


class MetaRegression:
    """A fitted model. Numbers that the model or the data do not define are NaN.

    `k` counts the rows used, and `dropped` those left out for a missing moderator.
    """

    def __init__(self, table: EffectTable, terms: list[Term], settings: BaselineSettings) -> None:
        self._table, self._terms, self._all_rows = table, terms, canonical_rows(table)
        self.design = build_design(self._all_rows, terms, settings)
        self.fit = fit = Fit(self.design.rows, self.design.x, settings)
        self.method, self.test, self.dependent = settings.method, fit.test, fit.rows.dependent
        self.rho = settings.rho if self.dependent else np.nan
        self.k, self.studies = len(fit.y), fit.rows.studies
        self.dropped = len(table.y) - self.k
        self.reference = self.design.reference
        columns = fit.coefficients()
        values = np.array(list(columns.values())).T  # one block is quicker to frame than a dict
        self.coefficients = pd.DataFrame(values, self.design.names, list(columns))

        spread = heterogeneity(fit)
        self.tau2, self.tau2_se = spread.tau2, float(tau2_standard_error(fit))
        self.tau2_between, self.tau2_within = spread.tau2_between, spread.tau2_within
        self.i2, self.i2_between, self.i2_within = spread.i2, spread.i2_between, spread.i2_within
        self.h2, self.qe, self.qe_df, self.qe_p = spread.h2, spread.qe, fit.residual_df, spread.qe_p
        self.log_likelihood, self.deviance, self.aic, self.aicc, self.bic = fit_statistics(fit)

        self.qm_df = len(fit.x) - 1
        omnibus = fit.joint_test(slice(1, None)) if terms else JointTest(np.nan, np.nan, np.nan)
        self.qm, self.qm_df2, self.qm_p = map(float, omnibus)
        self.r2 = explained_percent(fit, unmoderated_tau2(fit.rows, settings)) if terms else np.nan
        self.prediction_low = self.prediction_high = np.nan
        if not terms and self.method != "FE" and self.studies > 1:
            margin = critical_value(fit.df[0]) * np.sqrt(fit.se[0] ** 2 + fit.tau2)
            self.prediction_low = float(fit.estimate[0] - margin)
            self.prediction_high = float(fit.estimate[0] + margin)
        self.message = fit.message or self._robust_caveats()

    def _robust_caveats(self) -> str | None:
        if self.test != "CR2":
            return None
        names, df, se = np.array(self.design.names), self.fit.df, self.fit.se
        notes = []
        if (shaky := names[df < _RELIABLE_DF]).size:
            notes.append(
                f"Robust tests with under {_RELIABLE_DF} degrees of freedom are unreliable"
                + (f": {listing(shaky)}." if self._terms else ".")
            )
        if (untested := names[np.isnan(se)]).size:
            notes.append(f"Too few studies inform {listing(untested)} for a robust test.")
        if self._terms and np.isnan(self.qm):
            notes.append("There are too few studies for a robust test of all moderators at once.")
        return " ".join(notes) or None

    @cached_property
    def _tau2_interval(self) -> tuple[float, float]:
        return tau2_interval(self.fit)

    @property
    def tau2_low(self) -> float:
        return float(self._tau2_interval[0])

    @property
    def tau2_high(self) -> float:
        return float(self._tau2_interval[1])

    @cached_property
    def tests(self) -> pd.DataFrame:
        """A row for each moderator: tested alone and adjusted, with Holm's correction."""
        joint = (self.design, self.fit)
        tests = moderator_tests(self._all_rows, self._terms, self.fit.settings, joint)
        return pd.DataFrame(tests).set_index("moderator") if tests else pd.DataFrame()

    def influence(self) -> pd.DataFrame:
        """The pooled estimate without each study in turn, and that study's influence on it."""
        if self._terms:
            raise InputError("Influence is computed for the pooled estimate. Give no moderators.")
        return pd.DataFrame(leave_one_out(self.fit, self._table.study_names)["rows"])

    def summary(self) -> str:
        return f"{self._heading()}\n\n{self.coefficients.to_string(float_format='{:.4f}'.format)}"

    def _heading(self) -> str:
        model = "Three-level model" if self.dependent else "Random-effects model"
        model = "Fixed-effect model" if self.method == "FE" else f"{model} ({self.method})"
        tests = {"knha": "Knapp-Hartung", "CR2": "cluster-robust (CR2)", "z": "z"}[self.test]
        lines = [f"{model}, {tests} tests: k = {self.k}, studies = {self.studies}"]
        if self.dropped:
            lines.append(f"Rows left out for a missing moderator: {self.dropped}")
        for group in (
            ("tau2", "tau2_between", "tau2_within", "i2", "r2"),
            ("qe", "qe_df", "qe_p"),
            ("qm", "qm_df", "qm_df2", "qm_p") if self._terms else (),
            ("prediction_low", "prediction_high"),
        ):
            known = [name for name in group if np.isfinite(getattr(self, name))]
            lines.append(", ".join(f"{name} = {getattr(self, name):.5g}" for name in known))
        return "\n".join(filter(None, [*lines, self.message]))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from html import escape

        table = self.coefficients.to_html(float_format="{:.4f}".format)
        return f"<pre>{escape(self._heading())}</pre>{table}"


def canonical_rows(table: EffectTable) -> Rows:
    order = table.canonical_order()
    return Rows(table.y[order], table.v[order], table.study[order], order)


def checked_table(
    data: pd.DataFrame,
    moderators: Sequence[str] | str,
    settings: BaselineSettings,
    yi: str,
    vi: str,
    study: str | None,
) -> EffectTable:
    table = effect_table(data, moderators, yi, vi, study)
    if problems := setting_problems(table, settings):
        raise InputError(problems)
    return table


def meta_regression(
    data: pd.DataFrame,
    moderators: Sequence[str] | str | None = None,
    *,
    yi: str = "yi",
    vi: str = "vi",
    study: str | None = None,
    rho: float = DEFAULT_RHO,
    method: Method = DEFAULT_METHOD,
    test: Test | None = None,
    reference: Mapping[str, Any] | None = None,
    interactions: Sequence[Sequence[str]] = (),
) -> MetaRegression:
    """Regress effects on moderators; with none, pool them.

    `method` is REML, ML, DL, PM, HE, HS, SJ or FE. `test` is "knha" (the default, but for FE) or
    "z". Where the ids in `study` repeat, the model has three levels, sampling errors within a study
    correlate by `rho`, and tests are cluster-robust (CR2) unless `test` is "z".
    `reference` maps a moderator to its reference level; `interactions` lists pairs of moderators.
    """
    keywords = {"method": method, "test": test, "rho": rho, "interactions": interactions}
    if isinstance(reference, Mapping):
        reference = {name: level_name(level) for name, level in reference.items()}
    settings = BaselineSettings.checked({**keywords, "reference": reference or {}})
    table = checked_table(data, () if moderators is None else moderators, settings, yi, vi, study)
    try:
        return MetaRegression(table, model_terms(table, settings), settings)
    except NotFitted as error:
        raise InputError(error.problems) from None
