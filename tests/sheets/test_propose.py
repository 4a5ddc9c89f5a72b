"""The plan that `metagrove init` proposes."""

import numpy as np
import openpyxl
import pytest
from sheet_helpers import HEADER, MEANS, ROWS, as_csv, labs

from metagrove import InputError
from metagrove.effects import compute_effects
from metagrove.plan.analyses import outcomes
from metagrove.plan.load import load_plan
from metagrove.sheets import Source, outcome_values, validate_sheet
from metagrove.sheets.proposal import propose_plan


def proposed(tmp_path, text, name="My sheet (v2).csv", study="null"):
    """The review, after each of its outcomes has given effects."""
    if text is not None:
        (tmp_path / name).write_text(text, encoding="utf-8")
    proposal = propose_plan(tmp_path / name, data=name)
    plan = tmp_path / "config.yaml"
    plan.write_text(proposal.replace("study: FILL_IN", f"study: {study}"), encoding="utf-8")
    (review,) = load_plan(plan).reviews.values()
    effects_of(review, tmp_path)
    return review


def effects_of(review, folder):
    source = Source(folder)
    values = outcome_values(source, review, review.by) if review.by else ()
    return {
        name: compute_effects(validate_sheet(source, one), one).effects
        for name, one in outcomes(review, "all", values).items()
    }


def test_roles_and_types_are_proposed(tmp_path):
    review = proposed(tmp_path, as_csv([HEADER, *ROWS, *ROWS]), study="Study")
    assert (review.measure, review.effect.columns()) == ("SMD", MEANS)
    types = {name: moderator.type for name, moderator in review.moderators.items()}
    assert types == {"Stressor": "nominal", "Dose µg": "numeric"}


@pytest.mark.parametrize(
    ("header", "row", "measure", "roles"),
    [
        ("yi,vi", "1,1", "GEN", "yi vi"),
        ("Hedges' g,SE", "1,1", "SMD", "yi sei"),
        ("r,N", "0.3,20", "ZCOR", "ri ni"),
        ("event.e,n.e,event.c,n.c", "1,9,2,9", "OR", "ai n1i ci n2i"),
        ("m1i,sd1i,n1i,m2i,sd2i,n2i", "1,1,9,2,1,9", "SMD", "m1i sd1i n1i m2i sd2i n2i"),
    ],
)
def test_usual_headers(header, row, measure, roles, tmp_path):
    review = proposed(tmp_path, f"{header}\n{row}\n")
    assert review.measure == measure
    assert review.effect.columns() == dict(zip(roles.split(), header.split(","), strict=True))


def test_what_cannot_be_told_is_asked_for(tmp_path):
    with pytest.raises(InputError) as caught:
        proposed(tmp_path, "a,b\n1,2\n", study="FILL_IN")
    assert [problem.message for problem in caught.value.problems] == [
        f"reviews.my_sheet_v2.{key} is still marked FILL_IN." for key in ("study", "effect")
    ]


def test_any_header_survives_as_yaml(tmp_path):
    odd = [
        "a: b",
        "# c",
        "null",
        "*d",
        'say "e"',
        "f\\g",
        "<<",
        "名前",
        "x, y",
        "line\nbreak",
        "007",
    ]
    rows = [[1, 1, *["p\nq: #" if row % 2 else "r"] * len(odd)] for row in range(6)]
    review = proposed(tmp_path, as_csv([["yi", "vi", *odd], *rows]), name="数据.csv")
    assert list(review.moderators) == [name.replace("\n", " ") for name in odd]


def filled(header, roles):
    """Six rows of plausible numbers under this header, by each column's role or `-`."""
    rng = np.random.default_rng(0)
    usual = {"estimate": 0.8, "ci_low": 0.5, "ci_high": 1.28, "ri": 0.3, "vi": 0.04, "sei": 0.2}

    def cell(role, row):
        if role[0] == "n" or role in ("t1i", "t2i"):
            return rng.integers(30, 60)
        if role in ("ai", "bi", "ci", "di", "xi", "x1i", "x2i"):
            return rng.integers(2, 20)
        return f"S{row}" if role == "-" else usual.get(role, round(rng.uniform(1, 2), 2))

    return header + "\n" + as_csv([[cell(role, row) for role in roles] for row in range(6)])


TWO_MEANS = "- m1i sd1i n1i m2i sd2i n2i"
CASES = [
    *[("SMD", f"{TWO_MEANS} year")] * 4,
    ("SMCR", "- m2i sd1i n m1i sd ni year"),
    ("GEN", "- yi sei year"),
    ("OR", "- ai n1i ci n2i"),
    ("PLO", "- - xi ni"),
    ("HR", "- estimate ci_low ci_high"),
]


def assert_roles(tmp_path, header, measure, roles):
    review = proposed(tmp_path, filled(header, roles.split()))
    expected = dict(zip(roles.split(), header.split(","), strict=True))
    found = {role: name for role, name in review.effect.columns().items() if name != "0.5"}
    assert review.measure == measure
    assert found == {
        role: name
        for role, name in expected.items()
        if role[-1] == "i" or "_" in role or role == "estimate"
    }
    assert set(review.moderators) == ({"year"} if "year" in roles else set())


@pytest.mark.parametrize("line", range(len(CASES)))
def test_the_fields_headers(line, pinned, tmp_path):
    header = (pinned / "sheets/headers.txt").read_text().splitlines()[line]
    assert_roles(tmp_path, header, *CASES[line])


@pytest.mark.parametrize(
    ("header", "measure", "roles"),
    [
        ("Ref,Xc,Sc,Nc,Xe,Se,Ne", "SMD", "- m2i sd2i n2i m1i sd1i n1i"),
        ("studlab,mean.e,sd.e,n.e,mean.c,sd.c,n.c", "SMD", TWO_MEANS),
        ("id,meanT,sdT,nT,ctrlmean,ctrlsd,ctrln", "SMD", TWO_MEANS),
        (
            "Study name,Treated Mean,Treated Std-Dev,Treated Sample size,"
            "Control Mean,Control Std-Dev,Control Sample size",
            "SMD",
            TWO_MEANS,
        ),
        ("Study name,Hedges's g,Std Err", "SMD", "- yi sei"),
        (
            "id,Mean exp,SEM exp,n treated,Mean sham,SEM sham,n sham",
            "SMD",
            "- m1i se1i n1i m2i se2i n2i",
        ),
        ("Author,Ee,Ne,Ec,Nc", "OR", "- ai n1i ci n2i"),
        ("trial,tpos,tneg,cpos,cneg", "OR", "- ai bi ci di"),
        ("id,deaths placebo,n placebo,deaths aspirin,n aspirin", "OR", "- ci n2i ai n1i"),
        ("id,events T,person-years T,events C,person-years C", "IRR", "- x1i t1i x2i t2i"),
        ("id,lnRR,var_lnRR", "ROM", "- yi vi"),
        ("id,Odds ratio,95% CI lower,95% CI upper", "OR", "- estimate ci_low ci_high"),
        ("id,Cohen's d,n treated,n control", "SMD", "- di n1i n2i"),
    ],
)
def test_groups_are_found_by_what_their_columns_share(header, measure, roles, tmp_path):
    assert_roles(tmp_path, header, measure, roles)


def test_an_unknown_control_is_left_to_the_user(tmp_path):
    text = filled("id,oak_mean,oak_sd,oak_n,pine_mean,pine_sd,pine_n", TWO_MEANS.split())
    with pytest.raises(InputError, match="to_check is still marked FILL_IN"):
        proposed(tmp_path, text)
    assert "is 'pine_mean' the control's?" in (tmp_path / "config.yaml").read_text()


def test_moderators_are_neither_row_numbers_nor_titles_nor_results(tmp_path):
    rows = [
        [row + 1, "On " + "ab"[row % 2], row % 5 + 0.5, 1 + row / 7, 0.01 * row] for row in range(8)
    ]
    (tmp_path / "a.csv").write_text(as_csv([["", "Title", "dose", "sd", "p value"], *rows]))
    moderators = propose_plan(tmp_path / "a.csv").partition("moderators:\n")[2].splitlines()
    assert [line.split()[0] for line in moderators if line.split()[0] != "#"] == ["dose:"]


COCHRANE = """Analysis group,Analysis number,Analysis name,Applicability,Study,Experimental mean,\
Experimental SD,Experimental cases,Experimental N,Control mean,Control SD,Control cases,Control N
1,1,Death,OVERALL_ONLY,A,0,0,3,40,0,0,5,41
1,1,Death,SUBGROUP_ONLY,A,0,0,1,20,0,0,2,21
1,1,Death,SUBGROUP_AND_OVERALL,B,0,0,4,30,0,0,9,31
1,2,Stroke,SUBGROUP_AND_OVERALL,A,0,0,2,40,0,0,6,41
"""


def test_a_cochrane_export_keeps_its_outcomes_apart(tmp_path):
    review = proposed(tmp_path, COCHRANE, study="Study")
    assert review.by == ["Analysis name"]
    rows = {name: one.row.tolist() for name, one in effects_of(review, tmp_path).items()}
    assert rows == {"Death": [2, 4], "Stroke": [5]}
    review = proposed(
        tmp_path, COCHRANE + "1,3,Pain,OVERALL_ONLY,B,4.5,2,0,30,6.1,2,0,31\n", study="Study"
    )
    measures = {name: one.measure for name, one in outcomes(review, "all").items()}
    assert measures == {"Death": "OR", "Stroke": "OR", "Pain": "SMD"}


def test_revmans_printed_ratio_is_not_taken_for_its_logarithm(tmp_path):
    header = (
        "Analysis group,Analysis number,Analysis name,Study,GIV Mean,GIV SE,Mean,CI start,CI end\n"
    )
    text = header + "1,1,Death,A,-0.223,0.2,0.8,0.54,1.18\n1,1,Death,B,0.182,0.1,1.2,0.99,1.46\n"
    (effects,) = effects_of(proposed(tmp_path, text, study="Study"), tmp_path).values()
    assert effects.yi.tolist() == pytest.approx(np.log([0.8, 1.2]), abs=1e-3)


def test_revman_5s_summary_rows_are_left_out(tmp_path):
    text = (
        "Comparison Number,Outcome Number,Name,Events 1,Total 1,Events 2,Total 2,"
        "User defined order\n"
        "1,0,Drug,,,,,\n1,1,Death,7,70,14,72,\n1,1,A,3,40,5,41,1\n1,1,B,4,30,9,31,2\n"
    )
    (effects,) = effects_of(proposed(tmp_path, text, study="Name"), tmp_path).values()
    assert effects.study.tolist() == ["A", "B"]


def test_metapsys_comparisons_are_taken_in_one_direction(tmp_path):
    text = "study,condition_arm1,condition_arm2,.g,.g_se\n" + "".join(
        f"{name},cbt,wl,-0.{at},0.2\n{name},wl,cbt,0.{at},0.2\n" for at, name in enumerate("ABC", 4)
    )
    effects = effects_of(proposed(tmp_path, text, study="study"), tmp_path)["all"]
    assert effects.yi.tolist() == [-0.4, -0.5, -0.6]


def test_one_row_for_each_arm_outcome_and_time(tmp_path):
    rows = [
        [study, arm, outcome, time, 5 + len(arm) / 4, 2, 20]
        for study in "AB"
        for outcome in ("Pain", "Sleep")
        for time in ("6 weeks", "1 year")
        for arm in ("Yoga", "Usual care")
    ]
    header = ["Study Identifier", "Intervention", "Outcome", "Timepoint", "Mean", "SD", "N"]
    review = proposed(tmp_path, as_csv([header, *rows]), study="Study Identifier")
    assert (review.arms.control, review.arms.within) == (["Usual care"], ["Outcome", "Timepoint"])
    assert [len(one) for one in effects_of(review, tmp_path).values()] == [4, 4]


def test_outcomes_in_different_columns(tmp_path):
    header = "id,n_t,n_c,t_eggs,t_eggs_sd,c_eggs,c_eggs_sd,t_mass,t_mass_sd,c_mass,c_mass_sd"
    review = proposed(
        tmp_path, filled(header, ["-", "n", "n", "m", "s", "m", "s", "m", "s", "m", "s"])
    )
    found = {name: one.effect.m2i for name, one in outcomes(review, "all").items()}
    assert found == {"eggs": "c_eggs", "mass": "c_mass"}


@pytest.mark.parametrize(
    ("text", "yi"),
    [
        ("id,Treated n/N,Control n/N\nA,10/20,5/20\n", np.log(3)),
        ("id,HR (95% CI)\nA,0.72 (0.55-0.94)\n", np.log(0.72)),
        ("id,Drug mean (SD),Drug n,Placebo mean (SD),Placebo n\nA,5 (2),999,3 (2),999\n", 0.9996),
        (",Treated,,Control,\nid,events,n,events,n\nA,10,20,5,20\n", np.log(3)),
        ("id,r,n,dose\n,(Pearson),people,mg\nA,0.5,20,3\n", np.arctanh(0.5)),
    ],
)
def test_compound_cells_and_headers(text, yi, tmp_path):
    effects = effects_of(proposed(tmp_path, text), tmp_path)["all"]
    assert effects.yi.tolist() == pytest.approx([yi], abs=1e-4)


def test_the_worksheet_with_effects_is_chosen(tmp_path):
    book = openpyxl.Workbook()
    for title, header in [("Papers", ["id", "year", "pages"]), ("Results", ["id", "r", "n"])]:
        for row in [header, ["A", 0.2, 30], ["B", 0.3, 40]]:
            (book[title] if title in book else book.create_sheet(title)).append(row)
    book.save(tmp_path / "a.xlsx")
    assert proposed(tmp_path, None, "a.xlsx").sheet == "Results"


def test_a_likely_cluster_is_pointed_to(tmp_path):
    labs().rename(columns={"s": "study", "y": "yi", "v": "vi"}).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert "# cluster: lab\n" in propose_plan(tmp_path / "a.csv")


def test_a_column_says_whether_a_spread_is_an_sd_or_an_se(tmp_path):
    text = "id,t_mean,t_error,t_n,c_mean,c_error,c_n,kind\n"
    text += "A,5,2,16,3,2,16,SD\nB,5,0.5,16,3,0.5,16,SEM\n"
    effects = effects_of(proposed(tmp_path, text), tmp_path)["all"]
    assert effects.yi.tolist() == pytest.approx([0.9748] * 2, abs=1e-4)


@pytest.mark.parametrize("cell", ["0.25", "25", "25%"])
def test_a_prevalence_with_its_n(cell, tmp_path):
    effects = effects_of(proposed(tmp_path, f"id,Prevalence,N\nA,{cell},40\n"), tmp_path)["all"]
    assert effects.yi.tolist() == pytest.approx([np.log(1 / 3)])


def test_an_estimate_is_a_ratio_where_a_column_says_so(tmp_path):
    text = "id,measure,estimate,lower,upper\nA,HR,2,1,4\nB,HR,3,1,9\n"
    review = proposed(tmp_path, text)
    assert review.measure == "HR"
    assert effects_of(review, tmp_path)["all"].yi.tolist() == pytest.approx(np.log([2, 3]))
    for unclear in (text.replace("HR", ""), text + "C,OR,5,1,25\n"):
        with pytest.raises(InputError, match="to_check"):
            proposed(tmp_path, unclear)


def test_words_that_are_glued_together(tmp_path):
    assert_roles(tmp_path, "id,deaddef,alldef,deadnotdef,allnotdef", "OR", "- ai n1i ci n2i")


def test_a_column_that_marks_rows_or_may_name_outcomes(tmp_path):
    rows = [[study, sign, 1, 1, "Yes"] for study in "ABC" for sign in ("fever", "cough")]
    text = as_csv([["study", "sign", "yi", "vi", "Included"], *rows, ["D", "fever", 2, 1, "No"]])
    review = proposed(tmp_path, text + "A,rash,3,1,No\nB,rash,3,1,No\n")
    assert review.include["Included"].values == ["Yes"]
    assert "# by: sign\n" in (tmp_path / "config.yaml").read_text()
