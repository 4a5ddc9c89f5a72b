"""From the numbers that a row reports to the review's measure."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri, stdtrit

from metagrove.effects import formulas
from metagrove.effects.formulas import LOGISTIC_SD, Effects, Values
from metagrove.plan.effect import Effect
from metagrove.plan.forms import CORRELATIONS, STATISTICS, Form

Numbers = dict[str, Values]  # by role

_FROM_MEANS = {
    "SMDH": formulas.smd_unequal_variances,
    "MD": formulas.mean_difference,
    "ROM": formulas.log_ratio_of_means,
}
_FROM_COUNTS = {
    "RR": formulas.log_risk_ratio,
    "RD": formulas.risk_difference,
    "PETO": formulas.peto_log_odds_ratio,
}
_TO_ANALYSED_SCALE: dict[str, Callable[[Values], Values]] = {
    **dict.fromkeys(["OR", "RR", "PETO", "IRR", "ROM"], np.log),
    "ZCOR": np.arctanh,
    "PLO": logit,
}


@dataclass(frozen=True)
class _Rows:
    """The rows that take one way."""

    numbers: Numbers
    form: Form
    effect: Effect
    sharing: Values
    sign: Values
    to: str  # the zero-cell rule, with if0all settled over all ways

    def __getitem__(self, role: str) -> Values:
        return self.numbers[role]

    def has(self, role: str) -> bool:
        return role in self.form.roles

    def corrected(self, *cells: Values) -> list[Values]:
        extra = formulas.zero_cell_addend(*cells, add=self.effect.add, to=self.to)
        return [cell + extra for cell in cells]

    def groups(self) -> tuple[Values, Values]:
        if self.has("n1i"):
            return self["n1i"], self["n2i"]
        half = (self["ni"] if self.has("ni") else self["dfi"] + 2) / 2
        return half, half

    def spread(self, group: int, n: Values) -> Values:
        return self[f"sd{group}i"] if self.has(f"sd{group}i") else self[f"se{group}i"] * np.sqrt(n)


def effects_of(results: pd.DataFrame, effect: Effect) -> pd.DataFrame:
    """yi, vi, route, n1 and n2 for the rows of `sheets.results.read_results`; NaN with no way."""
    columns = {name: np.full(len(results), np.nan) for name in ("yi", "vi", "n1", "n2")}
    parts = []
    for number, way in enumerate(effect.ways()):
        chosen = results["way"].to_numpy() == number
        if chosen.any():
            numbers = {role: results[role].to_numpy()[chosen] for role in way.columns}
            parts.append((chosen, way.form, numbers))
    to: str = effect.to
    if to == "if0all":
        cells = [cell for _, form, numbers in parts for cell in _counts(numbers, form)]
        to = "all" if any((cell == 0).any() for cell in cells) else "none"
    for chosen, form, numbers in parts:
        sharing = results["sharing"].to_numpy()[chosen] if form.splits_control else np.ones(1)
        rows = _Rows(numbers, form, effect, sharing, results["sign"].to_numpy()[chosen], to)
        with np.errstate(all="ignore"):
            convert = _statistic if form.kind in STATISTICS else _CONVERSIONS[form.kind]
            columns["yi"][chosen], columns["vi"][chosen] = convert(rows)
        columns["n1"][chosen], columns["n2"][chosen] = _sizes(rows)
    columns["yi"] = np.where(results["flip"], -columns["yi"], columns["yi"]) + 0.0  # not -0.0
    route = np.array([*(way.name for way in effect.ways()), None], dtype=object)[results["way"]]
    frame = pd.DataFrame({**columns, "route": route}, index=results.index)
    return frame[["yi", "vi", "route", "n1", "n2"]]


def _sizes(rows: _Rows) -> tuple[Values, Values]:
    """The two groups' sizes; a single sample's is the first."""
    if rows.form.kind in ("counts", "proportion"):
        a, b, *control = _counts(rows.numbers, rows.form)
        return a + b, sum(control) / rows.sharing if control else np.nan
    if not rows.has("ni") and {"n1i", "n2i"} <= rows.numbers.keys():
        return rows["n1i"], rows["n2i"] / rows.sharing
    if rows.form.halves:
        return rows["ni"] / 2, rows["ni"] / 2
    if rows.has("dfi") and not rows.has("ni"):
        return rows["dfi"] + 2, np.nan
    return rows.numbers.get("ni", np.nan), np.nan


def _counts(numbers: Numbers, form: Form) -> list[Values]:
    """The cells that the zero-cell rule looks at."""
    if form.kind == "rates":
        return [numbers["x1i"], numbers["x2i"]]
    cells = []
    for events, others, size in [("ai", "bi", "n1i"), ("ci", "di", "n2i"), ("xi", "mi", "ni")]:
        if events in form.roles:
            rest = numbers[others] if others in form.roles else numbers[size] - numbers[events]
            cells += [numbers[events], rest]
    return cells


def _given(rows: _Rows) -> Effects:
    if rows.has("ci_low"):
        return rows["yi"], _interval_variance(rows["ci_low"], rows["ci_high"], rows.effect.level)
    return rows["yi"], rows["vi"] if rows.has("vi") else rows["sei"] ** 2


def _estimate(rows: _Rows) -> Effects:
    scale = _TO_ANALYSED_SCALE.get(rows.effect.measure, np.asarray)
    low, high = scale(rows["ci_low"]), scale(rows["ci_high"])
    return scale(rows["estimate"]), _interval_variance(low, high, rows.effect.level)


def _interval_variance(low: Values, high: Values, level: float) -> Values:
    return np.square((high - low) / (2 * ndtri(0.5 + level / 200)))


def _hedges_g(rows: _Rows) -> Effects:
    return rows["yi"], formulas.smd_variance(rows["yi"], rows["n1i"], rows["n2i"] / rows.sharing)


def _means(rows: _Rows) -> Effects:
    (n1, n2), measure = rows.groups(), rows.effect.measure
    groups = (
        rows["m1i"],
        rows.spread(1, n1),
        n1,
        rows["m2i"],
        rows.spread(2, n2),
        n2 / rows.sharing,
    )
    if measure in _FROM_MEANS:
        return _FROM_MEANS[measure](*groups)
    return _from_d(formulas.cohens_d(*groups), n1, n2 / rows.sharing, measure)


def _from_d(d: Values, n1: Values, n2: Values, measure: str) -> Effects:
    if measure == "SMD":
        return formulas.hedges_g(d, n1, n2)
    if measure == "OR":
        return d * LOGISTIC_SD, formulas.smd_variance(d, n1, n2) * LOGISTIC_SD**2
    r = formulas.r_from_t(d / formulas.d_per_t(n1, n2), n1 + n2 - 2)
    return _from_r(r, n1 + n2, measure)


def _from_r(r: Values, n: Values, measure: str) -> Effects:
    return formulas.correlation(r, n) if measure == "COR" else formulas.fisher_z(r, n)


def _change(rows: _Rows) -> Effects:
    n, r, change = rows["ni"], rows["ri"], rows["m1i"] - rows["m2i"]
    first = rows.spread(1, n)
    if rows.effect.measure == "SMCR":
        return formulas.standardised_change(change / first, n, 2 * (1 - r))
    second = rows.spread(2, n)
    spread = np.sqrt(first**2 + second**2 - 2 * r * first * second)
    return formulas.standardised_change(change / spread, n)


def _table(rows: _Rows) -> Effects:
    a, b, c, d = _counts(rows.numbers, rows.form)
    c, d, measure = c / rows.sharing, d / rows.sharing, rows.effect.measure
    if measure in CORRELATIONS:
        return _from_r(formulas.phi_coefficient(a, b, c, d), a + b + c + d, measure)
    yi, vi = _FROM_COUNTS.get(measure, formulas.log_odds_ratio)(*rows.corrected(a, b, c, d))
    return (yi / LOGISTIC_SD, vi / LOGISTIC_SD**2) if measure == "SMD" else (yi, vi)


def _rates(rows: _Rows) -> Effects:
    x1, x2 = rows.corrected(rows["x1i"], rows["x2i"] / rows.sharing)
    return formulas.log_rate_ratio(x1, rows["t1i"], x2, rows["t2i"] / rows.sharing)


def _proportion(rows: _Rows) -> Effects:
    formula = formulas.proportion if rows.effect.measure == "PR" else formulas.log_odds
    return formula(*rows.corrected(*_counts(rows.numbers, rows.form)))


def _statistic(rows: _Rows) -> Effects:
    """d, r, t, F, z, chi-square or p. All go by way of the t that they amount to."""
    kind, measure = rows.form.kind, rows.effect.measure
    n1, n2 = rows.groups()
    n, paired = n1 + n2, measure == "SMCC"
    df = rows["dfi"] if rows.has("dfi") else n - (1 if paired else 2)
    d_per_t = 1 / np.sqrt(n) if paired else formulas.d_per_t(n1, n2)
    value = rows[rows.form.roles[0]]
    if kind in ("r", "z", "chi-square"):
        r = value if kind == "r" else (value if kind == "z" else np.sqrt(value)) / np.sqrt(n)
        t = formulas.t_from_r(r, df)
    else:
        t = -stdtrit(df, value / 2) if kind == "p" else np.sqrt(value) if kind == "F" else value
        t = t / d_per_t if kind == "d" else t
        r = formulas.r_from_t(t, df)
    turn = np.where(np.isnan(rows.sign), 1, rows.sign * np.sign(t))
    if paired:
        return formulas.standardised_change(turn * t * d_per_t, n)
    if measure in CORRELATIONS:
        return _from_r(turn * r, n1 + n2 / rows.sharing, measure)
    return _from_d(turn * t * d_per_t, n1, n2 / rows.sharing, measure)


_CONVERSIONS = {
    "given": _given,
    "estimate": _estimate,
    "g": _hedges_g,
    "means": _means,
    "change": _change,
    "counts": _table,
    "rates": _rates,
    "proportion": _proportion,
}
