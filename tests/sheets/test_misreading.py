"""Cells whose stored number is not what they show: each reads as in a CSV, or is a fault."""

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from sheet_helpers import places, refusal, run

import metagrove as mg

GIVEN = {"effect": {"measure": "GEN", "yi": "yi", "vi": "vi"}}


@pytest.fixture
def cases(pinned):
    return pinned / "sheets"


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_percentages_among_plain_numbers(suffix, cases):
    """The same cells and formats, saved by openpyxl, xlwt and odfpy."""
    path, settings = cases / f"percent_cells.{suffix}", {"moderators": {"female": "numeric"}}
    error = refusal(path, **GIVEN, **settings)
    assert places(error) == [(row, "female") for row in range(2, 26, 2)]
    assert "'35%' is a percentage" in str(error)
    found = run(path, percentages="points", **GIVEN, **settings)
    assert found.effects.female[:3].tolist() == [35, 42, 49]


@pytest.mark.parametrize(
    ("shown", "stored", "read"),
    [("0%", 0.35, 0.35), ("0.000%", 0.01234, 0.01234), ('0"%"', 35, 35), (r"0\%", 35, 35)],
)
def test_a_column_of_percentages(shown, stored, read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["y", "v", "m"])
    book.active.append([1, 1, stored])
    book.active["C2"].number_format = shown
    book.save(tmp_path / "a.xlsx")
    found = run(tmp_path / "a.xlsx", decimal=",", moderators={"m": "numeric"})
    assert found.effects.m.tolist() == [read]


def test_formulas_that_were_saved_as_zero(cases):
    path = cases / "uncalculated_formulas.xlsx"
    with pytest.warns(UserWarning, match="without being calculated"):
        study, plain, _, variance, formula = mg.read_sheet(path).columns
    effect = {"measure": "GEN", "yi": plain, "vi": variance}
    assert len(run(path, effect=effect).effects) == 12
    for use in [
        {"effect": effect | {"yi": formula}},
        {"moderators": {formula: "nominal"}},
        {"study": formula},
        {"exclude": {formula: {"max": 0}}},
    ]:
        error = refusal(path, **{"effect": effect, "study": study} | use)
        assert "'=B2-C2' is a formula that was saved without being calculated. Open" in str(error)


def test_an_old_error_cell(cases):
    error = refusal(cases / "error_cell.ods", moderators={"x": "numeric"}, **GIVEN)
    assert "row 3, column 'x': '#DIV/0!' is a spreadsheet's error" in str(error)


def test_havens_labels_and_dates_read_as_from_spss(cases, tmp_path):
    data = mg.read_sheet(cases / "labelled.rds")
    days = pd.Timestamp("2010-07-20") + pd.to_timedelta(200 * np.arange(24), "D")
    pyreadstat.write_sav(
        data.assign(design=[1, 2, 9] * 8, published=days.date).astype({"study": object}),
        tmp_path / "a.sav",
        variable_value_labels={"design": {1: "RCT", 2: "cohort", 9: "unknown"}},
        missing_ranges={"design": [9]},
    )
    pd.testing.assert_frame_equal(data, mg.read_sheet(tmp_path / "a.sav"))
    assert data.design[:3].fillna("").tolist() == ["RCT", "cohort", ""]
    assert data.published[1] == "2010-07-20"


def test_a_workspace_with_a_function_and_a_model(cases):
    data = mg.read_sheet(cases / "workspace.RData")
    assert (data["y (A)"].tolist(), data["y (C)"].tolist()) == ([0.1, 0.2, 0.3], [4, 5, 6])
    assert data.seen.dropna().to_dict() == {1: "2020-01-02 23:30:00", 3: "2020-01-03"}
    assert data.age.dropna().to_dict() == {1: 30, 3: 41}
    assert data["sorted"].tolist() == [1, 2, 3]
    assert data["row names"][2] == "Kim 2004"
