"""How an analysis stands to its frozen plan, and what a run records of itself."""

from typing import Any, Literal

from metagrove.records import FORMAT, Record
from metagrove.results.base import Result

Status = Literal["preregistered", "amended", "post hoc", "not run"]


class Mark(Result):
    analysis: str
    status: Status


class Deviation(Result):
    """One setting that is not as registered. The date and reason are of its last amendment."""

    setting: str
    registered: Any
    run: Any
    date: str | None
    reason: str | None
    text: str = ""  # the same as a sentence


class Amendment(Result):
    number: int
    date: str
    reason: str
    changes: list[str]  # as sentences


class FormerDefault(Result):
    """A registered setting that is no longer the default."""

    setting: str
    registered: Any
    default: Any
    text: str


class Standing(Result):
    digest: str
    deviations: list[Deviation]


class Preregistration(Standing):
    analyses: list[Mark]
    amendments: list[Amendment] = []  # also those that a later one undid
    former_defaults: list[FormerDefault] = []


class DataFile(Result):
    file: str
    sha256: str | None


class Provenance(Result):
    format: int = FORMAT
    seed: int
    versions: dict[str, str] = {}
    data: DataFile | None = None  # None: a DataFrame
    joined: list[DataFile] = []
    preregistration: Preregistration | None = None


class Manifest(Result):
    format: int = FORMAT
    versions: dict[str, str]
    seeds: dict[str, int]
    plan: Record
    preregistration: Standing | None
    data: dict[str, str | None]  # the SHA-256 of each file
    outputs: dict[str, str | None] = {}
