"""A frozen plan with its amendments, and how the plan that is run stands to them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from metagrove import __version__, layout
from metagrove.audit.deviations import Change, changes, resolved
from metagrove.audit.sentences import change_sentence, former_default_sentence
from metagrove.errors import InputError, Problem
from metagrove.plan.baseline import OF_TREES
from metagrove.plan.changes import Place
from metagrove.plan.defaults import (
    FIRST_RELEASE,
    SECTIONS,
    former_defaults,
    pinned_plan,
    release_number,
)
from metagrove.plan.review import Plan
from metagrove.records import NewerFormatError, Record, damaged, digest_of, read_record
from metagrove.results.registration import (
    Amendment,
    Deviation,
    FormerDefault,
    Mark,
    Preregistration,
    Status,
)

# A review's settings that leave its rows and effects as they are.
_AFTER_DATA = (
    "baseline",
    "trees",
    "detectable",
    "outcomes",
    "sensitivity",
    "multiverse",
    "multiverse_trees",
)

Affected = Callable[[Change], bool]


@dataclass(frozen=True)
class Version:
    """The plan as it was frozen, or the whole plan from an amendment on."""

    plan: Record
    release: str
    protocol: str | None  # the digest of its part of the readable text; 0.1.0 recorded none
    plan_digest: str  # of the plan as it is stored, before this release adds its new settings
    date: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Registration:
    digest: str
    versions: list[Version]

    @property
    def plan(self) -> Record:
        return self.versions[0].plan

    @property
    def latest(self) -> Record:
        return self.versions[-1].plan

    @property
    def amendments(self) -> list[Version]:
        return self.versions[1:]

    def releases(self) -> dict[Place, str]:
        """For each review and simulation, the release that first registered it."""
        return {
            (section, name): version.release
            for version in reversed(self.versions)
            for section in SECTIONS
            for name in version.plan[section]
        }

    def steps(self) -> list[tuple[Version, list[Change]]]:
        """Each amendment with what it changed."""
        return [(new, changes(old.plan, new.plan)) for old, new in pairwise(self.versions)]

    def deviations(self, run: Record) -> list[Deviation]:
        return [_deviation(*departure) for departure in self._departures(run)]

    def former_defaults(self, run: Record, here: Place) -> list[FormerDefault]:
        """The settings of a review or simulation that were the defaults when it was registered."""
        section, name = here
        found = former_defaults(run[section][name], self.releases().get(here, __version__), section)
        return [
            FormerDefault(
                setting=".".join(place),
                registered=old,
                default=new,
                text=former_default_sentence((*here, *place), old, new),
            )
            for place, old, new in found
        ]

    def of_review(self, run: Record, name: str) -> Preregistration:
        here, review = ("reviews", name), run["reviews"][name]

        def on_data(change: Change) -> bool:
            within = change.place[2] if len(change.place) > 2 else None
            return change.touches(here) and within not in _AFTER_DATA

        def on(*places: Place, seeded: bool = False) -> Affected:
            return lambda c: on_data(c) or any(_bears_on(c, (*here, *p), seeded) for p in places)

        def on_tree(tree: str) -> Affected:
            settings = review["trees"][tree]
            model = [("baseline", key) for key in OF_TREES[settings["search"]]]
            return on(
                ("trees", tree), ("trees", "(order)"), *model, seeded=settings["seed"] is None
            )

        # Outcomes and variants are the review with changes, so they inherit its deviations.
        main: list[Place] = [("baseline",), ("trees",)]
        seeded = any(tree["seed"] is None for tree in review["trees"].values())
        analyses: dict[str, Affected | None] = {"data": on_data, "baseline": on(("baseline",))}
        analyses |= {f"trees.{tree}": on_tree(tree) for tree in review["trees"]}
        for kind in ("outcomes", "sensitivity"):
            for one, change in review[kind].items():
                grows = seeded or bool(change.get("trees"))
                analyses[f"{kind}.{one}"] = on((kind, one), *main, seeded=grows)
        if review["multiverse"]:
            with_trees = review["multiverse_trees"]
            places = [("multiverse",), ("multiverse_trees",), *(main if with_trees else main[:1])]
            analyses["multiverse"] = on(*places, seeded=seeded and with_trees)
        for version in self.versions:
            planned = version.plan["reviews"].get(name, {})
            for kind in ("trees", "outcomes", "sensitivity"):
                for one in planned.get(kind, ()):
                    analyses.setdefault(f"{kind}.{one}", None)
            if planned.get("multiverse"):
                analyses.setdefault("multiverse", None)
        return self._entry(run, here, analyses)

    def of_simulation(self, run: Record, name: str) -> Preregistration:
        here, seeded = ("simulations", name), run["simulations"][name]["seed"] is None
        return self._entry(run, here, {"simulation": lambda c: _bears_on(c, here, seeded)})

    def _departures(self, run: Record) -> list[tuple[Change, Version | None]]:
        """Each change from the frozen plan, with the last amendment to it if it is declared."""
        undeclared = changes(self.latest, run)
        overridden = {change.place for change in undeclared}
        newest_first = self.steps()[::-1]
        declared = [
            (change, _made_by(change, newest_first))
            for change in changes(self.plan, self.latest)
            if change.place not in overridden
        ]
        return [*declared, *((change, None) for change in undeclared)]

    def _entry(
        self, run: Record, here: Place, analyses: dict[str, Affected | None]
    ) -> Preregistration:
        departures = [pair for pair in self._departures(run) if _bears_on(pair[0], here)]

        def status(affected: Affected | None) -> Status:
            if affected is None:
                return "not run"
            declared = [by is not None for change, by in departures if affected(change)]
            return "preregistered" if not declared else "amended" if all(declared) else "post hoc"

        return Preregistration(
            digest=self.digest,
            analyses=[Mark(analysis=name, status=status(on)) for name, on in analyses.items()],
            deviations=[_deviation(*departure) for departure in departures],
            amendments=[
                Amendment(number=number, date=version.date, reason=version.reason, changes=said)
                for number, (version, made) in enumerate(self.steps(), start=1)
                if (said := [change_sentence(c) for c in made if _bears_on(c, here)])
            ],
            former_defaults=self.former_defaults(run, here),
        )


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
    return Registration(digest, [_version(frozen, frozen_path), *amendments])


def stored_plan(content: Any, path: Path, release: str) -> Record:
    """A plan as that release stored it, with the settings that were introduced since."""
    try:
        return resolved(Plan.checked(pinned_plan(content, release)))
    except InputError as error:
        if release_number(release) > release_number(__version__):
            message = f"It was written by a newer metagrove. {error.problems[0]}"
            raise NewerFormatError(Problem(message, "Install that one.", str(path))) from None
        raise damaged(path, str(error.problems[0])) from None


def _version(entry: Record, path: Path, date: str = "", reason: str = "") -> Version:
    release, protocol = str(entry.get("metagrove", FIRST_RELEASE)), entry.get("protocol")
    plan = stored_plan(entry["plan"], path, release)
    return Version(plan, release, protocol, digest_of(entry["plan"]), date, reason)


def _amendment(entry: Any, path: Path) -> Version:
    match entry:
        case {"date": str(date), "reason": str(reason), "plan": _} if date and reason.strip():
            return _version(entry, path, date, reason)
    raise damaged(path, "an amendment lacks its date, reason or plan")


def _deviation(change: Change, by: Version | None) -> Deviation:
    return Deviation(
        setting=change.setting,
        registered=change.before,
        run=change.after,
        date=by.date if by else None,
        reason=by.reason if by else None,
        text=change_sentence(change),
    )


def _made_by(change: Change, steps: list[tuple[Version, list[Change]]]) -> Version:
    # Moderators can change order by being removed and added back.
    place = change.place[:-1] if change.place[-1] == "(order)" else change.place
    touching = (amendment for amendment, made in steps if any(c.touches(place) for c in made))
    return next(touching, steps[0][0])


def _bears_on(change: Change, place: Place, seeded: bool = True) -> bool:
    return change.touches(place) or (seeded and change.place == ("seed",))
