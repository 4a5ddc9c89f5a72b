"""The frozen plan in words, as Markdown to attach to a registration.

The text has a part for the frozen plan and one for each amendment. Each part's digest is recorded
beside its plan, so the deposited digest also covers the words that people read.
"""

import hashlib
import re
import textwrap
from pathlib import Path
from typing import Any

import yaml

from metagrove import __version__, layout
from metagrove.audit.deviations import Change
from metagrove.audit.registration import Registration, Version
from metagrove.audit.sentences import change_sentence
from metagrove.methods.references import references
from metagrove.methods.text import planned, simulation
from metagrove.plan.review import Plan
from metagrove.records import Record
from metagrove.report.words import printable

_DIGEST_LINE = "SHA-256 of the frozen plan: `{}`"
_AMENDED_LINE = "SHA-256 of the amended plan: `{}`"
_CHANGES = ("outcomes", "sensitivity", "multiverse")
# An underscore within a word marks nothing up.
_MARKUP = re.compile(r"[\\`*\[\]<#|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def whole(frozen: Registration) -> str:
    parts = [frozen_part(frozen.plan, frozen.digest, frozen.versions[0].release)]
    for number, (amendment, made) in enumerate(frozen.steps(), start=1):
        parts.append(amendment_part(number, amendment, made))
    return "\n".join(parts)


def frozen_part(run: Record, digest: str = "", release: str = __version__) -> str:
    """Its own digest is taken with the plan's left blank, since the plan's covers it."""
    plan = Plan.checked(run)
    blocks = [
        "# Analysis plan",
        _DIGEST_LINE.format(digest),
        f"Frozen with metagrove {release}. The analyses will be run under the seed {plan.seed}.",
    ]
    for name, review in plan.reviews.items():
        blocks.append(f"## Review: {escaped(review.title)}")
        for heading, text in planned(name, review):
            blocks.append(f"**{heading}.** " * bool(heading) + escaped(text))
    for name, design in plan.simulations.items():
        blocks += [f"## Simulation: {escaped(design.title or name)}", escaped(simulation(design))]
    if cited := references(" ".join(blocks)):
        blocks += ["## References", *map(escaped, cited)]
    blocks += [
        "## The settings, as frozen",
        "Those that are not set are left out.",
        _settings(_without_unset(run)),
    ]
    return "\n\n".join(blocks) + "\n"


def amendment_part(number: int, amendment: Version, made: list[Change]) -> str:
    blocks = [
        f"## Amendment {number}, {escaped(amendment.date)}",
        f"Reason: {escaped(amendment.reason)}",
        "\n".join(f"- {escaped(change_sentence(change, named=True))}" for change in made),
        _AMENDED_LINE.format(amendment.plan_digest),
    ]
    added = {
        change.setting: change.after
        if {*change.place[2:3]} & {*_CHANGES}
        else _without_unset(change.after)
        for change in made
        if isinstance(change.after, dict | list) and change.after
    }
    if added:
        blocks += ["The new settings in full:", _settings(added)]
    return "\n\n".join(blocks) + "\n"


def escaped(text: object) -> str:
    """As text on one line, whatever marks it holds. It must not start the line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


def part_digest(part: str) -> str:
    return hashlib.sha256(part.strip().encode()).hexdigest()


def read(folder: Path) -> str | None:
    path = folder / layout.PROTOCOL
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else None


def fault(text: str, frozen: Registration) -> str | None:
    """Which part was edited. Those of release 0.1.0 have no digest to be held against."""
    for number, amendment in reversed(list(enumerate(frozen.amendments, start=1))):
        if any(version.protocol for version in frozen.versions[: number + 1]):
            text, heading, part = text.rpartition(f"\n## Amendment {number}, ")
            if part_digest(heading + part) != amendment.protocol:
                return f"the text of amendment {number} was edited"
            if f"{amendment.date}\n\nReason: {escaped(amendment.reason)}\n" not in part:
                return f"{layout.AMENDMENTS} has another date or reason for amendment {number}"
            named = re.findall(f"^{_AMENDED_LINE.format('(.*)')}$", part, re.MULTILINE)
            if named not in ([], [amendment.plan_digest]):
                return f"{layout.AMENDMENTS} has another plan than amendment {number} describes"
    before, line, after = text.partition(_DIGEST_LINE.format(frozen.digest))
    blank = before + _DIGEST_LINE.format("") * bool(line) + after
    recorded = frozen.versions[0].protocol
    if recorded and not (line and part_digest(blank) == recorded):
        return "the text of the frozen plan was edited"
    return None


def _settings(settings: Record) -> str:
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)
    return textwrap.indent(text, "    ").rstrip()


def _without_unset(settings: Any) -> Any:
    if isinstance(settings, list):
        return [_without_unset(item) for item in settings]
    if isinstance(settings, dict):
        # In a change to a review, null and {} take something away.
        return {
            key: part if key in _CHANGES else _without_unset(part)
            for key, part in settings.items()
            if part not in (None, [], {}) or _says_none(key, settings)
        }
    return settings


def _says_none(key: str, settings: Record) -> bool:
    """Whether an empty setting means something else than one that is left out."""
    if "data" in settings:  # a review
        return key == "study" or (key == "trees" and bool(settings.get("moderators")))
    return key == "moderators" and settings[key] == []
