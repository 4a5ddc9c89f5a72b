"""From config.yaml to a checked Plan. No sheet is opened."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pydantic import ValidationError

from metagrove.errors import Problem
from metagrove.plan.base import Place, explain
from metagrove.plan.defaults import Releases, pinned_plan
from metagrove.plan.document import FILL_IN, read_document
from metagrove.plan.review import Plan

Faults = Callable[[Plan], Iterable[tuple[Place, Problem]]]


def load_plan(
    path: str | Path,
    shown: str | None = None,
    releases: Releases | None = None,
    further: Faults = lambda plan: (),
) -> Plan:
    """The plan, or an InputError with every problem and its line.

    `shown` names the file there. Omitted settings take the defaults of the plan's own `defaults`,
    or else of `releases`. `further` finds more faults in a plan that is otherwise sound.
    """
    document = read_document(Path(path), Plan, shown or str(path))
    for place in document.unfilled:
        message = f"{'.'.join(map(str, place))} is still marked {FILL_IN}."
        document.report(document.line_of(place), message, "Fill it in, as its comment explains.")
    chosen = document.values.get("defaults") if isinstance(document.values, dict) else None
    values = pinned_plan(document.values, chosen if isinstance(chosen, str) else releases or {})
    try:
        plan = Plan.model_validate(values)
    except ValidationError as error:
        for place, problem in explain(Plan, error):
            if not any(mark[: len(place)] == place for mark in document.unfilled):
                document.report(document.line_of(place), problem.message, problem.remedy)
        raise document.refusal() from None
    for place, problem in further(plan):
        document.report(document.line_of(place), problem.message, problem.remedy)
    if document.problems:
        raise document.refusal()
    return plan
