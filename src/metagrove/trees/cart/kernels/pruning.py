"""Weakest-link complexities, and the errors of held-out rows at each size of a tree."""

import numpy as np
from numpy.typing import NDArray

from metagrove.jit import helper, kernel
from metagrove.trees.cart.kernels.layout import Floats, Forest, Indices

# Sums over held-out rows, with e the squared error and m its multiplier: m e, (m e)^2, m e^2.
LOSS, LOSS_SQUARED, WEIGHTED_SQUARE = range(3)


@kernel
def complexities(forest: Forest, complexity: Floats, links: Indices, pooled: Floats) -> None:
    """For each step, the cost per leaf at which weakest-link pruning undoes it.

    From the leaves up, a step pools with those groups of steps below it that gain more on average.
    `links` (2 x nodes) keeps each node's groups as a list, best first; `pooled` is 2 x steps.
    """
    head, following, gains, counts = links[0], links[1], pooled[0], pooled[1]
    for tree in range(len(forest.splits)):
        splits, node, gain = forest.splits[tree], forest.node[tree], forest.score[tree]
        cost = complexity[tree]
        for child in range(2 * splits + 1):
            head[child] = -1
        for step in range(splits - 1, -1, -1):
            gains[step], counts[step], cost[step] = gain[step], 1.0, gain[step]
            left, right, last = head[2 * step + 1], head[2 * step + 2], step
            while left >= 0 or right >= 0:
                if left < 0 or (right >= 0 and cost[right] > cost[left]):
                    left, right = right, left
                group, left = left, following[left]
                if last == step and cost[group] > cost[step]:
                    gains[step] += gains[group]
                    counts[step] += counts[group]
                    cost[step] = gains[step] / counts[step]
                else:
                    following[last], last = group, group
            following[last], head[node[step]] = -1, step
        for step in range(1, splits):
            cost[step] = min(cost[step], cost[(node[step] - 1) // 2])


@helper
def _node_means(
    forest: Forest, tree: int, held_out: NDArray[np.uint8], rows: Floats, tau2: float, sums: Floats
) -> None:
    """Each node's weight and weighted mean over the training rows, into `sums`."""
    splits = forest.splits[tree]
    for node in range(2 * splits + 1):
        sums[node, 0] = sums[node, 1] = 0.0
    for row in range(rows.shape[1]):
        w = (1 - held_out[tree, row]) * rows[2, row] / (rows[1, row] + tau2)
        sums[forest.reached[tree, row], 0] += w
        sums[forest.reached[tree, row], 1] += w * rows[0, row]
    for node in range(2 * splits, -1, -1):
        if node > 0:
            parent = forest.node[tree, (node - 1) // 2]
            sums[parent, 0] += sums[node, 0]
            sums[parent, 1] += sums[node, 1]
        sums[node, 1] /= sums[node, 0]


@helper
def _add_error(
    losses: Floats, tree: int, size: int, error: float, times: float, sign: float
) -> None:
    loss = times * error * error
    losses[tree, size, LOSS] += sign * loss
    losses[tree, size, LOSS_SQUARED] += sign * loss * loss
    losses[tree, size, WEIGHTED_SQUARE] += sign * loss * error * error


@kernel
def random_losses(
    forest: Forest, held_out: NDArray[np.uint8], rows: Floats, sums: Floats, losses: Floats
) -> None:
    """Add to `losses` (tree x size x 3). `rows` holds y, v, share and the errors' multipliers."""
    for tree in range(losses.shape[0]):
        for size in range(losses.shape[1]):
            steps = min(size, forest.splits[tree])
            _node_means(forest, tree, held_out, rows, forest.tau2[tree, steps], sums)
            for row in range(rows.shape[1]):
                if held_out[tree, row]:
                    node = forest.reached[tree, row]
                    while node > 2 * steps:
                        node = forest.node[tree, (node - 1) // 2]
                    _add_error(losses, tree, size, rows[0, row] - sums[node, 1], rows[3, row], 1.0)


@kernel
def fixed_losses(
    forest: Forest,
    held_out: NDArray[np.uint8],
    rows: Floats,
    sums: Floats,
    losses: Floats,
    first_size: NDArray[np.int64],
) -> None:
    """As `random_losses`, but as the change from each size to the next, with one size to spare.

    A step belongs to the tree from `first_size` (tree x step) on, so a node predicts a row over a
    range of sizes, and only the ends of that range are written.
    """
    for tree in range(losses.shape[0]):
        _node_means(forest, tree, held_out, rows, 0.0, sums)
        for row in range(rows.shape[1]):
            node, until = forest.reached[tree, row], losses.shape[1] - 1
            while held_out[tree, row] and until > 0:
                since = first_size[tree, (node - 1) // 2] if node > 0 else 0
                if since < until:
                    error = rows[0, row] - sums[node, 1]
                    _add_error(losses, tree, since, error, rows[3, row], 1.0)
                    _add_error(losses, tree, until, error, rows[3, row], -1.0)
                node, until = forest.node[tree, max(0, node - 1) // 2], since
