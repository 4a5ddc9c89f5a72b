"""Small-study effects: metafor's values from pin_bias.R and the baseline's pin.R, and behaviour."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from count_helpers import DATA, analyse, count_table
from scipy import optimize, stats

from metagrove.models.bias import small_study
from metagrove.models.bias.selection import fit_selection
from metagrove.models.choice import choose
from metagrove.models.rows import Rows
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import review_table

ROOT = Path(__file__).parents[2]
PINNED = json.loads((DATA / "pinned_bias.json").read_text())
BASELINE = json.loads((ROOT / "tests/data/baseline/pinned.json").read_text())


def examined(data, measure="GEN", **settings):
    if isinstance(data, pd.DataFrame):
        rows = np.arange(len(data))
        known = {"row": rows, "study": rows, "n1": np.nan, "n2": np.nan}
        data = review_table(pd.DataFrame(known | dict(data.items())), [], measure)
    choice = choose(data, BaselineSettings(**settings))
    return small_study(choice, choice.fit(choice.rows()))


def independent(path):
    return pd.read_csv(ROOT / path)[["yi", "vi"]]


def assert_has(result, expected, rel=1e-5):
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, rel=rel)


@pytest.mark.parametrize("case", PINNED["reviews"], ids=lambda case: Path(case["data"]).stem)
@pytest.mark.parametrize("sign", [1, -1])
def test_adjustments_equal_metafor(case, sign):
    data = independent(case["data"])
    result = examined(data.assign(yi=sign * data.yi), test="z")
    for name in ("selection", "trim_fill", "pet_peese"):
        expected = dict(case[name])
        if sign < 0:
            turned = {"start": "start", "estimate": "estimate", "ci_low": "ci_high"}
            expected |= {new: -case[name][old] for new, old in turned.items() if old in expected}
            expected.pop("ci_high", None)
        assert_has(getattr(result, name), expected, 1e-3 if name == "selection" else 1e-5)


def test_peters_test_equals_r():
    result = analyse("bcg", "OR").small_study.egger
    assert (result.name, result.predictor) == ("Peters’ test", "sample size")
    assert_has(result, PINNED["peters"])


@pytest.mark.parametrize(
    "case", BASELINE["diagnostics"], ids=lambda case: case["settings"]["method"]
)
def test_the_first_release_tests_equal_metafor(case):
    result = examined(independent(case["data"]), small_study="egger", **case["settings"])
    assert_has(result.egger, case["egger"])
    assert_has(result.trim_fill, case["trim_fill"])
    assert (result.trim_fill.side, len(result.trim_fill.points)) == (
        case["side"],
        case["trim_fill"]["filled"],
    )
    assert result.adjustments() == [result.trim_fill]


def test_dependent_effects_equal_clubsandwich():
    data = pd.read_csv(ROOT / "tests/data/baseline/nested.csv")
    result = examined(data, "SMD", method="REML", test="knha", small_study="egger")
    assert_has(result.egger, BASELINE["nested"]["egger"])


def test_each_method_says_how_it_treats_dependent_effects():
    result = examined(pd.read_csv(ROOT / "data/raw/assink2016.csv"), "SMD")
    assert all(each.dependence and each.estimate for each in result.adjustments())
    filled = result.trim_fill
    assert filled.filled == 0 and filled.estimate == filled.start
    assert result.selection.test == "robust Wald"


def test_nothing_is_tested_below_ten_studies():
    data = independent("tests/data/counts/facilitation.csv")[:9]
    result = examined(data)
    assert result.egger.p is None and "fewer than 10 studies" in result.egger.message
    assert [each.estimate for each in result.adjustments()] == [None] * 3
    assert examined(data, small_study="egger").egger.p is not None


def test_a_far_extrapolation_is_no_estimate():
    se = np.linspace(0.20, 0.26, 12)
    data = pd.DataFrame({"yi": -1.43 + 8.4 * se + np.resize([0.1, -0.1], 12), "vi": se**2})
    assert examined(data, small_study="egger").egger.limit < -1
    result = examined(data)
    assert result.egger.limit is None and result.egger.p is not None
    assert result.pet_peese.estimate is None and "too alike in size" in result.pet_peese.message


@pytest.mark.parametrize("method", [None, "REML"])
def test_unbiased_prevalences_show_no_asymmetry(method):
    rng, found = np.random.default_rng(1), {"size": 0, "egger": 0}
    for _ in range(60):
        n = rng.integers(20, 400, 30)
        table = count_table("PLO", rng.binomial(n, 0.03), n)
        found["size"] += examined(table, method=method).egger.p <= 0.05
        found["egger"] += examined(table, method="REML", small_study="egger").egger.p <= 0.05
    assert found["size"] <= 6 and found["egger"] >= 20


def test_the_selection_model_finds_the_highest_peak():
    rng = np.random.default_rng(2)
    for _ in range(12):
        v = rng.uniform(0.01, 0.2, 80)
        y = rng.normal(0.2, np.sqrt(v + rng.choice([0, 0.05])))
        kept = (y > 1.959964 * np.sqrt(v)) | (rng.random(80) < 0.25)
        y, v, cut = y[kept], v[kept], 1.959964 * np.sqrt(v[kept])

        def deviance(at, y=y, v=v, cut=cut):
            sd, ratio = np.sqrt(v + at[1] ** 2), np.exp(at[2])
            chance = 1 - (1 - ratio) * stats.norm.cdf(cut, at[0], sd)
            return -np.log(
                stats.norm.pdf(y, at[0], sd) * np.where(y > cut, 1, ratio) / chance
            ).sum()

        best = optimize.minimize(deviance, [0.2, 0.2, 0.0])
        found = fit_selection(Rows(y, v, np.arange(len(y)), np.arange(len(y))), 1, 0.05)
        ours = deviance([found["estimate"], np.sqrt(found["tau2"]), np.log(found["ratio"])])
        assert ours <= best.fun + 1e-6
