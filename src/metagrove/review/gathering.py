"""A review's results, from those of its stages."""

from collections.abc import Sequence
from typing import TypeVar

from metagrove.measures import MEASURES
from metagrove.plan.analyses import Analysis
from metagrove.results.baseline import Estimate
from metagrove.results.review import (
    Findings,
    OneOutcome,
    Provenance,
    ReviewResults,
    SeveralOutcomes,
    TreeFinding,
    Variant,
)
from metagrove.review.fitting import Baselines, Trees
from metagrove.review.multiverse import Batch, summarise
from metagrove.review.preparing import Effects

Judged = TypeVar("Judged", bound=Variant)


def gather(
    effects: Effects,
    baselines: Baselines,
    trees: Trees,
    multiverse: Sequence[Batch],
    provenance: Provenance,
) -> ReviewResults:
    work, batches = effects.work, sorted(multiverse, key=lambda one: one.batch)
    found = {
        main.outcome: _findings(main, effects, baselines, trees, batches) for main in effects.mains
    }
    title, plan = work.review.title or work.name, work.review.resolved()
    if not work.review.has_outcomes:
        own = dict(found[work.name]) | {"title": title, "plan": plan}
        return OneOutcome(**dict(provenance), **own)
    tables = [effects[main].effects for main in effects.mains]
    return SeveralOutcomes(
        **dict(provenance),
        name=work.name,
        title=title,
        plan=plan,
        k=sum(map(len, tables)),
        studies=len({study for table in tables for study in table["study"].unique()}),
        outcomes=found,
        without_effects={
            one.outcome: effects.empty[one.data_key]
            for one in effects.declared
            if one.role == "main" and one.outcome not in found
        },
    )


def same_conclusion(main: Estimate, other: Estimate, has_null: bool) -> bool | None:
    """Both intervals lie on one side of no effect, or both hold it.

    A proportion has no such value, so there the other estimate must lie in the main interval.
    """
    if main.ci_low is None or main.ci_high is None:
        return None
    if other.estimate is None or other.ci_low is None or other.ci_high is None:
        return None
    if not has_null:
        return main.ci_low <= other.estimate <= main.ci_high
    return (main.ci_low > 0, main.ci_high < 0) == (other.ci_low > 0, other.ci_high < 0)


def _findings(
    main: Analysis, effects: Effects, baselines: Baselines, trees: Trees, batches: Sequence[Batch]
) -> Findings:
    settings, baseline, grown = main.settings, baselines.mains[main.name], trees.mains[main.name]
    primary = TreeFinding.of(grown[settings.primary_tree]) if settings.primary_tree else None
    has_null = MEASURES[settings.measure].signed

    def judged(variant: Judged) -> Judged:
        same = None
        if variant.pooled and (has_null or variant.measure == settings.measure):
            same = same_conclusion(baseline.pooled, variant.pooled, has_null)
        held = {
            name: tree.model_copy(update={"holds": primary and tree.agrees_with(primary)})
            for name, tree in variant.trees.items()
        }
        return variant.model_copy(update={"same_conclusion": same, "trees": held})

    def variant(one: Analysis) -> Variant:
        if one.data_key in effects.empty:
            return Variant(measure=one.settings.measure, message=effects.empty[one.data_key])
        counted, tree = effects[one].summary, trees.variants.get(one.name)
        own = {one.settings.primary_tree or "": tree} if tree else {}
        pooled = baselines.variants[one.name]
        return judged(Variant.of(one.settings.measure, counted.k, counted.studies, pooled, own))

    variants = effects.variants_of(main)
    crossed = [judged(one) for batch in batches for one in batch.outcomes[main.outcome]]
    return Findings(
        name=main.outcome,
        title=settings.title or main.outcome,
        plan=settings.resolved(),
        measure=settings.measure,
        **dict(effects[main].summary),
        **dict(baseline),
        trees=grown,
        primary_tree=settings.primary_tree,
        sensitivity={one.variant: variant(one) for one in variants if one.role == "sensitivity"},
        multiverse=summarise(crossed, settings.measure) if crossed else None,
        current_defaults=next(
            (variant(one) for one in variants if one.role == "current defaults"), None
        ),
    )
