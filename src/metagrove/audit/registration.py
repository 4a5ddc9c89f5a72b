"""A frozen plan with its amendments, and how the plan that is run stands to them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.audit.deviations import Change, Place, changes, resolved
from metagrove.errors import InputError, Problem
from metagrove.plan.review import Plan
from metagrove.records import Record, damaged, digest_of, read_record


@dataclass(frozen=True)
class Amendment:
    date: str
    reason: str
    plan: Record  # the whole plan from then on


@dataclass(frozen=True)
class Deviation:
    change: Change
    amendment: Amendment | None  # None: never declared

    def to_dict(self) -> Record:
        return {
            "setting": self.change.setting,
            "registered": self.change.before,
            "run": self.change.after,
            "date": self.amendment and self.amendment.date,
            "reason": self.amendment and self.amendment.reason,
        }


@dataclass(frozen=True)
class Registration:
    digest: str
    plan: Record
    amendments: list[Amendment]

    @property
    def latest(self) -> Record:
        return self.amendments[-1].plan if self.amendments else self.plan

    def steps(self) -> list[tuple[Amendment, list[Change]]]:
        """Each amendment with what it changed."""
        plans = [self.plan, *(amendment.plan for amendment in self.amendments)]
        return list(zip(self.amendments, (changes(*pair) for pair in pairwise(plans)), strict=True))

    def deviations(self, run: Record) -> list[Deviation]:
        undeclared = changes(self.latest, run)
        overridden = {change.place for change in undeclared}
        newest_first = self.steps()[::-1]
        declared = [
            Deviation(change, _made_by(change, newest_first))
            for change in changes(self.plan, self.latest)
            if change.place not in overridden
        ]
        return declared + [Deviation(change, None) for change in undeclared]

    def of_review(self, run: Record, name: str) -> Record:
        """The `preregistration` entry of a review's results."""
        here = ("reviews", name)
        trees = run["reviews"][name]["trees"]
        planned = [plan["reviews"].get(name, {}).get("trees", {}) for plan in self._plans()]

        def on_data(change: Change) -> bool:
            within = change.place[2:3]
            return change.touches(here) and within not in [
                ("baseline",),
                ("trees",),
                ("detectable",),
            ]

        def on(place: Place, seeded: bool = False) -> Callable[[Change], bool]:
            return lambda change: on_data(change) or _bears_on(change, place, seeded)

        analyses = {"data": on_data, "baseline": on((*here, "baseline"))}
        for tree, settings in trees.items():
            analyses[f"trees.{tree}"] = on((*here, "trees", tree), settings["seed"] is None)
        dropped = {f"trees.{tree}": None for some in planned for tree in some if tree not in trees}
        return self._entry(run, here, {**analyses, **dropped})

    def of_simulation(self, run: Record, name: str) -> Record:
        here, seeded = ("simulations", name), run["simulations"][name]["seed"] is None
        return self._entry(run, here, {"simulation": lambda c: _bears_on(c, here, seeded)})

    def _plans(self) -> list[Record]:
        return [self.plan, *(amendment.plan for amendment in self.amendments)]

    def _entry(
        self, run: Record, here: Place, analyses: dict[str, Callable[[Change], bool] | None]
    ) -> Record:
        deviations = [d for d in self.deviations(run) if _bears_on(d.change, here, seeded=True)]
        statuses = []
        for analysis, affected in analyses.items():
            status = (
                _status([d for d in deviations if affected(d.change)]) if affected else "not run"
            )
            statuses.append({"analysis": analysis, "status": status})
        listed = [deviation.to_dict() for deviation in deviations]
        return {"digest": self.digest, "analyses": statuses, "deviations": listed}


def load_registration(folder: Path) -> Registration | None:
    """The folder's frozen plan, if it has one."""
    frozen_path, amendments_path = folder / layout.FROZEN, folder / layout.AMENDMENTS
    if not frozen_path.exists():
        if amendments_path.exists():
            message = "It amends a frozen plan that is missing."
            raise InputError(Problem(message, f"Restore {layout.FROZEN}.", str(amendments_path)))
        return None
    frozen = read_record(frozen_path, plan=dict)
    # Of the content, so that a checkout that changes line ends keeps the digest.
    digest = digest_of(frozen)
    amendments = []
    if amendments_path.exists():
        record = read_record(amendments_path, amends=str, amendments=list)
        if record["amends"] != digest:
            message = f"It amends the plan with digest {record['amends']}, not this one ({digest})."
            raise InputError(Problem(message, f"Restore {layout.FROZEN}.", str(amendments_path)))
        amendments = [_amendment(entry, amendments_path) for entry in record["amendments"]]
    return Registration(digest, stored_plan(frozen["plan"], frozen_path), amendments)


def stored_plan(content: Any, path: Path) -> Record:
    """A stored plan, with the defaults of any settings that were introduced since."""
    try:
        return resolved(Plan.checked(content))
    except InputError as error:
        raise damaged(path, str(error.problems[0])) from None


def _amendment(entry: Any, path: Path) -> Amendment:
    match entry:
        case {"date": str(date), "reason": str(reason), "plan": plan} if date and reason.strip():
            return Amendment(date, reason, stored_plan(plan, path))
    raise damaged(path, "an amendment lacks its date, reason or plan")


def _made_by(change: Change, steps: list[tuple[Amendment, list[Change]]]) -> Amendment:
    # Moderators can change order by being removed and added back.
    place = change.place[:-1] if change.place[-1] == "(order)" else change.place
    return next(amendment for amendment, made in steps if any(c.touches(place) for c in made))


def _bears_on(change: Change, place: Place, seeded: bool) -> bool:
    return change.touches(place) or (seeded and change.place == ("seed",))


def _status(deviations: list[Deviation]) -> str:
    if any(deviation.amendment is None for deviation in deviations):
        return "post hoc"
    return "amended" if deviations else "preregistered"
