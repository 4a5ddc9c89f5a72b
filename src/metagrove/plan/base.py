"""What all sections of the plan share: no unknown keys, and errors in plain words."""

import reprlib
from collections.abc import Iterable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Self, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from metagrove.errors import InputError, Problem, did_you_mean

Place = tuple[str | int, ...]

MAX_LEVELS = 1_000  # of one moderator

_PLAIN_WORDS = {
    "model_type": "should be settings, written as `name: value`",
    "dict_type": "should be entries written as `name: value`",
    "list_type": "should be a list, such as [a, b]",
    "tuple_type": "should be a list, such as [a, b]",
    "string_type": "should be one piece of text (put quotes around brackets and colons)",
    "int_parsing": "should be a whole number, in plain digits",
    "float_parsing": "should be a number, with a decimal point",
    "bool_parsing": "should be true or false",
    "too_short": "should not be empty",
    "string_too_short": "should not be empty",
}


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def as_list(value: Any) -> Any:
    """One value may stand for a list of one."""
    return [value] if isinstance(value, str | int | float) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]


class Section(BaseModel):
    """One mapping of the plan, which is also the keywords of a Python function."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """The section with these values, or an InputError that lists all that is wrong."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(problem for _, problem in explain(cls, error)) from None


def explain(root: type[Section], error: ValidationError) -> list[tuple[Place, Problem]]:
    """One problem for each faulty setting, with the keys that lead to it."""
    found: dict[Place, Problem] = {}
    own_faults = set()
    for detail in error.errors():
        place, parents = follow(root, detail["loc"], tagged=True)
        key, kind = ".".join(map(str, place)), detail["type"]
        lead = f"{key}: " if key else ""
        if kind == "explained":  # by the section that a change was laid over
            inner, depth = detail["ctx"]["problem"], detail["ctx"]["depth"]
            within = ".".join(map(str, place[: len(place) - depth]))
            problem = Problem(f"{within}{'.' if depth else ': '}{inner.message}", inner.remedy)
        elif kind == "extra_forbidden":
            known = [name for parent in parents for name in getattr(parent, "model_fields", ())]
            hint = did_you_mean(str(place[-1]).lower(), known)
            if detail["input"] == {} and not hint:
                hint = (
                    "Within { }, a comma starts a new setting: use a decimal point, and quotes "
                    "around text with a comma. A colon needs a space after it."
                )
            problem = Problem(f"{key} is not a setting.", hint or f"Known: {', '.join(known)}.")
        elif kind == "missing":
            asked = [parent.model_fields.get(place[-1]) for parent in parents if is_section(parent)]
            hint = next((field.description for field in asked if field and field.description), "")
            problem = Problem(f"{key} is required.", hint)
        elif kind == "value_error":
            problem = Problem(
                f"{lead}{str(detail['ctx']['error']).rstrip('.')}.".replace("?.", "?")
            )
        else:
            words = _PLAIN_WORDS.get(kind, detail["msg"].removeprefix("Input "))
            problem = Problem(f"{lead}{words}, but is {reprlib.repr(detail['input'])}.")
        if kind in ("value_error", "explained"):
            own_faults.add(place)
        if place not in found or kind == "value_error":
            found[place] = problem
    # A value that may take several forms fails as each of them; the deepest is the one meant.
    outer = {place[:length] for place in found for length in range(len(place))}
    outer -= own_faults
    return [(place, problem) for place, problem in found.items() if place not in outer]


def is_section(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Section)


def follow(
    root: type[Section], keys: Iterable[str | int], tagged: bool = False
) -> tuple[Place, list[Any]]:
    """The keys as the user wrote them, and the types that may hold the last of them.

    With `tagged`, the keys are pydantic's, which also name the member of each union.
    """
    place: list[str | int] = []
    parents: list[Any] = []
    kinds: list[Any] = [root]
    tag_is_next = False
    for key in keys:
        if tag_is_next or key == "[key]":
            tag_is_next = False
            continue
        place.append(key)
        parents = kinds
        inner = [members(held) for parent in parents for held in _held(parent, key)]
        kinds = [kind for options in inner for kind in options]
        tag_is_next = tagged and any(len(options) > 1 for options in inner)
    return tuple(place), parents


def _held(parent: Any, key: str | int) -> list[Any]:
    if is_section(parent):
        return [parent.model_fields[key].annotation] if key in parent.model_fields else []
    if get_origin(parent) is dict:
        return [get_args(parent)[1]]
    return list(get_args(parent)[:1]) if get_origin(parent) in (list, tuple) else []


def members(kind: Any) -> list[Any]:
    """The plain types that a value of this one may have, other than None."""
    if get_origin(kind) is Annotated:
        return members(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [member for option in get_args(kind) for member in members(option)]
    return [] if kind is NoneType else [kind]
