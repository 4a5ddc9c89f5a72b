"""One block of simulated meta-analyses, analysed as a review would be, and what they found."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from metagrove.errors import InputError
from metagrove.measures import Measure
from metagrove.models.choice import Choice
from metagrove.models.departures import departures
from metagrove.models.design import Coding, independent_columns
from metagrove.models.fit import last_coefficients, prepare_robust
from metagrove.models.inference import choose_test
from metagrove.models.model import NotFitted, critical_value
from metagrove.models.rows import Rows
from metagrove.models.small_samples import sample_pull, steadied_table
from metagrove.plan.baseline import DEFAULT_METHOD
from metagrove.plan.pooling_rule import LARGEST_SHIFT
from metagrove.plan.population import Design
from metagrove.plan.simulation import Simulation
from metagrove.simulation.draws import Studies, draw_studies
from metagrove.simulation.studies import studies_table
from metagrove.simulation.summaries import observed_table, with_origin
from metagrove.simulation.truth import Truth
from metagrove.table import EffectTable, Floats, Integers, Moderator, effect_table
from metagrove.trees import tree_job
from metagrove.trees.inputs import Mask

# What the entries of a block's tally sum up.
MODEL_TALLY = ("failed", "rejected", "covered", "error", "squared_error")
TREE_TALLY = ("failed", "rejected", "recovered", "found", "false_claim", "leaves")


class Sets(NamedTuple):
    """Many reviews in one table. The coefficient of interest is the last of `x`."""

    table: EffectTable
    x: Floats
    complete: Mask  # one value for all rows, or one for each
    starts: Integers  # of the reviews

    @property
    def review(self) -> Integers:
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))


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
    table = observed_table(design, studies, random)
    starts = np.arange(0, studies.layout.studies + 1, design.k)
    starts = studies.layout.starts[starts] if design.dependent else starts
    return Sets(table, *_model_matrix(settings, studies), starts)


def _model_matrix(settings: Simulation, studies: Studies) -> tuple[Floats, Mask]:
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


def routes(settings: Simulation, sets: Sets) -> tuple[Mask, Mask]:
    """Which reviews take their variances at the pooled effect, and which a model of counts."""
    if settings.method is None and (sets.table.counts or _may_shift(sets, settings.record)):
        return departures(sets.table, sets.review, settings.baseline, settings.variance)[:2]
    of_counts = np.full(len(sets.starts) - 1, settings.method in ("MH", "GLMM"))
    return ~of_counts & (settings.variance == "pooled"), of_counts


def _may_shift(sets: Sets, measure: Measure) -> bool:
    """A bound on the rule's shift, which takes a fifth of the time of the shift itself.

    No pull is steeper than in the smallest study at no effect, and no weighted mean is more
    standard errors from 0 than the root of the sum of y^2 / v.
    """
    table, step = sets.table, np.array([1e-3])
    assert table.n1 is not None and table.n2 is not None
    n1, n2 = table.n1.min(keepdims=True), table.n2.min(keepdims=True)
    smallest = replace(table, y=step, v=step, n1=n1, n2=n2)
    slope = 1.01 * abs(sample_pull(smallest, measure, step)[0]) / step[0]
    farthest = np.sqrt(np.add.reduceat(table.y**2 / table.v, sets.starts[:-1]).max())
    return not slope * farthest < LARGEST_SHIFT


def analyse(settings: Simulation, sets: Sets) -> Estimates:
    """A level that a set happens to lack is left out; if it is the one tested, the fit fails."""
    table, baseline, count = sets.table, settings.baseline, len(sets.starts) - 1
    usable, (pooled, of_counts) = sets.complete, routes(settings, sets)
    one_by_one = of_counts | settings.dependent | (pooled & (len(sets.x) > 1))
    if table.counts is not None:
        usable = usable & ~Choice(table, baseline).weightless
    y, v, x, starts = table.y, table.v, sets.x, sets.starts
    if (pooled & ~one_by_one).any():
        review = sets.review
        steadied = steadied_table(table, np.where(usable, review, count))
        y, v = np.where(pooled[review], [steadied.y, steadied.v], [y, v])
    rows = Rows(y, v, table.study, np.arange(len(y)) if settings.dependent else table.study)
    if not usable.all():
        rows, x, starts = rows.where(usable), x[:, usable], np.append(0, usable.cumsum())[starts]

    found = np.empty((3, count))
    if not one_by_one.all():
        found[:] = last_coefficients(rows.y, rows.v, x, starts, baseline)
    for chosen, method, at_pooled in (
        (of_counts, "GLMM", False),
        (one_by_one & pooled, DEFAULT_METHOD, True),
        (one_by_one & ~pooled & ~of_counts, DEFAULT_METHOD, False),
    ):
        if chosen.any():
            named = baseline.model_copy(update={"method": settings.method or method})
            spans = map(slice, starts[:-1][chosen], starts[1:][chosen])
            problems = [(rows.where(span), x[:, span]) for span in spans]
            found[:, chosen] = _each(Choice(table, named, at_pooled), problems, settings.dependent)
    return Estimates(*found)


def _each(choice: Choice, problems: list[tuple[Rows, Floats]], dependent: bool) -> Floats:
    """The estimates, standard errors and degrees of freedom, from a model for each."""
    found, models = np.full((3, len(problems)), np.nan), {}
    finite = np.isfinite(choice.table.y).all()
    for at, (rows, x) in enumerate(problems):
        if len(x) > 1:
            kept = independent_columns(x)[0]
            if not kept[-1]:
                continue
            x = x[kept]
        if len(x) < rows.studies and (finite or np.isfinite(rows.y).all()):
            with suppress(NotFitted):
                models[at] = choice.fit(rows, x)
    if choose_test(choice.settings.method, choice.settings.test, dependent) == "CR2":
        prepare_robust(models.values())
    last = np.eye(len(problems[0][1]))[-1:]
    for at, model in models.items():
        se, _, df = model.errors(last[:, -len(model.x) :])
        found[:, at] = model.estimate[-1], se[0], df[0]
    return found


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
            table = with_origin(table, design, data)
            verdict = tree_job(table, tree, settings.baseline, seed, settings.variance).verdict()
        except InputError:  # such as no complete row
            tally[0] += 1
            continue
        if verdict.supported:
            used, real = set(verdict.moderators), truth.moderators
            found = bool(real) and used >= real
            tally[1:] += 1, used == real, found, bool(used - real), verdict.leaves
    return tally
