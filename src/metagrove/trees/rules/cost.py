"""Roughly how long a rule tree will take, without growing it."""

from metagrove.trees.rules.growth import Growth
from metagrove.trees.rules.testing import SCHEMES

# Seconds on one core of about 3 GHz.
_PER_CANDIDATE, _PER_CELL, _PER_ROW = 10e-9, 8e-9, 30e-9
_PER_SETUP_CANDIDATE, _PER_SETUP_CELL, _PER_SETUP_ROW, _PER_SETUP = 80e-9, 0.8e-9, 0.3e-6, 0.6e-3
_TESTED_STEPS, _SHIFTS = 1.6, 100  # between a tree with no split and one with two


def estimate_seconds(growth: Growth) -> float:
    settings, conditions, rows = growth.settings, growth.candidates.conditions, len(growth.table.y)
    moderators, count = len(conditions.bins), len(conditions.mask)
    sorts = len(growth.candidates.levels) + 2 * growth.table.dependent
    draw = _PER_CANDIDATE * count**2 + rows * (_PER_CELL * moderators + _PER_ROW * sorts)
    # A moderator that varies within units takes passes over the rows for each of its conditions.
    passes = moderators + 2 * int((~conditions.by_unit[conditions.owner]).sum())
    setup = _PER_SETUP + _PER_SETUP_CANDIDATE * count**2
    setup += rows * (_PER_SETUP_ROW + _PER_SETUP_CELL * count * passes)
    steps = min(_TESTED_STEPS, (1 + settings.max_splits) / 2)
    refits = settings.resamples + min(settings.leave_out, len(growth.table.study_names))
    searches = steps * (len(SCHEMES) * settings.permutations * draw + (1 + refits) * (setup + draw))
    return searches + settings.adjust * _SHIFTS * (_PER_SETUP / 2 + 8 * draw)
