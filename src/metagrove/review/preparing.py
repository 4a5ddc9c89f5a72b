"""From the sheets to the effects of each analysis. Those that read alike share their tables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar

import pandas as pd

from metagrove.effects import ReviewEffects, compute_effects
from metagrove.errors import InputError, NoRowsLeft, Problem
from metagrove.plan.analyses import Analysis, ByValues, Work, expand
from metagrove.plan.review import Outcome, Settings
from metagrove.sheets import Source, Validated, outcome_values, validate_sheet
from metagrove.table import OUTCOME, EffectTable, review_table

Item = TypeVar("Item")


@dataclass
class Prepared(Generic[Item]):
    """By each analysis' `data_key`: its tables, or why it has none."""

    work: Work
    values: ByValues
    items: dict[str, Item] = field(default_factory=dict)
    empty: dict[str, str] = field(default_factory=dict)

    @cached_property
    def declared(self) -> list[Analysis]:
        return expand(self.work, self.values)

    @property
    def mains(self) -> list[Analysis]:
        return [a for a in self.declared if a.role == "main" and a.data_key in self.items]

    def variants_of(self, main: Analysis) -> list[Analysis]:
        return [a for a in self.declared if a.role != "main" and a.outcome == main.outcome]

    def __getitem__(self, analysis: Analysis) -> Item:
        return self.items[analysis.data_key]


Effects = Prepared[ReviewEffects]


def validate(work: Work, source: Source) -> Prepared[Validated]:
    """Raises one InputError with the faults of every analysis, and of each multiverse option."""
    review = work.review
    values = outcome_values(source, review.sheet_plan(), review.by) if review.by else []
    prepared: Prepared[Validated] = Prepared(work, values)

    def validated(analysis: Analysis) -> Validated:
        plan = analysis.settings.sheet_plan()
        return validate_sheet(source, plan, analysis.carried, checks=analysis.role == "main")

    _for_each(prepared, validated)
    problems: list[Problem] = []
    for main in prepared.mains:
        assert isinstance(main.settings, Outcome)
        for place, change in main.settings.changes().items():
            if place[0] == "multiverse":
                with faults_of(work, place, problems):
                    _try_option(source, main.settings.under(change))
    refuse(problems)
    return prepared


def compute(validated: Prepared[Validated]) -> Effects:
    effects: Effects = Prepared(validated.work, validated.values, empty=dict(validated.empty))
    effects.declared = validated.declared
    _for_each(effects, lambda one: compute_effects(validated[one], one.settings.sheet_plan()))
    return effects


def table_of(computed: ReviewEffects, settings: Settings) -> EffectTable:
    return review_table(computed.effects, list(settings.moderators), settings.measure)


def quick_table(source: Source, settings: Settings) -> EffectTable:
    """From the sheet to the coded table, without the coding checks."""
    plan = settings.sheet_plan()
    return table_of(compute_effects(validate_sheet(source, plan, checks=False), plan), settings)


def exported(effects: Effects) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The review's included and excluded rows. Under `by`, no outcome lists another's rows."""
    review, mains = effects.work.review, effects.mains
    if not review.has_outcomes:
        return effects[mains[0]].effects, effects[mains[0]].excluded
    included, excluded = (
        pd.concat({a.outcome: getattr(effects[a], name) for a in mains}, names=[OUTCOME, None])
        .reset_index(OUTCOME)
        .reset_index(drop=True)
        for name in ("effects", "excluded")
    )
    if review.by:
        elsewhere = excluded["reason"].str.startswith(other_outcome(review.by))
        rows = excluded.groupby("row")["reason"].transform("size")
        excluded = excluded.assign(elsewhere=elsewhere)[(rows == len(mains)) | ~elsewhere]
        excluded = excluded.sort_values(["row", "elsewhere"], kind="stable").drop_duplicates("row")
        excluded = excluded[["row", "reason"]]
        unused = excluded["reason"].str.startswith(other_outcome(review.by))
        excluded.loc[unused, "reason"] = "no row of its outcome gives an effect, or is included"
    return included, excluded


def other_outcome(by: list[str]) -> tuple[str, ...]:
    """How the reasons begin for which an outcome leaves out the rows of the others."""
    return tuple(f"include: {column} is not " for column in by)


@contextmanager
def faults_of(work: Work, place: tuple[str, ...], problems: list[Problem]) -> Iterator[None]:
    """Gathers what is raised, as the faults of the variant or outcome at `place`."""
    try:
        yield
    except InputError as error:
        if not place:
            problems += error.problems
            return
        known = {replace(problem, setting=()) for problem in problems}
        setting = ("reviews", work.name, *place)
        problems += [replace(one, setting=setting) for one in error.problems if one not in known]


def refuse(problems: list[Problem]) -> None:
    if problems:
        raise InputError(dict.fromkeys(problems))


def _try_option(source: Source, settings: Settings) -> None:
    try:
        quick_table(source, settings)
    except NoRowsLeft:
        return  # its specifications are listed with that reason


def _for_each(prepared: Prepared[Item], make: Callable[[Analysis], Item]) -> None:
    """A variant or a `by` outcome may be left without rows, unless all of its kind are."""
    problems: list[Problem] = []
    for analysis in sorted(prepared.declared, key=lambda one: one.role != "main"):
        if analysis.data_key in prepared.items or analysis.data_key in prepared.empty:
            continue
        with faults_of(prepared.work, analysis.place, problems):
            try:
                prepared.items[analysis.data_key] = make(analysis)
            except NoRowsLeft as error:
                if analysis.role == "main" and not prepared.work.review.by:
                    raise
                message = error.problems[0].message
                prepared.empty[analysis.data_key] = message[:1].upper() + message[1:]
    if not problems and not prepared.mains:
        message = f"no outcome has an effect. {prepared.empty[prepared.declared[0].data_key]}"
        problems.append(Problem(message, "Check those settings.", prepared.work.review.data))
    refuse(problems)
