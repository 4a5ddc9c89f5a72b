"""One source under many plans: outcomes, selections, clusters and transformed moderators."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sheet_helpers import HEADER, MEANS_PLAN, ROWS, as_csv, places, refusal, run

from metagrove import InputError
from metagrove.errors import NoRowsLeft
from metagrove.plan.load import load_plan
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets import FRAME, Source, outcome_values, read_sheet, source, validate_sheet

GIVEN = {"data": "a.csv", "study": "s", "effect": {"measure": "GEN", "yi": "y", "vi": "v"}}
TEXT = """s,lab,what,scale,weeks,y,v
A,north,Pain,BDI,4,1,1
a ,north,pain,HAM-D,4,2,1
A,North,Pain,HAM-D,12,,
B,south,Sleep,BDI,8,4,1
B,south,Pain,other,8.0,5,1
B,south,Pain,BDI,,6,1
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.csv").write_text(TEXT)
    return tmp_path / "a.csv"


def plan(**settings):
    return SheetPlan.checked(GIVEN | settings)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.studies, expected.studies)
    pd.testing.assert_frame_equal(found.excluded, expected.excluded)
    assert (found.checks, found.centres) == (expected.checks, expected.centres)


def test_a_frame_gives_what_its_file_gives(path):
    rows = [*ROWS[:2], [None] * 9, [" étude  02", *ROWS[2][1:]], *ROWS[2:]]
    path.write_text(as_csv([HEADER, *rows]), encoding="utf-8")
    expected = validate_sheet(Source(path.parent), plan(**MEANS_PLAN))
    frame = pd.DataFrame(rows, columns=HEADER, index=range(50, 58))
    for same in [frame, frame.astype(object), frame.convert_dtypes(), frame.set_index("Study")]:
        assert_same(validate_sheet(Source(same), plan(data=FRAME, **MEANS_PLAN)), expected)
    found = validate_sheet(Source(read_sheet(path)), plan(data=FRAME, **MEANS_PLAN))
    pd.testing.assert_frame_equal(found.studies, expected.studies)


def test_a_source_keeps_no_view_of_the_frame():
    frame = pd.DataFrame({"s": ["A"], "y": [1.0], "v": [1.0]})
    kept = Source(frame)
    frame.loc[0, "y"] = 2
    assert validate_sheet(kept, plan()).studies.yi[0] == 1


PLANS = [
    {},
    {"include": {"what": "pain"}, "label": ["s", "weeks"]},
    {"missing": {"y": [5]}, "moderators": {"weeks": {"type": "numeric", "centre": "mean"}}},
    {"missing": {"weeks": [4]}, "moderators": {"weeks": "numeric", "what": "nominal"}},
    {"corrections": [{"column": "y", "was": 1, "value": 9, "reason": "r"}]},
    {"select": {"highest": "weeks"}, "cluster": "lab"},
    {"study": ["s", "what"], "exclude": {"scale": "BDI"}},
]


@given(st.permutations(PLANS))
def test_earlier_plans_leave_no_trace_in_a_source(tmp_path_factory, plans):
    folder = tmp_path_factory.getbasetemp()
    (folder / "a.csv").write_text(TEXT)
    shared = Source(folder)
    for settings in plans[:3]:
        found = validate_sheet(shared, plan(**settings))
        assert_same(found, validate_sheet(Source(folder), plan(**settings)))
        found.studies.loc[:, "yi"] = -1.0


def test_a_file_is_opened_once(path, monkeypatch):
    opened, open_sheet = [], source.open_sheet
    monkeypatch.setattr(source, "open_sheet", lambda *all: opened.append(1) or open_sheet(*all))
    shared = Source(path.parent)
    for settings in PLANS:
        validate_sheet(shared, plan(**settings))
    assert len(opened) == 1


def test_outcomes_in_the_sheets_order(path):
    shared = Source(path.parent)
    assert outcome_values(shared, plan(), ["what"]) == [{"what": "Pain"}, {"what": "Sleep"}]
    found = outcome_values(shared, plan(exclude={"scale": "BDI"}), ["what", "weeks"])
    assert [list(values.values()) for values in found] == [
        ["Pain", weeks] for weeks in ("4", "12", "8")
    ]
    with pytest.raises(InputError, match="row 7, column 'weeks': the empty cell names no outcome"):
        outcome_values(shared, plan(), ["weeks"])
    with pytest.raises(NoRowsLeft):
        validate_sheet(shared, plan(include={"weeks": {"min": 10}}))


def test_labels_clusters_and_carried_text(path):
    settings = plan(label=["s", "weeks"], cluster="lab", aggregate={"within": ["s", "what"]})
    studies = validate_sheet(Source(path.parent), settings, carry=["scale"]).studies
    assert studies.label.tolist() == ["A 4", "a 4", "B 8", "B 8.0", "B"]
    assert studies["id: cluster"].tolist() == ["north"] * 2 + ["south"] * 3
    assert studies["id: aggregate"].factorize()[0].tolist() == [0, 0, 1, 2, 2]
    assert studies["sheet: scale"].tolist() == ["BDI", "HAM-D", "BDI", "other", "BDI"]


def test_a_study_lies_in_one_cluster(path):
    error = refusal(path, study="s", cluster="what")
    assert places(error) == [("5, 6, 7", "what")]
    assert "study 'B' lies in the clusters 'Sleep' and 'Pain'" in str(error)
    assert len(run(path, study=["s", "what"], cluster="what").effects) == 5
    assert (7, "weeks") in places(refusal(path, study="s", cluster="weeks"))


@pytest.mark.parametrize(
    ("select", "rows"),
    [
        ({"highest": "weeks"}, [2, 3, 5, 6]),
        ({"within": ["s", "what"], "lowest": ["weeks", "y"]}, [2, 5, 6]),
        ({"prefer": {"scale": ["HAM-D", "BDI"]}}, [3, 5, 7]),
        ([{"prefer": {"scale": "BDI"}}, {"highest": "weeks"}], [2, 5]),
    ],
)
def test_the_best_rows_that_give_an_effect_are_selected(select, rows, path):
    found = run(path, study="s", select=select)
    assert found.effects.row.tolist() == rows
    assert sorted([*rows, *found.excluded.row]) == list(range(2, 8))
    assert found.excluded.set_index("row").reason[4].startswith("no effect size")


def test_only_selected_rows_are_checked_and_a_rank_must_be_a_number(path):
    text = TEXT.replace("BDI,,6,1", "BDI,2,6,-1")
    assert len(run(path, text, study="s", select={"highest": "weeks"}).effects) == 4
    error = refusal(path, TEXT.replace("8.0", "late"), study="s", select={"highest": "weeks"})
    assert places(error) == [(6, "weeks")]


@pytest.mark.parametrize(
    ("settings", "values", "centre"),
    [
        ({"centre": "mean"}, [-36, -27, 63], 37),
        ({"center": "median"}, [-9, 0, 90], 10),
        ({"centre": "0.5"}, [0.5, 9.5, 99.5], 0.5),
        ({"log": True}, np.log([1, 10, 100]), None),
        ({"log": 10, "centre": 100}, [-2, -1, 0], 2),
    ],
)
def test_numbers_are_logged_and_centred_over_the_included_rows(settings, values, centre):
    frame = pd.DataFrame(
        {"s": list("ABCDE"), "y": [1, 1, 1, 1, None], "v": 1, "m": [1, 10, 100, None, -5]}
    )
    found = validate_sheet(Source(frame), plan(moderators={"m": {"type": "numeric", **settings}}))
    np.testing.assert_allclose(found.studies["moderator: m"], [*values, np.nan])
    assert found.centres.get("m") == centre


def test_bands_include_their_lower_limit(path):
    text = "y,v,m\n1,1,17.9\n1,1,18\n1,1,65\n1,1,\n"
    found = run(path, text, moderators={"m": {"type": "numeric", "bands": [18, 65]}}).effects.m
    assert found.cat.ordered
    assert (
        found.tolist()[:3]
        == list(found.cat.categories)
        == ["under 18", "18 to under 65", "65 or more"]
    )
    named = {"bands": 18, "levels": ["child", "adult"]}
    assert run(path, moderators={"m": named}).effects.m.tolist()[:3] == ["child", "adult", "adult"]
    error = refusal(path, "y,v,m\n1,1,0\n", moderators={"m": {"type": "numeric", "log": True}})
    assert "'0' has no logarithm" in str(error)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"moderators": {"m": {"bands": [5, 2]}}}, "lowest to highest"),
        ({"moderators": {"m": {"bands": [5], "levels": ["a"]}}}, "name the 2 bands"),
        ({"moderators": {"m": {"type": "nominal", "log": True}}}, "numeric moderator"),
        ({"select": {"lowest": "a", "highest": "b"}}, "give one of"),
        ({"study": None, "select": {"lowest": "a"}}, "needs `within`"),
        ({"join": {"by": "s"}}, "name a worksheet"),
        ({"join": {"by": "s", "data": "reports/a.csv"}}, "overwritten"),
    ],
)
def test_settings_that_cannot_be_meant(settings, cause):
    with pytest.raises(InputError, match=cause):
        plan(**settings)


@pytest.mark.parametrize("use", ["*long", "{*long : 1}", "*blank", "{<<: *texts}"])
def test_aliases_that_expand_too_far_are_refused(use, tmp_path):
    blank = ", ".join(f"k{number}: " for number in range(300))
    text = f"a: &long {'x' * 100_000}\nb: &blank {{{blank}}}\nc: &texts [{'a, ' * 300}]\n"
    (tmp_path / "plan.yaml").write_text(text + f"d: [{', '.join([use] * 500)}]\n")
    with pytest.raises(InputError, match=r"with each \*alias written out"):
        load_plan(tmp_path / "plan.yaml")
