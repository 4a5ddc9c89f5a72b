"""The likelihood of Vevea and Hedges' selection model with one step, and its maximum.

Its parameters are the mean, tau2 and the log of the odds on which an effect that is not
significantly positive is published, relative to one that is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from metagrove.table import Floats

_MOST_STEPS = 100


class Point(NamedTuple):
    parameters: Floats
    value: float
    scores: Floats  # parameters by rows
    hessian: Floats


@dataclass(frozen=True)
class StepLikelihood:
    """`cut` is the effect above which a row is significant."""

    y: Floats
    v: Floats
    cut: Floats

    def at(self, parameters: Floats) -> Point:
        mean, tau2, log_ratio = parameters
        ratio, weight = np.exp(log_ratio), 1 / (self.v + tau2)
        root, pull, missed = np.sqrt(weight), weight * (self.y - mean), self.y <= self.cut
        z = (mean - self.cut) * root
        below = ratio * special.ndtr(-z)
        published = special.ndtr(z) + below
        density = np.exp(-z * z / 2) * root / (np.sqrt(2 * np.pi) * published)
        # Derivatives of `published` over its value. One by tau2 is half of two by the mean.
        by_tau2, square = -z * root / 2, z * z
        first = np.array(
            [(1 - ratio) * density, (1 - ratio) * density * by_tau2, below / published]
        )
        spread = pull * pull - weight
        scores = np.array([pull, spread / 2, missed]) - first
        mean_mean = -weight.sum() - 2 * first[1].sum()
        mean_tau2 = -weight @ (pull + first[0] * (square - 1) / 2)
        tau2_tau2 = -weight @ (spread + weight / 2 + first[1] * (square - 3) / 2)
        mean_ratio, tau2_ratio = ratio * density.sum(), ratio * density @ by_tau2
        hessian = first @ first.T + [
            [mean_mean, mean_tau2, mean_ratio],
            [mean_tau2, tau2_tau2, tau2_ratio],
            [mean_ratio, tau2_ratio, -first[2].sum()],
        ]
        value = np.log(root / published).sum() - pull @ (self.y - mean) / 2
        return Point(parameters, value + log_ratio * missed.sum(), scores, hessian)

    def climb(self, start: Floats) -> Point | None:
        """Newton's method, kept uphill and to tau2 >= 0. None if there is no peak that way."""
        point = self.at(start)
        for _ in range(_MOST_STEPS):
            gradient, tau2 = point.scores.sum(axis=1), point.parameters[1]
            step = _uphill(point.hessian, gradient, np.ones(3, bool))
            if tau2 == 0 and step[1] <= 0:
                step = _uphill(point.hessian, gradient, np.array([True, False, True]))
            if gradient @ step < 1e-13:
                return point
            step /= max(1, abs(step[2]) / 2)
            if tau2 + step[1] < 0:
                step *= tau2 / -step[1]
                step[1] = -tau2
            for _ in range(40):
                trial = self.at(point.parameters + step)
                if trial.value > point.value - 1e-12 * (1 + abs(point.value)):
                    break
                step /= 2
            else:
                return None
            point = trial
        return None


def _uphill(hessian: Floats, gradient: Floats, free: NDArray[np.bool_]) -> Floats:
    """Newton's step with every curvature taken as downward."""
    scale = free / np.sqrt(np.abs(hessian.diagonal()) + 1e-300)
    sizes, axes = np.linalg.eigh(hessian * scale * scale[:, None])
    return scale * (axes @ (gradient * scale @ axes / np.maximum(np.abs(sizes), 1e-8)))
