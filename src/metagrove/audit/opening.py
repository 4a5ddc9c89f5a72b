"""A project's plan as it is to be run: under the defaults that it was frozen with."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from metagrove import __version__, layout
from metagrove.audit.deviations import changes, resolved
from metagrove.audit.paths import impossible_claims
from metagrove.audit.registration import Registration, load_registration
from metagrove.plan.analyses import Work
from metagrove.plan.defaults import under_todays_defaults
from metagrove.plan.load import load_plan
from metagrove.plan.review import Plan


def open_plan(
    source: Path | Mapping[str, Any], folder: Path, shown: str | None = None
) -> tuple[Plan, Registration | None]:
    frozen = load_registration(folder)
    releases = frozen.releases() if frozen else None
    return load_plan(source, shown, releases, impossible_claims), frozen


def works(plan: Plan, frozen: Registration | None) -> dict[str, Work]:
    """Each review; where older defaults were registered, also under today's."""
    releases = frozen.releases() if frozen else {}
    return {
        name: Work(
            name,
            review,
            plan.seed,
            under_todays_defaults(review, releases.get(("reviews", name), __version__)),
        )
        for name, review in plan.reviews.items()
    }


def standing_lines(plan: Plan, frozen: Registration | None, folder: Path = Path()) -> list[str]:
    """What `metagrove check` says of the plan's registration."""
    if frozen is None:
        return []
    from metagrove.audit import protocol  # with all the wording, which a run does not need

    run, lines = resolved(plan), []
    if made := changes(frozen.latest, run):
        lines.append("Changed since the plan was frozen, and so post hoc unless you amend it:")
        lines += [f"  {change}" for change in made]
    text = protocol.read(folder)
    if fault := "it is missing" if text is None else protocol.fault(text, frozen):
        lines.append(f"{layout.PROTOCOL} is not as it was written: {fault}. Restore a copy.")
    former = [
        f"  {section}.{name}.{setting.setting}: {setting.text}"
        for section, name in frozen.releases()
        if name in run[section]
        for setting in frozen.former_defaults(run, (section, name))
    ]
    if former:
        lines += ["Run as registered, but no longer the default:", *former]
        lines.append(
            "A review's report gives its result under today's defaults too. To adopt them, put "
            f"`defaults: {__version__}` at the top of the plan, remove any of these settings that "
            'it names, and run: metagrove freeze --amend "the reason"'
        )
    return lines
