"""What became of a sheet's rows."""

from typing import Any

from metagrove.results.base import Number, Result


class Check(Result):
    """A query about the coding. It changes no value."""

    kind: str
    column: str | None
    rows: list[int]
    message: str


class ReasonCount(Result):
    reason: str
    rows: int


class RouteCount(Result):
    route: str
    rows: int


class MissingCount(Result):
    moderator: str
    rows: int


class Accounting(Result):
    raw: int
    included: int
    excluded: int
    reasons: list[ReasonCount]
    routes: list[RouteCount]
    missing: list[MissingCount]


class DataSummary(Result):
    k: int
    studies: int
    accounting: Accounting
    checks: list[Check]
    participants: Number = None  # each study's counted once; None where sizes are lacking
    corrections: list[dict[str, Any]] = []
