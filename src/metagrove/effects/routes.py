"""From the numbers that a row reports to the arguments of its measure's formula."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from metagrove.measures import MEASURES, formulas
from metagrove.measures.formulas import Values
from metagrove.measures.medians import mean_and_sd
from metagrove.plan.effect import Effect
from metagrove.plan.forms import FIVE_NUMBERS, STATISTICS
from metagrove.plan.ways import Way
from metagrove.table import Integers

Columns = dict[str, Values]  # an array for each name, as in a DataFrame but many times quicker
Arguments = Sequence[Values]


@dataclass(frozen=True)
class Rows:
    """The rows that take one way."""

    at: Integers
    way: Way
    effect: Effect
    columns: Mapping[str, Values]  # of all rows

    def __getitem__(self, role: str) -> Values:
        return self.columns[role][self.at]

    def has(self, role: str) -> bool:
        return role in self.way.form.roles

    def groups(self) -> tuple[Values, Values]:
        if self.has("n1i"):
            return self["n1i"], self["n2i"]
        return self.total() / 2, self.total() / 2

    def total(self) -> Values:
        """The participants of a form that has no group sizes."""
        if self.has("pairs"):
            return self["pairs"]
        return self["ni"] if self.has("ni") else self["dfi"] + 2

    def spread(self, group: str, n: Values) -> Values:
        """The SD of group "1" or "2", or of the one sample ""."""
        return self[f"se{group}i"] * np.sqrt(n) if self.has(f"se{group}i") else self[f"sd{group}i"]

    def five_numbers(self, group: str) -> list[Values]:
        roles = [*(role + group for role in FIVE_NUMBERS), f"n{group}i"]
        return [self[role] if self.has(role) else None for role in roles]

    def counts(self) -> list[Values]:
        return self.way.form.counts({role: self[role] for role in self.way.form.roles})

    def sizes(self) -> tuple[Values, Values]:
        """The two groups' sizes; a single sample's is the first."""
        form, named = self.way.form, self.way.columns
        if form.source in ("table", "proportion"):
            a, b, *control = self.counts()
            return a + b, sum(control) if control else np.nan
        if self.has("pairs"):
            return self["pairs"], np.nan
        total = self["ni"] if "ni" in named else np.nan
        if not self.has("ni") and "n1i" in named and "n2i" in named:
            known = np.isfinite(self["n1i"] + self["n2i"])
            return np.where(known, self["n1i"], total), np.where(known, self["n2i"], np.nan)
        if form.halves:
            return total / 2, total / 2
        return self["dfi"] + 2 if self.has("dfi") and not self.has("ni") else total, np.nan

    def arguments(self, sharing: Values = 1) -> Arguments:
        """Group 2 is divided by `sharing`, once its SD or statistic is converted at full size."""
        return _READERS[self.way.form.kind](self, sharing)


def rows_by_way(columns: Mapping[str, Values], effect: Effect) -> Iterator[Rows]:
    for number, way in enumerate(effect.ways()):
        at = np.flatnonzero(columns["way"] == number)
        if len(at):
            yield Rows(at, way, effect, columns)


def _reported(rows: Rows, _: Values) -> Arguments:
    """An `estimate` and its limits are on the familiar scale, and its SE on the analysed one."""
    scale = MEASURES[rows.effect.measure].scale.forward if rows.has("estimate") else np.asarray
    effect = scale(rows[rows.way.form.roles[0]])
    if rows.has("ci_low"):
        width = scale(rows["ci_high"]) - scale(rows["ci_low"])
        return effect, np.square(width / (2 * NormalDist().inv_cdf(0.5 + rows.effect.level / 200)))
    return effect, rows["vi"] if rows.has("vi") else rows["sei"] ** 2


def _sample(rows: Rows, group: str, n: Values) -> tuple[Values, Values]:
    """A group's mean and SD."""
    if rows.way.form.kind == "median":
        return mean_and_sd(*rows.five_numbers(group))
    return rows[f"m{group}i"], rows.spread(group, n)


def _means(rows: Rows, sharing: Values) -> Arguments:
    if rows.way.form.source == "mean":
        mean, sd = _sample(rows, "", rows["ni"])
        return mean - (rows["mu"] if rows.has("mu") else 0), sd, rows["ni"]
    n1, n2 = rows.groups()
    return *_sample(rows, "1", n1), n1, *_sample(rows, "2", n2), n2 / sharing


def _change(rows: Rows, _: Values) -> Arguments:
    n, r = rows.total(), rows["ri"]
    if rows.way.form.source == "change":
        return rows["m1i"] - rows["m2i"], rows.spread("1", n), n, r
    return rows["m1i"], rows.spread("1", n), rows["m2i"], rows.spread("2", n), n, r


def _pre_post(rows: Rows, sharing: Values) -> Arguments:
    of_pretest, groups = rows.way.form.source == "pretest SD", []
    for group, share in [("1", 1), ("2", sharing)]:
        sd = rows[f"pre_sd{group}i"]
        if not of_pretest:
            sd = formulas.change_sd(sd, rows[f"sd{group}i"], rows["ri"])
        groups += [rows[f"m{group}i"] - rows[f"pre_m{group}i"], sd, rows[f"n{group}i"] / share]
    return [*groups, rows["ri"], rows.effect.pre_post == "morris"] if of_pretest else groups


def _counts(rows: Rows, sharing: Values) -> Arguments:
    cells = rows.counts()
    return [*cells[:2], *(cell / sharing for cell in cells[2:])]


def _statistic(rows: Rows, sharing: Values) -> Arguments:
    """d, r, t, F, z, chi-square or p. All go by way of the t that they amount to."""
    from scipy.special import stdtrit  # slow to import

    kind, source = rows.way.form.kind, rows.way.form.source
    n1, n2 = rows.groups()
    n, one_sample = n1 + n2, source in ("one d", "paired d")
    df = rows["dfi"] if rows.has("dfi") else n - (1 if one_sample else 2)
    if rows.has("predictors"):  # each but the first costs a partial correlation one participant
        n1 = n2 = (n - rows["predictors"] + 1) / 2
        df = n - rows["predictors"] - 1
    d_per_t = 1 / np.sqrt(n) if one_sample else formulas.d_per_t(n1, n2)
    value = rows[rows.way.form.roles[0]] / (rows["se_beta"] if rows.has("se_beta") else 1)
    if kind in ("r", "z", "chi-square"):
        r = value if kind == "r" else (value if kind == "z" else np.sqrt(value)) / np.sqrt(n)
        t = formulas.t_from_r(r, df)
    else:
        t = -stdtrit(df, value / 2) if kind == "p" else np.sqrt(value) if kind == "F" else value
        t = t / d_per_t if kind == "d" else t
        r = formulas.r_from_t(t, df)
    turn = np.where(np.isnan(rows["sign"]), 1, rows["sign"] * np.sign(t))
    if one_sample:
        return turn * t * d_per_t, n, *([rows["ri"]] if rows.has("pairs") else [])
    if source == "r":
        return turn * r, n1 + n2 / sharing
    return turn * t * d_per_t, n1, n2 / sharing


_READERS: dict[str, Callable[[Rows, Values], Arguments]] = {
    **dict.fromkeys(["given", "estimate"], _reported),
    "g": lambda rows, sharing: (rows["yi"], rows["n1i"], rows["n2i"] / sharing),
    **dict.fromkeys(["means", "mean", "median"], _means),
    "change": _change,
    "pre-post": _pre_post,
    **dict.fromkeys(["counts", "rates", "proportion", "rate"], _counts),
    "O-E": lambda rows, _: (rows["oe"], rows["oe_var"]),
    **dict.fromkeys(STATISTICS, _statistic),
}
