"""The files of a report: complete, for a journal, and the same bytes every time."""

import json
import os
import subprocess
import sys
import zipfile

import docx
import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from report.computed import LEVELS, noise, of_frame

from metagrove.report.figures import tree_figure
from metagrove.report.figures.fonts import font_for, text_width, wrap
from metagrove.report.figures.svg import svg
from metagrove.report.sections.review import review_document

REWRITE = """
import json, pathlib, pandas
from metagrove.report import write_review
tables = [pandas.read_parquet(name) for name in ("effects", "excluded")]
write_review(json.loads(pathlib.Path("results").read_text()), *tables, pathlib.Path("again"), 2)
"""
ODD_STYLE = """font.family: serif\nfont.weight: bold\nfont.style: italic\ntext.usetex: True
figure.facecolor: red\nsavefig.bbox: tight\npath.sketch: (2, 9, 9)\npdf.use14corefonts: True
text.antialiased: False\nfigure.autolayout: True\npdf.compression: 0\nfigure.dpi: 31\n"""


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_another_process_time_style_and_thread_count_give_the_same_bytes(
    handedness, handedness_folder, tmp_path
):
    results, effects, excluded = handedness
    (tmp_path / "results").write_text(json.dumps(results))
    effects.to_parquet(tmp_path / "effects")
    excluded.to_parquet(tmp_path / "excluded")
    (tmp_path / "matplotlibrc").write_text(ODD_STYLE)
    elsewhere = {"TZ": "Asia/Tokyo", "SOURCE_DATE_EPOCH": "86400", "PYTHONHASHSEED": "7"}
    command = [sys.executable, "-c", REWRITE]
    subprocess.run(command, cwd=tmp_path, env=os.environ | elsewhere, check=True)
    first, again = contents(handedness_folder), contents(tmp_path / "again")
    assert first.keys() == again.keys()
    assert [name for name in first if first[name] != again[name]] == []
    with zipfile.ZipFile(handedness_folder / "report.docx") as word:
        assert {entry.date_time[0] for entry in word.infolist()} == {1980}


def test_each_figure_comes_in_three_formats(handedness_folder):
    names = ["tree_random", "pruning_random", "stability_random", "forest", "funnel"]
    names += ["moderators", "coefficients", "influence"]
    files = contents(handedness_folder / "figures")
    assert set(files) == {f"{name}.{kind}" for name in names for kind in ("svg", "pdf", "png")}
    with Image.open(handedness_folder / "figures" / "forest.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert image.width == 2000
    assert b"/Type3" not in files["forest.pdf"]
    assert b"Matplotlib" not in files["forest.pdf"] + files["forest.png"]


def test_word_holds_the_same_content_as_real_objects(handedness, handedness_folder):
    document, word = review_document(*handedness), docx.Document(handedness_folder / "report.docx")
    cells = [[[cell.text for cell in row.cells] for row in table.rows] for table in word.tables]
    assert cells == [[table.header, *table.body] for table in document.tables()]
    assert len(word.inline_shapes) == len(document.pictures())
    headings = [each.text for each in word.paragraphs if each.style.name == "Heading 1"]
    assert headings == [section.title for section in document.sections]
    captions = [each for each in word.paragraphs if each.style.name == "Caption"]
    assert len(captions) == len(word.tables) + len(word.inline_shapes)


def test_csv_files_hold_every_row_at_full_precision(crowded, crowded_folder):
    results, effects, _ = crowded
    tree = results["trees"]["random"]
    table = pd.read_csv(crowded_folder / "tables" / "effects.csv", dtype=str)
    assert list(map(float, table["yi"])) == effects["yi"].tolist()
    assert table["subgroup_random"].tolist() == [
        tree["subgroups"][position]["rule"] for position in tree["membership"]
    ]
    assert "The first 5 of 1,000 rows" in (crowded_folder / "index.html").read_text("utf-8")


def test_a_large_review_stays_small(tmp_path):
    review = of_frame(noise(20_000), tmp_path, trees={}, baseline={"method": "FE"})
    for picture in review_document(*review).pictures():
        (page,) = picture.pages
        marks = sum(
            len(getattr(mark, "centres", getattr(mark, "paths", "."))) for mark in page.marks
        )
        assert marks < 6000
        assert page.height < 700


def test_a_forest_plot_over_several_pages_has_each_row_once(tmp_path):
    frame = noise(150).assign(yi=lambda frame: frame["yi"] + (frame["dose"] > 50))
    pictures = review_document(*of_frame(frame, tmp_path)).pictures()
    pages = next(picture.pages for picture in pictures if picture.name == "forest")
    texts = [[getattr(mark, "text", "") for mark in page.marks] for page in pages]
    assert len(pages) == 3
    assert sorted(text for page in texts for text in page if text.startswith("Study ")) == sorted(
        frame["label"]
    )
    assert all(any(text.startswith("dose ") for text in page) for page in texts)


def test_sorting_the_sheet_changes_no_figure(handedness):
    results, effects, excluded = handedness
    tree = results["trees"]["random"]
    reversed_tree = {"random": tree | {"membership": tree["membership"][::-1]}}
    backwards = review_document(results | {"trees": reversed_tree}, effects[::-1], excluded)
    for one, other in zip(
        review_document(*handedness).pictures(), backwards.pictures(), strict=True
    ):
        assert [svg(page) for page in one.pages] == [svg(page) for page in other.pages]


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_a_python_user_gets_a_figure_and_keeps_their_style(handedness, tmp_path, kind):
    with matplotlib.rc_context({"font.size": 31}):
        before = matplotlib.rcParams.copy()
        figure = tree_figure(handedness[0]["trees"]["random"], "OR")
        figure.savefig(tmp_path / f"tree.{kind}", bbox_inches="tight")
        assert figure._repr_png_().startswith(b"\x89PNG")
        assert dict.__eq__(matplotlib.rcParams, before)
    if kind == "png":
        with Image.open(tmp_path / "tree.png") as image:
            assert 0.02 < (np.asarray(image.convert("L")) < 128).mean() < 0.2


@pytest.mark.parametrize("label", [*LEVELS, "x" * 60, "Aguiar_2013_Fluoxetine_20_Chronic_19x"])
def test_wrapping_loses_nothing_and_keeps_to_the_width(label):
    lines = wrap(label, 70, most=9)
    assert "".join(lines).replace(" ", "").replace("\u200e", "") == label.replace(" ", "")
    assert max(map(text_width, lines)) <= 70
    (short,) = wrap(f"{label} {label} 2013b", 120, most=1)
    assert short.endswith("2013b") and text_width(short) <= 120


def test_other_scripts_get_an_installed_font():
    if not any("CJK" in font.name for font in matplotlib.font_manager.fontManager.ttflist):
        pytest.skip("no CJK font is installed")
    families = font_for("疗法 CBT", 8, False).get_family()
    assert families[0] == "DejaVu Sans" and len(families) == 2
