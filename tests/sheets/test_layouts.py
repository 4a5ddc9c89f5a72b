"""Sheets laid out in other ways give the effects of the plain sheet, or name the fault."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from sheet_helpers import as_csv, kinds, places, refusal, run

import metagrove as mg
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets import Source, limits, validate_sheet

ONE_ARM = {"measure": "MD", "m1i": "mean", "sd1i": "sd", "n1i": "n"}
ARMS = {"study": "s", "arms": {"column": "arm", "control": "placebo"}, "effect": ONE_ARM}
TRIALS = """s,arm,dose,mean,sd,n
A,low,5,7,2,20
A,Placebo,0,10,3,30
A,high,20,4,2,25
B,placebo,0,9,1,10
B,high,20,8,2,10
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.csv"


def test_one_row_per_arm(pinned):
    settings = {"study": "study", "arms": {"column": "arm", "control": ["control"]}}
    found = run(
        pinned / "sheets/one_row_per_arm.csv", effect=ONE_ARM | {"measure": "SMD"}, **settings
    )
    assert found.effects.yi.tolist() == pytest.approx([-0.788, -0.247], abs=5e-4)
    assert found.excluded.values.tolist() == [
        [row, "arms: the control of other rows"] for row in (3, 5)
    ]


@given(st.permutations(TRIALS.splitlines()[1:]))
def test_arms_in_any_order_equal_the_wide_sheet(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "arms.csv"
    wide = "s,mean,sd,n,m2,sd2,n2\nA,4,2,25,10,3,30\nA,7,2,20,10,3,30\nB,8,2,10,9,1,10\n"
    effect = ONE_ARM | {"m2i": "m2", "sd2i": "sd2", "n2i": "n2", "shared_control": "s"}
    expected = run(path, wide, study="s", effect=effect).effects
    found = run(path, "\n".join([TRIALS.splitlines()[0], *lines]), **ARMS).effects
    columns = ["study", "yi", "vi", "n1", "n2", "shared: loading"]
    pd.testing.assert_frame_equal(
        found.sort_values("yi", ignore_index=True)[columns], expected[columns]
    )


def test_combined_arms(path):
    found = run(path, TRIALS, **ARMS | {"arms": ARMS["arms"] | {"combine": True}}).effects
    assert found.yi.tolist() == pytest.approx([(7 * 20 + 4 * 25) / 45 - 10, -1])


def test_conditions_choose_treated_arms_and_leave_their_controls(path):
    for choice in [{"include": {"arm": "high"}}, {"exclude": {"dose": {"max": 10}}}]:
        assert run(path, TRIALS, **ARMS, **choice).effects.yi.tolist() == [-6, -1]
    found = run(path, exclude=[{"s": "B", "arm": "placebo"}], **ARMS)
    assert found.excluded.reason.tolist()[1:] == [
        "exclude: s is B and arm is placebo",
        "arms: its control is excluded",
    ]


def test_an_unused_control_says_why(path):
    text = TRIALS.replace("8,2,10", ",,10") + "C,placebo,0,9,1,10\nD,placebo,0,9,1,10\n"
    found = run(path, text, exclude={"s": "D"}, **ARMS)
    assert found.excluded.reason.tolist()[1:] == [
        "arms: no comparison with this control gives an effect",
        "no effect size from means and SD: mean is missing, sd is missing",
        "arms: a control with no treated arm to compare",
        "exclude: s is D",
    ]


def test_a_group_with_no_control_or_two_is_named(path):
    error = refusal(path, TRIALS.replace("B,placebo", "B,sham") + "A,placebo,0,11,3,30\n", **ARMS)
    assert [(problem.row, problem.message) for problem in error.problems] == [
        ("3, 7", "the group with s 'A' has several controls: 'Placebo', 'placebo'."),
        ("5, 6", "the group with s 'B' has no control: 'sham', 'high'."),
    ]
    exclude = [{"s": "B"}, {"arm": "placebo", "mean": 11}]
    assert run(path, exclude=exclude, **ARMS).effects.yi.tolist() == [-3, -6]


def test_arms_pair_within_outcomes_and_ids_fill_down(path):
    text = "s,what,arm,mean,sd,n\nA,pain,drug,1,1,9\n,,placebo,2,1,9\n"
    text += ",mood,placebo,7,1,9\n,,drug,3,1,9\n"
    arms = ARMS["arms"] | {"within": "what"}
    found = run(path, text, **ARMS | {"arms": arms}, fill_down=["s", "what"])
    assert found.effects.yi.tolist() == [-1, -4]


def test_a_fault_in_a_control_names_its_own_cell_once(path):
    assert places(refusal(path, TRIALS.replace("10,3,30", "10,-3,30"), **ARMS)) == [(3, "sd")]
    assert places(refusal(path, TRIALS.replace(",sd,", ",spread,"), **ARMS)) == [(1, "sd")]


def test_a_plan_with_arms_survives_being_stored_and_changed():
    plan = SheetPlan.checked({"data": "a.csv", **ARMS})
    stored = plan.model_dump(mode="json")
    assert SheetPlan.checked(stored) == plan
    stored["effect"]["m1i"] = "change"
    assert SheetPlan.checked(stored).effect.m2i == "change (control arm)"
    with pytest.raises(mg.InputError, match="control's row supplies group 2"):
        SheetPlan.checked({"data": "a.csv", **ARMS, "effect": ONE_ARM | {"m2i": "other"}})


TIMES = """s,arm,when,both,n
A,drug,pre,10 (2),20
A,drug,post,7 (3),20
A,placebo,post,9 (2),30
A,placebo,Pre,11 (4),30
A,drug,later,8 (3),18
A,placebo,later,9 (1),25
B,drug,post,5 (1),10
B,placebo,post,6 (1),10
"""
CHANGES = ONE_ARM | {"ri": 0.5, "pre_m1i": "mean (pretest row)", "pre_sd1i": "sd (pretest row)"}
BY_TIME = {
    "study": "s",
    "split": {"both": ["mean", "sd"]},
    "pretest": {"column": "when", "values": "pre"},
    "arms": ARMS["arms"] | {"within": "when"},
    "effect": CHANGES,
}


def test_pretests_in_rows_of_their_own(path):
    found = run(path, TIMES, **BY_TIME)
    assert found.effects.route.tolist() == ["pre-post", "pre-post", "means and SD"]
    assert found.effects.yi.tolist() == [-1, 0, -1]
    # The variances of the changes are 4 + 9 - 6 and 16 + 4 - 8.
    assert found.effects.vi[0] == pytest.approx(7 / 20 + 12 / 30)
    assert found.excluded.row[found.excluded.reason.str.startswith("pretest")].tolist() == [2, 5]
    for choice in [{"include": {"when": "later"}}, {"exclude": {"when": ["pre", "post"]}}]:
        assert run(path, **BY_TIME, **choice).effects.yi.tolist() == [0]
    once = "".join(line for line in TIMES.splitlines(True) if "later" not in line)
    assert run(path.with_name("b.csv"), once, **BY_TIME | {"arms": ARMS["arms"]}).summary.k == 2
    last = run(path, **BY_TIME, select={"prefer": {"when": "later"}})
    assert last.effects.yi.tolist() == [0, -1]
    assert run(path, **BY_TIME, missing={"mean": 11}).effects.yi.tolist() == [-2, -1, -1]
    within = {"measure": "SMCR", "m1i": "mean", "m2i": "mean (pretest row)", "ni": "n", "ri": 0}
    alone = BY_TIME | {"arms": None, "effect": within | {"sd1i": "sd (pretest row)"}}
    alone["pretest"] = alone["pretest"] | {"within": "arm"}
    assert run(path, **alone).effects["from: m2i"].tolist() == [10, 11, 10, 11]


def test_a_pretests_standard_error_is_of_its_own_sample(path):
    found = run(path, TIMES, **BY_TIME | {"effect": CHANGES | {"spread": {"always": "SE"}}}).effects
    assert found["from: pre_sd2i"][:2].tolist() == pytest.approx([4 * 30**0.5] * 2)


def test_faults_of_a_pretest_name_its_own_row(path):
    for cell in ("11 (-4)", "11 or so"):
        assert places(refusal(path, TIMES.replace("11 (4)", cell), **BY_TIME)) == [(5, "both")]
    twice = TIMES + "A,placebo,pre,12 (4),31\n"
    assert places(refusal(path, twice, **BY_TIME)) == [("5, 10", "when")]
    assert run(path, exclude=[{"when": "pre", "n": 30}], **BY_TIME).effects.yi[0] == 0
    assert "needs a role in its row" in str(refusal(path, **BY_TIME | {"effect": ONE_ARM}))
    assert "no such column" in str(refusal(path, **BY_TIME | {"pretest": None}))


RESULTS = "s,y,v\nLee 01,1,1\nkim  04,2,1\nLee 01,3,1\n"
JOIN = {"join": [{"data": "b.csv", "by": {"s": "paper"}}], "moderators": {"age": "numeric"}}


def joined(path, others, results=RESULTS, attempt=run, **settings):
    path.with_name("b.csv").write_text(others)
    return attempt(path, results, **JOIN | settings)


def test_a_joined_file_has_its_own_notation(path):
    found = joined(path, "paper;age;y\nKim 04;1,250;9\nRoy 09;3,5;9\nLEE 01;20,5;9\n")
    assert found.effects[["yi", "age"]].values.tolist() == [[1, 20.5], [2, 1.25], [3, 20.5]]
    (check,) = found.summary.checks
    assert (check.kind, check.message) == ("unmatched", "No row here matches row 3 of b.csv.")
    assert SheetPlan.checked({"data": "a.csv", **ARMS, **JOIN}).files() == ["a.csv", "b.csv"]


def test_faults_of_a_join_are_named_by_file_and_row(path):
    error = joined(path, "paper,age\nLee 01,20\nKim 40,30\nLee 01,21\n", attempt=refusal)
    assert [(one.file, one.row) for one in error.problems] == [("b.csv", "2, 4"), ("a.csv", 3)]
    assert "Did you mean 'Kim 40'?" in str(error)
    error = joined(path, "paper,age\nKim 04,30\nLee 01,old\n", attempt=refusal)
    assert [(one.file, one.row, one.column) for one in error.problems] == [("b.csv", 3, "age")]


def test_an_unmatched_row_is_not_dropped_by_a_condition_on_its_partner(path):
    others = "paper,age\nLee 01,20\n"
    assert places(joined(path, others, attempt=refusal, include={"age": {"min": 1}})) == [(3, "s")]
    assert len(joined(path, others, exclude={"s": "Kim 04"}).effects) == 2


def test_a_key_is_corrected_before_it_is_matched(path):
    entry = {"column": "paper", "was": "Kim 40", "value": "Kim 04", "reason": "typo"}
    found = joined(path, "paper,age\nLee 01,20\nKim 40,30\n", corrections=[entry])
    assert found.effects.age.tolist() == [20, 30, 20]


def test_a_worksheet_is_joined_by_several_columns(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        studies = {"s": ["A", "A"], "year": ["2002", "2001"], "age": [30, 40]}
        pd.DataFrame(studies).to_excel(book, sheet_name="Studies", index=False)
        results = {"s": ["A", "A"], "year": [2001.0, 2002.0], "y": [1, 2], "v": [1, 1]}
        pd.DataFrame(results).to_excel(book, sheet_name="Results", index=False)
    found = run(path, **JOIN | {"join": [{"sheet": "Studies", "by": ["s", "year"]}]})
    assert found.effects.age.tolist() == [40, 30]


def test_the_limits_hold_for_joined_files(path, monkeypatch):
    wide = ",".join(f"c{at}" for at in range(1997))
    error = joined(path, f"paper,age,{wide}\nLee 01,1\n", attempt=refusal)
    assert "a.csv with b.csv: has more columns than the limit" in str(error)
    monkeypatch.setattr(limits, "MAX_ROWS", 300)
    assert "b.csv: has more rows" in str(
        joined(path, "paper,age\n" + "a,1\n" * 301, attempt=refusal)
    )
    monkeypatch.setattr(limits, "MAX_BYTES", 10**6)
    error = joined(path, f"paper,age\nA,{'9' * 10**4}\n", "s,y,v\n" + "A,1,1\n" * 200, refusal)
    assert "b.csv: its text, repeated for each row, passes the limit" in str(error)


@pytest.mark.parametrize("header_row", [[1, 2, 3], None])
def test_three_header_rows(header_row, pinned):
    effect = {"measure": "ZCOR", "ri": "r", "ni": "N total"}
    settings = {"study": ["Authors", "Year"], "moderators": {"Size N female": "numeric"}}
    found = run(
        pinned / "sheets/three_header_rows.csv", effect=effect, header_row=header_row, **settings
    )
    assert found.effects.yi.tolist() == pytest.approx([0.2027, 0.3095, 0.1003], abs=5e-5)
    assert found.effects.study.tolist() == ["A 2001", "B 2005", "C 2010"]


def test_merged_headers_with_a_row_of_units(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for row in [
        ["Study", "Treated", None, "Control", None, None],
        [None, "dead", "n", "dead", "n", "Dose"],
        [None, None, "people", None, "people", "mg"],
        ["A", 10, 20, 5, 20, 3],
    ]:
        book.active.append(row)
    for cells in ("A1:A3", "B1:C1", "D1:E1"):
        book.active.merge_cells(cells)
    book.save(path)
    names = [
        "Study",
        "Treated dead",
        "Treated n people",
        "Control dead",
        "Control n people",
        "Dose mg",
    ]
    assert mg.read_sheet(path, header_row=[1, 2, 3]).columns.tolist() == names
    effect = {"measure": "RR", "ai": "Treated dead", "n1i": "Treated n", "ci": "control dead"}
    found = run(path, header_row=[1, 2, 3], effect=effect | {"n2i": "Control n"})
    assert found.effects.yi[0] == pytest.approx(np.log(2))
    error = refusal(path, header_row=[1, 2, 3], effect=effect | {"n2i": "n"})
    assert "Write 'Treated n people' or 'Control n people'" in str(error)


def split(path, cells, count, attempt=run):
    names = ["a", "b", "c"][:count]
    text = as_csv([["y", "v", "cell"], *([1, 1, cell] for cell in cells)])
    found = attempt(path, text, split={"cell": names}, moderators=dict.fromkeys(names, "numeric"))
    return found.effects[names].to_numpy() if attempt is run else found


@pytest.mark.parametrize(
    ("cell", "numbers"),
    [
        *((cell, [12.3, 4.5]) for cell in ["12.3 (4.5)", "12.3±4.5", "12.3 +/- 4.5", "12,3 [4,5]"]),
        ("−12.3 (SD = 4.5)", [-12.3, 4.5]),
        ("12.3 (NR)", [12.3, np.nan]),
        ("14/120", [14, 120]),
        ("14 of 120", [14, 120]),
        ("(-0.5, 0.25)", [-0.5, 0.25]),
        *(
            (f"0.72 {interval}", [0.72, 0.55, 0.94])
            for interval in ["(0.55-0.94)", "[0.55, 0.94]", "(.55 to .94)", "(95% CI: 0.55–0.94)"]
        ),
        ("0,72 (0,55; 0,94)", [0.72, 0.55, 0.94]),
        ("-0.3 (-0.5--0.1)", [-0.3, -0.5, -0.1]),
        ("-0.3 (-0.7-0.1)", [-0.3, -0.7, 0.1]),
        ("14/120 (11.7%)", [14, 120, 0.117]),
        ("12.3 ± 4.5 (n = 30)", [12.3, 4.5, 30]),
    ],
)
def test_cells_with_several_numbers(cell, numbers, path):
    np.testing.assert_array_equal(
        split(path, [cell, "NR"], len(numbers)), [numbers, [np.nan] * len(numbers)]
    )


@pytest.mark.parametrize(
    ("usual", "cell"),
    [
        *(("14/120", cell) for cell in ["14 (11.7)", "14", "2020-03-12", "14/120 (12%)"]),
        *(("12.3 (4.5)", cell) for cell in ["12 (SE 4)", "12 (4%)", "12 (4-9)", "12 (4)*", "12/4"]),
        *(
            ("0.7 (0.5-0.9)", cell)
            for cell in ["0,7 (0,5,0,9)", "-0.3 (-0.5 -0.1)", "0.7 (90% CI 0.5-0.9)", "0.7 (0.2)"]
        ),
    ],
)
def test_a_cell_in_another_form_is_never_guessed(usual, cell, path):
    error = split(path, [usual, cell, usual], 3 if "-" in usual else 2, refusal)
    assert places(error) == [(3, "cell")]
    assert f"'{cell}' is not" in str(error)


def test_compound_cells_of_a_control(path):
    text = "s,arm,result,n\nA,drug,7 (2),20\nA,placebo,10 ± 3,30\n"
    settings = ARMS | {"split": {"result": ["mean", "sd"]}}
    assert run(path, text, **settings).effects.yi.tolist() == [-3]
    error = refusal(path, text.replace("± 3", "(-3)"), **settings)
    assert "row 3, column 'result': '-3' in '10 (-3)' is negative" in str(error)
    assert places(refusal(path, text.replace("± 3", "or so"), **settings)) == [(3, "result")]


def pasted(error, values):
    """The entries that the message offers, filled in."""
    entries = re.findall(r"add to `corrections`: (\{.*\})", str(error))
    filled = zip(map(yaml.safe_load, entries), values, strict=True)
    return [entry | {"value": value, "reason": "see the paper"} for entry, value in filled]


def test_the_entry_in_the_message_mends_the_cell(pinned):
    path = pinned / "sheets/cell_with_note.csv"
    effect = {"measure": "ZCOR", "ri": "r", "ni": "n"}
    settings = {"study": "id", "effect": effect, "moderators": {"age": "numeric"}}
    corrections = pasted(refusal(path, **settings), [14.5, 17, "NA"])
    assert run(path, corrections=corrections, **settings).effects.age[:3].tolist() == [12, 14.5, 17]
    plan = SheetPlan.checked({"data": path.name, "corrections": corrections, **settings})
    assert validate_sheet(Source(path.parent), plan).corrections[1] == {
        **{"file": path.name, "row": 4, "column": "age"},
        **{"was": ">16", "value": "17", "reason": "see the paper"},
    }


@pytest.mark.parametrize("study", ["s", None])
def test_the_entry_mends_that_cell_alone(study, path):
    text = 's;y;v\n"A: ""x""";0,5;-1\n"A: ""x""";1,5;-1\n'
    corrections = pasted(refusal(path, text, study=study), ["1.250", 2])
    assert run(path, study=study, corrections=corrections).effects.vi.tolist() == [1.25, 2]


def test_entries_for_joined_control_and_compound_cells(path):
    text = "s,arm,result,n\nLee 01,drug,7 (2),20\nLee 01,placebo,10 (?),30\n"
    settings = ARMS | {"split": {"result": ["mean", "sd"]}}
    first = pasted(joined(path, "paper,age\nLee 01,old\n", text, refusal, **settings), ["10 (3)"])
    error = refusal(path, corrections=first, **JOIN, **settings)
    found = run(path, corrections=first + pasted(error, [70]), **JOIN, **settings)
    assert found.effects[["yi", "age"]].values.tolist() == [[-3, 70]]


def test_a_correction_is_refused_once_the_sheet_has_changed(path):
    entry = {"where": {"s": "A"}, "column": "y", "was": "1*", "value": 1, "reason": "a footnote"}
    assert kinds(run(path, "s,y,v\nA,1*,1\n", corrections=[entry])) == []
    error = refusal(path, "s,y,v\nA,2,1\nB,1*,1\n", corrections=[entry])
    assert "row 2, column 'y': a correction expects '1*', but the sheet holds '2'" in str(error)
    assert "where s is A, and there is none" in str(
        refusal(path, "s,y,v\nB,1*,1\n", corrections=[entry])
    )
    error = refusal(path, "s,y,v\nA,1*,1\n", corrections=[entry, entry | {"value": 2}])
    assert "different values" in str(error)


def test_a_row_of_units_is_named_as_the_cause(path):
    error = refusal(path, "s,y,v\n,mmHg,mmHg²\nA,1,1\nB,2,1\nC,3,1\n", study="s")
    assert "row 2: may hold units or more headers. If so, set `header_row: [1, 2]`" in str(error)
    with pytest.warns(UserWarning, match="may hold units"):
        mg.read_sheet(path)
    assert run(path, study="s", header_row=[1, 2]).effects.yi.tolist() == [1, 2, 3]


def test_a_controls_cells_can_choose_rows_and_be_moderators(path):
    moderators = {"baseline": {"type": "numeric", "column": "mean (control arm)"}}
    exclude = {"n (control arm)": {"max": 10}}
    found = run(path, TRIALS, moderators=moderators, exclude=exclude, **ARMS).effects
    assert found[["yi", "baseline"]].values.tolist() == [[-3, 10], [-6, 10]]


def test_the_experiments_of_one_paper_keep_their_own_controls(path):
    text = TRIALS.replace("A,", "A (1),").replace("B,", "A (2),")
    settings = {"study": {"column": "s", "drop_suffix": True}, "effect": ONE_ARM}
    found = run(path, text, arms=ARMS["arms"] | {"within": "s"}, **settings).effects
    assert (found.yi.tolist(), set(found.study)) == ([-3, -6, -1], {"A"})
