"""Measuring and wrapping text."""

import re
import unicodedata
from functools import cache

from matplotlib.font_manager import get_font
from matplotlib.ft2font import LoadFlags

from metagrove.report.figures.fonts import font_file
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


@cache
def _advance(character: str, bold: bool) -> float:
    """In ems. Other fonts' glyphs get a generous guess, so that layout needs none installed."""
    font = get_font(font_file(bold))
    if font.get_char_index(ord(character)):
        return font.load_char(ord(character), LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM
    if unicodedata.category(character) in ("Mn", "Cf"):
        return 0.0
    return 1.0 if unicodedata.east_asian_width(character) in "WF" else 0.8
