"""`fit_tree` and its result, as a user meets them."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from trees.made_up import MIXED, mixed_review, quick_fit

import metagrove as mg


def stepped(x, y, vi=0.01):
    """Ten rows for each value of x, with a little noise about y."""
    noise = np.random.default_rng(0).normal(0, 0.05, 10 * len(x))
    return pd.DataFrame(
        {"x": pd.Series(x).repeat(10).array, "yi": np.repeat(y, 10) + noise, "vi": vi}
    )


@pytest.mark.parametrize(
    ("x", "y", "rules"),
    [
        ([10, 30, None], [0, 1, 0], ["x < 20 or not reported", "x ≥ 20"]),
        ([10, 30, None], [0, 1, 1], ["x < 20", "x ≥ 20 or not reported"]),
        ([10, 30, None], [0, 0, 1], ["x is not reported", "x is reported"]),
        ([1, 2, 4], [0, 1, 3], ["x < 1.5", "x ≥ 1.5 and < 3", "x ≥ 3"]),
        ([0, 1], [0, 1], ["x is 0", "x is 1"]),
        ([2003, 2004], [0, 1], ["x < 2003.5", "x ≥ 2003.5"]),
        ([0.12345678, 0.34567891], [0, 1], ["x < 0.235", "x ≥ 0.235"]),
        (["None", "a, b", None], [0, 1, 1], ["x is None", 'x is "a, b" or not reported']),
        ([True, False], [0, 1], ["x is False", "x is True"]),
    ],
)
def test_rules_in_words(x, y, rules):
    data = stepped(x, y)
    tree = quick_fit(data, ["x"])
    assert tree.subgroups["rule"].tolist() == rules
    assert tree.predict(data)["subgroup"].tolist() == tree.membership.tolist()


@pytest.mark.parametrize("model", ["random", "fixed"])
@pytest.mark.parametrize("seed", range(6))
def test_predicting_the_fitted_rows_gives_their_subgroups(seed, model):
    data = mixed_review(seed, 90, effect=1, missing=0.1).sample(frac=1, random_state=seed)
    tree = quick_fit(data, [*MIXED, "wide"], model=model, c=0)
    predicted = tree.predict(data)
    assert tree.leaves > 1
    assert predicted.index.equals(data.index)
    assert predicted["subgroup"].tolist() == tree.membership.tolist()
    assert predicted["estimate"].tolist() == tree.subgroups["estimate"][tree.membership].tolist()


def test_a_level_that_a_node_has_not_seen_stops_there():
    data = stepped(["a", "b"], [0, 1])
    tree = quick_fit(data, ["x"], adjust=True)
    predicted = tree.predict(pd.DataFrame({"x": ["b", "c", None]}, index=[7, 7, 3]))
    assert predicted["rule"].tolist() == ["x is b", "All studies", "All studies"]
    assert predicted["subgroup"].isna().tolist() == [False, True, True]
    assert predicted["estimate"].iloc[1] == approx(data["yi"].mean())
    assert predicted["adjusted_low"].iloc[0] == tree.subgroups["adjusted_low"][1]
    assert len(tree.predict(data.head(0))) == 0


def test_predict_refuses_text_for_a_number_and_a_missing_column():
    tree = quick_fit(stepped([1, 2], [0, 1]), ["x"])
    with pytest.raises(mg.InputError, match="row 1, column 'x'"):
        tree.predict(pd.DataFrame({"x": [1, "high"]}))
    with pytest.raises(mg.InputError, match="column 'x': no such column"):
        tree.predict(pd.DataFrame({"y": [1]}))


def test_dropped_rows_are_listed_and_take_no_part():
    data = mixed_review(1, 80, effect=1, missing=0.05)
    complete = data.dropna(subset=MIXED)
    tree = quick_fit(data, missing="drop")
    assert tree.dropped.tolist() == data.index.difference(complete.index).tolist()
    assert tree.subgroups.equals(quick_fit(complete).subgroups)
    assert f"{len(data) - len(complete)} rows with a missing moderator" in tree.summary()
    assert quick_fit(data).subgroups["k"].sum() == 80


def test_the_path_says_where_each_split_lies():
    data = stepped([1, 2, 3, 4, 5, 6], [0, 16, 24, 28, 30, 31])
    splits = quick_fit(data, ["x"], model="fixed").path["split"].tolist()
    assert splits[1:4] == ["x < 1.5", "x < 2.5 (where x ≥ 1.5)", "x < 3.5 (where x ≥ 2.5)"]
    data = stepped(["a" * 70, "b", "c"], [0, 0, 9]).assign(z=np.tile([0, 1], 15))
    data["yi"] += data["z"] * (data["x"] != "c")
    assert (
        quick_fit(data, ["x", "z"]).path["split"][2] == "z is 0 (among 20 rows, below a split on x)"
    )


def test_reaching_max_splits_is_said():
    data = stepped([1, 2, 3, 4], [0, 1, 2, 3])
    assert "reached max_splits" in quick_fit(data, ["x"], max_splits=2).summary()
    assert not quick_fit(data, ["x"]).reached_max_splits


def test_the_default_c_counts_studies():
    assert [quick_fit(mixed_review(1, k)).settings.c for k in (79, 80)] == [1, 0.5]
    assert quick_fit(mixed_review(1, 120, dependent=True), study="study").settings.c == 1


def test_the_grid_of_c_repeats_what_each_c_would_choose():
    data = mixed_review(8, 60)
    grid = quick_fit(data, replicates=20).c_grid
    for c, rows in grid.groupby("c"):
        tree = quick_fit(data, replicates=20, c=c)
        assert rows["votes"].tolist() == tree.cv.query("votes > 0")["votes"].tolist()
        assert rows.query("chosen")["leaves"].tolist() == [tree.leaves]


def test_stability_finds_the_true_pair_and_a_confounded_twin():
    data = mixed_review(3, 120, effect=1.5)
    data["twin"] = data["b1"].where(data.index >= 2, "no")
    tree = quick_fit(data, [*MIXED, "twin"])
    assert tree.runners_up.query("agreement > 0.95")["runner_up"].tolist() == ["twin is no"]
    stability = tree.stability(resamples=40, leave_out=15)
    shares = stability.moderators.set_index("moderator")["share"]
    assert shares["n1"] == shares["b1"] + shares["twin"] == 1
    assert stability.pairs.iloc[0][["first", "second"]].tolist() == ["b1", "n1"]
    assert len(stability.left_out) == 15


def test_leaving_out_a_study_is_a_refit_without_it():
    data = mixed_review(11, 40, effect=0.5, dependent=True)
    data["vi"] /= 2
    tree = quick_fit(data, study="study", max_splits=1, rho=0)
    left_out = tree.stability(resamples=0).left_out.set_index("study")
    whole = tree._pruned.path.reached[tree._inputs.rows.argsort()]
    for study, row in left_out.iterrows():
        kept = (data["study"] != study).to_numpy()
        refit = quick_fit(data[kept], study="study", max_splits=1, rho=0)
        sides = refit._pruned.path.reached[refit._inputs.rows.argsort()]
        assert row["changed"] == (len(set(zip(whole[kept], sides, strict=True))) > 2)
        assert row["moderators"] == refit.path["split"][1].split()[0]
    assert 0 < left_out["changed"].sum() < len(left_out)


def test_leaving_out_a_study_gives_the_rest_of_its_cluster_more_weight():
    data = mixed_review(3, 30, effect=0.5).assign(lab=np.arange(30) // 2)
    settings = {"study": "study", "cluster": "lab", "max_splits": 1, "rho": 0.9}
    left_out = quick_fit(data, **settings).stability(resamples=0).left_out
    for row in left_out.itertuples():
        refit = quick_fit(data[data["study"] != row.study], **settings)
        assert row.moderators == refit.path["split"][1].split()[0]


def test_users_text_stays_text_in_a_notebook():
    tree = quick_fit(stepped(["<b>", "&"], [0, 1]), ["x"])
    assert "<b>" not in tree._repr_html_()
    assert "x is &lt;b&gt;" in tree._repr_html_()
    assert json.loads(json.dumps(tree.to_dict(), allow_nan=False))["verdict"] == "untested"


def test_the_plot_names_each_branch():
    saved = io.StringIO()
    quick_fit(stepped(["low", "high"], [0, 1]), ["x"]).plot().savefig(saved, format="svg")
    texts = re.findall("<!-- (.*) -->", saved.getvalue())
    assert "x is low" in texts
    assert "x is high" in texts


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"moderators": ["wider"]}, "column 'wider': no such column. Did you mean 'wide'"),
        ({"moderators": ["n1", "n1"]}, "listed twice"),
        ({"model": "mixed"}, "model"),
        ({"folds": 1}, "folds"),
        ({"folds": [1, 2]}, "one label for each of the 40 rows"),
        ({"folds": np.arange(40) % 2, "study": "study"}, "parts the rows of study"),
        ({"permutations": 5}, "can never give p"),
        ({"r_seed": 1, "study": "study"}, "study ids repeat"),
        ({"lookahead": True, "max_splits": 1}, "look-ahead chooses two splits"),
        ({"threads": 0}, "threads"),
        ({"seed": -1}, "seed"),
        ({"vi": "huge"}, "row 0, 1, .* and 15 more, column 'huge'"),
        ({"vi": "tiny"}, "row 0, column 'tiny'"),
    ],
)
def test_bad_arguments_are_named(change, message):
    data = mixed_review(1, dependent=True).assign(tiny=[1e-20] + [1.0] * 39, huge=1e200)
    with pytest.raises(mg.InputError, match=message):
        quick_fit(data, **change)


def test_the_data_are_left_as_they_were():
    data = mixed_review(1, missing=0.1)
    before = data.copy()
    mg.fit_tree(data, MIXED).to_dict()
    pd.testing.assert_frame_equal(data, before)


def test_predict_takes_0_and_1_for_a_boolean():
    tree = quick_fit(stepped([False, True], [0, 1]), ["x"])
    assert tree.predict(pd.DataFrame({"x": [1, 0, 1.0]}))["subgroup"].tolist() == [1, 0, 1]


def test_plot_names_an_unknown_measure():
    with pytest.raises(mg.InputError, match="Did you mean 'OR'"):
        quick_fit(stepped([1, 2], [0, 1]), ["x"]).plot("or")
