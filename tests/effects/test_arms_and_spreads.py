"""Several controls and other spreads give the effects that metafor gets from the participants."""

import numpy as np
import pandas as pd
import pytest
from effect_helpers import faults, named, pinned, review
from numpy.testing import assert_allclose

import metagrove as mg

MEANS = {"m1i": "mean", "sd1i": "SD", "n1i": "n"}
KINDS = ["SD", "SEM", "95% CI", "variance"]


@pytest.fixture
def trials():
    """`value` holds the kind of spread that `kind` names."""
    sheet = pd.DataFrame(pinned("arms")["data"])
    sheet = sheet.assign(CI=sheet.high - sheet["mean"], kind=np.resize(KINDS, len(sheet)))
    kinds = sheet[["SD", "SE", "CI", "variance"]].to_numpy()
    return sheet.assign(value=kinds[sheet.index, sheet.index % 4])


def by_arm(several):
    arms = {"column": "arm", "control": ["placebo", "waiting"], "several_controls": several}
    return {"study": "study", "arms": arms}


def places(problems):
    return [(problem.row, problem.column) for problem in problems]


@pytest.mark.parametrize("several", ["combine", "prefer"])
@pytest.mark.parametrize(
    ("measure", "effect"),
    [
        ("SMD", MEANS),
        ("RR", {"ai": "events", "n1i": "n"}),
        ("MD", {"m1i": "mean", "se1i": "SE", "n1i": "n"}),
        ("SMD", {"m1i": "mean", "ci_low1": "low", "ci_high1": "high", "n1i": "n"}),
        ("SMD", MEANS | {"sd1i": "value", "spread": "kind"}),
        ("MD", MEANS | {"sd1i": "CI", "spread": {"always": "CI"}}),
    ],
)
def test_equal_to_metafor_on_the_participants(measure, effect, several, trials):
    for sheet in (trials, trials.sample(frac=1, random_state=1)):
        found = review(sheet, measure, effect, **by_arm(several)).effects.sort_values("study")
        assert_allclose(found[["yi", "vi"]], pd.DataFrame(pinned("arms")[several][measure]), 1e-9)


def test_what_became_of_each_control(trials):
    combined = review(trials, "SMD", MEANS, **by_arm("combine"))
    assert set(combined.excluded.reason) == {"arms: the control of other rows"}
    assert combined.effects["from: n2i"].tolist() == [38, 60, 20, 20]
    reasons = review(trials, "SMD", MEANS, **by_arm("prefer")).excluded.set_index("row").reason
    assert reasons.index[reasons == "arms: another control goes first"].tolist() == [4, 6, 7, 9]


@pytest.mark.parametrize("several", ["combine", "prefer"])
def test_a_control_without_a_result_gives_way(several, trials):
    trials.loc[1, ["mean", "SD"]] = np.nan
    assert review(trials, "SMD", MEANS, **by_arm(several)).effects.n2[0] == 30


def test_treated_arms_and_controls_are_both_combined(trials):
    trials.loc[4, "arm"] = "drug"
    settings = by_arm("combine")
    settings["arms"]["combine"] = True
    limits = {"m1i": "mean", "ci_low1": "low", "ci_high1": "high", "n1i": "n"}
    found = review(trials, "SMD", limits, **settings).effects
    assert found[["n1", "n2"]].values.tolist()[1] == [31, 54]
    assert_allclose(found.yi, review(trials, "SMD", MEANS, **settings).effects.yi)


def test_faults_of_several_controls(trials):
    assert "set `several_controls`" in faults(trials, "SMD", MEANS, **by_arm(None))[0].remedy
    (tied,) = faults(trials.drop(index=6), "SMD", MEANS, **by_arm("prefer"))
    assert (tied.row, "has several controls" in tied.message) == ("6, 7", True)
    wrong = trials.assign(SD=trials.SD.mask(trials.index == 5, -1))
    assert places(faults(wrong, "SMD", MEANS, **by_arm("combine"))) == [(7, "SD")]
    for row in (1, 2):
        lacking = trials.assign(SD=trials.SD.mask(trials.index == row))
        (unlike,) = faults(lacking, "SMD", MEANS, **by_arm("combine"))
        assert (unlike.row, "cannot be combined" in unlike.message) == ("3, 4", True)
    medians = {"median1": "mean", "min1": "low", "max1": "high", "n1i": "n"}
    assert len(faults(trials, "SMD", medians, **by_arm("combine"))) == 3
    many = trials.iloc[[0, *[1] * 11]]
    assert "over 10 controls" in faults(many, "SMD", MEANS, **by_arm("combine"))[0].message


def test_routes_name_the_kind_of_spread(trials):
    effect = {"mi": "mean", "sdi": "value", "ni": "n", "spread": "kind"}
    found = review(trials, "MN", effect).effects
    assert_allclose(found.vi, trials.SE**2)
    assert_allclose(found["from: sdi"], trials.SD)
    assert found.route[:4].tolist() == [f"mean and {k}" for k in ("SD", "SE", "CI", "variance")]
    assert len(review(trials, "MN", effect | {"leave_out": "mean and CI"}).effects) == 9
    assert_allclose(mg.effect_sizes(trials, "MN", **effect).vi, trials.SE**2)


def test_each_group_has_its_own_kind_before_and_after():
    sheet = pd.DataFrame(pinned("pre_post")["data"])
    roles = named(sheet.columns.tolist())
    for role in ("pre_sd2i", "sd2i"):
        sheet[role] /= np.sqrt(sheet.n2i)
    effect = roles | {"spread": ["a", "b"]}
    found = review(sheet.assign(a="sd", b="SE"), "MD", effect).effects
    assert_allclose(found[["yi", "vi"]], pd.DataFrame(pinned("pre_post")["MD"]), rtol=1e-9)
    assert set(found.route) == {"pre-post, from SE"}


def test_an_unknown_kind_is_a_fault_only_beside_a_spread(trials):
    effect = {"mi": "mean", "sdi": "value", "ni": "n", "spread": "kind", "borrow_sd": True}
    trials.loc[[0, 4, 8], "kind"] = ["IQR", "", ""]
    trials.loc[8, "value"] = np.nan
    assert places(faults(trials, "MN", effect)) == [(2, "kind"), (6, "kind")]
    spread = {"column": "kind", "sd": ["NA", "IQR"]}
    found = review(trials, "MN", effect | {"spread": spread}).effects
    others = trials.drop(index=8)
    assert found["from: sdi"][8] ** 2 == pytest.approx(
        np.average(others.variance, None, others.n - 1)
    )
    at_90 = faults(trials, "MN", effect | {"spread": spread, "level": 90})
    assert "'95% CI' is no known kind" in str(at_90[0])


def test_a_mean_must_lie_in_its_interval(trials):
    trials.loc[1, "mean"] = 99
    effect = {"m1i": "mean", "ci_low1": "low", "ci_high1": "high", "n1i": "n"}
    assert places(faults(trials, "MD", effect, **by_arm("prefer"))) == [(3, "mean")]


@pytest.mark.parametrize(
    ("effect", "cause"),
    [
        ({"yi": "mean", "vi": "SD", "spread": "kind"}, "no route has one"),
        ({"mi": "mean", "sdi": "SD", "ni": "n", "spread": {}}, "give either"),
        (
            {"mi": "mean", "sdi": "SD", "ni": "n", "spread": {"column": "k", "se": "SD"}},
            "two kinds",
        ),
    ],
)
def test_unclear_settings(effect, cause, trials):
    assert cause in str(faults(trials, "MN", effect)[0])
