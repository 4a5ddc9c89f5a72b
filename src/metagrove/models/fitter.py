"""All the models of one analysis: the same rule, the same rows, and each fitted once."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from metagrove.models.choice import Choice
from metagrove.models.design import ModelMatrix, Term, model_matrix, term_name
from metagrove.models.model import Model, critical_value
from metagrove.models.rows import Rows
from metagrove.plan.baseline import COMMON_METHODS
from metagrove.table import EffectTable, Floats

_ENTRIES_KEPT = 500_000  # rows times coefficients, of the regressions that are remembered


class Fitted(NamedTuple):
    matrix: ModelMatrix
    model: Model


class Fitter:
    """Whatever fits a model may raise NotFitted."""

    def __init__(self, table: EffectTable, choice: Choice) -> None:
        self.table, self.choice, self.settings = table, choice, choice.settings
        self._regressions: dict[Any, Fitted] = {}

    @cached_property
    def rows(self) -> Rows:
        return self.choice.rows()

    @cached_property
    def pooled(self) -> Model:
        return self.choice.fit(self.rows)

    def regression(
        self, terms: Sequence[Term], reference: Mapping[str, str], quadratic: Collection[str] = ()
    ) -> Fitted:
        names = {moderator.name for term in terms for moderator in term}
        coding = frozenset((name, reference.get(name), name in quadratic) for name in names)
        key = *map(term_name, terms), coding
        if key in self._regressions:
            return self._regressions[key]
        matrix = model_matrix(self.rows, terms, reference, quadratic)
        fitted = Fitted(matrix, self.choice.fit(matrix.rows, matrix.x) if terms else self.pooled)
        if sum(kept.matrix.x.size for kept in self._regressions.values()) < _ENTRIES_KEPT:
            self._regressions[key] = fitted
        return fitted

    def explained_percent(self, fitted: Fitted) -> float:
        """R2: how much the moderators remove of the tau2 of the same rows."""
        rows, model = fitted.matrix.rows, fitted.model
        if model.method in COMMON_METHODS or len(model.x) == 1:
            return np.nan
        total = (self.pooled if rows is self.rows else self.choice.fit(rows)).tau2
        return max(0.0, 100 * (1 - model.tau2 / total)) if total > 0 else 0.0

    def means(self, model: Model, contrasts: Floats | None = None) -> dict[str, Floats]:
        """Contrasts that are mean effects, or else the pooled one, with prediction intervals."""
        alpha = self.settings.alpha
        means = model.coefficients(contrasts, alpha)
        estimate, se, factor = means["estimate"], means["se"], critical_value(means["df"], alpha)
        means["ci_low"], means["ci_high"] = self.choice.interval(estimate, factor * se)
        varies = model.knows_tau2 and model.method not in COMMON_METHODS and model.rows.studies > 1
        margin = factor * np.sqrt(se**2 + (model.tau2 if varies else np.nan))
        means["prediction_low"], means["prediction_high"] = self.choice.interval(estimate, margin)
        return means

    def weights(self) -> list[float]:
        """Each of the table's rows in the pooled estimate, in percent; none if it is no mean."""
        if (shares := self.pooled.weights()) is None:
            return []
        return np.bincount(self.rows.index, 100 * shares, len(self.table.y)).tolist()


def entry(columns: Mapping[str, Floats], at: int, names: Collection[str]) -> dict[str, Any]:
    """One row of those columns that are among `names`."""
    return {name: float(column[at]) for name, column in columns.items() if name in names}
