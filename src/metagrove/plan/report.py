"""A review's `report:`. These settings change what is shown, and never a result."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from metagrove.plan.base import Section, Text, Texts, as_list
from metagrove.text import fold

Count = Annotated[int, Field(ge=0)]
Pair = Annotated[Texts, Field(min_length=2, max_length=2)]
Risks = Annotated[list[Annotated[float, Field(gt=0, lt=1)]], BeforeValidator(as_list)]
Certainty = Literal["high", "moderate", "low", "very low"]


class Forest(Section):
    order: Text = "study"  # or effect, weight, sheet, or a column's name
    columns: Texts = Field(default=[], max_length=4)
    group: Text | None = None  # a nominal or ordinal moderator
    favours: Pair | None = None  # what lower and what higher values favour


class RiskOfBias(Section):
    """A column for each domain, and the words that the sheet has for each judgement."""

    domains: Texts = Field(min_length=1, max_length=12)
    overall: Text | None = None
    low: Texts = Field(default=["low", "low risk", "+"])
    some: Texts = Field(default=["some concerns", "unclear", "unclear risk", "moderate", "?"])
    high: Texts = Field(default=["high", "high risk", "serious", "critical", "-"])

    def judgement(self, cell: str) -> str | None:
        for level in ("low", "some", "high"):
            if fold(cell) in map(fold, getattr(self, level)):
                return level
        return None

    def columns(self) -> list[str]:
        return [*self.domains, *([self.overall] if self.overall else [])]


class Screening(Section):
    """The counts of a PRISMA 2020 flow diagram."""

    identified: dict[Text, Count] = Field(min_length=1)  # records, by database or register
    duplicates: Count = 0
    removed: Count = 0  # before screening, for other reasons
    screened: Count
    excluded: Count
    not_retrieved: Count = 0
    other_sources: dict[Text, Count] = Field(default={})  # reports, as from citation searching
    assessed: Count
    reports_excluded: dict[Text, Count] = Field(default={})  # by reason
    reports: Count | None = None  # of the included studies; None: those that are left
    studies: Count
    not_pooled: Count = 0  # included studies that give no effect

    @property
    def sought(self) -> int:
        return self.screened - self.excluded + sum(self.other_sources.values())

    @property
    def reports_included(self) -> int:
        return self.assessed - sum(self.reports_excluded.values())

    @model_validator(mode="after")
    def _counts_add_up(self) -> Self:
        left = sum(self.identified.values()) - self.duplicates - self.removed
        sums = {
            "screened": (left, "identified, less duplicates and removed,"),
            "assessed": (
                self.sought - self.not_retrieved,
                "screened and other_sources, less excluded and not_retrieved,",
            ),
            # A report may hold several studies, and a study have several reports.
            "studies" if self.reports is None else "reports": (
                self.reports_included,
                "assessed, less reports_excluded,",
            ),
        }
        faults = [
            f"{name} is {getattr(self, name):,}, but {words} leaves {right:,}"
            for name, (right, words) in sums.items()
            if getattr(self, name) != right
        ]
        if self.reports is None and self.studies != self.reports_included:
            faults.append("if studies and reports differ in number, give `reports` too")
        if self.excluded > self.screened:
            faults.append("more records are excluded than screened")
        if faults:
            raise ValueError("; ".join(faults))
        return self


class ReportSettings(Section):
    groups: Pair | None = None  # the names of group 1 and group 2
    forest: Forest = Field(default_factory=Forest)
    risk_of_bias: RiskOfBias | None = None
    screening: Screening | None = None
    # For the summary of findings, each as one value or by outcome. No risk: the controls' median.
    assumed_risk: Risks | dict[Text, Risks] | None = None
    certainty: Certainty | dict[Text, Certainty] | None = None
    comment: Text | dict[Text, Text] | None = None

    def carried(self) -> list[str]:
        """The sheet's columns that the report shows."""
        own_order = self.forest.order in ("study", "effect", "weight", "sheet")
        columns = [*self.forest.columns, *([] if own_order else [self.forest.order])]
        columns += self.risk_of_bias.columns() if self.risk_of_bias else []
        return list(dict.fromkeys(columns))
