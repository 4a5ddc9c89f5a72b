"""Random orders for the tests of both searches, with one row for each draw."""

import numpy as np

from metagrove.table import Integers

STRATUM = 10  # the fewest studies that swap their means among each other


def shuffled_within(group: Integers, draws: int, random: np.random.Generator) -> Integers:
    """Positions in order of their group, and at random within it."""
    return np.argsort(group + 0.5 * random.random((draws, len(group))), axis=1)
