"""Small-study effects and publication bias."""

from metagrove.results.base import Number, Result


class Egger(Result):
    """The regression test of funnel asymmetry. `limit` is None where it lies far from the data."""

    predictor: str  # "standard error" or "sample size"
    name: str = "Egger’s test"  # or Peters' test
    model: str | None = None  # in words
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


class Adjusted(Result):
    """What every method gives. Without an estimate, `message` says why."""

    name: str = ""
    start: Number = None  # the same model's estimate before the adjustment
    start_low: Number = None
    start_high: Number = None
    estimate: Number = None
    se: Number = None
    ci_low: Number = None
    ci_high: Number = None
    tau2: Number = None
    detail: str | None = None  # what the method found, in a few words
    dependence: str | None = None  # how it treated dependent effects, if there were any
    message: str | None = None


class Point(Result):
    yi: float
    vi: float


class TrimFill(Adjusted):
    name: str = "Trim-and-fill"
    side: str | None = None
    filled: int | None = None
    aggregated: bool = False
    points: list[Point] = []


class PetPeese(Adjusted):
    name: str = "PET-PEESE"
    used: str | None = None  # "PET" or "PEESE"
    pet_p: Number = None  # one-sided, in the direction of the pooled estimate


class Selection(Adjusted):
    name: str = "Selection model"
    favoured: str | None = None  # the sign of the significant results: "positive" or "negative"
    significant: int | None = None
    ratio: Number = None  # the chance that another result is published, over theirs
    ratio_se: Number = None
    test: str | None = None  # of no selection: "likelihood ratio" or "robust Wald"
    statistic: Number = None
    p: Number = None


class SmallStudy(Result):
    egger: Egger
    trim_fill: TrimFill
    pet_peese: PetPeese | None = None
    selection: Selection | None = None

    def adjustments(self) -> list[Adjusted]:
        """The rows of one table."""
        return [each for each in (self.trim_fill, self.pet_peese, self.selection) if each]
