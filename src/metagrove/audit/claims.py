"""The manuscript's numbers against the results, each at the precision that it was printed with."""

import operator
import re
from typing import Any

from metagrove.audit.paths import ROW_NAMES, next_step
from metagrove.errors import InputError
from metagrove.measures import MEASURES
from metagrove.measures.scales import PLAIN, Scale
from metagrove.plan.claims import Claim, parse_printed
from metagrove.records import Record

_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_STORED_IN_PERCENT = re.compile(r"(?:^|\.)(?:i2(?:_\w+)?|(?:alone_)?r2|weight|weights\.\d+|level)$")


def claim_fault(claim: Claim, results: Record) -> str | None:
    """Why the claim does not hold, or None where it does."""
    said = f'"{claim.text}" ({claim.result})' if claim.text else claim.result
    try:
        value, scale = _value(claim, results)
    except InputError as error:
        return f"{said} cannot be checked: {error}"
    relation, number, percent = parse_printed(claim.value)
    if percent and not _STORED_IN_PERCENT.search(claim.result):
        # A ratio of means of 1.15 is 115% of the control's, and in the report a change of 15%.
        readings = 100 * value, 100 * (value - scale.origin)
        value = min(readings, key=lambda reading: abs(reading - float(number)))
    if relation in _RELATIONS:
        holds = _RELATIONS[relation](value, float(number))
    else:
        # A value exactly between two printed ones may be rounded either way.
        last_digit = 10.0 ** min(int(number.as_tuple().exponent), 300)
        holds = abs(value - float(number)) <= last_digit * (0.5 + 1e-9)
    found = f"{value:.8g}{'%' if percent else ''}"
    return None if holds else f"{said} is given as {claim.value}, but is {found}"


def _value(claim: Claim, results: Record) -> tuple[float, Scale]:
    *holders, value = _descend(results, claim.result)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError("the results hold no number there.")
    if not claim.back_transformed:
        return value, PLAIN
    # An outcome or a variant may have its own measure.
    inward = [holder for holder in holders if isinstance(holder, dict)]
    measure = MEASURES[[holder["measure"] for holder in inward if holder.get("measure")][-1]]
    if measure.back_words is None:
        raise InputError(f"{measure.name} has no other scale. Remove back_transformed.")
    sizes = [holder["accounting"].get("harmonic_n") for holder in inward if "accounting" in holder]
    scale = measure.sized(sizes[-1] if sizes else None).scale
    return float(scale.back(value)), scale


def _descend(node: Any, path: str) -> list[Any]:
    """All that lies on the way, with the value last."""
    passed = [node]
    while path:
        steps = _steps(passed[-1])
        step, path = next_step(path, steps)
        if len(steps[step]) > 1:
            raise InputError(f"several rows are called '{step}'. Give the row's position.")
        passed += steps[step]
    return passed


def _steps(node: Any) -> dict[str, list[Any]]:
    """A mapping's entries; a table's rows by name, and by position from 0."""
    if not isinstance(node, list):
        return {key: [value] for key, value in node.items()} if isinstance(node, dict) else {}
    steps: dict[str, list[Any]] = {}
    for row in node:
        if isinstance(row, dict) and (key := next((k for k in ROW_NAMES if k in row), None)):
            name = f"{row[key]}[{row['level']}]" if "level" in row else str(row[key])
            steps.setdefault(name, []).append(row)
    return {str(position): [row] for position, row in enumerate(node)} | steps
