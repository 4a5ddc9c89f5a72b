"""The records that the kernels read and write. Arrays are flat, and rows in canonical order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagrove.trees.cart.kernels.lanes import WIDTH

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Rules = NDArray[np.int64]

# Kinds of moderator. WIDE is nominal, with too many levels to keep a bin for each.
NUMERIC, ORDINAL, NOMINAL, WIDE = range(4)
MAX_SUBSET_LEVELS = 10

# A row's terms, whose sums describe a node. u = 1 / v gives tau2. w = share / (v + tau2) gives
# Q_B at the reference tau2, and ww = w / (v + tau2) its slope.
COUNT, U, UY, UU, W, WY, WW, WWY = range(WIDTH)

# A rule is `moderator << RULE_BITS | cut`, so that the lower of two tied rules wins.
RULE_BITS = 32
NONE = 2**62  # no node, or no rule

# Candidates are judged once this many wait, which keeps them in the CPU's cache.
BATCH = 512
TIE = 1e-9  # the relative difference below which two values of Q_B are equal


class Presorted(NamedTuple):
    """The moderators and studies of `rows` rows. The rows of a study are neighbours."""

    rows: int
    moderators: int
    kind: Indices
    missing: Indices  # each moderator's code for a missing value: its highest
    value: Floats  # moderator by row
    code: Indices  # moderator by row: the level, or the rank of the value
    slot: Indices  # each moderator's place in `order` or, if NOMINAL, its first bin
    orders: int
    order: Indices  # slot by row: all rows, then all rows sorted by each ordered moderator
    bins: int
    binned: int  # the number of NOMINAL moderators
    patterns: int  # rows with the same bins can share one
    pattern: Indices  # by row
    bin: Indices  # pattern by NOMINAL moderator
    dependent: bool
    study: Indices
    share: Floats  # below 1 where a study has several rows


class Limits(NamedTuple):
    random: bool
    lookahead: bool
    min_split: int
    min_leaf: int
    min_gain: float
    max_splits: int
    max_depth: int
    best_first: bool  # fixed effect: needed only where `max_splits` cuts growth short
    # For runners-up: make this step the last, split this node, and not on this moderator.
    rival_step: int = -1
    rival_node: int = NONE
    rival_moderator: int = -1


class Forest(NamedTuple):
    """Grown trees, one a row. Step `s` splits `node[s]` into nodes `2s + 1` and `2s + 2`."""

    splits: Indices
    node: Indices
    moderator: Indices
    score: Floats  # random effects: the tree's Q_B after the step; fixed effect: the step's gain
    tau2: Floats  # before the first step, and after each
    reached: Indices  # each row's deepest node, held-out rows too


class Work(NamedTuple):
    """One thread's scratch space."""

    # By row
    y: Floats
    v: Floats
    terms: Floats
    right: Indices  # 1 where the split in hand sends the row to the right
    order: Indices  # as in Presorted, for the training rows; each node is a slice of every slot
    unsplit: Indices  # `order` before the split in hand
    sequence: Indices
    rotated: Indices
    recoded: Indices
    next_held: Indices  # a node's held-out rows are a linked list
    # By node
    start: Indices
    size: Indices
    depth: Indices
    is_leaf: Indices
    heaviest: Indices  # the row with the least variance
    first_held: Indices
    older: Indices  # the next node to try, in fixed-effect growth
    total: Floats
    best_gain: Floats
    best_rule: Rules
    # By level
    histogram: Floats
    by_pattern: Floats
    level_weight: Floats
    level_mean: Floats
    level_mark: Indices  # all 0 between uses
    levels: Indices
    # By candidate
    side: Floats  # the sums of the side without the node's heaviest row
    rule: Rules
    tau2: Floats
    bound: Floats
    first_rules: Rules
    stop: NDArray[np.uint8]  # set from outside, to give up


class Split(NamedTuple):
    q: float
    tau2: float
    node: int
    rule: int


def new_forest(trees: int, rows: int, limits: Limits) -> Forest:
    steps = (trees, limits.max_splits)
    return Forest(
        splits=np.empty(trees, np.int32),
        node=np.empty(steps, np.int32),
        moderator=np.empty(steps, np.int32),
        score=np.empty(steps),
        tau2=np.zeros((trees, limits.max_splits + 1)),
        reached=np.empty((trees, rows), np.int32),
    )


def new_work(design: Presorted, limits: Limits) -> Work:
    rows, nodes = design.rows, 2 * limits.max_splits + 3
    levels = int(design.missing.max(initial=0)) + 1
    per_moderator = max(2 * rows, 2**MAX_SUBSET_LEVELS)
    candidates = BATCH + per_moderator + WIDTH
    by_row = ("right", "sequence", "rotated", "recoded", "next_held")
    by_node = ("start", "size", "depth", "is_leaf", "heaviest", "first_held", "older")
    indices: dict[str, Any] = {name: np.empty(rows, np.int32) for name in by_row}
    indices |= {name: np.empty(nodes, np.int32) for name in by_node}
    return Work(
        **indices,
        y=np.empty(rows),
        v=np.empty(rows),
        terms=_aligned_sums(rows),
        order=np.empty(design.orders * rows, np.int32),
        unsplit=np.empty(design.orders * rows, np.int32),
        total=_aligned_sums(nodes),
        best_gain=np.empty(nodes),
        best_rule=np.empty(nodes, np.int64),
        histogram=_aligned_sums(design.bins + MAX_SUBSET_LEVELS + 1),
        by_pattern=_aligned_sums(design.patterns),
        level_weight=np.empty(levels),
        level_mean=np.empty(levels),
        level_mark=np.zeros(levels, np.int32),
        levels=np.empty(levels, np.int32),
        side=_aligned_sums(candidates),
        rule=np.empty(candidates, np.int64),
        tau2=np.empty(candidates),
        bound=np.empty(candidates),
        first_rules=np.empty(design.moderators * per_moderator * limits.lookahead, np.int64),
        stop=np.zeros(1, np.uint8),
    )


def _aligned_sums(count: int) -> Floats:
    # Sums that straddle two cache lines load at half speed.
    room = np.empty(WIDTH * (count + 1))
    return room[-room.ctypes.data // 8 % WIDTH :]
