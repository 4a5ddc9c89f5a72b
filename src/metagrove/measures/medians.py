"""A mean and SD from a median with its quartiles, its range or both, as `conv.fivenum` gives them.

The mean is Luo et al.'s (2018). The SD is Wan et al.'s (2014), or from all five numbers Shi et
al.'s (2020). What a study does not report is None.
"""

import numpy as np

from metagrove.measures.formulas import Values


def mean_and_sd(
    low: Values, lower: Values, median: Values, upper: Values, high: Values, n: Values
) -> tuple[Values, Values]:
    from scipy.special import ndtri  # slow to import

    if low is not None:
        midrange, of_range = (low + high) / 2, (high - low) / (2 * ndtri((n - 0.375) / (n + 0.25)))
    if lower is not None:
        midhinge = (lower + upper) / 2
        of_quartiles = (upper - lower) / (2 * ndtri((0.75 * n - 0.125) / (n + 0.25)))
    if lower is None:
        return median + 4 / (4 + n**0.75) * (midrange - median), of_range
    if low is None:
        return median + (0.7 + 0.39 / n) * (midhinge - median), of_quartiles
    shift = 2.2 / (2.2 + n**0.75) * (midrange - median)
    shift += (0.7 - 0.72 / n**0.55) * (midhinge - median)
    weight = 1 / (1 + 0.07 * n**0.6)
    return median + shift, weight * of_range + (1 - weight) * of_quartiles


def is_skewed(
    low: Values, lower: Values, median: Values, upper: Values, high: Values, n: Values
) -> Values:
    """The tests of Shi et al. (2023), at the 5% level."""

    def lean(below: Values, above: Values) -> Values:
        return np.abs(below + above - 2 * median) / (above - below)

    if lower is None:
        return lean(low, high) > 1 / np.log(n + 9) + 2.5 / (n + 1)
    if low is None:
        return lean(lower, upper) > 2.65 / np.sqrt(n) - 6 / n**2
    of_range = 2.65 * np.log(0.6 * n) / np.sqrt(n) * lean(low, high)
    return np.fmax(of_range, lean(lower, upper)) > 3 / np.sqrt(n) - 40 / n**3
