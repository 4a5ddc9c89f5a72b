"""The manuscript's numbers against the results, each at the precision that it was printed with."""

import operator
import re
from typing import Any

from metagrove.errors import InputError, did_you_mean
from metagrove.measures import MEASURES
from metagrove.plan.claims import Claim, parse_printed
from metagrove.records import Record

_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ROW_NAMES = ("term", "rule", "study", "moderator")
_STORED_IN_PERCENT = re.compile(r"i2(_between|_within)?|(alone_)?r2|weight")


def claim_fault(claim: Claim, results: Record) -> str | None:
    """Why the claim does not hold, or None where it does."""
    said = f'"{claim.text}" ({claim.result})' if claim.text else claim.result
    try:
        value = _value(claim, results)
    except InputError as error:
        return f"{said} cannot be checked: {error}"
    relation, number, percent = parse_printed(claim.value)
    if percent and not _STORED_IN_PERCENT.fullmatch(claim.result.rpartition(".")[2]):
        value *= 100
    if relation in _RELATIONS:
        holds = _RELATIONS[relation](value, float(number))
    else:
        # A value exactly between two printed ones may be rounded either way.
        last_digit = 10.0 ** min(int(number.as_tuple().exponent), 300)
        holds = abs(value - float(number)) <= last_digit * (0.5 + 1e-9)
    found = f"{value:.8g}{'%' if percent else ''}"
    return None if holds else f"{said} is given as {claim.value}, but is {found}"


def _value(claim: Claim, results: Record) -> float:
    value = _look_up(results, claim.result)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError("the results hold no number there.")
    if not claim.back_transformed:
        return value
    back_transform = MEASURES[results["measure"]].back_transform
    if back_transform is None:
        raise InputError(f"{results['measure']} has no other scale. Remove back_transformed.")
    return back_transform(value)


def _look_up(node: Any, path: str) -> Any:
    while path:
        steps = _steps(node)
        # Names such as "eye_assess[E.1.b]" hold dots themselves.
        fitting = [step for step in steps if f"{path}.".startswith(f"{step}.")]
        if not fitting:
            name = path.partition(".")[0]
            raise InputError(f"the results have no '{name}' there. {did_you_mean(name, steps)}")
        step = max(fitting, key=len)
        node, path = steps[step], path[len(step) + 1 :]
    return node


def _steps(node: Any) -> dict[str, Any]:
    """A mapping's entries; a table's rows by name, and by position from 0."""
    if not isinstance(node, list):
        return node if isinstance(node, dict) else {}
    steps: dict[str, Any] = {}
    for row in node:
        if isinstance(row, dict) and (key := next((k for k in _ROW_NAMES if k in row), None)):
            steps.setdefault(str(row[key]), row)
    return {str(position): row for position, row in enumerate(node)} | steps
