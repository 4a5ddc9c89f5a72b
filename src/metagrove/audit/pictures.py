"""Whether two figures show the same thing, whatever version or machine drew them.

Other font libraries move letters by a hair and shade their edges otherwise. So each small patch
of either picture must be found, a little blurred, close to the same place in the other.
"""

import io
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product, starmap

import numpy as np
import pypdfium2
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageFilter

_DPI = 300
_CELL = 12  # pixels; a patch is two cells wide, about the height of a digit
_REACH = 6  # half a millimetre
_BLUR = 1
_SHADE = 42  # of 255: matplotlib 3.10 and 3.11 differ by less, any two digits by over 70
_MARGIN = 4 * _CELL

Pixels = NDArray[np.int16]


def compare_png(stored: bytes, fresh: bytes) -> Iterator[str]:
    theirs, ours = (Image.open(io.BytesIO(file), formats=["PNG"]) for file in (stored, fresh))
    if getattr(theirs, "is_animated", False) or not _same_size(theirs.size, ours.size):
        yield "it is another picture"
    else:
        yield from _compare_pixels(theirs, ours)


def compare_pdf(stored: bytes, fresh: bytes) -> Iterator[str]:
    documents = [pypdfium2.PdfDocument(file) for file in (stored, fresh)]
    pages = [document[0] for document in documents]
    if len(documents[0]) != 1 or not _same_size(*(page.get_size() for page in pages)):
        yield "it is another picture"
    else:
        yield from _compare_pixels(*(page.render(scale=_DPI / 72).to_pil() for page in pages))


def _same_size(stored: Sequence[float], fresh: Sequence[float]) -> bool:
    return bool(np.allclose(stored, fresh, rtol=0, atol=2))


def _compare_pixels(stored: Image.Image, fresh: Image.Image) -> Iterator[str]:
    width, height = map(max, stored.size, fresh.size)
    theirs, ours = (_on_paper(image, width, height) for image in (stored, fresh))
    if place := _unmatched(theirs, ours) or _unmatched(ours, theirs):
        down, across = (place[0] - _MARGIN) / height, (place[1] - _MARGIN) / width
        yield f"the picture differs, first {across:.0%} across and {down:.0%} down"


def _on_paper(image: Image.Image, width: int, height: int) -> Pixels:
    """Blurred, with a margin, in whole cells."""
    width, height = ((side + 2 * _MARGIN) // _CELL * _CELL for side in (width, height))
    paper, layer = Image.new("RGB", (width, height), "white"), image.convert("RGBA")
    paper.paste(layer, (_MARGIN, _MARGIN), layer)
    return np.asarray(paper.filter(ImageFilter.GaussianBlur(_BLUR)), dtype=np.int16)


def _unmatched(one: Pixels, other: Pixels) -> tuple[int, int] | None:
    """The first cell of `one` that lies in no patch which `other` has nearby."""
    # An edge may fall on the next pixel, so any shade from a pixel's neighbourhood will do.
    darkest, lightest = _around(np.minimum, other) - _SHADE, _around(np.maximum, other) + _SHADE

    @cache
    def is_found(top: int, left: int) -> bool:
        side = 2 * _CELL
        patch = one[top : top + side, left : left + side]
        nearby = np.s_[top - _REACH : top + side + _REACH, left - _REACH : left + side + _REACH]
        low, high = (sliding_window_view(s[nearby], patch.shape) for s in (darkest, lightest))
        return bool(((low <= patch) & (patch <= high)).all(axis=(3, 4, 5)).any())

    rows, columns = one.shape[0] // _CELL, one.shape[1] // _CELL
    moved = ((one < darkest) | (lightest < one)).reshape(rows, _CELL, columns, -1).any(axis=(1, 3))
    for top, left in (np.argwhere(moved) * _CELL).tolist():
        if not any(starmap(is_found, product((top, top - _CELL), (left, left - _CELL)))):
            return top, left
    return None


def _around(extreme: np.ufunc, pixels: Pixels) -> Pixels:
    for axis in (0, 1):
        pixels = extreme(pixels, extreme(np.roll(pixels, 1, axis), np.roll(pixels, -1, axis)))
    return pixels
