"""Risk of bias: each study's traffic lights, and each domain's shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath

from metagrove.report.figures.axis import foot, number_axis
from metagrove.report.figures.canvas import Canvas, Page
from metagrove.report.figures.fonts import families
from metagrove.report.figures.intervals import POINTS
from metagrove.report.figures.style import FAINT, INK, MARGIN, MUTED, WHITE, WIDTH
from metagrove.report.figures.text import line_height, text_width, wrap

# Low, some concerns, high, not judged. The fills differ in grey too, and each has its own sign.
_FILLS = ("#5fb896", "#f8e27a", "#9c2a1c", WHITE)
# A minus sign would mean high risk to some readers, and some concerns to others.
_SIGNS = ("+", "?", "x", ".")
_PITCH, _KEY_WIDTH, _MOST_HEIGHT = 13.0, 150.0, 600.0


@dataclass(frozen=True)
class Judgements:
    studies: Sequence[str]
    domains: Sequence[str]
    codes: np.ndarray  # studies by domains: 0 low, 1 some concerns, 2 high, 3 not judged
    names: Sequence[str]  # of the four codes
    overall: bool = False  # whether the last domain sums up the others


def traffic_light_plot(judged: Judgements) -> list[Page]:
    room = _label_room(judged)
    total = sum(_height(wrap(study, room, 2)) for study in judged.studies)
    pages = np.array_split(np.arange(len(judged.studies)), math.ceil(total / _MOST_HEIGHT))
    used = sorted(set(judged.codes.ravel().tolist()))
    return [
        partial(
            _draw_lights,
            replace(judged, studies=[judged.studies[at] for at in rows], codes=judged.codes[rows]),
            room,
            used,
        )
        for rows in pages
    ]


def _label_room(judged: Judgements) -> float:
    spare = WIDTH - _KEY_WIDTH - 19 * len(judged.domains) - 50
    return min(max(40, *map(text_width, judged.studies)) + 1, max(spare, 80))


def _height(lines: list[str]) -> float:
    return max(_PITCH, len(lines) * line_height() + 3)


def _draw_lights(judged: Judgements, room: float, used: list[int]) -> Figure:
    count = len(judged.domains) - judged.overall
    headers = [f"D{at}" for at in range(1, count + 1)] + ["Overall"] * judged.overall
    step = 19 if count > 7 else 24
    x = MARGIN + room + step * (np.arange(len(headers)) + 0.7)
    x[count:] += 12
    edge = x[-1] + (17 if judged.overall else 10)
    width = max(WIDTH, edge + 14 + _KEY_WIDTH)
    labels = [wrap(study, room, 2) for study in judged.studies]
    edges = 17 + np.cumsum([0, *map(_height, labels)])
    middles = (edges[:-1] + edges[1:]) / 2
    key_room = width - edge - 14 - 20 - MARGIN
    key = [wrap(name, key_room, 4) for name in [*judged.domains[:count], *judged.names]]
    key = key[:count] + [key[count + code] for code in used]
    key_edges = 17 + np.cumsum([0, *map(_height, key)]) + 6 * (np.arange(len(key) + 1) >= count)
    canvas = Canvas(max(edges[-1], key_edges[-1]) + MARGIN, width)
    ax = canvas.panel(0, 0, width, canvas.height)
    ax.set(xlim=(0, width), ylim=(canvas.height, 0))
    ax.set_axis_off()

    canvas.text(MARGIN, 9, "Study", bold=True)
    for at, header in zip(x, headers, strict=True):
        canvas.text(at, 9, header, "center", bold=True)
    canvas.lines([[(MARGIN, 16), (edge, 16)]], MUTED)
    canvas.lines([[(MARGIN, y), (edge, y)] for y in edges[1:]], FAINT, 0.5)
    for y, lines in zip(middles, labels, strict=True):
        canvas.text(MARGIN, y, lines)
    across, down = np.meshgrid(x, middles)
    for code in used:
        _lights(ax, across[judged.codes == code], down[judged.codes == code], code)
    for at, (top, lines) in enumerate(zip(key_edges, key, strict=False)):
        canvas.text(edge + 34, top + _PITCH / 2 + (len(lines) - 1) * line_height() / 2, lines)
        if at < count:
            canvas.text(edge + 14, top + _PITCH / 2, headers[at], bold=True)
        else:
            _lights(ax, [edge + 20], [top + _PITCH / 2], used[at - count])
    return canvas.figure


def _lights(ax: Axes, x: Sequence[float], y: Sequence[float], code: int) -> None:
    ax.plot(x, y, marker="o", ms=10, mfc=_FILLS[code], mec=MUTED, mew=0.4, **POINTS)
    sign: Any = _SIGNS[code]
    if sign == "?":
        letter = TextPath((0, 0), sign, prop=FontProperties(weight="bold"))
        sign = Path(letter.vertices - letter.get_extents().get_points().mean(axis=0), letter.codes)
    ink, size = WHITE if code == 2 else INK, (5.5, 6, 4.5, 1)[code]
    ax.plot(x, y, marker=sign, ms=size, color=ink, mew=int(code != 1), label=_SIGNS[code], **POINTS)


def summary_bar_plot(judged: Judgements) -> list[Page]:
    shares = (judged.codes[:, :, None] == np.arange(4)).mean(axis=0)
    return [partial(_draw_bars, list(judged.domains), shares, list(judged.names), judged.overall)]


def _draw_bars(domains: list[str], shares: np.ndarray, names: list[str], overall: bool) -> Figure:
    room = min(max(text_width(domain, bold=True) for domain in domains) + 1, 190)
    left, right, title = MARGIN + room + 8, WIDTH - 12, "Share of studies (%)"
    labels = [wrap(domain, room, 3, bold=True) for domain in domains]
    edges = 20 + np.cumsum([0, *(max(16, _height(lines)) for lines in labels)])
    canvas = Canvas(edges[-1] + 2 + foot(title, right - left))
    ax = canvas.strip(left, 20, right, edges[-1] + 2)
    number_axis(ax, "x", (0, 100), right - left, title)
    middles, percents = (edges[:-1] + edges[1:]) / 2, 100 * shares
    for at, (y, lines) in enumerate(zip(middles, labels, strict=True)):
        canvas.text(MARGIN, y, lines, bold=overall and at == len(labels) - 1)
    for code in np.flatnonzero(shares.any(axis=0)):
        widths, starts = percents[:, code], percents[:, :code].sum(axis=1)
        (name,) = wrap(names[code], 88, 1)
        style: dict[str, Any] = {"fc": _FILLS[code], "ec": MUTED, "lw": 0.6, "clip_on": False}
        bars = ax.barh(middles, widths, 12, starts, label=name, **style)
        texts = [f"{width:.0f}%" * bool(width * (right - left) > 2000) for width in widths]
        ax.bar_label(bars, texts, label_type="center", color=WHITE if code == 2 else INK)
    key = {"ncols": 4, "handlelength": 1, "borderpad": 0, "bbox_to_anchor": (1, 1)}
    font = {"family": families("".join(names))}
    ax.legend(handles=ax.containers, loc="lower right", prop=font, **key)
    return canvas.figure
