"""Residuals as they might have fallen, had the moderators nothing more to explain."""

import numpy as np

from metagrove.table import Floats, Integers
from metagrove.trees.inputs import Mask
from metagrove.trees.rules.kernels.layout import Bytes
from metagrove.trees.rules.working import Working
from metagrove.trees.shuffles import precision_strata, shuffled_within

_CLEARLY_UNEQUAL = 10.0  # twice the log likelihood ratio of two variances against one
_FEWEST = 6  # units on a side, for it to draw from itself


class Rearranger:
    """Draws have a row for each effect, and a column for each lane."""

    def __init__(self, working: Working, holds: Bytes) -> None:
        self.working = working
        self.residuals = working.residuals(working.y[:, None])[:, 0]
        self.of_unit = _means(self.residuals, working.e, working.unit)
        self.of_study = _means(self.residuals, working.d, working.study)
        self.stratum = precision_strata(working.unit_variance)
        self.place = self.stratum.argsort(kind="stable").argsort()
        self.side = _unequal_spread(working, self.of_unit**2 / working.unit_variance, holds)

    def flips(self, draws: int, random: np.random.Generator) -> Floats:
        """Each unit's residuals change sign at random."""
        signs = np.where(random.random((self.working.units, draws)) < 0.5, -1.0, 1.0)
        return self.residuals[:, None] * signs[self.working.unit]

    def swaps(self, draws: int, random: np.random.Generator) -> Floats:
        """Units of like precision swap their standardised means. Within a unit its studies swap
        their standardised deviations, and within a study its rows do."""
        working = self.working
        y = self._unit_means(draws, random)[working.unit]
        if working.units < working.studies:
            unit = working.unit[working.starts]
            deviations = self.of_study - self.of_unit[unit]
            others = shuffled_within(unit, draws, random)
            y += _moved(deviations, working.study_weight, others)[working.study]
        if working.studies < working.rows:
            deviations = self.residuals - self.of_study[working.study]
            y += _moved(deviations, working.d, shuffled_within(working.study, draws, random))
        return y

    def _unit_means(self, draws: int, random: np.random.Generator) -> Floats:
        variance = self.working.unit_variance
        if self.side is None:
            others = shuffled_within(self.stratum, draws, random)[:, self.place]
            return _moved(self.of_unit, 1 / variance, others)
        # Swaps across the two sides would mix their spreads, and swaps within them would keep
        # their means. So each side is centred, and draws from itself with replacement.
        means = np.empty((len(variance), draws))
        for side in (self.side, ~self.side):
            weight, own = 1 / variance[side], self.of_unit[side]
            others = random.integers(len(own), size=(draws, len(own)))
            means[side] = _moved(own - np.average(own, weights=weight), weight, others)
        return means


def _unequal_spread(working: Working, squares: Floats, holds: Bytes) -> Mask | None:
    """One side of the condition whose sides differ most in spread, if they clearly do."""
    share = np.add.reduceat(holds[:, ::2], working.unit_starts, dtype=np.int32)
    sides = 2 * share > np.bincount(working.unit)[:, None]
    counts = np.array([sides.sum(axis=0), (~sides).sum(axis=0)])
    usable = counts.min(axis=0, initial=len(squares)) >= _FEWEST
    if not (usable.any() and squares.any()):
        return None
    sides, counts, squares = sides[:, usable], counts[:, usable], squares / squares.mean() + 1e-9
    variances = np.array([np.einsum("u,uc->c", squares, side) for side in (sides, ~sides)]) / counts
    likelihood_ratio = -(counts * np.log(variances)).sum(axis=0)
    best = likelihood_ratio.round(6).argmax()
    return sides[:, best] if likelihood_ratio[best] > _CLEARLY_UNEQUAL else None


def _means(values: Floats, weights: Floats, group: Integers) -> Floats:
    return np.bincount(group, weights * values) / np.bincount(group, weights)


def _moved(values: Floats, weight: Floats, others: Integers) -> Floats:
    """Standardised, and scaled back by what receives them."""
    root = np.sqrt(weight)
    return (values * root)[others.T] / root[:, None]
