"""The covariance of nested effects, which is never formed as a rows-by-rows matrix.

The sampling errors of a study correlate by `rho`. Rows that share a control group covary as their
design implies instead, and correlate with the study's other rows as their combined effect would.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from metagrove.models.rows import Rows, run_starts
from metagrove.table import Floats, Integers

_LEAST_OWN_SHARE = 1e-6  # of a row's variance, beside that of its control group

_Term = tuple[Any, float, Integers]  # its loading, its sign, and where its blocks start


@dataclass(frozen=True)
class Covariance:
    """diag(diagonal), plus sign * loading loading' within each block of each term.

    A term's blocks lie within those of the later terms. `sizes` has each block's number of rows
    at its first row, and 0 elsewhere.
    """

    diagonal: Floats
    loadings: Floats
    signs: Floats
    sizes: Integers

    @classmethod
    def of(cls, rows: Rows, rho: float) -> Self:
        """Of the sampling errors, with a term of ones for each level above the lowest."""
        terms: list[_Term] = []
        diagonal = rows.v
        if rows.repeated:
            diagonal, sd = (1 - rho) * rows.v, np.sqrt(rows.v)
            if rows.control is not None and rows.loading is not None:
                diagonal, sd, terms = _shared_controls(rows.v, rows.control, rows.loading, rho)
            terms.append((sqrt(rho) * sd, 1.0, rows.starts))
        for name in rows.components[1:]:
            terms.append((1.0, 1.0, rows.starts if name == "between" else rows.unit_starts))
        loadings = np.empty((len(terms), len(diagonal)))
        sizes = np.zeros(loadings.shape, np.int64)
        for at, (loading, _, starts) in enumerate(terms):
            loadings[at], sizes[at, starts[:-1]] = loading, starts[1:] - starts[:-1]
        return cls(diagonal, loadings, np.array([sign for _, sign, _ in terms]), sizes)

    def at(self, variances: Floats) -> Self:
        """Of the effects, given the variance of each of the rows' components."""
        loadings = self.loadings.copy()
        for at in range(1, len(variances)):
            loadings[at - len(variances)] *= sqrt(variances[at])
        return type(self)(self.diagonal + variances[0], loadings, self.signs, self.sizes)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Independent parts that have the same terms, one after another."""
        diagonal, loadings, sizes = (
            np.concatenate([getattr(part, name) for part in parts], axis=-1)
            for name in ("diagonal", "loadings", "sizes")
        )
        return cls(diagonal, loadings, parts[0].signs, sizes)

    def part(self, rows: slice) -> Self:
        loadings, sizes = self.loadings[:, rows], self.sizes[:, rows]
        return type(self)(self.diagonal[rows], loadings, self.signs, sizes)

    def dense(self, rows: Integers) -> Floats:
        """A matrix for each row of `rows`."""
        matrices = self.diagonal[rows][:, :, None] * np.eye(rows.shape[1])
        for loading, sign, sizes in zip(self.loadings, self.signs, self.sizes, strict=True):
            own, block = loading[rows], (sizes[rows] > 0).cumsum(axis=1)
            together = block[:, :, None] == block[:, None, :]
            matrices += together * (sign * own[:, :, None] * own[:, None, :])
        return matrices

    def times(self, columns: Floats) -> Floats:
        product = self.diagonal[:, None] * columns
        for loading, sign, sizes in zip(self.loadings, self.signs, self.sizes, strict=True):
            product += sign * loading[:, None] * _block_sums(loading[:, None] * columns, sizes)
        return product

    def solve(self, columns: Floats, shift: NDArray[Any] | float = 0.0) -> NDArray[Any]:
        """(V + shift I)^-1 columns, term by term. Complex shifts can be stacked in front."""
        count = len(self.signs)
        solved = np.hstack([self.loadings.T, columns]) / (self.diagonal[:, None] + shift)
        for at in range(count):
            sums = _block_sums(self.loadings[at, :, None] * solved[..., at:], self.sizes[at])
            gain = solved[..., at : at + 1] / (self.signs[at] + sums[..., :1])
            solved[..., at + 1 :] -= gain * sums[..., 1:]
        return solved[..., count:]


def _block_sums(columns: NDArray[Any], sizes: Integers) -> NDArray[Any]:
    """Each block's sum, in all its rows."""
    firsts = sizes.nonzero()[0]
    sums = np.add.reduceat(columns, firsts, axis=-2)
    return sums if len(firsts) == 1 else sums.repeat(sizes[firsts], axis=-2)


def _shared_controls(
    v: Floats, control: Integers, loading: Floats, rho: float
) -> tuple[Floats, Floats, list[_Term]]:
    """The diagonal, the SD of each row's combined effect, and the terms within control groups."""
    starts = run_starts(np.where(control < 0, -1 - np.arange(len(v)), control))
    sizes = np.diff(starts)

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values, starts[:-1]).repeat(sizes)

    shared = (sizes > 1).repeat(sizes)
    loading = loading * shared
    own = np.maximum(v - loading**2, _LEAST_OWN_SHARE * v)
    precision = total(1 / own) - total(loading / own) ** 2 / (1 + total(loading**2 / own))
    sd = 1 / np.sqrt(precision)
    # The second term takes back, within a group, what the study's term adds.
    terms = [(loading, 1.0, starts), (sqrt(rho) * sd * shared, -1.0, starts)]
    return np.where(shared, own, (1 - rho) * v), sd, terms
