"""Small reviews that the usual analysis gets wrong, through `analyse` and its defaults."""

import pytest
from count_helpers import CASES, PINNED, analyse, read


def test_trials_without_events_are_not_estimable():
    for measure in ("RR", "OR", "RD", "PETO"):
        for baseline in ({}, {"method": "REML"}, {"method": "MH"}):
            pooled = analyse("no_events", measure, baseline=baseline).pooled
            assert pooled.estimate is None and pooled.p is None
            assert pooled.message.startswith("Not estimable")


def test_the_first_release_analysis_can_still_be_asked_for():
    baseline = {"method": "REML", "test": "knha", "double_zero": "corrected"}
    pooled = analyse("no_events", "RR", {"to": "only0"}, baseline=baseline).pooled
    assert pooled.estimate == pytest.approx(CASES["no_events_corrected"])


def test_three_trials_are_no_surer_than_the_z_interval():
    pooled = analyse("three_trials", "RR").pooled
    assert pooled.method == "REML" and pooled.usual is None
    low, high = CASES["three_trials_z"]
    assert pooled.ci_low < low - 0.002 and pooled.ci_high > high + 0.003


def test_peto_takes_no_correction():
    pooled = analyse("peto_zero_cells", "PETO", baseline={"method": "FE"}).pooled
    assert [pooled.estimate, pooled.se] == pytest.approx(CASES["peto_zero_cells"])
    assert (pooled.k, pooled.weightless) == (4, 1)


def test_a_sparse_prevalence_takes_the_binomial_model():
    pooled = analyse("prevalence", "PLO").pooled
    assert pooled.method == "GLMM" and "4 of 10 rows had a zero cell" in pooled.reason
    (case,) = [one for one in PINNED["glmm"] if one["data"] == "prevalence"]
    assert [pooled.estimate] == pytest.approx(case["estimate"], abs=5e-4)
    assert pooled.tau2 == pytest.approx(case["values"]["tau2"], abs=5e-3)
    assert pooled.usual.estimate == pytest.approx(CASES["prevalence_usual"])


@pytest.mark.parametrize("baseline", [{}, {"method": "REML"}, {"method": "FE"}])
@pytest.mark.parametrize("mirrored", [False, True])
def test_no_proportion_leaves_0_to_1(baseline, mirrored):
    data = read("prevalence")
    data = data.assign(xi=data.ni - data.xi) if mirrored else data
    result = analyse(data, "PR", baseline=baseline, moderators={"region": {"type": "nominal"}})
    parts = [result.pooled, result.pooled.usual, *result.levels, *result.influence.rows]
    names = ("estimate", "ci_low", "ci_high", "prediction_low", "prediction_high")
    values = [
        getattr(part, name, None)
        for part in parts + result.small_study.adjustments()
        for name in names
    ]
    values = [value for value in values if value is not None]
    assert len(values) > 40 and min(values) >= 0 and max(values) <= 1
