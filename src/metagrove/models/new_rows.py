"""New rows to predict for, coded as the fitted ones were."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from metagrove.errors import InputError, Problem
from metagrove.table import Floats, Moderator, as_numbers, level_name, name_rows, require_columns

UNSEEN = -1
_SAME_TRUTH = {"0": "False", "1": "True", "False": "0", "True": "1"}


def new_values(new: pd.DataFrame, moderators: Sequence[Moderator]) -> dict[str, Floats]:
    """Numbers, or positions in the moderator's levels; UNSEEN for any other level."""
    require_columns(new, [moderator.name for moderator in moderators])
    return {moderator.name: _coded(new, moderator) for moderator in moderators}


def _coded(new: pd.DataFrame, moderator: Moderator) -> Floats:
    column = new[moderator.name]
    if moderator.kind == "numeric":
        numbers = as_numbers(column)
        if (bad := ~np.isfinite(numbers) & column.notna().to_numpy()).any():
            message, remedy = "the value is not a finite number.", "Give one, or leave it empty."
            raise InputError(
                Problem(message, remedy, None, name_rows(new.index[bad]), moderator.name)
            )
        return numbers
    position = {level: index for index, level in enumerate(moderator.levels)}
    position |= {
        alias: position[level]
        for alias, level in _SAME_TRUTH.items()
        if level in position and alias not in position
    }
    codes, found = column.factorize()
    return np.array([*(position.get(level_name(v), UNSEEN) for v in found.tolist()), np.nan])[codes]
