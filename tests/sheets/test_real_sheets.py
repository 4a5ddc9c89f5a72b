"""Four published coding sheets, untouched, against the values that metafor gives."""

import numpy as np
import pytest

import metagrove as mg
from metagrove.effects import compute_effects
from metagrove.plan.load import load_plan
from metagrove.sheets import Source, validate_sheet


@pytest.fixture
def review(pinned, reference):
    def computed(plan, name):
        plan = load_plan(pinned / "plans" / f"{plan}.yaml").reviews[name].sheet_plan()
        plan = plan.model_copy(update={"data": plan.data.removeprefix("data/raw/")})
        return compute_effects(validate_sheet(Source(reference / "sheets"), plan), plan)

    return computed


def pooled(data):
    fit = mg.meta_regression(data, [], test="z")
    return fit.k, *np.round([*fit.coefficients.iloc[0][["estimate", "se"]], fit.tau2], 4)


def test_fear_learning(review):
    whole, context = review("fearlearning", "fear"), review("fearlearning", "context")
    assert (whole.summary.accounting.raw, whole.summary.accounting.included) == (295, 279)
    assert whole.effects.yi.min() == pytest.approx(-54.6, abs=0.05)
    assert "Clément 2020" in set(whole.effects.study)
    assert (context.effects["disease induction"] == "None").sum() == 97
    assert pooled(context.effects) == (118, -0.8466, 0.1411, 2.0005)
    assert {"one paper", "similar levels", "implausible effect"} <= {
        check.kind for check in context.summary.checks
    }


def test_fear_learning_in_python(pinned, reference):
    roles = load_plan(pinned / "plans" / "fearlearning.yaml").reviews["fear"].effect.columns()
    data = mg.effect_sizes(mg.read_sheet(reference / "sheets/fearlearning_dat.csv"), "SMD", **roles)
    context = data[data.Process == "Acq retr to ctx"]
    assert pooled(context) == (118, -0.8466, 0.1411, 2.0005)
    assert mg.meta_regression(context, ["disease induction"]).k == 118


def test_verbal_redundancy(review):
    effects = review("adesope", "redundancy").effects
    assert pooled(effects) == (57, 0.1311, 0.0855, 0.3278)
    assert {"7", "PS", "8 to 12"} <= set(effects.edu)


def test_wetland_species(review):
    effects = review("quesnelle", "wetlands").effects
    assert (len(effects), effects.study.nunique()) == (332, 90)
    assert effects.loc[0, ["yi", "vi"]].tolist() == pytest.approx([np.arctanh(-0.07), 1 / 6])


def test_egg_hormones(review):
    found = review("egg_hormones", "eggs")
    assert sorted([*found.effects.row, *found.excluded.row]) == list(range(2, 661))
    routes = found.effects.route.value_counts()
    assert {"means and SD", "means and SE", "r", "t", "F", "chi-square"} <= set(routes.index)
    assert routes["r"] == 91
    # F(1, 29) = 0.151, direction negative.
    row = found.effects.set_index("row").loc[187]
    assert (row.route, np.tanh(row.yi)) == ("F", pytest.approx(-np.sqrt(0.151 / 29.151)))
