"""Freezing a plan and amending it, each with its part of the readable text."""

import datetime
from dataclasses import replace
from pathlib import Path

from metagrove import __version__, layout
from metagrove.audit import protocol
from metagrove.audit.deviations import changes, resolved
from metagrove.audit.registration import Registration, Version, load_registration
from metagrove.errors import InputError, Problem
from metagrove.plan.review import Plan
from metagrove.records import FORMAT, digest_of, read_json, write_json, write_whole


def freeze(folder: Path, plan: Plan) -> Registration:
    """Freeze the plan. Freezing the same plan again changes nothing."""
    run = resolved(plan)
    registration = load_registration(folder)
    if registration is None:
        if (folder / layout.PROTOCOL).exists():
            remedy = "Move it away, and freeze again."
            raise InputError(Problem("It would be overwritten.", remedy, layout.PROTOCOL))
        text_digest = protocol.part_digest(protocol.frozen_part(run))
        frozen = {"format": FORMAT, "metagrove": __version__, "protocol": text_digest, "plan": run}
        write_json(folder / layout.FROZEN, frozen)
        first = Version(run, __version__, text_digest, digest_of(run))
        registration = Registration(digest_of(frozen), [first])
    text = _text_so_far(folder, registration)
    if made := changes(registration.latest, run):
        listed = "".join(f"\n  - {change}" for change in made)
        raise InputError(
            f"{layout.FROZEN} is never overwritten, and the plan has changed since:{listed}\n"
            'To declare this, run: metagrove freeze --amend "the reason"'
        )
    if not (folder / layout.PROTOCOL).exists():
        write_whole(folder / layout.PROTOCOL, text.encode())
    return registration


def amend(folder: Path, plan: Plan, reason: str) -> Registration:
    """Declare the plan's changes since it was frozen or last amended."""
    run = resolved(plan)
    before = load_registration(folder)
    if before is None:
        raise InputError("There is no frozen plan to amend. Run `metagrove freeze` first.")
    if not reason.strip():
        raise InputError('An amendment needs a reason: metagrove freeze --amend "the reason"')
    # What was registered stays word for word, also where this release would word it otherwise.
    text = _text_so_far(folder, before)
    if not (made := changes(before.latest, run)):
        raise InputError(f"No analysis setting has changed. Edit {layout.PLAN}, then amend.")
    date, reason = datetime.date.today().isoformat(), " ".join(reason.split())
    version = Version(run, __version__, None, digest_of(run), date, reason)
    part = protocol.amendment_part(len(before.versions), version, made)
    version = replace(version, protocol=protocol.part_digest(part))
    earlier = read_json(folder / layout.AMENDMENTS)["amendments"] if before.amendments else []
    entry = {
        "date": date,
        "reason": reason,
        "metagrove": __version__,
        "protocol": version.protocol,
        "plan": run,
    }
    record = {"format": FORMAT, "amends": before.digest, "amendments": [*earlier, entry]}
    write_json(folder / layout.AMENDMENTS, record)
    write_whole(folder / layout.PROTOCOL, f"{text.rstrip()}\n\n{part}".encode())
    return Registration(before.digest, [*before.versions, version])


def _text_so_far(folder: Path, registration: Registration) -> str:
    stored = protocol.read(folder)
    text = protocol.whole(registration) if stored is None else stored
    if fault := protocol.fault(text, registration):
        if stored is None:
            message, remedy = "It is missing, and another release worded it.", "Restore a copy."
        else:
            message = f"It is not as it was written: {fault}."
            remedy = "Restore a copy, or move it away to have it written again."
        raise InputError(Problem(message, remedy, layout.PROTOCOL))
    return text
