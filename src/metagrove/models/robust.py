"""Cluster-robust (CR2) variances with small-sample degrees of freedom.

After Pustejovsky and Tipton (2018), with the fitted covariance V as the working model. All is
done in a `basis` of the design, one row an effect, for which basis' V^-1 basis is the identity.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metagrove.models.kernels.least_squares import Floats, Integers

DENSE_ROWS = 60  # a larger study is adjusted without its rows-by-rows matrices
_DENSE_ENTRIES, _CACHED_ENTRIES = 500_000, 20_000  # worked on at once
_NO_RESIDUAL = 1e-12
_QUADRATURE_STEP = 0.5  # the error falls as exp(-pi^2 / step)


@dataclass(frozen=True)
class Covariance:
    """Within each study, V = diag(diagonal) + loadings loadings'."""

    diagonal: Floats
    loadings: Floats
    starts: Integers

    def times(self, columns: Floats) -> Floats:
        product = self.diagonal[:, None] * columns
        for loading in self.loadings.T[:, :, None]:
            sums = np.add.reduceat(loading * columns, self.starts[:-1])
            product += loading * np.repeat(sums, np.diff(self.starts), axis=0)
        return product


def covariance(
    v: Floats, starts: Integers, rho: float, between: float | Floats, within: float | Floats
) -> Covariance:
    loadings = np.empty((len(v), 2))
    loadings[:, 0], loadings[:, 1] = rho * v, between
    return Covariance((1 - rho) * v + within, np.sqrt(loadings), starts)


def adjusted_weights(model: Covariance, basis: Floats) -> Floats:
    """A V^-1 basis, where each study's A makes its squared residuals unbiased under V."""
    adjusted = np.empty_like(basis)
    sizes = np.diff(model.starts)
    for size in np.unique(sizes).tolist():
        firsts = model.starts[:-1][sizes == size]
        at_once = 1 if size > DENSE_ROWS else _DENSE_ENTRIES // size**2
        for begin in range(0, len(firsts), at_once):
            rows = firsts[begin : begin + at_once, None] + np.arange(size)
            rows, adjust = (rows[0], _adjust_large) if size > DENSE_ROWS else (rows, _adjust_small)
            adjusted[rows] = adjust(model.diagonal[rows], model.loadings[rows], basis[rows])
    return adjusted


def _adjust_small(diagonal: Floats, loadings: Floats, basis: Floats) -> Floats:
    """For a stack of studies. A polar decomposition avoids the usual squaring of V."""
    identity = np.eye(diagonal.shape[1])
    root = np.linalg.cholesky(diagonal[:, :, None] * identity + loadings @ _turn(loadings))
    whiten = np.linalg.inv(root)
    white = whiten @ basis
    kept, axes = np.linalg.eigh(identity - white @ _turn(white))
    spread = np.sqrt(np.where(kept > _NO_RESIDUAL, kept, 0.0))[:, None, :]
    left, _, right = np.linalg.svd(_turn(root) @ root @ (axes * spread))
    inflate = np.divide(axes, spread, out=np.zeros_like(axes), where=spread > 0)
    return _turn(whiten) @ inflate @ _turn(left @ right) @ white


def _turn(stack: NDArray[Any]) -> Floats:
    return stack.swapaxes(-1, -2)


def _adjust_large(diagonal: Floats, loadings: Floats, basis: Floats) -> Floats:
    """For one study, from A = 2/pi * integral of (V - basis basis' + t^2 V^-1)^-1 dt."""

    def solve(columns: Floats, t: Floats | float = 0.0) -> Floats:
        # (V + t^2 V^-1)^-1 is the real part of (V + it)^-1, which is diagonal plus rank two.
        inverse = 1 / (diagonal[:, None] + 1j * t)
        scaled = inverse * loadings
        real, imaginary = scaled.real.copy(), scaled.imag.copy()
        core = np.eye(2) + loadings.T @ scaled
        overlap = np.linalg.solve(core, _turn(real) @ columns + 1j * (_turn(imaginary) @ columns))
        solved = inverse.real * columns
        solved -= real @ overlap.real
        solved += imaginary @ overlap.imag
        return solved

    weights = solve(basis)
    leverage, axes = np.linalg.eigh(basis.T @ weights)
    present = leverage > _NO_RESIDUAL
    leverage, axes = leverage[present], axes[:, present]
    own = weights @ axes
    # Where the study alone decides a coefficient it has no residual. Giving those directions
    # any variance leaves the others as a pseudo-inverse would.
    decided = leverage > 1 - 1e-8
    filler = solve(own[:, decided])
    filler /= np.sqrt((filler * solve(filler)).sum(axis=0))
    low_rank = np.hstack([basis @ axes, filler])
    signs = np.diag(np.repeat([1.0, -1.0], [len(leverage), decided.sum()]))
    lowest = diagonal.min() * np.sqrt(1 - leverage[~decided].max(initial=0)) * 1e-9
    highest = (diagonal.max() + (loadings**2).sum()) * 1e3
    nodes = np.exp(np.arange(np.log(lowest), np.log(highest), _QUADRATURE_STEP))[:, None, None]
    for t in np.array_split(nodes, min(len(nodes), 1 + len(nodes) * basis.size // _CACHED_ENTRIES)):
        solved = solve(low_rank, t)
        correction = np.linalg.solve(signs - low_rank.T @ solved, _turn(solved) @ own)
        weights += (solved @ (correction @ axes.T * (2 / np.pi * _QUADRATURE_STEP * t))).sum(axis=0)
    return weights


@dataclass(frozen=True)
class Sandwich:
    """Contrasts are columns of coordinates in the basis."""

    basis: Floats
    adjusted: Floats
    stretched: Floats  # V adjusted
    starts: Integers

    def scores(self, residuals: Floats) -> Floats:
        """One row a study. Their cross-products are the robust covariance."""
        return np.add.reduceat(self.adjusted * residuals[:, None], self.starts[:-1])

    def degrees_of_freedom(self, contrasts: Floats) -> float:
        """Satterthwaite's for one contrast; for several, those of the Wishart in the HTZ test."""
        q = contrasts.shape[1]
        weights, stretched = self.adjusted @ contrasts, self.stretched @ contrasts
        fitted = self._by_study(self.basis, weights).reshape(-1, q)
        sizes, axes = np.linalg.eigh(weights.T @ stretched - fitted.T @ fitted)
        if not sizes[0] > 1e-10 * (contrasts**2).sum():
            return np.nan
        standardise = axes / np.sqrt(sizes)
        fitted = (fitted @ standardise).reshape(len(self.starts) - 1, -1, q)
        variance = cross_terms(fitted)
        own = self._by_study(stretched @ standardise, weights @ standardise)
        own -= _turn(fitted) @ fitted
        return q * (q + 1) / (variance + _wishart_terms(own))

    def _by_study(self, left: Floats, right: Floats) -> Floats:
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
