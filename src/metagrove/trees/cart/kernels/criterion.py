"""Q_B and tau2 of a partition: exactly in O(rows), and bounded from above in O(1).

Q_B(t) = Q_total(t) - Q_within(t) at tau2 = t. With r the residuals and w the weights at a
reference t0, o = 1 / (v + t0) and d = t - t0, each weight at t is w / (1 + d o). Then

- Q_within(t) >= Q^2 / (Q + d D), where Q = sum w r^2 and D = sum w o r^2 (Cauchy-Schwarz);
- Q_total(t) <= Q / h + d^2 V / (h^2 k), where h = 1 + d D / Q, V = sum w r^2 (o - D / Q)^2 and
  k is the least 1 + d o (Taylor's formula about the mean of o, with its remainder);
- Q_total never rises with t, which is the better bound beside a row of almost no variance.

The bounds are exact at t0 and for equal variances, so few candidates need the exact value.
"""

import math
from typing import NamedTuple

from metagrove.jit import helper, inlined
from metagrove.trees.cart.kernels.lanes import (
    WIDTH,
    Lanes,
    filled,
    if_less,
    lane,
    load,
    load_columns,
    store,
)
from metagrove.trees.cart.kernels.layout import (
    COUNT,
    UU,
    UY,
    WW,
    WWY,
    WY,
    Limits,
    Presorted,
    U,
    W,
    Work,
)
from metagrove.trees.cart.kernels.pointers import skip

_TINY = 1e-300  # turns 0 / 0 into 0 without a branch
_ROUNDING = 1e-12  # loosens the bound by more than running sums can err


class Reference(NamedTuple):
    """Totals over all training rows at the tau2 for which `Work.terms` are filled."""

    tau2: float
    uyy: float
    wyy: float
    wwyy: float
    q_total: float
    q_total_at_zero: float
    mean_precision: float
    spread: float
    max_precision: float


class Fit(NamedTuple):
    """What a partition leaves unexplained."""

    q_fixed: float
    df: float
    scale: float  # the denominator of DerSimonian and Laird's tau2
    q_within: float
    slope: float


@helper
def weigh(design: Presorted, work: Work, tau2: float, q_total_at_zero: float) -> Reference:
    """Fill the training rows' terms for a new reference tau2."""
    weight = weighted = uyy = wyy = wwyy = max_precision = 0.0
    for i in range(work.size[0]):
        row = work.order[i]
        terms, y = skip(work.terms, WIDTH * row), work.y[row]
        precision = 1 / (work.v[row] + tau2)
        w = design.share[row] * precision
        ww = w * precision
        terms[W], terms[WY], terms[WW], terms[WWY] = w, w * y, ww, ww * y
        work.tau2[i] = precision  # as scratch space
        weight += w
        weighted += w * y
        uyy += terms[UY] * y
        wyy += w * y * y
        wwyy += ww * y * y
        max_precision = precision if precision > max_precision else max_precision
    mean = weighted / weight
    q_total = slope = curvature = 0.0
    for i in range(work.size[0]):
        row = work.order[i]
        square = work.terms[WIDTH * row + W] * (work.y[row] - mean) ** 2
        q_total += square
        slope += square * work.tau2[i]
        curvature += square * work.tau2[i] * work.tau2[i]
    mean_precision = slope / q_total if q_total > 0 else 0.0
    spread = curvature * (1 + _ROUNDING) - slope * mean_precision
    at_zero = q_total_at_zero if tau2 > 0 else q_total
    return Reference(tau2, uyy, wyy, wwyy, q_total, at_zero, mean_precision, spread, max_precision)


@helper
def fit_of_leaves(work: Work, reference: Reference, nodes: int, without: int) -> Fit:
    """The fit of all leaves but one, whose rows count as having no mean fitted."""
    fit = Fit(reference.uyy, float(work.size[0]), 0.0, reference.wyy, reference.wwyy)
    for node in range(nodes):
        if work.is_leaf[node] and node != without:
            sums = skip(work.total, WIDTH * node)
            fit = _with_group(
                fit, sums[U], sums[UY], sums[UU], sums[W], sums[WY], sums[WW], sums[WWY]
            )
    return fit


@inlined
def _with_group(
    fit: Fit, u: Lanes, uy: Lanes, uu: Lanes, w: Lanes, wy: Lanes, ww: Lanes, wwy: Lanes
) -> Fit:
    inverse = 1 / (u * w)  # one division serves both means
    per_u, mean = inverse * w, inverse * u * wy
    return Fit(
        fit.q_fixed - uy * uy * per_u,
        fit.df - 1,
        fit.scale + (u - uu * per_u),
        fit.q_within - mean * wy,
        fit.slope - mean * (2 * wwy - mean * ww),
    )


@inlined
def residual_tau2(fit: Fit) -> Lanes:
    tau2 = (fit.q_fixed - fit.df) / fit.scale
    return if_less(0 if fit.df > 0 else math.inf, tau2, tau2, 0)


@inlined
def contrast(w: Lanes, wy: Lanes, other_w: Lanes, other_wy: Lanes) -> Lanes:
    """Q_B between two groups, from their sums. It is 0 where one is empty."""
    difference = wy * other_w - other_wy * w
    return difference * difference / (w * other_w * (w + other_w) + _TINY)


@helper
def varies_less(work: Work, node: int, limit: float) -> bool:
    """Whether a node's Q, which no splits of it can exceed together, is below the limit."""
    q = weight = weighted = 0.0
    for i in range(work.start[node], work.start[node] + work.size[node]):
        terms = skip(work.terms, WIDTH * work.order[i])
        q += contrast(weight, weighted, terms[W], terms[WY])
        if q >= limit:
            return False
        weight, weighted = weight + terms[W], weighted + terms[WY]
    return True


@helper
def bound_candidates(
    limits: Limits,
    work: Work,
    reference: Reference,
    rest: Fit,
    earlier_q: float,
    node: int,
    count: int,
    again: bool,
) -> float:
    """Fill `Work.bound` and `Work.tau2` for the listed splits of a leaf. Returns the highest bound.

    `rest` is the fit of the other leaves. A fixed-effect bound is exact: `earlier_q` plus the gain.
    If the same splits are bounded `again`, each keeps the lower of its bounds.
    """
    total, blocks = skip(work.total, WIDTH * node), -(-count // WIDTH)
    for spare in range(count, WIDTH * blocks):
        store(work.side, spare, load(work.total, node))  # leaves no rows for the other side
    most, highest = total[COUNT] - limits.min_leaf, filled(-math.inf)
    for block in range(blocks):
        rows, u, uy, uu, w, wy, ww, wwy = load_columns(work.side, block)
        if limits.random:
            fit = _with_group(
                _with_group(rest, u, uy, uu, w, wy, ww, wwy),
                total[U] - u, total[UY] - uy, total[UU] - uu,
                total[W] - w, total[WY] - wy, total[WW] - ww, total[WWY] - wwy,
            )  # fmt: skip
            tau2 = residual_tau2(fit)
            store(work.tau2, block, tau2)
            bound = _upper_bound(fit, tau2 - reference.tau2, reference)
            if again:
                bound = if_less(bound, load(work.bound, block), bound, load(work.bound, block))
        else:
            bound = earlier_q + contrast(w, wy, total[W] - w, total[WY] - wy)
        bound = if_less(rows, limits.min_leaf, -math.inf, if_less(most, rows, -math.inf, bound))
        store(work.bound, block, bound)
        highest = if_less(highest, bound, bound, highest)
    result = -math.inf
    for index in range(WIDTH):
        result = if_less(result, lane(highest, index), lane(highest, index), result)
    return result


@inlined
def _upper_bound(fit: Fit, shift: Lanes, reference: Reference) -> Lanes:
    h = 1 + shift * reference.mean_precision
    down = if_less(shift, 0, shift, 0)
    k = 1 + down * reference.max_precision
    total_above = reference.q_total * h * k + shift * shift * reference.spread
    total_below = h * h * k
    most = total_below * if_less(shift, 0, reference.q_total_at_zero, reference.q_total)
    total_above = if_less(most, total_above, most, total_above)
    noise = _ROUNDING * reference.wyy + (shift - 2 * down) * (_ROUNDING * reference.wwyy)
    within = fit.q_within - noise
    within_below = fit.q_within + shift * fit.slope + 2 * noise
    within_above = within * if_less(0, within, within, 0)
    below = total_below * within_below
    bound = (total_above * within_below - within_above * total_below) / below
    return if_less(0, below, bound, math.inf)


@helper
def q_between(design: Presorted, work: Work, nodes: int, divided: int, tau2: float) -> float:
    """The exact Q_B of the leaves, with the leaf `divided` split as `Work.right` says."""
    q = weight = weighted = 0.0
    for node in range(nodes):
        if not work.is_leaf[node]:
            continue
        rows = skip(work.order, work.start[node])
        left_w = left_wy = right_w = right_wy = 0.0
        for i in range(work.size[node]):
            row = rows[i]
            w = design.share[row] / (work.v[row] + tau2)
            to_right = w * (work.right[row] & (node == divided))
            right_w += to_right
            right_wy += to_right * work.y[row]
            left_w += w - to_right
            left_wy += (w - to_right) * work.y[row]
        q += contrast(left_w, left_wy, right_w, right_wy)
        q += contrast(weight, weighted, left_w + right_w, left_wy + right_wy)
        weight += left_w + right_w
        weighted += left_wy + right_wy
    return q
