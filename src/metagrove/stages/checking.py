"""All that can be known of a plan without fitting: its bad input, and the size of its work."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from metagrove import models, simulation, trees
from metagrove.effects import ReviewEffects, compute_effects
from metagrove.errors import InputError, Problem
from metagrove.plan.document import read_document
from metagrove.plan.review import Plan, Review
from metagrove.plan.sheet import SheetPlan
from metagrove.records import Record
from metagrove.sheets import validate_sheet

_LONG_SECONDS = 30
_ROWS_SHOWN = 10


@dataclass
class Checked:
    lines: list[str] = field(default_factory=list)  # what `metagrove check` prints
    workload: dict[str, Record] = field(default_factory=dict)  # by job: seconds, cells

    def duration(self, cores: int | None) -> str | None:
        """A sentence on how long the work takes, if that is long. No cores: on a cluster."""
        total = sum(load["seconds"] for load in self.workload.values())
        if total / (cores or 1) < _LONG_SECONDS:
            return None
        longest = max(self.workload, key=lambda job: self.workload[job]["seconds"])
        on = f"on {cores} core{'s' * (cores > 1)}" if cores else "of processor time"
        share = self.workload[longest]["seconds"] / total
        return (
            f"This will take roughly {_in_words(total / (cores or 1))} {on}, "
            f"{share:.0%} of it for {longest.removesuffix('/fit')}."
        )


def check_plan(plan: Plan, folder: Path, due: Container[str] | None = None) -> Checked:
    """Raises one InputError for all reviews. With `due`, only those jobs count."""
    checked, problems = Checked(), []
    for name, review in plan.reviews.items():
        if due is None or f"{name}/report" in due:
            try:
                _check_review(checked, name, review, folder)
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(dict.fromkeys(problems))  # reviews may share a sheet
    for name, design in plan.simulations.items():
        cells = len(design.cells())
        checked.lines.append(f"{name}: {cells} cells of {design.simulations:,} simulations")
        load = {"seconds": simulation.estimate_seconds(design), "cells": 1000 * max(design.k)}
        checked.workload[f"simulations/{name}/simulate"] = load
    if due is not None:
        checked.workload = {job: load for job, load in checked.workload.items() if job in due}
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
    # A misspelt `include` would bring up rows that were never meant to be read.
    if not isinstance(review, dict) or review.keys() - Review.model_fields.keys():
        return []
    try:
        sheet = SheetPlan.checked({k: v for k, v in review.items() if k in SheetPlan.model_fields})
    except InputError:
        return []
    try:
        _effects(sheet, folder)
    except InputError as error:
        return error.problems
    return []


def _effects(sheet: SheetPlan, folder: Path) -> ReviewEffects:
    return compute_effects(validate_sheet(folder / sheet.data, sheet), sheet)


def _check_review(checked: Checked, name: str, review: Review, folder: Path) -> None:
    computed = _effects(review.sheet_plan(), folder)
    effects, moderators = computed.effects, list(review.moderators)
    problems = []
    try:
        models.check_baseline(effects, moderators, review.baseline)
    except InputError as error:
        problems += _under(f"{name}.baseline", error.problems)
    seconds = {"baseline": 0.0, "report": 3.0 + len(effects) / 5000}
    for tree, settings in review.trees.items():
        try:
            seconds[f"trees/{tree}/fit"] = trees.estimate_seconds(
                effects, moderators, settings, "study"
            )
            seconds[f"trees/{tree}/detectable"] = simulation.detectable_seconds(
                effects, moderators, settings, review.detectable
            )
        except InputError as error:
            problems += _under(f"{name}.trees.{tree}", error.problems)
    if problems:
        raise InputError(problems)
    for job, time in seconds.items():
        checked.workload[f"{name}/{job}"] = {"seconds": time, "cells": effects.size}
    counts = computed.accounting
    checked.lines.append(
        f"{name}: {counts['included']} of the {counts['raw']} rows in {review.data} "
        f"give an effect, from {effects['study'].nunique()} studies"
    )
    checked.lines += [
        f"  excluded, {entry['rows']}: {entry['reason']}" for entry in counts["reasons"]
    ]
    checked.lines += [f"  please check {_query(entry)}" for entry in computed.checks]


def _query(check: Record) -> str:
    rows, places = check["rows"], [f"column '{check['column']}'"] if check["column"] else []
    if rows:
        more = f" and {len(rows) - _ROWS_SHOWN} more" if len(rows) > _ROWS_SHOWN else ""
        places.append(f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:_ROWS_SHOWN]))}{more}")
    return f"{', '.join(places) or 'the sheet'}: {check['message']}"


def _under(setting: str, problems: list[Problem]) -> list[Problem]:
    return [replace(problem, file=problem.file or f"reviews.{setting}") for problem in problems]


def _in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.0f} {unit}"
    return "a minute"
