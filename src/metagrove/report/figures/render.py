"""A drawing as a matplotlib figure, a PDF and a PNG.

The marks go straight to matplotlib's renderers. Axes and Text objects would lay each figure out
again for each format, and would read a user's `$` as mathematics.
"""

from contextlib import AbstractContextManager
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox
from PIL import Image

from metagrove.report.figures.drawing import WHITE, Dots, Drawing, Paths, Point, Text
from metagrove.report.figures.fonts import common_font, font_for, foreign, is_common, text_width

DPI = 300
_ANCHORS = {"start": 0.0, "middle": 0.5, "end": 1.0}


class DrawnFigure(Figure):
    """An ordinary matplotlib figure, which a notebook shows even without pyplot."""

    def __init__(self, drawing: Drawing, dpi: float = 144) -> None:
        size = (drawing.width / 72, drawing.height / 72)
        super().__init__(size, dpi, facecolor=WHITE, frameon=True, layout="none")  # type: ignore[arg-type]
        self.drawing = drawing
        self.add_artist(_Marks(drawing))

    def _repr_png_(self) -> bytes:
        return png(pixels(self.drawing, self.dpi))


def pdf(drawing: Drawing) -> bytes:
    # Publishers want TrueType, but matplotlib can embed only Type 3 for every other font.
    own_font = not any(
        foreign(mark.text, mark.bold) for mark in drawing.marks if isinstance(mark, Text)
    )
    file = BytesIO()
    with _fixed_style({"pdf.fonttype": 42 if own_font else 3}):
        blank = dict.fromkeys(["Creator", "Producer", "CreationDate"])
        FigureCanvasPdf(DrawnFigure(drawing)).print_pdf(file, metadata=blank)
    return file.getvalue()


def pixels(drawing: Drawing, dpi: float = DPI) -> Image.Image:
    with _fixed_style({"text.hinting": "no_hinting"}):
        canvas = FigureCanvasAgg(DrawnFigure(drawing, dpi))
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba()))


def png(image: Image.Image) -> bytes:
    """Unlike drawing, this may run on several threads."""
    file = BytesIO()
    image.convert("RGB").save(file, "png", dpi=(DPI, DPI), compress_level=2)
    return file.getvalue()


def _fixed_style(changes: dict[str, Any]) -> AbstractContextManager[None]:
    """matplotlib's own defaults, whatever the user's matplotlibrc says, for a while."""
    style: Any = {
        key: matplotlib.rcParamsDefault[key]
        for key in matplotlib.rcParamsDefault
        if key.startswith(
            ("agg.", "figure.", "font.", "hatch.", "patch.", "path.", "pdf.", "text.")
        )
    }
    return matplotlib.rc_context(style | changes)


class _Marks(Artist):
    def __init__(self, drawing: Drawing) -> None:
        super().__init__()
        self.drawing = drawing
        # For all texts or none: a PDF lists its fonts by path, and must not depend on the folder.
        self.common = all(is_common(mark.text) for mark in drawing.marks if isinstance(mark, Text))

    def get_window_extent(self, renderer: RendererBase | None = None) -> Bbox:
        assert self.figure is not None
        return self.figure.bbox.frozen()

    def draw(self, renderer: RendererBase) -> None:
        box, drawing = self.get_window_extent(), self.drawing
        zoom = min(box.width / drawing.width, box.height / drawing.height)
        place = Affine2D().scale(zoom, -zoom).translate(box.x0, box.y1)
        enlarged = round(zoom / float(renderer.points_to_pixels(1.0)), 6)  # type: ignore[arg-type]
        for mark in drawing.marks:
            pen = renderer.new_gc()
            pen.set_snap(False)
            if isinstance(mark, Text):
                pen.set_foreground(mark.color)
                style = enlarged * mark.size, mark.bold
                font = common_font(*style) if self.common else font_for(mark.text, *style)
                _draw_text(renderer, pen, mark, place, zoom, font)
            else:
                width = mark.EDGE if isinstance(mark, Dots) else mark.width
                pen.set_linewidth(enlarged * width if mark.stroke else 0)
                pen.set_foreground(mark.stroke or WHITE)
                fill = to_rgba(mark.fill, mark.opacity) if mark.fill else None
                if isinstance(mark, Dots):
                    dot = Affine2D().scale(zoom * mark.radius)
                    centres = Path(mark.centres)
                    centres.should_simplify = False
                    renderer.draw_markers(pen, Path.unit_circle(), dot, centres, place, fill)
                else:
                    if mark.dash:
                        pen.set_dashes(0, [enlarged * length for length in mark.dash])
                    renderer.draw_path(pen, _compound(mark), place, fill)
            pen.restore()


def _draw_text(
    renderer: RendererBase, pen: Any, mark: Text, place: Affine2D, zoom: float, font: FontProperties
) -> None:
    width = zoom * text_width(mark.text, mark.size, mark.bold)
    if mark.anchor != "start" and any("\u0590" <= c < "\u2000" for c in mark.text):
        # Joined scripts are not as wide as the sum of their letters.
        width = renderer.get_text_width_height_descent(mark.text, font, False)[0]
    x, y = place.transform((mark.x, mark.y))
    back = _ANCHORS[mark.anchor] * width
    x, y = (x, y - back) if mark.upright else (x - back, y)
    if renderer.flipy():
        y = renderer.get_canvas_width_height()[1] - y
    renderer.draw_text(pen, x, y, mark.text, font, 90 if mark.upright else 0)


def _compound(mark: Paths) -> Path:
    points: list[Point] = []
    codes = []
    for path in mark.paths:
        points += path
        codes += [Path.MOVETO, *[Path.LINETO] * (len(path) - 1)]
        if mark.fill:
            points.append(path[0])
            codes.append(Path.CLOSEPOLY)
    return Path(points, codes)
