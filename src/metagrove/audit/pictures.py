"""Whether two figures show the same thing, whatever version or machine drew them.

Other font libraries move things by a hair and shade their edges otherwise. So each small patch
of either picture must be found, a little blurred, close to the same place in the other. Where the
format holds text as text, that must be the same to the letter.
"""

import io
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import product, zip_longest

import numpy as np
from lxml import etree
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageFilter

XML = etree.XMLParser(resolve_entities=False, huge_tree=True)

_DPI = 300
_CELL = 12  # pixels; a patch is two cells wide, about the size of a digit
_REACH = 12  # 1 mm
_BLUR = 2
_SHADE = 50  # of 255; the closest pair of digits differs by more
_SIZE = 0.03

Pixels = NDArray[np.int16]


def compare_png(stored: bytes, fresh: bytes) -> Iterator[str]:
    theirs, ours = (Image.open(io.BytesIO(file), formats=["PNG"]) for file in (stored, fresh))
    if getattr(theirs, "is_animated", False):
        yield "it is animated"
    elif not _similar_size(theirs.size, ours.size):
        yield "it is a picture of another size"
    else:
        yield from _compare_pixels(theirs, ours)


def compare_pdf(stored: bytes, fresh: bytes) -> Iterator[str]:
    import pypdfium2

    documents = [pypdfium2.PdfDocument(file) for file in (stored, fresh)]
    theirs, ours = (document[0] for document in documents)
    if len(documents[0]) != 1 or not _similar_size(theirs.get_size(), ours.get_size()):
        yield "it is a picture of another size"
        return
    # Readers guess at spaces and order from positions, so the letters are compared as a set.
    letters = [sorted("".join(p.get_textpage().get_text_range().split())) for p in (theirs, ours)]
    if letters[0] != letters[1]:
        yield "its text differs"
    else:
        yield from _compare_pixels(*(p.render(scale=_DPI / 72).to_pil() for p in (theirs, ours)))


def compare_svg(stored: bytes, fresh: bytes) -> Iterator[str]:
    theirs, ours = (etree.fromstring(file, XML) for file in (stored, fresh))
    for text, right in zip_longest(_texts(theirs), _texts(ours), fillvalue=""):
        if text != right:
            yield f"it has the text '{text}', recomputed '{right}'"
            return
    # A browser would honour scripts, animations and styles that the renderer here ignores.
    if foreign := _vocabulary(theirs) - _vocabulary(ours) - _HARMLESS:
        yield f"it has markup that the recomputed one has not: {', '.join(sorted(foreign)[:3])}"
    elif not _similar_size(_svg_size(theirs), _svg_size(ours)):
        yield "it is a picture of another size"
    else:
        yield from _compare_pixels(_rendered(theirs), _rendered(ours))


# Releases of matplotlib differ in which of these they spell out.
_HARMLESS = {"font", "font-size", "font-family", "font-weight", "font-style", "text-anchor"}


def _texts(svg: etree._Element) -> list[str]:
    return ["".join(text.itertext()).strip() for text in svg.iter("{*}text")]


def _vocabulary(svg: etree._Element) -> set[str]:
    words = set()
    for element in svg.getroottree().xpath("//* | //processing-instruction() "):
        words.add(str(element.tag))
        for name, value in element.items():
            links_out = name.endswith("href") and not value.startswith(("#", "data:image/png;"))
            words.add(f"{name}={value}" if links_out or name == "class" else name)
        declarations = element.get("style", "").split(";")
        words.update(declaration.partition(":")[0].strip() for declaration in declarations)
        if str(element.tag).endswith("style"):
            words.add("".join(element.itertext()))
    return words


def _svg_size(svg: etree._Element) -> list[float]:
    sizes = " ".join(svg.get(name, "") for name in ("viewBox", "width", "height"))
    return [float(number) for number in re.findall(r"-?[\d.]+", sizes)]


def _rendered(svg: etree._Element) -> Image.Image:
    import resvg_py

    # matplotlib's own font, so that text is drawn on a machine that has none.
    fonts = files("matplotlib") / "mpl-data" / "fonts" / "ttf"
    png = resvg_py.svg_to_bytes(
        svg_string=etree.tostring(svg, encoding="unicode"),
        width=round(_svg_size(svg)[2] * _DPI / 72),
        dpi=72,
        font_dirs=[str(fonts)],
        skip_system_fonts=True,
        sans_serif_family="DejaVu Sans",
        serif_family="DejaVu Sans",
    )
    return Image.open(io.BytesIO(bytes(png)))


def _similar_size(stored: Sequence[float], fresh: Sequence[float]) -> bool:
    return len(stored) == len(fresh) and bool(np.allclose(stored, fresh, rtol=_SIZE))


def _compare_pixels(stored: Image.Image, fresh: Image.Image) -> Iterator[str]:
    width, height = (max(sizes) for sizes in zip(stored.size, fresh.size, strict=True))
    theirs, ours = (_blurred(image, width, height) for image in (stored, fresh))
    if place := _unmatched(theirs, ours) or _unmatched(ours, theirs):
        down, across = (
            (pixel - _MARGIN) / size for pixel, size in zip(place, (height, width), strict=True)
        )
        yield f"the picture differs, first {across:.0%} across and {down:.0%} down"


_MARGIN = _CELL * (2 + _REACH // _CELL + 1)


def _blurred(image: Image.Image, width: int, height: int) -> Pixels:
    size = [-(-(side + 2 * _MARGIN) // _CELL) * _CELL for side in (width, height)]
    paper = Image.new("RGB", (size[0], size[1]), "white")
    layer = image.convert("RGBA")
    paper.paste(layer, (_MARGIN, _MARGIN), layer)
    return np.asarray(paper.filter(ImageFilter.GaussianBlur(_BLUR)), dtype=np.int16)


def _unmatched(one: Pixels, other: Pixels) -> tuple[int, int] | None:
    """The first cell of `one` that lies in no patch which `other` has nearby."""
    rows, columns = one.shape[0] // _CELL, one.shape[1] // _CELL
    gaps = np.abs(one - other).reshape(rows, _CELL, columns, -1).max(axis=(1, 3))
    matched: set[tuple[int, int]] = set()
    for top, left in (np.argwhere(gaps > _SHADE) * _CELL).tolist():
        corners = list(product((top, top - _CELL), (left, left - _CELL)))
        if matched.isdisjoint(corners):
            corner = next((c for c in corners if _found(one, other, *c)), None)
            if corner is None:
                return top, left
            matched.add(corner)
    return None


def _found(one: Pixels, other: Pixels, top: int, left: int) -> bool:
    side = 2 * _CELL
    patch = one[top : top + side, left : left + side]
    nearby = other[top - _REACH : top + side + _REACH, left - _REACH : left + side + _REACH]
    places = sliding_window_view(nearby, patch.shape)[:, :, 0]
    # A sample of the pixels rules out most places at a sixteenth of the cost.
    likely = np.abs(places[:, :, ::4, ::4] - patch[::4, ::4]).max(axis=(2, 3, 4)) <= _SHADE
    return bool((np.abs(places[likely] - patch).max(axis=(1, 2, 3)) <= _SHADE).any())
