"""Random orders for the tests of both searches, with one row for each draw."""

import numpy as np

from metagrove.table import Floats, Integers

_STRATUM = 10  # the fewest studies that swap their means among each other


def shuffled_within(group: Integers, draws: int, random: np.random.Generator) -> Integers:
    """Positions in order of their group, and at random within it."""
    return np.argsort(group + 0.5 * random.random((draws, len(group))), axis=1)


def swapped(variance: Floats, draws: int, random: np.random.Generator) -> Integers:
    """For each study another of like precision.

    Large effects often have large variances, as SMDs do. Swapping only within strata keeps that
    link, as moving y and v together does for single rows.
    """
    rank, count = variance.argsort(kind="stable").argsort(), len(variance)
    return shuffled_within(rank * max(1, count // _STRATUM) // count, draws, random)[:, rank]
