"""A review as a flat list of analyses. Nothing later knows how they were declared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

from metagrove.errors import InputError, Problem
from metagrove.plan.review import MAX_OUTCOMES, Outcome, Review, Settings

ByValues = Sequence[Mapping[str, str]]  # for each outcome, the value of each `by` column
Role = Literal["main", "sensitivity", "current defaults"]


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
            for settings in (outcome, *map(outcome.under, outcome.changes().values())):
                files += settings.files()
        return list(dict.fromkeys(files))


@dataclass(frozen=True)
class Analysis:
    outcome: str
    role: Role
    variant: str
    settings: Settings

    @property
    def place(self) -> tuple[str, ...]:
        """Where a review declares it, if it is a variant."""
        return ("sensitivity", self.variant) if self.role == "sensitivity" else ()


def outcomes(review: Review, name: str, values: ByValues = ()) -> dict[str, Outcome]:
    """Under `by`, the sheet's `values` make the outcomes. Without them, one stands for all."""
    if review.outcomes:
        return {key: review.outcome(change) for key, change in review.outcomes.items()}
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
        analyses.append(Analysis(name, "main", "", outcome))
        for variant, change in outcome.sensitivity.items():
            analyses.append(Analysis(name, "sensitivity", variant, outcome.under(change)))
        if name in current:
            analyses.append(Analysis(name, "current defaults", "", current[name]))
    return analyses


def specifications(outcome: Outcome) -> Iterator[dict[str, str]]:
    """Every combination of one option from each choice, the last choice changing fastest."""
    for options in product(*outcome.multiverse.values()) if outcome.multiverse else ():
        yield dict(zip(outcome.multiverse, options, strict=True))
