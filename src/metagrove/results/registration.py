"""How an analysis stands to its frozen plan."""

from typing import Any

from metagrove.results.base import Result


class Mark(Result):
    analysis: str
    status: str


class Deviation(Result):
    setting: str
    registered: Any
    run: Any
    date: str | None
    reason: str | None


class Preregistration(Result):
    digest: str
    analyses: list[Mark]
    deviations: list[Deviation]
