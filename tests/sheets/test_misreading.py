"""Cells whose stored number is not what they show: each reads as in a CSV, or is a fault."""

import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from odf import opendocument, table, text
from sheet_helpers import kinds, places, refusal, run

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


def save_ods(path, results):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Data")
    sheet.addElement(row := table.TableRow())
    for name in "yv":
        row.addElement(cell := table.TableCell(valuetype="string"))
        cell.addElement(text.P(text=name))
    for result in results:
        sheet.addElement(row := table.TableRow())
        saved = {} if result is None else {"valuetype": "float", "value": result}
        row.addElement(table.TableCell(formula="of:=[.C2]-[.D2]", **saved))
        row.addElement(table.TableCell(valuetype="float", value=1))
    book.spreadsheet.addElement(sheet)
    book.save(path)


def save_xlsx(path, results):
    """With no request to be calculated on opening."""
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = False
    for row in [["y", "v"], *[[101 + at, 1] for at in range(len(results))]]:
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            for at, result in enumerate(results):
                saved = "" if result is None else f"<v>{result}</v>"
                part = part.replace(f"<v>{101 + at}</v>", f"<f>C2-D2</f>{saved}")
            archive.writestr(name, part)


@pytest.mark.parametrize("suffix", ["xlsx", "xlsm", "ods", "xls"])
@pytest.mark.parametrize("results", [[None] * 3, [0] * 3, [2, 3, 0]])
def test_uncalculated_formulas_in_every_workbook(suffix, results, cases, tmp_path):
    path = tmp_path / f"a.{suffix}"
    if suffix == "xls":  # xlwt saved three formulas on its second worksheet, each as an empty text
        raw, empty = (cases / "uncalculated_formulas.xls").read_bytes(), b"\3\0\0\0\0\0\xff\xff"
        for result in results:
            raw = raw.replace(empty, empty if result is None else struct.pack("<d", result), 1)
        path.write_bytes(raw)
    else:
        (save_ods if suffix == "ods" else save_xlsx)(path, results)
    if any(results):
        assert run(path).effects.yi.tolist() == results
    else:
        error = refusal(path)
        assert places(error) == [(2, "y"), (3, "y"), (4, "y")]
        assert str(error).count("without being calculated") == 3


def test_dates_are_years_unless_they_stand_among_numbers(tmp_path):
    days = pd.to_datetime(["2020-01-01 00:00", "2020-07-02 10:30", None])
    frame, settings = pd.DataFrame({"y": 1, "v": 1, "m": days}), {"moderators": {"m": "numeric"}}
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    for name in ("a.csv", "a.xlsx"):
        found = run(tmp_path / name, **settings)
        np.testing.assert_array_equal(found.effects.m, [2020, 2020.5, np.nan])
        assert "dates" in kinds(found)
    for cell, cause in [
        ("12", "'2020-04-03' is a date."),
        ("2020-13-01", "no day of the"),
        ("14/03/2001", "dates as 2020-01-31"),
    ]:
        content = f"y,v,m\n1,1,2020-04-03\n2,1,{cell}\n"
        assert cause in str(refusal(tmp_path / "a.csv", content, **settings))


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
