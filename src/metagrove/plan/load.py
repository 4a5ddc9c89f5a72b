"""From config.yaml to a checked Plan. No sheet is opened."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from metagrove.errors import Problem
from metagrove.plan.base import Place, explain
from metagrove.plan.defaults import Releases, pinned_plan
from metagrove.plan.document import FILL_IN, Document, read_document
from metagrove.plan.review import Plan, Review

Faults = Callable[[Plan], Iterable[tuple[Place, Problem]]]


class _Unwritten(Document):
    """Values that come from no file, and so have no lines."""

    def report(self, line: int, message: str, remedy: str = "") -> None:
        self.problems.append((line, Problem(message, remedy, self.file)))


def load_plan(
    source: str | Path | Mapping[str, Any],
    shown: str | None = None,
    releases: Releases | None = None,
    further: Faults = lambda plan: (),
) -> Plan:
    """The plan of a file or a mapping, or an InputError with every problem and its line.

    `shown` names the source there. Omitted settings take the defaults of the plan's own `defaults`,
    or else of `releases`. `further` finds more faults in a plan that is otherwise sound.
    """
    if isinstance(source, Mapping):
        document: Document = _Unwritten(shown or "the plan", Plan, dict(source))
    else:
        document = read_document(Path(source), Plan, shown or str(source))
    for place in document.unfilled:
        message = f"{'.'.join(map(str, place))} is still marked {FILL_IN}."
        document.report(document.line_of(place), message, "Fill it in, as its comment explains.")
    chosen = document.values.get("defaults") if isinstance(document.values, dict) else None
    values = pinned_plan(document.values, chosen if isinstance(chosen, str) else releases or {})
    Review.model_rebuild()  # for Plan to take over; else it is built within that, and again alone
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
