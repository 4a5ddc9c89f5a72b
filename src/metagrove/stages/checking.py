"""All that can be known of a plan without fitting: its bad input, and the size of its work."""

import tempfile
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from metagrove.errors import InputError, Problem
from metagrove.plan.analyses import Work
from metagrove.plan.document import read_document
from metagrove.plan.review import Plan, Review
from metagrove.plan.sheet import SheetPlan
from metagrove.plan.simulation import Simulation
from metagrove.records import Record, file_digest
from metagrove.stages import jobs, steps
from metagrove.stages.reading import Opened, refuse_sheets_among_outputs

_LONG_SECONDS = 30


@dataclass
class Checked:
    lines: list[str] = field(default_factory=list)  # what `metagrove check` prints
    workload: dict[str, dict[str, Record]] = field(default_factory=dict)  # by name and stage
    unchecked: list[str] = field(default_factory=list)  # a line for each review without its data

    def only(self, due: Mapping[str, Container[str]]) -> "Checked":
        workload = {
            name: {stage: load for stage, load in loads.items() if stage in due[name]}
            for name, loads in self.workload.items()
        }
        return Checked(self.lines, workload)

    def duration(self, cores: int | None) -> str | None:
        """A sentence on how long the work takes, if that is long. No cores: on a cluster."""
        seconds = {
            f"{name}/{stage}": load["seconds"]
            for name, loads in self.workload.items()
            for stage, load in loads.items()
        }
        total = sum(seconds.values())
        if total / (cores or 1) < _LONG_SECONDS:
            return None
        longest = max(seconds, key=lambda job: seconds[job])
        on = f"on {cores} core{'s' * (cores > 1)}" if cores else "of processor time"
        return (
            f"This will take roughly {_in_words(total / (cores or 1))} {on}, "
            f"{seconds[longest] / total:.0%} of it for {longest}."
        )


@dataclass(frozen=True)
class Preparing:
    """A review, with the folders of its first two stages."""

    work: Work
    data: jobs.Data
    validated: Path
    effects: Path
    fits: bool = True  # whether more than its report is due


def check(
    reviews: Sequence[Preparing], simulations: Mapping[str, Simulation], sheets: Path, scratch: Path
) -> Checked:
    """Raises one InputError for all reviews. It makes those folders that lie in `scratch`."""
    checked, problems = Checked(), []
    for review in reviews:
        work = review.work
        try:
            if review.effects.is_relative_to(scratch):
                if review.validated.is_relative_to(scratch):
                    steps.validate(work, sheets, review.data, review.validated)
                steps.effects(work, review.validated, review.effects)
            found = steps.check(work, review.effects, review.fits)
        except InputError as error:
            problems += error.problems
            continue
        checked.lines += found.lines
        checked.workload[work.name] = {
            stage: {"seconds": time, "cells": found.cells} for stage, time in found.seconds.items()
        }
    if problems:
        raise InputError(dict.fromkeys(problems))  # reviews may share a sheet
    for name, design in simulations.items():
        from metagrove.simulation import estimate_seconds

        cells = len(design.cells())
        checked.lines.append(f"{name}: {cells} cells of {design.simulations:,} simulations")
        load = {"seconds": estimate_seconds(design), "cells": 1000 * max(design.k)}
        checked.workload[f"simulations/{name}"] = {"simulate": load}
    return checked


def check_plan(opened: Opened, data_may_be_missing: bool = False) -> Checked:
    """The check of a whole plan, which leaves nothing behind."""
    works, reviews, skipped = opened.works(), [], []
    refuse_sheets_among_outputs(works, opened.sheets)
    with tempfile.TemporaryDirectory(prefix="metagrove-check-") as scratch:
        for name, work in works.items():
            data = {file: file_digest(opened.sheets / file) for file in work.files()}
            missing = [file for file in data if not (opened.sheets / file).exists()]
            if missing and data_may_be_missing:
                skipped.append(
                    f"{missing[0]} does not exist yet, so {name} was not checked against it."
                )
            else:
                folders = Path(scratch, name, "validate"), Path(scratch, name, "effects")
                reviews.append(Preparing(work, data, *folders))
        try:
            checked = check(reviews, opened.plan.simulations, opened.sheets, Path(scratch))
        except InputError as error:
            raise opened.located(error) from None
    checked.unchecked = skipped
    return checked


def sheet_problems(plan_file: Path, folder: Path) -> list[Problem]:
    """Of a plan that has faults: the problems of those sheets that it describes well enough."""
    problems: list[Problem] = []
    with suppress(InputError):
        document = read_document(plan_file, Plan, str(plan_file))
        match document.values:
            case {"reviews": dict(reviews)} if not document.unfilled:
                for review in reviews.values():
                    problems += _problems_of_sheet(review, folder)
    return list(dict.fromkeys(problems))


def _problems_of_sheet(review: object, folder: Path) -> list[Problem]:
    from metagrove.effects import compute_effects
    from metagrove.sheets import Source, validate_sheet

    # A misspelt `include` would bring up rows that were never meant to be read, and so would
    # reading all outcomes as one.
    if not isinstance(review, dict) or review.keys() - Review.model_fields.keys():
        return []
    if review.keys() & {"by", "outcomes"}:
        return []
    try:
        sheet = SheetPlan.checked({k: v for k, v in review.items() if k in SheetPlan.model_fields})
    except InputError:
        return []
    try:
        compute_effects(validate_sheet(Source(folder), sheet), sheet)
    except InputError as error:
        return error.problems
    return []


def _in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.0f} {unit}"
    return "a minute"
