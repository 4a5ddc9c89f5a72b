"""The best split on another moderator at each inner node, which shows near ties and confounding."""

from typing import Any

import numpy as np

from metagrove.trees.cart.path import Path, grow_path
from metagrove.trees.cart.pruned import PrunedTree

COLUMNS = ["within", "split", "q_between", "runner_up", "runner_up_q_between", "agreement"]


def runners_up(pruned: PrunedTree) -> list[dict[str, Any]]:
    return [_runner_up(pruned, int(pruned.path.node[step]), step) for step in pruned.steps]


def _runner_up(pruned: PrunedTree, node: int, step: int) -> dict[str, Any]:
    """Q_B is the whole tree's for random effects, the node's for fixed, and a pair's for a pair."""
    grower, path, rows = pruned.grower, pruned.path, pruned.path.rows_of(node)
    limits = grower.limits._replace(rival_moderator=int(path.moderator[step]), best_first=True)
    paired = limits.lookahead and step == 0 and len(path.node) > 1
    held_out, at = None, step
    if limits.random or paired:
        limits = limits._replace(max_splits=step + 1 + paired, rival_step=step, rival_node=node)
    else:
        held_out, at = np.ones(len(path.reached), bool), 0
        held_out[rows] = False
        limits = limits._replace(max_splits=1, rival_step=0, rival_node=0, lookahead=False)
    rival = grow_path(grower, held_out, limits)

    def score(of: Path, step: int) -> float:
        scores = of.score[step : step + 1 + paired]
        return float(scores[-1] if limits.random else scores.sum())

    found = [pruned.rule(node), str(pruned.condition(2 * step + 1)), score(path, step)]
    if len(rival.node) > at:
        alike = (
            np.isin(rows, path.rows_of(2 * step + 1)) == np.isin(rows, rival.rows_of(2 * at + 1))
        ).mean()
        condition = PrunedTree(grower, rival, 0).branches(at)[0]
        found += [str(condition), score(rival, at), float(max(alike, 1 - alike))]
    else:
        found += [None, np.nan, np.nan]
    return dict(zip(COLUMNS, found, strict=True))
