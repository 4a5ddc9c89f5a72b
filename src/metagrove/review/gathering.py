"""A review's results, from those of its stages."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from metagrove.measures import MEASURES
from metagrove.plan.analyses import Analysis
from metagrove.plan.reading import SET
from metagrove.results.base import Result
from metagrove.results.baseline import Baseline, Estimate
from metagrove.results.registration import Provenance
from metagrove.results.review import (
    Absolute,
    Choice,
    Findings,
    Multiverse,
    OneOutcome,
    OptionSummary,
    ReviewResults,
    SeveralOutcomes,
    Specification,
    TreeFinding,
    Variant,
    same_conclusion,
)
from metagrove.results.tree import TreeResult
from metagrove.review.preparing import Effects, count_studies
from metagrove.table import COUNTS, REVERSED

Judged = TypeVar("Judged", bound=Variant)


class Baselines(Result):
    """By the analyses' names."""

    mains: dict[str, Baseline]
    variants: dict[str, Estimate]


class Trees(Result):
    """By the analyses' names."""

    mains: dict[str, dict[str, TreeResult]]
    variants: dict[str, TreeFinding]


class Specifications(Result):
    """A run of each outcome's specifications."""

    batch: int
    outcomes: dict[str, list[Specification]]


def gather(
    effects: Effects,
    baselines: Baselines,
    trees: Trees,
    multiverse: Sequence[Specifications],
    provenance: Provenance,
) -> ReviewResults:
    batches = sorted(multiverse, key=lambda one: one.batch)
    found = {
        main.outcome: _findings(main, effects, baselines, trees, batches) for main in effects.mains
    }
    results = _review(effects, found, provenance)
    for findings, main in zip(results.each_outcome(), effects.mains, strict=True):
        findings.attach(effects[main].effects, effects[main].excluded)
    return results


def _review(effects: Effects, found: dict[str, Findings], provenance: Provenance) -> ReviewResults:
    work = effects.work
    title, plan = work.review.title or work.name, work.review.resolved()
    if not work.review.has_outcomes:
        own: dict[str, Any] = dict(found[work.name]) | {"title": title, "plan": plan}
        return OneOutcome(**dict(provenance), **own)
    # Outcomes may overlap, as where one holds the rows of all the others.
    tables = [
        effects[main].effects.filter(["study", "row", SET, "yi", "vi"]) for main in effects.mains
    ]
    distinct = pd.concat(tables).drop_duplicates()
    return SeveralOutcomes(
        **dict(provenance),
        name=work.name,
        title=title,
        plan=plan,
        k=len(distinct),
        studies=count_studies(effects),
        outcomes=found,
        without_effects={
            one.outcome: effects.empty[one.data_key]
            for one in effects.declared
            if one.role == "main" and one.outcome not in found
        },
    )


def _findings(
    main: Analysis,
    effects: Effects,
    baselines: Baselines,
    trees: Trees,
    batches: Sequence[Specifications],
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
        multiverse=_summarise(crossed, settings.measure) if crossed else None,
        absolute=_absolute(main, effects[main].effects, baseline.pooled),
        certainty=_of_outcome(settings.report.certainty, main),
        comment=_of_outcome(settings.report.comment, main),
        current_defaults=next(
            (variant(one) for one in variants if one.role == "current defaults"), None
        ),
    )


def _of_outcome(setting: Any, main: Analysis) -> Any:
    return setting.get(main.outcome) if isinstance(setting, dict) else setting


def _absolute(main: Analysis, effects: pd.DataFrame, pooled: Estimate) -> list[Absolute]:
    measure, assumed = MEASURES[main.settings.measure], main.settings.report.assumed_risk
    if measure.risk_at is None or pooled.estimate is None:
        return []
    risks = given = _of_outcome(assumed, main) or []
    # A reversed row counts the opposite event, so its risk is not the review's.
    if not given and measure.counts == "table" and REVERSED in effects:
        own = effects[~effects[REVERSED]]
        events, totals = own[COUNTS[2]], own[COUNTS[3]]
        typical = (events / totals).median(), events.sum() / (totals.sum() or 1)
        risks = [risk for risk in typical if 0 < risk < 1][:1]
    values = {"risk": pooled.estimate, "risk_low": pooled.ci_low, "risk_high": pooled.ci_high}
    return [
        Absolute(
            assumed=risk,
            from_studies=not given,
            **{key: None if y is None else measure.risk_at(y, risk) for key, y in values.items()},
        )
        for risk in risks
    ]


def _summarise(judged: Sequence[Specification], measure: str) -> Multiverse:
    """`judged` have been held against the main analysis, whose measure this is."""

    def estimates(among: Sequence[Specification]) -> list[float]:
        values = (one.pooled and one.pooled.estimate for one in among if one.measure == measure)
        return [value for value in values if isinstance(value, float)]

    def median(among: Sequence[Specification]) -> float | None:
        return float(np.median(values)) if (values := estimates(among)) else None

    def share(flags: Sequence[bool | None]) -> float | None:
        known = [flag for flag in flags if flag is not None]
        return sum(known) / len(known) if known else None

    choices = []
    for choice in judged[0].options:
        options = []
        for option in dict.fromkeys(one.options[choice] for one in judged):
            own = [one for one in judged if one.options[choice] == option and one.is_fitted]
            same = share([one.same_conclusion for one in own])
            options.append(
                OptionSummary(
                    option=option, fitted=len(own), median=median(own), same_conclusion=same
                )
            )
        medians = [option.median for option in options if option.median is not None]
        spread = max(medians) - min(medians) if medians else None
        choices.append(Choice(choice=choice, spread=spread, options=options))
    return Multiverse(
        specifications=list(judged),
        fitted=sum(one.is_fitted for one in judged),
        median=median(judged),
        low=min(estimates(judged), default=None),
        high=max(estimates(judged), default=None),
        same_conclusion=share([one.same_conclusion for one in judged]),
        tree_holds=share([tree.holds for one in judged for tree in one.trees.values()]),
        choices=sorted(choices, key=lambda choice: -(choice.spread or 0)),
    )
