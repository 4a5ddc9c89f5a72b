"""Estimates, tests and models in the same words wherever they are shown."""

import math
from collections.abc import Iterable
from typing import Any

from metagrove.report import words
from metagrove.report.scale import PLAIN, RATIO, Scale
from metagrove.report.tabulation import flat
from metagrove.results.baseline import Estimate, FitStatistics, Interval, Level, LevelTest, Pooled
from metagrove.results.bias import Adjusted

ALPHA = 0.05
_ESTIMATORS = {
    "REML": "restricted maximum likelihood",
    "ML": "maximum likelihood",
    "DL": "DerSimonian–Laird",
    "PM": "Paule–Mandel",
    "HE": "Hedges",
    "HS": "Hunter–Schmidt",
    "SJ": "Sidik–Jonkman",
}
_OTHER_MODELS = {
    "FE": "common-effect model",
    "MH": "Mantel–Haenszel common-effect model",
    "GLMM": "random-effects model of the counts (GLMM)",
}
_TESTS = {
    "adhoc": "modified Knapp–Hartung intervals",
    "knha": "Knapp–Hartung intervals",
    "z": "z intervals",
    "CR2": "cluster-robust (CR2) intervals",
}
_ON_THE_SCALE = ["estimate"] + [
    f"{kind}_{end}" for kind in ("ci", "prediction", "adjusted", "naive") for end in ("low", "high")
]


def estimate(scale: Scale, row: Interval | Level | Adjusted | None, named: bool = False) -> str:
    """On the reader's scale. With `named`, the brackets say what kind of interval they hold."""
    if row is None:
        return words.MISSING
    return scale.show_estimate(row.estimate, row.ci_low, row.ci_high, scale.ci * named)


def pooled(scale: Scale, fit: Estimate | None, prefix: str = "", named: bool = False) -> str:
    if fit is None or fit.estimate is None:
        return "not estimable"
    return words.sentences(prefix, estimate(scale, fit, named))


def header(scale: Scale, interval: str = "") -> str:
    """Of a column of estimates."""
    return f"{words.capital(scale.noun)} ({interval or scale.ci})"


def record(scale: Scale, row: Any) -> dict[str, Any]:
    """A row of a CSV file, with its estimates on the familiar scale too."""
    values, prefix = flat(row), scale.back_name.replace(" ", "_")
    back = scale.record.scale.back
    return values | {
        f"{prefix}_{key}": None if values[key] is None else float(back(values[key]))
        for key in _ON_THE_SCALE
        if prefix and key in values
    }


def is_common(fit: Estimate | FitStatistics) -> bool:
    return fit.method in ("FE", "MH")


def model(fit: Estimate | FitStatistics) -> str:
    """Such as "three-level random-effects model (restricted maximum likelihood)"."""
    if fit.method in _OTHER_MODELS:
        return _OTHER_MODELS[fit.method]
    levels = 2 + ((fit.k or 0) > (fit.studies or 0)) + bool(getattr(fit, "clusters", None))
    nested = {2: "", 3: "three-level ", 4: "four-level "}[levels]
    return f"{nested}random-effects model ({_ESTIMATORS.get(fit.method or '', fit.method)})"


def methods_key(fits: Iterable[Estimate | None]) -> str:
    """What the abbreviations in a column of methods stand for."""
    names = {key: f"random-effects model ({name})" for key, name in _ESTIMATORS.items()}
    names |= _OTHER_MODELS
    used = dict.fromkeys(fit.method for fit in fits if fit and fit.method in names)
    key = "; ".join(f"{one}, {names[one].removesuffix(f' ({one})')}" for one in used if one)
    return f"{key}." * bool(key)


def model_and_test(fit: Estimate | FitStatistics) -> str:
    return f"a {model(fit)} with {_TESTS.get(fit.test or '', f'{fit.test} intervals')}"


def uncounted(fit: Pooled) -> str:
    """Why a table or figure counts fewer studies than the review has."""
    return "Rows whose counts say nothing about a ratio are not counted." * bool(fit.weightless)


def joint_test(name: str, value: float | None, df: float | None, df2: float | None = None) -> str:
    if value is None:
        return words.MISSING
    if df2 is None:
        return f"{name}({words.degrees(df)}) = {words.statistic(value)}"
    return f"F({words.degrees(df)}, {words.degrees(df2)}) = {words.statistic(value)}"


def with_p(test: str, p: float | None) -> str:
    return "" if p is None else f"{test}, {words.p_equals(p)}"


def q_test(fit: FitStatistics | Level, name: str = "Q") -> str:
    return with_p(joint_test(name, fit.qe, fit.qe_df), fit.qe_p)


def level_test(test: LevelTest | None) -> str:
    return with_p(joint_test("Q", test.statistic, test.df, test.df2), test.p) if test else ""


def i_squared(fit: Estimate | Level) -> str:
    return "" if fit.i2 is None or (fit.k or 0) < 2 else f"{fit.i2:.0f}%"


def heterogeneity(fit: Pooled | Level, with_tau2: bool) -> str:
    parts = [
        f"τ² = {words.number(fit.tau2)}" * (with_tau2 and fit.tau2 is not None),
        f"I² = {i_squared(fit)}" * (fit.i2 is not None),
        q_test(fit) * bool(fit.qe_df),
    ]
    known = "; ".join(filter(None, parts))
    return f"Heterogeneity: {known}" * bool(known and (fit.k or 0) > 1)


def t_or_z(statistic: float | None, df: float | None, p: float | None) -> str:
    if p is None:
        return ""
    if statistic is None:
        return words.p_equals(p)
    name = "z" if df is None else f"t({words.degrees(df)})"
    return with_p(f"{name} = {words.statistic(statistic)}", p)


def contrast_name(scale: Scale) -> str:
    """What the gap between two subgroups is called."""
    if scale.record.scale.log_axis:
        return "ratio"
    return f"difference in {scale.name}" if scale.back_name else "difference"


def contrast(scale: Scale, value: float | None, *bounds: float | None) -> str:
    """A gap between two subgroups: of ratios and rates their ratio, and otherwise a difference."""
    low, high = bounds or (None, None)
    return (RATIO if scale.record.scale.log_axis else PLAIN).show_estimate(value, low, high)


def gap(scale: Scale, size: float, around: float | None, roughly: str) -> str:
    """By how much subgroups differ, as a reader would picture it. `size` is as analysed."""
    if scale.record.scale.log_axis:
        return f"a factor of {roughly} {_two_digits(math.exp(min(size, 700)))}"
    if around is None or not (scale.back_name or scale.unit):
        return f"{roughly} {_two_digits(size)}"
    low, high = scale.printed(scale.shown([around - size / 2, around + size / 2]), scale.unit)
    return f"{roughly} the gap between {low} and {high}"


def _two_digits(value: float) -> str:
    return words.plain(float(f"{value:.{3 if 1 < value < 1.5 else 2}g}"))
