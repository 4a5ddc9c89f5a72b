"""Invariances, awkward data and messages."""

import re
import tracemalloc

import baseline_helpers
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metagrove as mg
from metagrove.models import check_baseline
from metagrove.models.kernels.independent import METHODS
from metagrove.plan.baseline import BaselineSettings

pytestmark = pytest.mark.filterwarnings("error")
MAIN = ["dose", "year", "blind", "species"]


@pytest.fixture(params=["independent", "nested"])
def data(request, pinned):
    return pd.read_csv(pinned / f"baseline/{request.param}.csv")


def baseline(data, names=MAIN, **settings):
    return baseline_helpers.baseline(data, names, **settings)


def test_sorting_changes_no_bit(data):
    data["yi"] = data.yi.round(1)
    shuffled = data.sample(frac=1, random_state=1)
    before, after = baseline(data), baseline(shuffled)
    assert after.pop("weights") == np.array(before.pop("weights"))[shuffled.index].tolist()
    for result in (before, after):
        result["study_means"].sort(key=lambda row: row["study"])
    assert after == before


@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e-6), (0, 1e8)])
def test_units_change_no_test(data, shift, scale):
    moved = data.assign(yi=data.yi * scale + shift, vi=data.vi * scale**2, year=data.year + 1e7)
    before, after = (mg.meta_regression(d, MAIN, study="study") for d in (data, moved))
    assert after.tau2 == pytest.approx(before.tau2 * scale**2, rel=1e-6)
    assert after.coefficients.p[1:].tolist() == pytest.approx(
        before.coefficients.p[1:].tolist(), 1e-5
    )
    assert after.qm_p == pytest.approx(before.qm_p, rel=1e-5)
    assert after.tau2_high == pytest.approx(before.tau2_high * scale**2, rel=1e-5)


# HS divides by the sum of the weights, so it truly depends on that one variance.
@pytest.mark.parametrize("method", sorted(set(METHODS) - {"HS"}))
def test_one_almost_exact_effect(data, method):
    study = "study" if method in ("REML", "ML", "FE") else None
    tiny, small = (
        mg.meta_regression(
            data.assign(vi=[v, *data.vi[1:]]), MAIN, study=study, method=method, rho=0
        )
        for v in (1e-10, 1e-8)
    )
    for name in ("qe", "i2", "tau2", "tau2_se", "tau2_high"):
        expected = pytest.approx(getattr(small, name), rel=1e-3, abs=1e-2, nan_ok=True)
        assert getattr(tiny, name) == expected, name
    assert tiny.coefficients.estimate.tolist() == pytest.approx(
        small.coefficients.estimate.tolist(), rel=0.02, abs=1e-4
    )


def test_an_endless_variance_counts_for_nothing(data):
    padded = mg.meta_regression(data.assign(vi=[1e300, *data.vi[1:]]))
    assert padded.tau2 == pytest.approx(mg.meta_regression(data[1:]).tau2)


def test_ids_that_never_repeat_are_independent(pinned):
    data = pd.read_csv(pinned / "baseline/independent.csv")
    named, plain = (mg.meta_regression(data, MAIN, study=study) for study in ("study", None))
    pd.testing.assert_frame_equal(named.coefficients, plain.coefficients)
    assert (named.test, named.k, named.dropped) == ("adhoc", 37, 3)


def test_reference_level(data):
    usual = mg.meta_regression(data, "species", study="study").coefficients.estimate
    chosen = mg.meta_regression(data, "species", study="study", reference={"species": "Rat"})
    assert chosen.reference == {"species": "rat"}
    assert chosen.coefficients.estimate["species[mouse]"] == pytest.approx(-usual["species[rat]"])


def test_an_interaction_alone_has_its_main_effects(data):
    result = baseline(data, moderators=MAIN, interactions=[["dose", "blind"]])["regression"]
    pair = mg.meta_regression(
        data, ["dose", "blind"], study="study", interactions=[["dose", "blind"]]
    )
    assert result["coefficients"][-1]["term"] == "dose:blind[yes]"
    assert result["tests"][-1]["alone_p"] == pytest.approx(pair.coefficients.p.iloc[-1])


def test_all_faulty_settings_are_listed(pinned):
    settings = BaselineSettings(
        method="DL", reference={"species": "ratt", "dose": 1}, interactions=[["dose", "blnd"]]
    )
    with pytest.raises(mg.InputError) as caught:
        check_baseline(
            baseline_helpers.table_of(pd.read_csv(pinned / "baseline/nested.csv"), MAIN), settings
        )
    for words in ("4 problems", "'blind'?", "'rat'?", "numeric", "DL needs one effect per study"):
        assert words in str(caught.value)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (lambda data: 3.0, "cannot use “extra”: all its rows"),
        (lambda data: np.nan, "cannot use “extra”: values are missing"),
        (lambda data: 2 * data.year - 7, "“extra” follows from “intercept”, “year”"),
        (lambda data: data.species == "rat", r"“extra\[True\]” follows from “species\[rat\]”"),
    ],
)
def test_a_useless_moderator_costs_only_its_own_term(data, column, words):
    data["extra"] = column(data)
    with pytest.raises(mg.InputError, match=words):
        mg.meta_regression(data, [*MAIN, "extra"], study="study")
    regression, usual = (baseline(data, names)["regression"] for names in ([*MAIN, "extra"], MAIN))
    assert re.search(words, regression["message"])
    assert regression["tests"][-1]["adjusted_p"] is None
    for key in ("estimate", "se"):
        found = [row[key] for row in regression["coefficients"] if row[key] is not None]
        assert found == pytest.approx([row[key] for row in usual["coefficients"]], rel=1e-6)


def test_too_many_coefficients_leave_the_tests_of_each_moderator(data):
    data["extra"], words = data.index.astype(str), r"need at least \d+ studies.*“extra” \(\d+\)"
    with pytest.raises(mg.InputError, match=words):
        mg.meta_regression(data, [*MAIN, "extra"], study="study")
    regression = baseline(data, [*MAIN, "extra"])["regression"]
    assert (regression["tau2"], regression["coefficients"]) == (None, [])
    assert re.search(words, regression["message"])
    assert all(test["alone_p"] is not None for test in regression["tests"][:4])


def test_a_thousand_levels_are_refused_quickly():
    data = mg.simulate_studies(
        5000, 30, moderators={"lab": {"type": "nominal", "levels": 1000}}, seed=1
    )
    with pytest.raises(mg.InputError, match=r"limit of 250.*“lab” \(99\d\)"):
        mg.meta_regression(data, "lab")


def test_one_study(data):
    first = data[data.study == data.study.iloc[-1]]
    result = baseline(first)
    assert result["pooled"]["se"] == result["pooled"]["se_model"] > 0
    assert "only one study" in result["pooled"]["message"]
    assert result["pooled"]["prediction_low"] is None
    assert result["influence"]["rows"] == []


def test_constant_effects_keep_their_uncertainty(data):
    result = baseline(data.assign(yi=0.3))
    pooled = result["pooled"]
    assert (pooled["estimate"], pooled["tau2"], pooled["se"]) == (0.3, 0, pooled["se_model"])
    assert pooled["ci_low"] < 0.3 < pooled["ci_high"]


ROW = st.tuples(
    st.integers(0, 5),
    st.sampled_from([0.0, 0.3, -1.7, 2.0, 500.0]),
    st.sampled_from([1e-10, 0.01, 0.04, 50.0]),
    st.sampled_from([0.0, 1.0, 2.5, np.nan]),
    st.sampled_from(["a", "b", None]),
)


@given(st.lists(ROW, min_size=1, max_size=10), st.sampled_from(METHODS))
def test_any_small_review_gets_a_pooled_estimate(rows, method):
    data = pd.DataFrame(rows, columns=["study", "yi", "vi", "dose", "kind"])
    if method not in ("REML", "ML", "FE"):
        data["study"] = data.index
    result = baseline(data, ["dose", "kind"], method=method)
    assert result["pooled"]["se"] > 0
    assert result["regression"]["coefficients"] or result["regression"]["message"]


def test_large_reviews_refit_the_most_influential_studies():
    data = mg.simulate_studies(20_000, {"mean": 50, "sd": 15}, tau2=0.05, seed=1)
    data.loc[1234, "yi"] = 6
    influence = baseline(data, [])["influence"]
    assert (influence["studies"], influence["refitted"]) == (20_000, 100)
    assert max(influence["rows"], key=lambda row: row["cooks_distance"])["study"] == "Study 01235"


def test_a_huge_study_needs_no_square_matrix():
    data = mg.simulate_studies(12_000, {"mean": 50, "sd": 15}, moderators={"x": "numeric"}, seed=1)
    data["study"] = np.maximum(data.index // 100, 99)
    mg.meta_regression(data.iloc[::50], "x", study="study")
    tracemalloc.start()
    model = mg.meta_regression(data, "x", study="study")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.coefficients.df.notna().all()
    assert peak < 50e6  # the study's own covariance matrix would take 800 MB


def test_results_show_themselves(data):
    model = mg.meta_regression(data.rename(columns={"dose": "<b>"}), "<b>", study="study")
    assert f"{model.coefficients.estimate['<b>']:.4f}" in repr(model)
    assert "<b>" not in model._repr_html_()
    assert len(mg.meta_regression(data, study="study").influence()) == data.study.nunique()


def test_influence_says_why_a_study_has_no_row(monkeypatch):
    data = pd.DataFrame({"yi": np.sin(np.arange(12)), "vi": 0.1})
    with pytest.raises(mg.InputError, match="at least 3 studies"):
        mg.meta_regression(data[:2]).influence()
    monkeypatch.setattr("metagrove.models.influence.MOST_REFITS", 5)
    with pytest.warns(UserWarning, match="The 5 of 12 studies"):
        assert len(mg.meta_regression(data).influence()) == 5


def test_a_moderator_cannot_share_its_name_with_an_interaction():
    data = pd.DataFrame(np.random.default_rng(0).random((20, 5)), None, [*"mf", "m:f", "yi", "vi"])
    with pytest.raises(mg.InputError, match="also the name of an interaction"):
        mg.meta_regression(data, ["m", "f", "m:f"], interactions=[["m", "f"]])
