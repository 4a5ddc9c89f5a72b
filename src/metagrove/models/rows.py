"""The effects that a model is fitted to, and how they are nested."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from metagrove.measures import GENERIC, MEASURES, Measure
from metagrove.table import EffectTable, Floats, Integers


@dataclass(frozen=True)
class Rows:
    """The rows of a cluster stand together, as do those of a study and of a shared control group.

    `index` holds their positions in the caller's table.
    """

    y: Floats
    v: Floats
    study: Integers
    index: Integers
    cluster: Integers | None = None
    control: Integers | None = None  # -1: not shared
    loading: Floats | None = None

    def where(self, chosen: NDArray[np.bool_] | slice) -> Self:
        optional = _taken(chosen, self.cluster, self.control, self.loading)
        return type(self)(
            self.y[chosen], self.v[chosen], self.study[chosen], self.index[chosen], *optional
        )

    @cached_property
    def starts(self) -> Integers:
        """Where each study begins, and the last one ends."""
        return run_starts(self.study)

    @cached_property
    def unit_starts(self) -> Integers:
        """Likewise of what is taken as independent: the clusters, or else the studies."""
        clusters = self.starts if self.cluster is None else run_starts(self.cluster)
        return clusters if len(clusters) > 2 else self.starts

    @cached_property
    def studies(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def units(self) -> int:
        return len(self.unit_starts) - 1

    @property
    def clusters(self) -> int | None:
        return None if self.cluster is None else len(run_starts(self.cluster)) - 1

    @property
    def repeated(self) -> bool:
        """Some study has several rows."""
        return self.studies < len(self.y)

    @property
    def clustered(self) -> bool:
        """There are several clusters, and some cluster has several studies."""
        return self.units < self.studies

    @property
    def dependent(self) -> bool:
        return self.units < len(self.y)

    @cached_property
    def components(self) -> tuple[str, ...]:
        """The variances of true effects that these rows can tell apart, from the lowest level."""
        levels = {
            "within": self.repeated,
            "between": self.studies > 1 or not self.repeated,
            "cluster": self.clustered,
        }
        return tuple(name for name, present in levels.items() if present)


def measure_of(table: EffectTable) -> Measure:
    return MEASURES[table.measure or GENERIC]


def run_starts(ids: Integers) -> Integers:
    """Where each run of equal ids begins, and the last one ends."""
    edges = np.ones(len(ids) + 1, np.bool_)
    np.not_equal(ids[1:], ids[:-1], out=edges[1:-1])
    return edges.nonzero()[0]


def canonical_rows(table: EffectTable) -> Rows:
    """In an order that sorting the sheet cannot change."""
    order = table.canonical_order()
    if table.control is not None:
        control = table.control[order]
        _, first, group = np.unique(control, return_index=True, return_inverse=True)
        place = np.where(control < 0, np.arange(len(order)), first[group])
        order = order[np.argsort(place, kind="stable")]
    optional = _taken(order, table.cluster, table.control, table.loading)
    return Rows(table.y[order], table.v[order], table.study[order], order, *optional)


def _taken(rows: Any, *columns: NDArray[Any] | None) -> list[NDArray[Any] | None]:
    return [column if column is None else column[rows] for column in columns]
