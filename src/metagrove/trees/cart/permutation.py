"""One p-value for "do these moderators explain anything?".

Two null distributions guard each other. Shuffling suits skewed effects but not subgroups that
differ in spread, and flipping signs suits the reverse, so the larger p is reported.
"""

from collections.abc import Sequence

import numpy as np

from metagrove.means import dersimonian_laird, weighted_means
from metagrove.parallel import ONE_AT_A_TIME
from metagrove.streams import stream
from metagrove.table import Floats, Integers
from metagrove.trees.cart.grower import Grower
from metagrove.trees.cart.kernels.layout import TIE
from metagrove.trees.shuffles import STRATUM, precision_strata, shuffled_within
from metagrove.trees.support import most_exceptions, significant

SCHEMES = ("flips", "shuffles")
BLOCK = 50  # draws from one random stream
SPLITS = 3
_SAME_VARIANCE = 1.1  # as a ratio


class PermutationTest:
    def __init__(self, grower: Grower) -> None:
        self.grower = grower
        self.blocks = -(-grower.settings.permutations // BLOCK)
        self.limits = grower.limits._replace(
            max_splits=min(SPLITS, grower.limits.max_splits), best_first=True
        )
        y, v, study = grower.table.y, grower.table.v, grower.table.study
        together = np.zeros(len(y), np.int64)
        weights = grower.weights(dersimonian_laird(y, v, together))
        self.residuals = y - weighted_means(y, weights, together)[0]
        if grower.design.dependent:
            # Weighted, so that an imprecise outlier does not displace its study's other rows.
            rho, share = grower.settings.rho, weights / np.bincount(study, weights)[study]
            self.study_means = weighted_means(self.residuals, weights, study)
            variance = (1 - rho) * np.bincount(study, share**2 * v).astype(np.float64)
            variance += rho * np.bincount(study, share * np.sqrt(v)) ** 2
            tau2 = dersimonian_laird(self.study_means, variance, together[: len(variance)])
            self.study_sd = np.sqrt(variance + tau2)
            # Large effects often have large variances, as SMDs do. Swapping only among studies of
            # like precision keeps that link, as moving y and v together does for single rows.
            self.rank = variance.argsort(kind="stable").argsort()
            self.stratum = _strata(variance, self.rank)

    def observed(self) -> Floats:
        return self._q_between(self.grower.table.y, self.grower.table.v)[0]

    def null_block(self, scheme: str, block: int) -> Floats:
        """Q_B after each of the first splits, for one block of draws."""
        return self._q_between(*self._draw(scheme, block))

    def null_blocks(self, blocks: Sequence[tuple[str, int]]) -> list[Floats]:
        """Several blocks in one call, which threads share better."""
        with ONE_AT_A_TIME:
            drawn = [np.broadcast_arrays(*self._draw(*block)) for block in blocks]
            y, v = map(np.concatenate, zip(*drawn, strict=True))
        return np.split(
            self._q_between(y, v), np.cumsum([len(y) for y, _ in drawn[:-1]], dtype=int)
        )

    def _draw(self, scheme: str, block: int) -> tuple[Floats, Floats]:
        draws = min(BLOCK, self.grower.settings.permutations - BLOCK * block)
        random = stream(self.grower.seed, scheme, block)
        v, study, studies = self.grower.table.v, self.grower.table.study, self.grower.studies
        if scheme == "flips":
            signs = np.where(random.random((draws, studies)) < 0.5, -1.0, 1.0)
            return self.residuals * signs[:, study], v
        if not self.grower.design.dependent:
            others = random.permuted(np.tile(np.arange(studies), (draws, 1)), axis=1)
            return self.residuals[others], v[others]
        # Studies differ in size, so they swap standardised means, and rows move within studies.
        others = shuffled_within(self.stratum, draws, random)[:, self.rank]
        means = (self.study_means / self.study_sd)[others] * self.study_sd
        rows = shuffled_within(study, draws, random)
        within = self.residuals - self.study_means[study]
        return within[rows] + means[:, study], v[rows]

    def passes(self) -> bool:
        """Whether p is at most alpha, giving up as soon as it cannot be."""
        settings, observed = self.grower.settings, self.observed()
        allowed = most_exceptions(settings.permutations, settings.alpha)
        for scheme in SCHEMES:
            null = np.empty((0, len(observed)))
            for block in range(self.blocks):
                null = np.vstack([null, self.null_block(scheme, block)])
                # Draws that beat the data at its best size are at least as extreme.
                if (null >= observed).sum(axis=0).min() > allowed:
                    return False
            if not significant(p_value(observed, null), settings.alpha):
                return False
        return True

    def _q_between(self, y: Floats, v: Floats) -> Floats:
        forest = self.grower.grow(y, v, limits=self.limits)
        steps = np.arange(self.limits.max_splits)
        score = np.where(steps < forest.splits[:, None], forest.score, 0.0)
        # A tree that stops early carries its last value forward.
        return np.maximum.accumulate(score, axis=1) if self.limits.random else score.cumsum(axis=1)


def _strata(variance: Floats, rank: Integers) -> Integers:
    """Of equal sizes, unless a quarter of the studies have much the same variance."""
    ordered, count = np.sort(variance), len(variance)
    run = max(STRATUM, count // 4)
    if (ordered[run:] < _SAME_VARIANCE * ordered[:-run]).any():
        return precision_strata(variance)
    return rank * max(1, count // STRATUM) // count


def p_value(observed: Floats, null: Floats) -> float:
    """Rank all sets at each size, and compare them by their best rank."""
    q = np.vstack([observed, null]).T
    lowered = q - TIE * (1 + q)
    rank = int((q < lowered[:, :1]).sum(axis=1).max())  # the data's best: the sets that they beat
    if rank == 0:
        return 1.0
    return float((lowered > np.sort(q)[:, rank - 1 : rank]).any(axis=0).mean())
