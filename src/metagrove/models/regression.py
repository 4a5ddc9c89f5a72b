"""`meta_regression` and its result."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from html import escape
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from metagrove.errors import InputError, Problem
from metagrove.measures import GENERIC
from metagrove.models import moderators as tested
from metagrove.models.checking import check_baseline
from metagrove.models.choice import choose
from metagrove.models.design import listing, model_terms
from metagrove.models.fitter import Fitter
from metagrove.models.influence import leave_one_out
from metagrove.models.model import JointTest, NotFitted
from metagrove.models.new_rows import UNSEEN, new_values
from metagrove.models.studies import shrunken_effects
from metagrove.models.subgroups import curves_of, levels_of
from metagrove.plan.baseline import (
    DEFAULT_METHOD,
    RELIABLE_DF,
    BaselineSettings,
    LinearMethod,
    RegressionSettings,
    Robust,
    Test,
)
from metagrove.plan.tree import DEFAULT_RHO
from metagrove.results.base import Result
from metagrove.results.baseline import (
    CurvePoint,
    FitStatistics,
    Level,
    LevelTest,
    ModeratorTest,
    Pooled,
)
from metagrove.table import Columns, effect_table, level_name, name_rows
from metagrove.text import quoted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TESTS = {
    "adhoc": "Knapp-Hartung (ad hoc)",
    "knha": "Knapp-Hartung",
    "CR2": "cluster-robust (CR2)",
    "z": "z",
}


class _Limit:
    """One end of a variance's interval, which is found on first use."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.variance, _, self.end = name.rpartition("_")

    def __get__(self, model: "MetaRegression", owner: type) -> float:
        if model is None:
            return self
        limits = model._tau2_intervals.get(self.variance, (np.nan, np.nan))
        return float(limits[self.end == "high"])


class MetaRegression:
    """A fitted model. Numbers that the model or the data do not define are NaN.

    `k` counts the rows used, and `dropped` those left out for a missing moderator.
    """

    tau2_low, tau2_high = _Limit(), _Limit()
    tau2_cluster_low, tau2_cluster_high = _Limit(), _Limit()
    tau2_between_low, tau2_between_high = _Limit(), _Limit()
    tau2_within_low, tau2_within_high = _Limit(), _Limit()

    def __init__(self, fitter: Fitter, terms: RegressionSettings, index: Any = None) -> None:
        self._index = index
        self._fitter, self._settings, settings = fitter, terms, fitter.settings
        self._terms = model_terms(fitter.table, terms)
        self.fitted = fitter.regression(self._terms, terms.reference, terms.quadratic)
        self.matrix, self.fit = matrix, fit = self.fitted
        self.method, self.test, self.level = fit.method, fit.test, settings.level
        self.dependent, self.rho = fit.rows.dependent, settings.rho if fit.rows.repeated else np.nan
        self.k, self.studies, self.clusters = len(fit.rows.y), fit.rows.studies, fit.rows.clusters
        self.dropped, self.reference = len(fitter.rows.y) - self.k, matrix.reference

        columns = tested.coefficient_columns(self.fitted, settings.alpha)
        self.prediction_low = self.prediction_high = np.nan
        if not self._terms:
            columns = fitter.means(fit)
            self.prediction_low = float(columns.pop("prediction_low")[0])
            self.prediction_high = float(columns.pop("prediction_high")[0])
        values = np.array(list(columns.values())).T  # one block is quicker to frame than a dict
        down, across = (_index_of(tuple(names)).view() for names in (matrix.names, columns))
        self.coefficients = pd.DataFrame(values, down, across, copy=False)

        spread = fit.heterogeneity()
        self.tau2, self.tau2_se, self.tau2_cluster = spread.tau2, fit.tau2_se(), spread.tau2_cluster
        self.tau2_between, self.tau2_within = spread.tau2_between, spread.tau2_within
        self.i2, self.i2_cluster, self.h2 = spread.i2, spread.i2_cluster, spread.h2
        self.i2_between, self.i2_within = spread.i2_between, spread.i2_within
        self.qe, self.qe_df, self.qe_p = spread.qe, self.k - len(fit.x), spread.qe_p
        self.log_likelihood, self.deviance, self.aic, self.aicc, self.bic = fit.criteria()

        notes = [*matrix.notes, fit.message]
        if self.test == "CR2":
            notes += self._robust_caveats(columns["df"][matrix.kept], columns["se"][matrix.kept])
        self.qm_df, omnibus = len(fit.x) - 1, JointTest()
        if self.qm_df:
            omnibus = fit.joint_test(np.eye(len(fit.x))[1:])
        if self.qm_df > 1:
            notes.append(tested.caveat(fit, omnibus, "all moderators at once"))
        self.qm, self.qm_df2, self.qm_p = map(float, omnibus)
        self.r2, self.message = fitter.explained_percent(self.fitted), tested.sentences(notes)

    def _robust_caveats(self, df: Any, se: Any) -> list[str]:
        names, notes = np.array([*map(quoted, self.matrix.names)])[self.matrix.kept], []
        if (shaky := names[df < RELIABLE_DF]).size:
            notes.append(
                f"Robust tests with under {RELIABLE_DF} degrees of freedom rest on very few studies"
                + (f": {listing(shaky)}." if self._terms else ".")
            )
        if (untested := names[np.isnan(se)]).size:
            notes.append(f"Too few studies inform {listing(untested)} for a robust test.")
        return notes

    @cached_property
    def _tau2_intervals(self) -> dict[str, tuple[float, float]]:
        return self.fit.tau2_intervals(self._fitter.settings.alpha)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """A row for each moderator: tested alone and adjusted, with Holm's correction."""
        tests = tested.moderator_tests(self._fitter, self._settings, self.fitted)
        return pd.DataFrame(tests, columns=list(ModeratorTest.model_fields)).set_index("moderator")

    @cached_property
    def vif(self) -> pd.Series:
        """Each coefficient's variance inflation factor. `tests` has each moderator's."""
        return pd.Series(tested.inflation_column(self.fitted), self.matrix.names, name="vif")[1:]

    @cached_property
    def _levels(self) -> list[tuple[list[Level], LevelTest]]:
        moderators = self._fitter.table.moderators
        return [levels_of(self._fitter, m) for m in moderators if m.kind != "numeric"]

    @property
    def levels(self) -> pd.DataFrame:
        """The pooled effect at each level of each moderator, unadjusted for the others."""
        return _frame(Level, [level for levels, _ in self._levels for level in levels])

    @property
    def level_tests(self) -> pd.DataFrame:
        """For each moderator in `levels`, the test that they do not differ."""
        return _frame(LevelTest, [test for _, test in self._levels]).set_index("moderator")

    def curve(self, moderator: str) -> pd.DataFrame:
        """The line or parabola of one numeric moderator by itself, with its band."""
        numeric = {m.name: m for m in self._fitter.table.moderators if m.kind == "numeric"}
        if moderator not in numeric:
            known = listing(map(str, numeric)) or "none"
            raise InputError(f"'{moderator}' is not among the numeric moderators ({known}).")
        return _frame(CurvePoint, curves_of(self._fitter, numeric[moderator])[-1].points)

    def predict(self, new: pd.DataFrame | None = None) -> pd.DataFrame:
        """The mean effect for each row of `new`, or else of the data, and where a true one lies.

        A row is NaN where it lacks a moderator, or the fitted rows say nothing of its levels.
        """
        moderators = self._fitter.table.moderators
        values = {moderator.name: moderator.values for moderator in moderators}
        index = self._index if self._terms else pd.RangeIndex(1)
        if new is not None:
            values, index = new_values(new, moderators), new.index
            for name, levels in ((m.name, m.levels) for m in moderators if m.kind != "numeric"):
                if (unseen := values[name] == UNSEEN).any():
                    remedy = f"Its levels are {listing(levels)}."
                    rows = name_rows(new.index[unseen])
                    raise InputError(Problem("the level is unknown.", remedy, None, rows, name))
        contrasts = self.matrix.contrasts_at(values, len(index))
        distinct, position = np.unique(
            np.nan_to_num(contrasts, nan=np.inf), axis=0, return_inverse=True
        )
        means = self._fitter.means(self.fit, np.where(np.isinf(distinct), np.nan, distinct))
        names = ("estimate", "se", "df", "ci_low", "ci_high", "prediction_low", "prediction_high")
        frame = pd.DataFrame({name: means[name][position.ravel()] for name in names}, index)
        return frame.where(frame.estimate.notna(), axis=0)

    def blup(self) -> pd.DataFrame:
        """Each study's true effect: its best linear unbiased prediction."""
        fitter, rows = self._fitter, self.fit.rows
        studies = rows.study[rows.starts[:-1]]
        effects = pd.DataFrame(shrunken_effects(self.fit, fitter.settings), studies).sort_index()
        names = [fitter.table.study_names[study] for study in effects.index]
        return effects.set_axis(pd.Index(names, name="study", tupleize_cols=False))

    def influence(self) -> pd.DataFrame:
        """The pooled estimate without each study in turn, and that study's influence on it."""
        if self._terms:
            raise InputError("Influence is computed for the pooled estimate. Give no moderators.")
        rows, message = leave_one_out(self._fitter)
        if not rows:
            raise InputError(str(message))
        if message:
            warnings.warn(message, stacklevel=2)
        return pd.DataFrame(rows)

    def forest(self, ax: "Axes | None" = None, measure: str = GENERIC) -> "Figure":
        """All effects, above their pooled estimate without moderators. `measure` sets the scale."""
        from metagrove.report.plots import forest_of

        pooled = MetaRegression(self._fitter, RegressionSettings(moderators=[])).pooled_result()
        return forest_of(self._effects(), pooled, measure, self._fitter.weights(), ax)

    def funnel(self, ax: "Axes | None" = None, measure: str = GENERIC) -> "Figure":
        """All effects against their standard errors, about the same estimate."""
        from metagrove.report.plots import funnel_of

        return funnel_of(self._effects(), float(self._fitter.pooled.estimate[0]), measure, ax)

    def _effects(self) -> pd.DataFrame:
        table = self._fitter.table
        labels = [level_name(table.study_names[study]) for study in table.study.tolist()]
        return pd.DataFrame({"label": labels, "yi": table.y, "vi": table.v})

    def attributes(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def pooled_result(self) -> Pooled:
        """Of a model without moderators."""
        names = *FitStatistics.model_fields, "prediction_low", "prediction_high"
        return Pooled.model_validate(self.coefficients.iloc[0].to_dict() | self.attributes(*names))

    def summary(self) -> str:
        return f"{self._heading()}\n\n{self.coefficients.to_string(float_format='{:.4f}'.format)}"

    def _heading(self) -> str:
        model = "Three-level model" if self.dependent else "Random-effects model"
        model = "Multilevel model" if self.fit.rows.clustered else model
        model = "Fixed-effect model" if self.method == "FE" else f"{model} ({self.method})"
        tests = _TESTS[self.test]
        lines = [f"{model}, {tests} tests: k = {self.k}, studies = {self.studies}"]
        lines[0] += f", clusters = {self.clusters}" if self.clusters else ""
        if self.dropped:
            lines.append(f"Rows left out for a missing moderator: {self.dropped}")
        for group in (
            ("tau2", "tau2_cluster", "tau2_between", "tau2_within", "i2", "r2"),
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
        table = self.coefficients.to_html(float_format="{:.4f}".format)
        return f"<pre>{escape(self._heading())}</pre>{table}"


_index_of = lru_cache(32)(pd.Index)  # pandas takes a tenth of a fit's time to infer their type


def _frame(kind: type[Result], results: Sequence[Result]) -> pd.DataFrame:
    rows = [result.to_dict() for result in results]
    frame = pd.DataFrame(rows, columns=list(kind.model_fields))
    numbers = frame.columns.difference(["moderator", "level", "subgroup_tau2", "message"])
    return frame.assign(**{name: pd.to_numeric(frame[name]) for name in numbers})


def meta_regression(
    data: pd.DataFrame,
    moderators: Sequence[str] | str | None = None,
    *,
    yi: str = "yi",
    vi: str = "vi",
    study: Columns | None = None,
    cluster: Columns | None = None,
    rho: float = DEFAULT_RHO,
    method: LinearMethod = DEFAULT_METHOD,
    test: Test | None = None,
    robust: Robust = "guarded",
    level: float = 95,
    reference: Mapping[str, Any] | None = None,
    interactions: Sequence[Sequence[str]] = (),
    quadratic: Sequence[str] | str = (),
    subgroup_tau2: str = "common",
) -> MetaRegression:
    """Regress effects on moderators; with none, pool them.

    `method` is REML, ML, DL, PM, HE, HS, SJ or FE. `test` is "adhoc" (the default, but for FE),
    "knha" or "z". Where the ids in `study` repeat, the model has three levels, sampling errors
    within a study correlate by `rho`, and tests are cluster-robust (CR2) unless `test` is "z".
    `cluster` adds a level above the studies. `level` is the confidence level in percent.
    `reference` maps a moderator to its reference level; `interactions` lists pairs of moderators,
    and `quadratic` the numeric ones that also get a square.
    """
    if isinstance(reference, Mapping):
        reference = {name: level_name(level) for name, level in reference.items()}
    keywords: dict[str, Any] = {"method": method, "test": test, "robust": robust, "rho": rho}
    keywords |= {"level": level, "reference": reference or {}, "interactions": interactions}
    keywords |= {"quadratic": quadratic, "subgroup_tau2": subgroup_tau2}
    settings = BaselineSettings.checked(keywords)
    table = effect_table(data, () if moderators is None else moderators, yi, vi, study, cluster)
    check_baseline(table, settings)
    try:
        model = MetaRegression(Fitter(table, choose(table, settings)), settings, data.index)
    except NotFitted as error:
        raise InputError(error.problems) from None
    # A review shares its moderators among outcomes. Here the caller named them for these data.
    matrix = model.matrix
    if matrix.left_out or set(matrix.owners) != set(compress(matrix.owners, matrix.kept.tolist())):
        raise InputError(f"{' '.join(matrix.notes)} Leave out a moderator.")
    return model
