"""Reviews drawn from raw counts and participants, for the baseline's calibration study."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from metagrove.measures import MEASURES
from metagrove.table import Counts, EffectTable

PRE_POST = 0.6  # the correlation of a participant's two measurements
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


@dataclass(frozen=True)
class Design:
    """`effect` and `tau` are on the analysed scale. For RD and IRD they are shares of the risk,
    and for one group's counts `tau` is on the logit or log scale."""

    measure: str
    studies: int
    sizes: str = "equal"  # equal, 3:1, 8, wide, lopsided
    risk: float = 0.0
    effect: float = 0.0
    tau: float = 0.0
    nesting: str = ""  # outcomes, clusters; arms (one or two), three arms
    route: str = ""  # O-E, for HR
    contrast: float = 1.0  # the risk of every third study, over the others'
    spread: float = 0.0  # for ROM, the SD between studies of the log coefficient of variation
    one_arm: bool = False  # true effects move group 1 alone


def mean_risk(design):
    """Of one group's true risks, and of their arcsines taken back."""
    p = special.expit(special.logit(design.risk) + design.tau * _NODES)
    weights = _WEIGHTS / _WEIGHTS.sum()
    return weights @ p, np.sin(weights @ np.arcsin(np.sqrt(p))) ** 2


def truth(design):
    """On the analysed scale. PFT's scale depends on the review, so it is left to the caller."""
    if design.measure == "PLO":
        return special.logit(design.risk)
    if design.measure == "IRLN":
        return np.log(design.risk)
    if design.measure == "PR":
        return mean_risk(design)[0]
    return design.effect * (design.risk if design.measure in ("RD", "IRD") else 1)


def review(design, rng):
    k, measure = design.studies, MEASURES[design.measure]
    repeats = rng.integers(1, 5 if design.nesting == "outcomes" else 3, k)
    if design.nesting == "three arms":
        repeats[:] = 3
    study = np.arange(k).repeat(1 if design.nesting in ("", "clusters") else repeats)
    deviation, cluster = rng.normal(size=k), None
    if design.nesting == "clusters":
        cluster = np.arange(k) // 3
        deviation = (deviation + rng.normal(size=k)[cluster]) / np.sqrt(2)
    theta = (design.effect + design.tau * deviation)[study]
    n1, n2 = (n[study].astype(float) for n in _sizes(design, rng))
    if measure.groups != 2:
        n2 = np.full(len(study), np.nan)
    table = EffectTable(theta, theta, study, range(k), (), cluster, design.measure, n1, n2)
    if not measure.counts:
        route = {"one_step": True} if design.route == "O-E" else {}
        route |= {"spread": design.spread} if design.spread else {}
        y, v = _PARTICIPANTS[design.measure](measure, theta, n1, n2, rng, **route)
        return replace(table, y=y, v=v)
    x1, x2 = _events(design, measure, theta, study, n1, n2, rng)
    y, v = measure.from_counts(x1, n1, x2, n2)
    table = replace(table, y=y, v=v, counts=Counts(x1, n1, x2, n2, np.zeros(len(y), bool)))
    if "arms" not in design.nesting:
        return table
    shared = repeats[study] > 1
    source = measure.formulas[measure.counts]
    cells = source.of_counts("table", x1, n1 - x1, x2, n2 - x2)[1]
    loading = np.sqrt(np.minimum(source.control(*cells), 0.999 * v)) * shared
    return replace(table, control=np.where(shared, study, -1), loading=loading)


def _sizes(design, rng):
    """A group's median size is 100 for counts and survival, and 30 otherwise."""
    k, median = design.studies, 100 if design.risk else 30
    n = np.maximum(median * np.exp(0.7 * rng.normal(size=k)), 8)
    if design.sizes == "8":
        n = np.full(k, 8)
    elif design.sizes == "wide":
        n = 8 * 50 ** rng.random(k)
    elif design.sizes == "lopsided":
        n = np.append(np.full(k - 1, median), 30 * median)
    share = 0.75 if design.sizes == "3:1" else 0.5
    return np.round(2 * n * share), np.round(2 * n * (1 - share))


def _events(design, measure, theta, study, n1, n2, rng):
    """A study's risk is 0.6 to 1.4 times the design's. Its effect moves both groups alike."""
    higher = np.where(study % 3, 1, design.contrast)
    if measure.counts == "rate":
        return rng.poisson(n1 * design.risk * np.exp(theta)).astype(float), n2
    if measure.counts == "proportion":
        return _persons(
            n1, special.expit(special.logit(design.risk * higher) + theta), study, design, rng
        ), n2
    risk = design.risk * rng.uniform(0.6, 1.4, design.studies)[study] * higher
    halves = np.outer([1, 0] if design.one_arm else [0.5, -0.5], theta)
    if measure.contrast == "odds ratio":
        p = special.expit(special.logit(risk) + halves)
    else:
        p = risk * (np.exp(halves) if measure.contrast == "ratio" else np.maximum(1 + halves, 0))
    if measure.counts == "rates":
        return rng.poisson([n1, n2] * p).astype(float)
    x1, x2 = (
        _persons(n, np.minimum(q, 1), study, design, rng) for n, q in [(n1, p[0]), (n2, p[1])]
    )
    return x1, x2[np.searchsorted(study, study)] if "arms" in design.nesting else x2


def _persons(n, p, study, design, rng):
    """Half of the people with one of a study's outcomes have all of them."""
    if design.nesting != "outcomes":
        return rng.binomial(n.astype(int), p).astype(float)
    everything = rng.binomial(n.astype(int), p / 2)[np.searchsorted(study, study)]
    return (everything + rng.binomial(n.astype(int) - everything, p / (2 - p))).astype(float)


class _Groups:
    """The participants of all studies, end to end."""

    def __init__(self, n, rng):
        self.n, self.rng, self.starts = n, rng, np.append(0, np.cumsum(n[:-1])).astype(int)

    def draw(self):
        return self.rng.normal(size=int(self.n.sum()))

    def each(self, values):
        return values.repeat(self.n.astype(int))

    def mean(self, values):
        return np.add.reduceat(values, self.starts) / self.n

    def summary(self, values):
        mean = self.mean(values)
        return mean, np.sqrt(self.mean((values - self.each(mean)) ** 2) * self.n / (self.n - 1))


def _two_means(measure, theta, n1, n2, rng, spread=0.0):
    """SMDH's groups have variances of 1.5 and 0.5, and ROM's a coefficient of variation of 0.4."""
    numbers, variation = [], 0.4 * np.exp(spread * rng.normal(size=len(n1)) if spread else 0 * n1)
    for n, half, variance in [(n1, theta / 2, 1.5), (n2, -theta / 2, 0.5)]:
        groups = _Groups(n, rng)
        scores = groups.draw() * np.sqrt(variance if measure.name == "SMDH" else 1)
        if measure.name == "ROM":
            scores = np.exp(
                groups.each(half) + groups.each(np.sqrt(np.log1p(variation**2))) * scores
            )
        else:
            scores += groups.each(half)
        numbers += [*groups.summary(scores), n]
    return measure.formulas["means"].effect(*numbers)


def _one_mean(measure, theta, n, _, rng):
    groups = _Groups(n, rng)
    return measure.formulas["mean"].effect(*groups.summary(groups.draw() + groups.each(theta)), n)


def _change(measure, theta, n, _, rng):
    groups, raw = _Groups(n, rng), "change" in measure.formulas
    first = groups.draw()
    second = PRE_POST * first + np.sqrt(1 - PRE_POST**2) * groups.draw()
    first = first + groups.each(theta * (1 if raw else np.sqrt(2 - 2 * PRE_POST)))
    (m1, sd1), (m2, sd2) = groups.summary(first), groups.summary(second)
    r = _r(groups, first, second)
    if raw:
        return measure.formulas["change"].effect(m1 - m2, sd1, n, r)
    return measure.formulas["paired means"].effect(m1, sd1, m2, sd2, n, r)


def _r(groups, first, second):
    (m1, sd1), (m2, sd2) = groups.summary(first), groups.summary(second)
    return (groups.mean(first * second) - m1 * m2) * groups.n / ((groups.n - 1) * sd1 * sd2)


def _correlation(measure, theta, n, _, rng):
    groups = _Groups(n, rng)
    rho, first = groups.each(np.clip(measure.scale.back(theta), -0.99, 0.99)), groups.draw()
    second = rho * first + np.sqrt(1 - rho**2) * groups.draw()
    return measure.formulas["r"].effect(_r(groups, first, second), n)


def _survival(measure, theta, n1, n2, rng, one_step=False):
    """Cox's estimate from exponential times, followed until 40% have had the event.

    A trial whose estimate is infinite reports the log-rank O - E and V, as all do for `one_step`.
    """
    n = n1 + n2
    groups = _Groups(n, rng)
    place = np.arange(int(n.sum())) - groups.each(groups.starts)
    treated = place < groups.each(n1)
    times = rng.exponential(size=len(place)) * np.exp(-groups.each(theta) * treated)
    treated = treated[np.argsort(groups.each(np.arange(len(n))) + times / (1 + times))]
    before = np.cumsum(treated) - treated
    share = (groups.each(n1 + before[groups.starts]) - before) / (groups.each(n) - place)
    seen = place < groups.each(0.4 * n)
    estimate, steps = np.zeros(len(n)), []
    for _ in range(1 if one_step else 7):
        odds = share * np.exp(groups.each(estimate))
        p = odds / (odds + 1 - share)
        sums = (n * groups.mean(seen * values) for values in (treated - p, p * (1 - p)))
        step, variance = measure.formulas["O-E"].effect(*sums)
        steps.append((estimate + step, variance))
        estimate = estimate + np.clip(step, -1, 1)
    return np.where(np.abs(step) < 0.01, steps[-1], steps[0])


def _given(measure, theta, n, _, rng):
    return theta + rng.normal(size=len(n)) * np.sqrt(2 / n), 2 / n


_PARTICIPANTS = {
    **dict.fromkeys(["SMD", "SMDH", "MD", "ROM"], _two_means),
    **dict.fromkeys(["MN", "SMN"], _one_mean),
    **dict.fromkeys(["SMCC", "SMCR"], _change),
    **dict.fromkeys(["COR", "ZCOR"], _correlation),
    "HR": _survival,
    "GEN": _given,
}
