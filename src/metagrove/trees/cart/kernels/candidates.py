"""The splits of a node: listing them with their running sums, and marking the sides of one.

A listed candidate holds the sums of the side without the node's heaviest row. The other side
follows by subtraction, which would lose all precision if it were the light one.

A rule's cut is a bit mask of the levels on the left, or else twice the number of observed rows
on the left, plus 1 if the missing values go there too.
"""

from metagrove.jit import helper, inlined
from metagrove.trees.cart.kernels.lanes import WIDTH, Lanes, filled, load, store
from metagrove.trees.cart.kernels.layout import (
    BATCH,
    COUNT,
    MAX_SUBSET_LEVELS,
    NOMINAL,
    RULE_BITS,
    WIDE,
    Floats,
    Indices,
    Presorted,
    Work,
)
from metagrove.trees.cart.kernels.pointers import skip


@helper
def fill_histogram(design: Presorted, work: Work, node: int) -> None:
    """Sum the node's terms by level, for all NOMINAL moderators in one pass."""
    rows, size = skip(work.order, work.start[node]), work.size[node]
    _clear(work.histogram, 0, design.bins)
    if size <= design.patterns:
        for i in range(size if design.binned else 0):
            _add_to_bins(design, work, design.pattern[rows[i]], load(work.terms, rows[i]))
        return
    _clear(work.by_pattern, 0, design.patterns)
    for i in range(size):
        _add(work.by_pattern, design.pattern[rows[i]], load(work.terms, rows[i]))
    for pattern in range(design.patterns):
        if work.by_pattern[WIDTH * pattern + COUNT]:
            _add_to_bins(design, work, pattern, load(work.by_pattern, pattern))


@inlined
def _add_to_bins(design: Presorted, work: Work, pattern: int, terms: Lanes) -> None:
    for j in range(design.binned):
        _add(work.histogram, design.bin[pattern * design.binned + j], terms)


@inlined
def _add(sums: Floats, place: int, terms: Lanes) -> None:
    store(sums, place, load(sums, place) + terms)


@inlined
def _clear(sums: Floats, first: int, count: int) -> None:
    for place in range(first, first + count):
        store(sums, place, filled(0.0))


@helper
def list_candidates(
    design: Presorted, work: Work, node: int, moderator: int, banned: int, tau2: float
) -> tuple[int, int]:
    """List a batch, from `moderator` on. Returns its length and the moderator to go on from."""
    rows, size = skip(work.order, work.start[node]), work.size[node]
    heaviest, count = work.heaviest[node], 0
    while moderator < design.moderators and count < BATCH:
        kind, slot = design.kind[moderator], design.slot[moderator]
        missing = design.missing[moderator]
        code, rule = skip(design.code, moderator * design.rows), moderator << RULE_BITS
        by_subsets = kind == NOMINAL
        sequence = skip(rows, 0 if by_subsets else slot * design.rows)
        if kind == WIDE:
            missing = _recode(design, work, rows, size, moderator, tau2)
            code, sequence, slot = work.recoded, work.sequence, design.bins
            by_subsets = missing <= MAX_SUBSET_LEVELS
            if by_subsets:
                _clear(work.histogram, slot, MAX_SUBSET_LEVELS + 1)
                for i in range(size):
                    _add(work.histogram, slot + code[rows[i]], load(work.terms, rows[i]))
        if moderator != banned and by_subsets:
            count = _list_subsets(work, count, rule, slot, missing + 1, code[heaviest])
        elif moderator != banned:
            absent = _count_missing(sequence, size, code, missing)
            for missing_left in range(2 if 0 < absent < size else 1):
                if missing_left:
                    for i in range(size):
                        work.rotated[i] = sequence[i - absent if i >= absent else size - absent + i]
                    sequence, rule = work.rotated, rule + 1 - 2 * absent
                count = _list_cuts(work, count, rule, sequence, size, code, heaviest)
        moderator += 1
    return count, moderator


@helper
def _list_cuts(
    work: Work, count: int, rule: int, sequence: Indices, size: int, code: Indices, heaviest: int
) -> int:
    """Cuts between unequal neighbours, from both ends towards the heaviest row."""
    sums, i = filled(0.0), 0
    while sequence[i] != heaviest:
        sums = sums + load(work.terms, sequence[i])
        differs = code[sequence[i]] != code[sequence[i + 1]]
        i += 1
        store(work.side, count, sums)
        work.rule[count] = rule + 2 * i
        count += differs
    sums, i = filled(0.0), size - 1
    while sequence[i] != heaviest:
        sums = sums + load(work.terms, sequence[i])
        differs = code[sequence[i]] != code[sequence[i - 1]]
        store(work.side, count, sums)
        work.rule[count] = rule + 2 * i
        count += differs
        i -= 1
    return count


@helper
def _list_subsets(
    work: Work, count: int, rule: int, first_bin: int, levels: int, heavy: int
) -> int:
    """Every subset of the levels present, apart from the heaviest row's."""
    first, present = count, 1 << heavy
    for level in range(levels):
        if level == heavy or work.histogram[WIDTH * (first_bin + level) + COUNT] == 0:
            continue
        present |= 1 << level
        sums, earlier = load(work.histogram, first_bin + level), count
        store(work.side, count, sums)
        work.rule[count] = 1 << level
        count += 1
        for subset in range(first, earlier):
            store(work.side, count, load(work.side, subset) + sums)
            work.rule[count] = work.rule[subset] | 1 << level
            count += 1
    lowest = present & -present  # this level goes to the left
    while first < count:
        mask = work.rule[first]
        work.rule[first] = rule + (mask if mask & lowest else present ^ mask)
        first += 1
    return count


@helper
def _count_missing(sequence: Indices, size: int, code: Indices, missing: int) -> int:
    absent = 0
    while absent < size and code[sequence[size - 1 - absent]] == missing:
        absent += 1
    return absent


@helper
def _recode(
    design: Presorted, work: Work, rows: Indices, size: int, moderator: int, tau2: float
) -> int:
    """Number a WIDE moderator's levels in the node, by weighted mean if they are many.

    Fills `Work.recoded`, sorts the rows by it into `Work.sequence`, and returns the missing code.
    """
    code, missing = skip(design.code, moderator * design.rows), design.missing[moderator]
    mark, mean, levels, present = work.level_mark, work.level_mean, work.levels, 0
    for i in range(size):
        row = rows[i]
        level, w = code[row], design.share[row] / (work.v[row] + tau2)
        if mark[level] == 0:
            work.level_weight[level] = mean[level] = 0.0
            levels[present] = level
            present += level != missing
        mark[level] += 1
        work.level_weight[level] += w
        mean[level] += w * work.y[row]
    for i in range(present):
        level = levels[i]
        mean[level] = mean[level] / work.level_weight[level] if present > MAX_SUBSET_LEVELS else 0.0
    _sort_levels(levels, present, mean)
    levels[present] = missing
    position = 0
    for rank in range(present + 1):  # a counting sort, with `mean` now holding the ranks
        level = levels[rank]
        position, mark[level], mean[level] = position + mark[level], position, rank
    for i in range(size):
        level = code[rows[i]]
        work.recoded[rows[i]] = int(mean[level])
        work.sequence[mark[level]] = rows[i]
        mark[level] += 1
    for rank in range(present + 1):
        mark[levels[rank]] = 0
    return present


@helper
def _sort_levels(levels: Indices, count: int, key: Floats) -> None:
    """Shell's sort by key and then by level. numba's own sorts allocate."""
    gap = count
    while gap > 1:
        gap = max(1, gap * 4 // 11)
        for i in range(gap, count):
            level, j = levels[i], i
            while j >= gap and (key[levels[j - gap]], levels[j - gap]) > (key[level], level):
                levels[j] = levels[j - gap]
                j -= gap
            levels[j] = level


@helper
def mark_sides(
    design: Presorted, work: Work, rows: Indices, size: int, rule: int, tau2: float
) -> int:
    """Fill `Work.right` for a node's rows. Returns how many go to the left."""
    moderator, cut = rule >> RULE_BITS, rule & (1 << RULE_BITS) - 1
    kind, missing = design.kind[moderator], design.missing[moderator]
    code, by_subsets = skip(design.code, moderator * design.rows), kind == NOMINAL
    sequence = skip(rows, 0 if by_subsets else design.slot[moderator] * design.rows)
    if kind == WIDE:
        missing = _recode(design, work, rows, size, moderator, tau2)
        code, sequence, by_subsets = work.recoded, work.sequence, missing <= MAX_SUBSET_LEVELS
    left = 0
    for i in range(size):
        row = sequence[i]
        if by_subsets:
            goes_left = cut >> code[row] & 1
        else:
            goes_left = cut & 1 if code[row] == missing else int(i < cut >> 1)
        work.right[row] = 1 - goes_left
        left += goes_left
    return left
