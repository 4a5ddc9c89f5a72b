"""Adding up prior times evidence over all questions, for many lanes at once."""

import math
from typing import Any

import numpy as np
from numba.core.cgutils import false_bit

from metagrove.jit import helper, inlined, instruction, kernel
from metagrove.trees.rules.kernels.information import log_evidence, scales_of, select
from metagrove.trees.rules.kernels.layout import (
    ALIKE,
    BEAM,
    BITS,
    BOTH,
    FLOOR,
    LITERAL,
    ONE,
    PRIOR,
    THREE,
    TIE,
    Conditions,
    Floats,
    Lanes,
    Model,
    Tally,
    Work,
)


@kernel
def scan(conditions: Conditions, model: Model, lanes: Lanes, work: Work, tally: Tally) -> None:
    """The sets are the moderators, their pairs, and each of the beam with each moderator."""
    moderators = len(conditions.bins)
    for leaf in range(len(model.units)):
        if model.units[leaf] < model.min_leaf:
            continue
        _singles(conditions, model, lanes, work, tally, leaf)
        place = moderators
        for one in range(moderators - 1):
            _fetch_parents(conditions, model, work, leaf, one)
            for other in range(one + 1, moderators):
                if work.stop[0]:
                    return
                _pairs(conditions, model, lanes, work, tally, leaf, one, other, place)
                place += 1
    for lane in range(lanes.u.shape[1] if moderators > 2 else 0):
        for row in range(len(work.u)):  # side by side, they stay in the CPU's cache
            work.u[row] = lanes.u[row, lane]
        for entry in range(BEAM):
            if work.beam[lane, entry] > -math.inf and not work.stop[0]:
                _triples(conditions, model, lanes, work, tally, lane, entry)


@instruction(lambda bits: int(bits & -bits).bit_length() - 1)
def _lowest_bit(_: Any, bits: Any) -> Any:
    return bits(bits), lambda c, builder, s, args: builder.cttz(args[0], false_bit)


@inlined
def _code(leaf: int, form: int, a: int, b: int, c: int) -> int:
    return ((((leaf << 2 | form) << BITS | c) << BITS | b) << BITS) | a


@inlined
def _log_prior(conditions: Conditions, form: int) -> float:
    """That of one set of moderators, which its conditions then share."""
    return math.log(PRIOR[form]) - conditions.log_sets[form]


@inlined
def _least(model: Model, form: int, scale: float) -> float:
    return FLOOR[form] / (model.df[int(scale < 0)] + 1)


@inlined
def _add(tally: Tally, place: int, lane: int, term: float, code: int) -> None:
    gain = term - tally.peak[place, lane]
    if gain > TIE:
        tally.total[place, lane] = tally.total[place, lane] * math.exp(-gain) + 1
        tally.peak[place, lane], tally.best[place, lane] = term, code
    else:
        tally.total[place, lane] += math.exp(gain)


@inlined
def _sum_bins(sums: Floats, first: int, stride: int, mask: int, total: Floats) -> None:
    for lane in range(len(total)):
        total[lane] = 0.0
    while mask:
        part, mask = sums[first + stride * _lowest_bit(mask)], mask & mask - 1
        for lane in range(len(total)):
            total[lane] += part[lane]


@inlined
def _fill_cells(
    conditions: Conditions, model: Model, lanes: Lanes, work: Work, leaf: int, one: int, other: int
) -> None:
    """The sums of Py in each pair of bins, or for a moderator with itself in each bin."""
    stride, width = conditions.bins[other] * (one != other), lanes.u.shape[1]
    for cell in range(conditions.bins[one] * max(stride, 1)):
        for lane in range(width):
            work.cells[cell, lane] = 0.0
    for i in range(model.start[leaf], model.start[leaf + 1]):
        row = model.rows[i]
        sums = work.cells[int(conditions.bin[one, row]) * stride + int(conditions.bin[other, row])]
        u = lanes.u[row]
        for lane in range(width):
            sums[lane] += u[lane]


@helper
def _singles(
    conditions: Conditions, model: Model, lanes: Lanes, work: Work, tally: Tally, leaf: int
) -> None:
    scales = work.scales[scales_of(conditions, model, work, leaf, ONE, 0, 0)]
    width = lanes.u.shape[1]
    for moderator in range(len(conditions.bins)):
        _fill_cells(conditions, model, lanes, work, leaf, moderator, moderator)
        prior = _log_prior(conditions, ONE) + conditions.log_weight[moderator, 1]
        for a in range(conditions.first[moderator], conditions.first[moderator + 1]):
            score, scale = work.alone[a, :width], scales[2 * a]
            _sum_bins(work.cells, 0, 1, conditions.mask[a], score)
            for lane in range(width if scale else 0):
                explained = score[lane] ** 2 * abs(scale) * lanes.factor[int(scale < 0), lane]
                term = prior + log_evidence(model, scale, explained)
                _add(tally, moderator, lane, term, _code(leaf, ONE, 2 * a, 0, 0))


@helper
def _fetch_parents(conditions: Conditions, model: Model, work: Work, leaf: int, one: int) -> None:
    """For each of the moderator's conditions A, the scales of A and, not A and, and A alike."""
    first = conditions.first[one]
    for at in range(3 * (conditions.first[one + 1] - first)):
        form, a = ALIKE if at % 3 == 2 else BOTH, 2 * (first + at // 3) + int(at % 3 == 1)
        scales = work.scales[scales_of(conditions, model, work, leaf, form, a, a)]
        for b in range(2 * conditions.first[one + 1], len(scales)):
            work.near[at, b] = scales[b]


@helper
def _pairs(
    conditions: Conditions,
    model: Model,
    lanes: Lanes,
    work: Work,
    tally: Tally,
    leaf: int,
    one: int,
    other: int,
    place: int,
) -> None:
    """Py adds up to 0 in a leaf, so the scores of A, B and "A and B" give those of the others."""
    _fill_cells(conditions, model, lanes, work, leaf, one, other)
    first, width, bins = conditions.first, lanes.u.shape[1], conditions.bins[other]
    weight = conditions.log_weight[one, 0] + conditions.log_weight[other, 0]
    of_both = _log_prior(conditions, BOTH) + weight - math.log(4)
    of_alike = _log_prior(conditions, ALIKE) + weight
    both, explained = work.both[0, :width], work.both[1]
    for a in range(first[one], first[one + 1]):
        for column in range(bins):
            _sum_bins(work.cells, column, bins, conditions.mask[a], work.part[column, :width])
        for b in range(first[other], first[other + 1]):
            _sum_bins(work.part, 0, 1, conditions.mask[b], both)
            of_a, of_b = work.alone[a], work.alone[b]
            for question in range(5):
                # Four ways to negate A and B, and then their being alike.
                not_a, not_b, alike = question >> 1 & 1, question & 1, question >> 2
                scale = work.near[3 * (a - first[one]) + not_a + 2 * alike, 2 * b + not_b]
                if not scale:
                    continue
                form, prior = (ALIKE, of_alike) if alike else (BOTH, of_both)
                code = _code(leaf, form, 2 * a + not_a, 2 * b + not_b, 0)
                least, factor = _least(model, form, scale), lanes.factor[int(scale < 0)]
                less_a, less_b = not_b + alike / 2, not_a + alike / 2
                size = abs(scale) * (1 + 3 * alike)
                hits = 0  # as bits, since a branch would be hard to predict
                for lane in range(width):
                    score = both[lane] - less_a * of_a[lane] - less_b * of_b[lane]
                    explained[lane] = score * score * size * factor[lane]
                    hits |= int(explained[lane] >= least) << lane
                while hits:
                    lane, hits = _lowest_bit(hits), hits & hits - 1
                    term = prior + log_evidence(model, scale, explained[lane])
                    _add(tally, place, lane, term, code)
                    if not alike:
                        _keep_in_beam(work, lane, term, code)


@inlined
def _keep_in_beam(work: Work, lane: int, term: float, code: int) -> None:
    at = BEAM
    while at > 0 and term > work.beam[lane, at - 1] + TIE:
        at -= 1
        if at + 1 < BEAM:
            work.beam[lane, at + 1] = work.beam[lane, at]
            work.beam_code[lane, at + 1] = work.beam_code[lane, at]
    if at < BEAM:
        work.beam[lane, at], work.beam_code[lane, at] = term, code


@inlined
def _score_thirds(conditions: Conditions, work: Work, count: int, score: Floats) -> None:
    """For each literal, the sum of `Work.u` over the chosen rows that meet it."""
    sums, total = work.by_moderator, 0.0
    for moderator in range(len(sums)):
        for at in range(conditions.bins[moderator]):
            sums[moderator, at] = 0.0
    for row in work.chosen[:count]:
        u = work.u[np.uint64(row)]
        total += u
        for moderator in range(len(sums)):
            sums[moderator, conditions.bin[moderator, np.uint64(row)]] += u
    for c in range(len(conditions.mask)):
        mask, own, inside = int(conditions.mask[c]), sums[conditions.owner[c]], 0.0
        while mask:
            inside, mask = inside + own[_lowest_bit(mask)], mask & mask - 1
        score[2 * c], score[2 * c + 1] = inside, total - inside


@helper
def _triples(
    conditions: Conditions,
    model: Model,
    lanes: Lanes,
    work: Work,
    tally: Tally,
    lane: int,
    entry: int,
) -> None:
    code, owner, moderators = work.beam_code[lane, entry], conditions.owner, len(conditions.bins)
    a, b, leaf = code & LITERAL, code >> BITS & LITERAL, code >> 3 * BITS + 2
    scales = work.scales[scales_of(conditions, model, work, leaf, THREE, a, b)]
    score = work.sums[0]
    _score_thirds(conditions, work, select(conditions, model, work, leaf, a, b), score)
    for earlier in range(entry):  # a question that one of these has reached counts once
        code = work.beam_code[lane, earlier]
        one, other = code & LITERAL, code >> BITS & LITERAL
        if code >> 3 * BITS + 2 == leaf and (one in (a, b) or other in (a, b)):
            score[other if one in (a, b) else one] = 0.0
    prior = _log_prior(conditions, THREE) - math.log(8)
    prior += conditions.log_weight[owner[a // 2], 0] + conditions.log_weight[owner[b // 2], 0]
    place = len(tally.peak) - (BEAM - entry) * moderators
    by_row, by_unit = lanes.factor[0, lane], lanes.factor[1, lane]
    least = _least(model, THREE, 1.0), _least(model, THREE, -1.0)
    for c in range(len(score)):
        between = scales[c] < 0
        explained = score[c] * score[c] * scales[c] * (-by_unit if between else by_row)
        score[c] = explained if explained >= (least[1] if between else least[0]) else 0.0
    for c in range(len(score)):
        scale, explained, third = scales[c], score[c], owner[c // 2]
        if explained and third not in (owner[a // 2], owner[b // 2]):
            term = prior + conditions.log_weight[third, 0] + log_evidence(model, scale, explained)
            _add(tally, place + third, lane, term, _code(leaf, THREE, a, b, c))
