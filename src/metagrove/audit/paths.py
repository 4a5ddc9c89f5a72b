"""Whether a claim's path can exist, as told by the results' types and the plan's names."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from metagrove.errors import InputError, Problem, did_you_mean
from metagrove.measures import MEASURES
from metagrove.plan.base import Place, members
from metagrove.plan.claims import Claim
from metagrove.plan.review import Outcome, Plan, Review

ROW_NAMES = ("term", "rule", "question", "study", "moderator", "choice", "option", "name")


def next_step(path: str, steps: Collection[str]) -> tuple[str, str]:
    """The step that the path starts with, and the rest of it."""
    # Names such as "eye_assess[E.1.b]" hold dots themselves.
    fitting = [step for step in steps if f"{path}.".startswith(f"{step}.")]
    if not fitting:
        name = path.partition(".")[0]
        hint = (
            did_you_mean(name, steps) or f"They have: {', '.join(list(steps)[:20]) or 'nothing'}."
        )
        raise InputError(f"the results have no '{name}' there. {hint}")
    step = max(fitting, key=len)
    return step, path[len(step) + 1 :]


def impossible_claims(plan: Plan) -> Iterator[tuple[Place, Problem]]:
    for name, review in plan.reviews.items():
        for position, claim in enumerate(review.claims):
            try:
                _check(claim, review)
            except InputError as error:
                place = ("reviews", name, "claims", position, "result")
                yield place, Problem(f"the claim on {claim.result} cannot hold: {error}")


def _check(claim: Claim, review: Review) -> None:
    from metagrove.results.review import OneOutcome, SeveralOutcomes  # only plans with claims wait

    _follow(SeveralOutcomes if review.has_outcomes else OneOutcome, claim, review)


def _follow(kind: Any, claim: Claim, plan: Outcome, path: str | None = None, key: str = "") -> None:
    """Raises InputError unless `path` can lead from a `kind`, found under `key`, to a number."""
    path = claim.result if path is None else path
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any:
        return
    if (options := members(kind)) != [kind]:
        _any_of([(option, claim, plan, path, key) for option in options])
    elif not path:
        if kind not in (int, float):
            raise InputError("the results hold no number there.")
        varies = claim.result.startswith("multiverse.") or "sensitivity." in claim.result
        if claim.back_transformed and not (varies or MEASURES[plan.measure].back_words):
            raise InputError(f"{plan.measure} has no other scale. Remove back_transformed.")
    elif origin is dict and (names := _names(key, plan)) is not None:
        name, rest = next_step(path, names)
        if key == "outcomes" and isinstance(plan, Review):
            plan = plan.listed_outcomes[name]
        _follow(parts[1], claim, plan, rest)
    elif origin in (dict, list, tuple):
        inner = parts[1] if origin is dict else parts[0]
        cuts = [at for at, mark in enumerate(f"{path}.") if mark == "."]
        if origin is not dict:
            cuts = [at for at in cuts if _may_name_a_row(path[:at], inner, plan)]
        if not cuts:
            raise InputError(f"the table has no row '{path.partition('.')[0]}'.")
        _any_of(
            [(inner, claim, plan, path[at + 1 :]) for at in cuts[-20:][::-1] if at < len(path)]
            or [(inner, claim, plan, "")]
        )
    else:
        fields = kind.model_fields if _is_model(kind) else {}
        field, rest = next_step(path, [n for n in fields if n != "multiverse" or plan.multiverse])
        _follow(fields[field].annotation, claim, plan, rest, field)


def _any_of(attempts: list[tuple[Any, ...]]) -> None:
    """The first attempt's fault, if all fail."""
    for attempt in attempts[1:]:
        with suppress(InputError):
            return _follow(*attempt)
    return _follow(*attempts[0])


def _is_model(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)


def _names(key: str, plan: Outcome) -> Collection[str] | None:
    """The entries that the plan gives to this part of the results. None: the data name them."""
    if key == "trees":
        added = [name for change in plan.changes().values() for name in change.get("trees") or ()]
        return [*plan.trees, *added]
    if key == "outcomes":
        return getattr(plan, "outcomes", None) or None
    if key == "models":
        return getattr(plan.baseline, "models", None)
    return plan.sensitivity if key == "sensitivity" else None


def _may_name_a_row(name: str, row: Any, plan: Outcome) -> bool:
    key = next((key for key in ROW_NAMES if _is_model(row) and key in row.model_fields), None)
    if name.isdecimal() or key is None:
        return name.isdecimal()
    if key in ("term", "moderator"):
        return name == "intercept" or any(moderator in name for moderator in plan.moderators)
    return name in plan.multiverse if key == "choice" else True
