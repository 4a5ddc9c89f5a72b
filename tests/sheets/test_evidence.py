"""`init` reads the cells where the headers do not tell, and marks what stays unsure."""

import numpy as np
import pandas as pd
import proposal_helpers
import pytest
import yaml

from metagrove.sheets.proposal import propose_plan


@pytest.fixture(scope="module")
def cells():
    own = proposal_helpers.trials()
    return own.assign(kind=["r", "beta", "r"] * 8, sparse=own.g.where(own.index < 4))


def proposal(*arguments):
    review, doubt = proposal_helpers.proposal(*arguments)
    return review.get("effect"), doubt


@pytest.mark.parametrize(
    ("header", "columns", "measure", "roles"),
    [
        ("aa,bb,dd,ff,hh,jj", "m1 s1 n1 m2 s2 n2", "SMD", "m1i sd1i n1i m2i sd2i n2i"),
        ("aa,bb,dd,ff,hh,jj", "n1 n2 m1 m2 s1 s2", "SMD", "n1i n2i m1i m2i sd1i sd2i"),
        (
            "Oak,SE plot A,N plot A,Pine,SE plot B,N plot B",
            "m1 s1 n1 m2 s2 n2",
            "SMD",
            "m1i se1i n1i m2i se2i n2i",
        ),
        ("aa,bb,dd,ff", "e1 n1 e2 n2", "OR", "ai n1i ci n2i"),
        ("aa,bb,dd", "g low high", "GEN", "yi ci_low ci_high"),
    ],
)
def test_private_headers_are_read_by_their_cells_and_marked(
    header, columns, measure, roles, cells, tmp_path
):
    effect, doubt = proposal(tmp_path, cells, header, columns)
    assert effect == {"measure": measure} | dict(zip(roles.split(), header.split(","), strict=True))
    assert "FILL_IN" in doubt


@pytest.mark.parametrize(("computed", "measure"), [("g", "SMD"), ("rom", "ROM")])
def test_a_computed_effect_shows_the_measure_and_the_control(computed, measure, cells, tmp_path):
    header = "pine_mean,pine_sd,pine_n,oak_mean,oak_sd,oak_n,zz"
    effect, doubt = proposal(tmp_path, cells, header, f"m2 s2 n2 m1 s1 n1 {computed}")
    assert (effect["measure"], effect["m1i"], effect["n2i"]) == (measure, "oak_mean", "pine_n")
    assert not doubt


def test_a_printed_ratio_shows_the_measure_of_counts(cells, tmp_path):
    effect, doubt = proposal(tmp_path, cells, "Ee,Ne,Ec,Nc,zz", "e1 n1 e2 n2 rr")
    assert (effect["measure"], effect["ai"], doubt) == ("RR", "Ee", "")


def test_the_sizes_show_what_a_variance_is(cells, tmp_path):
    effect, doubt = proposal(tmp_path, cells, "es,var,n1,n2", "g v n1 n2")
    assert (effect, doubt) == ({"measure": "SMD", "yi": "es", "vi": "var"}, "")
    effect, doubt = proposal(tmp_path, cells, "es,var,n1,n2", "g se n1 n2")
    assert effect == {"measure": "SMD", "yi": "es", "sei": "var"}
    assert "standard errors" in doubt


@pytest.mark.parametrize(
    ("header", "columns", "words"),
    [
        ("effect size,N,type", "r n1 kind", "mix the statistics that 'type' lists"),
        ("g,se", "sparse se", "only 4 rows"),
        ("mean,sd,n", "m1 s1 n1", "unsure"),
        ("t_mean,t_sd,t_n,c_mean,c_sd,c_n", "m1 s1 n1 m2 v n2", "SDs differ greatly"),
        ("g,se,d,se d", "g se lrr lse", "and not that of"),
        ("M1,SD1,N1,M2,SD2,N2", "m1 s1 n1 m2 s2 n2", "is 'M2' the control's?"),
    ],
)
def test_what_is_unsure_is_marked(header, columns, words, cells, tmp_path):
    assert words in proposal(tmp_path, cells, header, columns)[1]


@pytest.mark.parametrize(
    ("header", "columns", "words"),
    [
        ("t_mean,t_sd,t_n,c_mean,c_sd,c_n,type", "m1 s1 n1 m2 s2 n2 spread", "what 'type' says"),
        (
            "f1_m,f1_sd,f1_n,f2_m,f2_sd,f2_n,ctrl_m,ctrl_sd,ctrl_n",
            "m1 s1 n1 pre1 pres1 n1 m2 s2 n2",
            "and not that of 'f",
        ),
        ("rr,se", "doses se", "reference groups"),
        ("p/q/r,num", "e1 n1", "number of events?"),
        ("aa_bb,n", "signed n1", "hold correlations?"),
    ],
)
def test_likely_headers_with_unlikely_cells_are_marked(header, columns, words, cells, tmp_path):
    cells = cells.assign(spread=["SD", "SE"] * 12, doses=[1, 1.3, 1.7] * 8, signed=cells.r - 0.2)
    assert words in proposal(tmp_path, cells, header, columns)[1]


def test_a_counter_is_no_size_and_a_treatment_no_control(cells, tmp_path):
    arms = ["Treatment (healthy diet)", "Treatment as usual"] * 12
    cells = cells.assign(arm=arms, counter=range(1, 25), study=cells.index // 2)
    effect, _ = proposal(
        tmp_path, cells, "study,arm,group no,N,mean,sd", "study arm counter n1 m1 s1"
    )
    assert effect["n1i"] == "N"
    assert "control: [Treatment as usual]" in propose_plan(tmp_path / "a.csv")


def test_the_sheets_effect_goes_first_where_it_reverses_some_rows(cells, tmp_path):
    cells = cells.assign(aligned=cells.g * np.tile([1, 1, -1], 8))
    groups = "t_mean,t_sd,t_n,c_mean,c_sd,c_n", "m1 s1 n1 m2 s2 n2"
    effect, _ = proposal(tmp_path, cells, f"{groups[0]},es,v", f"{groups[1]} g v")
    assert effect["m1i"] == "t_mean"
    effect, _ = proposal(tmp_path, cells, f"{groups[0]},es,v", f"{groups[1]} aligned v")
    assert effect == {"measure": "SMD", "yi": "es", "vi": "v"}
    effect, _ = proposal(tmp_path, cells, "g,se,y,v", "g se aligned v")
    assert effect["yi"] == "y"


def test_numbers_that_repeat_are_a_shared_controls(cells, tmp_path):
    shared = cells.iloc[cells.index // 2 * 2].reset_index()
    cells = cells.assign(
        m1=shared.m2 * cells.m1 / cells.m2, m2=shared.m2, s2=shared.s2, n2=shared.n2
    )
    cells = cells.assign(s1=cells.m1 * cells.alpha / 3)
    header = "oak_mean,oak_sd,oak_n,pine_mean,pine_sd,pine_n"
    assert proposal(tmp_path, cells, header, "m2 s2 n2 m1 s1 n1")[0]["m2i"] == "oak_mean"


def test_a_column_of_text_shows_which_numbered_group_is_the_control(cells, tmp_path):
    cells = cells.assign(first="Placebo", second="Aspirin")
    header, columns = "drug 1,drug 2,events 1,n 1,events 2,n 2", "first second e2 n2 e1 n1"
    effect, doubt = proposal(tmp_path, cells, header, columns)
    assert (effect["ai"], effect["n2i"], doubt) == ("events 2", "n 1", "")


def test_other_measures_and_a_column_of_signs_are_pointed_to(cells, tmp_path):
    cells = cells.assign(sign=[1, -1] * 12)
    _, doubt = proposal(tmp_path, cells, "Ee,Ne,Ec,Nc,reverse", "e1 n1 e2 n2 sign")
    assert "does 'reverse' mark effects to reverse?" in doubt
    assert "In place of OR, the same columns give RR," in propose_plan(tmp_path / "a.csv")


def test_given_effects_of_several_outcomes(cells, tmp_path):
    header = "g sleep,se sleep,g pain,se pain"
    review, _ = proposal_helpers.proposal(tmp_path, cells, header, "g se lrr lse")
    assert {name: one["effect"]["sei"] for name, one in review["outcomes"].items()} == {
        "sleep": "se sleep",
        "pain": "se pain",
    }


def test_codes_for_a_missing_result_are_declared(cells, tmp_path):
    cells = cells.assign(
        g=cells.g.where(cells.id % 2 == 0, "-"), se=cells.se.replace(cells.se[0], -99)
    )
    review, _ = proposal_helpers.proposal(tmp_path, cells, "g,se", "g se")
    assert review["missing"] == {"g": ["-"], "se": ["-99.0"]}


def test_arms_keep_no_baselines_and_may_have_several_controls(cells, tmp_path):
    cells = cells.assign(
        study=np.where(cells.index % 6, None, "S" + cells.id.astype(str)),
        arm=["Yoga", "Placebo", "Usual care"] * 8,
        time=np.tile(np.repeat(["Baseline", "6 weeks"], 3), 4),
    )
    review, _ = proposal_helpers.proposal(
        tmp_path, cells, "Study,Arm,Time point,Cases,Sample size", "study arm time e1 n1"
    )
    assert review["effect"] == {"measure": "OR", "ai": "Cases", "n1i": "Sample size"}
    assert (review["arms"]["within"], review["arms"]["several_controls"]) == (
        ["Time point"],
        "combine",
    )
    assert review["exclude"] == [{"Time point": "Baseline"}]
    assert "gives 4 in 24 rows, if you add it to `fill_down`" in propose_plan(tmp_path / "a.csv")


def test_a_row_of_column_numbers_or_instructions_is_no_header(cells, tmp_path):
    rows = cells[["id", "g", "v", "year"]].to_csv(index=False, header=False)
    (tmp_path / "a.csv").write_text(
        f"fill in,for each,of the,papers\n1,2,3,4\nid,yi,vi,year\n{rows}"
    )
    review = yaml.safe_load(propose_plan(tmp_path / "a.csv"))["reviews"]["a"]
    assert (review["header_row"], review["effect"]["yi"]) == (3, "yi")


def test_worksheets_that_are_as_likely_are_named(cells, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name in ("Pain", "Sleep"):
            cells[["id", "g", "se"]].to_excel(book, sheet_name=name, index=False)
    text = propose_plan(tmp_path / "a.xlsx")
    assert "sheet: Pain\n" in text and "is this the worksheet, and not 'Sleep'?" in text


@pytest.mark.parametrize("seed", range(30))
def test_any_mix_of_headers_and_cells_gives_a_plan(seed, cells, tmp_path):
    rng = np.random.default_rng(seed)
    words = [
        "mean",
        "sd",
        "se",
        "n",
        "events",
        "pre",
        "post",
        "t",
        "control",
        "1",
        "2",
        "g",
        "r",
        "or",
        "lower",
        "upper",
        "var",
        "es",
        "percent",
        "py",
    ]
    odd = cells.assign(zero=0, one=1, empty=np.nan, arm=["drug", "placebo"] * 12, huge=1e300)
    odd = odd.head(rng.choice([1, 3, 24])).mask(lambda own: rng.random(own.shape) < 0.2)
    header = ["study", *("_".join(rng.choice(words, rng.integers(1, 4))) for _ in range(25))]
    columns = ["year", *rng.choice(odd.columns, 25)]
    review, _ = proposal_helpers.proposal(tmp_path, odd, ",".join(header), " ".join(columns))
    assert review.keys() & {"effect", "outcomes"}


def test_both_groups_sizes_in_one_cell(cells, tmp_path):
    cells = cells.assign(sizes=cells.n1.astype(str) + "/" + cells.n2.astype(str))
    header = "Sample size (T/C),t_mean,t_sd,c_mean,c_sd"
    review, _ = proposal_helpers.proposal(tmp_path, cells, header, "sizes m1 s1 m2 s2")
    assert review["split"] == {"Sample size (T/C)": [review["effect"][f"n{at}i"] for at in "12"]}


@pytest.mark.parametrize(
    ("name", "values", "control"),
    [
        ("treatment", [1, 0], [0]),
        ("is_control", [0, 1], [1]),
        ("group", ["oak", "pine"], "FILL_IN"),
    ],
)
def test_arms_under_codes_and_private_names(name, values, control, cells, tmp_path):
    cells = cells.assign(study=cells.index // 2, arm=values * 12)
    review, _ = proposal_helpers.proposal(
        tmp_path, cells, f"study,{name},m,sd,n", "study arm m1 s1 n1"
    )
    assert review["arms"] == {"column": name, "control": control}


def test_a_p_value_is_no_effect(cells, tmp_path):
    assert proposal(tmp_path, cells, "N,p", "n p")[0] == "FILL_IN"
