"""What the plan declares: which rows, which levels, which study."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sheet_helpers import kinds, places, refusal, run

TEXT = """s,y,v,design,year
A (1),1,1,RCT,1999
A (2),2,1,rct ,2005
B (1994),3,1,Quasi,2010
C,text,-1,Case,about 2000
D,5,1,,2020
E,6,1,RCT,
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.csv"


def test_every_row_is_kept_or_has_a_reason_and_excluded_cells_do_not_block(path):
    include = {"year": {"min": 2000}, "design": ["RCT", "quasi"]}
    found = run(path, TEXT, include=include, exclude={"s": "B (1994)"})
    assert found.effects.row.tolist() == [3]
    assert found.excluded.values.tolist() == [
        [2, "include: year is not at least 2000"],
        [4, "exclude: s is B (1994)"],
        [5, "include: design is not RCT or quasi"],
        [6, "include: design is missing"],
        [7, "include: year is missing"],
    ]
    assert [getattr(found.summary.accounting, key) for key in ("raw", "included", "excluded")] == [
        6,
        1,
        5,
    ]


def test_exclusion_by_several_columns_and_by_missing(path):
    exclude = [{"design": "RCT", "year": {"max": 1999}}, {"design": ["Case", "NA"]}]
    assert run(path, TEXT, exclude=exclude).effects.row.tolist() == [3, 4, 7]


@pytest.mark.parametrize("key", ["include", "exclude"])
def test_text_in_a_range_is_a_fault_where_it_decides(key, path):
    assert (5, "year") in places(refusal(path, TEXT, **{key: {"year": {"min": 2000}}}))


def test_a_misspelt_value_is_refused_and_an_unused_one_queried(path):
    assert "Did you mean 'Quasi'" in str(refusal(path, TEXT, include={"design": ["RCT", "Qasi"]}))
    found = run(path, TEXT, include={"design": ["RCT", "Cohort"]})
    assert "unused value" in kinds(found)
    assert "no row is left" in str(refusal(path, TEXT, include={"design": "Cohort"}))


@pytest.mark.parametrize(
    ("study", "ids"),
    [
        ({"column": "s", "drop_suffix": True}, ["A", "A", "B (1994)"]),
        ({"column": "s", "before": "("}, ["A", "A", "B"]),
        ({"column": "s", "after": "(", "before": ")"}, ["1", "2", "1994"]),
        (["design", "year"], ["RCT 1999", "rct 2005", "Quasi 2010"]),
        ("design", ["rct", "rct", "Quasi"]),
    ],
)
def test_study_ids(study, ids, path):
    text = "\n".join(TEXT.splitlines()[:4])
    assert run(path, text, study=study).effects.study.tolist() == ids


def test_ids_that_look_like_numbers_stay_apart(path):
    text = "s,y,v\n1.1,1,1\n1.10,2,1\n07,3,1\n7,4,1\n7.0,5,1\n"
    assert run(path, text, study="s").effects.study.tolist() == ["1.1", "1.10", "07", "7", "7"]


def test_independent_rows_have_distinct_studies(path):
    found = run(path, "s,y,v\nA,1,1\nA,2,1\nB,3,1\n,4,1\n", label="s").effects
    assert found.study.tolist() == ["A (row 2)", "A (row 3)", "B", "Row 5"]
    assert found.label.tolist() == ["A", "A", "B", "Row 5"]


def levels_of(path, cells, **moderator):
    text = "y;v;m\n" + "".join(f"0.5;1;{cell}\n" for cell in cells)
    return run(path, text, moderators={"m": {"type": "nominal", **moderator}}).effects.m


def test_levels_are_merged_renamed_and_ordered(path):
    recoding = {"merge": {"mid": ["medium", "moderate"]}, "rename": {"1": "low", "hi": "High"}}
    cells = ["1.0", "Medium", "MID", "moderate", "hi", "high", "NR"]
    found = levels_of(path, cells, type="ordinal", levels=["low", "mid", "top", "high"], **recoding)
    assert found.tolist()[:6] == ["low", "mid", "mid", "mid", "high", "high"]
    assert (found.cat.ordered, list(found.cat.categories)) == (True, ["low", "mid", "high"])


def test_renaming_happens_once_and_declared_case_counts(path):
    assert levels_of(path, "ab", rename={"a": "b", "b": "a"}).tolist() == ["b", "a"]
    assert levels_of(path, ["Aa", "aa"], levels=["Aa", "aa"]).tolist() == ["Aa", "aa"]


def test_ordinal_levels_need_an_order_unless_they_are_numbers(path):
    found = levels_of(path, ["10", "2", "2.0", ".5"], type="ordinal")
    assert list(found.cat.categories) == ["0.5", "2", "10"]
    assert "order of its levels" in str(
        refusal(path, "y,v,m\n1,1,a\n", moderators={"m": "ordinal"})
    )


@given(st.permutations(["rat", "Rat", "RAT ", "wild  type", "Wild type", "Wild Type", "Wild Type"]))
def test_spelling_does_not_depend_on_the_order_of_rows(tmp_path_factory, cells):
    found = levels_of(tmp_path_factory.getbasetemp() / "order.csv", cells)
    assert found.value_counts().to_dict() == {"Wild Type": 4, "Rat": 3}


def test_moderators_named_like_the_tables_own_columns(path):
    names = ["row", "study", "label", "yi", "vi", "route", "n1", "n2", "way", "sign"]
    text = ",".join(["y", "v", *names]) + "\n0.5,2" + ",7" * len(names)
    found = run(path, text, moderators=dict.fromkeys(names, "numeric")).effects
    assert found.iloc[0, :6].tolist() == [2, "Row 2", "Row 2", 0.5, 2, "given"]
    assert found.columns[8:-2].tolist() == [f"{name} (moderator)" for name in names[:8]] + names[8:]
    assert (found.iloc[0, 8:-2] == 7).all()


def test_the_effects_table_passes_through_parquet(path, tmp_path):
    moderators = {"design": "nominal", "year": "ordinal"}
    found = run(path, TEXT, exclude={"s": "C"}, moderators=moderators).effects
    found.to_parquet(tmp_path / "effects.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "effects.parquet"), found)
