"""How two resolved plans differ, setting by setting."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from metagrove.methods.settings import is_display
from metagrove.plan.changes import Place
from metagrove.plan.review import Plan
from metagrove.records import Record


def resolved(plan: Plan) -> Record:
    """Every default written out. Claims belong to the manuscript, and come after the results."""
    return plan.model_dump(mode="json", exclude={"reviews": {"__all__": {"claims"}}})


@dataclass(frozen=True)
class Change:
    place: Place
    before: Any
    after: Any
    kind: Literal["changed", "added", "removed"] = "changed"

    @property
    def setting(self) -> str:
        return ".".join(self.place)

    def touches(self, place: Place) -> bool:
        """Whether either place lies within the other."""
        return all(a == b for a, b in zip(self.place, place, strict=False))

    def __str__(self) -> str:
        if self.kind == "changed":
            return f"{self.setting} changed from {shown(self.before)} to {shown(self.after)}"
        if self.kind == "removed" and _is_analysis(self.place):
            return f"{self.setting} was dropped, so this planned analysis is not run"
        return f"{self.setting} was {self.kind}"


def shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 120 else f"{text[:117]}..."


def own_place(place: Place) -> Place:
    """The place within the review, or within its outcome, variant or option."""
    inner = place[2:]
    for holder, depth in (("outcomes", 2), ("sensitivity", 2), ("multiverse", 3)):
        if inner[:1] == (holder,) and len(inner) >= depth:
            inner = inner[depth:]
    return inner


def changes(before: Record, after: Record) -> list[Change]:
    """Those that can change a result. What is only shown may change freely."""
    found = list(_changes(before, after, ()))
    return [
        change
        for change in found
        if not any(_implies(one, change) for one in found if one.place[-1] in ("rho", "search"))
    ]


def _implies(cause: Change, change: Change) -> bool:
    """A review's `rho` passes to its parts, and each search has its own settings."""
    if cause.place[2::2] == ("trees", "search"):
        return change.kind != "changed" and change.place[:-1] == cause.place[:-1]
    alike = (change.before, change.after) == (cause.before, cause.after)
    inherits = change.place[2:3] in [("baseline",), ("trees",), ("aggregate",)]
    of_review = cause.place[:-1] == change.place[:2]
    return of_review and inherits and alike and change.place[-1] == cause.place[-1] == "rho"


def _changes(before: Any, after: Any, place: Place) -> Iterator[Change]:
    if not (isinstance(before, dict) and isinstance(after, dict)):
        if before != after or (place[-1] == "select" and _ranked(before) != _ranked(after)):
            yield Change(place, before, after)
        return
    for key in before | after:
        inner = (*place, key)
        if is_display(own_place(inner)):
            continue
        if key in before and key in after:
            yield from _changes(before[key], after[key], inner)
        elif not _only_display(inner, (before | after)[key]):
            kind: Literal["added", "removed"] = "added" if key in after else "removed"
            yield Change(inner, before.get(key), after.get(key), kind)
    first, second = [k for k in before if k in after], [k for k in after if k in before]
    if first != second and _order_matters(own_place(place), first, second, after):
        yield Change((*place, "(order)"), first, second)


def _only_display(place: Place, value: Any) -> bool:
    """Whether an outcome or variant gained or lost nothing but labels for its moderators."""
    if is_display(own_place(place)):
        return True
    filled = isinstance(value, dict) and bool(value) and own_place(place)[:1] == ("moderators",)
    return filled and all(_only_display((*place, key), part) for key, part in value.items())


def _order_matters(inner: Place, first: list[str], second: list[str], entries: Record) -> bool:
    """The first moderator wins a tie, and the first tree of its kind is the primary one."""
    if inner == ("trees",):
        ranks = {name: _tree_rank(entries[name] or {}) for name in first}
        return min(first, key=ranks.__getitem__) != min(second, key=ranks.__getitem__)
    if inner == ("multiverse",):  # where two choices set the same, the later one wins
        keys = [key for name in first for key in _set_by(entries[name] or {})]
        return len(set(keys)) < len(keys)
    return inner in (("moderators",), ("select", "prefer"))


def _set_by(options: Record) -> set[str]:
    return {key for change in options.values() for key in change or ()} - {"exclude"}


def _ranked(steps: Any) -> list[list[str]]:
    """The columns under each `prefer`, whose order a comparison of mappings does not see."""
    return [list(step.get("prefer") or ()) for step in steps or () if isinstance(step, dict)]


def _tree_rank(tree: Record) -> tuple[bool, bool]:
    return tree.get("search") != "rules", tree.get("model") == "fixed"


def _is_analysis(place: Place) -> bool:
    inner = own_place(place)
    return len(place) >= 2 and (not inner or (len(inner) == 2 and inner[0] == "trees"))
