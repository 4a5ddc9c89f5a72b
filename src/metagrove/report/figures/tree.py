"""The tree, with each subgroup's count, estimate and confidence diamond on one shared axis."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metagrove.report import words
from metagrove.report.figures.axis import Axis, foot
from metagrove.report.figures.canvas import Canvas, Page, Point
from metagrove.report.figures.intervals import diamond
from metagrove.report.figures.style import (
    BLUE,
    FAINT,
    INK,
    MARGIN,
    MUTED,
    SIZE,
    SMALL,
    TINT,
    WHITE,
    WIDTH,
)
from metagrove.report.figures.text import line_height, text_width, wrap
from metagrove.report.scale import Scale
from metagrove.report.verdicts import interval_name, shown_interval
from metagrove.results.tree import Node, TreeResult

MOST_NODES = 119  # 60 subgroups
_PAD, _GAP, _LINK, _TOP = 5.0, 6.0, 14.0, 32.0
_RIGHT = 330.0
_LONG_NAME = 20


@dataclass
class _Box:
    depth: int
    label: list[str]  # a condition to a line
    evidence: str
    test: str  # of the split that divides it
    values: tuple[float, ...]  # a subgroup's estimate and bounds, on the reader's scale
    children: list["_Box"] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    counts: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    left: float = 0.0
    right: float = 0.0
    middle: float = 0.0

    @property
    def height(self) -> float:
        return (
            len(self.lines) * line_height(SIZE) + len(self.counts + self.tests) * line_height() + 6
        )

    @property
    def bottom(self) -> float:
        return self.middle + self.height / 2

    @property
    def wanted(self) -> float:
        widths = [text_width(part, SIZE) for part in self.label]
        return max(*widths, text_width(self.evidence), text_width(self.test)) + 2 * _PAD + 1

    def fit(self, left: float, right: float) -> None:
        self.left, self.right, room = left, right, right - left - 2 * _PAD
        self.lines = [line for part in self.label for line in wrap(part, room, 6, SIZE)]
        self.counts = wrap(self.evidence, room, 3)
        self.tests = wrap(self.test, room, 2) if self.test else []


def tree_plot(tree: TreeResult, scale: Scale) -> list[Page]:
    nodes = tree.nodes[:MOST_NODES]
    boxes: list[_Box] = []
    for node in nodes:
        parent = None if node.parent is None else boxes[node.parent]
        boxes.append(_box(node, parent, tree, scale))
        if parent:
            parent.children.append(boxes[-1])
    branching = _branch_out(boxes)
    bottom = _stack(boxes[0], _TOP) if branching else _indent(boxes, nodes)

    shown = [value for box in boxes for value in box.values]
    axis = Axis.of(scale).over(shown).with_near_null()
    p = tree.p_permutation
    test = "no permutation test" if p is None else f"permutation {words.p_equals(p)}"
    headings = (
        "Supported subgroups" if tree.splits else f"{words.capital(tree.verdict)}: {test}",
        f"{scale.short} ({interval_name(tree)})",
    )
    drawn = sum(bool(box.values) for box in boxes)
    note = f"The first {drawn} of {tree.leaves} subgroups are shown." * (drawn < tree.leaves)
    hollow = tree.verdict in ("unsupported", "untested")
    return [partial(_draw, boxes, branching, bottom, axis, headings, note, hollow)]


def _box(node: Node, parent: _Box | None, tree: TreeResult, scale: Scale) -> _Box:
    label = ["All studies"]
    if parent:
        others = node.branch == "all others"
        label = ["All others"] if others else node.lines or [node.condition or ""]
    values = []
    if node.subgroup is not None:
        group = tree.subgroups[node.subgroup]
        values = scale.shown([group.estimate, *shown_interval(group)]).tolist()
    evidence = words.evidence(node)
    divided, test = [split.node for split in tree.splits], ""
    if node.node in divided:
        number = f"\u00a0{divided.index(node.node) + 1}" * (len(divided) > 1)
        test = f"split{number}: " + words.p_equals(node.p).replace(" ", "\u00a0")
    return _Box(parent.depth + 1 if parent else 0, label, evidence, test, tuple(values))


def _branch_out(boxes: list[_Box]) -> bool:
    """Give each depth a column, from left to right. False when the labels would not fit."""
    deepest = max(box.depth for box in boxes)
    if deepest > 3:
        return False
    wanted = [max(box.wanted for box in boxes if box.depth == at) for at in range(deepest + 1)]
    room = _RIGHT - MARGIN - deepest * _LINK
    if sum(wanted) > room:
        wanted[0] = min(wanted[0], 68)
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
        len(box.lines) <= len(box.label) + 2
        and text_width(word, SIZE) <= box.right - box.left - 2 * _PAD
        for box in boxes
        for word in " ".join(box.label).split()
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


def _indent(boxes: list[_Box], nodes: list[Node]) -> float:
    """An outline, with one node a row, has room for any depth and any label."""
    step = min(14, 130 / max(max(box.depth for box in boxes), 1))
    y = _TOP
    for box, node in zip(boxes, nodes, strict=True):
        above = None if node.parent is None else nodes[node.parent].moderator
        if above and len(above) > _LONG_NAME:  # said once, not on both branches
            box.label = [node.branch or ""]
        if node.moderator and len(node.moderator) > _LONG_NAME:
            box.evidence += f"; split by {node.moderator}"
            box.test = box.test.removeprefix("split: ")
        box.fit(MARGIN + step * box.depth, _RIGHT)
        if box.wanted + text_width(f"   {box.evidence}") < box.right - box.left:
            box.counts = []
        height = box.height if box.children else max(box.height, 21)
        box.middle = y + height / 2
        y += height + 2.5
    return y + 3


def _draw(
    boxes: list[_Box],
    branching: bool,
    bottom: float,
    axis: Axis,
    headings: tuple[str, str],
    note: str,
    hollow: bool,
    ax: Axes | None = None,
) -> Figure:
    edge = max(box.right for box in boxes)
    left, right = edge + 12, WIDTH - MARGIN - 6
    canvas = Canvas(bottom + foot(axis.title, right - left), ax=ax)
    panel = canvas.strip(left, 0, right, bottom)
    axis.apply(panel, "x", right - left, canvas.zoom)
    canvas.text(MARGIN, 13, wrap(headings[0], edge - MARGIN, 2, SIZE, True), size=SIZE, bold=True)
    heading = wrap(headings[1], right - left + 16, 2, SIZE, True)
    canvas.text((left + right) / 2, 13, heading, "center", size=SIZE, bold=True)
    canvas.lines([[(MARGIN, _TOP - 6), (WIDTH - MARGIN, _TOP - 6)]], MUTED)
    panel.plot([axis.null] * 2, [_TOP - 6, bottom], color=MUTED, lw=0.5, zorder=0.6)
    links = [_link(box, child, branching) for box in boxes for child in box.children]
    canvas.lines(links, MUTED, 0.8)
    guides = []
    for box in boxes:
        _draw_box(canvas, box)
        if not box.values:
            continue
        y, estimate = box.middle + 5, box.values[0]
        guides.append([(box.right, y), (right, y)])
        text = "Not estimable" if np.isnan(estimate) else axis.scale.with_interval(box.values)
        size = min(7, round(7 * (right - left) / text_width(text), 1))
        half = text_width(text, size) / 2
        x = left + (right - left) * np.nan_to_num(axis.fraction(estimate), nan=0.5)
        x = min(max(x, left + half), right - half)
        behind = {"fc": WHITE, "lw": 0, "pad": 0.8}  # hides the line of no effect
        canvas.text(x, y - 10, text, "center", size=size, along=panel, bbox=behind)
        diamond(panel, y, box.values, hollow=hollow)
    canvas.lines(guides, FAINT)
    canvas.text(MARGIN, bottom + 8, note, color=MUTED)
    return canvas.figure


def _link(box: _Box, child: _Box, branching: bool) -> list[Point]:
    x = box.right + _LINK / 2 if branching else (box.left + child.left) / 2
    start = [(box.right, box.middle), (x, box.middle)] if branching else [(x, box.bottom)]
    return [*start, (x, child.middle), (child.left, child.middle)]


def _draw_box(canvas: Canvas, box: _Box) -> None:
    top = box.bottom - box.height
    canvas.box(box.left, top, box.right, box.bottom, *((TINT, BLUE) if box.values else ()))
    y = top + 3
    for lines, size, color in (
        (box.lines, SIZE, INK),
        (box.counts, SMALL, MUTED),
        (box.tests, SMALL, BLUE),
    ):
        height = len(lines) * line_height(size)
        canvas.text(box.left + _PAD, y + height / 2, lines, size=size, color=color)
        y += height
    if not box.counts:
        level = top + 3 + line_height(SIZE) / 2
        canvas.text(box.right - _PAD, level, box.evidence, "right", color=MUTED)
