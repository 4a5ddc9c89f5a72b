"""The permutation test, robust errors and adjusted intervals. The calibration study is the long
version of the seeded checks at the end."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from trees.made_up import MIXED, job_of, mixed_review, quick_fit

import metagrove as mg
from metagrove.plan.tree import TreeSettings
from metagrove.trees.cart.permutation import PermutationTest, p_value
from metagrove.trees.cart.subgroups import estimate_subgroups
from metagrove.trees.intervals import invert, selection_set


def test_p_compares_sets_by_their_best_rank():
    null = np.array([[5.0, 1], [1, 2], [2, 9], [3, 3]])
    assert p_value(np.array([9.0, 10]), null) == 1 / 5
    assert p_value(np.array([9.0, 0]), null) == 2 / 5  # another set leads at the second size
    assert p_value(np.array([4.0, 0]), null) == 4 / 5
    assert p_value(np.zeros(2), np.zeros((4, 2))) == 1


def test_flips_agree_with_trying_every_pattern_of_signs():
    data = mixed_review(2, 8, effect=0).assign(x=np.repeat([0, 1], 4))
    data["yi"] += 0.3 * data["x"]
    job = job_of(data, ["x"], TreeSettings(model="fixed", permutations=20_000))
    test, table = PermutationTest(job.grower), job.grower.table
    w, right = 1 / table.v, table.moderators[0].values == 1

    def q_between(y):
        means = [np.average(y[side], weights=w[side]) for side in (right, ~right)]
        return (means[0] - means[1]) ** 2 / (1 / w[right].sum() + 1 / w[~right].sum())

    flipped = np.array([q_between(test.residuals * s) for s in product([-1, 1], repeat=8)])
    null = np.vstack([test.null_block("flips", block) for block in range(test.blocks)])
    exact = (flipped >= q_between(table.y) - 1e-9).mean()
    assert p_value(test.observed(), null) == approx(exact, abs=3 * np.sqrt(exact / 20_000))


def test_cluster_robust_errors_are_those_of_clubsandwich(repository, pinned):
    data = pd.read_csv(repository / "data/raw/assink2016.csv")
    job = job_of(data, [], TreeSettings(model="fixed"), study="study")
    group = (data["deltype"] != "general").to_numpy(int)[job.inputs.rows]
    found = estimate_subgroups(job.grower, group, 0.0)
    expected = json.loads((pinned / "trees/subgroup_cr2.json").read_text())
    for index, values in enumerate(expected.values()):
        assert len(set(job.grower.table.study[group == index])) == values["studies"]
        for name in ("estimate", "se", "df"):
            assert getattr(found, name)[index] == approx(values[name], rel=1e-9)


def test_a_study_with_many_effects_counts_as_about_two():
    data = pd.DataFrame({"study": [0] * 48 + list(range(1, 49)), "vi": 0.1})
    data["yi"] = (data["study"] == 0).astype(float)
    estimate = quick_fit(data, [], study="study").subgroups["estimate"][0]
    assert estimate == approx((48 / 24.5) / (48 + 48 / 24.5))


@pytest.mark.parametrize("df", [np.inf, 30, 2.5])
def test_with_no_selection_the_interval_is_the_ordinary_one(df):
    everywhere = selection_set(lambda shift: True)
    assert invert(everywhere, df) == approx(stats.t.ppf([0.025, 0.975], df), rel=1e-6)


def test_the_interval_inverts_a_truncated_normal():
    low, high = invert(np.array([[-1.5, np.inf]]), np.inf)
    assert stats.truncnorm.sf(0, -1.5 - low, np.inf, low) == approx(0.025, rel=1e-5)
    assert stats.truncnorm.cdf(0, -1.5 - high, np.inf, high) == approx(0.025, rel=1e-5)
    assert invert(np.array([[-np.inf, 1.5]]), np.inf) == approx([-high, -low])
    assert invert(np.array([[-0.1, np.inf]]), np.inf)[0] == -6


def test_the_edges_of_the_selection_are_found():
    stretches = selection_set(lambda shift: shift < -4.3 or -0.7 < shift < 2.2)
    assert stretches.ravel().tolist() == approx([-np.inf, -4.3, -0.7, 2.2], abs=1 / 16)


def test_under_a_strong_signal_adjusting_costs_little_width():
    table = quick_fit(mixed_review(1, 120, effect=2), adjust=True, replicates=11).subgroups
    ratio = (table["adjusted_high"] - table["adjusted_low"]) / (
        table["naive_high"] - table["naive_low"]
    )
    assert ratio.tolist() == approx([1, 1, 1], abs=0.1)


@pytest.mark.parametrize("dependent", [False, True])
@pytest.mark.parametrize("model", ["random", "fixed"])
def test_false_claims_are_rare(model, dependent):
    settings = TreeSettings(model=model, permutations=99)
    reviews = (mixed_review(s, 60, effect=0, tau2=0.1, dependent=dependent) for s in range(150))
    jobs = (job_of(data, MIXED, settings, study="study", seed=s) for s, data in enumerate(reviews))
    assert sum(PermutationTest(job.grower).passes() for job in jobs) <= stats.binom.ppf(
        0.95, 150, 0.05
    )


@pytest.mark.parametrize("model", ["random", "fixed"])
def test_an_imprecise_outlier_within_a_study_does_not_hide_a_moderator(model):
    data = mixed_review(1, 120, effect=0.8, dependent=True)
    data.loc[data["study"].duplicated().idxmax(), ["yi", "vi"]] = -50.0, 120.0
    assert quick_fit(data, study="study", model=model, permutations=199).p_permutation <= 0.02


@pytest.mark.parametrize("measure", ["SMD", "ZCOR"])
def test_studies_of_one_size_are_not_sorted_into_strata_by_their_effects(measure):
    def supported(difference):
        moderators = {"a": {"type": "binary", "effect": difference}, "b": "binary"}
        tree = {"permutations": 39, "replicates": 1, "c": 0}
        studies = {"measure": measure, "effect": 0.5, "tau2": 0.02, "effects_per_study": 2}
        found = mg.power(40, 100, **studies, moderators=moderators, tree=tree, simulations=60)
        return found["power"].item()

    assert supported(0.25) > 0.7
    assert supported(0) <= stats.binom.ppf(0.95, 60, 0.05) / 60


def test_variances_that_grow_with_the_effect_do_not_hide_a_moderator(reference):
    sheet = mg.read_sheet(reference / "sheets/fearlearning_dat.csv")
    roles = dict(zip(["m1i", "sd1i", "n1i", "m2i", "sd2i", "n2i"], sheet.columns[2:8], strict=True))
    data = mg.effect_sizes(sheet, "SMD", **roles).dropna(subset="yi")
    data["paper"] = data["article code"].str.replace(r" \(\d+\)$", "", regex=True)
    moderators = ["type of ssri", "species", "type of test", "Process"]
    for model in ("random", "fixed"):
        tree = quick_fit(data, moderators, study="paper", model=model, permutations=199)
        assert tree.p_permutation <= 0.02


def test_taking_dependent_effects_as_independent_would_invent_trees():
    reviews = [mixed_review(s, 120, effect=0, tau2=0.3, dependent=True) for s in range(30)]
    reviews = [data.assign(n1=data.groupby("study")["n1"].transform("first")) for data in reviews]
    claims = {
        study: sum(quick_fit(data, study=study, permutations=99).supported for data in reviews)
        for study in (None, "study")
    }
    assert claims["study"] <= 3
    assert claims[None] >= 10


@pytest.mark.parametrize(("model", "dependent"), [("random", False), ("fixed", True)])
def test_adjusted_intervals_cover_where_naive_ones_fail(model, dependent):
    covered = []
    for seed in range(90):
        data = mixed_review(seed, 60 if dependent else 40, effect=0.2, dependent=dependent)
        tree = quick_fit(
            data, study="study", model=model, adjust=True, replicates=3, c=0.3, seed=seed
        )
        share = 2 / (1 + data.groupby("study")["yi"].transform("size"))
        w = share / (data["vi"] + tree.tau2)
        truth = np.bincount(tree.membership, w * data["truth"]) / np.bincount(tree.membership, w)
        if tree.leaves > 1:
            covered.append(tree.subgroups.assign(truth=truth))
    table = pd.concat(covered)
    assert len(table) > 40
    assert table.eval("adjusted_low <= truth <= adjusted_high").mean() >= 0.9
    assert table.eval("naive_low <= truth <= naive_high").mean() < 0.8


@pytest.mark.parametrize("search", [{"replicates": 5, "c": 0}, {"search": "rules", "alpha": 0.9}])
def test_a_subgroup_of_one_study_is_no_surer_than_one_study(search):
    random = np.random.default_rng(1)
    data = pd.DataFrame({"study": np.arange(60) // 3, "vi": 0.01})
    data["g"] = np.where(data["study"] == 0, "b", "a")
    data["yi"] = random.normal(0, 0.3, 20)[data["study"]] + random.normal(0, 0.05, 60)
    data.loc[:2, "yi"] = 3.0
    settings = TreeSettings(min_leaf=1, permutations=19, adjust=False, **search)
    job = job_of(data, ["g"], settings, study="study")
    if settings.search == "rules":
        se = job.run(1).subgroups.query("studies == 1")["se"].item()
    else:  # cross-validation cannot keep it, since no other study shares its level
        lone = (data["g"] == "b").to_numpy(int)[job.inputs.rows]
        se = estimate_subgroups(job.grower, lone, 0.0).se[1]
    between = data.query("study > 0").groupby("study")["yi"].mean().std()
    assert se == approx(between, rel=0.15)
