"""The pooled estimate, its tests, and the meta-regressions."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from metagrove.methods.settings import ALL, MODELS
from metagrove.methods.voice import Told
from metagrove.plan.baseline import (
    COMMON_METHODS,
    DEFAULT_METHOD,
    DEPENDENT_METHODS,
    FEW_STUDIES,
    RELIABLE_DF,
    RegressionSettings,
)
from metagrove.plan.pooling_rule import glmm_name, pooled_words, rule_words
from metagrove.report.words import capital, listing, plain
from metagrove.text import quoted

if TYPE_CHECKING:
    from metagrove.results.baseline import Regression

_CITED = {
    "REML": "Viechtbauer, 2005",
    "ML": "Hardy & Thompson, 1996",
    "DL": "DerSimonian & Laird, 1986",
    "PM": "Paule & Mandel, 1982",
    "HE": "Hedges, 1983",
    "HS": "Hunter & Schmidt, 1990",
    "SJ": "Sidik & Jonkman, 2005",
    "MH": "Mantel & Haenszel, 1959",
}
_TESTS = {
    "z": "model-based standard errors and the normal distribution",
    "knha": "the Knapp–Hartung method (Knapp & Hartung, 2003)",
    "adhoc": "the Knapp–Hartung method (Knapp & Hartung, 2003), with no standard error allowed "
    "below the model-based one (Jackson et al., 2017)",
    "CR2": "cluster-robust (CR2) standard errors with Satterthwaite degrees of freedom "
    "(Bell & McCaffrey, 2002; Tipton, 2015)",
}


def is_pooled(t: Told) -> bool:
    """Whether there is, or may be, an estimate from several studies."""
    fit = t.pooled
    return fit is None or (fit.estimate is not None and (fit.studies or 0) > 1)


def may_depend(t: Told) -> bool:
    if t.found:
        return bool(t.found.pooled.dependent)
    return bool(t.may_repeat or t.plan.cluster) and _method(t) in DEPENDENT_METHODS


def pools_counts_uncorrected(t: Told) -> bool:
    """Whether a table with a zero cell enters the pooled estimate as it is."""
    if _method(t) in ("MH", "GLMM") or t.plan.effect.variance == "pooled":
        return t.measure.counts is not None
    if t.found:
        return t.measure.counts is not None and t.found.pooled.usual is not None
    return t.measure.counts is not None and _by_rule(t) and t.plan.effect.to in (None, "only0")


def model(t: Told) -> Iterator[str]:
    fit, effect, method = t.pooled, t.plan.effect, _method(t)
    if fit and fit.estimate is None:
        why = (fit.message or "").removeprefix("Not estimable: ")
        yield f"No pooled effect could be estimated{f': {why}' if why != fit.message else '.'}"
        return
    if fit and not is_pooled(t):
        yield "With one informative study, nothing was pooled, and its own estimate is given."
        return
    if _by_rule(t):
        rule = rule_words(t.measure, effect.variance)
        yield f"The model {t.was} chosen by this rule: {rule[0].lower()}{rule[1:]}"
    if fit and fit.reason and t.alone:
        # The rule has just named the model for counts.
        yield f"{fit.reason.partition(', so ')[0]}." if method == "GLMM" else fit.reason
    elif fit and fit.usual and method != "GLMM":
        yield f"By the rule, {pooled_words(t.measure, 'was')}."
    named = _by_rule(t) and (method == "GLMM" and t.alone if fit else glmm_name(t.measure))
    if named:
        yield (
            f"The model for counts (Stijnen et al., 2010) {t('will be', 'was therefore')} fitted "
            "by maximum likelihood, without a continuity correction."
        )
    elif fit or not _by_rule(t):
        yield _fitted(t, method)
    if effect.variance == "pooled" and method not in ("MH", "GLMM"):
        yield f"In place of each study’s own values, {pooled_words(t.measure, t.was)}."
    if fit and "Firth" in (fit.message or ""):
        yield "As the likelihood had no finite maximum, Firth’s penalty was added (Firth, 1993)."
    yield from _dependence(t, method)
    yield from _double_zeros(t, method)
    if fit.common if fit else method not in COMMON_METHODS:
        yield (
            f"{t('If there are', 'As there were')} fewer than {FEW_STUDIES} {t.units}, the "
            f"common-effect estimate {t.was} given too."
        )


def inference(t: Told) -> Iterator[str]:
    if not is_pooled(t):
        return
    settings, fit = t.plan.baseline, t.pooled
    lead = f"Tests and {plain(settings.level)}% confidence intervals {t('will use', 'used')}"
    robust = may_depend(t) and (settings.test != "z" or _method(t) in (*COMMON_METHODS, "GLMM"))
    if fit:
        robust = fit.test == "CR2"
        yield f"{lead} {_TESTS[fit.test or 'z']}."
    elif robust and t.plan.cluster:
        yield f"{lead} {_TESTS['CR2']}."
    elif robust:
        yield f"{lead} {_TESTS[settings.test]}, or if a study has several effects, {_TESTS['CR2']}."
    else:
        yield f"{lead} {_TESTS[settings.test]}."
        if may_depend(t) and _by_rule(t) and glmm_name(t.measure):
            yield f"A model of dependent counts will use {_TESTS['CR2']} instead."
    if robust and settings.robust == "guarded":
        if settings.test != "knha":
            yield (
                f"No robust interval of the pooled effect, nor any with under {RELIABLE_DF} "
                f"degrees of freedom, {t.was} allowed to be narrower than the model-based z "
                "interval."
            )
        if t.plan.moderators:
            yield f"Any contrast that rests on one {t.unit} {t.was} given its model-based variance."


def heterogeneity(t: Told) -> Iterator[str]:
    if not is_pooled(t):
        return
    fit, random = t.pooled, _method(t) not in COMMON_METHODS
    described = ["Cochran’s Q"] * (fit is None or fit.qe is not None)
    described += ["I² (Higgins & Thompson, 2002)"] * (fit is None or fit.i2 is not None)
    described += ["τ²"] * random
    if random and (fit is None or fit.prediction_low is not None):
        described.append(f"a {plain(t.plan.baseline.level)}% prediction interval")
    if described:
        yield f"Heterogeneity {t.was} described by {listing(described)}."
    if random and fit and fit.tau2_high is not None:
        profiled = fit.dependent or fit.method == "GLMM"
        kind = "its profile likelihood" if profiled else "the Q-profile method (Viechtbauer, 2007)"
        yield f"The interval of τ² came from {kind}."


def regressions(t: Told) -> Iterator[str]:
    if not is_pooled(t):
        return
    settings, found, included = t.plan.baseline, t.found, t("will include", "included")
    yield from _levels_and_curves(t)
    fitted = found.regression if found else None
    if (terms := _terms(t, settings)) and _method(t) != "MH":
        if fitted and not fitted.coefficients:
            yield f"A meta-regression on {listing(terms, ALL)} could not be fitted."
        else:
            complete = ""
            if fitted is None or fitted.dropped:
                complete = ", on the effects with complete data"
                complete += t.tally(fitted.k or 0, "effect") if fitted else ""
            yield f"A meta-regression {included} {listing(terms, ALL)}{complete}."
            yield _unusable(t, fitted)
        tests = fitted.tests if fitted else None
        if len(terms if tests is None else [one for one in tests if one.alone_p is not None]) > 1:
            adjusted = " and adjusted for the others" * (
                fitted is None or bool(fitted.coefficients)
            )
            yield (
                f"Each moderator {t.was} tested alone{adjusted}, with Holm’s correction for their "
                "number (Holm, 1979)."
            )
    for name, further in settings.models.items():
        lead = f"A further meta-regression ({quoted(name)})"
        terms = _terms(t, further)
        if found and not found.models[name].coefficients:
            yield f"{lead} on {listing(terms, ALL)} could not be fitted."
        else:
            yield f"{lead} {included} {listing(terms, ALL)}."
    guarded = (settings.test, settings.robust) == ("adhoc", "guarded")
    if t.plan.moderators and guarded and _method(t) not in COMMON_METHODS:
        yield (
            f"Any contrast that a few large studies decide {t.was} given a wider interval, for the "
            "uncertainty of τ²."
        )
    references = settings.reference
    if fitted:
        references = {entry.moderator: entry.level for entry in fitted.reference}
    each = [f"{_level(t, name, at)} for {t.moderators([name])}" for name, at in references.items()]
    if each:
        yield f"The reference level {t.was} {listing(each, ALL)}."
    if fitted and fitted.test == "CR2" and any((test.df or 0) > 1 for test in fitted.tests):
        yield "Joint tests used Hotelling’s T² approximation (Tipton & Pustejovsky, 2015)."


def _unusable(t: Told, fitted: "Regression | None") -> str:
    if fitted is None:
        return ""
    estimated = {one.moderator for one in fitted.coefficients if one.estimate is not None}
    tested = (test.moderator for test in fitted.tests if test.moderator in t.plan.moderators)
    lost = t.moderators(name for name in tested if name not in estimated)
    return f"Being constant or collinear in these rows, {lost} got no coefficient." * bool(lost)


def _method(t: Told) -> str:
    return (t.found and t.found.pooled.method) or t.plan.baseline.method or DEFAULT_METHOD


def _by_rule(t: Told) -> bool:
    """Whether the data have a say in the model."""
    if t.found:
        return t.found.pooled.reason is not None
    counted = t.measure.counts and any(way.form.counted for way in t.plan.effect.ways())
    open_variance = t.plan.effect.variance is None and bool(
        counted or t.measure.variance_at or t.measure.bias_at
    )
    return t.plan.baseline.method is None and bool(
        (counted and glmm_name(t.measure)) or open_variance
    )


def _fitted(t: Told, method: str) -> str:
    if method == "GLMM":
        return (
            f"The counts {t.were} pooled in a {glmm_name(t.measure)} random-effects model (Stijnen "
            "et al., 2010), fitted by maximum likelihood without a continuity correction."
        )
    if method == "MH":
        return f"The counts {t.were} pooled by {MODELS['MH']} ({_CITED['MH']}), as a common effect."
    if method == "FE":
        return f"Effects {t.were} pooled by inverse variance in a common-effect model."
    variance = "its variances" if t.found and may_depend(t) else "the between-study variance τ²"
    return (
        f"Effects {t.were} pooled by inverse variance in a random-effects model, with {variance} "
        f"estimated by {MODELS[method]} ({_CITED[method]})."
    )


def _dependence(t: Told, method: str) -> Iterator[str]:
    if not may_depend(t):
        return
    fit, clustered = t.pooled, bool(t.plan.cluster)
    several = (fit.k or 0) > (fit.studies or 0) if fit else t.may_repeat
    if_several = t("if a study has several effects, ", "")
    if method in ("MH", "GLMM"):
        yield capital(
            f"{if_several * (not clustered)}dependent counts {t.were} divided by their design "
            f"effect, for a correlation of {plain(t.plan.baseline.rho)} within studies."
        )
        return
    levels = ["between clusters"] * clustered + ["between studies"] + ["within studies"] * several
    if method != "FE":
        yield capital(
            f"{if_several * (not clustered)}true effects {t.were} allowed to vary "
            f"{listing(levels)}, in a multilevel model (Konstantopoulos, 2011)."
        )
    if several and t.plan.baseline.rho == 0:
        yield f"The sampling errors of one study’s effects {t.were} taken as uncorrelated."
    elif several:
        yield (
            f"The sampling errors of one study’s effects {t.were} assumed to correlate at "
            f"{plain(t.plan.baseline.rho)} (Pustejovsky & Tipton, 2022)."
        )


def _double_zeros(t: Told, method: str) -> Iterator[str]:
    of_ratios = t.measure.contrast in ("odds ratio", "ratio") and not t.plan.effect.drop00
    weightless = t.plan.baseline.double_zero == "weightless" or method in ("MH", "GLMM")
    if t.found:
        if rows := t.found.pooled.weightless:
            tally = t.tally(rows, "comparison")
            yield f"Comparisons without an event in either group{tally} carried no weight."
    elif of_ratios and weightless and any(way.form.counted for way in t.plan.effect.ways()):
        yield "Comparisons without an event in either group will carry no weight."


def _levels_and_curves(t: Told) -> Iterator[str]:
    declared, settings = t.plan.moderators, t.plan.baseline
    categorical = [name for name, one in declared.items() if one.type != "numeric"]
    numeric = [name for name in declared if name not in categorical]
    if t.found:
        categorical = [n for n in categorical if any(at.moderator == n for at in t.found.levels)]
        numeric = [n for n in numeric if any(c.moderator == n and c.points for c in t.found.curves)]
    if categorical:
        tau2 = "a separate τ² for each" if settings.subgroup_tau2 == "separate" else "a common τ²"
        under = f", under {tau2}," * (_method(t) not in COMMON_METHODS)
        yield (
            f"Effects {t.were} pooled at each level of {t.moderators(categorical)}{under} and the "
            "levels compared."
        )
    if numeric:
        each = "each of " * (len(numeric) > 1)
        yield f"A regression line {t.was} fitted on {each}{t.moderators(numeric)}."


def _terms(t: Told, settings: RegressionSettings) -> list[str]:
    listed = t.plan.moderators if settings.moderators is None else settings.moderators
    paired = [name for term in settings.interactions for name in term]
    mains = dict.fromkeys([*listed, *paired, *settings.quadratic])
    return [
        *(t.moderators([name]) for name in mains),
        *(f"the square of {t.moderators([name])}" for name in settings.quadratic),
        *(
            f"the interaction {' × '.join(t.moderators([n]) for n in term)}"
            for term in settings.interactions
        ),
    ]


def _level(t: Told, moderator: str, level: str) -> str:
    declared = t.plan.moderators.get(moderator)
    return quoted(declared.labels.get(level, level) if declared else level)
