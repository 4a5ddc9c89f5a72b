"""The files of a document: complete, fit for a journal, and the same bytes every time."""

import os
import pickle
import subprocess
import sys
import zipfile
from copy import deepcopy

import docx
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from report import made_up

import metagrove as mg
from metagrove.audit.comparing import compare
from metagrove.report import pictures
from metagrove.report.content import Document, Heading, Paragraph, Section
from metagrove.report.figures import cache, saving
from metagrove.report.figures.saving import save_all
from metagrove.report.tabulation import Tabulation
from metagrove.report.writing import write_document

REWRITE = """
import pathlib, pickle
from metagrove.report.writing import write_document
write_document(pickle.loads(pathlib.Path("document").read_bytes()), pathlib.Path("again"), 2)
"""
ODD_STYLE = """font.family: serif\nfont.weight: bold\nfont.style: italic\ntext.usetex: True
figure.facecolor: red\nsavefig.bbox: tight\npath.sketch: (2, 9, 9)\npdf.use14corefonts: True
text.antialiased: False\nfigure.autolayout: True\npdf.compression: 0\nfigure.dpi: 31
axes.grid: True\nxtick.direction: in\nsvg.fonttype: path\nsavefig.transparent: True\n"""


def analysed(sheet, plan):
    return mg.analyse(sheet, threads=1, **plan)


def table(name, rows=3):
    records = [{"study": f"Study {at}", "yi": at / 7} for at in range(rows)]
    columns = Tabulation(records).text("Study", lambda row: row["study"])
    return columns.numbers("y", lambda row: row["yi"]).table(name, "Effects.")


@pytest.fixture(scope="module")
def found():
    sheet, plan = made_up.noise(12)
    return analysed(sheet.replace("Study 03", "Испытание $3 <b>$"), plan)


@pytest.fixture(scope="module")
def document(found):
    """Two outcomes whose names differ only in case and in what no file name can hold."""
    long, forest = table("effects", 100), pictures.forest(found)
    first, second = ({"part": name, "prefix": name} for name in ("Pain/fever", "pain: fever"))
    sections = [
        Section("summary", "Summary", [Paragraph("It works.", see=[forest, None, long]), None]),
        Section("effect", "Effect", [Heading("Pooled"), forest, table("pooled", 60)], **first),
        Section("rows", "Rows", [long, pictures.levels(found)], supplement=True, **first),
        Section("effect", "Effect", [pictures.funnel(found), table("pooled")], **second),
        Section("empty", "Empty", [None, Paragraph(""), table("none", 0)]),
        Section("more", "More", [pictures.bubbles(found)], supplement=True),
    ]
    return Document("A review", "Of two outcomes", sections)


@pytest.fixture(scope="module")
def folder(document, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_document(document, folder)
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_another_process_time_style_and_core_count_give_the_same_bytes(document, folder, tmp_path):
    (tmp_path / "document").write_bytes(pickle.dumps(document))
    (tmp_path / "matplotlibrc").write_text(ODD_STYLE)
    elsewhere = {"TZ": "Asia/Tokyo", "SOURCE_DATE_EPOCH": "86400", "PYTHONHASHSEED": "7"}
    command = [sys.executable, "-c", REWRITE]
    subprocess.run(command, cwd=tmp_path, env=os.environ | elsewhere, check=True)
    first, again = contents(folder), contents(tmp_path / "again")
    assert first.keys() == again.keys()
    assert [name for name in first if first[name] != again[name]] == []
    with zipfile.ZipFile(folder / "report.docx") as word:
        assert {entry.date_time[0] for entry in word.infolist()} == {1980}


def test_each_figure_comes_in_three_formats_under_its_outcomes_name(folder):
    names = ["Pain_fever_forest", "Pain_fever_levels", "pain_fever-2_funnel", "moderators"]
    files = contents(folder / "figures")
    assert set(files) == {f"{name}.{kind}" for name in names for kind in ("svg", "pdf", "png")}
    with Image.open(folder / "figures" / "Pain_fever_forest.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert image.width == 2000
    for name in names:
        assert b"/Type3" not in files[f"{name}.pdf"] and b"/FontFile2" in files[f"{name}.pdf"]
    assert not any(b"atplotlib" in content for content in files.values())
    assert "Испытание $3 &lt;b&gt;$</text>" in files["Pain_fever_forest.svg"].decode()


def test_the_page_folds_the_supplement_and_numbers_it_apart(folder):
    page = BeautifulSoup((folder / "index.html").read_text("utf-8"), "html.parser")
    contents = [link.text for link in page.select("nav a")]
    assert contents == ["Summary", "Pain/fever", "pain: fever", "Supplement"]
    assert page.select_one("#summary p").text == "It works (Figure 1; Table S1)."
    numbers = [each.text for each in page.select("figcaption strong")]
    assert numbers[:4] == ["Figure 1.", "Table 1.", "Figure 2.", "Table 2."]
    folded = [each.text for each in page.select("details:not([open]) figcaption strong")]
    assert folded == numbers[4:] == ["Table S1.", "Figure S1.", "Figure S2."]
    assert len(page.select("#table-Pain_fever_pooled tbody tr")) == 60
    assert "100 rows; tables/Pain_fever_effects.csv has" in page.text
    assert len((folder / "tables" / "Pain_fever_effects.csv").read_bytes().splitlines()) == 101
    ids = [each["id"] for each in page.select(":not(svg *)[id]")]
    assert len(ids) == len(set(ids))
    assert all(link["href"][1:] in ids for link in page.select("a[href^='#']"))


def test_word_holds_the_same_content_as_real_objects_in_two_files(document, folder):
    main, supplement = (docx.Document(folder / name) for name in ("report.docx", "supplement.docx"))
    tables = [*main.tables, *supplement.tables]
    cells = [[[cell.text for cell in row.cells] for row in each.rows] for each in tables]
    assert cells == [[each.header, *each.body] for each in document.tables()]
    assert len(main.inline_shapes) == len(supplement.inline_shapes) == 2
    drawn = [folder / "figures" / f"{each.name}.png" for each in document.pictures()]
    held = [part.blob for file in (main, supplement) for part in file.part.package.image_parts]
    assert sorted(held) == sorted(path.read_bytes() for path in drawn)
    headings = [(p.style.name[-1], p.text) for p in main.paragraphs if "Heading" in p.style.name]
    assert headings[:4] == [("1", "Summary"), ("1", "Pain/fever"), ("2", "Effect"), ("3", "Pooled")]
    assert "It works (Figure\u00a01; Table\u00a0S1)." in [each.text for each in main.paragraphs]
    captions = [
        each._p.xpath("string()") for each in supplement.paragraphs if each.style.name == "Caption"
    ]
    assert [caption.partition(".")[0] for caption in captions] == [
        "Table S1",
        "Figure S1",
        "Figure S2",
    ]


def test_only_changed_figures_are_drawn_again(found, tmp_path, monkeypatch):
    counts = []
    monkeypatch.setattr(
        saving, "save_all", lambda pages, _: counts.append(len(pages)) or save_all(pages)
    )

    def saved(found):
        pages = [*pictures.levels(found).pages, *pictures.funnel(found).pages]
        return cache.saved_pages(pages, 1, tmp_path)

    first = saved(found)
    assert saved(deepcopy(found)) == first
    moved = found.model_copy(update={"levels": found.levels[::-1]})
    assert saved(moved)[0] != first[0]
    assert len(list(tmp_path.iterdir())) == 2
    for path in tmp_path.iterdir():  # as a killed run leaves them
        path.write_bytes(path.read_bytes()[:999])
    assert saved(found) == first
    assert counts == [2, 1, 2]  # and none for the unchanged copy


def test_the_audit_takes_rounding_in_a_figures_numbers_for_noise():
    sheet, plan = made_up.noise(12, "OR")
    nudged, moved = (sheet.assign(yi=sheet["yi"] * (1 + by)) for by in (1e-13, 0.01))
    first, second, third = (
        save_all(pictures.forest(analysed(rows, plan)).pages)[0].files()
        for rows in (sheet, nudged, moved)
    )
    for kind in first:
        assert compare(f"forest.{kind}", first[kind], second[kind]) == []
        assert compare(f"forest.{kind}", first[kind], third[kind])


def test_a_label_changes_only_the_figures_that_show_it():
    sheet, plan = made_up.noise(12)
    labelled = plan["moderators"] | {"dose": {"type": "numeric", "label": "Dose (mg)"}}
    before, after = (
        {one.name: [*map(cache._digest, one.pages)] for one in made_up.all_pictures(found)}
        for found in (analysed(sheet, plan), analysed(sheet, plan | {"moderators": labelled}))
    )
    assert {name for name in before if before[name] != after[name]} == {
        "moderators",
        "coefficients",
    }


def test_sorting_the_sheet_changes_no_figure():
    sheet, plan = made_up.noise(12)
    one, other = (
        [
            page
            for picture in made_up.all_pictures(analysed(rows, plan | {"study": "label"}))
            for page in picture.pages
        ]
        for rows in (sheet, sheet[::-1])
    )
    assert [each.svg for each in save_all(one)] == [each.svg for each in save_all(other)]


@pytest.mark.filterwarnings("error")
def test_text_that_no_font_has_is_reported_once(tmp_path, caplog):
    sheet, plan = made_up.noise(4)
    found = analysed(sheet.assign(label=sheet["label"] + "\U0010fff0"), plan | {"study": "label"})
    blocks = [pictures.forest(found), pictures.influence(found)]
    write_document(Document("Odd", "", [Section("a", "A", blocks)]), tmp_path, word=False)
    (record,) = caplog.records
    assert "U+10FFF0" in record.message and "Noto" in record.message
