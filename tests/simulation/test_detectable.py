import json

import numpy as np
import pytest

import metagrove as mg
from metagrove import simulation
from metagrove.plan.simulation import DetectableSettings
from metagrove.plan.tree import TreeSettings
from metagrove.simulation.detectable import Thresholds
from metagrove.simulation.planting import Planter
from metagrove.table import effect_table
from metagrove.trees import tree_job

pytestmark = pytest.mark.filterwarnings("error")
NAMES = ["a", "b", "c"]
QUICK = TreeSettings(replicates=5, permutations=99)
FEW = DetectableSettings(simulations=10)


def review(k, **settings):
    moderators = dict.fromkeys(NAMES, "binary")
    return mg.simulate_studies(k, 60, tau2=0.03, moderators=moderators, seed=1, **settings)


def table_of(data):
    return effect_table(data, NAMES, "yi", "vi", "study", "lab" if "lab" in data else None)


def detectable_effect(data, *arguments):
    found = simulation.detectable_effect(table_of(data), *arguments)
    return found and found.to_dict()


@pytest.mark.parametrize(
    ("search", "outcomes"),
    [({"replicates": 11}, 1), ({"model": "fixed", "replicates": 11}, 2), ({"search": "rules"}, 2)],
)
def test_the_reported_effect_has_about_the_stated_power(search, outcomes):
    data = review(60, effects_per_study=outcomes)
    tree = TreeSettings(**search, permutations=199)
    result = detectable_effect(data, tree, DetectableSettings(), 1, 1)
    main, interaction = result["planted"]
    assert main["low"] < main["effect"] < main["high"]
    assert main["effect"] < interaction["effect"]
    assert f"{main['effect']:.2g}" in result["summary"]
    # The full procedure, on reviews that the module had no hand in.
    random, hits = np.random.default_rng(2), []
    model = mg.meta_regression(data, study="study")
    between = model.tau2_between if outcomes > 1 else model.tau2
    for at in range(150):
        shared, common = random.normal(size=(2, 60)).repeat(outcomes, axis=1)
        own, error = random.normal(size=(2, len(data)))
        y = np.sqrt(between) * shared + np.sqrt(model.tau2 - between) * own
        y += np.sqrt(data.vi / 2) * (common + error) + main["effect"] * data[NAMES[at % 3]]
        hits.append(tree_job(table_of(data.assign(yi=y)), tree).verdict().supported)
    assert np.mean(hits) == pytest.approx(0.8, abs=0.12)


@pytest.mark.parametrize("tree", [QUICK, TreeSettings(search="rules", permutations=39)])
def test_sorting_and_threads_change_nothing(tree):
    data = review(40, effects_per_study={"min": 1, "max": 3})
    data["lab"] = data["study"].factorize()[0] // 2
    result = detectable_effect(data, tree, FEW, 3, 1)
    assert detectable_effect(data.sample(frac=1, random_state=1), tree, FEW, 3, 2) == result
    assert json.loads(json.dumps(result, allow_nan=False))["simulations"] == 10


def test_thresholds_are_the_order_statistics():
    true = np.random.default_rng(1).integers(100, 130, 50)
    true[:3] = 10_000
    trials = []
    search = Thresholds(lambda at, step: trials.append((at, step)) or step >= true[at], 50, 1)
    assert [search.step(rank, 50, 110) for rank in (34, 40, 46)] == np.sort(true)[
        [33, 39, 45]
    ].tolist()
    assert len(set(trials)) == len(trials) < 200
    assert search.step(48, 50, 110) > 300


def test_noise_has_the_fitted_covariance():
    data = review(30, effects_per_study=2, tau2_within=0.05)
    planter = Planter(effect_table(data, NAMES, "yi", "vi", "study"), 0.5, 6)
    random, fit, v = np.random.default_rng(1), planter.fit, data.vi.to_numpy()
    found = np.cov([planter.noise(random)[:3] for _ in range(10_000)], rowvar=False)
    expected = [v[0] + fit.tau2, fit.between + 0.5 * np.sqrt(v[0] * v[1]), 0]
    assert found[0] == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("k", [1, 2, 8])
def test_too_few_studies_get_a_message(k):
    result = detectable_effect(review(k), QUICK, DetectableSettings(), 1, 1)
    assert result["planted"] == []
    assert "No moderator divides" in result["summary"]


def test_one_moderator_has_no_interaction():
    data = review(40).assign(b=np.nan, c="same")
    result = detectable_effect(data, QUICK, FEW, 1, 1)
    assert [row["kind"] for row in result["planted"]] == ["main effect"]


def test_the_budget_is_bounded_and_can_be_turned_off():
    data, off = review(3000).assign(c=np.arange(3000.0)), DetectableSettings(simulations=0)
    assert detectable_effect(data, QUICK, off, 1, 1) is None
    assert simulation.detectable_seconds(table_of(data), TreeSettings(), DetectableSettings()) < 2
    slow = TreeSettings(
        lookahead=True, replicates=1, permutations=19, adjust=False, resamples=0, leave_out=0
    )
    assert "not simulated" in detectable_effect(data, slow, DetectableSettings(), 1, 1)["summary"]
