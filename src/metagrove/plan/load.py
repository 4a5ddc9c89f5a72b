"""From config.yaml to a checked Plan. No sheet is opened."""

from pathlib import Path

from pydantic import ValidationError

from metagrove.plan.base import explain
from metagrove.plan.document import FILL_IN, read_document
from metagrove.plan.review import Plan


def load_plan(path: str | Path, shown: str | None = None) -> Plan:
    """The plan, or an InputError with every problem and its line. `shown` names the file there."""
    document = read_document(Path(path), Plan, shown or str(path))
    for place in document.unfilled:
        message = f"{'.'.join(map(str, place))} is still marked {FILL_IN}."
        document.report(document.line_of(place), message, "Fill it in, as its comment explains.")
    try:
        plan = Plan.model_validate(document.values)
    except ValidationError as error:
        for place, problem in explain(Plan, error):
            if not any(mark[: len(place)] == place for mark in document.unfilled):
                document.report(document.line_of(place), problem.message, problem.remedy)
        raise document.refusal() from None
    if document.problems:
        raise document.refusal()
    return plan
