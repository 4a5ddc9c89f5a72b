"""Q_B and tau2 of a partition: exactly in O(rows), and bounded from above in O(1).

Q_B(t) = Q_total(t) - Q_within(t) at tau2 = t. With r the residuals and w the weights at a
reference t0, o = 1 / (v + t0) and d = t - t0, each weight at t is w / (1 + d o). Then

- Q_within(t) >= Q^2 / (Q + d D), where Q = sum w r^2 and D = sum w o r^2 (Cauchy-Schwarz);
- Q_total(t) <= Q / h + d^2 V / (h^2 k), where h = 1 + d D / Q, V = sum w r^2 (o - D / Q)^2 and
  k is the least 1 + d o (Taylor's formula about the mean of o, with its remainder).

Both are exact at t0 and for equal variances, so few candidates need the exact value.
"""

from typing import NamedTuple

from metagrove.jit import helper
from metagrove.trees.kernels.layout import COUNT, UU, UY, WW, WWY, WY, Design, Floats, U, W, Work
from metagrove.trees.kernels.native import WIDTH, skip

_ROUNDING = 1e-12  # loosens the bound by more than running sums can err


class Reference(NamedTuple):
    """Totals over all training rows at the tau2 for which `Work.terms` are filled."""

    tau2: float
    uyy: float
    wyy: float
    wwyy: float
    q_total: float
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
def weigh(design: Design, work: Work, tau2: float) -> Reference:
    """Fill the training rows' terms for a new reference tau2."""
    weight = weighted = uyy = wyy = wwyy = max_precision = 0.0
    for i in range(work.size[0]):
        row = work.order[i]
        terms, y = skip(work.terms, WIDTH * row), work.y[row]
        precision = 1 / (work.v[row] + tau2)
        w = design.share[row] * precision
        ww = w * precision
        terms[W], terms[WY], terms[WW], terms[WWY] = w, w * y, ww, ww * y
        work.bound[i] = precision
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
        slope += square * work.bound[i]
        curvature += square * work.bound[i] * work.bound[i]
    mean_precision = slope / q_total if q_total > 0 else 0.0
    spread = curvature * (1 + _ROUNDING) - slope * mean_precision
    return Reference(tau2, uyy, wyy, wwyy, q_total, mean_precision, spread, max_precision)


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


@helper
def _with_group(
    fit: Fit, u: float, uy: float, uu: float, w: float, wy: float, ww: float, wwy: float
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


@helper
def fit_of_split(rest: Fit, side: Floats, total: Floats) -> Fit:
    """The fit once a leaf is split in two, given the sums of one side and of the leaf."""
    return _with_group(
        _with_group(rest, side[U], side[UY], side[UU], side[W], side[WY], side[WW], side[WWY]),
        total[U] - side[U],
        total[UY] - side[UY],
        total[UU] - side[UU],
        total[W] - side[W],
        total[WY] - side[WY],
        total[WW] - side[WW],
        total[WWY] - side[WWY],
    )


@helper
def residual_tau2(fit: Fit) -> float:
    tau2 = (fit.q_fixed - fit.df) / fit.scale
    return tau2 if (tau2 > 0) & (fit.df > 0) else 0.0


@helper
def upper_bound(fit: Fit, reference: Reference) -> float:
    """At least the Q_B of the partition at its own tau2."""
    shift = residual_tau2(fit) - reference.tau2
    h = 1 + shift * reference.mean_precision
    k = 1 + shift * reference.max_precision if shift < 0 else 1.0
    total_above = reference.q_total * h * k + shift * shift * reference.spread
    total_below = h * h * k
    noise = _ROUNDING * (reference.wyy + abs(shift) * reference.wwyy)
    within = fit.q_within - noise if fit.q_within > noise else 0.0
    within_below = abs(fit.q_within + shift * fit.slope) + 2 * noise
    above = total_above * within_below - within * within * total_below
    return above / (total_below * within_below)


@helper
def contrast(w: float, wy: float, other_w: float, other_wy: float) -> float:
    """Q_B between two groups, from their sums. It is 0 where one is empty."""
    difference, product = wy * other_w - other_wy * w, w * other_w
    return difference * difference / (product * (w + other_w)) if product > 0 else 0.0


@helper
def big_enough(side: Floats, total: Floats, min_leaf: int) -> bool:
    return (side[COUNT] >= min_leaf) & (total[COUNT] - side[COUNT] >= min_leaf)


@helper
def q_between(design: Design, work: Work, nodes: int, divided: int, tau2: float) -> float:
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
