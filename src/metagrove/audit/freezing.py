"""Freezing a plan, amending it, and the readable analysis plan to attach to a registration."""

import datetime
from dataclasses import asdict
from pathlib import Path

from metagrove import __version__, layout
from metagrove.audit.deviations import changes, resolved
from metagrove.audit.protocol import protocol
from metagrove.audit.registration import Amendment, Registration, load_registration
from metagrove.errors import InputError
from metagrove.plan.review import Plan
from metagrove.records import FORMAT, digest_of, write_json, write_whole


def freeze(folder: Path, plan: Plan) -> Registration:
    """Freeze the plan. Freezing the same plan again changes nothing."""
    run = resolved(plan)
    registration = load_registration(folder)
    if registration is None:
        frozen = {"format": FORMAT, "metagrove": __version__, "plan": run}
        write_json(folder / layout.FROZEN, frozen)
        registration = Registration(digest_of(frozen), run, [])
    elif made := changes(registration.latest, run):
        listed = "".join(f"\n  - {change}" for change in made)
        raise InputError(
            f"{layout.FROZEN} is never overwritten, and the plan has changed since:{listed}\n"
            'To declare this, run: metagrove freeze --amend "the reason"'
        )
    elif (folder / layout.PROTOCOL).exists():
        return registration
    return _with_protocol(folder, registration)


def amend(folder: Path, plan: Plan, reason: str) -> Registration:
    """Declare the plan's changes since it was frozen or last amended."""
    run = resolved(plan)
    before = load_registration(folder)
    if before is None:
        raise InputError("There is no frozen plan to amend. Run `metagrove freeze` first.")
    if not reason.strip():
        raise InputError('An amendment needs a reason: metagrove freeze --amend "the reason"')
    if not changes(before.latest, run):
        raise InputError(f"No analysis setting has changed. Edit {layout.PLAN}, then amend.")
    today = datetime.date.today().isoformat()
    amendments = [*before.amendments, Amendment(today, " ".join(reason.split()), run)]
    record = {"format": FORMAT, "amends": before.digest, "amendments": [*map(asdict, amendments)]}
    write_json(folder / layout.AMENDMENTS, record)
    return _with_protocol(folder, Registration(before.digest, before.plan, amendments))


def _with_protocol(folder: Path, registration: Registration) -> Registration:
    write_whole(folder / layout.PROTOCOL, protocol(registration).encode())
    return registration
