"""A figure as a list of marks, placed once in points from the top left and saved in any format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metagrove.report.figures.fonts import SIZE, line_height
from metagrove.report.words import RIGHT_TO_LEFT

# Two columns of a journal page, and what fits above a caption.
WIDTH = 480.0
PAGE_HEIGHT = 620.0
MARGIN = 4.0

# Blue against orange survives colour blindness, and the two differ in grey.
INK = "#1c2430"
MUTED = "#566170"
RULE = "#b4bcc6"
FAINT = "#e4e8ec"
WHITE = "#ffffff"
BLUE = "#14568c"
TINT = "#e6eff7"
ORANGE = "#d97a16"

Point = tuple[float, float]
Anchor = Literal["start", "middle", "end"]


@dataclass(frozen=True)
class Text:
    x: float
    y: float  # the baseline, or for upright text its middle
    text: str
    size: float
    bold: bool
    color: str
    anchor: Anchor
    upright: bool


@dataclass(frozen=True)
class Paths:
    """Lines, or polygons when there is a fill."""

    paths: Sequence[Sequence[Point]]
    fill: str | None
    stroke: str | None
    width: float
    dash: tuple[float, ...] = ()
    opacity: float = 1.0


@dataclass(frozen=True)
class Dots:
    EDGE: ClassVar[float] = 0.7

    centres: NDArray[np.float64]
    radius: float
    fill: str
    stroke: str | None
    opacity: float


@dataclass
class Drawing:
    height: float = 0.0
    width: float = WIDTH
    marks: list[Text | Paths | Dots] = field(default_factory=list)
    cut_short: bool = False  # something lies beyond an axis, which the caption must explain

    def text(
        self,
        x: float,
        y: float,
        lines: str | Sequence[str],
        anchor: Anchor = "start",
        *,
        size: float = SIZE,
        bold: bool = False,
        color: str = INK,
        upright: bool = False,
    ) -> None:
        """One line or several, with `y` at their middle. Upright text reads from the bottom."""
        lines = [lines] if isinstance(lines, str) else lines
        for index, line in enumerate(lines):
            shift = (index - (len(lines) - 1) / 2) * line_height(size) + 0.35 * size
            at = (x + shift, y) if upright else (x, y + shift)
            if RIGHT_TO_LEFT.search(line):  # the line as a whole still runs from the left
                line = f"\u200e{line}"
            if line:
                self.marks.append(Text(*at, line, size, bold, color, anchor, upright))

    def lines(
        self,
        paths: Sequence[Sequence[Point]],
        color: str = INK,
        width: float = 0.6,
        dash: tuple[float, ...] = (),
    ) -> None:
        if paths:
            self.marks.append(Paths(paths, None, color, width, dash))

    def shapes(
        self,
        paths: Sequence[Sequence[Point]],
        fill: str,
        stroke: str | None = None,
        opacity: float = 1.0,
    ) -> None:
        if paths:
            self.marks.append(Paths(paths, fill, stroke, 0.7, (), opacity))

    def dots(
        self,
        x: ArrayLike,
        y: ArrayLike,
        radius: ArrayLike = 2.2,
        fill: str = BLUE,
        stroke: str | None = None,
        opacity: float = 1.0,
    ) -> None:
        """Dots of like size become one mark, in an order that does not depend on the rows'."""
        table = np.column_stack(np.broadcast_arrays(x, y, np.round(np.multiply(radius, 4)) / 4))
        table = np.unique(table.round(1), axis=0)
        for size in np.unique(table[:, 2])[::-1]:
            self.marks.append(Dots(table[table[:, 2] == size, :2], size, fill, stroke, opacity))


def rectangle(left: float, top: float, right: float, bottom: float) -> list[Point]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def square(x: float, y: float, half: float) -> list[Point]:
    return rectangle(x - half, y - half, x + half, y + half)


def rounded(left: float, top: float, right: float, bottom: float) -> list[Point]:
    radius = 2.5
    corners = rectangle(left + radius, top + radius, right - radius, bottom - radius)
    return [
        (x - radius * math.cos(angle), y - radius * math.sin(angle))
        for corner, (x, y) in enumerate(corners)
        for angle in ((corner + step / 4) * math.pi / 2 for step in range(5))
    ]
