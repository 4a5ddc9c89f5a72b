"""Shared control groups, combined arms and `aggregate`."""

import numpy as np
import pandas as pd
import pytest
from effect_helpers import COUNTS, MEANS, faults, named, pinned, review
from numpy.testing import assert_allclose

nan = np.nan
GIVEN = named(["yi", "vi"])
SHARED = {"shared_control": "study"}


def covariance(effects):
    control = effects["id: control"].fillna(-1).to_numpy()
    loading = effects["shared: loading"].to_numpy()
    matrix = np.outer(loading, loading) * (control[:, None] == control)
    np.fill_diagonal(matrix, effects.vi)
    return matrix


def test_three_arms_are_as_precise_as_when_combined():
    roles = named(MEANS, ["mean T", "SD T", "n T", "mean C", "SD C", "n C"])
    roles["shared_control"] = "control id"
    found = review("three_arms", "MD", roles, "Study")
    assert covariance(found.effects)[0, 1] == pytest.approx(3.5**2 / 44)
    assert np.linalg.inv(covariance(found.effects)).sum() ** -0.5 == pytest.approx(0.612, abs=2e-3)
    assert (found.summary.participants, found.summary.accounting.sharing) == (135, 2)
    for study, split in [("Study", {"split_control": True}), (None, {})]:
        divided = review("three_arms", "MD", roles | split, study)
        assert divided.effects.n2.tolist() == [22, 22]
        assert covariance(divided.effects)[0, 1] == 0
        assert divided.summary.participants == 135


@pytest.mark.parametrize(
    "measure", ["SMD", "SMDH", "MD", "ROM", "ZCOR", "OR", "RR", "RD", "PETO", "IRR", "IRD"]
)
def test_loadings_give_the_covariance_of_simulated_trials(measure):
    rng, trials = np.random.default_rng(1), 4000
    n = np.array([120, 200, 100])
    shape = (trials, 3)
    if measure in ("IRR", "IRD"):
        roles, arms = ["x1i", "t1i", "x2i", "t2i"], [rng.poisson(n * [0.6, 0.5, 0.4], shape), n]
    elif measure in ("OR", "RR", "RD", "PETO"):
        roles, arms = COUNTS, [rng.binomial(n, [0.45, 0.4, 0.35], shape), n]
    else:
        sd = np.sqrt(rng.chisquare(n - 1, shape) / (n - 1))
        roles, arms = MEANS, [rng.normal([5.4, 5.2, 5], n**-0.5, shape), sd, n]
    arms = [np.broadcast_to(one, shape) for one in arms]
    columns = [one[:, :2].ravel() for one in arms] + [one[:, 2].repeat(2) for one in arms]
    sheet = named(roles, columns) | {"study": np.arange(1, trials + 1).repeat(2)}
    sheet["polarity"] = np.tile([1, -1], trials)
    found = review(sheet, measure, named(roles) | SHARED | {"flip": "polarity"}, "study").effects
    y, loading = (found[name].to_numpy().reshape(-1, 2) for name in ("yi", "shared: loading"))
    assert loading.prod(axis=1).mean() == pytest.approx(np.cov(y.T)[0, 1], rel=0.08)


def test_a_control_is_shared_only_within_one_measurement():
    sheet = named(MEANS, [[6, 7, 60, 70, nan], 2, 20, [5, 5, 50, 50, nan], 2, 20])
    sheet |= {"study": "A", "ti": 1.0}
    found = review(sheet, "SMD", named([*MEANS, "ti"]) | SHARED, "study").effects
    assert found["id: control"].tolist()[:4] == [1, 1, 2, 2]
    assert found["id: control"].notna().all()


def test_ready_made_effects_can_share_a_control():
    sheet = {"study": "A", "yi": [0.1, 0.5], "vi": [0.04, 0.09]}
    found = review(sheet, "GEN", GIVEN | SHARED, "study").effects
    assert covariance(found)[0, 1] == pytest.approx(0.5 * 0.2 * 0.3)
    assert_allclose(review(sheet, "GEN", GIVEN | SHARED).effects.vi, [0.06, 0.135])


@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
def test_aggregate_equals_metafors(rho):
    sheet, merged = pinned("aggregate")["data"], pinned("aggregate")["merged"]
    settings = {"aggregate": {"rho": rho}, "moderators": {"age": "numeric"}}
    found = review(sheet, "GEN", GIVEN, "study", **settings)
    expected = (
        pd.DataFrame(merged[f"{rho:g}"]).set_index("study").loc[found.effects.study.astype(int)]
    )
    assert_allclose(found.effects[["yi", "vi", "age"]], expected[["yi", "vi", "age"]], rtol=1e-10)
    listed = [int(row) for rows in found.effects["id: rows"] for row in rows.split(", ")]
    assert sorted(listed) == found.by_row.row.tolist()
    assert len(listed) == found.summary.accounting.included == 40


@pytest.mark.parametrize("rho", [0, 0.5, 1])
def test_a_plain_mean_equals_metafors(rho):
    sheet, averaged = pinned("aggregate")["data"], pinned("aggregate")["averaged"]
    found = review(sheet, "GEN", GIVEN, "study", aggregate={"rho": rho, "weighted": False}).effects
    expected = pd.DataFrame(averaged[f"{rho:g}"]).set_index("study").loc[found.study.astype(int)]
    assert_allclose(found[["yi", "vi"]], expected[["yi", "vi"]], rtol=1e-10)


@pytest.mark.parametrize("measure", ["COR", "SMD", "PLO"])
def test_a_rows_own_error_gives_it_no_weight_in_a_large_review(measure):
    rng, size = np.random.default_rng(1), 400
    sheet = {
        "COR": {"ri": np.tanh(rng.normal(0.4, 0.2, size)), "ni": 20},
        "SMD": named(MEANS, [rng.normal(0.8, 0.4, size), 1, 8, 0, 1, 8]),
        "PLO": {"xi": rng.binomial(100, 0.18, size), "ni": 100},
    }[measure]
    roles, sheet = named(list(sheet)), sheet | {"study": np.arange(size) // 4 + 1}
    found = review(sheet, measure, roles, "study", aggregate={})
    own = review(sheet, measure, roles | {"variance": "own"}, "study", aggregate={})
    assert found.summary.accounting.reweighted
    assert not own.summary.accounting.reweighted
    plain = found.by_row.groupby("study", sort=False, observed=True).yi.mean()
    assert_allclose(found.effects.yi, plain, atol=0.01)
    assert abs(own.effects.yi.mean() - plain.mean()) > 0.02


def test_a_wild_effect_keeps_its_small_weight():
    sheet = named(MEANS, [[0.2, 0.9, 0.5] * 9 + [0.2, 0.9, 30], 1, 12, 0, 1, 12])
    sheet["study"] = np.arange(30) // 3 + 1
    found = review(sheet, "SMD", named(MEANS) | {"variance": "pooled"}, "study", aggregate={})
    assert found.summary.accounting.reweighted
    assert abs(found.effects.yi).max() < 1.5


def test_ample_samples_keep_their_own_weights():
    sheet = {"ri": [0.3, 0.32, 0.1, 0.15], "ni": 400, "study": list("AABB")}
    found, own = (
        review(sheet, "COR", named(["ri", "ni"]) | {"variance": one}, "study", aggregate={})
        for one in (None, "own")
    )
    assert found.effects.equals(own.effects)


def test_a_plain_mean_counts_each_row_of_a_shared_control():
    sheet = named(MEANS, [[6, 7, 8], [2, 3, 1], [20, 30, 12], [5, 5, 3], 2, 25]) | {"study": "A"}
    arguments = (sheet, "MD", named(MEANS) | SHARED, "study")
    rows = review(*arguments).effects
    found = review(*arguments, aggregate={"rho": 0, "weighted": False}).effects
    assert found.yi[0] == pytest.approx(rows.yi.mean())
    assert found.vi[0] == pytest.approx(covariance(rows).mean())
    assert "weighted: false" in faults(*arguments, aggregate={"rho": 1})[0].message


def test_a_shared_control_is_told_by_several_columns():
    sheet = named(MEANS, [7, 2, 20, [5, 5, 5, 6, 0, 0, 5, 5], 2, 24]) | {"study": "A"}
    sheet["species"] = ["frog", "Frog", "toad", "frog", "frog", "frog", None, None]
    roles = named(MEANS) | {"shared_control": ["species", "m2i"], "split_control": True}
    assert review(sheet, "MD", roles, "study").effects.n2.tolist() == [12, 12, 24, 24] * 2


def test_moderators_that_differ_within_a_group():
    sheet = {"study": list("AAABBCC"), "yi": np.arange(7) / 10, "vi": 0.1}
    sheet["sex"] = ["f", "m", "f", "m", None, None, None]
    sheet["dose"] = ["low", "high", "mid", "high", None, "low", "low"]
    sheet["age"] = [0.1, 0.1, 0.1, 30, nan, 10, 20]
    dose = {"type": "ordinal", "levels": ["low", "mid", "high"]}
    moderators = {"sex": "nominal", "dose": dose, "age": "numeric"}
    found = review(sheet, "GEN", GIVEN, "study", aggregate={}, moderators=moderators, label="sex")
    assert found.effects.label.tolist() == ["A", "B", "C"]
    assert found.effects.sex.tolist() == ["mixed", "m", nan]
    assert found.effects.dose.tolist() == ["mid", "high", "low"]
    assert found.effects.age.tolist() == [0.1, 30, 15]
    assert [(one.moderator, one.rows) for one in found.summary.accounting.missing] == [("sex", 1)]


def test_aggregate_uses_the_covariance_of_a_shared_control():
    sheet = named(MEANS, [[6, 7, 8, 4], [2, 3, 1, 2], [20, 30, 12, 9], 5, 2, 25])
    sheet |= {"study": "A", "drug": list("aabb")}
    rows = review(sheet, "SMD", named(MEANS) | SHARED, "study").effects
    roles = named(MEANS) | SHARED | {"variance": "own"}
    found = review(sheet, "SMD", roles, "study", aggregate={"within": "drug"})
    matrix, weights = covariance(rows), np.zeros((2, 4))
    for group, at in enumerate([slice(0, 2), slice(2, 4)]):
        inverse = np.linalg.inv(matrix[at, at])
        weights[group, at] = inverse.sum(axis=0) / inverse.sum()
    assert_allclose(found.effects.yi, weights @ rows.yi)
    assert_allclose(covariance(found.effects), weights @ matrix @ weights.T)
    assert found.effects.n1.tolist() == [50, 21]


def test_a_table_without_events_has_no_weight_in_its_group():
    sheet = named(COUNTS, [[0, 4, 0, 0], 30, [0, 9, 0, 0], 10]) | {"study": list("AABB")}
    found = review(sheet, "RR", named(COUNTS), "study", aggregate={})
    assert found.effects.yi[0] == found.by_row.yi[1]
    assert found.effects["count: events1"][1] == 0


def test_aggregated_rows_keep_counts_that_are_as_informative():
    def merged(cells, **effect):
        sheet = named(COUNTS, cells) | {"study": "A", "way": [1, -1]}
        found = review(sheet, "RR", named(COUNTS) | effect, "study", aggregate={}).effects
        return found.filter(regex="count: (events|total)").iloc[0].tolist(), found.vi[0]

    counts, variance = merged([[6, 6], 30, 9, 60])
    assert counts == [8, 40, 12, 80]
    assert variance == pytest.approx(1 / 8 - 1 / 40 + 1 / 12 - 1 / 80)
    assert merged([[6, 9], [30, 60], [9, 6], [60, 30]], flip="way")[0] == counts
    assert merged([[6, 4], 30, 9, 60], **SHARED)[0] == [10, 60, 9, 60]


@pytest.mark.parametrize("spread", ["sd1i", "se1i"])
def test_combined_arms_are_one_sample(spread):
    rng = np.random.default_rng(1)
    low, high, control = (pd.Series(rng.normal(m, 1, n)) for m, n in [(1, 9), (2, 14), (0, 11)])

    def effects(samples, combine):
        rows = [
            (one.mean(), one.std() if spread == "sd1i" else one.sem(), len(one)) for one in samples
        ]
        sheet = pd.DataFrame(rows, columns=["m1i", spread, "n1i"])
        arm = [*"xy"[: len(samples) - 1], "control"]
        arms = {"column": "arm", "control": "control", "combine": combine}
        return review(
            sheet.assign(study="A", arm=arm), "SMD", named(list(sheet)), "study", arms=arms
        )

    found, whole = (
        effects([low, high, control], True),
        effects([pd.concat([low, high]), control], False),
    )
    names = ["yi", "vi", "n1", "n2", "from: m1i", f"from: {spread}"]
    assert_allclose(found.effects[names], whole.effects[names])
    assert (found.summary.k, found.summary.participants) == (1, 34)


def test_combined_arms_keep_their_counts():
    sheet = {
        "study": list("AAABB"),
        "arm": list("xycxc"),
        "ai": [0, 3, 5, 1, 2],
        "n1i": [10, 20, 30, 8, 9],
    }
    arms = {"column": "arm", "control": "c", "combine": True}
    found = review(sheet, "OR", named(["ai", "n1i"]), "study", arms=arms).effects
    assert found.filter(regex="count: (events|total)").to_numpy().tolist() == [
        [3, 30, 5, 30],
        [1, 8, 2, 9],
    ]
    assert found.yi[0] == pytest.approx(np.log(3 / 27 * 25 / 5))
