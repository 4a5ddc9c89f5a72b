"""How many times over dependent rows would be counted, if they were taken as independent."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagrove.models.rows import Rows
from metagrove.table import EffectTable, Floats, Integers


class Overlap(NamedTuple):
    """For each row of a fit."""

    sharers: Floats  # the rows with its control group
    correlation: Floats  # of their errors
    samples: Floats  # in its study; the rows of one control group are one
    unit: Floats  # the rows in its cluster, or else its study

    def of_outcomes(self, rho: float) -> Floats:
        return 1 + (self.samples - 1) * rho

    def design_effects(self, rho: float, shared: float) -> Floats:
        """`shared` is the true effect's part of a row's variance, taken as common to its unit."""
        of_control = 1 + (self.sharers - 1) * self.correlation
        return (1 - shared) * of_control * self.of_outcomes(rho) + shared * self.unit


class Overlaps:
    """Rows without events count too. Otherwise an arm would weigh more whenever its control had
    no events, since its sister arms then drop out."""

    def __init__(self, table: EffectTable, weightless: NDArray[np.bool_]) -> None:
        assert table.counts is not None
        own, ones = np.arange(len(table.y)), np.ones(len(table.y))
        shared = -np.ones_like(own) if table.control is None else table.control
        self._control = np.where(shared < 0, own, len(own) + shared)
        self._part = 1 / np.bincount(self._control)[self._control]
        n1, n2 = table.counts.total1, table.counts.total2
        self._correlation = np.nan_to_num(n1 / (n1 + n2), nan=0.5)
        self._study = table.study
        self._cluster = table.study if table.cluster is None else table.cluster
        self._hidden_sharers, self._hidden_samples, *self._hidden_rows = (
            _totals(ids, weightless * each)
            for ids, each in [
                (self._control, ones),
                (self._study, self._part),
                (self._study, ones),
                (self._cluster, ones),
            ]
        )

    def of(self, rows: Rows) -> Overlap:
        at, ones = rows.index, np.ones(len(rows.index))
        units = self._cluster if rows.clustered else self._study
        return Overlap(
            _totals(self._control[at], ones) + self._hidden_sharers[at],
            self._correlation[at],
            np.maximum(_totals(self._study[at], self._part[at]) + self._hidden_samples[at], 1),
            _totals(units[at], ones) + self._hidden_rows[rows.clustered][at],
        )


def _totals(ids: Integers, values: Floats) -> Floats:
    group = np.unique(ids, return_inverse=True)[1]
    return np.asarray(np.bincount(group, values)[group], float)
