"""The records that the kernels read and write.

Condition `c` has two *literals*: `2c` is the condition, and `2c + 1` its complement. A *lane* is
one set of effects: the review's own, or one rearrangement.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Bytes = NDArray[np.uint8]

# The forms of question, their shares of the prior, and the least R2 df that is worth adding up.
ONE, BOTH, ALIKE, THREE = range(4)
PRIOR = (0.5, 0.25, 0.1, 0.15)
FLOOR = (0.0, 4.0, 4.0, 8.0)
BEAM = 16  # the questions of two conditions that are given a third

# A question's code holds its three literals, its form and its leaf, from the lowest bits up.
BITS = 16
LITERAL = 2**BITS - 1
TIE = 1e-9  # log evidences that differ by less are equal, and the earlier question wins


class Conditions(NamedTuple):
    """Each moderator sorts the rows into a few bins, and a condition is a set of its bins."""

    bin: Bytes  # moderator by row
    bins: Integers  # by moderator
    by_unit: NDArray[np.bool_]  # by moderator: each unit lies in one bin
    first: Integers  # each moderator's first condition, and then their number
    log_weight: Floats  # moderator by 2: that of one condition, when joined and when alone
    log_sets: Floats  # by form: the number of sets of moderators
    mask: Integers  # by condition: its bins as bits
    owner: Integers  # by condition: its moderator
    holds: Bytes  # row by literal


class Model(NamedTuple):
    """z'Pz is the sum of d z, less squared sums by study, by unit and by column of `basis`."""

    d: Floats
    study: Integers
    gamma: Floats  # by study, for its sum of d z
    e: Floats
    unit: Integers  # a cluster, or else a study
    g: Floats  # by unit, for its sum of e z
    size: Integers  # by unit: its rows
    basis: Floats  # leaf by row
    rows: Integers  # in order of their leaves
    start: Integers  # where each leaf begins in `rows`, and the last one ends
    inside: Integers  # leaf by unit: the rows that they share
    units: Integers  # by leaf
    shared: Integers  # by leaf: its units that have rows in another
    min_leaf: int
    df: Floats  # by row and by unit


class Lanes(NamedTuple):
    u: Floats  # row by lane: Py
    factor: Floats  # 2 by lane: df / (df + 1) over the residual squares, by row and by unit


class Tally(NamedTuple):
    """Set of moderators by lane. A set's sum of prior times evidence is `total * exp(peak)`."""

    peak: Floats
    total: Floats
    best: Integers  # the code of the question that gave the peak


class Work(NamedTuple):
    """One thread's scratch space. `scales` lasts from one call to the next."""

    # A *scale* is 1 / z'Pz: negative where z is constant within units, 0 where it is not allowed.
    scales: Floats  # parent by literal, and a last row for parents that find no room
    parents: Integers  # the one that each row belongs to
    near: Floats  # the scales of one moderator's parents
    sums: Floats  # any by literal
    chosen: Integers  # rows
    by_bin: Floats  # 2 by bin by `sums`
    binned: Integers  # the leaf and the moderator that `by_bin` belongs to
    u: Floats  # by row: one lane's
    by_moderator: Floats  # by bin
    cells: Floats  # two bins by lane
    part: Floats  # bin by lane
    alone: Floats  # condition by lane: its score
    both: Floats  # 2 by lane: the score of "A and B", and what a question explains
    beam: Floats  # lane by BEAM
    beam_code: Integers
    stop: Bytes  # set from outside, to give up
