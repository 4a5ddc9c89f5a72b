"""Tests that rest on few studies keep their level."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metagrove as mg
from metagrove.models import robust
from metagrove.models.fit import Fit, prepare_robust
from metagrove.models.rows import Rows
from metagrove.plan.baseline import BaselineSettings

pytestmark = pytest.mark.filterwarnings("error")
FOLDER = Path(__file__).parents[1] / "data/baseline"
CASES = json.loads((FOLDER / "cases.json").read_text())


def three_trials(**settings):
    effect = {"measure": "RR", **{role: role for role in ("ai", "n1i", "ci", "n2i")}}
    plan = {"study": "Study", "effect": effect, "baseline": settings, "trees": {}}
    return mg.analyse(FOLDER / "three_trials.csv", **plan).pooled


def limits(estimate):
    return pytest.approx([estimate.ci_low, estimate.ci_high], rel=1e-6)


def test_three_trials_that_agree_by_chance():
    pooled = three_trials()
    assert limits(pooled.common) == CASES["three_trials"]["common"]
    assert pooled.ci_low < pooled.common.ci_low < pooled.common.ci_high < pooled.ci_high
    assert limits(three_trials(method="REML", test="knha")) == CASES["three_trials"]["knha"]


@pytest.mark.parametrize(("studies", "shown"), [(1, False), (2, True), (4, True), (5, False)])
def test_the_common_effect_stands_beside_few_studies(studies, shown):
    data = pd.read_csv(FOLDER / "lone_study_level.csv")[: 2 * studies]
    effect = {"measure": "GEN", "yi": "yi", "vi": "vi"}
    assert (mg.analyse(data, study="s", effect=effect, trees={}).pooled.common is not None) == shown


@pytest.mark.parametrize("studies", [3, 8])
def test_a_robust_pooled_interval_is_never_narrower_than_zs(studies):
    study = np.repeat(np.arange(studies), 2)
    data = pd.DataFrame({"yi": 0.1 + study / 1000, "vi": 0.04, "study": study})
    guarded, z = (mg.meta_regression(data, study="study", test=t).coefficients for t in (None, "z"))
    assert guarded.ci_low.iloc[0] == pytest.approx(z.ci_low.iloc[0])
    assert guarded.p.iloc[0] > 0.05


@pytest.mark.parametrize("reference", ["a", "b"])
def test_a_level_that_one_study_holds(reference):
    data = pd.read_csv(FOLDER / "lone_study_level.csv")
    model = mg.meta_regression(data, "g", study="s", reference={"g": reference})
    contrast, level = model.coefficients.iloc[1], model.levels.iloc[1]
    assert contrast.se >= contrast.se_model == pytest.approx(CASES["lone_level"]["se_model"], 1e-5)
    assert model.qm_p == model.tests.alone_p["g"] == pytest.approx(contrast.p)
    assert level.se == pytest.approx(np.sqrt(0.08 + model.tau2))
    plain = mg.meta_regression(data, "g", study="s", reference={"g": reference}, robust="plain")
    assert plain.coefficients.se.iloc[1] == pytest.approx(CASES["lone_level"]["se"], 1e-5)


@pytest.mark.parametrize("dense_rows", [60, 200])
def test_only_the_lone_contrast_departs_from_cr2(dense_rows, monkeypatch):
    monkeypatch.setattr(robust, "DENSE_ROWS", dense_rows)
    data = pd.read_csv(FOLDER / "nested.csv")
    guarded, plain = (
        mg.meta_regression(data, ["dose", "site"], study="study", robust=way).coefficients
        for way in ("guarded", "plain")
    )
    pd.testing.assert_frame_equal(guarded[:-1], plain[:-1])
    # CR2 takes its variance from the scatter of the lone study's 110 rows, which is unrelated.
    lone = guarded.loc["site[c]"]
    assert lone.se_model <= lone.se < 1.1 * lone.se_model
    assert plain.df["site[c]"] < 2 < 15 < lone.df


def test_joint_tests_with_few_degrees_of_freedom_say_so():
    data = pd.read_csv(FOLDER / "nested.csv").query("study < 9")
    model = mg.meta_regression(data.assign(g=(data.study % 3).astype(str)), "g", study="study")
    assert model.qm_df2 < 4
    for message in (model.message, model.tests.message["g"], model.level_tests.message["g"]):
        assert "has under 4 degrees of freedom" in message


def rejections(settings, per_study, size, tau2, clusters):
    """Percentages for a lone level's contrast and mean, and the joint test, under a true null."""
    random, fits = np.random.default_rng(1), []
    study = np.repeat(np.arange(24), per_study)
    unit = study // 2 if clusters else study
    x = np.array([unit >= 0, unit > unit.max() / 2, unit == 0], float)
    for _ in range(500):
        v = (0.05 * random.lognormal(0, 0.5, 24))[study] * np.where(unit == 0, size, 1)
        errors = (random.normal(size=24)[study] + random.normal(size=len(v))) * np.sqrt(v / 2)
        y = random.normal(0, np.sqrt(tau2), 24)[unit] + errors
        fits.append(Fit(Rows(y, v, study, study, unit if clusters else None), x, settings))
    prepare_robust(fits)
    contrasts = np.array([[0, 0, 1.0], [1, 0, 1]])
    p = [[*fit.coefficients(contrasts)["p"], fit.joint_test(np.eye(3)[1:]).p] for fit in fits]
    return 100 * (np.array(p) < 0.05).mean(axis=0)


@pytest.mark.parametrize(
    ("method", "design", "before"),
    [
        pytest.param("REML", (3, 1, 0.05, False), 40, id="several effects"),
        pytest.param("FE", (3, 1, 0.05, False), 40, id="fixed effect"),
        pytest.param("REML", (1, 1, 0.05, True), 20, id="clusters"),
        pytest.param("REML", (1, 0.03, 0.01, False), 10, id="one large trial"),
    ],
)
def test_lone_levels_keep_their_size(method, design, before):
    assert rejections(BaselineSettings(method=method), *design).max() <= 7
    assert rejections(BaselineSettings(method=method, robust="plain"), *design).max() > before


def test_a_difference_is_no_surer_than_the_large_trials_in_it():
    # Two large trials agree, so tau2 is 0, and the small ones cannot show otherwise.
    large = np.arange(24) < 2
    data = pd.DataFrame({"yi": 0.2 * large, "vi": np.where(large, 0.0025, 0.05), "large": large})
    model = mg.meta_regression(data, "large")
    small, alone = model.levels.ci_high - model.levels.estimate
    difference = model.coefficients.iloc[1]
    assert difference.ci_high - difference.estimate == pytest.approx(
        np.hypot(small, alone), rel=0.05
    )
    assert alone > 2 * 1.96 * np.sqrt(0.0025 / 2)
