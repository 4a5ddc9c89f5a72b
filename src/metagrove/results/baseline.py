"""The pooled estimate, the meta-regressions and their diagnostics."""

from metagrove.results.base import Number, Result
from metagrove.results.bias import SmallStudy


class Interval(Result):
    estimate: Number = None
    se: Number = None
    ci_low: Number = None
    ci_high: Number = None


class Tested(Interval):
    se_model: Number = None
    statistic: Number = None
    df: Number = None
    p: Number = None


class Estimate(Tested):
    """A pooled effect without its diagnostics. Where it cannot be estimated, a message says why."""

    method: str | None = None
    test: str | None = None
    k: int | None = None
    studies: int | None = None
    tau2: Number = None
    i2: Number = None
    message: str | None = None
    model: str | None = None  # which GLMM
    pooled_variances: bool = False  # each was taken at the pooled effect


class FitStatistics(Result):
    method: str | None = None
    test: str | None = None
    dependent: bool | None = None
    rho: Number = None
    k: int | None = None
    studies: int | None = None
    clusters: int | None = None
    level: float = 95  # of all intervals, in percent
    tau2: Number = None
    tau2_se: Number = None
    tau2_low: Number = None
    tau2_high: Number = None
    tau2_cluster: Number = None
    tau2_cluster_low: Number = None
    tau2_cluster_high: Number = None
    tau2_between: Number = None
    tau2_between_low: Number = None
    tau2_between_high: Number = None
    tau2_within: Number = None
    tau2_within_low: Number = None
    tau2_within_high: Number = None
    i2: Number = None
    i2_cluster: Number = None
    i2_between: Number = None
    i2_within: Number = None
    h2: Number = None
    qe: Number = None
    qe_df: int | None = None
    qe_p: Number = None
    log_likelihood: Number = None
    deviance: Number = None
    aic: Number = None
    aicc: Number = None
    bic: Number = None
    message: str | None = None


class Pooled(FitStatistics, Estimate):
    prediction_low: Number = None
    prediction_high: Number = None
    reason: str | None = None  # which way the rule went, where the plan names no method
    weightless: int = 0  # rows without information, such as double-zero trials; not in `k`
    usual: Estimate | None = None  # where the rule departed from the usual analysis
    common: Estimate | None = None  # the common-effect result, beside fewer than five studies


class Coefficient(Tested):
    term: str
    moderator: str | None
    vif: Number = None
    message: str | None = None  # why a collinear term has no estimate


class Reference(Result):
    moderator: str
    level: str


class ModeratorTest(Result):
    moderator: str
    df: int | None = None
    alone_k: int | None = None
    alone_statistic: Number = None
    alone_df2: Number = None
    alone_p: Number = None
    alone_p_holm: Number = None
    alone_r2: Number = None
    adjusted_statistic: Number = None
    adjusted_df2: Number = None
    adjusted_p: Number = None
    adjusted_p_holm: Number = None
    vif: Number = None
    message: str | None = None


class Regression(FitStatistics):
    qm: Number = None
    qm_df: int | None = None
    qm_df2: Number = None
    qm_p: Number = None
    r2: Number = None
    dropped: int | None = None
    reference: list[Reference] = []
    coefficients: list[Coefficient] = []
    tests: list[ModeratorTest] = []


class Level(Result):
    """`tau2` is the one that the interval rests on. `i2` and `qe` are the level's own."""

    moderator: str
    level: str
    k: int
    studies: int
    estimate: Number = None
    se: Number = None
    df: Number = None
    p: Number = None
    ci_low: Number = None
    ci_high: Number = None
    prediction_low: Number = None
    prediction_high: Number = None
    tau2: Number = None
    i2: Number = None
    qe: Number = None
    qe_df: int | None = None
    qe_p: Number = None
    message: str | None = None


class LevelTest(Result):
    """That a moderator's levels do not differ: F, or without `df2` chi-square."""

    moderator: str
    subgroup_tau2: str | None = None
    k: int | None = None
    statistic: Number = None
    df: int | None = None
    df2: Number = None
    p: Number = None
    message: str | None = None


class CurvePoint(Result):
    x: float
    estimate: Number = None
    se: Number = None
    ci_low: Number = None
    ci_high: Number = None
    prediction_low: Number = None
    prediction_high: Number = None


class Curve(Result):
    """The regression on one numeric moderator: a line, or with `degree` 2 a parabola."""

    moderator: str
    degree: int
    k: int | None = None
    p: Number = None
    coefficients: list[Coefficient] = []
    points: list[CurvePoint] = []
    message: str | None = None


class LeftOut(Interval):
    study: str
    k: int
    tau2: Number = None
    qe: Number = None
    i2: Number = None
    weight: Number = None
    residual: Number = None
    dffits: Number = None
    cooks_distance: Number = None
    covariance_ratio: Number = None
    influential: bool = False


class StudyMean(Result):
    """A study's effects as one, with the variance within it but not that between studies."""

    study: str
    k: int
    yi: float
    vi: float


class Influence(Result):
    studies: int
    refitted: int
    message: str | None = None
    rows: list[LeftOut] = []


class Baseline(Result):
    pooled: Pooled
    regression: Regression
    influence: Influence
    small_study: SmallStudy
    models: dict[str, Regression] = {}
    levels: list[Level] = []
    level_tests: list[LevelTest] = []
    curves: list[Curve] = []
    weights: list[float] = []  # in percent, for each row of the effects; none in a GLMM
    study_means: list[StudyMean] = []  # where some study has several effects
