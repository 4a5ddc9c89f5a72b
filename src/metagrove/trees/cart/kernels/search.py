"""The exact search for the best next split, and for the best first two."""

import math

from metagrove.jit import helper
from metagrove.trees.cart.kernels.candidates import fill_histogram, list_candidates, mark_sides
from metagrove.trees.cart.kernels.criterion import (
    Reference,
    bound_candidates,
    contrast,
    fit_of_leaves,
    q_between,
    residual_tau2,
    weigh,
)
from metagrove.trees.cart.kernels.lanes import WIDTH
from metagrove.trees.cart.kernels.layout import (
    COUNT,
    NONE,
    TIE,
    WY,
    Limits,
    Presorted,
    Split,
    W,
    Work,
)
from metagrove.trees.cart.kernels.nodes import (
    can_split,
    divide,
    keep_unsplit,
    sides_have_studies,
    sum_node,
)
from metagrove.trees.cart.kernels.pointers import skip


@helper
def rounding(q: float) -> float:
    return TIE * (1 + abs(q))


@helper
def _beats(q: float, node: int, rule: int, best: Split) -> bool:
    """Among equals the oldest leaf wins, then the first moderator, then the lowest cut."""
    if node < best.node or (node == best.node and rule < best.rule):
        return not q < best.q - rounding(best.q)
    return not q <= best.q + rounding(best.q)


@helper
def best_split(
    design: Presorted,
    limits: Limits,
    work: Work,
    reference: Reference,
    leaves: tuple[int, int, int],
    banned: int,
    best: Split,
) -> tuple[Split, Reference]:
    """Improve on `best` with a split of a leaf from `leaves[0]` up to `leaves[1]`.

    The tree has `leaves[2]` nodes. The fixed-effect score is Q_B of the searched leaves alone.
    """
    first, last, nodes = leaves
    earlier_q = _sum_leaves(work, 0 if limits.random else first, nodes if limits.random else last)
    tau2 = residual_tau2(fit_of_leaves(work, reference, nodes, NONE)) if limits.random else 0.0
    for node in range(first, last):
        if not (work.is_leaf[node] and can_split(design, limits, work, node)):
            continue
        moderator, again = 0, False
        while moderator < design.moderators:
            if moderator == 0 or again:
                fill_histogram(design, work, node)
            count, following = list_candidates(design, work, node, moderator, banned, tau2)
            rest = fit_of_leaves(work, reference, nodes if limits.random else 0, node)
            highest = bound_candidates(limits, work, reference, rest, earlier_q, node, count, again)
            unsettled = -1
            if highest >= best.q - rounding(best.q):
                best, unsettled = _judge(
                    design, limits, work, tau2, nodes, node, count, highest, best
                )
            again = unsettled >= 0
            if again:  # bounds are tightest near their reference, so move it to what is left
                reference = weigh(design, work, work.tau2[unsettled], reference.q_total_at_zero)
                _sum_leaves(work, 0, nodes)
            else:
                moderator = following
    return best, reference


@helper
def _sum_leaves(work: Work, first: int, last: int) -> float:
    """Total the terms of these leaves, and return Q_B between them at the reference tau2."""
    q = weight = weighted = 0.0
    for node in range(first, last):
        if work.is_leaf[node]:
            sum_node(work, node)
            total = skip(work.total, WIDTH * node)
            q += contrast(weight, weighted, total[W], total[WY])
            weight, weighted = weight + total[W], weighted + total[WY]
    return q


@helper
def _judge(
    design: Presorted,
    limits: Limits,
    work: Work,
    tau2: float,
    nodes: int,
    node: int,
    count: int,
    highest: float,
    best: Split,
) -> tuple[Split, int]:
    """Score exactly the candidates whose bound beats the best, the highest bound first.

    Once that has cost as much as bounding them again, it stops and names one that is left.
    """
    rows, size = skip(work.order, work.start[node]), work.size[node]
    top = 0
    while work.bound[top] != highest:
        top += 1
    scored, least = 0, best.q - rounding(best.q)
    for turn in range(-1, count):
        i = top if turn < 0 else turn
        if work.bound[i] < least or not _beats(work.bound[i], node, work.rule[i], best):
            continue
        if scored > design.moderators + 2:
            return best, i
        split = Split(work.bound[i], 0.0, node, work.rule[i])
        work.bound[i] = -math.inf
        if limits.random or design.dependent:
            mark_sides(design, work, rows, size, split.rule, tau2)
            if not sides_have_studies(design, limits, work, rows, size):
                continue
        if limits.random:
            own, scored = work.tau2[i], scored + 1
            split = Split(q_between(design, work, nodes, node, own), own, node, split.rule)
        if _beats(split.q, node, split.rule, best):
            best, least = split, split.q - rounding(split.q)
    return best, -1


@helper
def best_pair(
    design: Presorted, limits: Limits, work: Work, reference: Reference, banned: int
) -> tuple[Split, Split, Reference]:
    """The root's split and one child's with the largest Q_B, carried across all first splits."""
    tau2, size = reference.tau2, work.size[0]
    first, second = Split(0.0, 0.0, NONE, NONE), Split(limits.min_gain, 0.0, NONE, NONE)
    listed = _list_first_splits(design, limits, work, banned, tau2)
    keep_unsplit(design, work, 0)
    for i in range(listed):
        rule = work.first_rules[i]
        left = mark_sides(design, work, work.unsplit, size, rule, tau2)
        if work.stop[0]:
            break
        if not sides_have_studies(design, limits, work, work.unsplit, size):
            continue
        divide(design, work, 0, 1, left)
        rival = Split(second.q, 0.0, NONE, NONE)
        rival, reference = best_split(design, limits, work, reference, (1, 3, 3), banned, rival)
        if rival.node == NONE:
            continue
        own = residual_tau2(fit_of_leaves(work, reference, 3, NONE)) if limits.random else 0.0
        q = q_between(design, work, 3, NONE, own)
        if rival.q > second.q + rounding(second.q) or _beats(q, 0, rule, first):
            first, second = Split(q, own, 0, rule), rival
    for slot in range(design.orders):
        for i in range(slot * design.rows, slot * design.rows + size):
            work.order[i] = work.unsplit[i]
    work.is_leaf[0] = 1
    return first, second, reference


@helper
def _list_first_splits(
    design: Presorted, limits: Limits, work: Work, banned: int, tau2: float
) -> int:
    listed = moderator = 0
    if can_split(design, limits, work, 0):
        fill_histogram(design, work, 0)
        while moderator < design.moderators:
            count, moderator = list_candidates(design, work, 0, moderator, banned, tau2)
            for i in range(count):
                work.first_rules[listed] = work.rule[i]
                rows = work.side[WIDTH * i + COUNT]
                listed += limits.min_leaf <= rows <= work.size[0] - limits.min_leaf
    return listed
