"""A review with changes: how an outcome, a variant or an option is laid over it."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from metagrove.plan.base import Section, explain

Change = dict[str, Any]
Place = tuple[str, ...]
Valid = TypeVar("Valid")

VARIANT_KEYS = ("sensitivity", "multiverse")


def changed(values: Mapping[str, Any], change: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key, `exclude` and `corrections` add, null removes, others replace."""
    result = merged(values, change)
    if isinstance(change.get("include"), dict):  # a condition is one value, however it is written
        conditions = {**values.get("include", {}), **change["include"]}
        result["include"] = {name: one for name, one in conditions.items() if one is not None}
    if isinstance(added := change.get("exclude"), dict | list):
        entries = [{name: one} for name, one in added.items()] if isinstance(added, dict) else added
        result["exclude"] = [*values.get("exclude", []), *entries]
    if isinstance(change.get("corrections"), list):
        result["corrections"] = [*values.get("corrections", []), *change["corrections"]]
    if "study" in change and change["study"] is None:  # declares the rows independent
        result["study"] = None
    if "trees" in change and not change["trees"]:
        result["trees"] = {}
    return result


def merged(values: Mapping[str, Any], change: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(values)
    for key, value in change.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


def without_defaults(section: Section, keep: tuple[str, ...] = ()) -> dict[str, Any]:
    """The fewest settings that give this section, so that a default can follow a change."""
    values = section.model_dump(mode="json")
    for key in [key for key in values if key not in keep]:
        fewer = {name: value for name, value in values.items() if name != key}
        try:
            if type(section).model_validate(fewer).__dict__ == section.__dict__:
                values = fewer
        except ValidationError:
            continue
    return values


def each_valid(
    changes: Mapping[Place, Any], apply: Callable[[Any], Valid], kind: type[Section]
) -> dict[Place, Valid]:
    """What `apply` makes of each change, or one ValidationError with each fault at its place."""
    made, faults = {}, list[InitErrorDetails]()
    for place, change in changes.items():
        try:
            made[place] = apply(change)
        except ValidationError as error:
            for inner, problem in explain(kind, error):
                # A variant that an outcome inherits stands in the review's lines.
                inherited = inner and inner[0] in VARIANT_KEYS and inner[0] not in change
                context = {"problem": problem, "depth": len(inner)}
                fault = PydanticCustomError("explained", "", context)
                at = inner if inherited else (*place, *inner)
                faults.append({"type": fault, "loc": at, "input": None})
    if faults:
        raise ValidationError.from_exception_data("changes", faults)
    return made
