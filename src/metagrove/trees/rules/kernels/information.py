"""The information z'Pz of candidates, from sums by row, study and unit.

It is the same in every rearrangement, so it is kept. All candidates that add one literal to the
same *parent* are done together, which the compiler turns into vector instructions.
"""

import math

import numpy as np

from metagrove.jit import helper, inlined, kernel
from metagrove.trees.rules.kernels.layout import (
    ALIKE,
    BOTH,
    THREE,
    Conditions,
    Floats,
    Integers,
    Lanes,
    Model,
    Work,
)

# The rows of `Work.sums`. Those of `Model.basis` follow.
WEIGHT, LOST, LONE, TOUCHED, FILLED, PARTED, IN_STUDY, IN_UNIT, COUNT, PROJECTED = range(10)
_NO_INFORMATION = 1e-11  # of the weight: what rounding could leave

Bins = tuple[int, int]  # a moderator, and some of its bins as bits


@inlined
def _scale(
    model: Model, leaf: int, weight: float, lost: float, units: tuple[float, float, float]
) -> float:
    """`units` counts those that z touches, fills within the leaf, and parts."""
    touched, filled, parted = units
    sign = 1.0 if parted + model.shared[leaf] > 0 else -1.0
    large = min(touched, model.units[leaf] - filled) >= model.min_leaf
    return sign / (weight - lost) if large & (weight - lost > _NO_INFORMATION * weight) else 0.0


@inlined
def log_evidence(model: Model, scale: float, explained: float) -> float:
    """`explained` is R2 df / (df + 1)."""
    df = model.df[int(scale < 0)]
    return -df / 2 * math.log(max(1 - explained, 1 / (df + 1)))


@inlined
def _bins_of(conditions: Conditions, literal: int) -> Bins:
    return conditions.owner[literal // 2], conditions.mask[literal // 2] ^ -(literal & 1)


@helper
def _select_bins(
    conditions: Conditions, model: Model, work: Work, leaf: int, one: Bins, other: Bins
) -> int:
    first, second, count = conditions.bin[one[0]], conditions.bin[other[0]], 0
    for row in model.rows[model.start[leaf] : model.start[leaf + 1]]:
        work.chosen[count] = row
        count += one[1] >> int(first[row]) & other[1] >> int(second[row]) & 1
    return count


@inlined
def select(conditions: Conditions, model: Model, work: Work, leaf: int, a: int, b: int) -> int:
    """List the leaf's rows that meet both literals, and return their number."""
    one, other = _bins_of(conditions, a), _bins_of(conditions, b)
    return _select_bins(conditions, model, work, leaf, one, other)


@helper
def scales_of(
    conditions: Conditions, model: Model, work: Work, leaf: int, form: int, a: int, b: int
) -> int:
    """The row of `Work.scales` for the leaf's questions of this form that begin with a and b."""
    literals = conditions.holds.shape[1]
    kind = 3 + b if form == THREE else form
    parent = (kind * len(model.units) + leaf) * literals + a
    place = parent % (len(work.parents) - 1)
    if work.parents[place] == parent:
        return place
    if work.parents[place] >= 0:
        place = len(work.parents) - 1
    work.parents[place] = parent
    # Two conditions are joined in the order of their moderators, but a third may be any.
    moderator, paired = conditions.owner[a // 2], form in (BOTH, ALIKE)
    first = 2 * conditions.first[moderator + 1] if paired else 0
    if paired and conditions.by_unit[moderator]:
        _add_bins(conditions, model, work, leaf, form, a, first)
    else:
        everyone = (moderator, -1)
        if form in (BOTH, THREE):
            count = select(conditions, model, work, leaf, a, b)
        else:
            count = _select_bins(conditions, model, work, leaf, everyone, everyone)
        _add_rows(conditions, model, work, leaf, count, first, a if form == ALIKE else -1)
    sums, scales = work.sums, work.scales[place, first:]
    for t in range(PROJECTED, len(sums)):
        for j in range(len(scales)):
            sums[LOST, j] += sums[t, j] * sums[t, j]
    for j in range(len(scales)):
        units = sums[TOUCHED, j] + sums[LONE, j], sums[FILLED, j] + sums[LONE, j], sums[PARTED, j]
        scales[j] = _scale(model, leaf, sums[WEIGHT, j], sums[LOST, j], units)
    return place


@helper
def _add_bins(
    conditions: Conditions, model: Model, work: Work, leaf: int, form: int, a: int, first: int
) -> None:
    """As `_add_rows`. Sums over whole units add up, so one pass serves all of a moderator's."""
    (moderator, mask), sums = _bins_of(conditions, a), work.sums
    width = conditions.holds.shape[1] - first
    if work.binned[0] != leaf or work.binned[1] != moderator:
        work.binned[0], work.binned[1] = leaf, moderator
        for at in range(conditions.bins[moderator]):
            alone = (moderator, 1 << at)
            count = _select_bins(conditions, model, work, leaf, alone, alone)
            _add_rows(conditions, model, work, leaf, count, first, -1)
            for t in range(len(sums)):
                for j in range(width):  # as they are, and for the literals' complements
                    work.by_bin[1, at, t, j], work.by_bin[0, at, t, j] = sums[t, j], sums[t, j ^ 1]
    for t in range(len(sums)):
        total = sums[t, :width]
        for j in range(width):
            total[j] = 0.0
        for at in range(conditions.bins[moderator] if t not in (IN_STUDY, IN_UNIT, COUNT) else 0):
            if mask >> at & 1 or form == ALIKE:
                part = work.by_bin[mask >> at & 1, at, t]
                for j in range(width):
                    total[j] += part[j]


@helper
def _add_rows(
    conditions: Conditions, model: Model, work: Work, leaf: int, count: int, first: int, like: int
) -> None:
    """Fill `Work.sums` from the chosen rows, for the literals from `first` on.

    A row counts where it meets the literal or, given one to be `like`, both or neither.
    """
    sums, width = work.sums, conditions.holds.shape[1] - first
    for t in range(len(sums)):
        for j in range(width):
            sums[t, j] = 0.0
    for i in range(count):
        row = work.chosen[i]
        flipped = np.uint8(like >= 0 and not conditions.holds[row, like])
        holds, d = conditions.holds[row, first:], model.d[row]
        study, unit = model.study[row], model.unit[row]
        for t in range(len(model.basis)):
            loading, projected = model.basis[t, row], sums[PROJECTED + t]
            for j in range(width if loading else 0):
                projected[j] += loading * (holds[j] ^ flipped)
        if model.size[unit] == 1:
            for j in range(width):
                z = float(holds[j] ^ flipped)
                sums[WEIGHT, j] += d * z
                sums[LONE, j] += z
            continue
        for j in range(width):
            z = float(holds[j] ^ flipped)
            sums[IN_STUDY, j] += d * z
            sums[COUNT, j] += z
        following = work.chosen[i + 1] if i + 1 < count else -1
        if following < 0 or model.study[following] != study:
            gamma, kept = model.gamma[study], model.e[row] / d
            for j in range(width):
                total, sums[IN_STUDY, j] = sums[IN_STUDY, j], 0.0
                sums[WEIGHT, j] += total
                sums[LOST, j] += gamma * total * total
                sums[IN_UNIT, j] += kept * total
        if following < 0 or model.unit[following] != unit:
            g = model.g[unit]
            inside, size = float(model.inside[leaf, unit]), float(model.size[unit])
            for j in range(width):
                total, sums[IN_UNIT, j] = sums[IN_UNIT, j], 0.0
                sums[LOST, j] += g * total * total
            for j in range(width):
                rows, sums[COUNT, j] = sums[COUNT, j], 0.0
                sums[TOUCHED, j] += min(rows, 1.0)
                sums[FILLED, j] += max(rows + 1 - inside, 0.0)
                sums[PARTED, j] += rows * (size - rows)


@kernel
def sweep(
    model: Model,
    lanes: Lanes,
    leaf: int,
    rows: Integers,
    signs: Floats,
    scratch: Floats,
    evidence: Floats,
) -> None:
    """Each lane's log evidence after each of its `rows` has joined z, or by its sign left it."""
    in_study, in_unit, count, projected = scratch[0], scratch[1], scratch[2], scratch[3]
    for lane in range(len(rows)):
        for i in range(scratch.shape[1]):
            in_study[i] = in_unit[i] = count[i] = projected[i] = 0.0
        score = weight = lost = touched = filled = parted = 0.0
        for i in range(rows.shape[1]):
            row, sign = rows[lane, i], signs[i]
            study, unit = model.study[row], model.unit[row]
            d, e = sign * model.d[row], sign * model.e[row]
            score += sign * lanes.u[row, lane]
            weight += d
            lost += model.gamma[study] * d * (2 * in_study[study] + d)
            lost += model.g[unit] * e * (2 * in_unit[unit] + e)
            in_study[study] += d
            in_unit[unit] += e
            before, after = count[unit], count[unit] + sign
            count[unit], inside, size = after, model.inside[leaf, unit], model.size[unit]
            touched += min(after, 1.0) - min(before, 1.0)
            filled += int(after == inside) - int(before == inside)
            parted += after * (size - after) - before * (size - before)
            fitted = 0.0
            for t in range(len(model.basis)):
                projected[t] += sign * model.basis[t, row]
                fitted += projected[t] * projected[t]
            scale = _scale(model, leaf, weight, lost + fitted, (touched, filled, parted))
            explained = score * score * abs(scale) * lanes.factor[int(scale < 0), lane]
            evidence[lane, i] = log_evidence(model, scale, explained) if scale else -math.inf
