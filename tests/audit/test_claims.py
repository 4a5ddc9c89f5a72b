import pytest

from metagrove.audit.claims import claim_fault
from metagrove.audit.opening import open_plan
from metagrove.errors import InputError
from metagrove.plan.claims import Claim

RESULTS = {
    "measure": "OR",
    "k": 54,
    "pooled": {"estimate": 0.6931, "tau2": 0.1242, "p": 0.0004, "i2": 58.257, "half": 0.125},
    "coefficients": [{"term": "eye[E.1.b]", "estimate": -0.9618}],
    "weights": [12.34, 87.66],
    "stability": {"same_tree": 0.87},
}


def fault(result, value, **more):
    return claim_fault(Claim.checked({"result": result, "value": value, **more}), RESULTS)


@pytest.mark.parametrize(
    ("result", "right", "wrong"),
    [
        ("k", 54, 55),
        ("pooled.tau2", "0.12", "0.120"),
        ("pooled.tau2", ".124", "0.13"),
        ("pooled.half", "0.13", "0.11"),
        ("pooled.half", "0.12", "0.14"),
        ("pooled.p", "< .001", "< .0001"),
        ("pooled.p", "4e-4", "4.1e-4"),
        ("pooled.i2", "58.26%", "58.25%"),
        ("weights.0", "12.3%", "1234%"),
        ("pooled.tau2", "0·12", "0·13"),
        ("stability.same_tree", "87%", "0.87%"),
        ("coefficients.eye[E.1.b].estimate", "−0.96", "0.96"),
        ("coefficients.0.estimate", "-1", "-0.9"),
    ],
)
def test_a_claim_holds_at_its_printed_precision(result, right, wrong):
    assert fault(result, right) is None
    assert f"is given as {wrong}" in fault(result, wrong)


def test_a_claim_may_be_on_the_familiar_scale():
    assert fault("pooled.estimate", "2.00", back_transformed=True) is None
    assert fault("pooled.estimate", "2.00")


@pytest.mark.parametrize(("value", "holds"), [("15%", 1), ("115%", 1), ("1.15", 1), ("16%", 0)])
def test_a_ratio_of_means_may_be_the_change_in_percent_that_the_report_prints(value, holds):
    claim = Claim(result="estimate", value=value, back_transformed=True)
    assert (claim_fault(claim, {"measure": "ROM", "estimate": 0.1398}) is None) == holds


def test_a_claim_that_points_nowhere_does_not_hold():
    assert "Did you mean 'estimate'" in fault("pooled.estimat", "1")
    assert "no number" in fault("pooled", "1")


@pytest.mark.parametrize("value", [0.12, "about 3", "1,5"])
def test_a_value_must_be_one_number_as_printed(value):
    with pytest.raises(InputError):
        fault("k", value)


def test_an_outcome_or_a_variant_is_on_its_own_measures_scale():
    pooled = {"pooled": {"estimate": 0.6931}}
    death = {"measure": "OR", **pooled, "sensitivity": {"as r": {"measure": "ZCOR", **pooled}}}
    for path, value in (("pooled", "2.00"), ("sensitivity.as r.pooled", "0.60")):
        claim = {"result": f"outcomes.death.{path}.estimate", "value": value}
        claim = Claim.checked(claim | {"back_transformed": True})
        assert claim_fault(claim, {"outcomes": {"death": death}}) is None


def test_a_level_goes_by_its_name_and_a_name_of_several_rows_is_refused():
    levels = [{"moderator": "site", "level": level, "k": k} for level, k in (("a", 3), ("b.1", 4))]
    results = {"levels": levels, "rows": [{"study": "A", "k": 1}, {"study": "A", "k": 2}]}
    assert claim_fault(Claim(result="levels.site[b.1].k", value="4"), results) is None
    assert "several rows" in claim_fault(Claim(result="rows.A.k", value="1"), results)


PLAN = """
reviews:
  r:
    data: later.csv
    study: study
    effect: {measure: SMD, yi: y, vi: v}
    moderators: {eye.test: nominal}
    trees: {mine: {}}
    sensitivity: {low risk: {exclude: {risk: high}}}
    claims:
      - {result: k, value: 3}
      - {value: 1, result: %s}
"""
OUTCOMES = "    outcomes: {pain: {}, death: {effect: {measure: OR}}}\n"


def opened(tmp_path, claim, more=""):
    text = PLAN % claim + more
    (tmp_path / "plan.yaml").write_text(
        text.replace("      - {result: k, value: 3}\n", "") if more else text
    )
    return open_plan(tmp_path / "plan.yaml", tmp_path)[0].reviews["r"].claims[-1]


@pytest.mark.parametrize(
    ("claim", "more"),
    [
        ("trees.mine.subgroups.0.estimate", ""),
        ("trees.mine.subgroups.dose < 2.5.estimate", ""),
        ('"regression.coefficients.eye.test[E.1.b].estimate"', ""),
        ("influence.rows.Smith et al. 2004.weight", ""),
        ("sensitivity.low risk.pooled.ci_low", ""),
        ("plan.baseline.rho", ""),
        ("outcomes.death.pooled.estimate, back_transformed: true", OUTCOMES),
        ("outcomes.any.value.pooled.p", "    by: outcome\n"),
    ],
)
def test_a_claim_that_may_hold_is_accepted_without_data(tmp_path, claim, more):
    assert opened(tmp_path, claim, more).result in claim


@pytest.mark.parametrize(
    ("claim", "more", "message"),
    [
        ("pooled.estimat", "", r"line 12.*Did you mean 'estimate'"),
        ("trees.random.q_between", "", "no 'random' there. They have: mine"),
        ("trees.mine.verdict", "", "no number"),
        ("trees.mine.supported", "", "no number"),
        ("trees.mine.subgroups.0", "", "no number"),
        ("trees.mine.subgroups.0.estimat", "", "Did you mean 'estimate'"),
        ("trees.mine.cv.best.error", "", "no row 'best'"),
        ("regression.tests.dose.alone_p", "", "no row 'dose'"),
        ("sensitivity.low_risk.k", "", "Did you mean 'low risk'"),
        ("multiverse.median", "", "no 'multiverse'"),
        ("k.more", "", "no 'more'"),
        ("pooled.estimate, back_transformed: true", "", "SMD has no other scale"),
        ("pooled.estimate", OUTCOMES, "no 'pooled'"),
        ("outcomes.deaths.k", OUTCOMES, "Did you mean 'death'"),
        ("outcomes.pain.pooled.estimate, back_transformed: true", OUTCOMES, "no other scale"),
    ],
)
def test_a_claim_whose_path_cannot_exist_is_refused(tmp_path, claim, more, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, claim, more)
