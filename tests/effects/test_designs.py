"""Pre-post trials, single samples, medians, clusters, percentages and borrowed SDs."""

import numpy as np
import pandas as pd
import pytest
from effect_helpers import COUNTS, MEANS, faults, named, pinned, queries, review
from numpy.testing import assert_allclose

import metagrove as mg

nan = np.nan
PRE_POST = named(
    ["pre_m1i", "pre_sd1i", "m1i", "n1i", "pre_m2i", "pre_sd2i", "m2i", "n2i", "ri"],
    [*["pre_t", "sd_pre_t", "post_t", "n_t", "pre_c", "sd_pre_c", "post_c", "n_c"], 0.5],
)
TRIALS = named(
    MEANS, [[6, 7, 5.0], [2, 3, 4.0], [21, 31, 11], [5, 4, 5.5], [2, 1, 3.0], [21, 11, 31]]
)


def test_pre_post_in_both_groups():
    morris = review("pre_post_control", "SMD", PRE_POST).effects
    assert_allclose(morris.yi, [0.7403, 0.7874, 0.4952], atol=5e-5)
    assert set(morris.route) == {"pre-post"}
    assert morris["from: ri"].tolist() == [0.5] * 3
    becker = review("pre_post_control", "SMD", PRE_POST | {"pre_post": "Becker"}).effects
    assert_allclose(becker.yi, [0.7304, 0.7747, 0.4903], atol=5e-5)


@pytest.mark.parametrize("measure", ["SMD", "MD"])
def test_pre_post_equals_the_difference_of_metafors_changes(measure):
    case = pinned("pre_post")
    found = review(case["data"], measure, named(case["data"]) | {"pre_post": "becker"}).effects
    assert_allclose(found[["yi", "vi"]], pd.DataFrame(case[measure]), rtol=1e-9)


def test_the_smd_of_change_scores_equals_metafors():
    case = pinned("pre_post")
    found = review(case["data"], "SMD", named(case["data"]) | {"pre_post": "change"}).effects
    assert_allclose(found[["yi", "vi"]], pd.DataFrame(case["change"]), rtol=1e-9)
    roles = named([role for role in case["data"] if not role.startswith("sd")])
    (lacking,) = faults(case["data"], "SMD", roles | {"pre_post": "change"})
    assert "also needs sd1i, sd2i" in lacking.message


@pytest.mark.parametrize("measure", ["SMD", "MD", "ROM"])
def test_paired_rows_may_report_standard_errors(measure):
    case = pinned("pre_post")
    sheet = pd.DataFrame(case["data"]).eval("a = sd1i / n1i**0.5\nb = pre_sd1i / n1i**0.5")
    roles = {"m1i": "m1i", "se1i": "a", "m2i": "pre_m1i", "se2i": "b", "pairs": "n1i", "ri": "ri"}
    found = review(sheet, measure, roles).effects
    assert_allclose(found[["yi", "vi"]], pd.DataFrame(case["paired"][measure]), rtol=1e-9)


def test_inherited_roles_that_no_route_means_are_named():
    route = {"n1i": "n1i", "n2i": "n2i", "se1i": "sd1i", "se2i": "sd2i"}
    (fault,) = faults(TRIALS, "SMD", named(["m1i", "m2i", "sd1i", "sd2i"]) | {"routes": [route]})
    assert "no route uses sd1i, sd2i; give them an entry" in fault.message


def test_paired_rows_beside_independent_ones():
    case = pinned("pre_post")
    paired = case["paired"]
    sheet = pd.DataFrame(case["data"]).assign(ti=paired["ti"], design=["within"] * 2 + ["between"])
    means = {"m1i": "m1i", "sd1i": "sd1i", "m2i": "pre_m1i", "sd2i": "pre_sd1i"}
    pairs = {"pairs": "n1i", "ri": "ri"}
    routes = [{"when": {"design": "within"}, **pairs}, {"n1i": "n1i", "n2i": "n2i"}]
    for measure in ("SMD", "MD", "ROM"):
        found = review(sheet, measure, means | {"routes": routes})
        assert found.effects.route.tolist() == ["means and SD, paired"] * 2 + ["means and SD"]
        assert_allclose(found.effects[["yi", "vi"]][:2], pd.DataFrame(paired[measure])[:2], 1e-9)
    assert found.summary.participants == 20 + 50 + 18
    of_t, factor = review(sheet, "SMD", pairs | {"ti": "ti"}).effects, 2 * (1 - sheet.ri)
    assert_allclose(of_t.yi, paired["SMCC"]["yi"] * factor**0.5, rtol=1e-9)
    assert_allclose(of_t.vi, paired["SMCC"]["vi"] * factor, rtol=1e-9)
    assert "name `pairs`" in str(faults(sheet, "SMD", {"ti": "ti", "ni": "n1i", "ri": 0.5})[0])


@pytest.mark.parametrize(("written", "borrows"), [("true", True), ("yes", True), ("false", False)])
def test_borrowing_as_a_plans_file_writes_it(written, borrows):
    sheet = {"mi": [1, 2], "sdi": [3, nan], "ni": 9}
    assert len(review(sheet, "MN", named(sheet) | {"borrow_sd": written}).effects) == 1 + borrows


def test_an_assumed_correlation_fills_in_for_a_missing_one():
    sheet = pd.DataFrame(pinned("pre_post")["data"]).assign(ri=[0.47, nan, nan])
    roles = named([name for name in sheet if name != "ri" and not name.startswith("sd")])
    found = review(sheet, "SMD", roles | {"routes": [{"ri": "ri"}, {"ri": 0.5}]}).effects
    assert found["from: ri"].tolist() == [0.47, 0.5, 0.5]


def test_a_direction_may_decide_every_sign():
    sheet = {"a": [5, 20, 5, 5], "c": 10, "n": 50, "way": ["pos", "pos", "neg", "NA"]}
    effect = {"ai": "a", "ci": "c", "n1i": "n", "n2i": "n"}
    effect["direction"] = {"column": "way", "always": True}
    found = review(sheet, "RR", effect)
    assert_allclose(np.exp(found.effects.yi), [2, 2, 0.5, 0.5])
    assert found.effects["count: reversed"].tolist() == [True, False, False, False]
    assert not found.summary.checks
    assert faults(sheet | {"way": "up"}, "RR", effect)[0].column == "way"


def test_morris_worked_example():
    """Morris (2008), as worked on metafor-project.org: d_ppc2 of Table 5, and its variance."""
    sheet = {
        "pre_m1i": [30.6, 23.5, 0.5, 53.4, 35.6],
        "m1i": [38.5, 26.8, 0.7, 75.9, 36.0],
        "pre_sd1i": [15.0, 3.1, 0.1, 14.5, 4.7],
        "n1i": [20, 50, 9, 10, 14],
        "pre_m2i": [23.1, 24.9, 0.6, 55.7, 34.8],
        "m2i": [19.7, 25.3, 0.6, 60.7, 33.4],
        "pre_sd2i": [13.8, 4.1, 0.2, 17.3, 3.1],
        "n2i": [20, 42, 9, 11, 14],
        "ri": [0.47, 0.64, 0.77, 0.89, 0.44],
    }
    found = review(sheet, "SMD", named(sheet)).effects.round(2)
    assert found.yi.tolist() == [0.77, 0.80, 1.20, 1.05, 0.44]
    assert found.vi.tolist() == [0.11, 0.04, 0.14, 0.07, 0.16]


def test_morris_variance_is_that_of_simulated_trials():
    rng, trials, n, r = np.random.default_rng(1), 4000, 40, 0.8
    sheet = {"n1i": n, "n2i": n, "ri": r}
    for group, gain in [(1, 0.8), (2, 0)]:
        pre, noise = rng.normal(size=(2, trials, n))
        post = gain + r * pre + np.sqrt(1 - r**2) * noise
        sheet |= {f"pre_m{group}i": pre.mean(1), f"pre_sd{group}i": pre.std(1, ddof=1)}
        sheet[f"m{group}i"] = post.mean(1)
    found = mg.effect_sizes(pd.DataFrame(sheet), "SMD", **named(sheet))
    assert found.yi.mean() == pytest.approx(0.8, abs=0.01)
    assert found.vi.mean() == pytest.approx(found.yi.var(), rel=0.07)


def test_a_row_without_a_pretest_takes_its_posttest_or_says_what_it_lacks():
    sheet = pd.DataFrame(pinned("pre_post")["data"])
    sheet.loc[1:, "pre_sd2i"] = sheet.loc[2, ["sd1i", "sd2i"]] = nan
    found = review(sheet, "SMD", named(sheet.columns.tolist()))
    assert found.effects.route.tolist() == ["pre-post", "means and SD"]
    assert found.excluded.reason.tolist() == ["no effect size from pre-post: pre_sd2i is missing"]


@pytest.mark.parametrize("measure", ["COR", "ZCOR"])
@pytest.mark.parametrize("roles", [["ri"], ["ti"], ["beta", "se_beta"], ["pi"]])
def test_partial_correlations_equal_metafors(measure, roles):
    case = pinned("partial")
    sheet = pd.DataFrame(case["data"]).assign(sign=lambda sheet: np.sign(sheet.ti))
    effect = named([*roles, "ni", "predictors"]) | {"direction": "sign"}
    found = review(sheet, measure, effect).effects
    assert_allclose(found[["yi", "vi"]], pd.DataFrame(case[measure]), rtol=1e-8)
    assert found.route.str.endswith(", partial").all()
    wrong = faults(sheet.assign(predictors=[24, 0, 3, 4]), measure, effect)
    assert [(one.row, one.column) for one in wrong] == [(2, "predictors"), (3, "predictors")]


def test_one_sample_against_a_constant():
    roles = {"mi": "mean", "sdi": "sd", "ni": "n", "mu": 0.5}
    found = review("one_sample", "SMN", roles | {"ti": "t"}).effects
    assert_allclose(found.yi, [0.9599, 0.6446, 0.6074, 0.581], atol=1e-4)
    assert found.route.tolist() == ["mean and SD"] * 3 + ["t"]
    assert_allclose(review("one_sample", "MN", roles).effects.yi, [0.2, 0.12, 0.16])
    assert queries(review("one_sample", "SMD", {"ti": "t", "ni": "n"})) == [("design", [5])]
    sheet = {"mi": [-1, 2], "sdi": [1, 1], "ni": [9, 9], "mu": [1, nan]}
    assert review(sheet, "MN", named(sheet)).effects.yi.tolist() == [-2]


@pytest.mark.parametrize(
    ("route", "roles"),
    [
        ("median and range", {"min": "min", "max": "max"}),
        ("median and quartiles", {"lower_q": "q1", "upper_q": "q3"}),
        ("five-number summary", {"min": "min", "lower_q": "q1", "upper_q": "q3", "max": "max"}),
    ],
)
def test_medians_equal_conv_fivenum(route, roles):
    sheet, expected = (
        pd.DataFrame(pinned("medians")["data"]),
        pd.DataFrame(pinned("medians")[route]),
    )
    roles = roles | {"median": "median"}
    found = review(sheet, "MN", roles | {"ni": "n"})
    assert set(found.effects.route) == {route}
    assert_allclose(found.effects.yi, expected["mean"], rtol=1e-9)
    assert_allclose(np.sqrt(found.effects.vi * sheet.n), expected.sd, rtol=1e-9)
    assert dict(queries(found))["skewed"] == found.effects.row[expected.skewed].tolist()

    both = sheet.join(sheet[::-1].reset_index(drop=True).add_suffix(" C"))
    two = {f"{role}1": name for role, name in roles.items()} | {"n1i": "n", "n2i": "n C"}
    two |= {f"{role}2": f"{name} C" for role, name in roles.items()}
    first = [expected["mean"].to_numpy(), expected.sd.to_numpy(), sheet.n.to_numpy()]
    means = named(MEANS, [*first, *(column[::-1] for column in first)])
    same = review(both, "ROM", two | {"strict": False}).effects
    assert_allclose(
        same[["yi", "vi"]],
        review(means, "ROM", named(MEANS) | {"strict": False}).effects[["yi", "vi"]],
    )


def test_a_cluster_trial_as_in_the_cochrane_handbook():
    """63 of 295 against 84 of 330 children in 21 classes, and an ICC of 0.02."""
    sheet = named([*COUNTS, "m"], [[63] * 2, [295] * 2, [84] * 2, [330] * 2, [625 / 21, nan]])
    found = review(sheet, "RR", named(COUNTS) | {"cluster_size": "m", "icc": 0.02}).effects
    assert found.route.tolist() == ["counts, cluster trial", "counts"]
    assert found.yi[0] == found.yi[1]
    assert found.vi[0] / found.vi[1] == pytest.approx(1.576, abs=1e-3)
    effective = found.filter(regex="count: (events|total)").round()
    assert effective.to_numpy().tolist() == [[40, 187, 53, 209], [63, 295, 84, 330]]
    stated = review(sheet | {"de": [2, nan]}, "RR", named(COUNTS) | {"design_effect": "de"}).effects
    assert stated.vi[0] == pytest.approx(2 * found.vi[1])


def test_a_proportion_or_percentage_with_its_n():
    found = review("proportion_and_n", "PLO", {"xi": "deaths", "proportion": "share", "ni": "n"})
    assert_allclose(found.effects.yi, [-1.0986, -0.8473, -1.5163], atol=5e-5)
    assert found.effects["count: events1"].tolist() == [10, 24, 9]
    assert found.effects.route.tolist() == ["proportion", *["proportion and n"] * 2]
    sheet = {"percent1": ["25%", "30"], "n1i": [40, 80], "percent2": [50, 100], "n2i": [10, 7]}
    counts = named(COUNTS, [[10, 24], [40, 80], [5, 7], [10, 7]])
    assert_allclose(
        *(review(one, "OR", named(one)).effects[["yi", "vi"]] for one in (sheet, counts))
    )
    shares = {"percent": [0.25, 0.3], "ni": [40, 80]}
    assert [kind for kind, _ in queries(review(shares, "PLO", named(shares)))] == ["percentages"]


def test_a_missing_sd_is_borrowed_on_request():
    sheet = pd.DataFrame(TRIALS).iloc[[0, 1, 2, 0, 0, 0]].reset_index(drop=True)
    sheet["scale"] = list("aabaac")
    sheet.loc[[3, 5], ["sd1i", "sd2i"]] = nan
    sheet.loc[4, ["sd1i", "sd2i"]] = 9, nan
    assert len(review(sheet, "MD", named(MEANS)).effects) == 3
    found = review(sheet, "MD", named(MEANS) | {"borrow_sd": {"within": "scale"}})
    pooled = np.sqrt((20 * 4 + 20 * 4 + 30 * 9 + 10 * 1) / 80)
    assert_allclose(found.effects[["from: sd1i", "from: sd2i"]][3:], [[pooled] * 2, [9, 9]])
    assert_allclose(found.effects.vi[3], 2 * pooled**2 / 21)
    assert found.effects.route[3] == "means, SD borrowed"
    assert len(found.excluded) == 1
    assert len(review(sheet, "MD", named(MEANS) | {"borrow_sd": True}).effects) == 6


def test_a_ratio_of_means_borrows_without_regard_to_units():
    sheet = named(MEANS, [[10, 3000], [2, nan], [9, 9], [5, 1000], [1, nan], [9, 9]])
    found = review(sheet, "ROM", named(MEANS) | {"borrow_sd": True}).effects
    assert found.vi[1] == pytest.approx(found.vi[0])


@pytest.mark.parametrize(
    ("names", "left"),
    [
        ([], ["means and SD", "means and SD, cluster trial", "means, SD borrowed", "d", "t"]),
        (["converted"], ["means and SD", "means and SD, cluster trial", "d"]),
        (["Cluster trial", "t", "counts"], ["means and SD", "means, SD borrowed", "d"]),
        (["means and SD", "SD borrowed"], ["d", "t"]),
    ],
)
def test_routes_can_be_left_out(names, left):
    sheet = pd.DataFrame(TRIALS).reindex(range(5)).assign(n1i=20, n2i=20)
    sheet.loc[2, "sd1i"] = nan
    sheet = sheet.assign(
        design_effect=[1, 2, 1, 1, 1], di=[nan] * 3 + [0.3, nan], ti=[nan] * 4 + [1]
    )
    found = review(
        sheet, "SMD", named(sheet.columns.tolist()) | {"borrow_sd": True, "leave_out": names}
    )
    assert found.effects.route.tolist() == left
    assert all(reason.startswith("leave_out: the route is ") for reason in found.excluded.reason)


@pytest.mark.parametrize(
    ("measure", "cells", "column"),
    [
        ("MN", {"median": 5, "lower_q": 6, "upper_q": 7, "ni": 20}, "lower_q"),
        ("MN", {"median": 5, "min": 1, "max": 7, "ni": 4}, "ni"),
        ("MN", {"median": 5, "min": 5, "max": 5, "ni": 20}, "median"),
        ("SMN", {"mi": 5, "sdi": 0, "ni": 20}, "sdi"),
        ("PLO", {"proportion": 35, "ni": 20}, "proportion"),
        ("PLO", {"percent": 135, "ni": 20}, "percent"),
        ("PLO", {"xi": 3, "ni": 1e300}, "ni"),
        ("IRLN", {"xi": 3, "ti": 0}, "ti"),
        ("HR", {"oe": 3, "oe_var": 0}, "oe_var"),
        ("HR", {"estimate": 0, "sei": 1}, "estimate"),
        ("GEN", {"yi": 1, "vi": 1, "cluster_size": 20, "icc": nan}, "icc"),
        ("GEN", {"yi": 1, "vi": 1, "cluster_size": nan, "icc": 0.1}, "cluster_size"),
        ("GEN", {"yi": 1, "vi": 1, "cluster_size": 20, "icc": 5}, "icc"),
        ("GEN", {"yi": 1, "vi": 1, "design_effect": 0.5}, "design_effect"),
    ],
)
def test_impossible_numbers_name_their_cell(measure, cells, column):
    assert [one.column for one in faults([cells], measure, named(cells))] == [column]


@pytest.mark.parametrize(
    ("measure", "effect", "words"),
    [
        ("SMD", {**PRE_POST, "ri": None}, "also needs ri"),
        ("SMD", named(MEANS) | {"icc": 0.1}, "both `cluster_size` and `icc`"),
        ("SMD", named(MEANS) | {"leave_out": "convertd"}, "Did you mean 'converted'"),
        ("OR", named(COUNTS) | {"borrow_sd": True}, "`borrow_sd` needs"),
        ("HR", {"estimate": "HR"}, "also needs sei, or else ci_low, ci_high"),
        ("ZCOR", named(["estimate", "sei"]), "also needs"),
        ("PLO", {"routes": [{"xi": "x", "ni": "n", "flip": True}]}, "no sign to flip"),
    ],
)
def test_a_plan_that_cannot_work_says_why(measure, effect, words):
    assert words in faults({}, measure, effect)[0].message
