"""The defaults of earlier releases, under which the plans that they froze go on running.

To change a default, add its old value to the table of the last release that had it. For a new
setting, add the value that gives that release's analysis.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from metagrove.measures import MEASURES
from metagrove.plan.base import Section
from metagrove.plan.changes import Place
from metagrove.plan.review import Review
from metagrove.plan.simulation import Simulation
from metagrove.records import Record

# The release whose defaults hold, by ("reviews", name) or ("simulations", name).
Releases = Mapping[Place, str]

FIRST_RELEASE = "0.1.0"
_KINDS: dict[str, type[Section]] = {"reviews": Review, "simulations": Simulation}
SECTIONS = tuple(_KINDS)


@dataclass(frozen=True)
class Former:
    """One default of a review or a simulation as it was."""

    place: Place
    value: Any  # or a function of the settings as written that gives it
    matters: Callable[[Any], object] = lambda checked: True  # elsewhere it changes no result

    def of(self, settings: Record) -> Any:
        return self.value(settings) if callable(self.value) else self.value


def _at(settings: Any, *place: str) -> Any:
    for key in place:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def _test_of(analysis: Any) -> str:
    return "z" if _at(analysis, "method") in ("FE", "MH") else "knha"


def _two_trees(review: Record) -> Record:
    return {model: {"model": model} for model in ("fixed", "random") if review.get("moderators")}


def _percent_cells(review: Record) -> Record:
    """A workbook's 35% read as 0.35 wherever it stood."""
    workbook = str(review.get("data")).lower().endswith((".xlsx", ".xlsm", ".xls", ".ods"))
    return {"*": "shares"} if workbook else {}


def _has_counts(review: Review) -> bool:
    return any(way.form.counted for way in review.effect.ways())


def _corrected_otherwise(review: Review) -> bool:
    formulas = [way.formula for way in review.effect.ways() if way.form.counted]
    return any(one.corrects in ("variance", "nothing") or one.converted for one in formulas)


def _routes_reordered(review: Review) -> bool:
    effects = (review.effect.model_copy(update={"direct_first": one}) for one in (True, False))
    now, then = (effect.ways() for effect in effects)
    return now != then


def _left_to_the_rule(review: Review) -> bool:
    """Whether the data can turn today's default from what was the usual analysis."""
    return review.baseline.method == "REML" and MEASURES[review.measure].weights_can_mislead


_FORMER: dict[str, dict[str, list[Former]]] = {
    "0.1.0": {
        "reviews": [
            Former(("percentages",), _percent_cells),
            Former(("effect", "to"), "only0", _corrected_otherwise),
            Former(
                ("effect", "split_control"), True, lambda r: r.effect.shared_control and r.study
            ),
            Former(("effect", "direct_first"), False, _routes_reordered),
            Former(("effect", "strict"), False, lambda review: False),
            Former(("effect", "variance"), "own", _left_to_the_rule),
            Former(("baseline", "method"), "REML", _left_to_the_rule),
            Former(("baseline", "test"), lambda review: _test_of(review.get("baseline"))),
            Former(
                ("baseline", "robust"), "plain", lambda review: review.study or review.moderators
            ),
            Former(("baseline", "double_zero"), "corrected", _has_counts),
            Former(("baseline", "small_study"), "egger"),
            Former(("trees",), _two_trees),
            # A tree of this name is now a rule tree by omission.
            Former(("trees", "rules", "search"), "cart", lambda review: False),
        ],
        "simulations": [
            Former(("method",), "REML"),
            Former(("variance",), "own", lambda design: design.method == "REML"),
            Former(("test",), _test_of),
            Former(("robust",), "plain", lambda design: design.dependent or design.coefficient),
            Former(("double_zero",), "corrected", lambda design: MEASURES[design.measure].counts),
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
    formers = list(_since(release, section))
    if not (formers and isinstance(settings, dict)):
        return settings
    settings = _own_copy(settings)
    if _at(settings, "baseline", "test") is None:
        # The test followed the method, so it must follow one that an outcome or a variant sets.
        for baseline in _changed_baselines(settings):
            baseline.setdefault("test", _test_of(baseline))
    for former in formers:
        *outer, key = former.place
        if len(outer) == 1:  # a section may be omitted, but no tree is made up
            settings.setdefault(outer[0], {})
        holder = _at(settings, *outer)
        # `test: null` asked for the default, which has changed.
        if isinstance(holder, dict) and (
            key not in holder or (holder[key] is None and key == "test")
        ):
            holder[key] = former.of(settings)
    return settings


def _own_copy(values: Any) -> Any:
    """Unlike a deep copy, it parts what two reviews or variants share."""
    return {k: _own_copy(v) for k, v in values.items()} if isinstance(values, dict) else values


def _changed_baselines(settings: Any, within: bool = False) -> Iterator[Record]:
    for key, part in settings.items() if isinstance(settings, dict) else ():
        if within and key == "baseline" and _at(part, "method"):
            yield part
        elif within or key in ("outcomes", "sensitivity", "multiverse"):
            yield from _changed_baselines(part, True)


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
    found, formers = [], list(_since(release, section))
    checked = _KINDS[section].checked(settings) if formers else None
    for former in formers:
        holders = {former.place: checked}
        if isinstance(checked, Review) and checked.outcomes and former.place[0] == "effect":
            # Each outcome holds its whole `effect`.
            holders = {
                ("outcomes", name, *former.place): outcome
                for name, outcome in checked.listed_outcomes.items()
            }
        for place in (place for place, holder in holders.items() if former.matters(holder)):
            omitted = _without(settings, [place])
            old, new = (
                _at(_KINDS[section].checked(values).model_dump(mode="json"), *place)
                for values in (pinned(omitted, release, section), omitted)
            )
            if _at(settings, *place) == old != new:
                found.append((place, old, new))
    return found


def under_todays_defaults(review: Review, release: str) -> Review | None:
    """The review without that release's defaults, or None where it has none that changed."""
    settings = review.model_dump(mode="json")
    places = [place for place, _, _ in former_defaults(settings, release, "reviews")]
    # Today's reading gives the same numbers or refuses the sheet, which would stop the run.
    places = [place for place in places if place != ("percentages",)]
    return Review.checked(_without(settings, places)) if places else None


def _without(settings: Record, places: list[Place]) -> Record:
    settings = _own_copy(settings)
    for *outer, key in places:
        (_at(settings, *outer) or {}).pop(key, None)
    return settings
