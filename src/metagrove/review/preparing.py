"""From the sheets to the effects of each analysis. Those that read alike share their tables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar

import pandas as pd

from metagrove.effects import ReviewEffects, compute_effects
from metagrove.errors import InputError, NoRowsLeft, Problem
from metagrove.plan.analyses import Analysis, ByValues, Work, expand, other_outcome
from metagrove.plan.reading import SET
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
        for place, settings in main.settings.variants.items():
            if place[0] == "multiverse":
                with faults_of(work, place, problems):
                    _try_option(source, settings)
    refuse(problems)
    return prepared


def compute(validated: Prepared[Validated]) -> Effects:
    effects: Effects = Prepared(validated.work, validated.values, empty=dict(validated.empty))
    effects.declared = validated.declared

    def computed(analysis: Analysis) -> ReviewEffects:
        plan = analysis.settings.sheet_plan()
        return compute_effects(validated[analysis], plan, checks=analysis.role == "main")

    _for_each(effects, computed)
    return effects


def table_of(computed: ReviewEffects, settings: Settings) -> EffectTable:
    return review_table(computed.effects, list(settings.moderators), settings.measure)


def quick_table(source: Source, settings: Settings) -> EffectTable:
    """From the sheet to the coded table, without the coding checks."""
    plan = settings.sheet_plan()
    validated = validate_sheet(source, plan, checks=False)
    return table_of(compute_effects(validated, plan, checks=False), settings)


def count_studies(effects: Effects) -> int:
    """Over all outcomes. Where they tell studies apart in different ways, the first way counts."""
    first = effects.mains[0].settings.study
    alike = (main for main in effects.mains if main.settings.study == first)
    return len({study for main in alike for study in effects[main].effects["study"].unique()})


def exported(effects: Effects) -> dict[str, pd.DataFrame]:
    """The review's rows, by the name of their file."""
    review = effects.work.review

    def of_all_outcomes(name: str) -> pd.DataFrame:
        tables = {main.outcome: getattr(effects[main], name) for main in effects.mains}
        if not review.has_outcomes:
            return tables[effects.work.name]
        return pd.concat(tables, names=[OUTCOME, None]).reset_index(OUTCOME)

    tables = {name: of_all_outcomes(name) for name in ("effects", "excluded")}
    if review.by:  # an outcome's list would hold the rows of all the others
        rows = tables["excluded"].drop(columns=OUTCOME)
        rows["other"] = rows["reason"].str.startswith(other_outcome(review.by))
        place = [name for name in ("row", SET) if name in rows]
        rows = rows[
            rows.groupby(place, dropna=False)["row"].transform("size") == len(effects.mains)
        ]
        rows = rows.sort_values(["row", "other"], kind="stable").drop_duplicates(place)
        rows["reason"] = rows["reason"].mask(rows.pop("other"), "its outcome has no effect")
        tables["excluded"] = rows
    if len(by_row := of_all_outcomes("by_row")):
        tables["effects_by_row"] = by_row
    return tables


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
        problems += [
            replace(one, setting=("reviews", work.name, *place, *one.setting[2:]))
            for one in error.problems
            if replace(one, setting=()) not in known
        ]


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
