"""Growing many trees on one design, each with its own effects or held-out rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagrove.jit import helper, kernel
from metagrove.trees.cart.kernels.candidates import mark_sides
from metagrove.trees.cart.kernels.criterion import (
    Reference,
    fit_of_leaves,
    residual_tau2,
    varies_less,
    weigh,
)
from metagrove.trees.cart.kernels.lanes import WIDTH
from metagrove.trees.cart.kernels.layout import (
    COUNT,
    NONE,
    RULE_BITS,
    UU,
    UY,
    Floats,
    Forest,
    Limits,
    Presorted,
    Split,
    U,
    Work,
)
from metagrove.trees.cart.kernels.nodes import can_split, divide, keep_unsplit, route, sum_node
from metagrove.trees.cart.kernels.pointers import borrow, skip
from metagrove.trees.cart.kernels.search import best_pair, best_split, rounding

_UNSEARCHED = -1


class Samples(NamedTuple):
    """Tree by row. An array whose stride is 0 has one row, which all trees share."""

    trees: int
    y: Floats
    y_stride: int
    v: Floats
    v_stride: int
    held_out: NDArray[np.uint8]
    held_stride: int
    negligible: float  # fixed effect: pruning would undo all splits of a node with a lower Q


@kernel
def grow(design: Presorted, limits: Limits, samples: Samples, work: Work, forest: Forest) -> None:
    """Fill `forest` with a tree for each sample."""
    design, samples, work, forest = borrow(design), borrow(samples), borrow(work), borrow(forest)
    for index in range(samples.trees):
        if work.stop[0]:
            break
        steps = index * limits.max_splits
        tree = Forest(
            skip(forest.splits, index),
            skip(forest.node, steps),
            skip(forest.moderator, steps),
            skip(forest.score, steps),
            skip(forest.tau2, steps + index),
            skip(forest.reached, index * design.rows),
        )
        reference = _plant(design, limits, samples, index, work, tree)
        first = second = Split(0.0, 0.0, NONE, NONE)
        if reference.q_total > 0 and limits.lookahead:
            banned = limits.rival_moderator if limits.rival_step == 0 else -1
            first, second, reference = best_pair(design, limits, work, reference, banned)
        for step in range(limits.max_splits if reference.q_total > 0 else 0):
            if first.node != NONE and step == 0:
                split = first
            elif first.node != NONE and step == 1 and limits.rival_step != 1:
                score = second.q if limits.random else second.q - first.q  # the gain alone
                split = Split(score, second.tau2, second.node, second.rule)
            elif limits.random or step == limits.rival_step:
                split, reference = _next_in_tree(design, limits, work, reference, tree, step)
            else:
                split = _next_by_leaf(design, limits, work, reference, samples.negligible, step)
            if split.node == NONE:
                break
            _apply(design, work, tree, step, split)
        for node in range(2 * tree.splits[0] + 1):
            for i in range(work.size[node] if work.is_leaf[node] else 0):
                tree.reached[work.order[work.start[node] + i]] = node


@helper
def _plant(
    design: Presorted, limits: Limits, samples: Samples, index: int, work: Work, tree: Forest
) -> Reference:
    """Make the root from a sample's training rows."""
    y, v = skip(samples.y, index * samples.y_stride), skip(samples.v, index * samples.v_stride)
    held_out = skip(samples.held_out, index * samples.held_stride)
    size = 0
    for slot in range(design.orders):
        source, size = skip(design.order, slot * design.rows), 0
        for i in range(design.rows):
            work.order[slot * design.rows + size] = source[i]
            size += 1 - held_out[source[i]]
    # Centred on the most precise effect, whose large weight then adds nothing to sums of y.
    centre, least = 0.0, math.inf
    work.first_held[0] = -1
    for row in range(design.rows):
        tree.reached[row] = 0
        if held_out[row]:
            work.next_held[row], work.first_held[0] = work.first_held[0], row
        elif v[row] < least:
            centre, least = y[row], v[row]
    for row in range(design.rows):
        terms, u = skip(work.terms, WIDTH * row), 1 / v[row]
        work.y[row], work.v[row] = y[row] - centre, v[row]
        terms[COUNT], terms[U], terms[UY], terms[UU] = 1.0, u, u * work.y[row], u * u
    work.start[0], work.size[0], work.depth[0], work.is_leaf[0] = 0, size, 0, 1
    work.best_rule[0] = _UNSEARCHED
    for node in range(0 if limits.random else 2 * limits.max_splits + 1):
        work.older[node] = node - 1
    reference = weigh(design, work, 0.0, 0.0)
    sum_node(work, 0)
    tree.splits[0] = 0
    if limits.random:
        tree.tau2[0] = residual_tau2(fit_of_leaves(work, reference, 1, NONE))
        reference = weigh(design, work, tree.tau2[0], reference.q_total)
    return reference


@helper
def _next_in_tree(
    design: Presorted, limits: Limits, work: Work, reference: Reference, tree: Forest, step: int
) -> tuple[Split, Reference]:
    """Random effects: a split changes tau2 everywhere, so all leaves are searched again."""
    nodes = 2 * step + 1
    least = limits.min_gain + (tree.score[step - 1] if step and limits.random else 0.0)
    leaves, banned = (0, nodes, nodes), -1
    if step == limits.rival_step:
        leaves = (limits.rival_node, limits.rival_node + 1, nodes)
        banned, least = limits.rival_moderator, 0.0
    if reference.tau2 != tree.tau2[step]:
        reference = weigh(design, work, tree.tau2[step], reference.q_total_at_zero)
    floor = Split(least, 0.0, NONE, NONE)
    return best_split(design, limits, work, reference, leaves, banned, floor)


@helper
def _next_by_leaf(
    design: Presorted, limits: Limits, work: Work, reference: Reference, least: float, step: int
) -> Split:
    """Fixed effect: a leaf's best split never changes, so each leaf is searched once.

    Unless the best comes first, the newest does: depth first keeps its rows in the CPU's cache.
    """
    nodes, best = 2 * step + 1, Split(-1.0, 0.0, NONE, NONE)
    node = nodes - 1
    while node >= 0:
        if work.is_leaf[node] and work.best_rule[node] == _UNSEARCHED:
            found, leaves = Split(0.0, 0.0, NONE, NONE), (node, node + 1, nodes)
            if can_split(design, limits, work, node) and not varies_less(work, node, least):
                found, _ = best_split(design, limits, work, reference, leaves, -1, found)
            work.best_gain[node], work.best_rule[node] = found.q, found.rule
        splits = work.is_leaf[node] and work.best_rule[node] != NONE
        if splits and work.best_gain[node] >= best.q - rounding(best.q):  # older wins a tie
            best = Split(work.best_gain[node], 0.0, node, work.best_rule[node])
            if not limits.best_first:
                work.older[nodes] = work.older[node]  # all newer nodes are done with
                return best
        node = work.older[node]
    return best


@helper
def _apply(design: Presorted, work: Work, tree: Forest, step: int, split: Split) -> None:
    node, child, moderator = split.node, 2 * step + 1, split.rule >> RULE_BITS
    rows = skip(work.order, work.start[node])
    left = mark_sides(design, work, rows, work.size[node], split.rule, tree.tau2[step])
    keep_unsplit(design, work, node)
    divide(design, work, node, child, left)
    work.best_rule[child] = work.best_rule[child + 1] = _UNSEARCHED
    route(design, work, node, child, moderator, tree.reached)
    tree.node[step], tree.moderator[step] = node, moderator
    tree.score[step], tree.tau2[step + 1], tree.splits[0] = split.q, split.tau2, step + 1
