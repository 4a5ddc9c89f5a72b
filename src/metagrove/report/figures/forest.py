"""Forest plots grouped by subgroup: labelled and over several pages, or compact on one."""

import math
import re
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from metagrove.report import words
from metagrove.report.figures.axis import (
    Z95,
    Axis,
    bulk,
    diamond,
    effect_axis,
    evenly,
    guide,
    limits,
    scatter,
    whiskers,
)
from metagrove.report.figures.drawing import (
    BLUE,
    INK,
    MARGIN,
    MUTED,
    PAGE_HEIGHT,
    RULE,
    TINT,
    WIDTH,
    Drawing,
    rectangle,
    square,
)
from metagrove.report.figures.fonts import SMALL, line_height, text_width, wrap
from metagrove.report.scale import Scale
from metagrove.report.verdicts import interval_name, shown_interval
from metagrove.report.words import Result

MOST_LABELLED = 300
MOST_DRAWN = 1500
_TOP = 20.0


@dataclass
class _Line:
    """A heading, an effect, a block of unlabelled effects, a diamond or a prediction interval."""

    kind: str
    label: list[str]
    height: float
    value: Any = None
    low: Any = None
    high: Any = None
    weight: float = 1.0


def forest_drawings(
    effects: pd.DataFrame, pooled: Result, tree: Result | None, scale: Scale, labelled: bool
) -> list[Drawing]:
    margin = Z95 * np.sqrt(effects["vi"])
    precision = 1 / (effects["vi"] + (pooled["tau2"] or 0))
    rows = effects[["study", "label", "yi"]].assign(
        low=effects["yi"] - margin,
        high=effects["yi"] + margin,
        weight=precision / precision.max(),
        group=tree["membership"] if tree else 0,
    )
    by_study = ["study"] if labelled and pooled["dependent"] else []
    rows = rows.assign(order=rows["study"].map(_natural) if by_study else 0)
    rows = rows.sort_values(["order", *by_study, "yi", "low", "label"])
    longest = max(text_width(label, SMALL) for label in rows["label"].head(MOST_LABELLED))
    room = min(max(longest + 1, 125), 225) if labelled else 125
    lines = _lines(rows, pooled, tree, room, labelled)

    valued = [line for line in lines if line.kind not in ("heading", "block")]
    summaries = [
        end for line in valued if line.kind != "effect" for end in (line.value, line.low, line.high)
    ]
    span = bulk(rows["yi"])
    reach = [bulk(rows["low"])[0], bulk(rows["high"])[1]]
    usual = [np.quantile(rows["low"], 0.05), np.quantile(rows["high"], 0.95)]
    if np.ptp(reach) > 1.6 * np.ptp(usual):  # a few very wide intervals get arrowheads instead
        reach = usual
    wide = max(text_width(_value(line), SMALL) for line in valued)
    low, high = limits([*span, *reach, *summaries, scale.null], 0.03)
    axis = Axis(low, high, MARGIN + room + 8, WIDTH - MARGIN - min(max(wide, 84), 160) - 10)
    pages = _pages(lines) if labelled else [lines]
    hollow = tree is not None and tree["verdict"] != "supported"
    return [_draw(page, axis, scale, hollow) for page in pages]


def _natural(name: str) -> str:
    """A key that puts Study 2 before Study 10, and Álvarez before Baker."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), normalize("NFKD", name).casefold())


def _lines(
    rows: pd.DataFrame, pooled: Result, tree: Result | None, room: float, labelled: bool
) -> list[_Line]:
    def line(kind: str, label: str, *values: Any) -> _Line:
        width = WIDTH - 4 * MARGIN if kind == "heading" else room
        # Hundreds of very long labels keep to a line each, or the plot would fill ten pages.
        most = 4 if kind != "effect" else 1 if len(rows) > 100 and len(label) > 64 else 2
        text = wrap(label, width, most, SMALL, kind == "heading")
        spacing = 6 if kind != "effect" else 0.2 if len(text) == 1 else 3
        return _Line(kind, text, len(text) * line_height(SMALL) + spacing, *values)

    lines = []
    groups = dict(iter(rows.groupby("group")))
    per_row = min(5, min(max(PAGE_HEIGHT - 130 - 45 * len(groups), 120), 340) / len(rows))
    for position in sorted(groups, key=lambda position: (position == -1, position)):
        members = groups[position]
        group = tree["subgroups"][position] if tree and position != -1 else None
        if tree:
            rule = group["rule"] if group else "In no subgroup: a moderator is missing"
            lines.append(
                line("heading", f"{rule} ({words.evidence(group)})" if group and labelled else rule)
            )
        if labelled:
            columns = members[["label", "yi", "low", "high", "weight"]]
            lines += [
                line("effect", words.study_name(label), *values)
                for label, *values in columns.to_numpy().tolist()
            ]
        else:
            most = max(10, math.ceil(MOST_DRAWN * len(members) / len(rows)))
            some = members.iloc[evenly(len(members), most)]
            label = words.evidence({"k": len(members), "studies": members["study"].nunique()})
            height = max(per_row * len(members), 12)
            lines.append(_Line("block", [label], height + 6, *some[["yi", "low", "high"]].T.values))
        if tree and group:
            label = f"Subgroup ({interval_name(tree)})"
            lines.append(line("subgroup", label, group["estimate"], *shown_interval(group)))
    if pooled["estimate"] is not None:
        bounds = pooled["ci_low"], pooled["ci_high"]
        lines.append(line("overall", "All studies (95% CI)", pooled["estimate"], *bounds))
    if pooled["prediction_low"] is not None and pooled["method"] != "FE":
        bounds = pooled["prediction_low"], pooled["prediction_high"]
        lines.append(line("prediction", "95% prediction interval", None, *bounds))
    return lines


def _pages(lines: list[_Line]) -> list[list[_Line]]:
    """Pages of like length, each under its subgroup's heading."""
    total = sum(line.height for line in lines)
    count = math.ceil(total / (PAGE_HEIGHT - _TOP))
    pages: list[list[_Line]] = [[]]
    used, heading = 0.0, None
    for line in lines:
        may_break = line.kind in ("heading", "effect") and (
            not pages[-1] or pages[-1][-1] is not heading
        )
        early = 45 * (line.kind == "heading")  # rather than leave a subgroup's first rows behind
        if may_break and len(pages) < count and used + early > total * len(pages) / count:
            pages.append([heading] if heading and line.kind == "effect" else [])
        heading = line if line.kind == "heading" else heading
        pages[-1].append(line)
        used += line.height
    return pages


def _value(line: _Line) -> str:
    if line.kind == "prediction":
        return f"({words.interval(line.low, line.high)})"
    return words.estimate(line.value, line.low, line.high)


def _draw(lines: list[_Line], axis: Axis, scale: Scale, hollow: bool) -> Drawing:
    drawing, right = Drawing(), WIDTH - MARGIN
    drawing.text(MARGIN, 9, "Study", size=SMALL, bold=True)
    drawing.text(right, 9, "Estimate (95% CI)", "end", size=SMALL, bold=True)
    drawing.lines([[(MARGIN, 16), (right, 16)]], RULE)
    bottom = _TOP + sum(line.height for line in lines) + 2
    guide(drawing, axis, scale.null, 16, bottom)
    top, intervals, squares = _TOP, [], []
    for line in lines:
        y = top + line.height / 2
        if line.kind == "heading":
            drawing.shapes([rectangle(MARGIN, top + 1, right, top + line.height - 2)], TINT)
            drawing.text(2 * MARGIN, y - 0.5, line.label, size=SMALL, bold=True)
        elif line.kind == "block":
            drawing.text(MARGIN, y, line.label, size=SMALL, color=MUTED)
            _draw_block(drawing, axis, line, top)
        else:
            color = BLUE if line.kind == "subgroup" else INK
            drawing.text(MARGIN, y, line.label, size=SMALL, color=color)
            drawing.text(right, y, _value(line), "end", size=SMALL, color=color)
            if line.kind == "effect":
                intervals.append((y, line.low, line.high))
                if axis.holds(line.value):
                    squares.append(square(axis(line.value), y, max(0.9, 2.8 * line.weight**0.5)))
            elif line.kind == "prediction":
                drawing.lines([[(axis(line.low), y), (axis(line.high), y)]], MUTED, 2)
            else:
                empty = hollow and line.kind == "subgroup"
                diamond(drawing, axis, y, line.value, (line.low, line.high), color, empty)
            if line.kind == "overall":
                drawing.lines([[(MARGIN, top + 1), (right, top + 1)]], RULE)
        top += line.height
    whiskers(drawing, axis, intervals)
    drawing.shapes(squares, INK)
    drawing.height = effect_axis(drawing, axis, bottom, scale)
    return drawing


def _draw_block(drawing: Drawing, axis: Axis, line: _Line, top: float) -> None:
    order = np.arange(len(line.value))
    down = Axis(-0.5, len(order) - 0.5, top + 3, top + line.height - 3)
    pitch = (line.height - 6) / len(order)
    ends = zip(axis(line.low).tolist(), axis(line.high).tolist(), down(order).tolist(), strict=True)
    width = round(min(max(0.5 * pitch, 0.15), 0.6), 2)
    drawing.lines([[(low, y), (high, y)] for low, high, y in ends], "#97a1ad", width)
    scatter(drawing, axis, down, line.value, order, 1.4, INK)
