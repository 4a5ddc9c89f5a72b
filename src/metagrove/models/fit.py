"""One fitted linear model, for independent or nested effects."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from math import isfinite

import numpy as np

from metagrove.models import heterogeneity, inference, robust
from metagrove.models.covariance import Covariance
from metagrove.models.estimators import Multilevel, fit_many, fit_one, orthonormal_basis
from metagrove.models.inference import choose_test
from metagrove.models.kernels.sandwich import LARGE
from metagrove.models.model import Criteria, Errors, Heterogeneity, JointTest, Model, NotFitted
from metagrove.models.rows import Rows
from metagrove.plan.baseline import DEFAULT_METHOD, BaselineSettings
from metagrove.table import Floats, Integers


class Fit(Model):
    """`x` has full rank. None stands for the intercept alone."""

    def __init__(self, rows: Rows, x: Floats | None, settings: BaselineSettings) -> None:
        self.rows, self.settings, self.method = rows, settings, settings.method or DEFAULT_METHOD
        self.x = np.ones((1, len(rows.y))) if x is None else x
        self.residual_df = len(rows.y) - len(self.x)
        centre = float(rows.y[len(rows.y) // 2])
        self.y = rows.y - centre
        self.variances, self.factor = self._solve()
        for name, variance in zip(rows.components, self.variances.tolist(), strict=True):
            setattr(self, name, variance)
        if not (isfinite(self.tau2) and np.isfinite(self.factor).all()):
            raise NotFitted(
                f"{self.method} did not converge for effects from {rows.y.min():.3g} to "
                f"{rows.y.max():.3g} with variances from {rows.v.min():.3g} to "
                f"{rows.v.max():.3g}. Check the most extreme rows."
            )
        if not self.factor.diagonal()[:-1].all():
            raise NotFitted("The variances are too unequal to tell the regression's terms apart.")
        # Rows are coefficients, columns are coordinates in the orthonormal basis.
        triangle = self.factor[:-1, :-1]
        self._axes = np.linalg.inv(triangle) if len(triangle) > 1 else 1 / triangle
        self.estimate = self._axes @ self.factor[:-1, -1]
        self.estimate[0] += centre
        self._sandwich: robust.Sandwich | None = None

    def _solve(self) -> tuple[Floats, Floats]:
        rows = self.rows
        if not rows.dependent:
            tau2, factor = fit_one(self.y, rows.v, self.x, self.method)
            return np.array([tau2]), factor
        if rows.clustered and self.spare_units < 1:
            raise NotFitted(
                f"The moderators tell all {rows.units} clusters apart, which leaves nothing to "
                "estimate the variation between clusters from. Use fewer that are constant in them."
            )
        fixed = self.method == "FE"
        variances = np.zeros(len(rows.components)) if fixed else self.likelihood.maximum()
        return variances, self.likelihood.factor(variances)

    @cached_property
    def likelihood(self) -> Multilevel:
        return Multilevel(self.rows, self.y, self.x, self.settings.rho, self.method == "REML")

    @property
    def basis(self) -> Floats:
        """Of the design, one row an effect, orthonormal under the inverse covariance."""
        return self.x.T @ self._axes

    @cached_property
    def spare_units(self) -> int:
        """The units, less the coefficients that only comparisons between units inform."""
        if len(self.x) == 1 or not self.rows.dependent:
            return self.rows.units - len(self.x)
        starts = self.rows.unit_starts
        inside = self.x - self.x[:, starts[:-1]].repeat(np.diff(starts), axis=1)
        within = np.count_nonzero(orthonormal_basis(inside)[1].diagonal())
        return self.rows.units - len(self.x) + int(within)

    @cached_property
    def test(self) -> str:  # type: ignore[override]
        test = choose_test(self.method, self.settings.test, self.rows.dependent)
        if self.rows.studies == 1:
            return "z"
        if test in ("knha", "CR2"):
            scatter = self.factor[-1, -1] if test == "knha" else np.abs(self.sandwich.scores).max()
            return test if scatter > inference.NO_RESIDUALS else "z"
        return test

    @property
    def message(self) -> str | None:  # type: ignore[override]
        if (single := self.rows.studies == 1) or self.rows.clusters == 1:
            unit, units = ("study", "studies") if single else ("cluster", "clusters")
            return (
                f"There is only one {unit}, so the variation between {units} is unknown and the "
                f"interval describes that {unit} alone."
            )
        if self.test == choose_test(self.method, self.settings.test, self.rows.dependent):
            return None
        name = "cluster-robust" if self.rows.dependent else "Knapp-Hartung"
        return (
            f"The studies agree exactly, so {name} standard errors would be 0. "
            "Model-based z tests are given instead."
        )

    @property
    def sandwich(self) -> robust.Sandwich:
        if self._sandwich is None:
            prepare_robust([self])
        assert self._sandwich is not None
        return self._sandwich

    @cached_property
    def _guard(self) -> inference.Guard | None:
        if self.settings.robust == "plain":
            return None
        p, floored_df = len(self.x), inference.floored_df(self.settings.test, len(self.x))
        if self.test == "CR2" and not len(self.sandwich.decided):
            return inference.Guard(floored_df)
        lone = self._lone_covariance() if (self.test, self.method) == ("CR2", "FE") else None
        exposure = self._exposure() if _doubts(self.settings, p) else None
        return inference.Guard(floored_df, max(self.spare_units, 1), lone, exposure)

    def _lone_covariance(self) -> Floats:
        """Of the axes that one unit decides, with the variation that a fixed effect leaves out."""
        random = Multilevel(self.rows, self.y, self.x, self.settings.rho, restricted=True)
        decided = self.basis @ self.sandwich.decided.T
        weights = self.likelihood.covariance.at(self.variances).solve(decided)
        return weights.T @ random.covariance.at(np.nan_to_num(random.maximum())).times(weights)

    def _exposure(self) -> Floats | None:
        if self.rows.dependent:
            solved = self.likelihood.covariance.at(self.variances).solve(self.x.T)
            sums = np.add.reduceat(solved, self.rows.unit_starts[:-1])
        else:
            sums = (self.x / (self.rows.v + self.tau2)).T
        precision = np.add.reduceat(1 / self.rows.v, self.rows.unit_starts[:-1])
        exposure = inference.exposures(sums, precision, np.array([0, len(sums)]), self.factor[None])
        return exposure[large] if (large := exposure.any(axis=1)).any() else None

    @cached_property
    def _scale_and_df(self) -> tuple[float, float]:
        length, df = self.factor[-1, -1:], np.array([self.residual_df], float)
        scale, df = inference.model_scale(self.test, length, df)
        return float(scale[0]), float(df[0])

    @property
    def scale(self) -> float:
        return self._scale_and_df[0]

    @property
    def covariance(self) -> Floats:
        return self._axes @ self._axes.T

    def errors(self, contrasts: Floats) -> Errors:
        axes = contrasts @ self._axes
        se = np.sqrt((axes**2).sum(axis=1))
        axes /= se[:, None]
        if self.test == "CR2":
            scale, df = inference.robust_scale(self.sandwich, axes, self._guard)
        else:
            scale, df = (np.full(len(se), value) for value in self._scale_and_df)
            scale = inference.floored(scale, df, self._guard.doubt(axes)) if self._guard else scale
        return Errors(se * np.sqrt(scale), se, df)

    def joint_test(self, contrasts: Floats) -> JointTest:
        axes, lengths = np.linalg.qr((contrasts @ self._axes).T)
        distance = np.linalg.solve(lengths.T, contrasts @ self.estimate)
        if self.test == "CR2":
            return inference.robust_test(self.sandwich, axes, distance, self._guard)
        return inference.model_test(*self._scale_and_df, axes, distance, self._guard)

    def heterogeneity(self) -> Heterogeneity:
        return heterogeneity.describe(self)

    def weights(self) -> Floats:
        weights = self.likelihood.covariance.at(self.variances).solve(self.x[:1].T)[:, 0]
        return weights / weights.sum()

    def tau2_se(self) -> float:
        return float(heterogeneity.tau2_standard_error(self))

    def tau2_intervals(self, alpha: float) -> dict[str, tuple[float, float]]:
        return heterogeneity.tau2_intervals(self, alpha)

    def criteria(self) -> Criteria:
        return heterogeneity.criteria(self)


def _doubts(settings: BaselineSettings, coefficients: int) -> bool:
    """Whether tests allow for a tau2 that only the large studies could show."""
    return settings.test == "adhoc" and settings.robust == "guarded" and coefficients > 1


def prepare_robust(models: Iterable[Model]) -> None:
    """Adjust the units of many fits at once, which is several times faster than fit by fit."""
    alike = defaultdict(list)
    for fit in models:
        if isinstance(fit, Fit) and fit.rows.dependent:
            alike[len(fit.x), *fit.likelihood.covariance.signs.tolist()].append(fit)
    for fits in alike.values():
        model = Covariance.joined([fit.likelihood.covariance.at(fit.variances) for fit in fits])
        basis = np.concatenate([fit.basis for fit in fits])
        ends = np.cumsum([0, *(len(fit.y) for fit in fits)]).tolist()
        firsts = [end + fit.rows.unit_starts[:-1] for fit, end in zip(fits, ends, strict=False)]
        starts = np.concatenate([*firsts, ends[-1:]])
        adjusted, decided = robust.adjusted_weights(model, basis, starts)
        stretched, lone = model.times(adjusted), (decided**2).sum(axis=1) > 0
        for fit, rows in zip(fits, map(slice, ends, ends[1:]), strict=True):
            starts, residuals = fit.rows.unit_starts, fit.y - basis[rows] @ fit.factor[:-1, -1]
            scores = np.add.reduceat(adjusted[rows] * residuals[:, None], starts[:-1])
            parts = basis[rows], adjusted[rows], stretched[rows]
            fit._sandwich = robust.Sandwich(*parts, scores, starts, decided[rows][lone[rows]])


def last_coefficients(
    y: Floats, v: Floats, x: Floats, starts: Integers, settings: BaselineSettings
) -> tuple[Floats, Floats, Floats]:
    """Its estimate, standard error and df in many problems of independent rows; NaN: no fit.

    Each is as `Fit` gives it without the collinear terms, in a hundredth of the time.
    """
    tau2, factors = fit_many(y, v, x, starts, settings.method or DEFAULT_METHOD)
    diagonal = factors.diagonal(axis1=1, axis2=2)
    spare = np.diff(starts) - np.count_nonzero(diagonal[:, :-1], axis=1)
    usable = np.isfinite(tau2 + diagonal[:, -1]) & (spare > 0) & (diagonal[:, -2] > 0)
    se = 1 / np.where(usable, diagonal[:, -2], np.nan)
    scale, df = inference.model_scale(settings.test, diagonal[:, -1], np.maximum(spare, 1.0))
    if _doubts(settings, len(x)) and len(v) and not v.max() <= LARGE * v.min():
        review = np.arange(len(se)).repeat(np.diff(starts))
        exposed = inference.exposures((x / (v + tau2[review])).T, 1 / v, starts, factors)
        floor = np.ones(len(se)) + np.bincount(review, exposed[:, -1] ** 2, len(se))
        scale = inference.floored(scale, df, floor)
    return factors[:, -2, -1] * se, se * np.sqrt(scale), df
