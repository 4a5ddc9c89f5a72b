"""Simulated studies against their participants, and against what was asked for."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import metagrove as mg
from metagrove.plan.population import Design
from metagrove.simulation import coding_sheet, simulate_participants
from metagrove.simulation.draws import draw_studies
from metagrove.simulation.summaries import observed_table

ROLES = {
    "SMD": ["m1i", "sd1i", "n1i", "m2i", "sd2i", "n2i"],
    "OR": ["ai", "bi", "ci", "di"],
    "ZCOR": ["ri", "ni"],
}


def effects_of(sheet, measure):
    corrected = {"to": "only0"} if measure == "OR" else {}  # double zeros get a number too
    return mg.effect_sizes(sheet, measure, **corrected, **{role: role for role in ROLES[measure]})


def summarise(people, measure, k, outcomes):
    y = people.y.to_numpy().reshape(k, -1, outcomes)
    if measure == "ZCOR":
        x = people.x.to_numpy().reshape(y.shape)
        columns = (stats.zscore(x, axis=1) * stats.zscore(y, axis=1)).mean(axis=1), y.shape[1]
    else:
        treated = (people.group == "treatment").to_numpy().reshape(y.shape)[0, :, 0]
        columns = []
        for group in (y[:, treated], y[:, ~treated]):
            if measure == "SMD":
                columns += [group.mean(axis=1), group.std(axis=1, ddof=1), group.shape[1]]
            else:
                columns += [group.sum(axis=1), (1 - group).sum(axis=1)]
    flat = (np.broadcast_to(column, (k, outcomes)).ravel() for column in columns)
    return effects_of(pd.DataFrame(dict(zip(ROLES[measure], flat, strict=True))), measure)


@pytest.mark.parametrize("outcomes", [1, 3])
@pytest.mark.parametrize("measure", ROLES)
def test_summaries_are_distributed_as_from_participants(measure, outcomes):
    # Tiny groups and a large effect, where any approximation would show.
    k, design = 8000, {"n": 5, "effect": 1.2, "tau2": 0.05, "measure": measure, "rho": 0.7}
    design |= {"effects_per_study": outcomes, "tau2_within": 0.05}
    design |= {} if measure == "ZCOR" else {"n2": 3}
    slow = summarise(simulate_participants(k=k, seed=1, **design), measure, k, outcomes).yi
    random, checked = np.random.default_rng(3), Design(k=k, **design)
    for quick in (
        effects_of(coding_sheet(mg.simulate_studies(k=k, seed=2, **design)), measure).yi,
        observed_table(checked, draw_studies(checked, random), random).y,
    ):
        first, second = (np.round(np.reshape(np.array(y), (k, outcomes)), 9) for y in (slow, quick))
        assert stats.ks_2samp(first[:, 0], second[:, 0]).pvalue > 0.001
        spreads = (np.ptp(y, axis=1).round(6) for y in (first, second))
        assert stats.ks_2samp(*spreads).pvalue > 0.001


def test_g_is_unbiased_and_varies_by_tau2():
    data = mg.simulate_studies(k=100_000, n=10, effect=0.8, tau2=0.2, seed=1)
    assert data.yi.mean() == pytest.approx(0.8, abs=0.008)
    assert data.true_effect.var() == pytest.approx(0.2, abs=0.004)


@pytest.mark.parametrize("measure", ROLES)
def test_a_coding_sheet_gives_the_same_effects(measure, tmp_path):
    data = mg.simulate_studies(30, 12, measure=measure, moderators={"lab": "nominal"}, seed=1)
    coding_sheet(data).to_csv(tmp_path / "sheet.csv", index=False)
    sheet = mg.read_sheet(tmp_path / "sheet.csv")
    assert sorted(sheet.columns) == sorted(["study", "lab", *ROLES[measure]])
    again = effects_of(sheet, measure)
    assert again[["yi", "vi"]].to_numpy() == pytest.approx(data[["yi", "vi"]].to_numpy())


@pytest.mark.parametrize("risk", [0.02, 0.98])
def test_trials_that_say_nothing_have_no_odds_ratio(risk):
    data = mg.simulate_studies(30, 20, measure="OR", control_risk=risk, ratio=3, seed=1)
    assert 0 < data.yi.isna().sum() == ((data.ai + data.ci) % 80 == 0).sum() < 30
    effect = {"measure": "OR", **{role: role for role in ROLES["OR"]}}
    pd.testing.assert_frame_equal(
        data[["yi", "vi"]], mg.effect_sizes(coding_sheet(data), **effect)[["yi", "vi"]]
    )
    pooled = mg.analyse(coding_sheet(data), study="study", effect=effect, trees={}).pooled
    assert (pooled.method, pooled.weightless) == ("GLMM", data.yi.isna().sum())


def test_the_declared_model_holds_in_every_row():
    data = mg.simulate_studies(
        k=2000,
        n=40,
        effect=0.1,
        effects_per_study={"min": 1, "max": 7},
        moderators={
            "blind": {"type": "binary", "shares": [3, 1]},
            "dose": {"type": "ordinal", "levels": ["low", "high"], "effect": [0, 0.2]},
            "age": {"type": "numeric", "effect": 0.05, "per": "effect"},
            "lab": {"type": "nominal", "levels": 12, "missing": 0.2},
        },
        subgroups=[{"when": {"blind": 1, "age": {"min": 0.5}}, "effect": 0.6, "tau2": 0.3}],
        seed=1,
    )
    inside = (data.blind == 1) & (data.age >= 0.5)
    expected = np.where(inside, 0.6, 0.1) + 0.2 * (data.dose == "high") + 0.05 * data.age
    assert data.true_mean.to_numpy() == pytest.approx(expected)
    assert ((data.true_effect != data.true_mean) == inside).all()
    studies = data.groupby("study")
    assert set(studies.size()) == set(range(1, 8))
    assert studies.blind.nunique().max() == 1
    assert studies.blind.first().mean() == pytest.approx(0.25, abs=0.03)
    assert studies.lab.first().isna().mean() == pytest.approx(0.2, abs=0.03)
    assert data.dose.cat.ordered
    assert data.lab.nunique() == 12


@pytest.mark.parametrize(
    ("n", "sd"),
    [
        ({"mean": 80, "sd": 20}, 20),
        ({"distribution": "lognormal", "mean": 80, "sd": 40}, 40),
        ({"distribution": "poisson", "mean": 80}, 80**0.5),
        ({"min": 60, "max": 100}, 140**0.5),
    ],
)
def test_drawn_sizes(n, sd):
    data = mg.simulate_studies(20_000, n, ratio=2, seed=1)
    assert [data.n1.mean(), data.n1.std()] == pytest.approx([80, sd], rel=0.03)
    assert (data.n2 == 2 * data.n1).all()


def test_listed_sizes_and_seeds():
    data = mg.simulate_studies(3, np.array([10, 20, 30]), n2=[5, 6, 7], seed=4)
    assert data[["n1", "n2"]].to_numpy().tolist() == [[10, 5], [20, 6], [30, 7]]
    assert data.equals(mg.simulate_studies(3, [10, 20, 30], n2=[5, 6, 7], seed=4))
    assert not mg.simulate_studies(3, 10).equals(mg.simulate_studies(3, 10))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"tau2": -0.1}, "tau2"),
        ({"n": 1}, "at least 2 participants"),
        ({"n": 3, "measure": "ZCOR"}, "at least 4 participants"),
        ({"n": [10, 20]}, "2 sizes for 5 studies"),
        ({"n": {"mean": 50}}, "mean and sd"),
        ({"efect": 0.3}, "Did you mean 'effect'"),
        ({"seed": -1}, "seed"),
        ({"moderators": {"yi": "binary"}}, "rename"),
        ({"moderators": {"a": {"type": "nominal", "effect": 0.3}}}, "each level"),
        ({"subgroups": [{"when": {"a": 1}, "effect": 1}]}, "not a moderator"),
        ({"moderators": {"a": "binary"}, "subgroups": [{"when": {"a": 2}, "effect": 1}]}, "0, 1"),
        ({"moderators": {"a": "binary"}, "subgroups": [{"when": {"a": 1}}]}, "effect or a tau2"),
    ],
)
def test_impossible_designs(settings, words):
    with pytest.raises(mg.InputError, match=words):
        mg.simulate_studies(**{"k": 5, "n": 20, **settings})
