"""How two resolved plans differ, setting by setting."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from metagrove.plan.review import Plan
from metagrove.records import Record

Place = tuple[str, ...]


def resolved(plan: Plan) -> Record:
    """Every default written out. Claims belong to the manuscript, and come after the results."""
    return plan.model_dump(mode="json", exclude={"reviews": {"__all__": {"claims"}}})


@dataclass(frozen=True)
class Change:
    place: Place
    before: Any
    after: Any
    kind: str = "changed"  # or "added", "removed"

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


def changes(before: Record, after: Record) -> list[Change]:
    return list(_changes(before, after, ()))


def _changes(before: Any, after: Any, place: Place) -> Iterator[Change]:
    if not (isinstance(before, dict) and isinstance(after, dict)):
        is_title = len(place) == 3 and place[2] == "title"
        if before != after and not is_title:
            yield Change(place, before, after)
        return
    for key in before | after:
        if key not in after:
            yield Change((*place, key), before[key], None, "removed")
        elif key not in before:
            yield Change((*place, key), None, after[key], "added")
        else:
            yield from _changes(before[key], after[key], (*place, key))
    # The first moderator wins a tie, so their order is a setting.
    if place[2:] == ("moderators",):
        first, second = [k for k in before if k in after], [k for k in after if k in before]
        if first != second:
            yield Change((*place, "(order)"), first, second)


def _is_analysis(place: Place) -> bool:
    return len(place) == 2 or (len(place) == 4 and place[2] == "trees")
