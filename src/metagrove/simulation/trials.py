"""One block of simulated meta-analyses, analysed as a review would be, and what they found."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from metagrove.errors import InputError
from metagrove.models import robust
from metagrove.models.estimators import ThreeLevel, fit_many
from metagrove.models.fit import choose_test, critical_value
from metagrove.plan.population import Design
from metagrove.plan.simulation import Simulation
from metagrove.simulation.draws import Studies, draw_studies
from metagrove.simulation.studies import studies_table
from metagrove.simulation.summaries import observe_effects
from metagrove.simulation.truth import Truth
from metagrove.table import Floats, Integers
from metagrove.trees import TreeJob

# What the entries of a block's tally sum up.
MODEL_TALLY = ("failed", "rejected", "covered", "error", "squared_error")
TREE_TALLY = ("failed", "rejected", "recovered", "found", "false_claim", "leaves")


class Sets(NamedTuple):
    """The usable rows of many meta-analyses. The coefficient of interest is the last of `x`."""

    y: Floats
    v: Floats
    x: Floats
    starts: Integers  # of the meta-analyses
    study: Integers | None  # None: independent rows


class Estimates(NamedTuple):
    """One for each meta-analysis; NaN where it could not be fitted."""

    estimate: Floats
    se: Floats
    df: Floats


def true_value(settings: Simulation, truth: Truth) -> float:
    name = settings.coefficient
    return truth.pooled if name is None else truth.coefficients[name]


def model_trials(
    settings: Simulation, design: Design, truth: Truth, random: Generator, count: int
) -> Floats:
    sets = draw_sets(settings, design, random, count)
    estimate, se, df = analyse(settings, sets)
    fitted = np.isfinite(estimate) & (se > 0) & (df > 0)
    estimate, se, df = estimate[fitted], se[fitted], df[fitted]
    distinct, position = (df[:1], 0) if (df == df[:1]).all() else np.unique(df, return_inverse=True)
    margin = se * critical_value(distinct, settings.alpha)[position] if len(df) else se
    error = estimate - true_value(settings, truth)
    rejected, covered = np.abs(estimate) > margin, np.abs(error) <= margin
    sums = rejected.sum(), covered.sum(), error.sum(), (error**2).sum()
    return np.array([count - len(error), *sums], dtype=np.float64)


def draw_sets(settings: Simulation, design: Design, random: Generator, count: int) -> Sets:
    studies = draw_studies(design, random, count)
    y, v = observe_effects(design, studies, random)
    x, layout = _design_matrix(settings, studies), studies.layout
    starts = np.arange(0, layout.studies + 1, design.k)
    study = None
    if design.dependent:
        starts, study = layout.starts[starts], layout.spread(np.arange(layout.studies))
    if len(x) > 1 and not (complete := ~np.isnan(x).any(axis=0)).all():
        starts = np.concatenate([[0], np.cumsum(complete)])[starts]
        y, v, x = y[complete], v[complete], x[:, complete]
        study = None if study is None else study[complete]
    return Sets(y, v, x, starts, study)


def _design_matrix(settings: Simulation, studies: Studies) -> Floats:
    if settings.coefficient is None:
        return np.ones((1, studies.layout.rows))
    columns = []
    for name, moderator in settings.moderators.items():
        values = studies.moderators[name]
        levels = range(1, len(moderator.levels))
        columns += [np.where(np.isnan(values), np.nan, values == at) for at in levels] or [values]
    columns.append(columns.pop(settings.coefficient_names().index(settings.coefficient)))
    return np.vstack([np.ones(studies.layout.rows), *columns])


def analyse(settings: Simulation, sets: Sets) -> Estimates:
    """A level that a set happens to lack is left out; if it is the one tested, the fit fails."""
    test = choose_test(settings.method, settings.test, sets.study is not None)
    studies = np.diff(sets.starts)
    if sets.study is None:
        tau2, factors = fit_many(sets.y, sets.v, sets.x, sets.starts, settings.method)
    else:
        study_starts = np.flatnonzero(np.diff(sets.study, prepend=-1, append=-1))
        firsts = np.searchsorted(study_starts, sets.starts)
        nests = [study_starts[a : b + 1] - study_starts[a : a + 1] for a, b in _pairs(firsts)]
        variances, factors = _fit_nested(settings, sets, nests)
        tau2, studies = variances.sum(axis=1), np.diff(firsts)
    diagonal = factors.diagonal(axis1=1, axis2=2)
    spare = studies - np.count_nonzero(diagonal[:, :-1], axis=1)
    usable = np.isfinite(tau2 + diagonal[:, -1]) & (spare > 0) & (diagonal[:, -2] > 0)
    se = 1 / np.where(usable, diagonal[:, -2], np.nan)
    estimate, df = factors[:, -2, -1] * se, np.full(len(se), np.inf)
    if test == "knha":
        se, df = se * diagonal[:, -1] / np.sqrt(np.maximum(spare, 1)), spare.astype(np.float64)
    elif test == "CR2" and usable.any():
        inflation, df = _robust(settings, sets, nests, variances, factors, usable)
        se = se * inflation
    return Estimates(estimate, se, df)


def _pairs(starts: Integers) -> list[tuple[int, int]]:
    return list(zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True))


def _fit_nested(settings: Simulation, sets: Sets, nests: list[Integers]) -> tuple[Floats, Floats]:
    width = len(sets.x) + 1
    variances, factors = np.zeros((len(nests), 2)), np.zeros((len(nests), width, width))
    for at, (first, end) in enumerate(_pairs(sets.starts)):
        y, v, x = sets.y[first:end], sets.v[first:end], sets.x[:, first:end]
        if end > first and np.isfinite(y).all():
            model = ThreeLevel.of(y, v, x, nests[at], settings.rho, settings.method)
            variances[at] = 0 if settings.method == "FE" else model.maximum()
            factors[at] = model.factor(*variances[at])
    return variances, factors


def _robust(
    settings: Simulation,
    sets: Sets,
    nests: list[Integers],
    variances: Floats,
    factors: Floats,
    usable: NDArray[np.bool_],
) -> tuple[Floats, Floats]:
    """The ratio of robust to model-based standard error, and its degrees of freedom.

    The studies of all sets are adjusted at once, which is several times faster than set by set.
    """
    p, sizes, spans = len(sets.x), np.diff(sets.starts), _pairs(sets.starts)
    basis, chosen = np.zeros((len(sets.y), p)), np.flatnonzero(usable).tolist()
    for at in chosen:
        triangle, rows = factors[at, :p, :p], slice(*spans[at])
        present = triangle.diagonal() > 0
        basis[rows] = sets.x[:, rows].T @ (np.linalg.inv(triangle + np.diag(~present)) * present)
    between, within = np.repeat(np.where(usable[:, None], variances, 0), sizes, axis=0).T
    firsts = [first + nest[:-1] for (first, _), nest in zip(spans, nests, strict=True)]
    starts = np.concatenate([*firsts, [len(sets.y)]])
    model = robust.covariance(sets.v, starts, settings.rho, between, within)
    adjusted = robust.adjusted_weights(model, basis)
    stretched, last = model.times(adjusted), np.eye(p)[:, -1:]
    inflation, df = np.full((2, len(nests)), np.nan)
    for at in chosen:
        rows = slice(*spans[at])
        sandwich = robust.Sandwich(basis[rows], adjusted[rows], stretched[rows], nests[at])
        scores = sandwich.scores(sets.y[rows] - basis[rows] @ factors[at, :p, p])[:, -1]
        inflation[at], df[at] = np.sqrt(scores @ scores), sandwich.degrees_of_freedom(last)
    return inflation, df


def tree_trials(
    settings: Simulation, design: Design, truth: Truth, random: Generator, count: int
) -> Floats:
    assert settings.tree is not None
    # A fixed seed would give every simulated review the same folds and permutations.
    tree, tally = settings.tree.model_copy(update={"seed": None}), np.zeros(len(TREE_TALLY))
    for _ in range(count):
        data, seed = studies_table(design, random), int(random.integers(2**32))
        try:
            verdict = TreeJob(
                data, list(design.moderators), tree, study="study", seed=seed
            ).verdict()
        except InputError:  # such as no complete row
            tally[0] += 1
            continue
        if verdict.supported:
            used, real = set(verdict.moderators), truth.moderators
            tally[1:] += (
                1,
                used == real,
                bool(real) and used >= real,
                bool(used - real),
                verdict.leaves,
            )
    return tally
