"""Subgroups, curves and predictions, beside tests/data/baseline/pin_subgroups.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from baseline_helpers import baseline, table_of
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.oneway import anova_generic

import metagrove as mg
from metagrove.models import check_baseline, pool
from metagrove.models.moderators import holm
from metagrove.plan.baseline import BaselineSettings

pytestmark = pytest.mark.filterwarnings("error")
FOLDER = Path(__file__).parents[1] / "data/baseline"
PINNED = json.loads((FOLDER / "subgroups.json").read_text())


@pytest.fixture
def data():
    return pd.read_csv(FOLDER / "independent.csv")


def assert_columns(found, expected):
    frame = pd.DataFrame(found)
    for name, values in expected.items():
        assert frame[name].tolist() == pytest.approx(np.ravel(values), rel=1e-5, abs=1e-7), name


@pytest.mark.parametrize(("factor", "expected"), list(zip([1, 9], PINNED["adhoc"], strict=True)))
def test_the_default_test_is_metafors_adhoc(data, factor, expected):
    model = mg.meta_regression(data.assign(vi=factor * data.vi), ["year", "species"])
    assert_columns(model.coefficients, {name: expected[name] for name in ("se", "p", "ci_low")})
    assert [model.qm, model.qm_p] == pytest.approx([expected["qm"], expected["qm_p"]])


def test_levels_under_a_common_tau2_at_90_percent(data):
    result, expected = baseline(data, ["species"], test="knha", level=90), PINNED["levels"]
    assert [level["level"] for level in result["levels"]] == ["mouse", "rat", "vole"]
    assert_columns(result["levels"], expected["common"])
    assert_columns(
        result["levels"], {name: expected["separate"][name] for name in ("k", "qe", "i2")}
    )
    assert_columns(result["level_tests"], expected["common_test"])
    limits = [result["regression"]["tau2_low"], result["regression"]["tau2_high"]]
    assert limits == pytest.approx(expected["common_tau2"], rel=1e-6)


def test_levels_under_separate_tau2(data):
    model = mg.meta_regression(data, "species", test="z", subgroup_tau2="separate")
    assert_columns(model.levels, PINNED["levels"]["separate"])
    assert_columns(model.level_tests, PINNED["levels"]["separate_test"])


def test_separate_t_intervals_are_compared_by_welchs_test(data):
    model = mg.meta_regression(data, "species", subgroup_tau2="separate")
    levels, test = model.levels, model.level_tests.iloc[0]
    welch = anova_generic(
        *(c.to_numpy() for c in (levels.estimate, levels.se**2 * levels.k, levels.k))
    )
    assert [test.statistic, test.df2, test.p] == pytest.approx(
        [welch.statistic, welch.df_denom, welch.pvalue]
    )


def test_a_lone_study_borrows_the_common_tau2(data):
    data.loc[0, "species"] = "yak"
    common, separate = (
        mg.meta_regression(data, "species", subgroup_tau2=way).levels.iloc[-1]
        for way in ("common", "separate")
    )
    assert separate.se == common.se >= np.sqrt(data.vi[0] + common.tau2) > np.sqrt(data.vi[0])
    assert "common" in separate.message


def test_levels_that_share_studies_are_not_compared_as_independent():
    data = pd.read_csv(FOLDER / "nested.csv")
    common, separate = (
        mg.meta_regression(data, ["species", "blind"], study="study", subgroup_tau2=way).level_tests
        for way in ("common", "separate")
    )
    assert separate.p["species"] == common.p["species"]
    assert separate.p["blind"] != common.p["blind"]


def test_lines_and_parabolas(data):
    result, expected = baseline(data, ["dose"], test="knha", quadratic="dose"), PINNED["curves"]
    line, parabola = result["curves"]
    assert_columns(line["points"][::10], expected["line"])
    assert_columns(parabola["points"][::10], expected["parabola"])
    for fit in (parabola, result["regression"]):
        assert [row["term"] for row in fit["coefficients"]] == ["intercept", "dose", "dose^2"]
        assert_columns(fit["coefficients"], {"estimate": expected["coefficients"]})
    assert (
        parabola["p"] == result["regression"]["tests"][0]["alone_p"] == pytest.approx(expected["p"])
    )
    model = mg.meta_regression(data, ["dose", "year"], test="knha", quadratic=["dose"])
    assert_columns(model.curve("dose")[::10], expected["parabola"])


def test_predictions_blups_and_inflation(data):
    model, expected = (
        mg.meta_regression(data, ["year", "blind", "species"], test="knha"),
        PINNED["regression"],
    )
    new = pd.DataFrame({"year": [2000, 2030], "blind": ["yes", "no"], "species": ["vole", "mouse"]})
    assert_columns(model.predict(new), expected["predicted"])
    assert_columns(model.blup(), expected["blup"])
    assert model.vif.tolist() == pytest.approx(expected["vif"])
    assert model.tests.vif.tolist() == pytest.approx(expected["moderator_vif"])


def test_predict_keeps_the_callers_rows(data):
    data = data.assign(blind=data.blind == "yes").set_axis(data.index + 100)
    model = mg.meta_regression(data, ["dose", "blind"])
    fitted = model.predict()
    pd.testing.assert_frame_equal(fitted, model.predict(data.astype({"blind": int})))
    assert fitted.isna().all(axis=1).tolist() == data.dose.isna().tolist()
    assert model.predict(data[:0]).empty
    with pytest.raises(mg.InputError, match=r"row 100, column 'blind'.*False, True"):
        model.predict(data[:1].assign(blind="maybe"))
    pooled = mg.meta_regression(data)
    assert pooled.predict().prediction_low.tolist() == [pooled.prediction_low]


def test_a_collinear_level_costs_its_own_term(data):
    data["kind"] = np.where(data.species == "vole", "wild", np.where(data.blind == "yes", "b", "a"))
    model = mg.meta_regression(data, ["species", "kind", "year"], test="knha")
    assert model.coefficients.loc["kind[wild]"].isna().all()
    assert_columns(
        model.coefficients.dropna(), {n: PINNED["collinear"][n] for n in ("estimate", "se")}
    )
    assert "“kind[wild]” follows from “species[vole]”" in model.message
    # Neither moderator may claim the voles, whichever comes first.
    turned = mg.meta_regression(data, ["kind", "species", "year"], test="knha").tests
    assert model.tests.adjusted_p.to_dict() == pytest.approx(turned.adjusted_p.to_dict())
    assert turned.df.tolist() == [2, 2, 1]
    new = pd.DataFrame({"species": "vole", "kind": ["wild", "a"], "year": 2000})
    assert model.predict(new).estimate.isna().tolist() == [False, True]


def test_a_moderator_that_is_constant_in_the_complete_rows_is_left_out(data):
    data["extra"] = np.where(data.dose.isna(), "b", "a")
    regression = baseline(data, ["dose", "extra"])["regression"]
    assert [row["term"] for row in regression["coefficients"]] == ["intercept", "dose"]
    assert "cannot use “extra”" in regression["message"]
    assert regression["tests"][1]["alone_k"] == 40


def test_named_models(data):
    names = ["dose", "year", "species"]
    models = {"few": {"moderators": ["species"]}, "bent": {"moderators": [], "quadratic": ["year"]}}
    found = baseline(data, names, reference={"species": "rat"}, models=models)["models"]
    alone = baseline(data, names, reference={"species": "rat"}, moderators=["species"])
    assert found["few"] == alone["regression"]
    assert [row["term"] for row in found["bent"]["coefficients"]] == ["intercept", "year", "year^2"]
    faulty = BaselineSettings(models={"a": {"moderators": ["yaer"], "quadratic": ["species"]}})
    with pytest.raises(mg.InputError, match=r"(?s)'year'\?.*no square"):
        check_baseline(table_of(data, names), faulty)


def test_an_outcome_may_lack_the_reference_level(data):
    settings, rest = BaselineSettings(reference={"species": "rat"}), data[data.species != "rat"]
    with pytest.raises(mg.InputError, match="no level 'rat'"):
        check_baseline(table_of(rest, ["species"]), settings)
    check_baseline(table_of(rest, ["species"]), settings, others=[table_of(data, ["species"])])
    regression = baseline(rest, ["species"], reference={"species": "rat"})["regression"]
    assert "the reference level of “species” is 'mouse'" in regression["message"]


@pytest.mark.parametrize("name", ["independent", "nested"])
def test_pool_is_the_baselines_pooled_estimate(name):
    data = pd.read_csv(FOLDER / f"{name}.csv")
    quick, whole = (
        pool(table_of(data), BaselineSettings(level=99)).to_dict(),
        baseline(data, level=99),
    )
    assert quick == {key: whole["pooled"][key] for key in quick}
    assert np.average(data.yi, weights=whole["weights"]) == pytest.approx(quick["estimate"])


def test_pool_gives_a_reason_in_place_of_an_error():
    found = pool(table_of(pd.read_csv(FOLDER / "nested.csv")), BaselineSettings(method="DL"))
    assert found.estimate is None
    assert "one effect per study" in found.message


@pytest.mark.parametrize("level", [0.95, 100, "high"])
def test_a_level_is_in_percent(data, level):
    with pytest.raises(mg.InputError, match="level"):
        mg.meta_regression(data, level=level)


def test_a_fit_does_not_follow_the_callers_frame(data):
    expected = mg.meta_regression(data.copy(), ["year", "species"])
    model = mg.meta_regression(data, ["year", "species"])
    for name in ("yi", "vi", "year", "species"):
        data.loc[:, name] = data[name].to_numpy()[::-1].copy()
    pd.testing.assert_frame_equal(model.tests, expected.tests)
    pd.testing.assert_frame_equal(model.levels, expected.levels)


def test_holm_equals_statsmodels():
    p = np.array([0.04, np.nan, 0.001, 0.6, 0.04, 0.013])
    assert holm(p)[~np.isnan(p)] == pytest.approx(multipletests(p[~np.isnan(p)], method="holm")[1])


def test_a_fit_draws_on_the_callers_axes(data):
    from matplotlib.figure import Figure

    model, figure = mg.meta_regression(data[:6], "year", study="study"), Figure()
    left, right = figure.subplots(1, 2)
    assert model.forest(left) is model.funnel(right, "SMD") is figure
    assert left.has_data()
    assert right.has_data()


@pytest.mark.parametrize("per_study", [1, 2])
def test_a_moderator_that_varies_by_rounding_alone_costs_only_itself(data, per_study):
    rows = np.arange(len(data))
    data = data.assign(dose=np.where(rows % 3, 0.3, 0.1 + 0.2), study=rows // per_study)
    result = baseline(data, ["dose", "year"])
    dose, year = result["curves"]
    assert (dose["p"], dose["points"]) == (None, [])
    assert "“dose” follows from “intercept”" in dose["message"]
    assert result["regression"]["qm_p"] == pytest.approx(year["p"])


def test_frames_with_numbered_columns_and_a_nested_index(data):
    named = mg.meta_regression(data, ["year", "species"])
    odd = data.set_index(["study", "species"], drop=False)
    odd = mg.meta_regression(odd.rename(columns={"year": 0, "species": 1}), [0, 1])
    assert odd.level_tests.p["1"] == named.level_tests.p["species"]
    pd.testing.assert_frame_equal(odd.curve(0), named.curve("year"))
    assert odd.blup().estimate.tolist() == named.blup().estimate.tolist()
