"""Measuring and wrapping text, and finding fonts for scripts that DejaVu Sans lacks."""

import re
import unicodedata
from functools import cache
from io import BytesIO
from pathlib import Path

import matplotlib
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font, LoadFlags

from metagrove.report.figures.style import SMALL
from metagrove.report.words import printable


def line_height(size: float = SMALL) -> float:
    return 1.28 * size


def text_width(text: str, size: float = SMALL, bold: bool = False) -> float:
    return size * sum(_advance(character, bold) for character in text)


def wrap(
    text: object, width: float, most: int = 4, size: float = SMALL, bold: bool = False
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


def families(text: str) -> list[str]:
    """The fonts that draw a text between them."""
    others = filter(None, map(_family_with, foreign(text)))
    return ["DejaVu Sans", *dict.fromkeys(others)]


def foreign(text: str) -> list[str]:
    """The characters that need another font."""
    if text.isascii():
        return []
    return sorted(c for c in set(text) if c != "\n" and not _bundled(True).get_char_index(ord(c)))


def undrawable(text: str) -> set[str]:
    """The characters that no installed font has."""
    lacking = {c for c in foreign(text) if not _bundled(False).get_char_index(ord(c))}
    return {c for c in lacking if not _family_with(c) and unicodedata.category(c) != "Cf"}


def font_file(bold: bool) -> Path:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return Path(matplotlib.get_data_path(), "fonts", "ttf", name)


@cache
def _bundled(bold: bool) -> FT2Font:
    font = FT2Font(BytesIO(font_file(bold).read_bytes()))  # forked processes would share a file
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


@cache
def _family_with(character: str) -> str | None:
    for family, path in _installed():
        if ord(character) in _characters(path):
            return family
    return None


@cache
def _characters(path: str) -> frozenset[int]:
    return frozenset(FT2Font(path).get_charmap())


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
