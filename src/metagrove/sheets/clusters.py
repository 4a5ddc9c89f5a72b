"""Columns that group studies which were coded alike, as those of one lab or species are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from metagrove.table import Integers

_FEWEST_CLUSTERS = 4
_FEWEST_MODERATORS = 2
_CHANCE = 0.001  # that a moderator is constant within every cluster by luck


@dataclass(frozen=True)
class LikelyCluster:
    column: str
    clusters: int
    constant: list[str]

    def words(self) -> str:
        listed = ", ".join(f"'{name}'" for name in self.constant[:5])
        return f"{listed} never vary within the {self.clusters} levels of '{self.column}'"


def likely_cluster(
    study: Integers, columns: Iterable[tuple[str, Integers]], moderators: Mapping[str, Integers]
) -> LikelyCluster | None:
    """All are codes, with -1 for missing. The column that holds the most moderators constant."""
    if len(moderators) < _FEWEST_MODERATORS:
        return None
    _, first, study = np.unique(study, return_index=True, return_inverse=True)
    of_studies = {
        name: codes[first]
        for name, codes in moderators.items()
        if (codes[first][study] == codes).all()
    }
    found = []
    for name, codes in columns if len(of_studies) >= _FEWEST_MODERATORS else ():
        if (codes[first][study] != codes).any() or (codes[first] < 0).mean() > 0.2:
            continue
        own = codes[first]
        clusters = len(np.unique(own[own >= 0]))
        if _FEWEST_CLUSTERS <= clusters <= 0.75 * (own >= 0).sum():
            constant = [
                other
                for other, values in of_studies.items()
                if other != name and _is_constant_within(own, values)
            ]
            if len(constant) >= _FEWEST_MODERATORS:
                found.append(LikelyCluster(name, clusters, constant))
    return max(found, key=lambda one: (len(one.constant), -one.clusters), default=None)


def _is_constant_within(cluster: Integers, values: Integers) -> bool:
    """And not merely because nearly all the values are the same."""
    known = (cluster >= 0) & (values >= 0)
    cluster, values = pd.factorize(cluster[known])[0], pd.factorize(values[known])[0]
    first = np.unique(cluster, return_index=True)[1]
    if not known.any() or (values[first][cluster] != values).any():
        return False
    shares = np.bincount(values) / len(values)
    sizes, counts = np.unique(np.bincount(cluster), return_counts=True)
    chances = [(shares**size).sum() ** count for size, count in zip(sizes, counts, strict=True)]
    return bool(np.prod(chances) < _CHANCE)
