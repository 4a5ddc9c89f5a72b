"""The robust variance of single contrasts, and its moments under the working model."""

from metagrove.jit import kernel
from metagrove.models.kernels.least_squares import Floats, Integers, dot


@kernel
def contrast_moments(
    basis: Floats,
    adjusted: Floats,
    stretched: Floats,
    scores: Floats,
    starts: Integers,
    axes: Floats,
    scratch: Floats,
    moments: Floats,
) -> None:
    """For each axis: the variance, its expectation, and half of its own variance.

    Each unit is paired with the running sum of the earlier ones, so the time is linear and no
    unit of high leverage has to be subtracted again.
    """
    p = basis.shape[1]
    fitted = scratch[p]
    for at in range(len(axes)):
        axis, variance, expected, spread = axes[at], 0.0, 0.0, 0.0
        for a in range(p):
            for b in range(p):
                scratch[a, b] = 0.0
        for unit in range(len(starts) - 1):
            own = 0.0
            for a in range(p):
                fitted[a] = 0.0
            for i in range(starts[unit], starts[unit + 1]):
                weight = dot(adjusted[i], axis)
                own += weight * dot(stretched[i], axis)
                for a in range(p):
                    fitted[a] += weight * basis[i, a]
            own -= dot(fitted, fitted)
            score = dot(scores[unit], axis)
            variance += score * score
            expected += own
            spread += own * own
            for a in range(p):
                earlier, entry = scratch[a, : a + 1], fitted[a]
                spread += 2 * entry * (2 * dot(earlier, fitted) - earlier[a] * entry)
                for b in range(a + 1):
                    earlier[b] += entry * fitted[b]
        moments[0, at], moments[1, at], moments[2, at] = variance, expected, spread
