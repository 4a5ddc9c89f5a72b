"""From the numbers that a row reports to the review's measure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from metagrove.measures import MEASURES, formulas
from metagrove.measures.formulas import Values
from metagrove.plan.effect import Effect
from metagrove.plan.forms import STATISTICS, Form

Numbers = dict[str, Values]  # by role
Arguments = Sequence[Values]  # of a formula


@dataclass(frozen=True)
class _Rows:
    """The rows that take one way."""

    numbers: Numbers
    form: Form
    effect: Effect
    sharing: Values
    sign: Values

    def __getitem__(self, role: str) -> Values:
        return self.numbers[role]

    def has(self, role: str) -> bool:
        return role in self.form.roles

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
            parts.append((chosen, way, numbers))
    to: str = effect.to
    if to == "if0all":
        cells = [cell for _, way, numbers in parts for cell in _counts(numbers, way.form)]
        to = "all" if any((cell == 0).any() for cell in cells) else "none"
    for chosen, way, numbers in parts:
        form = way.form
        sharing = results["sharing"].to_numpy()[chosen] if form.splits_control else np.ones(1)
        rows = _Rows(numbers, form, effect, sharing, results["sign"].to_numpy()[chosen])
        with np.errstate(all="ignore"):
            arguments = _READERS[form.kind](rows)
            if form.source in ("table", "rates", "proportion"):
                found, _ = way.formula.of_counts(form.source, *arguments, add=effect.add, to=to)
            else:
                found = way.formula.effect(*arguments)
        columns["yi"][chosen], columns["vi"][chosen] = found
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


def _given(rows: _Rows) -> Arguments:
    if rows.has("ci_low"):
        return rows["yi"], _interval_variance(rows["ci_low"], rows["ci_high"], rows.effect.level)
    return rows["yi"], rows["vi"] if rows.has("vi") else rows["sei"] ** 2


def _estimate(rows: _Rows) -> Arguments:
    scale = MEASURES[rows.effect.measure].scale.forward
    low, high = scale(rows["ci_low"]), scale(rows["ci_high"])
    return scale(rows["estimate"]), _interval_variance(low, high, rows.effect.level)


def _interval_variance(low: Values, high: Values, level: float) -> Values:
    return np.square((high - low) / (2 * ndtri(0.5 + level / 200)))


def _means(rows: _Rows) -> Arguments:
    n1, n2 = rows.groups()
    return rows["m1i"], rows.spread(1, n1), n1, rows["m2i"], rows.spread(2, n2), n2 / rows.sharing


def _change(rows: _Rows) -> Arguments:
    n, r = rows["ni"], rows["ri"]
    if rows.form.source == "change":
        return rows["m1i"] - rows["m2i"], rows.spread(1, n), n, r
    return rows["m1i"], rows.spread(1, n), rows["m2i"], rows.spread(2, n), n, r


def _table(rows: _Rows) -> Arguments:
    a, b, c, d = _counts(rows.numbers, rows.form)
    return a, b, c / rows.sharing, d / rows.sharing


def _rates(rows: _Rows) -> Arguments:
    return rows["x1i"], rows["t1i"], rows["x2i"] / rows.sharing, rows["t2i"] / rows.sharing


def _statistic(rows: _Rows) -> Arguments:
    """d, r, t, F, z, chi-square or p. All go by way of the t that they amount to."""
    kind, source = rows.form.kind, rows.form.source
    n1, n2 = rows.groups()
    n, paired = n1 + n2, source == "one d"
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
        return turn * t * d_per_t, n
    if source == "r":
        return turn * r, n1 + n2 / rows.sharing
    return turn * t * d_per_t, n1, n2 / rows.sharing


_READERS: dict[str, Callable[[_Rows], Arguments]] = {
    "given": _given,
    "estimate": _estimate,
    "g": lambda rows: (rows["yi"], rows["n1i"], rows["n2i"] / rows.sharing),
    "means": _means,
    "change": _change,
    "counts": _table,
    "rates": _rates,
    "proportion": lambda rows: _counts(rows.numbers, rows.form),
    **dict.fromkeys(STATISTICS, _statistic),
}
