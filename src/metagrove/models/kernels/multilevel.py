"""The likelihood of nested effects, and its derivatives by the variances of true effects.

The covariance is a diagonal plus terms of rank one in nested blocks (see models/covariance.py), so
the rows are whitened in linear time, one term after another. The first variance adds to the
diagonal, and the others multiply the last terms.
"""

import numpy as np

from metagrove.jit import helper, kernel
from metagrove.models.kernels.least_squares import (
    Floats,
    Integers,
    dot,
    log_determinant,
    orthogonalise,
)

# Design and effects; the covariance's diagonal, loadings, signs and block sizes; REML or not;
# scratch; the triangular factor. The scratch has the columns, the terms, the scales and a spare.
Data = tuple[Floats, Floats, Floats, Floats, Integers, bool, Floats, Floats]

_LARGE = 1e100  # running products stay within it, which saves nearly all logarithms


@helper
def _whiten(column: Floats, data: Data, term: int) -> None:
    """Multiply each block of `column` by I - sign d d', where d is the term's direction."""
    direction, sign, sizes = data[6][len(data[0]) + term], data[3][term], data[4][term]
    first = 0
    while first < len(column):
        part, along = column[first : first + sizes[first]], direction[first:]
        overlap = 0.0
        for i in range(len(part)):
            overlap += part[i] * along[i]
        overlap *= sign
        for i in range(len(part)):
            part[i] -= overlap * along[i]
        first += len(part)


@helper
def _as_direction(loading: Floats, weight: float, sizes: Integers) -> float:
    """Rescale u so that `_whiten` undoes I + weight u u'. Returns its log-determinant."""
    total, product, first = 0.0, 1.0, 0
    while first < len(loading):
        part = loading[first : first + sizes[first]]
        stretch = np.sqrt(1 + weight * dot(part, part))
        product *= stretch
        if not 1 / _LARGE < product < _LARGE:
            total, product = total + np.log(product), 1.0
        scale = np.sqrt(abs(weight) / (stretch * (1 + stretch)))
        for i in range(len(part)):
            part[i] *= scale
        first += len(part)
    return 2 * (total + np.log(product))


@helper
def deviance(data: Data, variances: Floats) -> float:
    """-2 log-likelihood without its constant. Leaves the whitened basis in the scratch."""
    columns, diagonal, loadings, signs, sizes, restricted, scratch, factor = data
    k, width, terms = len(diagonal), len(columns), len(signs)
    scale, fixed = scratch[width + terms], terms - len(variances) + 1
    for i in range(k):
        scale[i] = 1 / np.sqrt(diagonal[i] + variances[0])
    total, product = 0.0, 1.0
    for i in range(k):
        product *= scale[i]
        if not 1 / _LARGE < product < _LARGE:
            total, product = total + np.log(product), 1.0
    total = -2 * (total + np.log(product))
    for term in range(terms):
        direction, loading = scratch[width + term], loadings[term]
        for i in range(k):
            direction[i] = loading[i] * scale[i]
        for earlier in range(term):
            _whiten(direction, data, earlier)
        weight = signs[term] if term < fixed else variances[term - fixed + 1]
        total += _as_direction(direction, weight, sizes[term])
    for j in range(width):
        column, source = scratch[j], columns[j]
        for i in range(k):
            column[i] = source[i] * scale[i]
        for term in range(terms):
            _whiten(column, data, term)
    orthogonalise(scratch, k, factor)
    total += factor[width - 1, width - 1] * factor[width - 1, width - 1]
    return total + (log_determinant(factor) if restricted else 0.0)


@helper
def _take_squares(data: Data, column: Floats, terms: int, sign: float, slopes: Floats) -> None:
    """Take `column` back through the first terms, and subtract its squared sums at their levels."""
    scale, fixed = data[6][len(data[0]) + len(data[3])], len(data[3]) - len(slopes) + 1
    for term in range(terms - 1, -1, -1):
        _whiten(column, data, term)
    for i in range(len(column)):
        column[i] *= scale[i]
    slopes[0] -= sign * dot(column, column)
    for term in range(fixed, terms):
        sizes, squares, first = data[4][term], 0.0, 0
        while first < len(column):
            part, total = column[first : first + sizes[first]], 0.0
            for i in range(len(part)):
                total += part[i]
            squares += total * total
            first += len(part)
        slopes[term - fixed + 1] -= sign * squares


@helper
def differentiate(data: Data, slopes: Floats) -> None:
    """Fill in the derivatives of the deviance that was computed last."""
    columns, _, _, signs, sizes, restricted, scratch, _ = data
    width, terms = len(columns), len(signs)
    scale, spare = scratch[width + terms], scratch[width + terms + 1]
    # The trace of V^-1 Z Z' for each level Z: up to its own term, and then less each higher one.
    slopes[0] = dot(scale, scale)
    for i in range(len(spare)):
        spare[i] = scale[i]
    for term in range(terms):
        _whiten(spare, data, term)
        if term + len(slopes) > terms:
            slopes[term + len(slopes) - terms] = dot(spare, spare)
    for term in range(terms):
        direction, first = scratch[width + term], 0
        while first < len(spare):
            part = direction[first : first + sizes[term, first]]
            gain = np.sqrt(2 - signs[term] * dot(part, part))
            for i in range(len(part)):
                spare[first + i] = gain * part[i]
            first += len(part)
        _take_squares(data, spare, term, signs[term], slopes)
    for j in range(0 if restricted else width - 1, width):
        _take_squares(data, scratch[j], terms, 1.0, slopes)


@kernel
def evaluate(data: Data, variances: Floats) -> float:
    """`deviance`, for Python. Leaves the triangular factor in `data`."""
    return deviance(data, variances)
