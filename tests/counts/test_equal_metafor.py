"""metafor's values, from tests/data/counts/pin.R."""

import numpy as np
import pytest
from count_helpers import PINNED, read, table_of
from scipy import stats

from metagrove.models.choice import choose
from metagrove.plan.baseline import BaselineSettings


def name(case):
    return "-".join([case["data"], case["measure"], *case["moderators"]])


def fitted(case):
    table = table_of(case["data"], case["measure"], case["moderators"])
    choice = choose(table, BaselineSettings(method=case["method"], test="z"))
    rows = choice.rows()
    terms = [moderator.values[rows.index] for moderator in table.moderators]
    return choice.fit(rows, np.array([np.ones(len(rows.y)), *terms]))


@pytest.mark.parametrize("case", PINNED["common"], ids=name)
def test_mantel_haenszel_and_peto(case):
    model = fitted(case)
    assert model.estimate == pytest.approx(case["estimate"], rel=1e-8)
    assert model.coefficients()["se"] == pytest.approx(case["se"], rel=1e-8)
    spread = model.heterogeneity()
    assert {"qe": spread.qe, "i2": spread.i2} == pytest.approx(case["values"], rel=1e-8)


@pytest.mark.parametrize("case", PINNED["glmm"], ids=name)
def test_glmm(case):
    """R's optimisers and its numerical Hessians are good to about four digits."""
    model, expected = fitted(case), case["values"]
    assert (model.estimate - case["estimate"]) / case["se"] == pytest.approx(0, abs=1e-3)
    assert model.coefficients()["se"] == pytest.approx(case["se"], rel=2e-3)
    assert model.tau2 == pytest.approx(expected["tau2"], rel=1e-3, abs=1e-4)
    if case["measure"] != "RR":  # R fitted it as a rate ratio, whose variances differ
        assert model.heterogeneity().i2 == pytest.approx(expected["i2"], abs=0.05)
    if case["measure"] == "OR":  # lme4 leaves constants out of the others
        value = expected["log_likelihood"]
        if model.tau2 == 0:  # R searches over log tau2, and stops short of the boundary
            a, n1, c, n2 = read(case["data"]).query("ai + ci > 0").iloc[:, -4:].values.T
            odds = np.exp(model.estimate[0])
            value = stats.nchypergeom_fisher.logpmf(a, n1 + n2, n1, a + c, odds).sum()
        assert model.criteria().log_likelihood == pytest.approx(value, abs=1e-4)
