"""Measuring and wrapping text, and finding fonts for scripts that DejaVu Sans lacks."""

import atexit
import re
import shutil
import tempfile
import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.ft2font import FT2Font, LoadFlags

from metagrove.report.words import printable

SIZE = 8.0
SMALL = 7.0
_FAMILY = "DejaVu Sans"  # ships with matplotlib, so every machine lays a figure out alike
_COMMON = frozenset([*map(chr, range(0x20, 0x7F)), *map(chr, range(0xA0, 0x180)), *"−–—‘’“”…≥≤ατμ"])


def line_height(size: float = SIZE) -> float:
    return 1.28 * size


def text_width(text: str, size: float = SIZE, bold: bool = False) -> float:
    return size * sum(_advance(character, bold) for character in text)


def wrap(
    text: object, width: float, most: int = 4, size: float = SIZE, bold: bool = False
) -> list[str]:
    """Lines no wider than `width`. Text beyond `most` lines loses its middle, not its end."""
    whole = re.sub(" +", " ", printable(text)).strip()
    lines = _broken(whole[:2000], width, size, bold)
    if len(lines) <= most:
        return lines
    # Labels that differ often do so at the end: a year, a dose, a number.
    rest = " ".join(lines[most - 1 : most + 1])
    head = _broken(rest, 0.6 * width - size, size, bold, anywhere=True)[0]
    tail = _broken(whole[:-200:-1], 0.4 * width, size, bold, anywhere=True)[0][::-1]
    return [*lines[: most - 1], f"{head}…{tail}"]


def _broken(text: str, width: float, size: float, bold: bool, anywhere: bool = False) -> list[str]:
    lines, used = [""], 0.0
    for word in text if anywhere else re.findall(r" ?[^ _/]*[_/]?", text):
        for piece in [word] if text_width(word.strip(), size, bold) <= width else word:
            needed = text_width(piece, size, bold)
            if used + needed > width + 1e-6 and lines[-1]:
                lines.append(piece.lstrip())
                used = text_width(lines[-1], size, bold)
            else:
                lines[-1] += piece
                used += needed
    return [line.strip() for line in lines]


def font_for(text: str, size: float, bold: bool) -> FontProperties:
    others = dict.fromkeys(filter(None, map(_family_with, foreign(text, bold))))
    return _properties((_FAMILY, *others), size, bold)


def foreign(text: str, bold: bool) -> list[str]:
    """The characters that need another font."""
    return sorted(c for c in set(text) - _COMMON if not _bundled(bold).get_char_index(ord(c)))


def is_common(text: str) -> bool:
    return _COMMON.issuperset(text)


@cache
def common_font(size: float, bold: bool) -> FontProperties:
    """The bundled font, with the common characters only."""
    font = _properties((_FAMILY,), size, bold).copy()
    font.set_file(_cut_down() / _file(bold).name)
    return font


@cache
def _cut_down() -> Path:
    """Each PDF embeds part of its fonts, which is far quicker to take from a small font."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    options = subset.Options(layout_features=[], hinting=False, glyph_names=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    for bold in (False, True):
        cutter, whole = subset.Subsetter(options), _file(bold)
        cutter.populate(text="".join(_COMMON))
        with subset.load_font(whole, options) as font:
            cutter.subset(font)
            font.save(folder / whole.name)
    return folder


@cache
def _properties(families: tuple[str, ...], size: float, bold: bool) -> FontProperties:
    weight = "bold" if bold else "normal"
    return FontProperties(
        family=list(families),
        style="normal",
        variant="normal",
        weight=weight,
        stretch="normal",
        size=size,
    )


def _file(bold: bool) -> Path:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return Path(matplotlib.get_data_path(), "fonts", "ttf", name)


@cache
def _bundled(bold: bool) -> FT2Font:
    font = FT2Font(str(_file(bold)))
    font.set_size(100, 72)
    return font


@cache
def _advance(character: str, bold: bool) -> float:
    """In ems. Other fonts' glyphs get a generous guess, so that layout needs none installed."""
    font = _bundled(bold)
    if font.get_char_index(ord(character)):
        return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 6553600
    if unicodedata.category(character) in ("Mn", "Cf"):
        return 0.0
    return 1.0 if unicodedata.east_asian_width(character) in "WF" else 0.8


_found: dict[str, FT2Font] = {}


@cache
def _family_with(character: str) -> str | None:
    for family, path in _installed():
        font = _found.get(family) or FT2Font(path)
        if font.get_char_index(ord(character)):
            _found[family] = font
            return family
    return None


@cache
def _installed() -> list[tuple[str, str]]:
    """One regular file for each family, sans-serif first, in an order that never varies."""
    usable = [
        font
        for font in sorted(fontManager.ttflist, key=lambda font: font.fname)
        if font.style == "normal"
        and font.size == "scalable"
        and font.weight == 400
        and not re.search("Last ?Resort|Emoji|^cm|STIX", font.name)
        and Path(font.fname).exists()
    ]
    files = {font.name: font.fname for font in usable}
    return sorted(files.items(), key=lambda item: ("Sans" not in item[0], item[0]))
