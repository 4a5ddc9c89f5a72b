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
    kind: str | None = None  # of its form, whatever name the plan gives the route
    converted: bool = False


class MissingCount(Result):
    moderator: str
    rows: int


class Accounting(Result):
    raw: int
    included: int
    excluded: int
    reasons: list[ReasonCount]
    routes: list[RouteCount]
    missing: list[MissingCount]  # of the effects
    merged: int = 0  # included rows that `aggregate` or `arms.combine` joined to an earlier one
    reweighted: bool = False  # `aggregate` took each variance at its group's mean effect
    corrected: int = 0  # rows with a correction for zero cells
    flipped: int = 0  # rows whose sign was reversed
    sharing: int = 0  # rows that share their control group
    harmonic_n: Number = None  # of the sample sizes, where the back-transformation needs it


class DataSummary(Result):
    k: int
    studies: int
    accounting: Accounting
    checks: list[Check]
    participants: Number = None  # of each study's largest comparison; None if a study has no sizes
    corrections: list[dict[str, Any]] = []
    centres: dict[str, float] = {}  # what was taken from these moderators
