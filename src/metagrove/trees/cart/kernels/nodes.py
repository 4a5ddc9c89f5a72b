"""Nodes as slices of the presorted rows: counting, summing and dividing them."""

import math

from metagrove.jit import helper
from metagrove.trees.cart.kernels.lanes import filled, load, store
from metagrove.trees.cart.kernels.layout import NUMERIC, Indices, Limits, Presorted, Work
from metagrove.trees.cart.kernels.pointers import skip

_BOTH_SIDES = -1


@helper
def sum_node(work: Work, node: int) -> None:
    rows, sums = skip(work.order, work.start[node]), filled(0.0)
    heaviest, least = rows[0], math.inf
    for i in range(work.size[node]):
        row = rows[i]
        sums = sums + load(work.terms, row)
        if work.v[row] < least:
            heaviest, least = row, work.v[row]
    store(work.total, node, sums)
    work.heaviest[node] = heaviest


@helper
def _has_studies(
    design: Presorted, work: Work, rows: Indices, size: int, side: int, need: int
) -> bool:
    last, found = -1, 0
    for i in range(size):
        row = rows[i]
        if design.study[row] != last and (side == _BOTH_SIDES or work.right[row] == side):
            last, found = design.study[row], found + 1
            if found >= need:
                return True
    return False


@helper
def can_split(design: Presorted, limits: Limits, work: Work, node: int) -> bool:
    size = work.size[node]
    if size < max(limits.min_split, 2 * limits.min_leaf) or work.depth[node] >= limits.max_depth:
        return False
    rows = skip(work.order, work.start[node])
    return not design.dependent or _has_studies(
        design, work, rows, size, _BOTH_SIDES, limits.min_split
    )


@helper
def sides_have_studies(
    design: Presorted, limits: Limits, work: Work, rows: Indices, size: int
) -> bool:
    """Whether each marked side has `min_leaf` studies, given that it has as many rows."""
    for side in range(2 if design.dependent else 0):
        if not _has_studies(design, work, rows, size, side, limits.min_leaf):
            return False
    return True


@helper
def keep_unsplit(design: Presorted, work: Work, node: int) -> None:
    for slot in range(design.orders):
        first = slot * design.rows + work.start[node]
        source, target = skip(work.order, first), skip(work.unsplit, first)
        for i in range(work.size[node]):
            target[i] = source[i]


@helper
def divide(design: Presorted, work: Work, node: int, child: int, left: int) -> None:
    """Deal the node's unsplit rows to `child` and the next node, keeping every slot sorted."""
    start, size = work.start[node], work.size[node]
    for slot in range(design.orders):
        first = slot * design.rows + start
        source, target = skip(work.unsplit, first), skip(work.order, first)
        on_right = 0
        for i in range(size):
            row = source[i]
            right = work.right[row]
            target[left + on_right if right else i - on_right] = row
            on_right += right
    work.is_leaf[node] = 0
    for side in range(2):
        work.start[child + side] = start + side * left
        work.size[child + side] = size - left if side else left
        work.depth[child + side] = work.depth[node] + 1
        work.is_leaf[child + side] = 1


@helper
def route(
    design: Presorted, work: Work, node: int, child: int, moderator: int, reached: Indices
) -> None:
    """Send the node's held-out rows on. One with a level that the node has not seen stays."""
    code = skip(design.code, moderator * design.rows)
    value = skip(design.value, moderator * design.rows)
    numeric, missing = design.kind[moderator] == NUMERIC, design.missing[moderator]
    rows, size = skip(work.order, work.start[node]), work.size[node]
    cut = _cut(design, work, child, moderator) if numeric else math.nan
    work.first_held[child] = work.first_held[child + 1] = -1
    row, marked = work.first_held[node], 0
    while row >= 0:
        following = work.next_held[row]
        if numeric and code[row] != missing:
            side = int(value[row] >= cut)
        else:
            for i in range(marked, size):
                work.level_mark[code[rows[i]]] = 1 + work.right[rows[i]]
            side, marked = work.level_mark[code[row]] - 1, size
        if side >= 0:
            reached[row] = child + side
            work.next_held[row], work.first_held[child + side] = work.first_held[child + side], row
        row = following
    for i in range(marked):
        work.level_mark[code[rows[i]]] = 0


@helper
def _cut(design: Presorted, work: Work, child: int, moderator: int) -> float:
    """Midway between the children's values; infinite where one child has only missing values."""
    value = skip(design.value, moderator * design.rows)
    rows = skip(work.order, design.slot[moderator] * design.rows + work.start[child])
    last = work.size[child] - 1
    above = value[rows[last + 1]]
    while last > 0 and math.isnan(value[rows[last]]):
        last -= 1
    below = value[rows[last]]
    if math.isnan(below) or math.isnan(above):
        return -math.inf if math.isnan(below) else math.inf
    midway = below / 2 + above / 2
    return midway if midway > below else above
