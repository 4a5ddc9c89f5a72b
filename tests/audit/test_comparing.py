import io
import json
import zipfile
from itertools import combinations

import matplotlib
import pytest
from matplotlib.figure import Figure
from PIL import Image

from metagrove.audit.comparing import compare

FORMATS = ["png", "pdf", "svg"]


def figure(suffix, text="0.25", noise=0.0, end=0.6, band="#f2f2f2", remark=""):
    drawn = Figure((1.5, 0.6))
    axes = drawn.add_axes((0.01 + noise, 0.01, 0.98, 0.98), xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    axes.fill_betweenx([0, 1], [0.7, 0.8 + noise], [0.95, 0.85], color=band, linewidth=0)
    axes.plot([0.1 + noise, end], [0.3, 0.3], "s-", markersize=3 + noise, linewidth=0.7)
    axes.text(0.1 + noise, 0.6, text, size=6, color="#666666")
    axes.text(0.4, 0.6, remark, size=6, color="#f4f4f4")
    file = io.BytesIO()
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(suffix)
    with matplotlib.rc_context({"svg.hashsalt": "fixed"}):
        drawn.savefig(file, format=suffix, dpi=300, metadata=metadata)
    return file.getvalue()


@pytest.mark.parametrize("suffix", FORMATS)
def test_rounding_in_what_is_plotted_is_noise(suffix):
    stored, fresh = figure(suffix, noise=1e-7), figure(suffix)
    assert suffix == "png" or stored != fresh
    assert compare(f"a.{suffix}", stored, fresh) == []


@pytest.mark.parametrize("suffix", FORMATS)
def test_any_other_digit_in_the_smallest_type_is_a_change(suffix):
    figures = [figure(suffix, f"0.8{digit}8") for digit in range(10)]
    assert all(compare(f"a.{suffix}", *pair) for pair in combinations(figures, 2))


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "change", [{"band": "white"}, {"remark": "p < .001"}, {"end": 0.59}, {"text": "-0.25"}]
)
def test_an_erased_band_faint_text_a_shorter_interval_or_a_sign_is_a_change(suffix, change):
    assert compare(f"a.{suffix}", figure(suffix, **change), figure(suffix))


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_damaged_figure_is_a_change(suffix):
    assert compare(f"a.{suffix}", figure(suffix)[:200], figure(suffix))


def test_a_figure_in_a_page_may_have_noise_but_its_text_may_not():
    def page(estimate, noise=0.0):
        return b"<p>The estimate is " + estimate + b".</p>" + figure("svg", noise=noise)

    assert compare("a.html", page(b"0.25", 1e-7), page(b"0.25")) == []
    assert "0.26" in compare("a.html", page(b"0.26", 1e-7), page(b"0.25"))[0]
    assert compare("a.html", page(b"0.25") + b"<script></script>", page(b"0.25"))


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
    packed_again = io.BytesIO()
    Image.open(io.BytesIO(figure("png"))).save(packed_again, "png", compress_level=1)
    stored = word("0.25", packed_again.getvalue(), zipfile.ZIP_DEFLATED)
    assert compare("a.docx", stored, fresh) == []
    assert compare("a.docx", word("0.26", figure("png")), fresh)
    assert compare("a.docx", word("0.25", figure("png", "0.26")), fresh)
    assert compare("a.docx", word("0.25", figure("png", "0.26")), fresh, [".png"]) == []
    assert compare("a.docx", word("0.26", figure("png", "0.26")), fresh, [".png"])


def test_only_the_unseen_kinds_of_picture_are_passed_over():
    def page(text, label):
        return figure("svg", label) + text + figure("svg", label)

    assert compare("a.html", page(b"0.25", "a"), page(b"0.25", "b"), [".svg"]) == []
    assert compare("a.html", page(b"0.26", "a"), page(b"0.25", "b"), [".svg"])
    assert compare("a.html", page(b"0.25", "a"), page(b"0.25", "b"), [".png"])
