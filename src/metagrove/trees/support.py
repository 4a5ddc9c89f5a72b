"""What makes a tree supported. Each search brings its own splits and its own test."""

import math
from typing import NamedTuple, Self

from metagrove.trees.shape import Shape

_ROUNDING = 1e-9  # so that a p of 1/60 meets an alpha of 0.05 / 3


def significant(p: float, alpha: float) -> bool:
    return p <= alpha * (1 + _ROUNDING)


def most_exceptions(draws: int, alpha: float) -> int:
    """How many of a test's draws may reach its statistic, for p to be significant."""
    return math.floor(alpha * (1 + _ROUNDING) * (1 + draws)) - 1


class Verdict(NamedTuple):
    """An unsupported tree counts as the root."""

    supported: bool | None  # None: it has a split, and its test was skipped
    leaves: int = 1
    moderators: tuple[str, ...] = ()

    @classmethod
    def of(cls, shape: Shape, passes: bool | None) -> Self:
        if shape.leaves == 1 or passes is False:
            return cls(False)
        return cls(passes, shape.leaves, shape.moderators)
