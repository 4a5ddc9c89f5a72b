"""An axis of effects on the reader's scale: its range, its spacing and its ticks."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, Locator, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from metagrove.report.figures.fonts import families
from metagrove.report.figures.style import INK, MUTED, SIZE, SMALL
from metagrove.report.figures.text import line_height, text_width, wrap
from metagrove.report.scale import RATIO, Scale
from metagrove.report.words import plain

Side = Literal["x", "y"]
TICKS_HEIGHT = 15.0
TICKS_WIDTH = 40.0  # at most
_STEPS = [1, 2, 5, 10]
_BASES = [10, 100, 1e3, 1e4, 1e6, 1e12, 1e24, 1e50]
# matplotlib has no locator for these scales, where round numbers crowd towards a limit.
_LANDMARKS: dict[str, list[list[float]]] = {
    "correlation": [[-0.9, -0.5, 0, 0.5, 0.9], [-0.99, -0.9, -0.5, 0, 0.5, 0.9, 0.99]],
    "proportion": [
        [0.001, 0.1, 10, 50, 90, 99.9, 99.999],
        [0.01, 0.1, 1, 10, 50, 90, 99, 99.9],
        [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 80, 90, 95, 98, 99, 99.5, 99.8, 99.9],
    ],
    "change": [
        [-99, -90, 0, 1000, 10_000],
        [-99, -90, -75, -50, 0, 100, 300, 1000, 10_000],
        [-90, -75, -50, -25, 0, 50, 100, 200, 500],
    ],
}


@dataclass(frozen=True)
class Axis:
    """Its values are the reader's numbers. With `straight`, they are spaced as analysed."""

    scale: Scale
    title: str
    straight: bool
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of(cls, scale: Scale, title: str = "", straight: bool = False) -> "Axis":
        straight = bool(scale.back_name) and (straight or scale.record.scale.log_axis)
        return cls(scale, title or scale.reader_title, straight)

    @classmethod
    def logarithmic(cls, title: str) -> "Axis":
        """For any positive quantity. It is spaced and marked as a ratio is."""
        return cls.of(RATIO, title)

    def over(self, values: ArrayLike, pad: float = 0.05) -> "Axis":
        """With room for these values, but none for what the measure cannot be."""
        ends = np.array(limits(self.spaced(values), pad))
        if self.straight:  # beyond these, floats cannot tell the reader's numbers apart
            far = 200 if self.scale.record.scale.log_axis and not self.scale.unit else 16
            ends = ends.clip([-far, 1 - far], [far - 1, far])
        low, high = self.unspaced(ends).clip(*self.scale.shown([-np.inf, np.inf]))
        return replace(self, low=float(low), high=float(high))

    def around(self, centres: ArrayLike, low: ArrayLike, high: ArrayLike) -> "Axis":
        """With room for the centres and all but the widest of these intervals."""
        spots, low, high = _finite(self.spaced(centres)), self.spaced(low), self.spaced(high)
        with np.errstate(invalid="ignore"):
            slack = max(
                (2.5 if len(low) < 10 else 1.25) * np.median(_finite(high - low)), np.ptp(spots) / 2
            )
        ends = np.array([end for end in [*spots, *low, *high] if np.isfinite(end)])
        slack = min(slack, 30) if self.straight else slack
        away = np.maximum(spots.min() - ends, ends - spots.max())
        near = np.where(
            away > slack, ends.clip(spots.min() - slack / 2, spots.max() + slack / 2), ends
        )
        ends = ends if np.ptp(ends) <= 1.35 * np.ptp(near) else near
        return self.over(self.unspaced(ends), 0.04)

    def with_near_null(self, reach: float = 1.5) -> "Axis":
        """Extended to the null, if that is no further off than `reach` times its length."""
        low, high, null = self.spaced([self.low, self.high, self.null])
        if not max(low - null, null - high) < reach * (high - low):
            return self
        room = 0.04 * (max(high, null) - min(low, null))
        return self.over(self.unspaced([low, high, null - room, null + room]), 0)

    @property
    def null(self) -> float:
        """NaN where no value means "no effect"."""
        return float(self.scale.shown(self.scale.null))

    def spaced(self, values: ArrayLike) -> Any:
        return self.scale.unshown(values) if self.straight else np.asarray(values, dtype=float)

    def unspaced(self, values: ArrayLike) -> Any:
        return self.scale.shown(values) if self.straight else np.asarray(values, dtype=float)

    def fraction(self, values: ArrayLike) -> Any:
        """How far along it they lie."""
        low, high = self.spaced([self.low, self.high])
        return (self.spaced(np.clip(values, self.low, self.high)) - low) / (high - low)

    def bulk(self, values: ArrayLike) -> Any:
        return self.unspaced(bulk(self.spaced(values)))

    def apply(self, ax: Axes, side: Side, length: float, zoom: float = 1) -> None:
        """`length` is that of the axis, in points."""
        if self.straight and self.null == 1:
            ax.set(**{f"{side}scale": "log"})
        elif self.straight:
            getattr(ax, f"set_{side}scale")("function", functions=(self.spaced, self.unspaced))
        number_axis(ax, side, (self.low, self.high), length, self.title, zoom)
        if self.straight:
            set_ticks(ax, side, _Roomiest(self, side, length))


class _Roomiest(Locator):
    """Of matplotlib's locators, the one that best suits the limits, which a user may change."""

    def __init__(self, axis: Axis, side: Side, length: float) -> None:
        self._axis, self._side, self._length = axis, side, length
        self._known: dict[Axis, list[float]] = {}

    def __call__(self) -> list[float]:
        low, high = sorted(self.axis.get_view_interval().tolist())  # type: ignore[union-attr]
        if (seen := replace(self._axis, low=low, high=high)) not in self._known:
            series = [
                [tick for tick in locator.tick_values(low, high) if low <= tick <= high]
                for locator in _locators(seen)
            ]
            self._known[seen] = max(series, key=partial(self._merit, seen))
        return self._known[seen]

    def _merit(self, axis: Axis, ticks: list[float]) -> tuple[bool, bool, float]:
        """Their labels have room, the null is among them, and no long stretch is left bare."""
        at = self._length * axis.fraction(ticks)
        room = [text_width(plain(tick)) if self._side == "x" else SMALL for tick in ticks]
        pairs = pairwise(zip(at, room, strict=True))
        roomy = all(b - a > (one + two) / 2 + 7 for (a, one), (b, two) in pairs)
        has_null = plain(axis.null) in map(plain, ticks) or not axis.low <= axis.null <= axis.high
        return roomy and len(ticks) > 1, has_null, -np.diff([0, *at, self._length]).max().round()


def _locators(axis: Axis) -> list[Locator]:
    scale = axis.scale.record.scale
    found: list[Locator] = [MaxNLocator(most, steps=_STEPS) for most in range(2, 9)]
    found += map(FixedLocator, _LANDMARKS.get("change" if scale.origin else scale.kind, []))
    if axis.low > 0:
        bases = [2] * (axis.low > 1 / 8 and axis.high < 16) + _BASES
        found += [LogLocator(10, subs, numticks=999) for subs in ((1, 2, 5), (1, 3))]
        found += [LogLocator(base, numticks=999) for base in bases]
    return found


def number_axis(
    ax: Axes,
    side: Side,
    span: tuple[float, float],
    length: float,
    title: str,
    zoom: float = 1,
    whole: bool = False,
) -> None:
    """Round ticks, as many as have room, and the title at a fixed distance."""
    axis = ax.xaxis if side == "x" else ax.yaxis
    ax.set(**{f"{side}lim": span})
    rough = MaxNLocator(8, steps=_STEPS).tick_values(*span)
    grouped = max(map(abs, span)) >= 10_000  # years take no thousands separator
    widest = max(text_width(plain(tick) if grouped else f"{tick:.8g}") for tick in rough)
    if grouped:
        axis.set_major_formatter(_plain)
    most = int(length / (widest + 9 if side == "x" else 20))
    axis.set_major_locator(MaxNLocator(min(max(most, 2), 8), steps=_STEPS, integer=whole))
    axis.set_minor_locator(NullLocator())
    axis.set_tick_params(labelsize=SMALL * zoom, colors=MUTED, length=2.5, width=0.6, pad=2)
    lines = title_lines(title, length)
    font: dict[str, Any] = {"size": SIZE * zoom, "family": families(title), "color": INK}
    axis.set_label_text("\n".join(lines), parse_math=False, usetex=False, **font)
    if side == "x":
        below = offset_copy(ax.transAxes, ax.figure, y=-TICKS_HEIGHT * zoom, units="points")  # type: ignore[arg-type]
        axis.set_label_coords(0.5, 0, below)
    else:
        away = -min(max(widest + 9, 18), TICKS_WIDTH) * zoom
        axis.set_label_coords(0, 0.5, offset_copy(ax.transAxes, ax.figure, away, units="points"))  # type: ignore[arg-type]


def set_ticks(ax: Axes, side: Side, locator: Locator) -> None:
    axis = ax.xaxis if side == "x" else ax.yaxis
    axis.set_major_locator(locator)
    axis.set_major_formatter(_plain)


def _plain(value: float, _: float) -> str:
    return plain(value)


def title_lines(title: str, length: float) -> list[str]:
    return wrap(title, length + 16, 2, SIZE) if title else []


def foot(title: str, length: float) -> float:
    """The height that a horizontal axis needs."""
    return TICKS_HEIGHT + len(title_lines(title, length)) * line_height(SIZE) + 4


def limits(values: ArrayLike, pad: float = 0.05) -> tuple[float, float]:
    known = _finite(values)
    low, high = known.min(), known.max()
    flat = high - low <= 1e-9 * max(abs(low), abs(high), 1e-3)
    room = (abs(high) / 2 or 1.0) if flat else pad * (high - low)
    return float(low - room), float(high + room)


def bulk(values: ArrayLike) -> list[float]:
    """The range without wild values, which would squeeze all others into a corner."""
    data = _finite(values)
    lower, upper = np.quantile(data, [0.1, 0.9], method="nearest")
    reach = 1.5 * (upper - lower) or np.inf
    kept = data[(data >= lower - reach) & (data <= upper + reach)]
    if np.ptp(data) <= 2.5 * np.ptp(kept):
        kept = data
    return [kept.min(), kept.max()]


def evenly(size: int, most: int) -> Any:
    """At most `most` positions out of `size`, evenly spaced, with the first and the last."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


def _finite(values: ArrayLike) -> Any:
    data = np.asarray(values, dtype=float).ravel()
    return data[np.isfinite(data)] if np.isfinite(data).any() else np.zeros(1)
