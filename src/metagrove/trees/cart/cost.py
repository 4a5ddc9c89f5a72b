"""Roughly how long a tree will take, without growing it."""

import math

import numpy as np

from metagrove.trees.cart.grower import Grower
from metagrove.trees.cart.kernels.layout import MAX_SUBSET_LEVELS
from metagrove.trees.cart.permutation import SCHEMES, SPLITS

# Seconds on one core of about 3 GHz.
_PER_CANDIDATE = 6e-9
_PER_CELL = 2e-9
_GROWS_PER_INTERVAL_FOLD = 80
_USUAL_SUBGROUPS = 3


def estimate_seconds(grower: Grower) -> float:
    settings, rows = grower.settings, grower.design.rows
    candidates = count_candidates(grower)
    scan = _PER_CANDIDATE * candidates + _PER_CELL * rows * (grower.design.moderators + 3)
    pair = candidates * scan * settings.lookahead
    depth = min(settings.max_depth, 2 * math.log2(rows))
    grow = pair + scan * (settings.max_splits if grower.limits.random else depth)
    folds = int(settings.folds)
    grows = settings.replicates * folds + settings.resamples + min(settings.leave_out, rows)
    grows += settings.adjust * _USUAL_SUBGROUPS * _GROWS_PER_INTERVAL_FOLD * folds
    return grows * grow + len(SCHEMES) * settings.permutations * (pair + SPLITS * scan)


def count_candidates(grower: Grower) -> int:
    total = 0
    for moderator in grower.table.moderators:
        values = len(np.unique(moderator.values))
        subsets = moderator.kind == "nominal" and values <= MAX_SUBSET_LEVELS + 1
        total += (
            2 ** (values - 1) if subsets else values * (1 + int(np.isnan(moderator.values).any()))
        )
    return total
