"""Small sheets that once gave a wrong conclusion, and others of their kinds."""

import numpy as np
import pandas as pd
import pytest
from effect_helpers import (
    COUNTS,
    DATA,
    MEANS,
    common_effect,
    faults,
    named,
    pinned,
    queries,
    review,
    table,
)
from numpy.testing import assert_allclose

import metagrove as mg
from metagrove.effects.observed import observed
from metagrove.effects.pooled import weightless

INTERVAL = named(["estimate", "ci_low", "ci_high"], ["HR", "Lower CI", "Upper CI"])
PREVALENCE = {"xi": "Cases", "ni": "Total"}


@pytest.mark.parametrize("measure", ["RR", "OR", "PETO"])
def test_trials_without_events_keep_their_counts_and_have_no_weight(measure):
    found = review("no_events", measure, named(COUNTS))
    assert found.effects["count: total2"].tolist() == [100, 76, 148, 46]
    assert weightless(table("no_events", measure, named(COUNTS))).all()
    assert np.isnan(observed(found.effects, measure)).all()
    sheet = pd.read_csv(DATA / "no_events.csv")
    assert mg.effect_sizes(sheet, measure, **named(COUNTS)).yi.isna().all()
    assert mg.effect_sizes(sheet, measure, drop00=False, **named(COUNTS)).yi.notna().all()


def test_no_events_are_no_difference_and_no_converted_effect():
    assert review("no_events", "RD", named(COUNTS)).effects.yi.tolist() == [0] * 4
    assert not weightless(table("no_events", "RD", named(COUNTS))).any()
    assert "no events" in faults("no_events", "SMD", named(COUNTS))[0].message


def test_peto_takes_no_correction():
    roles = named(COUNTS, ["e1", "n1", "e2", "n2"])
    found = review("peto_zero_cells", "PETO", roles)
    informative = found.effects[~weightless(table("peto_zero_cells", "PETO", roles))]
    assert common_effect(informative) == pytest.approx((-1.3824, 0.4444), abs=5e-5)
    assert found.summary.accounting.corrected == 0
    corrected = review("peto_zero_cells", "PETO", roles | {"to": "only0"})
    assert common_effect(corrected.effects)[0] == pytest.approx(-1.214, abs=5e-4)
    assert corrected.summary.accounting.corrected == 3


@pytest.mark.parametrize("measure", ["PR", "PLO", "PFT", "IRLN"])
def test_a_study_is_shown_as_observed_with_an_exact_interval(measure):
    roles = {"xi": "Cases", "ti" if measure == "IRLN" else "ni": "Total"}
    sheet = pd.read_csv(DATA / "prevalence.csv")
    estimate, *limits = observed(review("prevalence", measure, roles).effects, measure, 90)
    assert_allclose(estimate, sheet.Cases / sheet.Total)
    exact = pinned("exact")["IRLN" if measure == "IRLN" else "PLO"]
    assert_allclose(np.transpose(limits), exact, rtol=1e-9)


def test_a_given_proportion_stays_between_0_and_1():
    found = review({"p": [0.02, 0.97], "se": [0.05, 0.05]}, "PR", {"yi": "p", "sei": "se"})
    _, low, high = observed(found.effects, "PR")
    assert (low[0], high[1]) == (0, 1)
    percent = faults({"p": [0.4, 35], "se": [0.05, 5]}, "PR", {"yi": "p", "sei": "se"})
    assert [problem.column for problem in percent] == ["p"]


def test_a_hazard_ratio_by_each_route():
    found = review("hazard_ratio_ci", "HR", INTERVAL)
    assert not queries(found)
    y, v = (np.array(pinned("hazards")[name]) for name in ("yi", "vi"))
    assert_allclose(found.effects[["yi", "vi"]], np.transpose([y, v]))
    pooled = mg.meta_regression(found.effects, test="knha").coefficients.iloc[0]
    shown = np.exp(pooled[["estimate", "ci_low", "ci_high"]].astype(float))
    assert_allclose(shown, [0.736, 0.548, 0.989], atol=5e-4)
    for sheet in [{"estimate": np.exp(y), "sei": v**0.5}, {"oe": y / v, "oe_var": 1 / v}]:
        assert_allclose(
            review(sheet, "HR", named(sheet)).effects[["yi", "vi"]], np.transpose([y, v])
        )


@pytest.mark.parametrize("role", ["estimate", "yi"])
def test_ratios_under_gen_are_a_fault(role):
    roles = {"estimate": None, **INTERVAL} | {"estimate": None, role: "HR"}
    (problem,) = faults("hazard_ratio_ci", "GEN", roles)
    assert problem.column == "HR"
    assert all(name in problem.remedy for name in ("OR", "RR", "HR", "IRR"))
    assert queries(review("hazard_ratio_ci", "GEN", roles | {"strict": False}))[0][0] == "ratio"


def test_rounded_intervals_are_told_apart():
    rng = np.random.default_rng(1)
    for _ in range(30):
        y, se = rng.normal(0, 0.3, 6), rng.uniform(0.12, 0.4, 6)
        limits = np.array([y, y - 1.96 * se, y + 1.96 * se])
        differences = named(list(INTERVAL), list((limits + 2).round(rng.integers(1, 4))))
        assert not queries(review(differences, "GEN", named(INTERVAL)))
        ratios = named(list(INTERVAL), list(np.exp(limits).round(2)))
        assert not queries(review(ratios, "RR", named(INTERVAL)))
        assert "look like ratios" in faults(ratios, "GEN", named(INTERVAL))[0].message


def test_an_unlogged_ratio_is_queried():
    as_log = review("ratio_with_se", "OR", {"yi": "OR", "sei": "SE"})
    assert queries(as_log) == [("ratio", [2, 3, 4, 5, 6])]
    assert queries(review("ratio_with_se", "GEN", {"yi": "OR", "sei": "SE"})) == queries(as_log)
    found = review("ratio_with_se", "OR", {"estimate": "OR", "sei": "SE"})
    assert not queries(found)
    pooled = mg.meta_regression(found.effects).coefficients.estimate.iloc[0]
    assert np.exp(pooled) == pytest.approx(0.7345, abs=5e-5)
    assert not queries(
        review({"log OR": [0.2, 0.4], "SE": [0.1, 0.2]}, "OR", {"yi": "log OR", "sei": "SE"})
    )


def test_an_estimate_off_centre_is_queried():
    found = review("mistyped_interval", "RR", named(INTERVAL, ["RR", "lower", "upper"]))
    assert queries(found) == [("lopsided interval", [4])]


@pytest.mark.parametrize("study", ["study", None])
def test_comparisons_in_both_directions_are_a_fault(study):
    roles = {"yi": "g", "sei": "se"}
    assert "listed twice" in faults("both_directions", "SMD", roles, study)[0].message
    flipped = roles | {"flip": {"column": "arm1", "reverse": "usual"}}
    assert "listed twice" in faults("both_directions", "SMD", flipped, study)[0].message
    one = review("both_directions", "SMD", roles, study, include={"arm1": "therapy"})
    assert mg.meta_regression(one.effects).coefficients.estimate.iloc[0] == pytest.approx(
        -0.487, abs=5e-4
    )


def test_one_mirrored_study_is_only_queried():
    sheet = {"s": list("AABCDE"), "yi": [0.2, -0.2, 0.1, 0.3, 0.5, 0.4], "vi": [0.04] * 6}
    ((kind, rows),) = queries(review(sheet, "GEN", named(["yi", "vi"]), "s"))
    assert (kind, len(rows)) == ("both directions", 2)


def test_routes_that_disagree_are_queried_and_one_can_be_flipped():
    means, counts = (
        named(MEANS, ["m1", "sd1", "n1", "m2", "sd2", "n2"]),
        {"ai": "resp1", "ci": "resp2"},
    )
    assert queries(review("mixed_means_and_counts", "SMD", means | counts)) == [
        ("routes disagree", [5, 6])
    ]
    routes = [means, {**counts, "n1i": "n1", "n2i": "n2", "flip": True}]
    found = review("mixed_means_and_counts", "SMD", {"routes": routes})
    assert not queries(found)
    assert common_effect(found.effects)[0] == pytest.approx(-0.77, abs=0.01)
    assert found.summary.accounting.flipped == found.effects["count: reversed"].sum() == 2


def test_a_zero_mean_is_blamed_on_its_own_cell():
    (problem,) = faults("zero_mean", "ROM", named(MEANS, ["m1", "sd1", "n1", "m2", "sd2", "n2"]))
    assert (problem.row, problem.column) == (2, "m2")


def test_routes_that_differ_by_chance_are_seldom_queried():
    rng, queried = np.random.default_rng(1), 0
    for _ in range(60):
        y, se = rng.normal(0, 0.4, 24), rng.uniform(0.02, 0.1, 24)
        first = np.arange(24) < rng.integers(1, 12)
        sheet = {"yi": y, "vi": np.where(first, se**2, np.nan), "sei": se}
        queried += "routes disagree" in dict(queries(review(sheet, "GEN", named(sheet))))
    assert queried <= 2


@pytest.mark.parametrize(
    ("measure", "other", "direct", "in_the_table"),
    [
        ("SMD", {"ai": 10, "ci": 20}, "means and SD", "counts"),
        ("ZCOR", {"ri": 0.3}, "r", "means and SD"),
        ("OR", {"estimate": 0.4, "sei": 0.3}, "estimate and SE", "means and SD"),
    ],
)
def test_a_row_that_reports_both_is_not_converted(measure, other, direct, in_the_table):
    sheet = named(MEANS, [[10], 5, 30, 14, 5, 30]) | other
    roles = named(list(sheet))
    kept = review(sheet, measure, roles | {"leave_out": "converted"})
    assert kept.effects.route.tolist() == [direct]
    assert review(sheet, measure, roles | {"direct_first": False}).effects.route[0] == in_the_table
