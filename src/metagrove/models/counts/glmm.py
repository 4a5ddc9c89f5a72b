"""Generalised linear mixed models: the counts' own distribution, and normal true effects."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from metagrove.measures import Measure
from metagrove.models.counts.kernels import marginal as kernel
from metagrove.models.counts.likelihood import Likelihood, Peak
from metagrove.models.counts.overlap import Overlap
from metagrove.models.counts.tables import Tables
from metagrove.models.counts.working import WorkingModel
from metagrove.models.estimators import orthonormal_basis
from metagrove.models.heterogeneity import of_tau2
from metagrove.models.model import Criteria, Heterogeneity, NotFitted
from metagrove.models.rows import Rows
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import Floats, Integers

_LARGEST_TAU2 = 1000.0  # where the search for an upper limit ends


def families(rows: Rows, tables: Tables, measure: Measure) -> tuple[Integers, Floats]:
    """Each row's family and numbers, for the kernel. Without counts, an effect is normal."""
    x1, n1, x2, n2 = tables
    family, data = np.full(len(x1), kernel.BINOMIAL), np.zeros((len(x1), 4))
    data[:, 0] = x1
    if measure.counts == "proportion":
        data[:, 1] = n1
    elif measure.counts == "rate":
        family[:], data[:, 2] = kernel.POISSON, np.log(n1)
    elif measure.contrast == "ratio":
        data[:, 1], data[:, 2] = x1 + x2, np.log(n1 / n2)
    else:
        data[:, 1], data[:, 2], data[:, 3] = x1 + x2, n1, n2
        whole = (data % 1 == 0).all(axis=1)
        family[whole] = kernel.HYPERGEOMETRIC
        if not whole.all():
            data[~whole, :3] = _as_binomial(*tables.cells)[~whole]
    if (unknown := ~tables.known).any():
        family[unknown], data[unknown] = kernel.NORMAL, 0.0
        data[unknown, 0], data[unknown, 1] = rows.y[unknown], rows.v[unknown]
    return family, data


def _as_binomial(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """Fractional counts, which have no hypergeometric law, as a binomial count with the table's
    odds ratio and Woolf's variance. For rare events it is the conditional binomial."""
    with_ratio, against = np.maximum(a + d, 0.5), np.maximum(b + c, 0.5)
    events = a * d / with_ratio
    return np.column_stack([events, events + b * c / against, np.log(against / with_ratio)])


def _between_limits(family: Integers, data: Floats) -> NDArray[np.bool_]:
    """Rows whose count is neither the least nor the most that it could be."""
    events, most = data[:, 0], np.where(family == kernel.POISSON, np.inf, data[:, 1])
    exact = family == kernel.HYPERGEOMETRIC
    least = exact * np.maximum(data[:, 1] - data[:, 3], 0)
    most = np.where(exact, np.minimum(most, data[:, 2]), most)
    return (family == kernel.NORMAL) | ((least < events) & (events < most))


class Glmm(WorkingModel):
    """Fitted by maximum likelihood, with tau2 held at 0 if `common`.

    Dependent rows enter the likelihood one by one, each divided by its design effect, and get
    cluster-robust tests.
    """

    method = "GLMM"

    def __init__(
        self,
        rows: Rows,
        x: Floats | None,
        tables: Tables,
        measure: Measure,
        settings: BaselineSettings,
        overlap: Overlap | None,
        common: bool,
    ) -> None:
        x = np.ones((1, len(rows.y))) if x is None else x
        self._observed, notes = rows, []
        family, data = families(rows, tables, measure)
        # Newton's steps are taken in an orthonormal basis, so that a year needs no centring.
        basis, factor = orthonormal_basis(x)
        likelihood = Likelihood(family, data, np.zeros(len(family)), basis)
        self._random = not common and len(family) > len(x) and rows.studies > 1
        if self._random and not _between_limits(family, data).any():
            self._random = False
            self.knows_tau2 = False
            notes.append("The counts are too few to estimate τ², which is taken as 0.")
        repeats: Floats | float = 1.0
        try:
            self._likelihood, self._common, runaway = likelihood.bounded(basis @ rows.y)
            peak = self._highest(likelihood) if self._random else self._common
            free = self._random and not runaway.any()
            if overlap and overlap.unit.max() > 1:
                shared = -peak.tau2 * peak.rows[kernel.BY_MEAN_MEAN].mean()
                repeats = overlap.design_effects(settings.rho, min(shared, 1))
                self._likelihood = replace(self._likelihood, weight=1 / repeats)
                peak = self._likelihood.climb(peak.estimate, peak.tau2, free)
            self._peak = peak
        except np.linalg.LinAlgError:
            raise NotFitted(
                "The model for counts did not converge. Check the most extreme rows, or use "
                "fewer moderators."
            ) from None
        if runaway.any():
            where = "" if runaway.all() else f"In {runaway.sum()} of the rows, "
            notes.append(
                f"{where or 'Here '}maximum likelihood gives an infinite effect, as when a group "
                "has no events. Firth's penalty keeps it finite: its size is not well determined, "
                "and its interval and p-value are cautious."
            )
        if runaway.all() and len(x) == 1 and not rows.dependent:
            # Every study says the same, so there is no scatter for a t test to allow for.
            settings = settings.model_copy(update={"test": "z"})
        covariance, drift, curvature = self._likelihood.information(peak.rows)
        self._tau2_variance = 1 / curvature if free and min(peak.tau2, curvature) > 0 else np.nan
        if self._tau2_variance > 0:
            covariance = covariance + np.outer(drift, drift) * self._tau2_variance
        self.between, back = peak.tau2, np.linalg.inv(factor)
        information = np.maximum(-peak.rows[kernel.BY_MEAN_MEAN], 1e-12)
        fitted = back @ peak.estimate, back @ covariance @ back.T, peak.rows[kernel.BY_MEAN]
        super().__init__(rows, x, settings, *fitted, information, repeats)
        self.message = " ".join(filter(None, [*notes, self.message])) or None

    def _highest(self, plain: Likelihood) -> Peak:
        """Coming from above finds a peak that a large study may hide from tau2 = 0."""
        y, common = self._observed.y, self._common
        crude = plain.x @ y
        start = min(max(np.mean((y - crude @ plain.x) ** 2) / 2, 0.01), 4.0)
        peak = plain.climb((crude + common.estimate) / 2, start, free=True)
        if self._likelihood is not plain:  # the penalty is to have no say in tau2
            return self._likelihood.climb(common.estimate, peak.tau2)
        if peak.tau2 == 0 and common.rows[kernel.BY_TAU2].sum() > 0:
            peak = plain.climb(common.estimate, 0.0, free=True)
        return peak if peak.value > common.value else common

    @property
    def refit_cost(self) -> float:  # type: ignore[override]
        """A hypergeometric sum has terms in proportion to its count's standard deviation."""
        summed = self._likelihood.family == kernel.HYPERGEOMETRIC
        return 40 * (1 + np.mean(summed / np.sqrt(self._observed.v)))

    def heterogeneity(self) -> Heterogeneity:
        """Q is the score statistic of the common-effect model. I2 uses the rows' own variances."""
        rows, df = self._observed, len(self._observed.y) - len(self.x)
        if df == 0 or (len(self.x) == 1 and self._likelihood.prior.any()):
            return Heterogeneity(tau2=0.0)
        common = self._common.rows
        information = np.maximum(-common[kernel.BY_MEAN_MEAN], 1e-12)
        qe = np.nan if rows.dependent else float((common[kernel.BY_MEAN] ** 2 / information).sum())
        return of_tau2(self.x, rows.v, self.tau2, qe, {})

    def tau2_se(self) -> float:
        return np.nan if self._observed.dependent else np.sqrt(self._tau2_variance)

    def tau2_intervals(self, alpha: float) -> dict[str, tuple[float, float]]:
        """From the profile likelihood."""
        if not self._random or self._observed.dependent or self._likelihood.prior.any():
            return {}
        from scipy.optimize import brentq  # slow to import

        peak, critical = self._peak, -special.ndtri(alpha / 2)

        def excess(tau: float) -> float:
            fall = peak.value - self._likelihood.climb(peak.estimate, tau**2).value
            return np.sqrt(2 * max(fall, 0)) - critical

        near = np.sqrt(peak.tau2)
        low = brentq(excess, 0, near, rtol=1e-8) ** 2 if excess(0) > 0 else 0.0
        while near**2 < _LARGEST_TAU2:
            if excess(far := 2 * near + 0.25) > 0:
                return {"tau2": (low, brentq(excess, near, far, rtol=1e-8) ** 2)}
            near = far
        return {"tau2": (low, np.inf)}

    def criteria(self) -> Criteria:
        if self._observed.dependent or self._likelihood.prior.any():
            return Criteria()
        value, parameters = self._peak.value + self._constant, len(self.x) + self._random
        return Criteria.of(value, np.nan, parameters, len(self._observed.y))

    @cached_property
    def _constant(self) -> float:
        """What the kernel leaves out of the log-likelihood."""
        family, data = self._likelihood.family, self._likelihood.data
        events, trials = data[family == kernel.BINOMIAL, :2].T
        ways = -np.log1p(trials) - special.betaln(events + 1, trials - events + 1)
        orders = special.gammaln(data[family == kernel.POISSON, 0] + 1)
        return ways.sum() - orders.sum() - (family == kernel.NORMAL).sum() * np.log(2 * np.pi) / 2
