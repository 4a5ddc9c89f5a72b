"""What metagrove knows about a measure. No other module may ask for one by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from metagrove.measures import formulas
from metagrove.measures.formulas import Effects, Values
from metagrove.measures.scales import PLAIN, Scale

# What a row's cells amount to, with the arguments of a formula for it. `plan.forms` lists the
# cells that give each, so a measure's formulas are also its routes.
Source = Literal[
    "effect",  # yi, vi
    "g",  # g, n1, n2
    "means",  # m1, sd1, n1, m2, sd2, n2
    "d",  # Cohen's d, n1, n2
    "r",  # r, n
    "pre-post",  # of each group the mean change, the SD of the changes and n
    "pretest SD",  # the same with the pretest's SD; r, and whether to pool the SDs
    "paired means",  # m1, sd1, m2, sd2, n, r
    "pairs",  # the same, for a measure of two groups
    "paired d",  # the mean change over the changes' SD, n, r
    "change",  # m1 - m2, sd1, n, r
    "mean",  # the mean less the constant, sd, n
    "one d",  # a mean over its own SD, n
    "table",  # a, b, c, d
    "rates",  # x1, t1, x2, t2
    "proportion",  # events, others
    "rate",  # x, t
    "O-E",  # observed less expected events, and the variance of that
]
Counts = Literal["table", "rates", "proportion", "rate"]


@dataclass(frozen=True)
class Formula:
    effect: Callable[..., Effects]
    # The part of the variance that group 2 causes. None: in proportion to 1 / n2.
    control: Callable[..., Values] | None = None
    # The factor of the effect's square in its variance. None: as in the measure's `variance_at`.
    growth: Callable[..., Values] | None = None
    converted: bool = False  # by way of another measure
    # What a zero cell's correction changes. The plan's `to` makes it "both", but for "never".
    corrects: Literal["both", "variance", "nothing", "never"] = "both"
    needs: Literal["one sign", "two in a group"] | None = None

    def of_counts(
        self, source: Source, *numbers: Values, add: float = 0.5, to: str | None = None
    ) -> tuple[Effects, list[Values]]:
        """The effect under the zero-cell rule, and the numbers that gave its variance."""
        step = 2 if source in ("rates", "rate") else 1  # times take no correction
        corrects = self.corrects if to is None or self.corrects == "never" else "both"
        extra = formulas.zero_cell_addend(*numbers[::step], add=add, to=to or "only0")
        if corrects == "never":
            extra = 0
        elif corrects == "nothing":
            # Such a table has no weight, but its row needs numbers.
            extra = extra * formulas.lacks_contrast(*numbers)
        corrected = [value if at % step else value + extra for at, value in enumerate(numbers)]
        yi, vi = self.effect(*corrected)
        if corrects == "variance":
            yi = self.effect(*numbers)[0]
        return (yi, vi), corrected


AS_GIVEN = Formula(lambda yi, vi: (yi, vi))


@dataclass(frozen=True, kw_only=True)
class Measure:
    name: str  # as in metafor
    words: str  # the analysed scale, as it reads within a sentence
    short: str  # the head of a column on the reader's scale
    formulas: Mapping[Source, Formula]  # every measure can also be given ready-made
    groups: Literal[1, 2] | None
    small_study: Literal["standard error", "group sizes", "sample size", "Peters"]
    scale: Scale = PLAIN
    back_words: str | None = None  # the familiar scale, where that is another one
    scale_at: Callable[[float], Scale] | None = None  # where it depends on the sample size
    counts: Counts | None = None
    contrast: Literal["odds ratio", "ratio", "difference"] | None = None  # of two groups' counts
    variance_at: Callable[[Values, Values, Values], Values] | None = None  # of effect, n1, n2
    risk_at: Callable[[Values, Values], Values] | None = None  # group 1's: of effect, group 2's
    bias_at: Callable[..., Values] | None = None  # in small samples; of effect, variance, n1, n2
    has_pretest: bool = False  # a correlation may lower the constant part of every variance
    noisy_variance: bool = False  # it has an estimated factor that errs together with the effect
    plausible: float | None = None  # the coding checks query larger absolute values
    too_few: int = 1  # a sample must be larger than this
    signed: bool = True  # zero means "no effect", and the sign can be reversed
    cited: str | None = None  # the source of its formula, as the Methods cite it
    coded_words: str | None = None  # where a ready-made effect may be a near relative

    def __post_init__(self) -> None:
        if not self.formulas:
            raise ValueError(f"{self.name} has no formula.")
        if self.counts and self.counts not in self.formulas:
            raise ValueError(f"{self.name} has no formula for its counts.")
        if (self.counts in ("table", "rates")) != bool(self.contrast):
            raise ValueError(f"{self.name} needs a contrast if, and only if, it compares counts.")

    @property
    def weights_can_mislead(self) -> bool:
        """Whether the default rule may ever depart from the rows' own effects and variances."""
        return bool(self.counts or self.variance_at or self.bias_at)

    @property
    def null(self) -> float | None:
        return 0.0 if self.signed else None

    @property
    def shown_words(self) -> str:
        return "percent change" if self.scale.origin else self.back_words or self.words

    def formula(self, source: Source) -> Formula | None:
        return AS_GIVEN if source == "effect" else self.formulas.get(source)

    def sized(self, harmonic_n: float | None) -> Self:
        """With the scale that suits samples of this harmonic mean size."""
        if self.scale_at is None or harmonic_n is None:
            return self
        return replace(self, scale=self.scale_at(harmonic_n))

    def group_sizes(self, n1: Values, n2: Values) -> Values:
        """Where a measure compares two groups, a lone size is their total."""
        return np.where(np.isnan(n2) & (self.groups == 2), n1 / 2, [n1, n2])

    def weightless(
        self, events1: Values, total1: Values, events2: Values, total2: Values
    ) -> Values:
        """Which rows say nothing about a ratio: no events, or for odds nothing but events."""
        empty = (events1 + events2 == 0) & (self.contrast in ("ratio", "odds ratio"))
        full = (events1 + events2 == total1 + total2) & (self.contrast == "odds ratio")
        return empty | full

    def from_counts(self, *counts: Values) -> Effects:
        """From events and a total for each group, under the default rule for zero cells."""
        if self.counts is None:
            raise ValueError(f"{self.name} is not a measure of counts.")
        numbers = list(counts[: 2 * (self.groups or 1)])
        if self.counts in ("table", "proportion"):
            numbers[1::2] = [n - x for x, n in zip(numbers[::2], numbers[1::2], strict=True)]
        return self.formulas[self.counts].of_counts(self.counts, *numbers)[0]
