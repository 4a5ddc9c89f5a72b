"""Sending new rows down a pruned tree."""

import numpy as np
import pandas as pd

from metagrove.errors import InputError, Problem
from metagrove.table import Floats, Moderator, as_numbers, level_name, name_rows, require_columns
from metagrove.trees.shape import Shape

_UNSEEN = -1
_FROM_SUBGROUP = ["se", "adjusted_low", "adjusted_high"]


def predict(shape: Shape, subgroups: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    require_columns(new, shape.moderators)
    used = [m for m in shape.table.moderators if m.name in shape.moderators]
    values = {moderator.name: _coded(new, moderator) for moderator in used}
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


def _coded(new: pd.DataFrame, moderator: Moderator) -> Floats:
    column = new[moderator.name]
    if moderator.kind == "numeric":
        numbers = as_numbers(column)
        bad = ~np.isfinite(numbers) & column.notna().to_numpy()
        if bad.any():
            message, remedy = (
                "the value is not a finite number.",
                "Give a number, or leave it empty.",
            )
            raise InputError(
                Problem(message, remedy, row=name_rows(new, bad), column=moderator.name)
            )
        return numbers
    position = {level: index for index, level in enumerate(moderator.levels)}
    codes, found = column.factorize()
    return np.array([*(position.get(level_name(v), _UNSEEN) for v in found.tolist()), np.nan])[
        codes
    ]
