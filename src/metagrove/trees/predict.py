"""Sending new rows down a pruned tree."""

import numpy as np
import pandas as pd

from metagrove.models.new_rows import new_values
from metagrove.trees.shape import Shape

_FROM_SUBGROUP = ["se", "adjusted_low", "adjusted_high"]


def predict(shape: Shape, subgroups: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    values = new_values(new, [m for m in shape.table.moderators if m.name in shape.moderators])
    reached = np.zeros(len(new), np.int64)
    for node, step in shape.step_of.items():
        here = reached == node
        for child in (2 * step + 1, 2 * step + 2):
            reached[here & shape.condition(child).holds(values)] = child
    nodes, which = np.unique(reached, return_inverse=True)
    subgroup = [shape.subgroup_of.get(node) for node in nodes]
    by_node = subgroups[_FROM_SUBGROUP].reindex(subgroup).reset_index(drop=True)
    by_node.insert(0, "subgroup", pd.Series(subgroup, dtype="Int64"))
    by_node.insert(1, "rule", [shape.rule(node) for node in nodes])
    by_node.insert(2, "estimate", [shape.node_estimate(node) for node in nodes])
    return by_node.take(which).set_index(new.index)
