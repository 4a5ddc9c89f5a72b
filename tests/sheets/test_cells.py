"""Numbers, missing codes and faults in single cells."""

import re

import numpy as np
import pytest
from sheet_helpers import as_csv, places, refusal, run

import metagrove as mg

POINTS, COMMAS, WHOLE = ["0.25", "0.5"], ["0,25", "0,5"], ["1", "2"]


def sheet(cell, others, delimiter=","):
    rows = [["y", "v"], [cell, "1"], *([other, "1"] for other in others)]
    return as_csv(rows, delimiter=delimiter)


@pytest.mark.parametrize(
    ("cell", "others", "decimal", "value"),
    [
        ("1.234", POINTS, None, 1.234),
        ("1.234", WHOLE, None, 1.234),
        ("1,234", COMMAS, None, 1.234),
        ("1,234", WHOLE, ",", 1.234),
        ("1,234", WHOLE, ".", 1234),
        ("1.234", COMMAS, ",", 1234),
        ("0,75", POINTS, None, 0.75),
        ("0.75", COMMAS, None, 0.75),
        ("1,234.5", POINTS, None, 1234.5),
        ("1.234,5", COMMAS, None, 1234.5),
        ("1,234,567", WHOLE, None, 1234567),
        ("1\u202f234,5", COMMAS, None, 1234.5),
        ("1'234", WHOLE, None, 1234),
        ("–.5", POINTS, None, -0.5),
        ("０．５", POINTS, None, 0.5),
        ("+1e-3", POINTS, None, 0.001),
    ],
)
def test_clear_numbers(cell, others, decimal, value, tmp_path):
    assert run(tmp_path / "a.csv", sheet(cell, others), decimal=decimal).effects.yi[0] == value


@pytest.mark.parametrize(
    ("cell", "others", "cause"),
    [
        ("1,234", WHOLE, "`decimal"),
        ("1,234", POINTS, "`decimal"),
        ("1.234", COMMAS, "`decimal"),
        ("1.234.567", COMMAS, "`decimal"),
        ("12,14", POINTS, "two numbers"),
        ("12,14", WHOLE, "two numbers"),
        ("120 118", WHOLE, "two numbers"),
        (".30, .28", POINTS, "not one number"),
        (".30, .28", COMMAS, "not one number"),
        ("0.3*", POINTS, "not one number"),
        ("(0.3)", POINTS, "unclear sign"),
        ("0.3¹", POINTS, "not one number"),
        ("<0.3", POINTS, "not one number"),
        ("1_000", POINTS, "not one number"),
        ("1e999", POINTS, "not one number"),
        ("30%", POINTS, "percentage"),
        ("0.07,0.05", POINTS, "not one number"),
        ("12.3 (4.5)", POINTS, "`split`"),
        ("Inf", POINTS, "not a finite number"),
        ("None", POINTS, "`missing`"),
    ],
)
def test_unclear_numbers_are_never_guessed(cell, others, cause, tmp_path):
    error = refusal(tmp_path / "a.csv", sheet(cell, others))
    assert places(error) == [(2, "y")]
    assert f"'{cell}'" in str(error)
    assert cause in str(error)


@pytest.mark.parametrize("count", ["1.200", "1,200"])
def test_a_count_with_three_decimals_may_be_thousands(count, tmp_path):
    text = as_csv([["x", "n", "m"], ["3", count, "0,5"], ["4", "80", "1,5"]])
    settings = {"effect": {"measure": "PR", "xi": "x", "ni": "n"}, "moderators": {"m": "numeric"}}
    assert places(refusal(tmp_path / "a.csv", text, **settings)) == [(2, "n")]


def test_percentages_are_shares_as_in_a_workbook(tmp_path):
    found = run(tmp_path / "a.csv", "y,v,m\n1,1,45%\n1,1,7.1 %\n", moderators={"m": "numeric"})
    assert found.effects.m.tolist() == [0.45, 0.071]
    mixed = refusal(tmp_path / "a.csv", "y,v,m\n1,1,45%\n1,1,45\n", moderators={"m": "numeric"})
    assert places(mixed) == [(2, "m")]


def test_missing_codes_belong_to_their_column(tmp_path):
    text = "y,v,age,sex\n999,1,999.0,?\n1,1,−9,Na\n1,1,30,F\n"
    moderators = {"age": "numeric", "sex": {"type": "nominal", "levels": ["F", "Na"]}}
    missing = {"AGE": [999, -9], "sex": "?"}
    found = run(tmp_path / "a.csv", text, missing=missing, moderators=moderators)
    assert found.effects.yi[0] == 999
    np.testing.assert_array_equal(found.effects.age, [np.nan, np.nan, 30])
    assert found.effects.sex.tolist()[1:] == ["Na", "F"]
    assert found.summary.accounting.to_dict()["missing"] == [
        {"moderator": "age", "rows": 2},
        {"moderator": "sex", "rows": 1},
    ]
    assert run(tmp_path / "a.csv", missing=[999]).excluded.row.tolist() == [2]


def test_one_message_lists_every_fault(tmp_path):
    text = "s,y,v,dose,size\na,x,1,1,low\nb,1,0,1,low\n,1,-1,1 mg,huge\n"
    moderators = {
        "dose": "numeric",
        "size": {"type": "ordinal", "levels": ["low"]},
        "dos": "numeric",
    }
    error = refusal(tmp_path / "a.csv", text, study="s", moderators=moderators)
    assert set(places(error)) == {
        *[(1, "dos"), (2, "y"), (3, "v")],
        *[(4, "s"), (4, "v"), (4, "dose"), (4, "size")],
    }
    assert {problem.file for problem in error.problems} == {"a.csv"}
    assert "Did you mean 'dose'?" in str(error)


def test_a_row_of_totals_is_not_a_study(tmp_path):
    path, text = tmp_path / "a.csv", "s,y,v\nA,1,1\nB,2,1\nTOTAL,3,2\n"
    for study in ("s", None):
        assert places(refusal(path, text, study=study)) == [(4, "s")]
    assert len(run(path, exclude={"s": "Total"}).effects) == 2
    with pytest.warns(UserWarning, match="row 4"):
        frame = mg.read_sheet(path)
    with pytest.raises(mg.InputError, match="row 4, column 's': 'TOTAL' marks a summary"):
        mg.effect_sizes(frame, "GEN", yi="y", vi="v")
    assert len(mg.effect_sizes(frame.drop(4), "GEN", yi="y", vi="v")) == 2
    assert len(run(path, text.replace("A,", "Total,")).effects) == 3


def test_a_column_full_of_faults_gives_a_short_message(tmp_path):
    error = refusal(tmp_path / "a.csv", "y,v\n" + "".join(f"x{n},1\n" for n in range(5000)))
    assert len(error.problems) == 26
    assert "4,950 more" in str(error)
    (alike,) = refusal(tmp_path / "a.csv", "y,v\n" + "x,1\n" * 5000).problems
    assert alike.row.endswith("26 and 4,975 more")
    assert alike.remedy.endswith('{column: "y", was: "x", value: FILL_IN, reason: FILL_IN}')


def test_read_sheet_gives_types_that_models_can_use(tmp_path):
    path = tmp_path / "a.csv"
    rows = ["007,None,2001,0.5,1", "008,none ,2002,NR,2", "009,None,2003,1,3", "010,NA,2004,2,4a"]
    path.write_text("\n".join(["code,drug,year,dose,typo", *rows]))
    with pytest.warns(UserWarning, match="row 5, column 'typo': the column stays text"):
        data = mg.read_sheet(path)
    assert data.code.tolist() == ["007", "008", "009", "010"]
    assert data.drug.dropna().tolist() == ["None"] * 3
    assert (data.year.dtype, data.dose.dtype) == (np.int64, np.float64)
    with pytest.raises(mg.InputError, match="row 5, column 'typo'"):
        mg.effect_sizes(data, "GEN", yi="typo", vi="year")


@pytest.mark.parametrize("cell", ["1,234", "1.234", "12,14", "120 118", "1.234.567", "0.07,0.05"])
@pytest.mark.parametrize("others", [WHOLE, POINTS, COMMAS])
def test_each_decimal_mark_that_a_remedy_names_works(cell, others, tmp_path):
    path = tmp_path / "a.csv"
    try:
        run(path, sheet(cell, others))
    except mg.InputError as error:
        for mark, value in re.findall(r'`decimal: "(.)"` for (\d+\.?\d+)', str(error)):
            assert run(path, sheet(cell, WHOLE), decimal=mark).effects.yi[0] == float(value)
        assert ("`decimal" in str(error)) == (cell != "0.07,0.05")


def test_a_count_with_a_comma_is_thousands_in_a_sheet_of_points(tmp_path):
    text = as_csv([["r", "n"], ["0.25", "1,180"], ["0.5", "80"]])
    found = run(tmp_path / "a.csv", text, effect={"measure": "ZCOR", "ri": "r", "ni": "n"})
    assert found.effects.vi[0] == 1 / 1177


def test_a_sheet_of_nothing_but_counts(tmp_path):
    path, effect = tmp_path / "a.csv", {"measure": "PR", "xi": "x", "ni": "n"}
    rows = [["x", "n"], ["59", "1,180"], ["0.5", "80"]]
    found = run(path, as_csv(rows), effect=effect)
    assert found.effects.yi[0] == 0.05
    assert [(one.kind, one.rows) for one in found.summary.checks] == [("fractional events", [3])]
    for text in [as_csv(rows, delimiter=";"), as_csv([*rows, ["1", "12,5"]])]:
        assert "'1,180' is ambiguous" in str(refusal(path, text, effect=effect))


def test_raised_decimal_points(tmp_path):
    text, split = "both,y\n1·5 (0·25),−0·72\n", {"both": ["m", "v"]}
    assert run(tmp_path / "a.csv", text, split=split).effects[["yi", "vi"]].values.tolist() == [
        [-0.72, 0.25]
    ]


@pytest.mark.parametrize(("scale", "values"), [("shares", [0.45, 42]), ("points", [45, 42])])
def test_the_plan_says_what_a_percentage_is(scale, values, tmp_path):
    settings = {"moderators": {"m": "numeric"}, "percentages": {"m": scale}}
    assert (
        run(tmp_path / "a.csv", "y,v,m\n1,1,45%\n1,1,42\n", **settings).effects.m.tolist() == values
    )


def test_a_code_for_missing_does_not_unsettle_percentages(tmp_path):
    settings = {"moderators": {"m": "numeric"}, "missing": [999]}
    assert run(tmp_path / "a.csv", "y,v,m\n1,1,45%\n1,1,999\n", **settings).effects.m[0] == 0.45


def test_a_number_with_an_exponent_is_the_same_level(tmp_path):
    doses = ["0", "0.00E+00", "1e-03", "0.001", "1.50E+02", "150", "1E5", "100000"]
    sheet = as_csv([["dose", "y", "v"], *([dose, 1, 1] for dose in doses)])
    found = run(tmp_path / "a.csv", sheet, moderators={"dose": "nominal"}, exclude={"dose": 0})
    assert found.effects.dose.tolist() == ["0.001", "0.001", "150", "150", "1E5", "100000"]
