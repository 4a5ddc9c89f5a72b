"""A review as a flat list of analyses. Nothing later knows how they were declared."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal

from metagrove.errors import InputError, Problem
from metagrove.plan.baseline import OF_TREES
from metagrove.plan.review import MAX_OUTCOMES, Outcome, Review, Settings
from metagrove.plan.sheet import SheetPlan

ByValues = Sequence[Mapping[str, str]]  # for each outcome, the value of each `by` column
Role = Literal["main", "sensitivity", "current defaults", "specification"]

_SHEET_KEYS = set(SheetPlan.model_fields)


@dataclass(frozen=True)
class Work:
    """One review of a plan."""

    name: str
    review: Review
    seed: int
    current: Review | None = None  # under today's defaults, where a frozen plan pins others

    def files(self) -> list[str]:
        """Every sheet that the review or a variant of it reads, the main one first."""
        files = []
        for outcome in outcomes(self.review, self.name).values():
            for settings in (outcome, *outcome.variants.values()):
                files += settings.files()
        return list(dict.fromkeys(files))


@dataclass(frozen=True)
class Analysis:
    """Equal keys mean equal work, which is then done once."""

    outcome: str
    role: Role
    variant: str
    settings: Settings
    place: tuple[str, ...] = ()  # where the review declares it

    @property
    def name(self) -> str:
        return (
            self.outcome if self.role == "main" else f"{self.outcome}, {self.role} {self.variant}"
        )

    @property
    def carried(self) -> list[str]:
        return self.settings.report.carried() if self.role == "main" else []

    @cached_property
    def data_key(self) -> str:
        shown = {"moderators": {"__all__": {"label", "labels"}}}
        read = self.settings.model_dump_json(include=_SHEET_KEYS, exclude=shown)
        return hashlib.sha256(f"{read}{self.carried}".encode()).hexdigest()[:16]

    @property
    def baseline_key(self) -> str:
        return f"{self.settings.baseline.model_dump_json()}{self.settings.effect.variance}"

    @property
    def tree_key(self) -> str:
        """Of the primary tree's verdict. The baseline says only which rows take part in it."""
        tree = self.settings.trees.get(self.settings.primary_tree or "")
        grown = tree.model_dump_json() if tree else ""
        return self.data_key + grown + self.settings.baseline.double_zero

    def growing(self) -> str:
        """All that its trees depend on."""
        taken = {key for tree in self.settings.trees.values() for key in OF_TREES[tree.search]}
        parts: dict[str, Any] = {"trees": True, "detectable": True, "baseline": taken}
        return self.settings.model_dump_json(include=parts)


def outcomes(review: Review, name: str, values: ByValues = ()) -> dict[str, Outcome]:
    """Under `by`, the sheet's `values` make the outcomes. Without them, one stands for all."""
    if review.outcomes:
        return review.listed_outcomes
    if not values:
        return {name: review}
    if len(values) > MAX_OUTCOMES:
        message = f"`by` gives {len(values):,} outcomes, and the limit is {MAX_OUTCOMES}."
        raise InputError(
            Problem(message, "Is it the right column?", review.data, None, review.by[0])
        )
    found = {}
    for cells in values:
        key = "_".join(cells.values())
        if key in found:
            message = f"two outcomes would both be named '{key}'."
            remedy = "Rename a value that holds an underscore."
            raise InputError(Problem(message, remedy, review.data, None, review.by[0]))
        own_rows = {column: [value] for column, value in cells.items()}
        found[key] = review.outcome({"include": own_rows, "title": ", ".join(cells.values())})
    return found


def expand(work: Work, values: ByValues = ()) -> list[Analysis]:
    """Each outcome's main analysis, and then its variants."""
    analyses = []
    current = outcomes(work.current, work.name, values) if work.current else {}
    for name, outcome in outcomes(work.review, work.name, values).items():
        own = ("outcomes", name) if work.review.outcomes else ()
        analyses.append(Analysis(name, "main", "", outcome, own))
        for variant in outcome.sensitivity:
            inherited = variant in work.review.sensitivity
            place = (*(() if inherited else own), "sensitivity", variant)
            settings = outcome.variants["sensitivity", variant]
            analyses.append(Analysis(name, "sensitivity", variant, settings, place))
        if name in current:
            analyses.append(Analysis(name, "current defaults", "", current[name]))
    return analyses


def specifications(outcome: Outcome) -> Iterator[dict[str, str]]:
    """Every combination of one option from each choice, the last choice changing fastest."""
    for options in product(*outcome.multiverse.values()) if outcome.multiverse else ():
        yield dict(zip(outcome.multiverse, options, strict=True))


def other_outcome(by: list[str]) -> tuple[str, ...]:
    """How the reasons begin for which an outcome leaves out the rows of the others."""
    return tuple(f"include: {column} is not " for column in by)
