"""A page as SVG, PDF and PNG, in bytes that depend on nothing but what is drawn."""

import re
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path

import matplotlib
import matplotlib.backends.backend_pdf
import matplotlib.backends.backend_svg  # both before any fork, or each process would load them
import png
import pypdfium2
from matplotlib.figure import Figure
from matplotlib.text import Text

from metagrove.parallel import process_map
from metagrove.report.figures.canvas import Page
from metagrove.report.figures.fonts import LATIN, families, font_file, latin_font, undrawable
from metagrove.report.figures.intervals import BEYOND
from metagrove.report.figures.style import house_style

DPI = 300
# For SVG. None of these is wider than the font that the text was measured in.
_READERS_FONTS = "Arial, Helvetica, 'Liberation Sans', 'Noto Sans', 'DejaVu Sans', sans-serif"


@dataclass(frozen=True)
class Saved:
    svg: str
    pdf: bytes
    png: bytes
    width: float  # in points
    height: float
    cut_short: bool  # something lies beyond an axis, which the caption must explain
    undrawable: str = ""  # the characters that no installed font has

    def files(self) -> dict[str, bytes]:
        return {"svg": self.svg.encode(), "pdf": self.pdf, "png": self.png}


def save_all(pages: Sequence[Page], processes: int = 1) -> list[Saved]:
    """Several processes are forked, so the caller must have no other threads at work."""
    if not pages:
        return []
    with tempfile.TemporaryDirectory() as folder, house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        fonts = [Path(folder, font_file(bold).name) for bold in (False, True)]
        for bold, path in enumerate(fonts):
            path.write_bytes(latin_font(bool(bold)))
        return process_map(partial(_save, fonts=fonts), pages, processes)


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
