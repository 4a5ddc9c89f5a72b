"""What the methods for small-study effects share: the rows, and how small each one is."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from metagrove.models.choice import Choice, choose
from metagrove.models.model import Model, NotFitted
from metagrove.models.rows import Rows
from metagrove.plan.pooling_rule import FEWEST_BY_TEST, FEWEST_STUDIES, is_tested_by_size
from metagrove.table import EffectTable, Floats

_LARGE = 1e6  # a sample in which a variance is in proportion to 1 / n


class Smallness(NamedTuple):
    """`values` are on the scale of a standard error."""

    predictor: str
    rows: Rows
    values: Floats
    note: str | None = None


@dataclass(frozen=True)
class Funnel:
    table: EffectTable
    choice: Choice
    pooled: Model

    @property
    def as_first_release(self) -> bool:
        return self.choice.settings.small_study == "egger"

    @cached_property
    def rows(self) -> Rows:
        return self.choice.rows()

    @cached_property
    def sound(self) -> Choice:
        """The analysis to regress in. The bias of the usual one falls with the sample size, and
        would pass for a small-study effect, so where the rule departs from it, so does this."""
        choice, settings = self.choice, self.choice.settings
        if self.as_first_release or choice.departed or settings.method == "GLMM":
            return choice
        by_rule = choose(self.table, settings.model_copy(update={"method": None}))
        return by_rule if by_rule.departed or choice.of_counts else choice

    @property
    def sparse(self) -> bool:
        """The rows' own effects and variances are too far from normal to be used."""
        sound = self.sound
        if sound.settings.method == "GLMM" and not sound.departed:
            sound = choose(self.table, sound.settings.model_copy(update={"method": None}))
        return sound.departed and sound.of_counts

    def require_studies(self) -> None:
        fewest = FEWEST_BY_TEST[self.choice.settings.small_study]
        if self.rows.units < fewest:
            units = "clusters" if self.rows.clustered else "studies"
            raise NotFitted(
                f"Small-study effects are not examined with fewer than {fewest} {units}, "
                "because they cannot be told from chance."
            )

    def summary(self, model: Model, names: tuple[str, str, str]) -> dict[str, float]:
        """A model's intercept and its interval, under these names."""
        table = model.coefficients(np.eye(1, len(model.x)), self.choice.settings.alpha)
        estimate = table["estimate"]
        values = estimate, *self.sound.interval(estimate, table["ci_high"] - estimate)
        return {name: float(value[0]) for name, value in zip(names, values, strict=True)}

    @property
    def predictor(self) -> str:
        by_size = is_tested_by_size(self.choice.measure, self.choice.settings.small_study)
        return "sample size" if by_size else "standard error"

    @cached_property
    def smallness(self) -> Smallness:
        """From sample sizes where a standard error moves with the effect, which fakes asymmetry."""
        rows = self.rows
        if self.predictor == "standard error":
            return Smallness(self.predictor, rows, np.sqrt(rows.v))
        inverse = self._inverse_sizes()
        known = inverse > 0
        if known.all():
            given = self.table.n1 is not None and (self.table.n1[rows.index] > 0).all()
            note = "Sample sizes that the sheet lacks are worked out from the variances."
            return Smallness(self.predictor, rows, np.sqrt(inverse), None if given else note)
        if rows.where(known).units >= FEWEST_STUDIES:
            note = f"The {(~known).sum()} rows without a sample size are left out."
            return Smallness(self.predictor, rows.where(known), np.sqrt(inverse[known]), note)
        note = "Too few rows give their sample sizes, so standard errors stand in for them."
        return Smallness("standard error", rows, np.sqrt(rows.v), note)

    def _inverse_sizes(self) -> Floats:
        """Unknown sizes follow from the variance where its formula allows, with equal groups."""
        rows, measure, counts = self.rows, self.choice.measure, self.table.counts
        n1, n2 = (
            np.full(len(rows.y), np.nan) if sizes is None else sizes[rows.index]
            for sizes in (self.table.n1, self.table.n2)
        )
        if counts is not None and measure.counts:
            persons = measure.counts in ("table", "proportion")
            n1, n2 = (
                np.where(np.isnan(counts.total1[rows.index]) & persons, sizes, total[rows.index])
                for sizes, total in ((n1, counts.total1), (n2, counts.total2))
            )
        by_group = measure.small_study == "group sizes"
        with np.errstate(divide="ignore", invalid="ignore"):
            inverse = 1 / n1 + 1 / n2 if by_group else 1 / (n1 + np.nan_to_num(n2))
            if measure.variance_at is None:
                return inverse
            large = (2 * _LARGE, 2 * _LARGE) if by_group else (_LARGE, np.nan)
            implied = rows.v / (_LARGE * measure.variance_at(rows.y, *large))
        return np.where(np.isfinite(inverse), inverse, np.where(np.isfinite(implied), implied, 0))


def require_spread(values: Floats, name: str) -> None:
    if np.ptp(values) <= 1e-8 * values.max():
        raise NotFitted(f"{name} needs studies that differ in precision.")
