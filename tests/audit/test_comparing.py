import io
import json
import zipfile
from itertools import combinations

import pytest

from metagrove.audit.comparing import compare
from metagrove.report.figures import render
from metagrove.report.figures.drawing import MUTED, Drawing, Paths, Text
from metagrove.report.figures.fonts import SMALL
from metagrove.report.figures.svg import svg

SAVERS = {
    "png": lambda drawing: render.png(render.pixels(drawing)),
    "pdf": render.pdf,
    "svg": lambda drawing: svg(drawing).encode(),
}


def figure(suffix, text="0.25", x=10.0, end=60.0):
    label = Text(x, 12, text, SMALL, False, MUTED, "start", False)
    interval = Paths([[(10, 20), (end, 20)]], None, MUTED, 0.7)
    return SAVERS[suffix](Drawing(30, 90, [label, interval]))


@pytest.mark.parametrize(("suffix", "shift"), [("png", 0.35), ("pdf", 0.35), ("svg", 0.01)])
def test_a_label_that_moved_by_a_hair_is_noise(suffix, shift):
    stored, fresh = figure(suffix, x=10 + shift), figure(suffix)
    assert stored != fresh and compare(f"a.{suffix}", stored, fresh) == []


@pytest.mark.parametrize("suffix", SAVERS)
def test_any_other_digit_in_the_smallest_type_is_a_change(suffix):
    figures = [figure(suffix, f"0.8{digit}8") for digit in range(10)]
    assert all(compare(f"a.{suffix}", *pair) for pair in combinations(figures, 2))


@pytest.mark.parametrize("suffix", SAVERS)
def test_a_shorter_interval_a_lost_sign_or_a_damaged_file_is_a_change(suffix):
    fresh = figure(suffix, "-0.25")
    for stored in (figure(suffix, "-0.25", end=57), figure(suffix, " 0.25"), fresh[:200]):
        assert compare(f"a.{suffix}", stored, fresh)


def test_a_figure_in_a_page_may_have_noise_but_its_text_may_not():
    def page(estimate, x):
        return b"<p>The estimate is " + estimate + b".</p>" + figure("svg", x=x)

    assert compare("a.html", page(b"0.25", 10.01), page(b"0.25", 10)) == []
    assert "0.26" in compare("a.html", page(b"0.26", 10.01), page(b"0.25", 10))[0]
    assert compare("a.html", page(b"0.25", 10) + b"<script></script>", page(b"0.25", 10))


@pytest.mark.parametrize(
    ("key", "stored", "fresh", "agrees"),
    [
        ("estimate", 0.3 + 1e-9, 0.3, True),
        ("estimate", 0.30001, 0.3, False),
        ("estimate", -1e-17, 2e-16, True),
        ("estimate", None, 0.3, False),
        ("p_naive", 1e-30, 1e-12, False),
        ("k", 10_000_001, 10_000_000, False),
        ("supported", True, False, False),
    ],
)
def test_numbers_may_differ_by_rounding_alone(key, stored, fresh, agrees):
    as_json = [json.dumps({"rows": [{key: value}]}).encode() for value in (stored, fresh)]
    as_csv = [f"{key}\r\n{value}\r\n".encode() for value in (stored, fresh)]
    assert (compare("a.json", *as_json) == []) is agrees
    assert (compare("a.csv", *as_csv) == []) is agrees


def test_a_repeated_key_cannot_hide_a_second_value():
    assert compare("a.json", b'{"p": 0.01, "p": 0.5}', b'{"p": 0.5}')


def test_a_word_file_is_compared_part_by_part():
    def word(text, picture, compression=zipfile.ZIP_STORED):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", compression) as file:
            file.writestr("word/document.xml", f"<p>{text}</p>")
            file.writestr("word/media/image1.png", picture)
        return content.getvalue()

    fresh = word("0.25", figure("png"))
    assert compare("a.docx", word("0.25", figure("png", x=10.3), zipfile.ZIP_DEFLATED), fresh) == []
    assert compare("a.docx", word("0.26", figure("png")), fresh)
    assert compare("a.docx", word("0.25", figure("png", "0.26")), fresh)
