"""Mixed reporting: routes, directions, flips and shared controls."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sheet_helpers import places, refusal, run

import metagrove as mg

MEANS = {"m1i": 6.0, "sd1i": 2.0, "n1i": 20, "m2i": 5.0, "sd2i": 2.5, "n2i": 30}


def effect(measure, settings=None, **cells):
    """One row's (yi, vi), with a column for each role."""
    roles = {name: name for name in cells if name != "sign"}
    roles |= {"direction": "sign"} if "sign" in cells else {}
    found = mg.effect_sizes(pd.DataFrame([cells]), measure, **roles, **(settings or {}))
    return found.yi[0], found.vi[0]


@given(st.integers(0, 10**6), st.sampled_from(["SMD", "COR", "ZCOR", "OR"]))
def test_every_report_of_the_same_data_gives_the_same_effect(seed, measure):
    rng = np.random.default_rng(seed)
    n1, n2 = rng.integers(3, 60, 2)
    first, second = rng.normal(rng.normal(), 1, n1), rng.normal(0, 1, n2)
    test = stats.ttest_ind(first, second)
    r = np.corrcoef([*first, *second], [1] * n1 + [0] * n2)[0, 1]
    pooled = np.sqrt((first.var() * n1 + second.var() * n2) / (n1 + n2 - 2))
    means = {"m1i": first.mean(), "m2i": second.mean()}
    reports = [
        {**means, "sd1i": first.std(ddof=1), "sd2i": second.std(ddof=1)},
        {**means, "se1i": stats.sem(first), "se2i": stats.sem(second)},
        {"di": (first.mean() - second.mean()) / pooled},
        {"ri": r},
        {"ti": test.statistic},
        {"fi": stats.f_oneway(first, second).statistic},
        {"pi": test.pvalue},
    ]
    data = pd.DataFrame(reports).assign(n1i=n1, n2i=n2)
    roles = {role: role for role in data}
    found = mg.effect_sizes(data.assign(sign=np.sign(r)), measure, direction="sign", **roles)
    assert found.route.tolist() == ["means and SD", "means and SE", "d", "r", "t", "F", "p"]
    np.testing.assert_allclose(found[["yi", "vi"]], [found[["yi", "vi"]].iloc[0]] * 7, rtol=1e-7)
    assert measure != "COR" or found.yi[0] == pytest.approx(r)


def test_chi_square_and_z_agree_with_their_table():
    cells = {"ai": 12, "bi": 30, "ci": 25, "di": 14}
    chi2 = stats.chi2_contingency([[12, 30], [25, 14]], correction=False).statistic
    phi = np.corrcoef(np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [*cells.values()], axis=1))[0, 1]
    expected = pytest.approx((np.arctanh(phi), 1 / 78))
    assert effect("ZCOR", **cells) == expected
    assert effect("ZCOR", chi2i=chi2, ni=81, sign="negative") == expected
    assert effect("ZCOR", zi=-np.sqrt(chi2), ni=81) == expected


def test_degrees_of_freedom_and_total_sizes():
    assert effect("ZCOR", ti=2, dfi=21) == pytest.approx((np.arctanh(0.4), 1 / 20))
    assert effect("ZCOR", ti=2, dfi=21, ni=43) == pytest.approx((np.arctanh(0.4), 1 / 40))
    assert effect("SMD", ti=2, ni=40) == effect("SMD", ti=2, n1i=20, n2i=20)
    spreads = {"m1i": 3, "se1i": 1, "m2i": 1, "se2i": 2}
    assert effect("MD", ni=40, **spreads) == pytest.approx((2, 5))
    assert effect("SMD", yi=0.5, n1i=10, n2i=10) == pytest.approx((0.5, 0.20625))


@pytest.mark.parametrize(
    ("measure", "printed"), [("MD", np.array), ("RR", np.exp), ("ZCOR", np.tanh)]
)
def test_an_estimate_with_its_interval(measure, printed):
    limits = stats.norm(0.3, 0.2).interval(0.9)
    for role, scale in [("estimate", printed), ("yi", np.array)]:
        cells = dict(zip([role, "ci_low", "ci_high"], scale([0.3, *limits]), strict=True))
        assert effect(measure, {"level": 90}, **cells) == pytest.approx((0.3, 0.04))


def test_a_number_may_stand_for_an_assumed_correlation():
    cells = {"m1i": 3, "m2i": 1, "sd1i": 2, "ni": 10}
    assert effect("SMCR", {"ri": 0.7}, **cells) == effect("SMCR", ri=0.7, **cells)


def test_a_cell_of_a_table_is_never_taken_for_cohens_d():
    assert np.isnan(effect("OR", ai=np.nan, bi=5, ci=6, di=4, n1i=10, n2i=10)[0])


def test_each_row_takes_its_first_route_or_has_a_reason(tmp_path):
    text = """kind,value,p,n,way
t,2,0.9,27,
F,4,,27,negative
F,4,,27,
t,-2,,27,positive
,,0.05,27,negative
,,<0.001,27,positive
,,.000,27,positive
,,n.s.,27,positive
t,2,,,
,,,27,
"""
    routes = [
        {"when": {"kind": "t"}, "ti": "value"},
        {"when": {"kind": "F"}, "fi": "value", "name": "ANOVA"},
        {"pi": "p"},
    ]
    settings = {"measure": "COR", "ni": "n", "direction": "way", "routes": routes}
    found = run(tmp_path / "a.csv", text, effect=settings)
    assert found.effects.route.tolist() == ["t", "ANOVA", "t", "p"]
    t = np.array([2, -2, 2, stats.t(25).ppf(0.025)])
    np.testing.assert_allclose(found.effects.yi, t / np.sqrt(t**2 + 25))
    assert found.excluded.reason.tolist() == [
        "no effect size from ANOVA: way gives no direction",
        *["no effect size from p: p is not an exact p"] * 3,
        "no effect size from t: n is missing",
        "no effect size: its cells are empty",
    ]
    assert [5] in [check.rows for check in found.summary.checks if check.kind == "direction"]
    misspelt = text.replace("4,,27,negative", "4,,27,negtive")
    assert places(refusal(tmp_path / "a.csv", misspelt, effect=settings)) == [(3, "way")]


def test_flip_leaves_no_row_undecided(tmp_path):
    path, text = tmp_path / "a.csv", "y,v,better\n1,1,higher\n2,1,Lower\n"
    flip = {"column": "better", "reverse": "lower"}
    given = {"measure": "SMD", "yi": "y", "vi": "v", "flip": flip}
    assert run(path, text, effect=given).effects.yi.tolist() == [1, -2]
    for cell in ("less", ""):
        assert "`reverse` or `keep`" in str(refusal(path, f"{text}3,1,{cell}", effect=given))
    flip["keep"] = ["higher", "NA"]
    assert run(path, text + "3,1,", effect=given).effects.yi.tolist() == [1, -2, 3]
    assert places(refusal(path, text + "3,1,less", effect=given)) == [(4, "better")]


def test_a_shared_control_is_split_within_its_study(tmp_path):
    cells = {"m1i": 6, "se1i": 2 / 20**0.5, "n1i": 20, "m2i": 5, "se2i": 2.5 / 30**0.5, "n2i": 30}
    data = pd.DataFrame([cells] * 6).assign(s=list("AAAAAB"), arm=["c", "C", "c", "no", "no", "c"])
    data.loc[2, "m1i"] = np.nan
    settings = {
        "measure": "SMD",
        "shared_control": "arm",
        "split_control": True,
        **{role: role for role in cells},
    }
    found = run(tmp_path / "a.csv", data.to_csv(), study="s", effect=settings).effects
    assert found.n2.tolist() == [15, 15, 30, 30, 30]
    expected = [effect("SMD", **MEANS | {"n2i": n2}) for n2 in found.n2]
    np.testing.assert_allclose(found[["yi", "vi"]], expected)


def test_a_shared_control_splits_its_counts():
    data = pd.DataFrame({"a": [4, 6], "n1": 20, "c": 10, "n2": 40, "arm": 1})
    found = mg.effect_sizes(data, "RR", ai="a", n1i="n1", ci="c", n2i="n2", shared_control="arm")
    assert (found.yi[0], found.vi[0]) == pytest.approx(effect("RR", ai=4, n1i=20, ci=5, n2i=20))


@pytest.mark.parametrize(
    ("measure", "cells", "column"),
    [
        ("SMD", MEANS | {"sd2i": -1}, "sd2i"),
        ("SMD", MEANS | {"sd1i": 0, "sd2i": 0}, "sd1i"),
        ("SMD", MEANS | {"n2i": 0}, "n2i"),
        ("SMD", MEANS | {"n1i": 1, "n2i": 2}, "n1i"),
        ("SMD", MEANS | {"m1i": np.inf}, "m1i"),
        ("ROM", MEANS | {"m2i": -5}, "m2i"),
        ("ZCOR", {"ri": 1, "ni": 20}, "ri"),
        ("ZCOR", {"ri": 0.5, "ni": 3}, "ni"),
        ("ZCOR", {"pi": 1.2, "ni": 30, "sign": "+"}, "pi"),
        ("ZCOR", {"chi2i": 40, "ni": 30, "sign": "+"}, "chi2i"),
        ("OR", {"ai": 30, "n1i": 20, "ci": 1, "n2i": 20}, "ai"),
        ("OR", {"ai": 0, "bi": 0, "ci": 1, "di": 20}, "ai"),
        ("OR", {"ai": 1, "bi": 2, "ci": 1, "di": -2}, "di"),
        ("OR", {"estimate": 0.2, "ci_low": -0.1, "ci_high": 0.5}, "ci_low"),
        ("MD", {"estimate": 2, "ci_low": 0, "ci_high": 1}, "estimate"),
        ("IRR", {"x1i": 1, "t1i": 0, "x2i": 1, "t2i": 2}, "t1i"),
        ("GEN", {"yi": 1, "sei": -1}, "sei"),
        ("GEN", {"yi": 1, "vi": np.inf}, "vi"),
    ],
)
def test_impossible_numbers_are_refused(measure, cells, column):
    with pytest.raises(mg.InputError) as caught:
        effect(measure, **cells)
    assert [problem.column for problem in caught.value.problems] == [column]


def test_a_zero_cell_without_correction_is_refused():
    with pytest.raises(mg.InputError, match="`add`, `to` and `drop00`"):
        effect("OR", {"to": "none"}, ai=0, bi=5, ci=2, di=3)


def test_the_callers_table_is_left_alone():
    data = pd.DataFrame({"r": [0.1, None], "n": pd.array([20, 30], "Int64")}, index=["a", "a"])
    found = mg.effect_sizes(data, "zcor", ri="r", ni="n")
    assert (list(data), list(found)) == (["r", "n"], ["r", "n", "yi", "vi"])
    np.testing.assert_allclose(found.vi, [1 / 17, np.nan])
