"""Effects that stand side by side equal those of the sheet with one in each row."""

import pandas as pd
import pytest
import yaml
from sheet_helpers import places, refusal, run

from metagrove.effects.schema import EXCLUDED, effects_schema
from metagrove.sheets import limits

WIDE = """s,arm,n,mean (post),SD_post,Mean (FU),sd fu
A,drug,20,7,2,6,2.5
A,placebo,30,10,3,10,3
B,drug,10,8,2,,
B,placebo,12,9,1,NR,
C,drug,5,,,,
"""
LONG = """s,arm,n,time,mean,sd
A,drug,20,post,7,2
A,drug,20,FU,6,2.5
A,placebo,30,post,10,3
A,placebo,30,FU,10,3
B,drug,10,post,8,2
B,placebo,12,post,9,1
C,drug,5,post,,
"""
PATTERNS = {"name": "time", "columns": {"mean": "mean (*)", "sd": "SD *"}}
LISTS = {"mean": ["mean (post)", "mean (fu)"], "sd": ["SD_post", "sd fu"]}
ONE = {"study": "s", "effect": {"measure": "MN", "mi": "mean", "sdi": "sd", "ni": "n"}}
TWO = {"measure": "MD", "m1i": "mean", "sd1i": "sd", "n1i": "n"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.csv"


def assert_same(found, expected):
    assert found.summary.accounting == expected.summary.accounting
    effects_schema(["time"] * ("time" in found.effects)).validate(found.effects)
    EXCLUDED.validate(found.excluded)
    found, expected = (
        one.effects.filter(regex="^(?!row|id: (set|rows))") for one in (found, expected)
    )
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("columns", [None, LISTS, {"mean": LISTS["mean"], "sd": "sd *"}])
@pytest.mark.parametrize(
    "settings",
    [
        {"moderators": {"time": "nominal"}},
        {"aggregate": {}},
        {"select": {"prefer": {"time": "FU"}}},
    ],
)
def test_equal_to_the_long_sheet(columns, settings, path):
    stack = PATTERNS | ({"columns": columns, "sets": ["post", "FU"]} if columns else {})
    assert_same(run(path, WIDE, stack=stack, **ONE, **settings), run(path, LONG, **ONE, **settings))


def test_rows_keep_their_number_and_name_their_set(path):
    found = run(path, WIDE, stack=PATTERNS, **ONE)
    assert found.effects[["row", "id: set"]].values.tolist()[:3] == [
        [2, "post"],
        [2, "FU"],
        [3, "post"],
    ]
    assert found.excluded.values.tolist() == [[6, "post", "no effect size: its cells are empty"]]
    by_header = {"columns": {"y": ["SD_post", "sd fu"]}}
    found = run(path, stack=by_header, study="s", effect={"measure": "GEN", "yi": "y", "vi": "n"})
    assert found.effects["id: set"].unique().tolist() == ["SD_post", "sd fu"]


@pytest.mark.parametrize("more", [{}, {"split_control": True}])
@pytest.mark.parametrize("combine", [False, True])
def test_arms_pair_within_each_set(more, combine, path):
    arms = {"column": "arm", "control": "placebo", "combine": combine}
    settings = {"study": "s", "effect": TWO | more}
    found = run(path, WIDE, stack=PATTERNS, arms=arms, **settings)
    assert found.effects.yi.tolist() == [-3, -4, -1]
    assert_same(found, run(path, LONG, arms=arms | {"within": "time"}, **settings))


def test_treated_groups_beside_one_control_share_it(path):
    effect = TWO | {"m2i": "cm", "sd2i": "cs", "n2i": "cn"}
    wide = "s,low,low n,high,high n,cm,cs,cn\nA,7 (2),20,4 (2),25,10,3,30\nA,8 (2),10,,,10,3,30\n"
    stack = {"columns": {"both": ["low", "high"], "n": ["low n", "high n"]}}
    found = run(path, wide, stack=stack, split={"both": ["mean", "sd"]}, study="s", effect=effect)
    long = "s,id,mean,sd,n,cm,cs,cn\nA,1,7,2,20,10,3,30\nA,1,4,2,25,10,3,30\nA,2,8,2,10,10,3,30\n"
    assert_same(found, run(path, long, study="s", effect=effect | {"shared_control": "id"}))
    assert found.effects["shared: loading"].tolist() == pytest.approx([3 / 30**0.5] * 2 + [0])


def test_a_fault_names_the_typed_cell_and_its_correction_mends_it(path):
    text = WIDE.replace("7,2,6,2.5", "7,-2,6,-2").replace("drug,20", "drug,many")
    error = refusal(path, text, stack=PATTERNS, **ONE)
    assert sorted(places(error)) == [(2, "SD_post"), (2, "n"), (2, "sd fu")]
    entries = [problem.remedy.partition("`corrections`: ")[2] for problem in error.problems]
    corrections = [yaml.safe_load(entry) | {"value": 2, "reason": "typo"} for entry in entries]
    found = run(path, stack=PATTERNS, corrections=corrections, **ONE)
    assert found.effects.vi[:2].tolist() == [2, 2]


@pytest.mark.parametrize("column", ["mean", "Mean (FU)"])
def test_missing_codes_hold_under_either_name(column, path):
    text = WIDE.replace(",6,", ",999,")
    assert (
        999 not in run(path, text, stack=PATTERNS, missing={column: 999}, **ONE).effects.yi.values
    )


def test_a_set_may_lack_a_column_and_rows_may_be_joined(path):
    path.with_name("b.csv").write_text("s,weeks fu\nA,26\nB,52\nC,1\n")
    stack = {"sets": ["post", "FU"], "columns": LISTS | {"week": ["null", "weeks fu"]}}
    settings = ONE | {"join": {"data": "b.csv", "by": "s"}, "moderators": {"week": "numeric"}}
    found = run(path, WIDE, stack=stack, **settings)
    assert found.effects.week.fillna(0).tolist() == [0, 26, 0, 26, 0, 0]
    path.with_name("b.csv").write_text("s,weeks fu\nA,long\nC,1\n")
    error = refusal(path, stack=stack, **settings)
    assert [(one.file, one.row) for one in error.problems] == [
        ("b.csv", 2),
        ("a.csv", 4),
        ("a.csv", 5),
    ]


def test_a_row_of_totals_is_still_found(path):
    text = "what,s,v,y1,y2,y3,y4\na,A,1,1,2,3,4\nTotal,all,1,1,2,3,4\n"
    assert places(refusal(path, text, stack={"columns": {"y": "y*"}}, study="s")) == [(3, "what")]


@pytest.mark.parametrize(
    ("stack", "cause"),
    [
        ({"columns": {"mean": "mean (*)", "sd": "spread *"}}, "no column for 'sd'"),
        (PATTERNS | {"sets": ["post", "FV"]}, "set 'FV'. The sets found are 'post', 'FU'"),
        ({"columns": LISTS | {"sd": ["SD_post", "sd fv"]}}, "Did you mean 'sd fu'"),
        (PATTERNS | {"name": "arm"}, "makes a second column"),
        ({"columns": {"mean": "mean"}}, "one header with one *"),
        ({"columns": LISTS | {"sd": ["SD_post"]}}, "one entry for each set"),
        ({"columns": LISTS | {"sd": "sd *"}}, "name the sets"),
        ({"columns": {"mean": ["n", "n"]}}, "'n' is listed twice"),
    ],
)
def test_unclear_settings(stack, cause, path):
    assert cause in str(refusal(path, WIDE, stack=stack, **ONE))


def test_the_limits_and_the_study(path, monkeypatch):
    assert "name `study`" in str(refusal(path, WIDE, stack=PATTERNS, effect=ONE["effect"]))
    twice = WIDE.replace("Mean (FU)", "SD post")
    assert "are both 'sd' of the set 'post'" in str(refusal(path, twice, stack=PATTERNS, **ONE))
    monkeypatch.setattr(limits, "MAX_ROWS", 6)
    assert "a.csv, stacked: has more rows" in str(refusal(path, WIDE, stack=PATTERNS, **ONE))
