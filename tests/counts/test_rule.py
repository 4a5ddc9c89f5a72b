"""Which way the default rule goes, and the designs that the models of counts must honour."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from count_helpers import CASES, PINNED, analyse, count_table, read, table_of

import metagrove as mg
from metagrove.measures import MEASURES
from metagrove.models import pool
from metagrove.models.choice import choose
from metagrove.models.departures import departures
from metagrove.models.small_samples import steadied_table
from metagrove.plan.baseline import BaselineSettings
from metagrove.plan.pooling_rule import rule_words
from metagrove.table import EffectTable

RULE = BaselineSettings()


def test_ample_counts_keep_the_usual_analysis():
    pooled = analyse("bcg", "RR").pooled
    assert (pooled.method, pooled.usual) == ("REML", None)
    assert pooled.estimate == pytest.approx(CASES["bcg"])  # Viechtbauer (2010) prints -0.7145
    assert pooled.reason.startswith("The usual analysis was kept")


def test_sparse_counts_carry_the_usual_result_beside_ours():
    pooled = analyse("rosiglitazone", "OR").pooled
    assert (pooled.method, pooled.k, pooled.weightless) == ("GLMM", 38, 10)
    (case,) = [one for one in PINNED["glmm"] if one["data"] == "rosiglitazone"]
    assert [pooled.estimate] == pytest.approx(case["estimate"], abs=1e-3)
    named = analyse("rosiglitazone", "OR", baseline={"method": "REML"}).pooled
    assert pooled.usual.estimate == named.estimate and named.reason is None


def test_many_smallish_counts_are_sparse_without_a_zero():
    few, many = (count_table("PLO", np.resize([18, 20, 22], k), 1000) for k in (3, 60))
    assert not choose(few, RULE).departed
    assert choose(many, RULE).of_counts and "shift" in choose(many, RULE).reason


def test_a_risk_ratio_of_common_events_is_not_taken_for_a_rate():
    table = count_table("RR", [8, 5, 4, 6], 8, [5, 3, 0, 4], 8)
    assert choose(table, RULE).pooled_variances
    assert choose(table, RULE, "own").of_counts


def test_stacked_reviews_are_judged_as_one_by_one():
    rng = np.random.default_rng(2)
    risk = np.repeat(np.geomspace(0.01, 0.6, 12), 20)
    counts = rng.binomial(150, risk), 150, rng.binomial(50, risk), 50
    group = np.arange(240) // 20
    for measure in ("RR", "RD", "PETO"):
        table = count_table(measure, *counts)
        found = departures(table, group, RULE)
        alone = [choose(table.take(np.flatnonzero(group == at)), RULE) for at in range(12)]
        assert found.counts_model.tolist() == [choice.of_counts for choice in alone]
        assert found.pooled_variances.tolist() == [choice.pooled_variances for choice in alone]


@pytest.mark.parametrize("measure", ["OR", "RR", "PETO", "RD", "PLO", "PR", "PFT"])
def test_the_expected_shift_is_the_one_that_happens(measure):
    rng, (reviews, k) = np.random.default_rng(4), (1000, 30)
    p1, p2 = 0.1, 0.16
    counts = rng.binomial(300, p1, reviews * k), 300, rng.binomial(100, p2, reviews * k), 100
    table = count_table(measure, *counts[: 2 * MEASURES[measure].groups])
    true = MEASURES[measure].from_counts(*np.array([[p1], [1], [p2], [1]]) * 1e9)[0][0]
    if measure in ("PETO", "PFT"):
        odds = np.log(p1 / (1 - p1) * (1 - p2) / p2)
        true = odds if measure == "PETO" else MEASURES["PFT"].sized(300).scale.forward(p1)
    weights = 1 / table.v.reshape(reviews, k)
    errors = (weights * (table.y.reshape(reviews, k) - true)).sum(1) / np.sqrt(weights.sum(1))
    expected = departures(table, np.arange(reviews * k) // k, RULE).shift
    assert expected.mean() == pytest.approx(errors.mean(), abs=0.12)


@pytest.mark.parametrize("measure", ["COR", "ZCOR"])
def test_correlations_of_eight_lose_their_bias(measure):
    rng, k = np.random.default_rng(1), 20_000
    first, noise = rng.normal(size=(2, k, 8))
    pairs = np.array([first, 0.5 * first + np.sqrt(0.75) * noise])
    pairs -= pairs.mean(axis=2, keepdims=True)
    r = pairs.prod(axis=0).sum(axis=1) / np.sqrt((pairs**2).sum(axis=2).prod(axis=0))
    y, v = MEASURES[measure].formulas["r"].effect(r, 8.0)
    sizes = np.full(k, 8.0), np.full(k, np.nan)
    table = EffectTable(y, v, np.arange(k), range(k), (), None, measure, *sizes)
    true = MEASURES[measure].scale.forward(0.5)
    assert abs(y.mean() - true) > 0.025
    assert steadied_table(table).y.mean() == pytest.approx(true, abs=0.008)
    assert choose(table, RULE).departed and not choose(table, RULE, "own").departed


@pytest.mark.parametrize("method", ["MH", "GLMM"])
def test_a_reversed_row_is_the_same_table_the_other_way_round(method):
    data = read("catheters")
    back = data.index % 3 == 0
    mixed = data.assign(way=np.where(back, -1, 1))
    mixed.loc[back, ["ai", "n1i", "ci", "n2i"]] = data.loc[back, ["ci", "n2i", "ai", "n1i"]].values
    plain = analyse(data, "OR", baseline={"method": method}).pooled
    flipped = analyse(mixed, "OR", {"flip": "way"}, baseline={"method": method}).pooled
    assert [flipped.estimate, flipped.se] == pytest.approx([plain.estimate, plain.se])


@pytest.mark.parametrize("method", ["MH", "GLMM"])
def test_a_shared_control_is_counted_once(method):
    """Two equal arms against one control say what the arms combined say, here without an effect."""
    one = pd.DataFrame({"s": list("ABCD"), "ai": [8, 4, 14, 12], "n1i": 200, "ci": [4, 3, 7, 5]})
    one = one.assign(n2i=100, control="c")
    arms = pd.concat([one.assign(ai=one.ai // 2, n1i=100)] * 2)
    baseline = {"method": method}
    whole = analyse(one, "RR", baseline=baseline).pooled
    shared = analyse(arms, "RR", {"shared_control": "control"}, baseline=baseline).pooled
    assert [shared.estimate, whole.estimate] == pytest.approx([0, 0], abs=1e-9)
    assert shared.se_model == pytest.approx(whole.se_model)


@pytest.mark.parametrize("method", ["MH", "GLMM"])
def test_arms_without_events_keep_their_part_of_the_control(method):
    """Three arms and a control of one size, and each has had an event equally often."""
    events = np.tile(np.eye(4), (3, 1))
    study = np.arange(12).repeat(3)
    table = count_table("OR", events[:, :3].ravel(), 50, events[study, 3], 50, study=study)
    found = pool(replace(table, control=study), BaselineSettings(method=method))
    assert found.k == 18 and found.estimate == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("method", ["MH", "GLMM"])
def test_copies_of_an_outcome_add_nothing(method):
    table = table_of("catheters", "OR")
    twice = table.take(np.arange(len(table.y)).repeat(2))
    settings = BaselineSettings(method=method, rho=0.999)
    single, double = pool(table, settings), pool(twice, settings)
    assert double.test == "CR2"
    assert [double.estimate, double.se_model] == pytest.approx(
        [single.estimate, single.se_model], rel=2e-3
    )


def test_rows_without_counts_enter_the_glmm_as_normal():
    table = table_of("bcg", "OR")
    events = np.full(len(table.y), np.nan)
    table = replace(table, counts=replace(table.counts, events1=events))
    glmm, normal = (pool(table, BaselineSettings(method=m, test="z")) for m in ("GLMM", "ML"))
    assert [glmm.estimate, glmm.tau2] == pytest.approx([normal.estimate, normal.tau2], rel=1e-6)
    assert "MH needs the counts of every row" in pool(table, BaselineSettings(method="MH")).message


def test_a_method_for_counts_refuses_other_measures():
    with pytest.raises(mg.InputError, match="GLMM pools the counts of OR, RR"):
        analyse("bcg", "RD", baseline={"method": "GLMM"})


def test_moderators_levels_and_influence_work_on_sparse_counts():
    data = read("catheters").assign(era=lambda d: np.where(d.year < 2002, "early", "late"))
    result = analyse(data, "OR", moderators={"year": "numeric", "era": "nominal"})
    assert result.regression.method == "GLMM" and 0 < result.regression.qm_p < 1
    assert [level.estimate < 0 for level in result.levels] == [True, True]
    left_out = {row.study: row.estimate for row in result.influence.rows}
    assert left_out["3"] == pytest.approx(analyse(data[data.study != 3], "OR").pooled.estimate)
    by_level = analyse(data, "OR", moderators={"era": "nominal"}, baseline={"method": "MH"}).levels
    early = analyse(data[data.era == "early"], "OR", baseline={"method": "MH"}).pooled
    assert by_level[0].estimate == pytest.approx(early.estimate)


def test_levels_of_a_double_arcsine_are_their_own_proportions():
    events = np.array([0, 1, 1, 0, 2, 1, 0, 1, 0, 2] * 4 + [6, 5, 7, 6])
    table = count_table("PFT", events, 50)
    choice = choose(table, RULE)
    rows = choice.rows()
    model = choice.fit(rows, np.array([np.ones(44), rows.index >= 40]))
    assert choice.departed
    assert choice.measure.scale.back(np.cumsum(model.estimate)) == pytest.approx([0.016, 0.12])


def test_some_rows_of_a_double_arcsine_keep_the_reviews_scale():
    table = count_table("PFT", np.resize([0, 1, 0, 0, 2], 40), np.repeat([40, 400], 20))
    choice = choose(table, RULE)
    rows = choice.rows()
    large = choice.fit(rows.where(rows.index >= 20))
    assert choice.measure.scale.back(large.estimate[0]) == pytest.approx(12 / 8000)


def test_real_differences_in_precision_survive_in_a_ratio_of_means():
    rng, k = np.random.default_rng(1), 400
    n1, n2 = np.full(k, 30.0), np.full(k, 10.0)
    noise = rng.chisquare(15, k) / 15 * (1 / n1 + 1 / n2)
    for spread, low, high in [(0, 0, 1e-9), (1.1, 2.0, 2.3)]:
        v = noise * np.exp(2 * spread * rng.normal(size=k)) / 25
        table = EffectTable(np.zeros(k), v, np.arange(k), range(k), (), None, "ROM", n1, n2)
        assert low <= np.log(steadied_table(table).v).std() <= high


def test_splitting_a_control_group_invents_no_bias():
    rng, k = np.random.default_rng(1), 600
    data = pd.DataFrame({"s": np.arange(k) // 6, "m1": rng.normal(10, 0.5, k), "c": "c"})
    data = data.assign(m2=rng.normal(10, 0.5, k // 6).repeat(6), sd=2.0, n=12)
    effect = {"m1i": "m1", "m2i": "m2", "sd1i": "sd", "sd2i": "sd", "n1i": "n", "n2i": "n"}
    effect |= {"shared_control": "c", "split_control": True}
    assert analyse(data, "ROM", effect).pooled.usual is None


def test_a_wild_effect_keeps_its_own_variance():
    rng, n = np.random.default_rng(1), np.full(200, 8.0)
    g = np.append(rng.normal(-0.8, 0.6, 199), -54.6)
    v = MEASURES["SMD"].variance_at(g, n, n)
    table = EffectTable(g, v, np.arange(200), range(200), (), None, "SMD", n, n)
    found, without = pool(table, RULE), pool(table.take(np.arange(199)), RULE)
    assert found.pooled_variances
    assert [found.estimate, found.se] == pytest.approx([without.estimate, without.se], abs=0.01)


def test_many_events_in_one_arm_alone_are_a_finding():
    n = [100, 200, 150, 300]
    found = pool(count_table("RR", 0, n, [8, 12, 9, 20], n), RULE)
    assert found.p < 0.002 and found.test == "z" and found.i2 is None


def test_a_group_without_events_gets_its_exact_limit():
    found = pool(count_table("PLO", 0, [100, 150, 200]), RULE)
    assert (
        found.estimate is None and "0 of 450; the exact 95% upper limit is 0.82%" in found.message
    )


def test_every_measure_has_words_for_the_protocol():
    words = {name: rule_words(measure) for name, measure in MEASURES.items()}
    assert "hypergeometric-normal" in words["OR"] and "a cell is zero" not in words["PETO"]
    assert "pooled effect" in words["SMD"] and "unless" not in words["MD"]
