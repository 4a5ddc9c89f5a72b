"""Whether two figures show the same thing.

Rounding in a number's last bits moves a coordinate by far less than 0.01 pt, and so can change
only the shade of an edge. Anything more is a difference, however faint.
"""

import io
import re
from collections.abc import Iterator

import pypdfium2
from PIL import Image, ImageChops

# The pictures that another version of each library draws otherwise.
DRAWN_BY = {
    "matplotlib": (".svg", ".pdf", ".png"),
    "fonttools": (".pdf", ".png"),
    "pypdfium2": (".png",),
}

_DPI = 300
_SHADES = 2  # of 255
_POINTS = 0.011
_TAG = re.compile(r"(<(?:svg|g|rect|path|use|text|tspan) [^<>]*>)")
_GEOMETRY = re.compile(r'(\s(?:d|x|y|width|height|viewBox)="[^"]*"|translate\([^)]*\))')
_NUMBER = re.compile(r"(-?\d+\.?\d*(?:e-\d+)?)")
# matplotlib names a marker or a clipping box by a hash of its unrounded coordinates.
_HASHED_ID = re.compile(r'(?:id="|href="#|url\(#)[\w-]*?([0-9a-f]{10})(?=[")])')


def compare_png(stored: bytes, fresh: bytes) -> Iterator[str]:
    theirs, ours = (Image.open(io.BytesIO(file), formats=["PNG"]) for file in (stored, fresh))
    if getattr(theirs, "is_animated", False) or theirs.size != ours.size:
        yield "it is another picture"
    else:
        yield from _compare_pixels(theirs, ours)


def compare_pdf(stored: bytes, fresh: bytes) -> Iterator[str]:
    documents = [pypdfium2.PdfDocument(file) for file in (stored, fresh)]
    theirs, ours = (document[0] for document in documents)
    sides = zip(theirs.get_size(), ours.get_size(), strict=True)
    if len(documents[0]) != 1 or any(abs(a - b) > _POINTS for a, b in sides):
        yield "it is another picture"
    elif theirs.get_textpage().get_text_range() != ours.get_textpage().get_text_range():
        yield "its text differs"
    else:
        yield from _compare_pixels(*(p.render(scale=_DPI / 72).to_pil() for p in (theirs, ours)))


def _compare_pixels(stored: Image.Image, fresh: Image.Image) -> Iterator[str]:
    difference = ImageChops.difference(stored.convert("RGBA"), fresh.convert("RGBA"))
    if box := difference.point(lambda shades: shades > _SHADES).getbbox(alpha_only=False):
        across, down = box[0] / fresh.width, box[1] / fresh.height
        yield f"the picture differs, from {across:.0%} across and {down:.0%} down"


def without_noise(stored: str, fresh: str) -> tuple[str, str]:
    """Two pages or SVG files, with each shape that only rounding moved written alike."""
    theirs, ours = (_with_numbered_ids(_TAG.split(text)) for text in (stored, fresh))
    for position in range(1, min(len(theirs), len(ours)), 2):
        if theirs[position] != ours[position] and _same_shape(theirs[position], ours[position]):
            theirs[position] = ours[position]
    return "".join(theirs), "".join(ours)


def _with_numbered_ids(parts: list[str]) -> list[str]:
    numbers: dict[str, int] = {}

    def numbered(match: re.Match[str]) -> str:
        return f"{match[0][:-10]}{numbers.setdefault(match[1], len(numbers))}"

    return [_HASHED_ID.sub(numbered, part) for part in parts]


def _same_shape(stored: str, fresh: str) -> bool:
    theirs, ours = _GEOMETRY.split(stored), _GEOMETRY.split(fresh)
    if theirs[::2] != ours[::2]:
        return False
    theirs, ours = (_NUMBER.split("".join(parts[1::2])) for parts in (theirs, ours))
    return theirs[::2] == ours[::2] and all(
        abs(float(a) - float(b)) <= _POINTS for a, b in zip(theirs[1::2], ours[1::2], strict=True)
    )
