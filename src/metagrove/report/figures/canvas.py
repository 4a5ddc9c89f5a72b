"""A figure laid out in points from its top left, so that no layout pass has to measure it."""

from collections.abc import Callable, Sequence
from functools import cache
from io import BytesIO
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Transform, blended_transform_factory

from metagrove.report.figures.fonts import families
from metagrove.report.figures.style import RULE, SMALL, WHITE, WIDTH
from metagrove.report.figures.text import line_height
from metagrove.report.words import RIGHT_TO_LEFT

# One page of a figure, not yet drawn. It can be pickled, for another process to draw.
Page = Callable[..., Figure]
Point = tuple[float, float]
Align = Literal["left", "center", "right"]


class Canvas:
    """A new figure of this size, or the room of the user's `ax` with the layout scaled to fit."""

    def __init__(self, height: float, width: float = WIDTH, ax: Axes | None = None) -> None:
        if ax is None:
            ax = NotebookFigure((width / 72, height / 72), dpi=144).add_axes((0, 0, 1, 1))
        self.ax, self.width, self.height = ax, width, height
        self.figure: Figure = ax.get_figure(root=True)  # type: ignore[assignment]
        room, points = ax.get_position(), np.array(ax.bbox.size) * 72 / self.figure.dpi
        across, down = points / (width, height)
        self.zoom = round(float(min(across, down)), 3)
        used = min(1, 1.3 * across / down)  # of the height; more would pull the rows apart
        self._fractions = Affine2D().scale(room.width / width, -used * room.height / height)
        self._fractions.translate(room.x0, room.y1)
        self.points = self._fractions + ax.figure.transSubfigure
        ax.set_axis_off()

    def panel(self, left: float, top: float, right: float, bottom: float) -> Axes:
        """Axes in that place. The first are the canvas's own."""
        (x0, y0), (x1, y1) = self._fractions.transform([(left, bottom), (right, top)])
        if self.ax.axison:
            return self.ax.figure.add_axes((x0, y0, x1 - x0, y1 - y0))
        self.ax.set_position((x0, y0, x1 - x0, y1 - y0))
        self.ax.set_axis_on()
        self.ax.set_facecolor("none")
        return self.ax

    def strip(self, left: float, top: float, right: float, bottom: float) -> Axes:
        """A panel with only a horizontal axis. Downwards, it counts the canvas's points."""
        ax = self.panel(left, top, right, bottom)
        ax.set_ylim(bottom, top)
        ax.yaxis.set(ticks=[], visible=False)
        ax.spines[["left", "top", "right"]].set_visible(False)
        return ax

    def text(
        self,
        x: float,
        y: float,
        lines: str | Sequence[str],
        align: Align = "left",
        *,
        size: float = SMALL,
        bold: bool = False,
        along: Axes | None = None,
        **style: Any,
    ) -> None:
        """One line or several, with `y` at their middle. `along` a panel, they follow its axis."""
        lines, transform = [lines] if isinstance(lines, str) else lines, self.points
        if along:
            x = along.transData.inverted().transform(self.points.transform((x, y)))[0]
            transform = blended_transform_factory(along.transData, self.points)
        for index, line in enumerate(lines):
            if not line:
                continue
            if RIGHT_TO_LEFT.search(line):  # the line as a whole still runs from the left
                line = f"\u200e{line}"
            baseline = y + (index - (len(lines) - 1) / 2) * line_height(size) + 0.35 * size
            font = _font(size * self.zoom, bold, *families(line))
            text = Text(x, baseline, line, horizontalalignment=align, fontproperties=font, **style)
            self.add(text, transform)

    def lines(
        self, paths: Sequence[Sequence[Point]], color: str = RULE, width: float = 0.6
    ) -> None:
        if paths:
            self.add(LineCollection(paths, colors=color, linewidths=width, zorder=0.8))

    def shapes(self, paths: Sequence[Sequence[Point]], fill: Any, edge: Any = "none") -> None:
        if paths:
            self.add(PolyCollection(paths, fc=fill, ec=edge, linewidths=0.6, zorder=0.7))

    def box(
        self,
        left: float,
        top: float,
        right: float,
        bottom: float,
        fill: str = WHITE,
        edge: str = RULE,
    ) -> None:
        size, style = (right - left, bottom - top), "round,pad=0,rounding_size=2.5"
        self.add(FancyBboxPatch((left, top), *size, style, fc=fill, ec=edge, lw=0.7))

    def add(self, artist: Artist, transform: Transform | None = None) -> None:
        artist.set_transform(transform or self.points)
        artist.set_clip_on(False)
        self.ax.add_artist(artist)


@cache
def _font(size: float, bold: bool, *names: str) -> FontProperties:
    return FontProperties(family=list(names), size=size, weight="bold" if bold else "normal")


def rectangle(left: float, top: float, right: float, bottom: float) -> list[Point]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


class NotebookFigure(Figure):
    """An ordinary figure, which a notebook shows even without pyplot."""

    def _repr_png_(self) -> bytes:
        file = BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()
