"""The smallest difference between subgroups that a review's tree would probably have found.

Each simulated review keeps its noise and its subgroup while the difference is scaled, so it has a
threshold above which its tree is supported. The answer is a quantile of those thresholds.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from scipy import special

from metagrove.models.model import ALPHA
from metagrove.models.studies import study_means
from metagrove.parallel import thread_map
from metagrove.plan.baseline import BaselineSettings
from metagrove.plan.simulation import DetectableSettings
from metagrove.plan.tree import TreeSettings
from metagrove.results.tree import Detectable, Planted
from metagrove.simulation.judging import Judge, judge_of
from metagrove.simulation.planting import KINDS, Planter
from metagrove.streams import stream
from metagrove.table import EffectTable, Floats
from metagrove.trees import tree_job
from metagrove.trees.inputs import Mask

_LARGEST = 8.0  # in standard deviations of a typical effect
_TOP_STEP = 300
_FIRST_STRIDE = 2
_PILOT = 5
_KEPT_REVIEWS = 64  # each is tried at several steps


class Thresholds:
    """Order statistics of the steps from which each review is detected, with few trials."""

    def __init__(self, detected: Callable[[int, int], bool], count: int, threads: int | None):
        self.detected, self.threads = detected, threads
        self.missed_at = np.full(count, -1)
        self.found_at = np.full(count, _TOP_STEP + 1)

    def step(self, rank: int, among: int, start: int) -> int:
        """The first step at which `rank` of the first reviews are detected; past the top: none."""
        if not 1 <= rank <= among:
            return 0 if rank < 1 else _TOP_STEP + 1
        missed_at, found_at, stride = self.missed_at[:among], self.found_at[:among], _FIRST_STRIDE
        while True:
            low, high = np.sort(missed_at)[rank - 1], np.sort(found_at)[rank - 1]
            if high - low <= 1:
                return int(high)
            if low < start < high:
                step = start
            elif low < 0 or high > _TOP_STEP:
                step = max(high - stride, 0) if low < 0 else min(low + stride, _TOP_STEP)
                stride *= 2
            else:
                step = (low + high) // 2
            self._try(int(step), among)
            start = -1

    def _try(self, step: int, among: int) -> None:
        open_ = np.flatnonzero(((self.missed_at < step) & (step < self.found_at))[:among])
        hits = thread_map(
            lambda at: self.detected(at, step), open_.tolist(), self.threads, "detectable effect"
        )
        self.found_at[open_[hits]] = step
        self.missed_at[open_[np.logical_not(hits)]] = step


def detectable_effect(
    table: EffectTable,
    tree: TreeSettings,
    settings: DetectableSettings,
    seed: int,
    threads: int | None = None,
    baseline: BaselineSettings | None = None,
) -> Detectable | None:
    """None where the plan asks for no simulations. `baseline` says which rows carry weight."""
    if settings.simulations == 0:
        return None
    judge = judge_of(tree_job(table, tree, baseline, seed), settings.simulations)
    planter, units = Planter(judge.table, tree.rho, judge.smallest_leaf), "studies"
    if judge.table.cluster is not None:
        units = "clusters"
    planted = _planted(planter, judge, settings.power, threads) if judge.simulations else []
    message = None
    if not judge.simulations:
        message = (
            "The smallest detectable effect was not simulated, since that would take longer than "
            "the tree itself. To have it, set the review's detectable: {simulations: 20}."
        )
    elif not planted:
        message = (
            f"No moderator divides these {units} into two subgroups of {planter.smallest} or more, "
            "so a tree could hardly have found an effect of any size."
        )
    method = (
        f"Each value comes from {judge.simulations} simulated reviews with this review's "
        "moderators, variances, studies and REML estimate of τ². The difference was planted in "
        "half of a random moderator, or where halves of two meet, in subgroups of at least "
        f"{planter.smallest} {units}. {judge.procedure}"
    )
    return Detectable(
        power=settings.power,
        simulations=judge.simulations if planted else 0,
        tau2=planter.fit.tau2,
        message=message,
        method=method if planted else None,
        planted=planted,
        summary=message or _summary(planted, settings.power),
    )


def detectable_seconds(
    table: EffectTable, tree: TreeSettings, settings: DetectableSettings
) -> float:
    """Roughly, on one thread."""
    if settings.simulations == 0:
        return 0.0
    return judge_of(tree_job(table, tree), settings.simulations).seconds()


def _planted(planter: Planter, judge: Judge, power: float, threads: int | None) -> list[Planted]:
    fit, count, seed = planter.fit, judge.simulations, judge.job.settings.seed or 0
    largest = _LARGEST * float(np.sqrt(np.median(fit.rows.v) + fit.tau2))
    # Finer steps than the simulations can tell apart would only cost trials.
    steps_to_double = min(2 * np.sqrt(count), 24)
    differences = largest * 2 ** (np.arange(-_TOP_STEP, 1) / steps_to_double)
    start = min(int(np.searchsorted(differences, _guess(planter))), _TOP_STEP)

    @lru_cache(_KEPT_REVIEWS)
    def parts(kind: str, at: int) -> tuple[Floats, Mask] | None:
        random = stream(seed, f"detectable {kind}", at)
        inside = planter.subgroup(KINDS[kind], random)
        return None if inside is None else (planter.noise(random), inside)

    def review(kind: str, at: int, step: int) -> Floats | None:
        drawn = parts(kind, at)
        return None if drawn is None else drawn[0] + differences[step] * drawn[1]

    def detected(kind: str, at: int, step: int) -> bool:
        y = review(kind, at, step)
        return y is not None and judge.supports(y)

    kinds = [kind for kind in KINDS if review(kind, 0, start) is not None]
    if kinds:
        judge.calibrate(lambda at: review(kinds[0], at, start), threads)
    # The number of thresholds below the true quantile is binomial.
    at_most = special.bdtr(np.arange(count + 1), count, power)
    low, high = np.searchsorted(at_most, [ALPHA / 2, 1 - ALPHA / 2]) + np.array([0, 1])
    ranks = {"low": low, "effect": min(max(round(power * (count + 1)), 1), count), "high": high}
    planted = []
    for kind in kinds:
        search = Thresholds(partial(detected, kind), count, threads)
        pilot = min(_PILOT, count)
        step = search.step(max(1, low * pilot // count), pilot, start)
        found: dict[str, float | None] = {}
        for name, rank in ranks.items():
            step = search.step(int(rank), count, min(step, _TOP_STEP))
            # The threshold lies between this step and the one before.
            back = {"low": 1, "effect": 0.5, "high": 0}[name] / steps_to_double
            found[name] = float(differences[step] / 2**back) if step <= _TOP_STEP else None
        start = step if step <= _TOP_STEP else start
        planted.append(Planted(kind=kind, **found, largest=largest, simulations=count))
    return planted


def _guess(planter: Planter) -> float:
    """Where searching begins. The test limits small reviews, and pruning large ones."""
    fit = planter.fit
    variances = study_means(fit.rows, planter.rho, fit.between, fit.within)[1]
    return np.sqrt(np.median(variances)) * max(
        9 * len(variances) ** -0.5, 2 * len(variances) ** -0.25
    )


def _summary(planted: list[Planted], power: float) -> str:
    sentences = []
    for row in planted:
        name = "main effect" if row.kind == "main effect" else "two-way interaction"
        if row.effect is None:
            sentences.append(
                f"No {name} up to {row.largest:.2g} would be found {power:.0%} of the time."
            )
        else:
            upper = f"over {row.largest:.2g}" if row.high is None else f"{row.high:.2g}"
            sentences.append(
                f"A {name} would be found {power:.0%} of the time from about {row.effect:.2g} "
                f"(simulation interval {row.low:.2g} to {upper})."
            )
    if len(planted) < len(KINDS):
        sentences.append("No two moderators leave enough studies for an interaction.")
    return " ".join([*sentences, "Sizes are differences between subgroups on the analysis scale."])
