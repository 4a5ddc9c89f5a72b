"""One step of the search: its statistic for any effects, and the question that it would ask."""

import math
from typing import NamedTuple

import numpy as np

from metagrove.table import EffectTable, Floats, Integers
from metagrove.trees.inputs import Mask
from metagrove.trees.interrupts import interruptible
from metagrove.trees.rules.candidates import Candidates
from metagrove.trees.rules.kernels.information import PROJECTED, sweep
from metagrove.trees.rules.kernels.layout import (
    ALIKE,
    BEAM,
    BITS,
    LITERAL,
    ONE,
    PRIOR,
    THREE,
    TIE,
    Lanes,
    Tally,
    Work,
)
from metagrove.trees.rules.kernels.scan import scan
from metagrove.trees.rules.question import Question
from metagrove.trees.rules.working import Working

LANES = 32
_KEPT_SCALES = 4_000_000
_PLAINNESS = np.array([1, 3 / 4, 3 / 8])  # favours sets of fewer moderators in the choice
_SIZE = np.array([1, 2, 2, 3])  # the conditions in each form


class Evidence(NamedTuple):
    """The sets of moderators that gave any, for one set of effects."""

    statistic: float
    uses: Integers  # set by 3: the candidates' moderators, with repeats to fill the row
    share: Floats
    peak: Floats
    best: Integers
    ordered: dict[int, Mask]  # by code: the rows of the best cuts along ordered levels
    lanes: Lanes

    def with_moderator(self, moderator: int) -> Mask:
        return np.asarray((self.uses == moderator).any(axis=1))


class Step:
    def __init__(
        self, table: EffectTable, candidates: Candidates, working: Working, min_leaf: int
    ) -> None:
        self.table, self.candidates, self.working = table, candidates, working
        self.model = working.model(min_leaf)
        self.spare: list[Work] = []  # scratch space that no thread is using

    def statistics(self, y: Floats) -> Floats:
        """For each lane the log of the sum of prior times evidence."""
        tally = self._tally(self.working.lanes(y), {})
        return _log_sum(tally.peak, tally.total)

    def evidence(self, y: Floats) -> Evidence:
        lanes, ordered = self.working.lanes(y[:, None]), dict[int, Mask]()
        tally = self._tally(lanes, ordered)
        statistic, found = float(_log_sum(tally.peak, tally.total)[0]), tally.total > 0
        peak, best = tally.peak[found], tally.best[found]
        place = np.minimum(np.arange(3), _SIZE[best >> 3 * BITS & 3, None] - 1)
        owners = self.candidates.conditions.owner[(best[:, None] >> BITS * place & LITERAL) // 2]
        uses = np.array(self.candidates.moderators, np.int64)[np.sort(owners)]
        share = tally.total[found] * np.exp(peak - statistic)
        return Evidence(statistic, uses, share, peak, best, ordered, lanes)

    def question(self, evidence: Evidence, among: Mask | None = None) -> Question | None:
        """The best candidate of the best set of moderators, of all or of the marked sets."""
        sets = np.arange(len(evidence.share)) if among is None else np.flatnonzero(among)
        if len(sets) == 0:
            return None
        uses = evidence.uses[sets]
        # A set of three may have been reached from several pairs.
        same = np.unique(uses @ [1 << 2 * BITS, 1 << BITS, 1], return_inverse=True)[1]
        plainness = _PLAINNESS[np.count_nonzero(np.diff(uses), axis=1)]
        total = np.bincount(same, evidence.share[sets] * plainness)
        sets = sets[same == (total >= total.max() * (1 - TIE)).argmax()]
        code = int(evidence.best[sets[_first_highest(evidence.peak[sets])]])
        question = self._decoded(code, evidence)
        for at in range(len(question.meets)):
            question = self._with_best_cut(question, at, evidence.lanes)
        return question.simplest(self.table)

    def _tally(self, lanes: Lanes, ordered: dict[int, Mask]) -> Tally:
        conditions, width = self.candidates.conditions, lanes.u.shape[1]
        moderators = len(conditions.bins)
        shape = (moderators * (moderators + 1) // 2 + BEAM * moderators, width)
        tally = Tally(np.full(shape, -np.inf), np.zeros(shape), np.zeros(shape, np.int64))
        try:
            work = self.spare.pop()
        except IndexError:
            work = self._new_work()
        work.beam[:] = -np.inf
        if moderators:
            cost = (width + 10) * (len(lanes.u) * moderators**2 + 10 * len(conditions.mask) ** 2)
            interruptible(lambda: scan(conditions, self.model, lanes, work, tally), work.stop, cost)
        self.spare.append(work)
        for moderator in self.candidates.levels:
            for leaf in range(len(self.model.units)):
                self._add_ordered_levels(lanes, tally, moderator, leaf, ordered)
        return tally

    def _add_ordered_levels(
        self, lanes: Lanes, tally: Tally, moderator: int, leaf: int, ordered: dict[int, Mask]
    ) -> None:
        """The cuts along a moderator's levels, in each lane's order of their mean residuals."""
        conditions, model = self.candidates.conditions, self.model
        of_all = self.candidates.levels[moderator]
        rows = model.rows[model.start[leaf] : model.start[leaf + 1]]
        rows = rows[of_all[rows].argsort(kind="stable")]
        _, starts, level = np.unique(of_all[rows], return_index=True, return_inverse=True)
        if len(starts) < 2:
            return
        means = np.add.reduceat(lanes.u[rows], starts).T / np.add.reduceat(model.e[rows], starts)
        order = means.argsort(axis=1, kind="stable")
        rank = order.argsort(axis=1).astype(np.int16)  # numpy sorts these in linear time
        sequence = rows[rank[:, level].argsort(axis=1, kind="stable")]
        ends = np.bincount(level)[order].cumsum(axis=1)[:, :-1]
        terms = np.take_along_axis(self._sweep(lanes, leaf, sequence), ends - 1, axis=1)
        # Half of the moderator's weight, shared by all subsets of its levels.
        terms += math.log(PRIOR[ONE] / 2) - conditions.log_sets[ONE] - of_all.max() * math.log(2)
        before = tally.peak[moderator].copy()
        peaks = np.vstack([before, terms.T])
        total = _log_sum(peaks, np.vstack([tally.total[moderator], np.ones(terms.T.shape)]))
        tally.peak[moderator] = peak = peaks.max(axis=0)
        found = peak > -np.inf
        tally.total[moderator, found] = np.exp(total[found] - peak[found])
        if peak[0] > before[0] + TIE:
            # A second literal, which one condition has no use for, marks the code as such a cut.
            code = (leaf << 3 * BITS + 2) + (1 << BITS) + 2 * int(conditions.first[moderator])
            low = of_all[sequence[0, : ends[0, _first_highest(terms[0])]]]
            tally.best[moderator, 0], ordered[code] = code, np.isin(of_all, low)

    def _sweep(
        self, lanes: Lanes, leaf: int, rows: Integers, signs: Floats | None = None
    ) -> Floats:
        evidence, scratch = np.empty(rows.shape), np.empty((4, len(lanes.u)))
        signs = np.ones(rows.shape[1]) if signs is None else signs
        sweep(self.model, lanes, leaf, np.ascontiguousarray(rows), signs, scratch, evidence)
        return evidence

    def _decoded(self, code: int, evidence: Evidence) -> Question:
        conditions, form = self.candidates.conditions, code >> 3 * BITS & 3
        literals = sorted(code >> BITS * at & LITERAL for at in range(_SIZE[form]))
        moderators = tuple(self.candidates.moderators[conditions.owner[at // 2]] for at in literals)
        meets = tuple(evidence.ordered.get(code, conditions.holds[:, at] > 0) for at in literals)
        leaf = code >> 3 * BITS + 2
        return Question(leaf, self.working.group == leaf, moderators, meets, form == ALIKE)

    def _with_best_cut(self, question: Question, at: int, lanes: Lanes) -> Question:
        """With this condition's cut, if it has one, moved to its best place among all values."""
        moderator, meets = self.table.moderators[question.moderators[at]], question.meets[at]
        if moderator.kind == "nominal":
            return question
        known = ~np.isnan(moderator.values)
        with_none = question.with_condition(at, meets & ~known).yes
        with_all = question.with_condition(at, meets | known).yes
        moving, fixed = np.flatnonzero(with_none != with_all), np.flatnonzero(with_none)
        if meets[moving].all() or not meets[moving].any():
            return question
        values = moderator.values
        if values[moving[meets[moving].argmax()]] > values[moving[meets[moving].argmin()]]:
            values = -values  # now it asks for the low ones
        moving = moving[values[moving].argsort(kind="stable")]
        signs = np.append(np.ones(len(fixed)), np.where(with_all[moving], 1.0, -1.0))
        swept = self._sweep(lanes, question.leaf, np.append(fixed, moving)[None], signs)[0]
        ordered = values[moving]
        cut = _first_highest(np.where(ordered[:-1] < ordered[1:], swept[len(fixed) : -1], -np.inf))
        below, above = ordered[cut : cut + 2]
        low = (values <= below) | (values < below / 2 + above / 2)
        return question.with_condition(at, np.where(known, low, meets))

    def _new_work(self) -> Work:
        conditions, rows = self.candidates.conditions, self.working.rows
        leaves = len(self.model.units)
        literals, bins = conditions.holds.shape[1], int(conditions.bins.max(initial=0))
        parents = min(leaves * literals * (literals + THREE), _KEPT_SCALES // max(1, literals)) + 2
        return Work(
            scales=np.empty((parents, literals)),
            parents=np.full(parents, -1),
            near=np.empty((3 * np.diff(conditions.first).max(initial=0), literals)),
            sums=np.empty((PROJECTED + leaves, literals)),
            chosen=np.empty(rows, np.int64),
            by_bin=np.empty((2, bins, PROJECTED + leaves, literals)),
            binned=np.full(2, -1),
            u=np.empty(rows),
            by_moderator=np.empty((len(conditions.bins), bins)),
            cells=np.empty((bins * bins, LANES)),
            part=np.empty((bins, LANES)),
            alone=np.empty((literals // 2, LANES)),
            both=np.empty((2, LANES)),
            beam=np.empty((LANES, BEAM)),
            beam_code=np.empty((LANES, BEAM), np.int64),
            stop=np.zeros(1, np.uint8),
        )


def _log_sum(peak: Floats, total: Floats) -> Floats:
    """Down each column, the log of the sum of `total * exp(peak)`."""
    top = peak.max(axis=0, initial=-1e300)
    below = np.maximum(peak - top, -700)  # numpy's exp is slow where it underflows
    with np.errstate(divide="ignore"):
        return top + np.log((total * np.exp(below)).sum(axis=0))


def _first_highest(values: Floats) -> int:
    return int((values >= values.max() - TIE).argmax())
