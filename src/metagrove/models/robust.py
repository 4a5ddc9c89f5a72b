"""Cluster-robust (CR2) variances with small-sample degrees of freedom.

After Pustejovsky and Tipton (2018), with the fitted covariance V as the working model. All is
done in a `basis` of the design, one row an effect, for which basis' V^-1 basis is the identity.
The independent units are the clusters, or else the studies.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagrove.models.covariance import Covariance
from metagrove.models.kernels.least_squares import Floats, Integers
from metagrove.models.kernels.sandwich import contrast_moments

DENSE_ROWS = 60  # a larger unit is adjusted without its rows-by-rows matrices
_DENSE_ENTRIES, _CACHED_ENTRIES = 500_000, 20_000  # worked on at once
_NO_RESIDUAL = 1e-8  # what is left of a variance where a unit alone decides a coefficient
_QUADRATURE_STEP = 0.5  # the error falls as exp(-pi^2 / step)


def adjusted_weights(model: Covariance, basis: Floats, starts: Integers) -> tuple[Floats, Floats]:
    """A V^-1 basis, where each unit's A makes its squared residuals unbiased under V.

    Also the axes that a unit alone decides, in some of its rows of an array of zeros.
    """
    adjusted, decided = np.empty((2, *basis.shape))
    sizes = np.diff(starts)
    for size in set(sizes.tolist()):
        firsts = starts[:-1][sizes == size]
        if size > DENSE_ROWS:
            for unit in (slice(first, first + size) for first in firsts):
                adjusted[unit], decided[unit] = _adjust_large(model.part(unit), basis[unit])
            continue
        at_once = _DENSE_ENTRIES // size**2
        for begin in range(0, len(firsts), at_once):
            rows = firsts[begin : begin + at_once, None] + np.arange(size)
            adjusted[rows], decided[rows] = _adjust_small(model.dense(rows), basis[rows])
    return adjusted, decided


def _adjust_small(covariances: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """For a stack of units. A polar decomposition avoids the usual squaring of V."""
    root = np.linalg.cholesky(covariances)
    whiten = np.linalg.inv(root)
    white = whiten @ basis
    kept, axes = np.linalg.eigh(np.eye(root.shape[1]) - white @ _turn(white))
    spread = np.sqrt(np.where(kept > _NO_RESIDUAL, kept, 0.0))[:, None, :]
    left, _, right = np.linalg.svd(_turn(root) @ root @ (axes * spread))
    inflate = np.divide(axes, spread, out=np.zeros_like(axes), where=spread > 0)
    decided = _turn(axes * (spread == 0)) @ white
    return _turn(whiten) @ inflate @ _turn(left @ right) @ white, decided


def _turn(stack: NDArray[Any]) -> Floats:
    return stack.swapaxes(-1, -2)


def _adjust_large(model: Covariance, basis: Floats) -> tuple[Floats, Floats]:
    """For one unit, from A = 2/pi * integral of (V - basis basis' + t^2 V^-1)^-1 dt."""
    weights = model.solve(basis)
    leverage, axes = np.linalg.eigh(basis.T @ weights)
    present = leverage > 1e-12
    leverage, axes = leverage[present], axes[:, present]
    own = weights @ axes
    # Where the unit alone decides a coefficient it has no residual. Giving those directions
    # any variance leaves the others as a pseudo-inverse would.
    decided = leverage > 1 - _NO_RESIDUAL
    filler = model.solve(own[:, decided])
    filler /= np.sqrt((filler * model.solve(filler)).sum(axis=0))
    low_rank = np.hstack([basis @ axes, filler])
    signs = np.diag(np.repeat([1.0, -1.0], [len(leverage), decided.sum()]))
    lowest = model.diagonal.min() * np.sqrt(1 - leverage[~decided].max(initial=0)) * 1e-9
    highest = (model.diagonal.max() + (model.loadings**2).sum()) * 1e3
    nodes = np.exp(np.arange(np.log(lowest), np.log(highest), _QUADRATURE_STEP))[:, None, None]
    for t in np.array_split(nodes, min(len(nodes), 1 + len(nodes) * basis.size // _CACHED_ENTRIES)):
        solved = model.solve(low_rank, 1j * t).real.copy()  # that is, by V + t^2 V^-1
        correction = np.linalg.solve(signs - low_rank.T @ solved, _turn(solved) @ own)
        weights += (solved @ (correction @ axes.T * (2 / np.pi * _QUADRATURE_STEP * t))).sum(axis=0)
    return weights, np.eye(len(basis), decided.sum()) @ axes[:, decided].T


class Sandwich(NamedTuple):
    """An axis is a contrast of length 1, in the coordinates of the basis."""

    basis: Floats
    adjusted: Floats
    stretched: Floats  # V adjusted
    scores: Floats  # one row a unit; their cross-products are the robust covariance
    starts: Integers
    decided: Floats  # rows are the axes that one unit alone decides

    def moments(self, axes: Floats) -> Floats:
        """For each row of `axes`: the variance, its expectation, and half of its own variance."""
        p, moments = self.basis.shape[1], np.empty((3, len(axes)))
        contrast_moments(*self[:-1], np.ascontiguousarray(axes), np.empty((p + 1, p)), moments)
        return moments

    def expectation(self, axes: Floats) -> Floats:
        """Of the robust covariance of the columns of `axes`."""
        weights = self.adjusted @ axes
        fitted = self._by_unit(self.basis, weights).reshape(-1, axes.shape[1])
        return weights.T @ (self.stretched @ axes) - fitted.T @ fitted

    def total_variance(self, contrasts: Floats) -> float:
        """The summed variances of the entries of their robust covariance, as in the HTZ test."""
        weights = self.adjusted @ contrasts
        fitted = self._by_unit(self.basis, weights)
        own = self._by_unit(self.stretched @ contrasts, weights) - _turn(fitted) @ fitted
        return cross_terms(fitted) + _wishart_terms(own)

    def _by_unit(self, left: Floats, right: Floats) -> Floats:
        sums = np.empty((len(self.starts) - 1, left.shape[1], right.shape[1]))
        for index, column in enumerate(right.T):
            sums[:, :, index] = np.add.reduceat(left * column[:, None], self.starts[:-1])
        return sums


def _wishart_terms(blocks: Floats) -> float:
    return float(np.einsum("jst,jts->", blocks, blocks) + (np.einsum("jss->j", blocks) ** 2).sum())


def cross_terms(parts: Floats) -> float:
    """The sum of trace(B B) + trace(B)^2 over B = parts[i]' parts[j], i != j, in linear time."""
    count, p, q = parts.shape
    total = 0.0
    # Subtracting the i = j terms would cancel for the few parts of high leverage.
    norms = np.einsum("jpq,jpq->j", parts, parts)
    heavy = norms > 100 * (np.partition(norms, count - p - 1)[count - p - 1] if count > p else 0)
    if heavy.any():
        order = np.argsort(~heavy, kind="stable")
        parts = parts[order]
        for index in range(heavy.sum()):
            total += 2 * _wishart_terms(parts[index].T @ parts[index + 1 :])
        parts = parts[heavy.sum() :]
    flat = parts.reshape(len(parts), p * q)
    at_once = max(1, _DENSE_ENTRIES // (p * q * q))
    for begin in range(0, p, at_once):
        moments = (flat[:, begin * q : (begin + at_once) * q].T @ flat).reshape(-1, q, p, q)
        total += float((moments * (moments + moments.swapaxes(1, 3))).sum())
    return total - _wishart_terms(_turn(parts) @ parts)
