"""Reviews that `simulate_studies` cannot draw: labs, raw counts and biased literatures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.random import Generator

from metagrove.measures import MEASURES
from metagrove.table import Counts, EffectTable, Floats, Moderator

# A review, and the mean effect that its moderators imply for each row.
Drawn = tuple[EffectTable, Floats]
TAU = 0.16


@dataclass(frozen=True)
class Drawing:
    name: str
    draw: Callable[[int, Generator], Drawn]
    true_moderators: set[str] = field(default_factory=set)

    def table(self, k: int, seed: int) -> Drawn:
        return self.draw(k, np.random.default_rng(seed))


def _moderators(random: Generator, k: int, **given: Floats) -> tuple[Moderator, ...]:
    """`a`, which the designs give a meaning, beside five that have none."""
    values = {
        "a": random.integers(2, size=k),
        **{name: random.integers(2, size=k) for name in ("b1", "b2")},
        "c1": random.integers(4, size=k),
        **{name: random.normal(size=k) for name in ("x1", "x2")},
    }
    return tuple(
        Moderator(name, "nominal", x * 1.0, tuple(map(str, range(int(x.max()) + 1))))
        if name.startswith("c")
        else Moderator(name, "numeric", x * 1.0)
        for name, x in (values | given).items()
    )


def _table(measure: str, y: Floats, v: Floats, moderators: tuple, **known: object) -> EffectTable:
    study = known.pop("study", np.arange(len(y)))
    return EffectTable(y, v, study, range(study[-1] + 1), moderators, measure=measure, **known)


def _sizes(random: Generator, k: int, median: Floats | float = 44, spread: float = 0.5) -> Floats:
    return np.maximum(4, np.round(median * np.exp(spread * random.normal(size=k))))


def _smd(random: Generator, effect: Floats, n: Floats) -> tuple[Floats, Floats]:
    difference = effect + np.sqrt(2 / n) * random.normal(size=len(n))
    sd1, sd2 = np.sqrt(random.chisquare(n - 1, (2, len(n))) / (n - 1))
    return MEASURES["SMD"].formulas["means"].effect(difference, sd1, n, 0 * n, sd2, n)


def _smds(
    random: Generator, effect: Floats, n: Floats, moderators: tuple, **known: object
) -> EffectTable:
    return _table("SMD", *_smd(random, effect, n), moderators, n1=n, n2=n, **known)


def many_levels(k: int, random: Generator) -> Drawn:
    a = random.integers(2, size=k)
    moderators = _moderators(random, k, a=a, country=random.integers(25, size=k))
    return _smds(
        random, 0.25 * a + random.normal(0, TAU, k), _sizes(random, k), moderators
    ), 0.25 * a


def labs(
    k: int, random: Generator, effect: float = 0.0, declared: bool = True, rows: int = 1
) -> Drawn:
    """12 unequal labs hold half of tau2 = 0.0625, and one moderator of each kind."""
    lab = np.sort(np.append(range(12), random.choice(12, k - 12, p=random.dirichlet([2] * 12))))
    study = np.repeat(range(k), random.integers(1, rows + 1, k))
    lab, a = lab[study], random.integers(2, size=k)[study]
    of_lab = {"b1": random.integers(2, size=12), "c1": random.integers(4, size=12)}
    of_lab["x1"] = random.normal(size=12)
    moderators = _moderators(random, len(study), a=a, **{n: x[lab] for n, x in of_lab.items()})
    true = effect * a + 0.177 * (random.normal(size=12)[lab] + random.normal(size=k)[study])
    known = {"study": study, "cluster": lab if declared else None}
    return _smds(random, true, _sizes(random, k)[study], moderators, **known), effect * a


def nested(
    k: int, random: Generator, rho: float = 0.5, slope: float = 0.0, unequal: bool = False
) -> Drawn:
    """Several effects a study, whose sampling errors correlate by `rho`. `a` varies within studies,
    and its effect varies between them about 0 with an SD of `slope`."""
    sizes = np.minimum(random.zipf(1.6, k), 48) if unequal else random.integers(1, 8, k)
    study = np.repeat(range(k), sizes)
    rows, v = len(study), (2 / _sizes(random, k))[study]
    of_study = {"b1": random.integers(2, size=k)[study], "x1": random.normal(size=k)[study]}
    moderators = _moderators(random, rows, **of_study)
    mean, slopes, shared = random.normal(size=(3, k))[:, study]
    errors = np.sqrt(rho) * shared + np.sqrt(1 - rho) * random.normal(size=rows)
    y = TAU * mean + slope * slopes * (moderators[0].values - 0.5) + np.sqrt(v) * errors
    return _table("GEN", y + random.normal(0, 0.05, rows), v, moderators, study=study), 0 * y


def dominant_trials(k: int, random: Generator) -> Drawn:
    a, n = random.integers(2, size=k), _sizes(random, k)
    a[:3], n[:3] = 1, 5000
    return _smds(random, random.normal(0, TAU, k), n, _moderators(random, k, a=a)), 0.0 * a


def small_smds(k: int, random: Generator) -> Drawn:
    a = random.integers(2, size=k)
    n = _sizes(random, k, np.where(a, 6, 25), 0.3)
    return _smds(random, random.normal(1, TAU, k), n, _moderators(random, k, a=a)), 1.0 + 0 * a


def publication_bias(k: int, random: Generator) -> Drawn:
    """A result that is not significantly positive is published one time in five."""
    n = _sizes(random, 10 * k)
    y, v = _smd(random, random.normal(0.2, TAU, 10 * k), n)
    kept = np.flatnonzero((y > 1.96 * np.sqrt(v)) | (random.random(10 * k) < 0.2))[:k]
    table = _table("SMD", y[kept], v[kept], _moderators(random, k), n1=n[kept], n2=n[kept])
    return table, np.full(k, 0.2)


def correlations(k: int, random: Generator) -> Drawn:
    a = random.integers(2, size=k)
    n, true = _sizes(random, k, np.where(a, 20, 200), 0.3), random.normal(0.5, 0.05, k)
    along = true * np.sqrt(random.chisquare(n - 1) / (1 - true**2)) + random.normal(size=k)
    r = along / np.sqrt(along**2 + random.chisquare(n - 2))
    y, v = MEASURES["COR"].formulas["r"].effect(r, n)
    return _table("COR", y, v, _moderators(random, k, a=a), n1=n, n2=np.nan * n), 0.5 + 0 * r


def _counted(measure: str, moderators: tuple, *cells: Floats) -> EffectTable:
    cells = (*(1.0 * cell for cell in cells), *[np.nan * cells[0]] * (4 - len(cells)))
    counts = Counts(*cells, np.zeros(len(cells[0]), bool))
    y, v = MEASURES[measure].from_counts(*cells)
    return _table(measure, y, v, moderators, n1=cells[1], n2=cells[3], counts=counts)


def _events(random: Generator, n: Floats, log_odds: Floats) -> Floats:
    return random.binomial(n.astype(int), 1 / (1 + np.exp(-log_odds)))


def prevalences(k: int, random: Generator, effect: float = 0.0) -> Drawn:
    """2% of about 30 or 500 persons, as `b1` says."""
    a, small = random.integers(2, size=(2, k))
    n, mean = _sizes(random, k, np.where(small, 30, 500), 0.3), np.log(2 / 98) + effect * a
    events = _events(random, n, random.normal(mean, 0.4))
    return _counted("PLO", _moderators(random, k, a=a, b1=small), events, n), mean


def sparse_odds_ratios(k: int, random: Generator) -> Drawn:
    a, n = random.integers(2, size=k), _sizes(random, k)
    control = np.where(a, np.log(2 / 98), np.log(25 / 75))
    treated = _events(random, n, control + random.normal(0.5, TAU, k))
    table = _counted("OR", _moderators(random, k, a=a), treated, n, _events(random, n, control), n)
    return table, np.full(k, 0.5)


LABS = Drawing("Labs", labs)
UNDECLARED_LABS = Drawing("Labs, not declared", partial(labs, declared=False))
PREVALENCES = Drawing("Prevalences of 2%", prevalences)
# With the number of studies of each.
NULLS = [
    (Drawing("Very unequal studies", partial(nested, unequal=True)), 30),
    (Drawing("True rho of 0", partial(nested, rho=0.0)), 30),
    (Drawing("True rho of 0.9", partial(nested, rho=0.9)), 30),
    (Drawing("Slopes that vary about 0", partial(nested, slope=0.3)), 30),
    (Drawing("Three dominant trials", dominant_trials), 40),
    (Drawing("Small SMDs", small_smds), 60),
    (Drawing("Sparse odds ratios", sparse_odds_ratios), 60),
    (Drawing("Publication bias", publication_bias), 60),
    (Drawing("Correlations", correlations), 60),
    (PREVALENCES, 100),
    (LABS, 60),
    (Drawing("Labs, several effects a study", partial(labs, rows=4)), 60),
]
MANY_LEVELS = Drawing("Main effect of 0.25, beside 25 levels", many_levels, {"a"})
WITHIN_LABS = Drawing("Main effect of 0.4 within labs", partial(labs, effect=0.4), {"a"})
UNEQUAL_PREVALENCES = Drawing("Prevalences of 2% and 3%", partial(prevalences, effect=0.4), {"a"})
