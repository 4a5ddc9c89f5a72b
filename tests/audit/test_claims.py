import pytest

from metagrove.audit.claims import claim_fault
from metagrove.errors import InputError
from metagrove.plan.claims import Claim

RESULTS = {
    "measure": "OR",
    "k": 54,
    "pooled": {"estimate": 0.6931, "tau2": 0.1242, "p": 0.0004, "i2": 58.257, "half": 0.125},
    "coefficients": [{"term": "eye[E.1.b]", "estimate": -0.9618}],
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


def test_a_claim_that_points_nowhere_does_not_hold():
    assert "Did you mean 'estimate'" in fault("pooled.estimat", "1")
    assert "no number" in fault("pooled", "1")


@pytest.mark.parametrize("value", [0.12, "about 3", "1,5"])
def test_a_value_must_be_one_number_as_printed(value):
    with pytest.raises(InputError):
        fault("k", value)
