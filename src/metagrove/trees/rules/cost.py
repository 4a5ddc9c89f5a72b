"""Roughly how long a rule tree will take, without growing it."""

from metagrove.trees.rules.growth import Growth
from metagrove.trees.rules.kernels.layout import BEAM
from metagrove.trees.rules.testing import SCHEMES

# Seconds on one core of about 3 GHz.
_PER_CANDIDATE, _PER_CELL, _PER_ROW = 4e-9, 0.25e-9, 30e-9
_PER_SETUP_CELL, _PER_SETUP_ROW, _PER_SETUP = 0.3e-9, 0.8e-6, 0.7e-3
_TESTED_STEPS, _SHIFTS = 1.6, 100  # between a tree with no split and one with two


def estimate_seconds(growth: Growth) -> float:
    settings, conditions, rows = growth.settings, growth.candidates.conditions, len(growth.table.y)
    moderators, count = len(conditions.bins), len(conditions.mask)
    cells = rows * (moderators**2 / 2 + BEAM * (count / 2 + 4) * (moderators > 2))
    draw = _PER_CANDIDATE * 2.5 * count**2 + _PER_CELL * cells
    draw += _PER_ROW * rows * (1 + len(growth.candidates.levels))
    setup = _PER_SETUP + rows * (_PER_SETUP_ROW + _PER_SETUP_CELL * 2 * count**2)
    steps = min(_TESTED_STEPS, (1 + settings.max_splits) / 2)
    refits = settings.resamples + min(settings.leave_out, len(growth.table.study_names))
    searches = steps * (len(SCHEMES) * settings.permutations * draw + (1 + refits) * (setup + draw))
    return searches + settings.adjust * _SHIFTS * (_PER_SETUP / 2 + 8 * draw)
