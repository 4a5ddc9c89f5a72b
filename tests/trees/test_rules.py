"""Rule trees, as a user meets them."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import yaml
from pytest import approx
from trees.made_up import MIXED, as_sets, job_of, mixed_review

import metagrove as mg
from metagrove.plan.tree import CART_ONLY, TreeSettings
from metagrove.results.tree import TreeResult

pytestmark = pytest.mark.filterwarnings("error")


def rule_tree(data, moderators=MIXED, **settings):
    quick = {"permutations": 99, "adjust": False, "threads": 1}
    return mg.fit_tree(data, moderators, search="rules", **{**quick, **settings})


def planted(effect, k=160, seed=0):
    """Equal variances, three booleans and a number. `effect` is an expression in them."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame({name: random.random(k) < 0.5 for name in "abc"})
    data["x"], data["vi"] = random.integers(1, 41, k), 0.02
    return data.assign(yi=data.eval(effect) + random.normal(0, 0.17, k))


@pytest.mark.parametrize(
    ("effect", "rules"),
    [
        ("1 * a", ["a is True", "a is False"]),
        ("1 * (x > 13)", ["x ≥ 13.5", "x < 13.5"]),
        ("1 * (a & (x < 14))", ["a is True and x < 13.5", "a is False or x ≥ 13.5"]),
        (
            "1 * (a & ~b & c)",
            ["a is True and b is False and c is True", "a is False or b is True or c is False"],
        ),
        (
            "1 * (a == b)",
            ["a is True and b is True, or neither", "a is True or b is True, but not both"],
        ),
    ],
)
def test_each_form_of_question_is_found_and_put_in_words(effect, rules):
    data = planted(effect)
    tree = rule_tree(data, list("abcx"))
    assert tree.subgroups["rule"].tolist() == rules
    assert tree.membership.tolist() == (1 - data.eval(effect)).tolist()
    assert tree.predict(data)["subgroup"].tolist() == tree.membership.tolist()
    (split,) = tree.result().splits
    assert (split.p, tree.verdict) == (0.01, "supported")
    assert split.difference == approx(1, abs=0.15)
    assert min(split.shares.values()) > 0.99
    assert split.interaction == (True if len(split.shares) > 1 else None)
    assert rules[0] in tree.summary()


@pytest.mark.parametrize("seed", range(6))
def test_predicting_the_fitted_rows_gives_their_subgroups(seed):
    data = mixed_review(seed, 90, effect=1, missing=0.1, dependent=seed > 3)
    data["yi"] += 0.8 * data["wide"].isin(list("acdgkm")) - 0.7 * (data["o1"] > "low")
    tree = rule_tree(data, [*MIXED, "wide"], study="study", alpha=0.5, permutations=19)
    assert tree.leaves > 2
    assert tree.predict(data)["subgroup"].tolist() == tree.membership.tolist()
    assert TreeResult.model_validate(tree.to_dict()) == tree.result()


def test_an_unseen_value_matters_only_where_it_could_change_the_answer():
    tree = rule_tree(planted("1 * (a & b)"), list("abc"))
    new = pd.DataFrame({"a": [1, 0, 1, "maybe"], "b": [1, None, None, 0]})
    assert tree.predict(new)["subgroup"].fillna(-1).tolist() == [0, 1, -1, 1]


@pytest.mark.parametrize("dependent", [False, True])
def test_subgroups_and_differences_are_those_of_a_meta_regression(dependent):
    data = mixed_review(3, 100, effect=1, dependent=dependent)
    tree = rule_tree(data, study="study", max_splits=1)
    fit = mg.meta_regression(data.assign(yes=tree.membership == 0), ["yes"], study="study")
    columns = ["estimate", "se", "df"]
    no, difference = fit.coefficients[columns].to_numpy()
    assert tree.subgroups[columns].to_numpy()[1] == approx(no)
    assert tree.splits[["difference", "se", "df"]].to_numpy()[0] == approx(difference)
    assert tree.tau2 == approx(fit.tau2)


def test_effects_that_add_up_are_not_called_an_interaction():
    tree = rule_tree(planted("0.5 * a + 0.5 * b"), list("abc"))
    assert (tree.moderators, tree.interaction) == (("a", "b"), False)
    assert "This is an interaction" not in tree.summary()
    assert rule_tree(planted("0.5 * a + 0.5 * b + (a & b)"), list("abc")).interaction


def test_plainer_explanations_are_named_only_where_they_hold():
    line = rule_tree(planted("x / 40"), list("ax"), max_splits=1)
    assert "A straight line in x" in line.summary()
    data = planted("1 * (x > 20)")
    step = rule_tree(data, list("ax")).result().splits[0]
    assert (step.straight_line, step.study_size, step.notes) == ([], False, [])

    data = planted("1 * a").assign(twin=lambda d: d["a"] ^ (d.index == 0))
    data.loc[0, "yi"] = 0.5  # halfway, so the row in which they differ cannot tell them apart
    (close,) = rule_tree(data, ["a", "twin"], max_splits=1).result().splits
    assert close.agreement == approx(159 / 160)
    assert "A close runner-up" in close.notes[-1]

    data = planted("0 * a").assign(vi=lambda d: np.where(d["a"], 0.1, 0.01) * (1 + d["x"] / 20))
    data["yi"] += 3 * np.sqrt(data["vi"])
    assert rule_tree(data, list("ab"), max_splits=1).splits["study_size"][0]


def test_the_p_of_flips_is_that_of_trying_every_pattern_of_signs():
    data = mixed_review(2, 8, effect=0).assign(x=np.repeat([0, 1], 4))
    data["yi"] += 0.3 * data["x"]
    job = job_of(data, ["x"], TreeSettings(search="rules", permutations=4000))
    stage, signs = job.growth[0], np.array(list(product([-1, 1], repeat=8))).T
    flipped = np.hsplit(stage.rearranger.residuals[:, None] * signs, 8)
    null = np.concatenate([stage.step.statistics(y) for y in flipped])
    exact = (null >= stage.evidence.statistic - 1e-9).mean()
    job.tests.p(0)
    drawn = np.concatenate([draws for name, draws in job.tests.drawn.items() if "flips" in name])
    assert len(drawn) == 4000
    assert (drawn >= stage.evidence.statistic - 1e-9).mean() == approx(
        exact, abs=3 * np.sqrt(exact / 4000)
    )


def test_studies_of_one_size_keep_their_power():
    data = planted("0.3 * a", k=80)
    for vi in (0.02, 0.02 + data["yi"] ** 2 / 400):  # tied, and then as an SMD's would be
        assert rule_tree(data.assign(vi=vi), list("abcx")).p_permutation == 0.01


def null_splits(reviews, **settings):
    tree = TreeSettings(search="rules", permutations=39, max_splits=1)
    jobs = (
        job_of(data, list(data)[2:6], tree, seed=s, **settings) for s, data in enumerate(reviews)
    )
    return sum(job.verdict().supported for job in jobs)


def test_clusters_stop_false_splits_on_what_labs_share():
    def review(seed):
        random, lab = np.random.default_rng(seed), np.arange(60) // 5
        columns = {name: random.integers(2, size=12)[lab] for name in "abcd"}
        y = random.normal(0, 0.3, 12)[lab] + random.normal(0, 0.2, 60)
        return pd.DataFrame({"yi": y, "vi": 0.03, **columns, "lab": lab})

    reviews = [review(seed) for seed in range(40)]
    assert null_splits(reviews, cluster="lab") <= 5 < 20 <= null_splits(reviews)
    cart = [
        mg.fit_tree(d, list("abcd"), cluster="lab", replicates=3, permutations=39, adjust=False)
        for d in reviews
    ]
    assert sum(tree.supported for tree in cart) <= 5
    assert (cart[0].studies, cart[0].clusters, cart[0].subgroups["studies"].sum()) == (60, 12, 60)


def test_sides_of_unequal_spread_draw_from_themselves():
    data = planted("0 * a", k=60)
    data["yi"] = data["yi"].where(~data["a"], np.random.default_rng(1).exponential(1, 60) - 1)
    job = job_of(data, list("bcax"), TreeSettings(search="rules"))
    wide = data["a"].to_numpy()[job.inputs.rows]
    drawn = job.growth[0].rearranger.swaps(2000, np.random.default_rng(0))
    for side in (wide, ~wide):
        assert drawn[side].std() == approx(job.inputs.table.y[side].std(), rel=0.03)
        assert drawn[side].mean() == approx(0, abs=0.02)


def test_a_clear_difference_is_hardly_adjusted_and_a_marginal_one_is():
    clear = rule_tree(planted("1 * a"), list("abc"), adjust=True).splits.iloc[0]
    ends = ["difference", "naive_low", "naive_high"]
    assert clear[["shrunken", "adjusted_low", "adjusted_high"]].tolist() == approx(
        clear[ends].tolist(), abs=1e-3
    )
    trees = (rule_tree(planted("0.08 * a", 60, s), list("abc"), adjust=True) for s in range(40))
    found = pd.concat(tree.splits for tree in trees if tree.moderators == ("a",))
    assert len(found) >= 5
    assert ((found["adjusted_low"] < 0.08) & (found["adjusted_high"] > 0.08)).mean() >= 0.8
    assert abs(found["shrunken"].mean() - 0.08) < (found["difference"].mean() - 0.08) * 0.6


def test_batches_threads_order_and_units_change_nothing():
    data = mixed_review(4, 70, effect=0.7, missing=0.05, dependent=True).assign(
        lab=lambda d: d["study"] // 2
    )
    settings = TreeSettings(search="rules", permutations=99, resamples=5, leave_out=4)

    def job(rows=data):
        return job_of(rows, MIXED, settings, study="study", cluster="lab")

    whole = job().run(1)
    assert whole.supported
    searches = [job().search(batch, 3, 2) for batch in (2, 0, 1)]
    follow_ups = [job().follow_up(searches, batch, 2, 2) for batch in (1, 0)]
    assert job().finish(searches, follow_ups).result() == whole.result()
    assert job().verdict() == (True, whole.leaves, whole.moderators)

    shuffled = job(data.sample(frac=1, random_state=1)).run(1)
    assert shuffled.splits.equals(whole.splits)
    scaled = job(data.assign(yi=data["yi"] * 100 + 1e5, vi=data["vi"] * 1e4)).run(1)
    assert (as_sets(scaled.membership), scaled.p_permutation) == (
        as_sets(whole.membership),
        whole.p_permutation,
    )


def test_stability_finds_the_true_pair():
    stability = rule_tree(planted("1 * (a & b)"), list("abcx")).stability(20, 5)
    assert stability.pairs.iloc[0].tolist() == ["a", "b", 1]
    assert not stability.left_out["changed"].any()


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.head(1),
        lambda data: data.head(5),
        lambda data: data.assign(yi=0.3),
        lambda data: data.assign(study=1),
        lambda data: data.assign(**dict.fromkeys(MIXED, np.nan)),
    ],
)
def test_with_nothing_to_divide_the_tree_is_its_root(change):
    tree = rule_tree(change(mixed_review(1)), study="study", adjust=True)
    result = TreeResult.model_validate(tree.to_dict())
    assert (result.verdict, result.splits) == ("no split", [])
    assert result.p_permutation == (1 if tree.studies > 5 and tree.tau2 == 0 else None)
    assert tree.stability(3, 3).resamples == 3
    assert "No split" in tree.summary()


@pytest.mark.parametrize("name", CART_ONLY)
def test_a_setting_of_the_other_search_is_refused(name):
    value = {**TreeSettings().model_dump(), "cp": 0.1, "c": 1, "r_seed": 1}[name]
    with pytest.raises(mg.InputError, match=f"search: rules has no .*{name}"):
        rule_tree(mixed_review(1), **{name: value})


def test_a_rule_tree_needs_its_test():
    with pytest.raises(mg.InputError, match="permutations cannot be 0"):
        rule_tree(mixed_review(1), permutations=0)


def test_trials_without_events_take_no_part_in_a_ratio():
    sheet = pd.DataFrame(
        {"a": [0] * 4 + [3, 9] * 8, "c": [0] * 4 + [6] * 16, "n": 50, "x": [0, 1] * 10}
    )
    effect = {"measure": "OR", "ai": "a", "ci": "c", "n1i": "n", "n2i": "n"}
    trees = {"rules": {"search": "rules", "permutations": 99, "resamples": 0, "leave_out": 0}}
    found = mg.analyse(sheet, study=None, effect=effect, moderators={"x": "binary"}, trees=trees)
    tree = found.trees["rules"]
    assert (tree.weightless, tree.dropped, tree.membership[:4], tree.k) == (4, [], [-1] * 4, 16)
    assert abs(tree.splits[0].difference) == approx(np.log(9 / 41 / (3 / 47)), rel=0.05)


@pytest.mark.parametrize(
    ("plan", "review", "moderator"),
    [("fearlearning", "fear", "Process"), ("quesnelle", "wetlands", "Repro")],
)
def test_real_sheets_in_which_meta_cart_finds_nothing(pinned, reference, plan, review, moderator):
    keys = yaml.safe_load((pinned / "plans" / f"{plan}.yaml").read_text())["reviews"][review]
    sheet = reference / "sheets" / keys.pop("data").removeprefix("data/raw/")
    bare = {"permutations": 199, "adjust": False, "resamples": 0, "leave_out": 0}
    trees = {"rules": {"search": "rules", **bare}, "random": {"replicates": 11, **bare}}
    found = mg.analyse(sheet, **keys, trees=trees, threads=1).trees
    assert moderator in found["rules"].moderators
    assert not found["random"].supported


@pytest.mark.filterwarnings("error")
def test_subgroups_of_one_row_each_leave_no_residuals_to_divide_by():
    data = pd.DataFrame({"yi": [0.0, 1.0], "vi": 0.1, "x": [0, 1]})
    tree = mg.fit_tree(data, ["x"], search="rules", min_leaf=1, permutations=19)
    stability = tree.stability(resamples=3)
    assert (tree.supported, stability.leaves) == (False, 2)
