"""The exact search for the best next split, and for the best first two."""

from metagrove.jit import helper
from metagrove.trees.kernels.candidates import fill_histogram, list_candidates, mark_sides
from metagrove.trees.kernels.criterion import (
    Reference,
    bound_candidates,
    contrast,
    fit_of_leaves,
    q_between,
    residual_tau2,
    weigh,
)
from metagrove.trees.kernels.lanes import WIDTH
from metagrove.trees.kernels.layout import COUNT, NONE, TIE, WY, Design, Limits, Split, W, Work
from metagrove.trees.kernels.nodes import (
    can_split,
    divide,
    keep_unsplit,
    sides_have_studies,
    sum_node,
)
from metagrove.trees.kernels.pointers import skip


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
    design: Design,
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
    settled = False
    while not settled:
        settled = True
        if limits.random and best.tau2 != reference.tau2:
            reference = weigh(design, work, best.tau2)
        earlier_q = tau2 = weight = weighted = 0.0
        for node in range(0 if limits.random else first, nodes if limits.random else last):
            if work.is_leaf[node]:
                sum_node(work, node)
                total = skip(work.total, WIDTH * node)
                earlier_q += contrast(weight, weighted, total[W], total[WY])
                weight, weighted = weight + total[W], weighted + total[WY]
        if limits.random:
            tau2 = residual_tau2(fit_of_leaves(work, reference, nodes, NONE))
        for node in range(first, last):
            if not (settled and work.is_leaf[node] and can_split(design, limits, work, node)):
                continue
            rest = fit_of_leaves(work, reference, nodes if limits.random else 0, node)
            fill_histogram(design, work, node)
            moderator = 0
            while settled and moderator < design.moderators:
                count, moderator = list_candidates(design, work, node, moderator, banned, tau2)
                highest = bound_candidates(limits, work, reference, rest, earlier_q, node, count)
                if highest >= best.q - rounding(best.q):
                    best, settled = _judge(
                        design, limits, work, reference, tau2, nodes, node, count, highest, best
                    )
    return best, reference


@helper
def _judge(
    design: Design,
    limits: Limits,
    work: Work,
    reference: Reference,
    tau2: float,
    nodes: int,
    node: int,
    count: int,
    highest: float,
    best: Split,
) -> tuple[Split, bool]:
    """Score exactly the candidates whose bound beats the best, the highest bound first.

    Returns False where so many remain that it pays to list them again with tighter bounds.
    """
    rows, size = skip(work.order, work.start[node]), work.size[node]
    top = 0
    while work.bound[top] != highest:
        top += 1
    scored, least = 0, best.q - rounding(best.q)
    for turn in range(-1, count):
        if turn >= 0 and (work.bound[turn] < least or turn == top):
            continue
        i = top if turn < 0 else turn
        if not _beats(work.bound[i], node, work.rule[i], best):
            continue
        split = Split(work.bound[i], 0.0, node, work.rule[i])
        if limits.random or design.dependent:
            mark_sides(design, work, rows, size, split.rule, tau2)
            if not sides_have_studies(design, limits, work, rows, size):
                continue
        if limits.random:
            scored += 1
            if scored > design.moderators + 2 and best.tau2 != reference.tau2:
                return best, False
            own = work.tau2[i]
            split = Split(q_between(design, work, nodes, node, own), own, node, split.rule)
        if _beats(split.q, node, split.rule, best):
            best, least = split, split.q - rounding(split.q)
    return best, True


@helper
def best_pair(
    design: Design, limits: Limits, work: Work, reference: Reference, banned: int
) -> tuple[Split, Split, Reference]:
    """The root's split and one child's with the largest Q_B, carried across all first splits."""
    tau2, size = reference.tau2, work.size[0]
    first, second = Split(0.0, tau2, NONE, NONE), Split(limits.min_gain, tau2, NONE, NONE)
    listed = _list_first_splits(design, limits, work, banned, tau2)
    keep_unsplit(design, work, 0)
    for i in range(listed):
        rule = work.first_rules[i]
        left = mark_sides(design, work, work.unsplit, size, rule, tau2)
        if not sides_have_studies(design, limits, work, work.unsplit, size):
            continue
        divide(design, work, 0, 1, left)
        rival = Split(second.q, second.tau2, NONE, NONE)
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
def _list_first_splits(design: Design, limits: Limits, work: Work, banned: int, tau2: float) -> int:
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
