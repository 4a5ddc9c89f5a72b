"""Mantel and Haenszel's common effect, which needs no correction of zero cells."""

from collections.abc import Callable

import numpy as np

from metagrove.measures import Measure
from metagrove.models.counts.overlap import Overlap
from metagrove.models.counts.tables import Tables
from metagrove.models.counts.working import WorkingModel
from metagrove.models.model import Heterogeneity, NotFitted
from metagrove.models.rows import Rows
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import Floats

# The estimate is sum(top) / sum(bottom), or its log. With them comes its variance.
Parts = tuple[Floats, Floats, float]


def _odds_ratio(tables: Tables) -> Parts:
    """With the variance of Robins, Breslow and Greenland."""
    (a, b, c, d), n = tables.cells, tables.total1 + tables.total2
    top, bottom = a * d / n, b * c / n
    shares = top / top.sum() + bottom / bottom.sum()
    return top, bottom, shares @ (((a + d) / top.sum() + (b + c) / bottom.sum()) / n) / 2


def _risk_ratio(tables: Tables) -> Parts:
    """With the variance of Greenland and Robins."""
    a, n1, c, n2 = tables
    top, bottom = a * n2 / (n1 + n2), c * n1 / (n1 + n2)
    spread = n1 * n2 * (a + c) / (n1 + n2) ** 2 - a * c / (n1 + n2)
    return top, bottom, spread.sum() / (top.sum() * bottom.sum())


def _rate_ratio(tables: Tables) -> Parts:
    x1, t1, x2, t2 = tables
    top, bottom = x1 * t2 / (t1 + t2), x2 * t1 / (t1 + t2)
    return top, bottom, (t1 * t2 / (t1 + t2) ** 2) @ (x1 + x2) / (top.sum() * bottom.sum())


def _risk_difference(tables: Tables) -> Parts:
    """With the variance of Sato, Greenland and Robins."""
    a, n1, c, n2 = tables
    n = n1 + n2
    top, bottom = (a * n2 - c * n1) / n, n1 * n2 / n
    slope = (n1**2 * c - n2**2 * a + n1 * n2 * (n2 - n1) / 2) / n**2
    spread = (a * (n2 - c) + c * (n1 - a)) / (2 * n)
    return top, bottom, (top.sum() / bottom.sum() * slope.sum() + spread.sum()) / bottom.sum() ** 2


def _rate_difference(tables: Tables) -> Parts:
    x1, t1, x2, t2 = tables
    top, bottom = (x1 * t2 - x2 * t1) / (t1 + t2), t1 * t2 / (t1 + t2)
    return top, bottom, ((x1 * t2**2 + x2 * t1**2) / (t1 + t2) ** 2).sum() / bottom.sum() ** 2


_PARTS: dict[tuple[str | None, str | None], Callable[[Tables], Parts]] = {
    ("table", "odds ratio"): _odds_ratio,
    ("table", "ratio"): _risk_ratio,
    ("table", "difference"): _risk_difference,
    ("rates", "ratio"): _rate_ratio,
    ("rates", "difference"): _rate_difference,
}


def has_mantel_haenszel(measure: Measure) -> bool:
    return (measure.counts, measure.contrast) in _PARTS


class MantelHaenszel(WorkingModel):
    method = "MH"

    def __init__(
        self,
        rows: Rows,
        tables: Tables,
        measure: Measure,
        settings: BaselineSettings,
        overlap: Overlap | None,
    ) -> None:
        repeats = overlap.of_outcomes(settings.rho) if overlap else 1.0
        with np.errstate(divide="ignore", invalid="ignore"):
            effective = Tables(*(cell / repeats for cell in tables))
            top, bottom, variance = _PARTS[measure.counts, measure.contrast](effective)
            estimate = top.sum() / bottom.sum()
        if not 0 < variance < np.inf:
            raise NotFitted(
                "Not estimable by Mantel-Haenszel: in one group the outcome never, or always, "
                "occurred. The default method allows for that."
            )
        scores, weights = top - estimate * bottom, bottom
        if measure.contrast != "difference":
            # Unlike the usual weights, these are positive wherever a table has an event.
            estimate, weights = np.log(estimate), (top + estimate * bottom) / 2
        unit = 1 / (variance * weights.sum())
        information = unit * np.maximum(weights, 1e-12 * weights.max())
        fitted = np.array([estimate]), np.array([[variance]]), unit * scores, information
        super().__init__(rows, np.ones((1, len(top))), settings, *fitted, repeats)
        self._tables, self._measure, self._shares = tables, measure, bottom / bottom.sum()

    def weights(self) -> Floats:
        return self._shares

    def heterogeneity(self) -> Heterogeneity:
        """Cochran's Q around this estimate, of the usual effects of the tables with an event."""
        tables, source = self._tables, self._measure.counts
        assert source is not None
        numbers = tables.cells if source == "table" else tables
        (y, v), _ = self._measure.formulas[source].of_counts(source, *numbers, to="only0")
        kept = tables.events1 + tables.events2 > 0
        if source == "table":
            kept &= numbers[1] + numbers[3] > 0
        if (df := int(kept.sum()) - 1) < 1 or self.rows.dependent:
            return Heterogeneity(tau2=0.0)
        return Heterogeneity.of_q(float(((y - self.estimate[0]) ** 2 / v)[kept].sum()), df)
