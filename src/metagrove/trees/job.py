"""The whole procedure for one tree, in batches that any number of jobs can share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metagrove.trees.inputs import Inputs
from metagrove.trees.result import Tree
from metagrove.trees.stability import PARTS, Refits, Stability
from metagrove.trees.support import Verdict

Part = dict[str, NDArray[Any]]


class Job(ABC):
    """`search`, then `follow_up`, then `finish`. Batch b of n does items b, b + n, b + 2n..."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.settings = inputs, inputs.settings

    @abstractmethod
    def search(self, batch: int = 0, batches: int = 1, threads: int | None = None) -> Part:
        """This batch's share of what decides the tree."""

    @abstractmethod
    def follow_up(
        self, searches: Sequence[Part], batch: int = 0, batches: int = 1, threads: int | None = None
    ) -> Part:
        """This batch's share of what needs the tree: intervals and stability."""

    @abstractmethod
    def finish(self, searches: Sequence[Part], follow_ups: Sequence[Part]) -> Tree: ...

    @abstractmethod
    def verdict(self) -> Verdict:
        """What `finish` would say of support, found on one thread with no needless work."""

    @abstractmethod
    def seconds(self) -> float:
        """Roughly what the whole job takes on one thread."""

    def run(self, threads: int | None = None) -> Tree:
        searches = [self.search(threads=threads)]
        return self.finish(searches, [self.follow_up(searches, threads=threads)])

    @property
    def refits(self) -> bool:
        return bool(self.settings.resamples or self.settings.leave_out)


def gather(parts: Sequence[Part], name: str) -> NDArray[Any]:
    """All batches' items under this name, back in their own order."""
    shares = {int(part["batch"]): part[name] for part in parts}
    items = np.empty((sum(map(len, shares.values())), *shares[0].shape[1:]), shares[0].dtype)
    for batch in range(len(shares)):
        items[batch :: len(shares)] = shares[batch]
    return items


def gathered_stability(refits: Refits, follow_ups: Sequence[Part]) -> Stability:
    return refits.summarise({name: gather(follow_ups, name) for name in PARTS})
