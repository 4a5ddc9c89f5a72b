"""The defaults of earlier releases, under which the plans that they froze go on running.

To change a default, add its old value to the table of the last release that had it. For a new
setting, add the value that gives that release's analysis.
"""

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from metagrove.plan.base import Section
from metagrove.plan.review import Review
from metagrove.plan.simulation import Simulation
from metagrove.records import Record

Place = tuple[str, ...]
# The release whose defaults hold, by ("reviews", name) or ("simulations", name).
Releases = Mapping[Place, str]

FIRST_RELEASE = "0.1.0"
_KINDS: dict[str, type[Section]] = {"reviews": Review, "simulations": Simulation}
SECTIONS = tuple(_KINDS)


def _always(settings: Record) -> bool:
    return True


@dataclass(frozen=True)
class Former:
    """One default as it was. The functions take the settings of a review or a simulation."""

    place: Place
    value: Any  # or a function that gives it
    applies: Callable[[Record], bool] = _always  # elsewhere the setting changes nothing

    def of(self, settings: Record) -> Any:
        return copy.deepcopy(self.value(settings) if callable(self.value) else self.value)


def _at(settings: Any, *place: str) -> Any:
    for key in place:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def _test_of(analysis: Any) -> str:
    return "z" if _at(analysis, "method") == "FE" else "knha"


_FORMER: dict[str, dict[str, list[Former]]] = {
    "0.1.0": {
        "reviews": [
            Former(("baseline", "method"), "REML"),
            Former(("baseline", "test"), lambda review: _test_of(review.get("baseline"))),
            Former(
                ("trees",),
                {"fixed": {"model": "fixed"}, "random": {"model": "random"}},
                lambda review: bool(review.get("moderators")),
            ),
        ],
        "simulations": [
            Former(("method",), "REML"),
            Former(("test",), _test_of),
        ],
    },
}


def release_number(release: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d{1,6}", release)[:3])


def _since(release: str, section: str) -> Iterator[Former]:
    for last, tables in _FORMER.items():
        if release_number(release) <= release_number(last):
            yield from tables[section]


def pinned(settings: Any, release: str, section: str = "reviews") -> Any:
    """A review or simulation as written, with that release's default for each omitted setting."""
    settings = copy.deepcopy(settings)
    for former in _since(release, section):
        if isinstance(settings, dict) and former.applies(settings):
            *outer, key = former.place
            holder = settings
            for name in outer:
                holder = holder.setdefault(name, {}) if isinstance(holder, dict) else None
            if isinstance(holder, dict):
                holder.setdefault(key, former.of(settings))
    return settings


def pinned_plan(plan: Any, releases: Releases | str) -> Any:
    """Likewise for a whole plan. What is malformed is left for its validation to name."""
    if not isinstance(plan, dict):
        return plan
    plan = dict(plan)
    for section in SECTIONS:
        if isinstance(entries := plan.get(section), dict):
            plan[section] = dict(entries)
            for name, settings in entries.items():
                release = releases if isinstance(releases, str) else releases.get((section, name))
                if release:
                    plan[section][name] = pinned(settings, release, section)
    return plan


def former_defaults(settings: Record, release: str, section: str) -> list[tuple[Place, Any, Any]]:
    """Of resolved settings: each that has that release's default, with its value and today's."""
    found = []
    for former in _since(release, section):
        if former.applies(settings):
            omitted = _without(settings, [former.place])
            old, new = (
                _at(_KINDS[section].checked(values).model_dump(mode="json"), *former.place)
                for values in (pinned(omitted, release, section), omitted)
            )
            if _at(settings, *former.place) == old != new:
                found.append((former.place, old, new))
    return found


def under_todays_defaults(review: Review, release: str) -> Review | None:
    """The review without that release's defaults, or None where it has none that changed."""
    settings = review.model_dump(mode="json")
    places = [place for place, _, _ in former_defaults(settings, release, "reviews")]
    return Review.checked(_without(settings, places)) if places else None


def _without(settings: Record, places: list[Place]) -> Record:
    settings = copy.deepcopy(settings)
    for *outer, key in places:
        (_at(settings, *outer) or {}).pop(key, None)
    return settings
