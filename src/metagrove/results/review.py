"""A whole review: its outcomes, their variants, and where they came from."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pydantic import PrivateAttr

from metagrove.errors import InputError
from metagrove.plan.review import Outcome
from metagrove.records import Record
from metagrove.results.base import Number, Result
from metagrove.results.baseline import Baseline, Estimate, Interval
from metagrove.results.bias import Adjusted
from metagrove.results.data import DataSummary
from metagrove.results.registration import Provenance
from metagrove.results.tree import TreeResult

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class TreeFinding(Result):
    """What a variant's primary tree says, and whether the main analysis' says the same."""

    supported: bool | None  # None: its test was skipped
    leaves: int
    moderators: list[str]
    holds: bool | None = None

    @classmethod
    def of(cls, tree: TreeResult) -> Self:
        """A tree that its test rejects counts as the root."""
        if tree.supported is False:
            return cls(supported=False, leaves=1, moderators=[])
        return cls(supported=tree.supported, leaves=tree.leaves, moderators=tree.moderators)

    def agrees_with(self, main: "TreeFinding") -> bool:
        """Both find nothing, or this one finds the main tree's moderators again."""
        return (self.leaves > 1) == (main.leaves > 1) and {*main.moderators} <= {*self.moderators}


class Variant(Result):
    """The review under other settings. What cannot be estimated is None, with a message."""

    measure: str | None = None
    k: int = 0
    studies: int = 0
    pooled: Estimate | None = None
    trees: dict[str, TreeFinding] = {}
    same_conclusion: bool | None = None
    message: str | None = None

    @classmethod
    def of(
        cls, measure: str, k: int, studies: int, pooled: Estimate, trees: dict[str, TreeFinding]
    ) -> Self:
        message = pooled.message if pooled.estimate is None else None
        return cls(
            measure=measure, k=k, studies=studies, pooled=pooled, trees=trees, message=message
        )

    @property
    def is_fitted(self) -> bool:
        return self.pooled is not None and self.pooled.estimate is not None


class Specification(Variant):
    options: dict[str, str]  # by choice


class OptionSummary(Result):
    option: str
    fitted: int
    median: Number  # of the estimates that are on the main analysis' scale
    same_conclusion: Number  # the share


class Choice(Result):
    choice: str
    spread: Number  # from the lowest to the highest of its options' medians
    options: list[OptionSummary]


class Multiverse(Result):
    specifications: list[Specification]
    fitted: int
    median: Number
    low: Number
    high: Number
    same_conclusion: Number  # the share of the fitted specifications
    tree_holds: Number = None  # likewise, under `multiverse_trees`
    choices: list[Choice]  # the one that moves the estimate most comes first


def same_conclusion(main: Interval, other: Interval | Adjusted, has_null: bool) -> bool | None:
    """Both intervals lie on one side of no effect, or both hold it.

    A proportion has no such value, so there the other estimate must lie in the main interval.
    """
    if main.ci_low is None or main.ci_high is None:
        return None
    if other.estimate is None or other.ci_low is None or other.ci_high is None:
        return None
    if not has_null:
        return main.ci_low <= other.estimate <= main.ci_high
    return (main.ci_low > 0, main.ci_high < 0) == (other.ci_low > 0, other.ci_high < 0)


class Absolute(Result):
    """Group 1's risk where group 2's is `assumed`."""

    assumed: float
    from_studies: bool
    risk: Number
    risk_low: Number
    risk_high: Number

    @property
    def differences(self) -> list[float | None]:
        risks = self.risk, self.risk_low, self.risk_high
        return [None if risk is None else risk - self.assumed for risk in risks]


class Named(Result):
    name: str
    title: str
    plan: Record  # the settings, with every default

    def summary(self) -> str:
        """The report's Summary, as text."""
        from metagrove.report.findings import summary_text

        return summary_text(self)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return self.summary()

    __str__ = __repr__


class Findings(Baseline, DataSummary, Named):
    """All that is found for one outcome."""

    measure: str
    trees: dict[str, TreeResult]
    primary_tree: str | None = None
    sensitivity: dict[str, Variant] = {}
    multiverse: Multiverse | None = None
    current_defaults: Variant | None = None  # where a frozen plan pins older ones
    absolute: list[Absolute] = []
    certainty: str | None = None  # the authors' own rating, and their comment
    comment: str | None = None

    _tables: "tuple[pd.DataFrame, pd.DataFrame] | None" = PrivateAttr(default=None)

    def attach(self, effects: "pd.DataFrame", excluded: "pd.DataFrame") -> None:
        self._tables = effects, excluded

    @property
    def effects(self) -> "pd.DataFrame":
        """The rows that gave an effect, as in effects.csv."""
        return self._attached()[0]

    @property
    def excluded(self) -> "pd.DataFrame":
        return self._attached()[1]

    def forest(self, ax: "Axes | None" = None) -> "Figure":
        """The report's forest plot, on `ax` or in a new figure."""
        from metagrove.report import plots

        return plots.forest(self, ax)

    def funnel(self, ax: "Axes | None" = None) -> "Figure":
        from metagrove.report import plots

        return plots.funnel(self, ax)

    def _attached(self) -> "tuple[pd.DataFrame, pd.DataFrame]":
        if self._tables is None:
            raise InputError("Stored results hold no rows. They are in data/processed.")
        return self._tables

    @cached_property
    def settings(self) -> Outcome:
        """`plan`, typed."""
        own = {key: value for key, value in self.plan.items() if key in Outcome.model_fields}
        return Outcome.checked(own)

    @property
    def tree(self) -> TreeResult | None:
        """The primary tree, on which alone the verdict about moderators rests."""
        return None if self.primary_tree is None else self.trees[self.primary_tree]


class OneOutcome(Findings, Provenance):
    """The results of a review without `by` or `outcomes`."""

    def each_outcome(self) -> list[Findings]:
        return [self]


class SeveralOutcomes(Named, Provenance):
    k: int
    studies: int
    outcomes: dict[str, Findings]
    without_effects: dict[str, str] = {}  # outcomes under `by` whose rows give none, and why

    def each_outcome(self) -> list[Findings]:
        return list(self.outcomes.values())


ReviewResults = OneOutcome | SeveralOutcomes


def review_results(stored: dict[str, Any]) -> ReviewResults:
    """From the content of a results.json of this or any earlier release."""
    return (SeveralOutcomes if "outcomes" in stored else OneOutcome).model_validate(stored)
