"""Li, Dusseldorp et al., "Multiple moderator meta-analysis using the R-package Meta-CART",
and values pinned from R. Printed values are held to their last digit."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from trees.made_up import as_sets, job_of, quick_fit

import metagrove as mg
from metagrove.plan.tree import TreeSettings
from metagrove.trees.cart.folds import r_folds, r_shuffle
from metagrove.trees.cart.permutation import PermutationTest

HANDEDNESS = ["selection", "investigator", "hand_assess", "eye_assess"]
TECHNIQUES = ["T1", "T2", "T4", "T25"]
NAIVE = ["k", "estimate", "naive_low", "naive_high"]


@pytest.fixture(scope="module")
def bourassa(repository):
    sheet = pd.read_csv(repository / "data/raw/bourassa1996.csv").query("sex == 'combined'")
    a, b, c, d = (sheet[["lh.le", "lh.re", "rh.le", "rh.re"]] + 0.5).to_numpy().T
    return sheet.assign(yi=np.log(a * d / (b * c)), vi=1 / a + 1 / b + 1 / c + 1 / d)


def test_handedness(bourassa):
    tree = mg.fit_tree(bourassa, HANDEDNESS)
    assert (tree.q_between, tree.tau2) == approx((46.293, 0.120), abs=5e-4)
    assert tree.subgroups["rule"][1] == "eye_assess is E.1.a.ii, E.1.b or E.1.c"
    expected = [[15, 2.071, 1.808, 2.334], [39, 0.988, 0.821, 1.156]]
    assert tree.subgroups[NAIVE].to_numpy() == approx(np.array(expected), abs=5e-4)
    unpruned = [0, 46.293, 57.944, 84.587, 85.773, 93.272]
    assert tree.path["q_between"].tolist() == approx(unpruned, abs=5e-4)
    assert tree.supported


def test_behaviour_change_fixed(reference):
    data = pd.read_csv(reference / "data/bct2009.csv")
    tree = mg.fit_tree(data, [*TECHNIQUES, "T3"], yi="g", model="fixed")
    assert tree.q_between == approx(40.589, abs=5e-4)
    assert tree.subgroups["rule"].tolist() == [
        "T1 is 0",
        "T1 is 1 and T4 is 0",
        "T1 is 1 and T4 is 1",
    ]
    assert tree.subgroups["estimate"].tolist() == approx([0.202, 0.191, 0.438], abs=5e-4)
    assert tree.subgroups["k"].tolist() == [69, 15, 22]
    assert tree.subgroups[NAIVE].iloc[2].tolist() == approx([22, 0.438, 0.369, 0.506], abs=5e-4)


def test_one_cross_validation_is_the_lottery_that_it_is_in_metacart(reference):
    data = pd.read_csv(reference / "data/bct2009.csv")
    tree = quick_fit(data, TECHNIQUES, yi="g", model="fixed", pruning="paper", replicates=1000)
    # metacart: 313 and 682 of 1,000 seeds. The difference of two such counts has an SD of 21.
    assert tree.cv["votes"][:2].tolist() == approx([313, 682], abs=63)


def test_behaviour_change_random(reference):
    tree = mg.fit_tree(pd.read_csv(reference / "data/bct2009.csv"), TECHNIQUES, yi="g")
    assert tree.subgroups[NAIVE].to_numpy()[0] == approx([106, 0.270, 0.227, 0.313], abs=5e-4)
    assert (tree.heterogeneity["q"], tree.heterogeneity["df"]) == approx((253.036, 105), abs=5e-4)
    assert (tree.leaves, tree.supported) == (1, False)


def test_pure_interaction_needs_lookahead(reference):
    data, moderators = pd.read_csv(reference / "data/balanced.csv"), ["x1", "x2", "x3", "x4"]
    greedy = mg.fit_tree(data, moderators, yi="g")
    assert greedy.leaves == 1
    assert greedy.path["q_between"][1:].tolist() == approx(
        [3.04, 7.32, 18.30, 22.52, 24.97], abs=5e-3
    )
    ahead = mg.fit_tree(data, moderators, yi="g", lookahead=True)
    assert ahead.subgroups["k"].tolist() == [16, 17, 15, 12]
    assert ahead.path["q_between"][1:].tolist() == approx(
        [0.25, 42.01, 145, 188.01, 213.70], abs=5e-3
    )
    assert ahead.supported


@pytest.mark.parametrize("model", ["random", "fixed"])
@pytest.mark.parametrize("case", range(1, 9))
def test_greedy_cases_from_r(pinned, case, model):
    data = pd.read_csv(pinned / f"trees/greedy{case}.csv")
    expected = json.loads((pinned / f"trees/greedy{case}.json").read_text())[model]
    settings = {"model": model, "c": 0.5, "pruning": "paper", "folds": data[f"fold_{model}"]}
    tree = quick_fit(data, ["b1", "b2", "b3", "n1", "n2"], **settings)
    subgroups = tree.subgroups.sort_values("estimate").rename(columns={"se": "estimate_se"})
    order = np.argsort(np.atleast_1d(expected["estimate"]))
    for name, values in expected.items():
        if name in ("k", "estimate", "estimate_se"):
            assert subgroups[name].tolist() == approx(np.atleast_1d(values)[order], rel=1e-8)
        else:
            table = tree.cv if name in ("error", "se") else tree.path
            assert table[name].tolist() == approx(values, rel=1e-8), name


@pytest.mark.parametrize("case", range(1, 5))
def test_exhaustive_cases(pinned, case):
    data = pd.read_csv(pinned / f"trees/exhaustive{case}.csv")
    data["o1"] = pd.Categorical(data["o1"], ["none", "low", "mid", "high"], ordered=True)
    expected = json.loads((pinned / f"trees/exhaustive{case}.json").read_text())
    moderators = ["b1", "b2", "c1", "o1", "n1"]
    for name, lookahead in [("random", False), ("random_lookahead", True)]:
        path = quick_fit(data, moderators, lookahead=lookahead).path
        for column, values in expected[name].items():
            assert path[column].tolist() == approx(values, abs=1e-9)
    job = job_of(data, moderators, TreeSettings(model="fixed", lookahead=True))
    three_leaves = PermutationTest(job.grower).observed()[1]
    assert three_leaves == approx(expected["fixed_lookahead_three_leaves_q_between"], rel=1e-10)


def test_folds_are_those_that_r_deals(pinned):
    cases = json.loads((pinned / "r_folds.json").read_text())
    assert {case["sampler"] for case in cases} == {"rejection", "rounding"}
    for case in cases:
        seed, sampler, k = case["seed"], case["sampler"], case["k"]
        assert (r_shuffle(seed, sampler, k) + 1).tolist() == case["shuffle"]
        for model in ("random", "fixed"):
            assert (r_folds(seed, sampler, model, k, 10) + 1).tolist() == case[model]


@pytest.mark.parametrize("model", ["random", "fixed"])
def test_a_replay_uses_those_folds_in_file_order(pinned, bourassa, model):
    case = json.loads((pinned / "r_folds.json").read_text())[3]
    replayed = quick_fit(bourassa, HANDEDNESS, model=model, r_seed=2018, r_sampler=case["sampler"])
    by_hand = quick_fit(bourassa, HANDEDNESS, model=model, folds=case[model], pruning="paper")
    pd.testing.assert_frame_equal(replayed.cv, by_hand.cv)
    votes = quick_fit(bourassa, HANDEDNESS, model=model, pruning="paper").cv.set_index("leaves")[
        "votes"
    ]
    assert replayed.replay["usual_leaves"] == votes.idxmax()
    assert replayed.replay["share"] == votes[replayed.leaves] / votes.sum()


def test_a_rule_tree_finds_the_papers_split_in_handedness(bourassa):
    tree = mg.fit_tree(bourassa, HANDEDNESS, search="rules", adjust=False, max_splits=1)
    papers = bourassa["eye_assess"].isin(["E.1.a.ii", "E.1.b", "E.1.c"]).to_numpy()
    assert as_sets(tree.membership) == as_sets(papers)


def test_a_rule_tree_finds_the_pure_interaction(reference):
    data = pd.read_csv(reference / "data/balanced.csv")
    tree = mg.fit_tree(data, ["x1", "x2", "x3", "x4"], yi="g", search="rules", adjust=False)
    assert as_sets(tree.membership) == as_sets((data["x1"] == data["x2"]).to_numpy())
    assert tree.interaction
