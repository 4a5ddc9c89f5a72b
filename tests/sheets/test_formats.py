"""One sheet, saved in every way: the same effects, or a message that names the cause."""

import csv
import gzip
import lzma
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st
from sheet_helpers import HEADER, MEANS, MEANS_PLAN, ROWS, as_csv, refusal, run

import metagrove as mg
from metagrove import InputError
from metagrove.sheets import limits

TABLE = [HEADER, *ROWS]
CLEAN = as_csv(TABLE)
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def commas(value):
    return str(value).replace(".", ",")


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "excel unicode text": as_csv(TABLE, delimiter="\t").encode("utf-16"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "old mac lines": as_csv(TABLE, lineterminator="\r"),
    "semicolons": as_csv(TABLE, delimiter=";"),
    "pipes": as_csv(TABLE, delimiter="|"),
    "decimal commas": as_csv(TABLE, commas, delimiter=";"),
    "quoted decimal commas": as_csv(TABLE, commas),
    "thousands": as_csv(TABLE, lambda x: f"{x:,}" if x % 1 else str(x)),
    "separator hint": "sep=;\n" + as_csv(TABLE, delimiter=";"),
    "unicode minus": as_csv(TABLE, lambda x: str(x).replace("-", "−")),
    "no leading zero": as_csv(TABLE, lambda x: str(x).lstrip("0")),
    "exponents": as_csv(TABLE, lambda x: f"{x:.8E}"),
    "titles": "Coding sheet; version 2\n\nCoded in,2020\n" + CLEAN,
    "padded titles": as_csv([["Coding"] + [None] * 8, [None, "T", None, None, "C"], *TABLE]),
    "empty rows": CLEAN.replace("\r\n", "\r\n,,,,\r\n\r\n"),
    "empty columns": as_csv([[None, *row, None, None] for row in TABLE]),
    "stray spaces": as_csv(TABLE, lambda x: f" {x} ", lambda x: f" {x.replace(' ', '  ')}\xa0"),
    "spaces around quotes": as_csv(TABLE, quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "header case": as_csv([[name.lower() for name in HEADER], *ROWS]),
    "wrapped headers": as_csv([[name.replace(" ", "\n") for name in HEADER], *ROWS]),
    **{code: as_csv(TABLE, missing=code) for code in ["NA", "N/A", "NR", "n/a", "#N/A"]},
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return run(tmp_path_factory.mktemp("clean") / "clean.csv", CLEAN, **MEANS_PLAN)


def assert_same(found, clean):
    pd.testing.assert_frame_equal(
        found.effects.drop(columns="row"), clean.effects.drop(columns="row"), check_exact=True
    )
    assert found.summary.accounting == clean.summary.accounting


def test_the_clean_sheet(clean):
    effects = clean.effects
    assert effects.row.tolist() == [2, 3, 4, 5, 7]
    assert effects.study.tolist() == ["Nõmme 01", "Nõmme 01", "Étude 02", "Study 03", "Study 05"]
    assert effects.Stressor.cat.categories.tolist() == ["Cold", "Noise, loud", "None"]
    np.testing.assert_array_equal(effects["Dose µg"], [0.5, 10, np.nan, 2.5, 1])
    assert clean.excluded.values.tolist() == [
        [6, "no effect size from means and SD: SD T is missing"]
    ]


@pytest.mark.parametrize("way", SAVED)
def test_text_files(way, clean, tmp_path):
    path = tmp_path / "sheet.csv"
    assert_same(run(path, SAVED[way], **MEANS_PLAN), clean)
    without_plan = mg.effect_sizes(mg.read_sheet(path), "SMD", **MEANS)
    np.testing.assert_array_equal(without_plan.yi.dropna(), clean.effects.yi)


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_workbooks(suffix, clean, tmp_path):
    path = tmp_path / f"sheet.{suffix}"
    with pd.ExcelWriter(path, engine={"xlsx": "openpyxl", "ods": "odf"}[suffix]) as book:
        pd.DataFrame({"Codebook": HEADER}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Coding", index=False, startrow=3, startcol=1)
    found = run(path, **MEANS_PLAN)
    assert_same(found, clean)
    assert found.effects.row.tolist() == [5, 6, 7, 8, 10]
    assert mg.read_sheet(path).index.tolist() == [5, 6, 7, 8, 9, 10]
    assert mg.read_sheet(path, sheet="notes").Codebook.tolist() == HEADER
    assert "Did you mean 'Coding'" in str(refusal(path, sheet="Codng", **MEANS_PLAN))


def test_two_worksheets_that_fit_need_a_choice(clean, tmp_path):
    path = tmp_path / "sheet.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME[:3].to_excel(book, sheet_name="Old", index=False)
        FRAME.to_excel(book, sheet_name="2024", index=False)
    assert "'Old', '2024'. Choose one with `sheet`" in str(refusal(path, **MEANS_PLAN))
    assert_same(run(path, sheet=2024, **MEANS_PLAN), clean)


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_merged_cells_as_libreoffice_saves_them(suffix, clean, pinned):
    """The files are the next test's workbook, converted with `soffice --convert-to`."""
    assert_same(run(pinned / f"coding.{suffix}", **MEANS_PLAN), clean)


def test_merged_cells_and_error_cells(clean, tmp_path):
    path = tmp_path / "sheet.xlsx"
    book = openpyxl.Workbook()
    for row in TABLE:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(path)
    assert_same(run(path, **MEANS_PLAN), clean)
    book.active["I3"] = "=5*2"
    book.save(path)
    assert "row 3, column 'Dose µg': '=5*2' is a formula" in str(refusal(path, **MEANS_PLAN))
    book.active["C3"] = "#DIV/0!"
    book.save(path)
    assert "row 3, column 'SD T': '#DIV/0!'" in str(refusal(path, **MEANS_PLAN))


@pytest.mark.parametrize("suffix", ["sav", "dta", "rds"])
def test_files_of_statistics_programs(suffix, clean, tmp_path):
    names = ["Study", "mean_T", "SD_T", "n_T", "mean_C", "SD_C", "n_C", "Stressor", "dose"]
    frame, path = FRAME.set_axis(names, axis=1), tmp_path / f"sheet.{suffix}"
    frame = frame.astype({"Study": object, "Stressor": "category"})
    labels = dict(enumerate(frame.Stressor.cat.categories))
    coded = frame.assign(Stressor=frame.Stressor.cat.codes.replace(-1, np.nan))
    if suffix == "sav":
        pyreadstat.write_sav(coded, path, variable_value_labels={"Stressor": labels})
    elif suffix == "dta":
        coded = coded.astype({"SD_C": np.float32})
        coded.to_stata(path, write_index=False, version=118, value_labels={"Stressor": labels})
    else:
        rdata.write_rds(path, frame.astype({"Stressor": object}).fillna({"Stressor": ""}))
    plan = {
        "study": "Study",
        "effect": {"measure": "SMD", **MEANS, "m1i": "mean T", "m2i": "mean C"},
        "moderators": {"Stressor": "nominal", "Dose µg": {"type": "numeric", "column": "dose"}},
    }
    assert_same(run(path, **plan), clean)
    assert mg.read_sheet(path).Stressor.tolist()[:2] == ["None", "Noise, loud"]


@pytest.mark.parametrize("suffix", ["rds", "rda"])
def test_a_tibble_that_r_saved(suffix, pinned):
    data = mg.read_sheet(pinned / f"coding.{suffix}")
    assert data.study.dropna().to_dict() == {1: "Nõmme 01", 2: "Étude 02", 4: "Study 04"}
    assert data.drug.dropna().to_dict() == {1: "None", 3: "A", 4: "None"}
    assert data.n.dropna().to_dict() == {1: 10, 2: 20, 4: 40}
    assert data.dose.cat.ordered
    assert data.dose.cat.codes.tolist() == [2, 0, -1, 1]


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    text = 'Title\n\nnote,y,v\n"two\nlines",1,1\n\n,,\nlast,2,1\n'
    assert run(tmp_path / "a.csv", text).effects.row.tolist() == [4, 7]


def test_other_encodings_are_set_in_the_plan(tmp_path):
    path, text = tmp_path / "a.csv", "s,y,v\nŤeplý Příklad,1,1\n"
    for encoding in ("cp1250", "utf-16-le"):
        found = run(path, text.encode(encoding), study="s", encoding=encoding)
        assert found.effects.study[0] == "Ťeplý Příklad"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "1,2\n3,4\n", "Add a header"),
        ("a.csv", "y,v\n", "no rows below"),
        ("a.csv", 's,y,v\n"open,1,1\nb,1,1\n', "row 2: a quotation mark is not closed"),
        ("a.csv", "s,y,v\na,1,1\nb, c,1,1\n", "row 3: has cells beyond the last header"),
        ("a.csv", "y,v,y\n1,1,2\n", "Write 'y (A)' or 'y (C)'"),
        ("a.xlsx", b"PK\x03\x04 cut short", "cannot be read"),
        ("a.sav", b"nonsense", "cannot be read"),
        ("a.rds", b"nonsense", "cannot be read"),
        ("absent.csv", None, "no such file"),
    ],
)
def test_unreadable_files_name_the_cause(name, content, cause, tmp_path):
    message = str(refusal(tmp_path / name, content))
    assert message.startswith(name)
    assert cause in message


def test_limits(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    assert "limit of 200,000" in str(refusal(path, "y,v\n" + "1,1\n" * 200_001))
    assert "limit of 2,000" in str(refusal(path, "y,v" + ",c" * 1999 + "\n1,1\n"))
    levels = "y,v,m\n" + "".join(f"1,1,L{level}\n" for level in range(1001))
    assert "limit of 1,000" in str(refusal(path, levels, moderators={"m": "nominal"}))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    assert "column XFD and row 1,048,576" in str(refusal(tmp_path / "far.xlsx"))
    with zipfile.ZipFile(tmp_path / "far.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            '<table:table-row table:number-rows-repeated="1000000"><table:table-cell '
            'table:number-columns-repeated="90" office:value-type="float"/></table:table-row>',
        )
    assert "column CL and row 1,000,000" in str(refusal(tmp_path / "far.ods"))
    with zipfile.ZipFile(tmp_path / "a.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", b"")
    assert "Save it as .xlsx" in str(refusal(tmp_path / "a.xlsb"))
    monkeypatch.setattr(limits, "MAX_BYTES", 10**6)
    assert "larger than the limit" in str(refusal(path, b"0" * (10**6 + 1)))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b"0" * 2 * 10**6)
    assert "when unpacked" in str(refusal(tmp_path / "a.xlsx"))
    assert "when unpacked" in str(refusal(tmp_path / "a.rds", gzip.compress(b"0" * 2 * 10**6)))


NAMES = st.text(st.characters(categories=["L", "P", "S"]), min_size=1, max_size=8)


@given(
    st.lists(st.tuples(NAMES, st.floats(-1e9, 1e9), st.floats(1e-9, 1e9)), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_any_names_and_numbers_come_back_exactly(tmp_path_factory, rows, mark, encoding, comma):
    rows = [(f"Study {name}", y, v) for name, y, v in rows]
    text = as_csv([("s", "y", "v"), *rows], commas if comma else repr, delimiter=mark)
    path = tmp_path_factory.getbasetemp() / "any.csv"
    found = run(path, text.encode(encoding), label="s", decimal="," if comma else ".").effects
    expected = [[unicodedata.normalize("NFC", name), y, v] for name, y, v in rows]
    assert found[["label", "yi", "vi"]].values.tolist() == expected


@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("stated", [None, "UTF8", "windows-1252", "utf-16", "utf-16-le", "ascii"])
def test_a_wrong_encoding_gives_the_right_text_or_names_the_cause(saved, stated, tmp_path):
    content = "s,y,v\r\nMüller’s,1,1\r\nÅngström,2,1\r\n".encode(saved)
    try:
        found = run(tmp_path / "a.csv", content, study="s", encoding=stated).effects.study.tolist()
    except InputError as error:
        found = str(error)
    is_plain = saved != "utf-16-le" and stated is None
    if is_plain or saved in (stated, "utf-8-sig", "utf-16") or isinstance(found, list):
        assert found == ["Müller’s", "Ångström"]
    else:
        assert "Set `encoding`" in found


@pytest.mark.parametrize("stated", ["utf-8", "shift_jis", "ascii"])
def test_a_file_that_is_not_in_its_stated_encoding_is_not_read_in_another(stated, tmp_path):
    content = "s,y,v\nКузнецова,1,1\nЯя,2,1\n".encode("cp1251")
    with pytest.raises(InputError, match=f"is not text in {stated}. Set `encoding`"):
        run(tmp_path / "a.csv", content, study="s", encoding=stated)


def test_a_text_that_a_workbook_repeats_is_limited_before_it_loads(tmp_path, pinned):
    cell = '<row r="{0}"><c r="A{0}" s="1" t="s"><v>1</v></c></row>'
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        texts = f"<sst><si><t>y</t></si><si><r><t>{'a' * 30_000}</t></r></si></sst>"
        archive.writestr("xl/sharedStrings.xml", texts)
        archive.writestr("xl/worksheets/sheet1.xml", "".join(map(cell.format, range(1, 7_000))))
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            '<table:table-row table:number-rows-repeated="7000"><table:table-cell '
            f'office:value-type="string">{"a" * 30_000}</table:table-cell></table:table-row>',
        )
    book = openpyxl.Workbook()
    for row in [["s", "y", "v"], ["a" * 30_000, 1, 1]]:
        book.active.append(row)
    book.active.merge_cells("A2:A7000")
    for row in range(3, 7_001):
        book.active.cell(row, 2, 1)
    book.save(tmp_path / "merged.xlsx")
    # The same 7,000 cells, saved by xlwt.
    packed = (pinned / "sheets/repeated_text.xls.xz").read_bytes()
    (tmp_path / "a.xls").write_bytes(lzma.decompress(packed))
    for name in ("a.xlsx", "a.ods", "a.xls", "merged.xlsx"):
        assert "repeated for each row" in str(refusal(tmp_path / name, study="s"))
