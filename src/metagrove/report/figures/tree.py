"""The tree, with each subgroup's count, estimate and confidence diamond on one shared axis."""

from dataclasses import dataclass, field

from metagrove.report import words
from metagrove.report.figures.axis import Axis, diamond, effect_axis, guide, limits
from metagrove.report.figures.drawing import (
    BLUE,
    FAINT,
    MARGIN,
    MUTED,
    RULE,
    TINT,
    WHITE,
    WIDTH,
    Drawing,
    rounded,
)
from metagrove.report.figures.fonts import SIZE, SMALL, line_height, text_width, wrap
from metagrove.report.scale import Scale
from metagrove.report.verdicts import interval_name, short_verdict, shown_interval
from metagrove.report.words import Result

MOST_NODES = 119  # 60 subgroups
_PAD, _GAP, _LINK, _TOP = 5.0, 6.0, 14.0, 32.0
_RIGHT = 318.0
_LONG_NAME = 20


@dataclass
class _Box:
    node: Result
    depth: int
    label: str
    children: list["_Box"] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    counts: list[str] = field(default_factory=list)
    left: float = 0.0
    right: float = 0.0
    middle: float = 0.0

    @property
    def height(self) -> float:
        return len(self.lines) * line_height() + len(self.counts) * line_height(SMALL) + 6

    def fit(self, left: float, right: float) -> None:
        self.left, self.right = left, right
        self.lines = wrap(self.label, right - left - 2 * _PAD, 6)
        self.counts = wrap(words.evidence(self.node), right - left - 2 * _PAD, 3, SMALL)


def tree_drawing(tree: Result, scale: Scale) -> Drawing:
    boxes = _boxes(tree)
    branching = _branch_out(boxes)
    bottom = _stack(boxes[0], _TOP) if branching else _indent(boxes)

    drawing = Drawing()
    bounds = [shown_interval(group) for group in tree["subgroups"]]
    estimates = [group["estimate"] for group in tree["subgroups"]]
    shown = [*estimates, *(end for pair in bounds for end in pair)]
    low, high = limits(shown)
    if scale.null is not None and low - (high - low) < scale.null < high + (high - low):
        low, high = limits([*shown, scale.null])
    edge = max(box.right for box in boxes)
    axis = Axis(low, high, edge + 12, WIDTH - MARGIN - 4)

    drawing.text(MARGIN, 13, wrap(short_verdict(tree), edge - MARGIN, 2, bold=True), bold=True)
    heading = wrap(f"Estimate ({interval_name(tree)})", axis.end - axis.start + 12, 2, bold=True)
    drawing.text((axis.start + axis.end) / 2, 13, heading, "middle", bold=True)
    drawing.lines([[(MARGIN, _TOP - 6), (WIDTH - MARGIN, _TOP - 6)]], RULE)
    guide(drawing, axis, scale.null, _TOP - 6, bottom)
    for box in boxes:
        _draw_box(drawing, box, branching)
        if (position := box.node["subgroup"]) is not None:
            y, estimate = box.middle + 5, estimates[position]
            drawing.lines([[(box.right, y), (axis.end, y)]], FAINT)
            hollow = tree["verdict"] in ("unsupported", "untested")
            diamond(drawing, axis, y, estimate, bounds[position], hollow=hollow)
            _draw_value(drawing, axis, y - 10, estimate, bounds[position])
    drawing.height = effect_axis(drawing, axis, bottom, scale)
    if len(boxes) < len(tree["nodes"]):
        drawn = sum(box.node["subgroup"] is not None for box in boxes)
        note = f"The first {drawn} of {tree['leaves']} subgroups are shown."
        drawing.text(MARGIN, bottom + 8, note, color=MUTED)
    return drawing


def _boxes(tree: Result) -> list[_Box]:
    boxes: dict[int, _Box] = {}
    for node in tree["nodes"][:MOST_NODES]:
        parent = boxes.get(node["parent"])
        depth, label = (parent.depth + 1, node["condition"]) if parent else (0, "All studies")
        boxes[node["node"]] = box = _Box(node, depth, label)
        if parent:
            parent.children.append(box)
    return list(boxes.values())


def _branch_out(boxes: list[_Box]) -> bool:
    """Give each depth a column, from left to right. False when the labels would not fit."""
    deepest = max(box.depth for box in boxes)
    if deepest > 3:
        return False
    wanted = [
        max(
            max(text_width(box.label, SIZE), text_width(words.evidence(box.node), SMALL))
            for box in boxes
            if box.depth == depth
        )
        + 2 * _PAD
        + 1
        for depth in range(deepest + 1)
    ]
    room = _RIGHT - MARGIN - deepest * _LINK
    if sum(wanted) > room:
        wanted[0] = 58
    # Columns that need little take it, and the others share the rest.
    widths = wanted.copy()
    for rank, depth in enumerate(sorted(range(deepest + 1), key=wanted.__getitem__)):
        widths[depth] = min(wanted[depth], room / (deepest + 1 - rank))
        room -= widths[depth]
    spare = min(room / (deepest + 1), 22)
    lefts = [MARGIN]
    for width in widths:
        lefts.append(lefts[-1] + width + spare + _LINK)
    for box in boxes:
        box.fit(lefts[box.depth], lefts[box.depth + 1 if box.children else -1] - _LINK)
    return all(
        len(box.lines) <= 3
        and all(text_width(word) <= box.right - box.left - 2 * _PAD for word in box.label.split())
        for box in boxes
    )


def _band(box: _Box) -> float:
    return max(box.height + _GAP, 36, sum(map(_band, box.children)))


def _stack(box: _Box, top: float) -> float:
    """Give each branch a band of its own, with a parent between its children."""
    bottom = top + _band(box)
    y = top + (_band(box) - sum(map(_band, box.children))) / 2
    for child in box.children:
        y = _stack(child, y)
    between = (box.children[0].middle + box.children[-1].middle) / 2 if box.children else y
    reach = (box.height + _GAP) / 2
    box.middle = min(max(between, top + reach), bottom - reach)
    return bottom


def _indent(boxes: list[_Box]) -> float:
    """An outline, with one node a row, has room for any depth and any label."""
    step = min(14, 130 / max(max(box.depth for box in boxes), 1))
    y = _TOP
    for box in boxes:
        moderator = box.node["moderator"]
        box.fit(MARGIN + step * box.depth, _RIGHT)
        room = box.right - box.left - 2 * _PAD
        if moderator and len(moderator) > _LONG_NAME:  # said once, not on both branches
            box.counts = wrap(f"{words.evidence(box.node)}; split by {moderator}", room, 3, SMALL)
            for child in box.children:
                child.label = child.node["branch"]
        elif text_width(f"{box.label}   {words.evidence(box.node)}") < room:
            box.counts = []
        height = box.height if box.children else max(box.height, 20)
        box.middle = y + height / 2
        y += height + 2.5
    return y + 3


def _draw_box(drawing: Drawing, box: _Box, branching: bool) -> None:
    top, bottom = box.middle - box.height / 2, box.middle + box.height / 2
    for child in box.children:
        if branching:
            x = box.right + _LINK / 2
            start = [(box.right, box.middle), (x, box.middle)]
        else:
            x = (box.left + child.left) / 2
            start = [(x, bottom)]
        drawing.lines([[*start, (x, child.middle), (child.left, child.middle)]], MUTED, 0.8)
    leaf = box.node["subgroup"] is not None
    outline = rounded(box.left, top, box.right, bottom)
    drawing.shapes([outline], TINT if leaf else WHITE, BLUE if leaf else RULE)
    split = top + 3 + len(box.lines) * line_height()
    drawing.text(box.left + _PAD, (top + 3 + split) / 2, box.lines)
    if box.counts:
        drawing.text(box.left + _PAD, (split + bottom - 3) / 2, box.counts, size=SMALL, color=MUTED)
    else:
        counts = words.evidence(box.node)
        drawing.text(box.right - _PAD, box.middle, counts, "end", size=SMALL, color=MUTED)


def _draw_value(
    drawing: Drawing,
    axis: Axis,
    y: float,
    estimate: float,
    bounds: tuple[float | None, float | None],
) -> None:
    text = words.estimate(estimate, *bounds)
    size = min(SMALL, round(SMALL * (axis.end - axis.start) / text_width(text, SMALL), 1))
    half = text_width(text, size) / 2
    x = min(max(axis(estimate), axis.start + half), axis.end - half)
    drawing.shapes([rounded(x - half - 1, y - 4.5, x + half + 1, y + 4.5)], WHITE)
    drawing.text(x, y, text, "middle", size=size)
