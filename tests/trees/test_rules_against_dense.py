"""The rule search beside a version with dense matrices."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import logsumexp
from trees.dense_rules import DenseStep
from trees.made_up import job_of, mixed_review

from metagrove.plan.tree import TreeSettings
from metagrove.trees.rules.rearranging import Rearranger
from metagrove.trees.shuffles import precision_strata

SETS = [["b1", "b2", "c1", "n1"], ["b2", "o1", "wide"], ["n2", "b1"], ["wide"], ["b1", "b2", "n2"]]


def both_searches(seed, splits=0, k=36):
    """Over the seeds: single rows, studies and clusters, with and without gaps."""
    data = mixed_review(
        seed, k, effect=0.7, missing=0.12 * (seed % 2), dependent=seed % 4 in (1, 2)
    )
    data["wide"] = data["wide"].replace(dict(zip("hijklmn", "abcdefg", strict=True)))
    if seed % 4 >= 2:
        data["lab"] = (data["study"] ** 0.8).astype(int)
        data["yi"] += np.random.default_rng(seed).normal(0, 0.3, k)[data["lab"]]
        data["b2"] = data.groupby("lab")["b2"].transform("first")
    names = SETS[seed % len(SETS)]
    cluster = "lab" if "lab" in data else None
    job = job_of(data, names, TreeSettings(search="rules"), study="study", cluster=cluster)
    stage = job.growth[len(job.growth.untested(splits))]
    data = data.iloc[job.inputs.rows].reset_index(drop=True)
    return stage, DenseStep(data, names, stage.working.group, stage.working.variances), names


@pytest.mark.parametrize("splits", [0, 2])
@pytest.mark.parametrize("seed", range(10))
def test_the_statistic_the_shares_and_the_question(seed, splits):
    stage, dense, names = both_searches(seed, splits)
    sums, evidence = dense.sums(stage.working.y), stage.evidence
    total = logsumexp(list(sums.values()))
    assert evidence.statistic == approx(total, abs=1e-8)
    for at, name in enumerate(names):
        share = sum(np.exp(value - total) for used, value in sums.items() if name in used)
        assert evidence.share[evidence.with_moderator(at)].sum() == approx(share, abs=1e-8)

    best = max(sums, key=lambda used: sums[used] + np.log([1, 3 / 4, 3 / 8][len(used) - 1]))
    assert {names[at] for at in stage.asked.moderators} <= best
    z = max(dense.terms(stage.working.y)[best], key=lambda term: term[0])[1]
    leaf = stage.asked.rows
    before, after = (
        dense.log_evidence(rows, leaf, stage.working.y) for rows in (z, stage.asked.yes)
    )
    assert after >= before - 1e-9
    assert after == approx(before) or best & {"n1", "n2", "o1"}


def test_a_larger_review_is_also_cut_in_the_tails():
    stage, dense, _ = both_searches(0, k=130)
    assert np.diff(stage.step.candidates.conditions.first)[-1] == 11
    expected = logsumexp(list(dense.sums(stage.working.y).values()))
    assert stage.evidence.statistic == approx(expected, abs=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_each_lane_is_a_search_of_its_own(seed):
    stage, dense, _ = both_searches(seed, splits=seed % 2)
    random = np.random.default_rng(seed)
    y = np.hstack([stage.rearranger.flips(15, random), stage.rearranger.swaps(17, random)])
    found = stage.step.statistics(y)
    for lane in (0, 16, 31):
        assert found[lane] == approx(logsumexp(list(dense.sums(y[:, lane]).values())), abs=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_a_cut_moves_to_the_best_of_all_values(seed):
    data = mixed_review(seed, 60, effect=1.5, missing=0.1 * (seed % 2), dependent=seed > 3)
    if seed % 4 > 1:
        data["yi"] += 1.5 * ((data["b1"] != "yes") & ~(data["n1"] > 0.4))
    job = job_of(data, ["b1", "n1"], TreeSettings(search="rules"), study="study")
    stage, data = job.growth[0], data.iloc[job.inputs.rows]
    dense = DenseStep(data, ["b1", "n1"], stage.working.group, stage.working.variances)
    asked, x, y = stage.asked, data["n1"].to_numpy(), stage.working.y
    assert (asked.moderators, asked.alike) == ((0, 1), seed % 4 > 1)
    gaps = np.isnan(x) & asked.meets[1]
    others = (asked.with_condition(1, gaps | side).yes for c in x for side in (x < c, x >= c))
    best = max(dense.log_evidence(z, asked.rows, y) for z in others)
    assert dense.log_evidence(asked.yes, asked.rows, y) == approx(best)


@pytest.mark.parametrize("seed", range(4))
def test_rearrangements_move_only_what_they_should(seed):
    stage, dense, _ = both_searches(seed, k=90)
    working, random = stage.working, np.random.default_rng(seed)
    residuals = working.y - dense.hat @ working.y
    signs = pd.DataFrame(stage.rearranger.flips(20, random) / residuals[:, None]).round(9)
    assert set(signs.to_numpy().ravel()) == {-1, 1}
    assert (signs.groupby(dense.unit).nunique() == 1).all(axis=None)

    # With no deviations within units, the standardised means are swapped and nothing else.
    weight = dense.members @ dense.W.sum(axis=1)
    means = dense.members @ dense.W @ residuals / weight
    working.y = dense.members.T @ means
    drawn = Rearranger(working, np.zeros((len(working.y), 0), np.uint8)).swaps(20, random)
    means = dense.members @ dense.W @ (working.y - dense.hat @ working.y) / weight
    swapped = dense.members @ dense.W @ drawn / np.sqrt(weight)[:, None]
    standardised = means * np.sqrt(weight)
    assert np.sort(swapped, axis=0) == approx(np.tile(np.sort(standardised)[:, None], 20))
    source = np.abs(swapped[:, :, None] - standardised).argmin(axis=2)
    stratum = stage.rearranger.stratum[working.unit[dense.members.argmax(axis=1)]]
    assert (stratum[source] == stratum[:, None]).all()
    assert (source != np.arange(len(source))[:, None]).mean() > 0.8


@pytest.mark.parametrize("seed", range(8))
def test_strata_are_runs_of_ten_or_more_that_span_a_range_of_precision(seed):
    variance = np.random.default_rng(seed).lognormal(0, 0.1 + seed / 4, 150).round(1) + 0.1
    runs = pd.Series(variance).groupby(precision_strata(variance)).agg(["size", "min", "max"])
    assert len(runs) > 1 or seed == 0
    assert runs["size"].min() >= 10
    assert (runs["min"].to_numpy()[1:] > 1.25 * runs["min"].to_numpy()[:-1]).all()
    assert (runs["min"].to_numpy()[1:] > runs["max"].to_numpy()[:-1]).all()
