"""Each coding check finds what was planted, and a clean sheet draws none."""

import numpy as np
import pandas as pd
import pytest
from sheet_helpers import labs, run

MEANS = ["m1i", "sd1i", "n1i", "m2i", "sd2i", "n2i"]
EFFECTS = {
    "sd": {role: role for role in MEANS},
    "se": {role.replace("sd", "se"): role.replace("sd", "se") for role in MEANS},
    "sei": {"yi": "g", "sei": "se", "n1i": "n1i", "n2i": "n2i"},
    "vi": {"yi": "g", "vi": "v", "n1i": "n1i", "n2i": "n2i"},
    "bare": {"yi": "g", "sei": "se"},
}


def coded_sheet():
    rng, k = np.random.default_rng(1), 30
    sd, n = rng.uniform(9, 11, (2, k)), rng.integers(40, 60, (2, k))
    return pd.DataFrame(
        {
            "s": [f"Study {1990 + row}" for row in range(k)],
            **dict(zip(MEANS[:3], [rng.normal(55, 3, k), sd[0], n[0]], strict=True)),
            **dict(zip(MEANS[3:], [rng.normal(50, 3, k), sd[1], n[1]], strict=True)),
            "se1i": sd[0] / np.sqrt(n[0]),
            "se2i": sd[1] / np.sqrt(n[1]),
            "g": rng.normal(0.3, 0.2, k),
            "v": (1 / n).sum(axis=0),
            "se": np.sqrt((1 / n).sum(axis=0)),
            "drug": ["Sertraline", "Citalopram", "Escitalopram"] * 10,
            "age": rng.uniform(20, 60, k).round(1),
        }
    )


def queries(data, path, effect="sd"):
    settings = {"study": "s", "moderators": {"drug": "nominal", "age": "numeric"}}
    effect = {"measure": "SMD", **EFFECTS[effect]}
    found = run(path / "a.csv", data.to_csv(index=False), effect=effect, **settings)
    return [(check.kind, check.rows) for check in found.summary.checks]


@pytest.mark.parametrize("effect", EFFECTS)
def test_a_clean_sheet_draws_no_query(effect, tmp_path):
    assert queries(coded_sheet(), tmp_path, effect) == []


@pytest.mark.parametrize(
    ("effect", "planted", "kind"),
    [
        ("vi", {"g": 5.5, "v": 0.2}, "implausible effect"),
        ("sd", {"sd1i": 1.4, "sd2i": 1.4, "m1i": 53, "m2i": 50}, "standard error"),
        ("sd", {"sd1i": 100}, "standard error"),
        ("se", {"se1i": 10, "se2i": 10}, "standard error"),
        ("sei", {"se": 0.04}, "standard error"),
        ("sei", {"se": 2}, "standard error"),
        ("vi", {"v": 0.2}, "standard error"),
        ("bare", {"se": 2}, "standard error"),
        ("sd", {"drug": "Setraline"}, "similar levels"),
        ("sd", {"drug": "SERTRALINE"}, "spellings joined"),
        ("sd", {"drug": "not reported"}, "missing code"),
        ("sd", {"age": 999}, "missing code"),
        ("sd", {"age": -9}, "missing code"),
        ("sd", {"n2i": 999}, "missing code"),
    ],
)
def test_a_slip_in_one_row(effect, planted, kind, tmp_path):
    data = coded_sheet()
    for column, value in planted.items():
        data.loc[3, column] = value
    assert queries(data, tmp_path, effect) == [(kind, [5])]


@pytest.mark.parametrize("name", ["Study 1990 (2)", "Study et al. (1990), exp 2"])
def test_ids_of_one_paper(name, tmp_path):
    data = coded_sheet()
    data.loc[3, "s"] = name
    assert queries(data, tmp_path) == [("one paper", [2, 5])]


def test_duplicate_rows(tmp_path):
    data = coded_sheet()
    data.loc[3, MEANS] = data.loc[0, MEANS]
    assert queries(data, tmp_path) == [("duplicate rows", [2, 5])]


def test_constant_and_id_like_moderators(tmp_path):
    data = coded_sheet()
    assert queries(data.assign(drug=data.s, age=3), tmp_path) == [("id-like", []), ("constant", [])]
    assert queries(data.assign(age=data.index + 1), tmp_path) == [("id-like", [])]


@pytest.mark.parametrize("study", ["author", {"column": "s", "before": " "}])
def test_an_id_that_joins_different_years(study, tmp_path):
    text = (
        "s,author,Year,y,v\nLee 2001,Lee,2001,1,1\nLee 2007,Lee,2007,2,1\nKim 2001,Kim,2001,3,1\n"
    )
    text += "Kim 2001,Kim,2001,4,1\n"
    if study != "author":
        text = text.replace("Year", "sown")
    (check,) = run(tmp_path / "a.csv", text, study=study).summary.checks
    assert (check.kind, check.rows) == ("several years", [2, 3])
    assert run(tmp_path / "a.csv", study="s").summary.checks == []


def test_a_column_that_holds_moderators_constant_is_a_likely_cluster(tmp_path):
    moderators = {"strain": "nominal", "diet": "nominal", "dose": "numeric"}
    settings = {"study": "s", "moderators": moderators}
    text = labs().to_csv(index=False)
    (check,) = run(tmp_path / "a.csv", text, **settings).summary.checks
    assert (check.kind, check.column) == ("likely cluster", "lab")
    assert "'strain', 'diet' never vary within the 8 levels" in check.message
    assert run(tmp_path / "a.csv", cluster="lab", **settings).summary.checks == []
    for seed in range(20):
        data = labs().assign(lab=np.random.default_rng(seed).permutation(labs().lab))
        assert run(tmp_path / "a.csv", data.to_csv(index=False), **settings).summary.checks == []
