"""Small-study effects and publication bias."""

from metagrove.results.base import Number, Result


class Egger(Result):
    predictor: str
    test: str | None = None
    slope: Number = None
    se: Number = None
    statistic: Number = None
    df: Number = None
    p: Number = None
    limit: Number = None
    limit_low: Number = None
    limit_high: Number = None
    message: str | None = None


class Point(Result):
    yi: float
    vi: float


class TrimFill(Result):
    side: str | None = None
    filled: int | None = None
    estimate: Number = None
    se: Number = None
    ci_low: Number = None
    ci_high: Number = None
    tau2: Number = None
    aggregated: bool = False
    points: list[Point] = []
    message: str | None = None


class SmallStudy(Result):
    egger: Egger
    trim_fill: TrimFill
