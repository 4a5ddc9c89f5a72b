"""A page as SVG, PDF and PNG, in bytes that depend on nothing but what is drawn."""

import re
import tempfile
import warnings
from collections.abc import Sequence
from functools import cache, partial
from io import BytesIO
from pathlib import Path

import matplotlib
import matplotlib.backends.backend_pdf
import matplotlib.backends.backend_svg  # both before any fork, or each process would load them
import png
import pypdfium2
from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.text import Text

from metagrove.parallel import process_map
from metagrove.report.figures.cache import Saved
from metagrove.report.figures.canvas import Page
from metagrove.report.figures.fonts import LATIN, families, font_file, undrawable
from metagrove.report.figures.intervals import BEYOND
from metagrove.report.figures.style import house_style

DPI = 300
# For SVG. None of these is wider than the font that the text was measured in.
_READERS_FONTS = "Arial, Helvetica, 'Liberation Sans', 'Noto Sans', 'DejaVu Sans', sans-serif"


def save_all(pages: Sequence[Page], processes: int = 1) -> list[Saved]:
    """Several processes are forked, so the caller must have no other threads at work."""
    with tempfile.TemporaryDirectory() as folder, house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        fonts = [Path(folder, font_file(bold).name) for bold in (False, True)]
        for bold, path in enumerate(fonts):
            path.write_bytes(latin_font(bool(bold)))
        return process_map(partial(_save, fonts=fonts), pages, processes)


@cache
def latin_font(bold: bool) -> bytes:
    """matplotlib embeds a TrueType font in each PDF eight times as fast if it is this small."""
    options = subset.Options(layout_features=[], hinting=False, glyph_names=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    cutter, file = subset.Subsetter(options), BytesIO()
    cutter.populate(text="".join(LATIN))
    with subset.load_font(font_file(bold), options) as font:
        cutter.subset(font)
        font.save(file)
    return file.getvalue()


def _save(page: Page, fonts: list[Path]) -> Saved:
    figure = page()
    texts = [text for text in figure.findobj(Text) if text.get_visible()]
    written = "".join(text.get_text() for text in texts)
    # For all texts or none: a PDF lists its fonts by path, and must not depend on the folder.
    if LATIN.issuperset(written):
        for text in texts:
            text.get_fontproperties().set_file(fonts[text.get_fontweight() == "bold"])
    # Publishers want TrueType, but matplotlib can embed only Type 3 for every other font.
    # It also goes by PostScript's setting, or would embed a font twice for one minus sign.
    kind = 3 if len(families(written)) > 1 else 42
    matplotlib.rcParams.update({"pdf.fonttype": kind, "ps.fonttype": kind})
    svg = _file(figure, "svg", "Creator", "Date", "Format", "Type").decode()
    pdf = _file(figure, "pdf", "Creator", "Producer", "CreationDate")
    lacking = "".join(sorted(undrawable(written)))
    cut_short = any(line.get_label() == BEYOND for ax in figure.axes for line in ax.lines)
    width, height = (round(72 * float(side), 2) for side in figure.get_size_inches())
    return Saved(_for_any_page(svg), pdf, _png(pdf), width, height, cut_short, lacking)


def _file(figure: Figure, kind: str, *omitted: str) -> bytes:
    file = BytesIO()
    figure.savefig(file, format=kind, metadata=dict.fromkeys(omitted))
    return file.getvalue()


def _png(pdf: bytes) -> bytes:
    """pdfium draws the PDF's text ten times as fast as matplotlib would draw it again."""
    file, document = BytesIO(), pypdfium2.PdfDocument(pdf)
    pixels = document[0].render(scale=DPI / 72 - 1e-6, rev_byteorder=True).to_numpy()
    (height, width, _), per_metre = pixels.shape, round(DPI / 0.0254)
    # Pillow takes three times as long, trying filters on each row that make these files no smaller.
    png.Writer(
        width,
        height,
        greyscale=False,
        compression=1,
        chunk_limit=2**16,
        x_pixels_per_unit=per_metre,
        y_pixels_per_unit=per_metre,
        unit_is_meter=True,
    ).write_packed(file, (row.data for row in pixels.reshape(height, -1)))
    document.close()
    return file.getvalue()


def _for_any_page(svg: str) -> str:
    """Without the prologue and the groups' ids, which would repeat on a page of many figures."""
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    fonts = r"""(<text style="[^"]*?)'DejaVu Sans'[^;"]*"""
    return re.sub(fonts, rf"\1{_READERS_FONTS}", svg)
