"""Roughly how long a tree will take, without growing it."""

import math

import numpy as np

from metagrove.trees.cart.grower import Grower
from metagrove.trees.cart.kernels.layout import MAX_SUBSET_LEVELS
from metagrove.trees.cart.permutation import SCHEMES, SPLITS

# Seconds on one core of about 3 GHz.
_PER_CANDIDATE = 6e-9
_PER_CELL = 2e-9
_PER_REFIT, _PER_JOB = 3e-4, 1e-3
_PAIRS_SCORED = 0.6  # of the candidates squared
# Intervals cost nothing without a split, and twice or more this with one.
_INTERVAL_GROWS_PER_FOLD, _INTERVAL_REFITS = 80, 40


def estimate_seconds(grower: Grower) -> float:
    settings, rows = grower.settings, grower.design.rows
    candidates = count_candidates(grower)
    scan = _PER_CANDIDATE * candidates + _PER_CELL * rows * (grower.design.moderators + 3)
    pair = _PAIRS_SCORED * candidates * scan * settings.lookahead
    depth = min(settings.max_depth, math.log2(rows + 1), candidates + 1)
    grow = pair + scan * (settings.max_splits if grower.limits.random else depth)
    refits = settings.resamples + min(settings.leave_out, grower.studies)
    grows = (settings.replicates + settings.adjust * _INTERVAL_GROWS_PER_FOLD) * int(settings.folds)
    in_python = _PER_JOB + _PER_REFIT * (refits + settings.adjust * _INTERVAL_REFITS)
    test = len(SCHEMES) * settings.permutations * (pair + SPLITS * scan)
    return in_python + (grows + refits) * grow + test


def count_candidates(grower: Grower) -> int:
    total = 0
    for moderator in grower.table.moderators:
        values = len(np.unique(moderator.values))
        subsets = moderator.kind == "nominal" and values <= MAX_SUBSET_LEVELS + 1
        total += (
            2 ** (values - 1) if subsets else values * (1 + int(np.isnan(moderator.values).any()))
        )
    return total
