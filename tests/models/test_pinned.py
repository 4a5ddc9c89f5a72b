"""In tests/data/baseline, pin.R makes the pinned values, and published.R prints the others."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from baseline_helpers import baseline

import metagrove as mg
from metagrove.models.rows import Rows
from metagrove.models.studies import study_means

ROOT = Path(__file__).parents[2]
PINNED = json.loads((ROOT / "tests/data/baseline/pinned.json").read_text())
MAIN = ["dose", "year", "blind", "species"]


def close(expected):
    # R's optimiser for the three-level model is good to about 1e-6.
    return pytest.approx(expected, rel=1e-5, abs=1e-7)


def printed(value, digits=4):
    return pytest.approx(value, abs=0.51 * 10**-digits)


def case_name(case):
    return "-".join(map(str, [Path(case["data"]).stem, *case["settings"].values()]))


@pytest.mark.parametrize("case", PINNED["fits"], ids=case_name)
def test_fits_equal_r(case):
    model = mg.meta_regression(
        pd.read_csv(ROOT / case["data"]),
        [term for term in case["terms"] if ":" not in term],
        interactions=[term.split(":") for term in case["terms"] if ":" in term],
        **{"robust": "plain", **case["settings"]},
    )
    assert {name: getattr(model, name) for name in case["values"]} == close(case["values"])
    for column, expected in case["coefficients"].items():
        assert model.coefficients[column].tolist() == close(expected), column


def test_moderator_tests_equal_metafor(pinned):
    tests = mg.meta_regression(
        pd.read_csv(pinned / "baseline/independent.csv"), MAIN, test="knha"
    ).tests
    assert tests.index.tolist() == MAIN
    assert tests.df.tolist() == [1, 1, 1, 2]
    for column, expected in PINNED["tests"].items():
        assert tests[column].tolist() == close(expected), column


@pytest.mark.parametrize("case", PINNED["diagnostics"], ids=case_name)
def test_diagnostics_equal_metafor(case):
    data = pd.read_csv(ROOT / case["data"])
    data["study"] = range(len(data))
    result = baseline(data, **case["settings"])
    for column, expected in case["influence"].items():
        assert [row[column] for row in result["influence"]["rows"]] == close(expected), column


def test_nested_diagnostics_equal_r(repository, pinned):
    expected, data = PINNED["nested"], pd.read_csv(repository / "data/raw/assink2016.csv")
    result = baseline(data)
    interval = [result["pooled"]["tau2_low"], result["pooled"]["tau2_high"]]
    assert interval == close(expected["tau2_interval"])
    for column, values in expected["influence"].items():
        assert [row[column] for row in result["influence"]["rows"]] == close(values), column
    rows = Rows(*(data[name].to_numpy() for name in ("yi", "vi", "study")), np.arange(len(data)))
    means, variances = study_means(rows, 0.5, 0, 0)
    assert means == close(expected["means"])
    assert variances == close(expected["mean_variances"])


def test_gambarota_2023_fixed(pinned):
    model = mg.meta_regression(pd.read_csv(pinned / "tutorial_fixed.csv"), method="FE")
    pooled = model.coefficients.iloc[0][["estimate", "se", "ci_low", "ci_high"]]
    assert pooled.tolist() == printed([0.3741, 0.0833, 0.2108, 0.5375])
    assert [model.i2, model.h2] == printed([65.55, 2.90], 2)
    fit = [model.qe, model.log_likelihood, model.aic, model.bic]
    assert fit == printed([26.1281, -8.9216, 19.8432, 20.1457])


def test_gambarota_2023_random(pinned):
    model = mg.meta_regression(pd.read_csv(pinned / "tutorial_random.csv"), test="z")
    pooled = model.coefficients.iloc[0][["estimate", "se", "ci_low", "ci_high"]]
    assert pooled.tolist() == printed([0.2228, 0.1842, -0.1383, 0.5839])
    assert [model.i2, model.h2] == printed([79.49, 4.87], 2)
    fit = [model.tau2, model.tau2_se, model.qe, model.log_likelihood, model.aic, model.bic]
    assert fit == printed([0.2697, 0.1600, 42.4709, -7.9644, 19.9287, 20.3232])


def test_assink_and_wibbelink_2016(repository):
    data = pd.read_csv(repository / "data/raw/assink2016.csv")
    model = mg.meta_regression(data, study="study", rho=0, test="z")
    assert model.coefficients.iloc[0][["estimate", "se"]].tolist() == printed([0.4268, 0.1184])
    assert [model.tau2_between, model.tau2_within] == printed([0.1879, 0.1120])


def test_bourassa_1996_regression(repository):
    data = pd.read_csv(repository / "data/raw/bourassa1996.csv").query("sex == 'combined'")
    a, b, c, d = (data[cell] + 0.5 for cell in ("lh.le", "lh.re", "rh.le", "rh.re"))
    data = data.assign(yi=np.log(a * d / (b * c)), vi=1 / a + 1 / b + 1 / c + 1 / d)
    moderators = ["selection", "investigator", "hand_assess", "eye_assess"]
    model = mg.meta_regression(data, moderators, method="DL", test="z")
    assert [model.tau2, model.qe, model.qm] == printed([0.1268, 111.0699, 51.3955])
    assert (model.qe_df, model.qm_df, model.r2) == (44, 9, printed(58.26, 2))
    clear = model.coefficients.iloc[1:].query("p < 0.05").estimate.to_dict()
    expected = {"E.1.a.ii": -0.6513, "E.1.b": -0.9618, "E.1.c": -0.8967}
    assert clear == printed({f"eye_assess[{level}]": value for level, value in expected.items()})
