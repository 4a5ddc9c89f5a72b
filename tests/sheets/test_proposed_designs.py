"""`init` on made-up sheets of each design: its plan gives the effects that the design has."""

import numpy as np
import pandas as pd
import pytest
from proposal_helpers import effects_proposed, proposal, trials

from metagrove.sheets.proposal import propose_plan


@pytest.fixture(scope="module")
def cells():
    return trials()


def hedges(df):
    return 1 - 3 / (4 * df - 1)


def morris(cells):
    df = cells.n - 2
    pooled = np.sqrt(((cells.n1 - 1) * cells.pres1**2 + (cells.n2 - 1) * cells.pres2**2) / df)
    return (hedges(df) * (cells.ch1 - cells.ch2) / pooled).tolist()


def rows_of(cells, parts):
    """`parts` has the labels and the columns of each kind of row."""
    blocks = [
        pd.DataFrame({"study": cells.id, **labels, **{k: cells[v] for k, v in columns.items()}})
        for labels, columns in parts
    ]
    return pd.concat(blocks).sort_values("study", kind="stable")


@pytest.mark.parametrize(("before", "after"), [("Baseline", "6 weeks"), (0, 12)])
def test_baselines_in_rows_become_pretests(before, after, cells, tmp_path):
    parts = [
        ({"arm": arm, "time": time}, {"n": f"n{at}", "mean": f"{mean}{at}", "sd": f"{sd}{at}"})
        for at, arm in [(1, "Yoga"), (2, "Waitlist")]
        for time, mean, sd in [(before, "pre", "pres"), (after, "m", "s")]
    ]
    rows_of(cells, parts).to_csv(tmp_path / "a.csv", index=False)
    assert "is the change to be compared?" in propose_plan(tmp_path / "a.csv")
    assert effects_proposed(tmp_path, "study").yi.tolist() == pytest.approx(morris(cells), abs=1e-3)


def test_yes_and_no_are_events_and_non_events(cells, tmp_path):
    parts = [
        ({"drug": drug}, {"Rash yes": f"e{at}", "Rash no": f"f{at}"})
        for at, drug in [(1, "Aspirin"), (2, "Placebo")]
    ]
    rows_of(cells, parts).to_csv(tmp_path / "a.csv", index=False)
    odds = np.log(cells.e1 * cells.f2 / (cells.e2 * cells.f1))
    assert effects_proposed(tmp_path, "study").yi.tolist() == pytest.approx(odds.tolist())


@pytest.mark.parametrize(
    ("name", "labels"), [("site", ["north", "south"]), ("Group", ["1_a", "1_b", "1_c"])]
)
def test_arms_with_no_named_control_are_asked_about(name, labels, cells, tmp_path):
    columns = [("n1", "m1", "s1"), ("n2", "m2", "s2"), ("n1", "pre1", "pres1")]
    parts = [
        ({name: label}, dict(zip(["n", "Mean", "SD"], own, strict=True)) | {"Diet_kJ_g": "age1"})
        for label, own in zip(labels, columns, strict=False)
    ]
    rows_of(cells, parts).to_csv(tmp_path / "a.csv", index=False)
    text = propose_plan(tmp_path / "a.csv")
    assert f"arms: {{column: {name}, control: FILL_IN}}" in text
    assert "are the rows arms?" in text and "m1i: Mean" in text


def test_a_reported_correlation_goes_before_the_assumed_one(cells, tmp_path):
    cells = cells.assign(paired=cells.alpha.where(cells.id <= 8))
    header = "n,x_near,sd_near,x_far,sd_far,r"
    review, _ = proposal(tmp_path, cells, header, "n1 m1 s1 m2 s2 paired")
    assert review["effect"]["measure"] == "SMCC" and not review["moderators"]
    spread = np.sqrt(cells.s1**2 + cells.s2**2 - 2 * cells.paired.fillna(0.5) * cells.s1 * cells.s2)
    expected = hedges(cells.n1 - 1) * (cells.m1 - cells.m2) / spread
    assert effects_proposed(tmp_path).yi.tolist() == pytest.approx(expected.tolist(), abs=1e-3)


def test_pre_post_rows_keep_their_routes_beside_a_reported_correlation(cells, tmp_path):
    cells = cells.assign(paired=cells.alpha.where(cells.id <= 8))
    cells.loc[23, ["pre1", "pre2"]] = np.nan
    header = [f"{group} {name}" for group in "TC" for name in ("n", "pre M", "pre SD", "M", "SD")]
    columns = "n1 pre1 pres1 m1 s1 n2 pre2 pres2 m2 s2 paired"
    proposal(tmp_path, cells, ",".join([*header, "pre-post r"]), columns)
    effects = effects_proposed(tmp_path)
    assert effects["from: ri"][:23].tolist() == cells.paired.fillna(0.5)[:23].tolist()
    assert effects.route.tolist() == ["pre-post"] * 23 + ["means and SD"]


def test_the_means_of_two_correlated_variables_are_no_pairs(cells, tmp_path):
    cells = cells.assign(own=cells.p / 2 + 0.3)
    header = "N,stress M,stress SD,sleep M,sleep SD,r"
    review, _ = proposal(tmp_path, cells, header, "n m1 s1 m2 s2 own")
    assert review["effect"] == {"measure": "ZCOR", "ri": "r", "ni": "N"}


def test_rows_with_medians_or_intervals_take_their_own_routes(cells, tmp_path):
    kind, sheet = cells.index % 3, {}
    for at, group in [(1, "exp"), (2, "ctrl")]:
        own = {name: cells[f"{name}{at}"] for name in ("n", "m", "s", "lo", "hi")}
        sheet |= {
            f"{group} n": own["n"],
            f"{group} mean": own["m"].where(kind < 2),
            f"{group} SD": own["s"].where(kind == 0),
            f"{group} lower CI": own["lo"].where(kind == 1),
            f"{group} upper CI": own["hi"].where(kind == 1),
            f"{group} median": own["m"].where(kind == 2),
            f"{group} Q1": (own["m"] - 0.6745 * own["s"]).where(kind == 2),
            f"{group} Q3": (own["m"] + 0.6745 * own["s"]).where(kind == 2),
        }
    pd.DataFrame(sheet).to_csv(tmp_path / "a.csv", index=False)
    effects = effects_proposed(tmp_path)
    routes = ["means and SD", "means and intervals", "median and quartiles"]
    assert effects.route.tolist() == routes * 8
    assert effects.yi.tolist() == pytest.approx(cells.g.tolist(), abs=0.08)


def test_a_median_with_its_quartiles_in_one_cell(cells, tmp_path):
    for at in "12":
        parts = cells[[f"m{at}", f"lo{at}", f"hi{at}"]].itertuples(index=False)
        cells = cells.assign(**{f"cell{at}": ["{} ({}-{})".format(*own) for own in parts]})
    header = "Drug median (IQR),Drug n,Placebo median (IQR),Placebo n"
    proposal(tmp_path, cells, header, "cell1 n1 cell2 n2")
    assert effects_proposed(tmp_path).route.tolist() == ["median and quartiles"] * 24


def test_an_effect_with_reference_rows_loses_to_the_arms(cells, tmp_path):
    cells = cells.assign(zero=0.0, tiny=1e-6)
    parts = [
        ({"group": "control"}, {"cases": "e2", "n": "n2", "logrr": "zero", "se": "tiny"}),
        ({"group": "treatment"}, {"cases": "e1", "n": "n1", "logrr": "lrr", "se": "lse"}),
    ]
    rows_of(cells, parts).to_csv(tmp_path / "a.csv", index=False)
    odds = np.log(cells.e1 * cells.f2 / (cells.e2 * cells.f1))
    assert effects_proposed(tmp_path, "study").yi.tolist() == pytest.approx(odds.tolist())


@pytest.mark.parametrize(
    ("header", "columns"),
    [("r,N,zz", "r n z"), ("g,se,zz", "g se w"), ("cases,total,zz", "e n pct")],
)
def test_the_effect_in_another_form_is_no_moderator(header, columns, cells, tmp_path):
    review, _ = proposal(tmp_path, cells, f"{header},year", f"{columns} year")
    assert review["moderators"] == {"year": "numeric"}


def test_moderators_make_no_further_outcome(cells, tmp_path):
    header = "es_sleep,se_sleep,delay_difference,delay_difference_se"
    review, _ = proposal(tmp_path, cells, header, "g se ch1 s2")
    assert review["effect"]["yi"] == "es_sleep"


def test_an_r_beyond_one_is_no_correlation(cells, tmp_path):
    review, _ = proposal(tmp_path, cells.assign(wide=3 * cells.g), "R,v", "wide v")
    assert review["effect"] == {"measure": "GEN", "yi": "R", "vi": "v"}


def test_a_sheet_with_no_header_is_asked_about(cells, tmp_path):
    assert (
        "add a header" in proposal(tmp_path, cells.assign(a="x"), "A,7,31,9,33", "a e1 n1 e2 n2")[1]
    )


def test_one_pooled_sd_serves_both_groups(cells, tmp_path):
    cells = cells.assign(pooled=cells.eval("sqrt(((n1-1) * s1**2 + (n2-1) * s2**2) / (n-2))"))
    header = "Control mean,Treatment mean,Pooled SD,n control,n treatment"
    assert "of each group" in proposal(tmp_path, cells, header, "m2 m1 pooled n2 n1")[1]
    expected = hedges(cells.n - 2) * (cells.m1 - cells.m2) / cells.pooled
    assert effects_proposed(tmp_path).yi.tolist() == pytest.approx(expected.tolist(), abs=1e-3)


def test_a_column_of_mixed_statistics_gets_a_route_for_each(cells, tmp_path):
    is_t = cells.index % 3 == 2
    t = cells.r * np.sqrt((cells.n - 2) / (1 - cells.r**2))
    cells = cells.assign(kind=np.where(is_t, "t", "r"), value=t.where(is_t, cells.r))
    proposal(tmp_path, cells, "N,Statistic,Value", "n kind value")
    assert effects_proposed(tmp_path).yi.tolist() == pytest.approx(cells.z.tolist(), abs=1e-3)
