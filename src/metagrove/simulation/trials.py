"""One block of simulated meta-analyses, analysed as a review would be, and what they found."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from metagrove.errors import InputError
from metagrove.models.design import Coding, independent_columns
from metagrove.models.fit import Fit, last_coefficients, prepare_robust
from metagrove.models.inference import choose_test
from metagrove.models.model import NotFitted, critical_value
from metagrove.models.rows import Rows
from metagrove.plan.population import Design
from metagrove.plan.simulation import Simulation
from metagrove.simulation.draws import Studies, draw_studies
from metagrove.simulation.studies import studies_table
from metagrove.simulation.summaries import observe_effects
from metagrove.simulation.truth import Truth
from metagrove.table import Floats, Integers, Moderator, effect_table
from metagrove.trees import tree_job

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
    (x, complete), layout = _model_matrix(settings, studies), studies.layout
    starts = np.arange(0, layout.studies + 1, design.k)
    study = None
    if design.dependent:
        starts, study = layout.starts[starts], layout.spread(np.arange(layout.studies))
    if not complete.all():
        starts = np.concatenate([[0], np.cumsum(complete)])[starts]
        y, v, x = y[complete], v[complete], x[:, complete]
        study = None if study is None else study[complete]
    return Sets(y, v, x, starts, study)


def _model_matrix(settings: Simulation, studies: Studies) -> tuple[Floats, NDArray[np.bool_]]:
    """With the tested coefficient last, and which rows are complete."""
    values = {} if settings.coefficient is None else studies.moderators
    terms = [
        (Moderator(name, "nominal", column, tuple(settings.moderators[name].levels)),)
        for name, column in values.items()
    ]
    levels = {m.name: range(len(m.levels)) for (m,) in terms if m.levels}
    x, names = Coding(terms, levels).columns(values, studies.layout.rows)
    if settings.coefficient is not None:
        x = x[np.argsort(np.array(names) == settings.coefficient, kind="stable")]
    return x, ~np.any([np.isnan(column) for column in values.values()], axis=0)


def analyse(settings: Simulation, sets: Sets) -> Estimates:
    """A level that a set happens to lack is left out; if it is the one tested, the fit fails."""
    baseline = settings.baseline
    if sets.study is None:
        return Estimates(*last_coefficients(sets.y, sets.v, sets.x, sets.starts, baseline))
    found, fits = np.full((3, len(sets.starts) - 1), np.nan), {}
    everything = Rows(sets.y, sets.v, sets.study, np.arange(len(sets.y)))
    for at, span in enumerate(map(slice, sets.starts[:-1], sets.starts[1:])):
        rows, x = everything.where(span), sets.x[:, span]
        kept = independent_columns(x)[0] if len(x) > 1 else np.ones(1, np.bool_)
        if kept[-1] and kept.sum() < rows.studies and np.isfinite(rows.y).all():
            with suppress(NotFitted):
                fits[at] = Fit(rows, x[kept], baseline)
    if choose_test(baseline.method, baseline.test, dependent=True) == "CR2":
        prepare_robust(fits.values())
    for at, fit in fits.items():
        se, _, df = fit.errors(np.eye(len(fit.x))[-1:])
        found[:, at] = fit.estimate[-1], se[0], df[0]
    return Estimates(*found)


def tree_trials(
    settings: Simulation, design: Design, truth: Truth, random: Generator, count: int
) -> Floats:
    assert settings.tree is not None
    # A fixed seed would give every simulated review the same folds and permutations.
    tree, tally = settings.tree.model_copy(update={"seed": None}), np.zeros(len(TREE_TALLY))
    for _ in range(count):
        data, seed = studies_table(design, random), int(random.integers(2**32))
        try:
            table = effect_table(data, list(design.moderators), "yi", "vi", "study")
            verdict = tree_job(table, tree, settings.baseline, seed=seed).verdict()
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
