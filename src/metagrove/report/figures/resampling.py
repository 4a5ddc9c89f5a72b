"""How a tree fared in cross-validation, and in resamples of the studies."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from metagrove.report import words
from metagrove.report.figures.axis import foot, limits, number_axis
from metagrove.report.figures.canvas import Canvas, Page, rectangle
from metagrove.report.figures.style import BLUE, FAINT, MARGIN, MUTED, RULE, TINT, WHITE, WIDTH
from metagrove.report.figures.text import line_height, text_width, wrap
from metagrove.results.tree import TreeResult

MOST_BARS = 10
_TOP, _BOTTOM = 16.0, 126.0
Bar = tuple[str, float, bool]  # a label, a share, and whether the reported tree has it


def pruning_plot(tree: TreeResult) -> list[Page]:
    # Far beyond the last size with a vote, the curve only hides the part that matters.
    largest = max(24, 2 * max(tree.leaves, *(row.leaves for row in tree.cv if row.votes), 1))
    rows = [(row.leaves, row.error, row.se or 0, row.votes) for row in tree.cv]
    table = np.array([row for row in rows if row[0] <= largest], dtype=float)
    return [partial(_draw_pruning, table, tree.leaves)]


def _draw_pruning(table: np.ndarray, chosen: int) -> Figure:
    leaves, error, se, votes = table.T
    canvas = Canvas(_BOTTOM + foot("Subgroups", 200))
    ax = canvas.panel(44, _TOP, 250, _BOTTOM)
    number_axis(ax, "x", (0.4, leaves[-1] + 0.6), 206, "Subgroups", whole=True)
    number_axis(ax, "y", limits([error - se, error + se]), _BOTTOM - _TOP, "Relative error")
    ax.axvspan(chosen - 0.36, chosen + 0.36, color=TINT, lw=0)
    canvas.text(44 + 206 * (chosen - 0.4) / (leaves[-1] + 0.2), 9, "chosen", "center")
    ax.vlines(leaves, error - se, error + se, MUTED)
    ax.plot(leaves, error, color=BLUE, lw=1, marker="o", markersize=4, mfc=WHITE, mew=0.7)

    ax, voted = canvas.panel(300, _TOP, WIDTH - 8, _BOTTOM), votes > 0
    last = leaves[voted | (leaves <= 6)].max()
    colors = [BLUE if size == chosen else RULE for size in leaves[voted]]
    bars = ax.bar(leaves[voted], votes[voted], 0.72, color=colors)
    if last <= 12:
        ax.bar_label(bars, fmt="{:,.0f}", padding=1.5)
    number_axis(ax, "x", (0.4, last + 0.6), 172, "Subgroups", whole=True)
    number_axis(ax, "y", (0, max(votes.sum(), 1)), _BOTTOM - _TOP, "Votes", whole=True)
    return canvas.figure


def stability_plot(tree: TreeResult, label: Callable[[str], str]) -> list[Page]:
    assert tree.stability is not None
    pairs = _pairs_on_a_branch(tree)
    panels = {
        "Moderators": [
            (label(row.moderator), row.share or 0.0, row.moderator in tree.moderators)
            for row in tree.stability.moderators
        ],
        "Pairs on one branch": [
            (
                f"{label(row.first)} + {label(row.second)}",
                row.share,
                frozenset((row.first, row.second)) in pairs,
            )
            for row in tree.stability.pairs
            if row.share
        ],
    }
    ranked = {
        title: sorted(bars, key=lambda bar: -bar[1])[:MOST_BARS]
        for title, bars in panels.items()
        if bars
    }
    return [partial(_draw_stability, ranked)]


def _draw_stability(panels: dict[str, list[Bar]]) -> Figure:
    longest = max((text_width(bar[0]) for bars in panels.values() for bar in bars), default=0)
    room = min(max(longest + 1, 100), 250)
    left, right = MARGIN + room + 8, WIDTH - 40
    lines = {bar[0]: wrap(bar[0], room, 3) for bars in panels.values() for bar in bars}
    heights = {label: len(text) * line_height() + 3.5 for label, text in lines.items()}
    bottom = 3 + sum(18 + sum(heights[bar[0]] for bar in bars) for bars in panels.values())
    title, top = "Share of resamples (%)", 0.0
    canvas = Canvas(bottom + foot(title, right - left))
    number_axis(canvas.strip(left, 0, right, bottom), "x", (0, 100), right - left, title)
    guides, shapes, colors = [], [], []
    for heading, bars in panels.items():
        canvas.text(MARGIN, top + 10, heading, bold=True)
        top += 18
        for label, share, reported in bars:
            y = top + heights[label] / 2
            canvas.text(MARGIN, y, lines[label])
            end = left + share * (right - left)
            guides.append([(end, y), (right, y)])
            shapes.append(rectangle(left, y - 4, end, y + 4))
            colors.append(BLUE if reported else RULE)
            canvas.text(WIDTH - MARGIN, y, words.share(share), "right")
            top += heights[label]
    canvas.lines(guides, FAINT, 0.5)
    canvas.shapes(shapes, colors)
    return canvas.figure


def _pairs_on_a_branch(tree: TreeResult) -> set[frozenset[str]]:
    asked = {split.node: list(split.shares) for split in tree.splits}
    above: dict[int | None, list[str]] = {None: []}
    for node in tree.nodes:
        own = asked.get(node.node) or ([node.moderator] if node.moderator else [])
        above[node.node] = [*above[node.parent], *own]
    return {
        frozenset((one, other)) for branch in above.values() for one in branch for other in branch
    }
