"""What an audit found, as JSON and in words."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath

from metagrove.audit.deviations import shown
from metagrove.records import FORMAT, Record

_DRAWN = ("tables", "figures")
_DETAILED = 6


@dataclass
class Verdict:
    digest: str | None = None  # of the frozen plan
    digest_confirmed: bool = False
    differences: list[Record] = field(default_factory=list)  # kind, subject, message
    amendments: list[Record] = field(default_factory=list)  # date, reason, changes
    under_both_plans: list[Record] = field(default_factory=list)  # result, registered, run
    notes: list[str] = field(default_factory=list)
    identical_files: int = 0
    files_with_noise: list[str] = field(default_factory=list)
    unconfirmed_files: list[str] = field(default_factory=list)  # other versions drew their figures
    claims_confirmed: int = 0

    @property
    def agrees(self) -> bool:
        return not (self.differences or self.unconfirmed_files)

    def differs(self, kind: str, subject: str, message: str) -> None:
        self.differences.append({"kind": kind, "subject": subject, "message": message})

    def to_dict(self) -> Record:
        return {"format": FORMAT, "agrees": self.agrees, **asdict(self)}

    def __str__(self) -> str:
        amendments = [
            f"{amendment['date']}, {amendment['reason']}: {'; '.join(amendment['changes'])}"
            for amendment in self.amendments
        ]
        both = [
            f"{row['result']}: {_value(row['registered'])} -> {_value(row['run'])}"
            for row in self.under_both_plans
            if row["registered"] != row["run"]
        ]
        if same := len(self.under_both_plans) - len(both):
            both.append(f"Unchanged: {f'the other {same}' if both else f'all {same}'}")
        sections = {
            "Differences": self._differences(),
            "Not confirmed, as their figures differ": _by_folder(self.unconfirmed_files),
            "Declared amendments": amendments,
            "Main results, under the frozen plan -> under the plan that was run": both,
            "Checked": self._checked(),
            "Notes": self.notes,
        }
        lines = [self._headline()]
        for heading, items in sections.items():
            if items:
                lines += ["", heading, *(f"  - {_printable(item)}" for item in items)]
        return "\n".join(lines) + "\n"

    def _headline(self) -> str:
        if count := len(self.differences):
            return f"DIFFERS: the audit found {count} difference{'s' * (count > 1)}."
        plan = "the plan" if self.digest is None else "the frozen plan"
        amended = " and its declared amendments" if self.amendments else ""
        follow = f"follow from the raw data under {plan}{amended}"
        if self.unconfirmed_files:
            return (
                f"FIGURES NOT CONFIRMED: the results, tables and text {follow}, but the figures "
                "cannot be compared under these versions."
            )
        return f"AGREES: the reported results {follow}."

    def _differences(self) -> list[str]:
        """One edited cell changes most outputs. Tables and figures are then only named."""
        outputs = [d for d in self.differences if d["kind"] == "output"]
        drawn = [d for d in outputs if PurePosixPath(d["subject"]).parent.name in _DRAWN]
        brief = drawn if len(drawn) > _DETAILED else []
        lines = [f"{d['subject']}: {d['message']}" for d in self.differences if d not in brief]
        return lines + _by_folder(d["subject"] for d in brief)

    def _checked(self) -> list[str]:
        checked = [f"Files identical to the recomputed ones: {self.identical_files}"]
        if self.files_with_noise:
            noisy = len(self.files_with_noise)
            checked.append(f"Files equal but for rounding or rendering noise: {noisy}")
        checked.append(f"Claims confirmed: {self.claims_confirmed}")
        if self.digest:
            deposited = ", as deposited" if self.digest_confirmed else ""
            checked.append(f"Digest of the frozen plan: {self.digest}{deposited}")
        return checked


def _by_folder(files: Iterable[str]) -> list[str]:
    by_folder: dict[str, list[str]] = {}
    for path in map(PurePosixPath, files):
        by_folder.setdefault(str(path.parent), []).append(path.name)
    return [f"In {folder}: {', '.join(names)}" for folder, names in by_folder.items()]


def _value(value: object) -> str:
    if value is None:
        return "none"
    return f"{value:.4g}" if isinstance(value, float) else shown(value).strip('"')


def _printable(text: str) -> str:
    """The audited folder's text must not start lines of its own, or steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
