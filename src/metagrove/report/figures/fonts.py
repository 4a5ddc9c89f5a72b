"""The list of fonts that matplotlib is given for a text."""

import re
import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font

from metagrove.report.figures.style import FONT

LATIN = frozenset(
    [*map(chr, range(0x20, 0x7F)), *map(chr, range(0xA0, 0x180)), *"\n−–—‘’“”…†≥≤≠∞←→ατμχρ"]
)


def font_file(bold: bool) -> Path:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return Path(matplotlib.get_data_path(), "fonts", "ttf", name)


def families(text: str) -> list[str]:
    """Ours, and the installed ones that matplotlib is to fall back on for other scripts."""
    others = filter(None, map(_family_with, sorted(set(text) - LATIN)))
    return list(dict.fromkeys([FONT, *others]))


def undrawable(text: str) -> set[str]:
    """The characters that no installed font has."""
    return {c for c in set(text) - LATIN if not _family_with(c) and unicodedata.category(c) != "Cf"}


@cache
def _family_with(character: str) -> str | None:
    return next((name for name, path in _installed() if ord(character) in _characters(path)), None)


@cache
def _characters(path: str) -> frozenset[int]:
    return frozenset(FT2Font(path).get_charmap())


@cache
def _installed() -> list[tuple[str, str]]:
    """A regular file of each family: ours, then the sans-serif ones, in a fixed order."""
    usable = [
        (font.name, font.fname)
        for font in fontManager.ttflist
        if (font.style, font.size, font.weight) == ("normal", "scalable", 400)
        and not re.search(f"Last ?Resort|Emoji|^cm|STIX|^{FONT}$", font.name)
        and Path(font.fname).exists()
    ]
    ranked = sorted(usable, key=lambda font: ("Sans" not in font[0], font))
    return [(FONT, str(font_file(bold=False))), *dict(ranked).items()]
