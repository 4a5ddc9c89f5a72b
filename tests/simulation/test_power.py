import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import metagrove as mg
from metagrove.models import MetaRegression
from metagrove.models.choice import choose
from metagrove.models.departures import departures
from metagrove.models.fitter import Fitter
from metagrove.plan.population import Design
from metagrove.plan.simulation import Simulation
from metagrove.simulation import estimate_seconds, finish, run_batch, studies_needed
from metagrove.simulation.trials import _may_shift, analyse, draw_sets, routes
from metagrove.simulation.truth import truth_of
from metagrove.table import Moderator

pytestmark = pytest.mark.filterwarnings("error")
MODERATORS = {
    "blind": {"type": "binary", "effect": 0.3},
    "lab": {"type": "nominal", "levels": 3, "missing": 0.1},
    "age": {"type": "numeric", "per": "effect"},
}


def analytic_power(shift):
    return stats.norm.sf(1.959964 - shift) + stats.norm.cdf(-1.959964 - shift)


def test_gambarota_2023():
    # From metafor, by `Rscript benchmarks/power.R 20000`, with a Monte Carlo SE of 0.004.
    cell = mg.power(
        k=10, n=30, effect=0.3, tau2=0.2, method="REML", test="z", simulations=200_000, seed=1
    ).iloc[0]
    assert cell.power == pytest.approx(0.4644, abs=0.008)
    assert cell.failed == 0
    wilson = stats.binomtest(round(cell.power * 200_000), 200_000).proportion_ci(method="wilson")
    assert [cell.power_low, cell.power_high] == pytest.approx(list(wilson))


@pytest.mark.parametrize(
    ("measure", "effect", "variance"),
    [("SMD", 0.02, 2 / 2000), ("ZCOR", 0.015, 1 / 1997), ("OR", 0.04, 2 / (2000 * 0.21))],
)
def test_fixed_effect_power_is_the_analytic_one(measure, effect, variance):
    cells = mg.power(
        [5, 20], 2000, effect=[0, effect], measure=measure, method="FE", simulations=40_000
    )
    expected = analytic_power(cells.effect / np.sqrt(variance / cells.k))
    assert (abs(cells.power - expected) < 4 * cells.mc_se).all()
    assert (abs(cells.coverage - 0.95) < 4 * cells.coverage_mc_se).all()
    assert (abs(cells.bias) < 4 * cells.bias_mc_se).all()


def test_studies_needed_is_the_analytic_number():
    design = {"n": 2000, "effect": [0, 0.001, 0.028], "method": "FE", "max_k": 40}
    needed = studies_needed(**design, simulations=20_000)
    assert analytic_power(0.028 * np.sqrt(np.array([10, 11]) * 1000)).round(2).tolist() == [
        0.8,
        0.84,
    ]
    assert needed.k[2] in (10, 11)
    assert needed.k[:2].isna().all()
    assert "no true effect" in needed.message[0]
    assert "max_k" in needed.message[1]
    around = mg.power(
        [needed.k[2] - 1, needed.k[2]], **design, simulations=20_000, target_power=0.8
    )
    assert around.power[4] < 0.8 <= around.power[5] == needed.power[2]
    assert around.k_needed[5] == needed.k[2]


@pytest.mark.parametrize("coefficient", [None, "blind", "lab[L3]"])
@pytest.mark.parametrize(
    ("analysis", "route"),
    [
        ({"method": "REML"}, "own"),
        ({"method": "DL", "test": "z", "variance": "pooled"}, "pooled"),
        ({"method": "REML", "effects_per_study": {"min": 1, "max": 5}}, "own"),
        ({"method": "FE", "effects_per_study": 3}, "own"),
        ({"n": {"values": [5000, *[20] * 29]}, "tau2": 0}, "own"),
        ({"n": 6, "effect": 1.2}, "pooled"),
        ({"n": 6, "effect": 1.2, "measure": "ZCOR"}, "pooled"),
        ({"n": 6, "effect": 1.2, "effects_per_study": 2}, "pooled"),
        ({"measure": "OR", "control_risk": 0.02}, "GLMM"),
        ({"measure": "OR", "control_risk": 0.02, "effects_per_study": 2}, "GLMM"),
        ({"measure": "OR", "control_risk": 0.02, "method": "REML"}, "own"),
    ],
)
def test_simulations_fit_what_the_baseline_fits(analysis, route, coefficient):
    design = {"k": 30, "n": {"mean": 40, "sd": 15}, "tau2": 0.1, **analysis}
    settings = Simulation(moderators=MODERATORS, coefficient=coefficient, **design)
    sets = draw_sets(settings, settings.design(settings.cells()[0]), np.random.default_rng(1), 4)
    terms = [
        Moderator(f"x{j}", "numeric", np.where(sets.complete, column, np.nan))
        for j, column in enumerate(sets.x[1:])
    ]
    table, taken = replace(sets.table, moderators=tuple(terms)), set()
    for at, estimates in enumerate(zip(*analyse(settings, sets), strict=True)):
        review = table.take(np.arange(*sets.starts[at : at + 2]))
        choice = choose(review, settings.baseline, settings.variance)
        model = MetaRegression(Fitter(review, choice), settings.baseline)
        expected = model.coefficients.iloc[-1][["estimate", "se", "df"]].tolist()
        assert list(estimates) == pytest.approx(expected, rel=1e-5)
        taken.add("GLMM" if choice.of_counts else "pooled" if choice.pooled_variances else "own")
    assert route in taken


@pytest.mark.parametrize("measure", ["SMD", "ZCOR"])
@pytest.mark.parametrize("design", [{}, {"effects_per_study": 2}, {"n": {"min": 8, "max": 30}}])
def test_only_reviews_that_the_rule_leaves_alone_are_spared_it(measure, design):
    # Precise and alike, where the bound is tightest.
    grid = {"k": [3, 12], "n": [8, 25, 100], "effect": np.linspace(0, 3, 25), **design}
    settings, random, seen = Simulation(measure=measure, **grid), np.random.default_rng(1), set()
    for cell in settings.cells():
        sets = draw_sets(settings, settings.design(cell), random, 1)
        departed = departures(sets.table, sets.review, settings.baseline).pooled_variances[0]
        assert routes(settings, sets)[0][0] == departed
        seen.add((_may_shift(sets, settings.record), departed))
    assert seen >= {(False, False), (True, True)}


def test_the_defaults_keep_sparse_odds_ratios_at_their_level():
    design = {"measure": "OR", "control_risk": 0.004, "ratio": 3, "simulations": 400}
    usual = {"method": "REML", "test": "knha", "double_zero": "corrected"}
    assert mg.power(30, 80, **design).power[0] < 0.07
    assert mg.power(30, 80, **design, **usual).power[0] > 0.25


def test_robust_tests_hold_their_level_with_dependent_effects():
    cells = mg.power(
        20, 50, tau2=0.05, tau2_within=0.02, effects_per_study={"min": 1, "max": 7},
        moderators=MODERATORS, coefficient="blind", strength=[0, 1], simulations=1000,
    )  # fmt: skip
    assert cells.truth.tolist() == [0, 0.3]
    assert cells.power[0] == pytest.approx(0.05, abs=0.02)
    assert cells.power[1] > 0.3
    assert cells.coverage.tolist() == pytest.approx([0.95, 0.95], abs=0.02)


@pytest.mark.parametrize("outcomes", [1, 2])
def test_failed_fits_are_counted_and_never_reject(outcomes):
    rare = {"a": {"type": "binary", "shares": [9, 1], "effect": 10}}
    cell = mg.power(
        5,
        200,
        moderators=rare,
        coefficient="a",
        test="z",
        effects_per_study=outcomes,
        simulations=1500,
    ).iloc[0]
    assert cell.failed / 1500 == pytest.approx(0.9**5, abs=0.04)
    assert cell.power == pytest.approx(1 - cell.failed / 1500)


def test_sets_without_rows_fail():
    lost = {"a": {"type": "numeric", "missing": 0.99}}
    for outcomes in (1, 2):
        cell = mg.power(
            3, 20, moderators=lost, coefficient="a", effects_per_study=outcomes, simulations=50
        )
        assert (cell.failed[0], cell.power[0]) == (50, 0)
        assert np.isnan(cell.bias[0])


def test_the_truth_is_that_of_a_huge_sample():
    design = {
        "k": 200_000, "n": 10, "effect": 0.1, "strength": 2,
        "moderators": {
            "a": {"type": "binary", "shares": [1, 2]},
            "b": {"type": "nominal", "effect": [0, 0.1, -0.2]},
            "x": {"type": "numeric", "effect": 0.1},
            "u": {"type": "numeric", "distribution": "uniform"},
            "idle": "binary",
        },
        "subgroups": [
            {"when": {"a": 1, "x": {"min": 0.3}, "idle": [0, 1]}, "effect": 0.5},
            {"when": {"b": ["L1", "L2"], "u": {"max": 0.4}}, "effect": -0.2},
        ],
    }  # fmt: skip
    truth, data = truth_of(Design(**design)), mg.simulate_studies(**design, seed=1)
    assert truth.moderators == {"a", "b", "x", "u"}
    assert truth.pooled == pytest.approx(data.true_mean.mean(), abs=0.004)
    exact = data.assign(yi=data.true_mean, vi=1.0)
    fitted = mg.meta_regression(exact, list(design["moderators"]), method="FE").coefficients
    assert truth.coefficients == pytest.approx(fitted.estimate[1:].to_dict(), abs=0.008)


def test_results_depend_on_no_batching_threads_or_other_cells():
    settings = Simulation(k=[8, 40], n=[20, {"mean": 50, "sd": 9}], effect=0.3, simulations=4000)
    whole = finish(settings, 7, [run_batch(settings, 7, 0, 1, 1)])
    for batches in (3, 40):
        parts = [
            json.loads(json.dumps(run_batch(settings, 7, at, batches, 2))) for at in range(batches)
        ]
        assert finish(settings, 7, parts[::-1]) == whole
    assert json.loads(json.dumps(whole, allow_nan=False))["varied"] == ["k", "n"]
    alone = mg.power(40, 20, effect=0.3, simulations=4000, seed=7)
    assert alone.bias[0] == whole["cells"][1]["bias"]
    assert "4,000 meta-analyses of 8 or 40 studies" in whole["description"]
    assert estimate_seconds(settings) > 0


def test_memory_does_not_grow_with_the_simulations():
    peaks = []
    for simulations in (1, 20_000, 400_000):
        tracemalloc.start()
        mg.power(10, 30, simulations=simulations, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


def test_tree_power():
    cells = mg.power(
        80, 80, tau2=0.025, strength=[0, 1], simulations=60,
        moderators={"a": "binary", "b": "binary", "c": "nominal", "x": "numeric"},
        subgroups=[{"when": {"a": 1, "b": 1}, "effect": 0.6}],
        tree={"replicates": 5, "permutations": 99},
    )  # fmt: skip
    null, real = cells.iloc[0], cells.iloc[1]
    assert null.power == null.false_claim <= 0.1
    assert null.recovered == null.found == 0
    assert real.power >= real.found >= real.recovered >= 0.8
    assert real.leaves == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"k": 1}, "at least 2 studies"),
        ({"k": []}, "k"),
        ({"n": [30, 1]}, "at least 2 participants"),
        ({"tau2": [0.1, -0.1]}, "tau2"),
        ({"simulations": 0}, "simulations"),
        ({"method": "GLMM"}, "pools counts"),
        ({"tree": {}}, "needs moderators"),
        ({"effects_per_study": 2, "method": "DL"}, "one effect per study"),
        ({"moderators": MODERATORS, "coefficient": "lab"}, r"lab\[L2\]"),
        ({"moderators": MODERATORS, "coefficient": "age", "k": 5}, "k of 6 or more"),
    ],
)
def test_impossible_designs(settings, words):
    with pytest.raises(mg.InputError, match=words):
        mg.power(**{"k": 10, "n": 30, **settings})
