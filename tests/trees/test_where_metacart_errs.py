"""Cases that R's metacart 3.0.0 gets wrong, as tests of the right behaviour."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from trees.brute_force import BruteForce
from trees.made_up import MIXED, mixed_review, quick_fit

import metagrove as mg

MODELS = ["random", "fixed"]


def test_tau2_below_zero_is_cut_off_in_the_folds_too():
    data = mixed_review(1, 40, effect=0, tau2=0)
    data["vi"] *= 4  # less spread than chance alone would give
    folds = np.arange(40) % 10
    tree = quick_fit(data, folds=folds, pruning="paper")
    assert tree.leaves == 1
    assert (tree.path["tau2"] == 0).all()
    held = [data[folds != fold] for fold in folds]
    means = [np.average(rest["yi"], weights=1 / rest["vi"]) for rest in held]
    assert tree.cv["error"][0] == approx(
        ((data["yi"] - means) ** 2).mean() / data["yi"].var(ddof=0)
    )


def test_one_imprecise_outlier_does_not_discard_a_real_tree():
    found = {"robust": 0, "paper": 0}
    for seed in range(20):
        data = mixed_review(seed, 80, effect=0.7, tau2=0.02, spread=0.3)
        data.loc[0, ["yi", "vi"]] = 5.0, 4.0
        for pruning in found:
            found[pruning] += quick_fit(data, pruning=pruning).leaves > 1
    assert found["robust"] >= 19
    assert found["paper"] <= 10


def test_a_size_that_one_fold_cannot_reach_can_be_chosen():
    data = pd.DataFrame({"x": [0] * 20 + [1] * 20 + [2] * 3, "vi": 0.01})
    data["yi"] = data["x"].map({0: 0, 1: 1, 2: -1}) + np.random.default_rng(0).normal(0, 0.1, 43)
    tree = quick_fit(data, ["x"], folds=np.arange(43) % 10)
    assert tree.cv["leaves"].tolist() == [1, 2, 3]
    assert tree.cv["error"][2] == approx(
        BruteForce(data, ["x"], "random").random_cv(np.arange(43) % 10, False, True)[0][2]
    )


@pytest.mark.parametrize("model", MODELS)
def test_ordinal_cuts_are_contiguous(model):
    data = mixed_review(2, 80, effect=0, tau2=0)
    data["yi"] += data["o1"].isin(["none", "high"])
    rules = quick_fit(data, ["o1"], model=model).subgroups["rule"].tolist()
    assert rules == ["o1 is none", "o1 is low or mid", "o1 is high"]
    unordered = data.assign(o1=data["o1"].astype(str))
    assert quick_fit(unordered, ["o1"], model=model).subgroups["rule"][0] == "o1 is high or none"


@pytest.mark.parametrize("seed", range(10))
def test_the_best_subset_is_found_under_unequal_variances(seed):
    data = mixed_review(seed, 40, effect=0, spread=2)
    data["c"] = data["wide"].map(lambda level: f"L{ord(level) % 7}")
    truth = BruteForce(data, ["c"], "random")
    best = truth.q_between(truth.grow(max_splits=1)[1][1])
    assert quick_fit(data, ["c"]).path["q_between"][1] == approx(best)


@pytest.mark.parametrize("seed", range(10))
def test_lookahead_keeps_min_leaf_and_never_trails_two_greedy_steps(seed):
    data = mixed_review(seed, 50, effect=0.3)
    moderators, settings = [*MIXED, "wide"], {"min_leaf": 5, "max_splits": 2, "c": 0}
    ahead, greedy = (quick_fit(data, moderators, lookahead=on, **settings) for on in (True, False))
    assert ahead.path["q_between"][2] >= greedy.path["q_between"].iloc[-1] * (1 - 1e-9)
    assert np.bincount(ahead._pruned.path.reached)[np.unique(ahead._pruned.path.reached)].min() >= 5


@pytest.mark.parametrize("model", MODELS)
def test_ties_go_to_the_first_moderator_the_lowest_cut_and_the_oldest_leaf(model):
    data = pd.DataFrame({"x": np.repeat([1, 2, 3], 6), "yi": np.repeat([0.0, 1, 0], 6), "vi": 0.1})
    data["twin"] = data["x"]
    assert quick_fit(data, ["twin", "x"], model=model).path["split"][1].startswith("twin < 1.5")
    data = pd.DataFrame({"a": np.repeat(list("pq"), 12), "b": np.tile(list("rs"), 12), "vi": 0.1})
    data["yi"] = 4.0 * (data["a"] == "q") + (data["b"] == "s")
    assert (
        quick_fit(data, ["b", "a"], model=model)
        .path["split"][2]
        .startswith("b is r (where a is p)")
    )


@pytest.mark.parametrize("model", MODELS)
def test_cuts_lie_midway(model):
    data = pd.DataFrame({"x": np.repeat([10, 20], 10), "yi": np.repeat([0.0, 1], 10), "vi": 0.1})
    tree = quick_fit(data, ["x"], model=model)
    assert tree.subgroups["rule"].tolist() == ["x < 15", "x ≥ 15"]
    assert tree.predict(pd.DataFrame({"x": [14.99, 15]}))["estimate"].tolist() == approx([0, 1])


def test_variances_that_are_not_finite_and_positive_are_refused_by_row():
    data = mixed_review(1)
    data.loc[[2, 5, 8, 11], "vi"] = [0, -1, np.inf, np.nan]
    with pytest.raises(mg.InputError, match="row 2, 5, 8, 11, column 'vi'"):
        mg.fit_tree(data, MIXED)


@pytest.mark.parametrize("lookahead", [False, True])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data.assign(yi=0.3),
        lambda data: data.assign(**dict.fromkeys(MIXED, "same")),
        lambda data: data.assign(**dict.fromkeys(MIXED, np.nan)),
        lambda data: data.assign(study=1),
        lambda data: data.head(5),
        lambda data: data.head(2),
        lambda data: data.head(1),
    ],
)
@pytest.mark.filterwarnings("error")
def test_with_nothing_to_split_the_result_is_the_root(spoil, model, lookahead):
    data = spoil(mixed_review(1))
    tree = mg.fit_tree(data, MIXED, study="study", model=model, lookahead=lookahead)
    assert (tree.leaves, tree.supported, tree.p_permutation) == (1, False, 1)
    assert tree.to_dict()["subgroups"][0]["k"] == len(data)
    assert "ordinary meta-analysis" in tree.summary()
    assert tree.stability(resamples=3).leaves == 1


def test_fewer_studies_than_folds_are_left_out_one_at_a_time():
    data = mixed_review(1, 8)
    tree = quick_fit(data)
    assert (tree.settings.folds, tree.settings.replicates) == (8, 1)
    assert tree.cv.to_numpy() == approx(quick_fit(data, folds=np.arange(8)).cv.to_numpy())
    assert tree.cv.equals(quick_fit(data, folds="loo").cv)


def test_with_no_tree_the_summary_gives_the_p_value_of_q():
    data = mixed_review(3, effect=0, tau2=0.005)
    w = 1 / data["vi"]
    p = stats.chi2.sf((w * (data["yi"] - np.average(data["yi"], weights=w)) ** 2).sum(), 39)
    tree = quick_fit(data, permutations=99)
    assert tree.leaves == 1
    assert f"p = {p:.3g}" in tree.summary()
    assert 0.05 < tree.p_permutation <= 1  # tested, although no split survived
