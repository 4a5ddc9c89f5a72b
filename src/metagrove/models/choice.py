"""The one place that chooses how an analysis is fitted: as the plan says, or by the default rule.

`plan/pooling_rule.py` states the rule, and `departures.py` measures the data against it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from metagrove.effects.observed import exact_interval
from metagrove.effects.pooled import weightless
from metagrove.errors import Problem
from metagrove.measures import MEASURES, Measure
from metagrove.models.counts.glmm import Glmm
from metagrove.models.counts.mantel_haenszel import MantelHaenszel, has_mantel_haenszel
from metagrove.models.counts.overlap import Overlaps
from metagrove.models.counts.raw_scale import RawScaleFit
from metagrove.models.counts.tables import Tables
from metagrove.models.departures import Departures, departures
from metagrove.models.fit import Fit
from metagrove.models.model import Model, NotFitted
from metagrove.models.rows import Rows, canonical_rows, measure_of
from metagrove.models.small_samples import steadied_for
from metagrove.plan.baseline import DEFAULT_METHOD, BaselineSettings
from metagrove.plan.pooling_rule import RARE, SHIFT_WORDS, glmm_name, pooled_words, takes_correction
from metagrove.table import EffectTable, Floats


@dataclass(frozen=True)
class Choice:
    """`settings` name the method. `reason` is None where the rule had nothing to decide."""

    table: EffectTable
    settings: BaselineSettings
    pooled_variances: bool = False
    departed: bool = False  # by the rule, from the usual analysis
    reason: str | None = None
    without_tau2: bool = False  # of a GLMM

    @cached_property
    def measure(self) -> Measure:
        measure, sizes = measure_of(self.table), self.table.n1
        if measure.scale_at is None or sizes is None or not (sizes > 0).any():
            return measure
        return measure.sized(1 / np.mean(1 / sizes[sizes > 0]))

    @property
    def of_counts(self) -> bool:
        return self.settings.method in ("MH", "GLMM")

    @property
    def model_name(self) -> str | None:
        """Which GLMM this is."""
        return glmm_name(self.measure) if self.settings.method == "GLMM" else None

    @cached_property
    def weightless(self) -> NDArray[np.bool_]:
        """For each row of the table: it says nothing about a ratio, as without any event."""
        return np.zeros(len(self.table.y), bool) if self._corrected else weightless(self.table)

    @property
    def usual(self) -> "Choice | None":
        """The analysis that the rule departed from."""
        return Choice(self.table, self._with(method=DEFAULT_METHOD)) if self.departed else None

    def common(self) -> "Choice":
        """The common-effect analysis of the same data."""
        method = "FE"
        if self.of_counts and self.table.counts:
            complete = not np.isnan(self.table.counts.events1).any()
            method = "MH" if complete and has_mantel_haenszel(self.measure) else "GLMM"
        settings = self._with(method=method, test="z")
        return Choice(self.table, settings, self.pooled_variances, without_tau2=True)

    def rows(self) -> Rows:
        """Those that carry weight."""
        rows = canonical_rows(self.table)
        self._require_events(rows)
        return rows.where(~self.weightless[rows.index]) if self.weightless.any() else rows

    def fit(self, rows: Rows, x: Floats | None = None) -> Model:
        """Of some of `self.rows()`, which are known by their `index`."""
        self._require_events(rows)
        if not self.of_counts:
            raw = self.departed and self.measure.counts and not self.measure.back_words
            robust = raw and self.settings.test == "adhoc" and x is not None and len(x) > 1
            linear = RawScaleFit if robust and not rows.dependent else Fit
            return linear(self._valued(rows, x), x, self.settings)
        rows, counts, measure = self._valued(rows), self.table.counts, self.measure
        overlap = self._overlaps.of(rows) if self._overlaps else None
        assert counts is not None
        if self.settings.method == "GLMM":
            tables = Tables.of(counts, rows)
            return Glmm(rows, x, tables, measure, self.settings, overlap, self.without_tau2)
        if x is not None and len(x) > 1:
            raise NotFitted("Mantel-Haenszel takes no moderators. The default method does.")
        tables = Tables.of(counts, rows, overlap.sharers if overlap else None)
        return MantelHaenszel(rows, tables, measure, self.settings, overlap)

    def interval(self, estimate: Floats, margin: Floats) -> tuple[Floats, Floats]:
        """Of a mean effect, within what the measure can be."""
        scale, low, high = self.measure.scale, estimate - margin, estimate + margin
        if self.pooled_variances and scale.kind in ("proportion", "rate"):
            low, high = _skewed(self.measure, estimate, margin)
        return (low, high) if self.measure.back_words else (scale.back(low), scale.back(high))

    @property
    def _corrected(self) -> bool:
        return self.settings.double_zero == "corrected" and not self.of_counts

    def _with(self, **changes: str) -> BaselineSettings:
        return self.settings.model_copy(update=changes)

    @cached_property
    def _overlaps(self) -> Overlaps | None:
        table = self.table
        apart = not table.dependent and table.cluster is None and table.control is None
        return None if apart else Overlaps(table, self.weightless)

    def _valued(self, rows: Rows, x: Floats | None = None) -> Rows:
        """With the effects and variances that this analysis takes, whatever `rows` carry."""
        table, at = self.table, rows.index
        if not (self.pooled_variances or self.of_counts):
            return rows
        control = None if table.control is None else table.control[at]
        if not self.pooled_variances:
            return replace(rows, y=table.y[at], v=table.v[at], control=control)
        pooled = steadied_for(table, at, x)
        return replace(rows, y=pooled.y, v=pooled.v, control=control, loading=pooled.loading)

    def _require_events(self, rows: Rows) -> None:
        counts, at = self.table.counts, rows.index
        if counts is None or self.measure.counts is None or self._corrected:
            return
        events, totals = counts.events1[at], counts.total1[at]
        if self.measure.groups == 2:
            events, totals = events + counts.events2[at], totals + counts.total2[at]
        single = self.measure.groups == 1 and not rows.repeated
        if (events == 0).all():
            limit = self._exact_limit(totals.sum(), none=True) if single else ""
            raise NotFitted(f"Not estimable: no study had an event{limit}.")
        if self.measure.counts in ("table", "proportion") and (events == totals).all():
            limit = self._exact_limit(totals.sum(), none=False) if single else ""
            raise NotFitted(f"Not estimable: everybody in every study had the event{limit}.")
        if self.weightless[at].all():
            raise NotFitted("Not estimable: in each study, nobody or everybody had the event.")

    def _exact_limit(self, total: float, none: bool) -> str:
        """All that one group without events, or with nothing else, can say."""
        is_rate, level = self.measure.counts == "rate", f"exact {self.settings.level:g}%"
        high = exact_interval(np.zeros(1), np.array([total]), self.settings.alpha, is_rate)[1][0]
        if is_rate:
            return f" (0 in a time of {total:,.10g}; the {level} upper limit is {high:.2g})"
        gap = f"{100 * high:.2g}%"
        if none:
            return f" (0 of {total:,.10g}; the {level} upper limit is {gap})"
        return f" (all {total:,.10g}; the {level} upper limit for the rest is {gap})"


def choose(table: EffectTable, settings: BaselineSettings, variance: str | None = None) -> Choice:
    """`variance` is the plan's `effect.variance`. Check `method_problems` first."""
    if settings.method is not None:
        pooled = variance == "pooled" and settings.method not in ("MH", "GLMM")
        if problems := method_problems(table, settings):
            raise NotFitted(problems)
        return Choice(table, settings, pooled)
    found = departures(table, np.zeros(len(table.y), np.int64), settings, variance)
    of_counts, pooled = bool(found.counts_model[0]), bool(found.pooled_variances[0])
    departed = of_counts or (pooled and variance is None)
    settings = settings.model_copy(update={"method": "GLMM" if of_counts else DEFAULT_METHOD})
    return Choice(table, settings, pooled, departed, _reason(table, found, variance))


def method_problems(table: EffectTable, settings: BaselineSettings) -> list[Problem]:
    """Where `method` needs counts that the measure or the rows do not have."""
    method, measure = settings.method, measure_of(table)
    if method not in ("MH", "GLMM"):
        return []
    suits = has_mantel_haenszel if method == "MH" else glmm_name
    message, remedy = None, "Leave `method` out, and the default suits the data."
    if not suits(measure):
        names = ", ".join(name for name, other in MEASURES.items() if suits(other))
        message = f"{method} pools the counts of {names}, and the measure is {measure.name}."
    elif table.counts is None:
        message = f"{method} needs counts, and no row has them."
    elif method == "MH" and (lacking := np.isnan(table.counts.events1)).any():
        names = ", ".join(str(table.study_names[at]) for at in np.unique(table.study[lacking])[:10])
        message = f"MH needs the counts of every row. Without them: {names}."
    return [Problem(message, remedy, setting=("baseline", "method"))] if message else []


def _reason(table: EffectTable, found: Departures, variance: str | None) -> str | None:
    measure, zeros = measure_of(table), int(found.zero_cells[0])
    model = glmm_name(measure) if table.counts else None
    sized = table.n1 is not None and (table.n1 > 0).any()
    measurable = table.counts or (sized and (measure.variance_at or measure.bias_at))
    if not (model or (variance is None and measurable)):
        return None
    if not (found.counts_model[0] or (found.pooled_variances[0] and variance is None)):
        if variance == "pooled":
            return "The counts were not sparse, so they needed no model of their own."
        clear = "no cell was zero, and " * (takes_correction(measure) and bool(table.counts))
        return f"The usual analysis was kept: {clear}it was not expected to shift by {SHIFT_WORDS}."
    why = (
        f"{zeros} of {len(table.y)} rows had a zero cell"
        if zeros
        else "The usual analysis was expected to shift the pooled estimate by "
        f"{abs(found.shift[0]):.2f} standard errors"
    )
    if found.counts_model[0]:
        return f"{why}, so the counts were pooled as they are, in a {model} model."
    common = f" and the overall risk was above {RARE:.0%}" * bool(model)
    return f"{why}{common}, so {pooled_words(measure, 'was')}."


def _skewed(measure: Measure, estimate: Floats, margin: Floats) -> tuple[Floats, Floats]:
    """The same margin on the logit of a proportion or the log of a rate, as their errors are."""
    scale = measure.scale
    value = scale.back(estimate)
    to, back = (special.logit, special.expit) if scale.kind == "proportion" else (np.log, np.exp)
    with np.errstate(all="ignore"):
        linked = to(value)
        slope = (scale.forward(back(linked + 1e-5)) - scale.forward(back(linked - 1e-5))) / 2e-5
        low, high = (scale.forward(back(linked + side * margin / slope)) for side in (-1, 1))
    inside = np.isfinite(linked)
    return np.where(inside, low, estimate - margin), np.where(inside, high, estimate + margin)
