import numpy as np
import pytest
from trees.brute_force import BruteForce
from trees.made_up import MIXED, as_sets, job_of, mixed_review, quick_fit

from metagrove.plan.tree import TreeSettings
from metagrove.trees.cart import presort
from metagrove.trees.cart.permutation import PermutationTest


def awkward_review(seed, k):
    """Over the seeds: no to strong signal, tau2 from 0, very unequal variances, gaps, clusters."""
    random = np.random.default_rng([seed, k])
    data = mixed_review(
        seed,
        k,
        effect=random.choice([0, 0.5, 3]),
        tau2=random.choice([0, 0.03, 1]),
        spread=random.choice([0, 0.7, 3]),
        missing=random.choice([0, 0.15]),
        dependent=seed % 3 == 0,
    )
    if seed % 5 == 1:
        data.loc[random.integers(k), "vi"] = 1e-10
    return data


def assert_same_path(data, moderators, model, lookahead, **limits):
    settings = TreeSettings(model=model, lookahead=lookahead, **limits)
    job = job_of(data, moderators, settings, study="study")
    truth = BruteForce(data, moderators, model, "study", **limits)
    if model == "random":
        partitions = truth.grow(lookahead=lookahead)[1]
    else:
        links = truth.weakest_links(truth.grow(lookahead=lookahead, max_splits=np.inf)[0], 1e-4)
        partitions = [[leaf.rows for leaf in leaves] for _, leaves in links]
        assert job.path.cp == pytest.approx([cp for cp, _ in links], rel=1e-6)
    assert job.path.q_between == pytest.approx(list(map(truth.q_between, partitions)), rel=1e-6)
    assert job.path.tau2 == pytest.approx(list(map(truth.tau2, partitions)), rel=1e-6)
    for size, partition in enumerate(partitions):
        leaves = job.path.leaf_of(size)[job.inputs.rows.argsort()]
        assert as_sets(leaves) == {frozenset(rows.tolist()) for rows in partition}


@pytest.mark.parametrize("model", ["random", "fixed"])
@pytest.mark.parametrize("seed", range(24))
def test_greedy_paths(seed, model):
    limits = [{}, {"min_split": 2, "min_leaf": 1}, {"min_split": 12, "min_leaf": 4}, {}][seed % 4]
    assert_same_path(awkward_review(seed, 36), MIXED, model, False, **limits)


@pytest.mark.parametrize("model", ["random", "fixed"])
@pytest.mark.parametrize("seed", range(12))
def test_lookahead_paths(seed, model):
    assert_same_path(awkward_review(seed, 26), ["b1", "c1", "o1", "n1"], model, True)


@pytest.mark.parametrize("model", ["random", "fixed"])
@pytest.mark.parametrize("seed", range(6))
def test_many_levels(seed, model):
    assert_same_path(awkward_review(seed, 44), ["wide", "b1"], model, lookahead=seed < 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_strong_signal_in_many_rows_which_makes_the_search_tighten_its_bounds(seed):
    data = mixed_review(seed, 700, effect=2, tau2=0.002, spread=1.5)
    assert_same_path(data, ["n1", "b1"], "random", False)


@pytest.mark.parametrize("seed", range(6))
def test_a_few_dominant_rows_with_tau2_near_zero_where_bounds_are_loosest(seed):
    data = mixed_review(seed, 50 if seed % 2 else 300, effect=0, tau2=0.0005, spread=2.5)
    assert_same_path(data, ["n1", "b1"], "random", lookahead=bool(seed % 2))


@pytest.mark.parametrize("model", ["random", "fixed"])
@pytest.mark.parametrize("seed", range(8))
def test_cross_validation_is_a_plain_loop(seed, model):
    data, moderators = awkward_review(seed, 30), ["b1", "c1", "n2", "o1" if seed % 2 else "n1"]
    folds, lookahead, robust = data["study"].to_numpy() % 3, seed > 5, seed % 4 < 2
    truth = BruteForce(data, moderators, model, "study")
    error, se = getattr(truth, f"{model}_cv")(folds, lookahead, robust)
    pruning = "robust" if robust else "paper"
    settings = {"model": model, "lookahead": lookahead, "pruning": pruning, "folds": folds}
    cv = quick_fit(data, moderators, study="study", **settings).cv
    assert cv["error"].to_numpy() == pytest.approx(error, rel=1e-6)
    assert cv["se"].to_numpy() == pytest.approx(se, rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_nodes_that_pruning_would_undo_are_not_grown_and_not_missed(seed):
    data, moderators, cp = mixed_review(seed, 45, effect=2), ["b1", "n1"], 0.01
    folds = np.arange(len(data)) % 3
    error, _ = BruteForce(data, moderators, "fixed").fixed_cv(folds, False, True, cp)
    tree, whole = (quick_fit(data, moderators, model="fixed", folds=folds, cp=c) for c in (cp, 0))
    assert tree.cv["error"].to_numpy() == pytest.approx(error, rel=1e-6)
    assert len(tree._pruned.path.node) < len(whole._pruned.path.node)


@pytest.mark.parametrize("model", ["random", "fixed"])
def test_rows_that_share_a_pattern_of_levels_are_summed_together(model, monkeypatch):
    monkeypatch.setattr(presort, "_MANY_ROWS", 0)
    data = mixed_review(4, 60, missing=0.03)
    assert job_of(data, ["b1", "b2", "c1"], TreeSettings()).grower.design.patterns < 30
    assert_same_path(data, ["b1", "b2", "c1"], model, False)


@pytest.mark.parametrize("model", ["random", "fixed"])
@pytest.mark.parametrize("seed", range(6))
def test_the_permutation_statistic_takes_the_best_split_first(seed, model):
    data = awkward_review(seed, 12 if seed == 2 else 30)
    truth = BruteForce(data, MIXED, model, "study")
    q = [truth.q_between(partition) for partition in truth.grow(max_splits=3)[1][1:]]
    job = job_of(data, MIXED, TreeSettings(model=model), study="study")
    observed = PermutationTest(job.grower).observed()
    assert observed == pytest.approx((q + q[-1:] * 2)[:3], rel=1e-6)


def test_max_depth_stops_a_fixed_effect_tree():
    data = mixed_review(1, 60)
    truth = BruteForce(data, MIXED, "fixed")
    partition = truth.grow(max_splits=np.inf, max_depth=2)[1][-1]
    path = quick_fit(data, model="fixed", max_depth=2).path
    assert path["leaves"].iloc[-1] == len(partition) <= 4
    assert path["q_between"].iloc[-1] == pytest.approx(truth.q_between(partition))


@pytest.mark.parametrize("model", ["random", "fixed"])
def test_the_runner_up_is_the_best_split_on_another_moderator(model):
    data = mixed_review(3, 80, effect=1.5)
    tree = quick_fit(data, model=model)
    assert tree.runners_up["split"].str[:2].tolist() == ["b1", "n1"]
    for at, moderator in enumerate(["b1", "n1"]):
        leaves = BruteForce(data, MIXED, model).grow(max_splits=1)[0]
        leaves = leaves.children if at else [leaves]
        others = BruteForce(data, [name for name in MIXED if name != moderator], model)
        q, leaf, split = others.best_split(
            leaves if model == "random" else leaves[-1:], leaves[-1:]
        )
        row = tree.runners_up.iloc[at]
        assert row["runner_up_q_between"] == pytest.approx(q)
        assert row["runner_up"].startswith(split[0])
        chosen = data["n1"] < 0.4 if at else data["b1"] == "no"
        alike = (chosen[leaf.rows] == np.isin(leaf.rows, split[1])).mean()
        assert row["agreement"] == pytest.approx(max(alike, 1 - alike))
