"""Every combination of a multiverse's options."""

import hashlib
from itertools import groupby

import numpy as np
from pydantic import ValidationError

from metagrove.errors import InputError
from metagrove.models import check_baseline
from metagrove.parallel import thread_map
from metagrove.plan.analyses import Analysis, ByValues, Work, outcomes, specifications
from metagrove.plan.base import explain
from metagrove.plan.changes import Change
from metagrove.plan.review import Outcome, Settings
from metagrove.results.review import Specification, Variant
from metagrove.review import fitting
from metagrove.review.gathering import Specifications
from metagrove.review.preparing import quick_table
from metagrove.sheets import Source
from metagrove.table import EffectTable


def run_batch(
    work: Work, source: Source, values: ByValues, batch: int, batches: int
) -> Specifications:
    found = {}
    for name, outcome in outcomes(work.review, work.name, values).items():
        every = list(specifications(outcome))
        # Neighbours share most options, and so most of their work.
        own = every[len(every) * batch // batches : len(every) * (batch + 1) // batches]
        found[name] = _fitted(outcome, own, source, work.seed)
    return Specifications(batch=batch, outcomes=found)


def _fitted(
    outcome: Outcome, chosen: list[dict[str, str]], source: Source, seed: int
) -> list[Specification]:
    found: dict[int, Variant] = {}
    analyses = []
    bare: Change = {} if outcome.multiverse_trees else {"trees": {}}
    for at, options in enumerate(chosen):
        changes = [outcome.multiverse[choice][option] for choice, option in options.items()]
        try:
            analyses.append((at, Analysis("", "specification", "", outcome.under(*changes, bare))))
        except ValidationError as error:
            found[at] = Variant(message=explain(Settings, error)[0][1].message)
    analyses.sort(key=lambda pair: pair[1].data_key)
    alike = [list(group) for _, group in groupby(analyses, key=lambda pair: pair[1].data_key)]
    known: dict[tuple[str, str, str], Variant] = {}

    def fit(group: list[tuple[int, Analysis]]) -> None:
        try:
            table = quick_table(source, group[0][1].settings)
        except InputError as error:
            found.update((at, _refused(error)) for at, _ in group)
            return
        content = _digest(table)
        for at, analysis in group:
            key = content, analysis.baseline_key, analysis.tree_key if not bare else ""
            if key not in known:
                known[key] = _variant(table, analysis.settings, seed)
            found[at] = known[key]

    thread_map(fit, alike, 1, "specifications")
    return [Specification(**dict(found[at]), options=one) for at, one in enumerate(chosen)]


def _variant(table: EffectTable, settings: Settings, seed: int) -> Variant:
    try:
        check_baseline(table, settings.baseline, pooled_only=True)
        pooled, trees = fitting.pool(table, settings), {}
        if settings.primary_tree:
            trees[settings.primary_tree] = fitting.tree_finding(table, settings, seed)
    except InputError as error:
        return _refused(error)
    return Variant.of(settings.measure, len(table.y), len(table.study_names), pooled, trees)


def _refused(error: InputError) -> Variant:
    return Variant(message=str(error.problems[0]))


def _digest(table: EffectTable) -> str:
    """Equal where different settings have led to the same effects."""
    digest = hashlib.sha256(str(table.measure).encode())
    counts = vars(table.counts).values() if table.counts else ()
    for values in (*vars(table).values(), *counts):
        digest.update(values.tobytes() if isinstance(values, np.ndarray) else b"|")
    return digest.hexdigest()
