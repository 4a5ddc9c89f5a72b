"""Least squares by modified Gram-Schmidt, which stays accurate under very unequal weights.

Columns of the design are the rows of an array, and the effects come last.
"""

import numpy as np
from numpy.typing import NDArray

from metagrove.jit import helper, kernel

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# A column that keeps less of its length than this is a combination of the earlier ones.
_COLLINEAR = 1e-11


@helper
def dot(left: Floats, right: Floats) -> float:
    # Four sums in a fixed order: nearly as fast as fastmath, and the same on every CPU.
    a = b = c = d = 0.0
    for quad in range(len(left) >> 2):
        i = 4 * quad
        a += left[i] * right[i]
        b += left[i + 1] * right[i + 1]
        c += left[i + 2] * right[i + 2]
        d += left[i + 3] * right[i + 3]
    for i in range(len(left) & ~3, len(left)):
        a += left[i] * right[i]
    return (a + b) + (c + d)


@helper
def orthogonalise(columns: Floats, k: int, factor: Floats) -> int:
    """Turn the first `k` entries of `columns` into an orthonormal basis and the residuals.

    `factor` receives the triangular factor, with the residuals' length in its last corner.
    A collinear column becomes 0, as does its diagonal entry. Returns the rank.
    """
    p = len(factor) - 1
    rank = 0
    for j in range(p):
        pivot = columns[j, :k]
        squares = dot(pivot, pivot)
        original = squares
        for earlier in range(j):
            original += factor[earlier, j] * factor[earlier, j]
        length = scale = 0.0
        if squares > _COLLINEAR * _COLLINEAR * original:
            length = np.sqrt(squares)
            scale = 1 / length
            rank += 1
        factor[j, j] = length
        for i in range(k):
            pivot[i] *= scale
        for later in range(j + 1, p + 1):
            column = columns[later, :k]
            overlap = dot(pivot, column)
            factor[j, later] = overlap
            for i in range(k):
                column[i] -= overlap * pivot[i]
    factor[p, p] = np.sqrt(dot(columns[p, :k], columns[p, :k]))
    return rank


@helper
def log_determinant(factor: Floats) -> float:
    """Of the design's weighted cross-products."""
    total = 0.0
    for j in range(len(factor) - 1):
        if factor[j, j] > 0:
            total += 2 * np.log(factor[j, j])
    return total


@kernel
def decompose(columns: Floats, factor: Floats) -> int:
    """`orthogonalise`, for Python."""
    return orthogonalise(columns, columns.shape[1], factor)
