"""What can be known of a review without fitting: its last faults, and the size of its work."""

from collections import Counter
from dataclasses import dataclass, field, replace

import pandas as pd

from metagrove.errors import InputError, Problem, did_you_mean
from metagrove.plan.analyses import Analysis, Work, other_outcome
from metagrove.plan.report import ReportSettings
from metagrove.plan.review import Outcome
from metagrove.results.data import Check
from metagrove.review.preparing import Effects, count_studies, faults_of, refuse, table_of
from metagrove.table import SHEET, EffectTable, name_rows

# On one core: for each, and for each of its rows.
_SECONDS = {"baseline": (0.3, 1e-5), "report": (1.8, 2e-5), "specification": (0.007, 4e-6)}
_DEPENDENT_ROW = 1.2e-3  # more in the baseline, for its robust tests and profiles
_VERDICT_SHARE = 0.3  # of a whole tree's time


@dataclass
class Checked:
    lines: list[str] = field(default_factory=list)  # what `metagrove check` prints
    seconds: Counter[str] = field(default_factory=Counter)  # by stage
    cells: int = 0  # of the largest table


def check_review(effects: Effects, fits: bool = True) -> Checked:
    """Raises one InputError with all that a later stage would refuse; or only the report."""
    work, checked = effects.work, Checked()
    problems = _check_fits(effects, checked) if fits else []
    for main in effects.mains:
        problems += _judgement_problems(effects[main].effects, main)
        checked.seconds.update({"report": _usual("report", effects[main].summary.k)})
    checked.cells = max(computed.effects.size for computed in effects.items.values())
    problems += _report_problems(effects)
    refuse(problems)
    for main in effects.mains:
        checked.lines += _account(effects, main)
    for one in effects.declared:
        if one.data_key in effects.empty:
            checked.lines.append(f"{work.name}, {one.name}: {effects.empty[one.data_key]}")
    return checked


def _usual(stage: str, rows: int) -> float:
    return _SECONDS[stage][0] + _SECONDS[stage][1] * rows


def _check_fits(effects: Effects, checked: Checked) -> list[Problem]:
    problems: list[Problem] = []
    tables = {main.data_key: table_of(effects[main], main.settings) for main in effects.mains}
    for one in effects.declared:
        if one.data_key in effects.items:
            with faults_of(effects.work, one.place, problems):
                table = tables.get(one.data_key) or table_of(effects[one], one.settings)
                checked.seconds.update(_seconds(effects.work, one, table, [*tables.values()]))
    return problems


def _seconds(
    work: Work, analysis: Analysis, table: EffectTable, others: list[EffectTable]
) -> dict[str, float]:
    """By stage. Raises what the models or the trees would."""
    from metagrove import models, simulation  # numba, which a new report can do without
    from metagrove.review.fitting import tree_job

    settings, rows, problems = analysis.settings, len(table.y), []

    def under(error: InputError, *keys: str) -> list[Problem]:
        setting = ("reviews", work.name, *keys)
        return [replace(problem, setting=setting) for problem in error.problems]

    is_main, trees = analysis.role == "main", {}
    try:
        models.check_baseline(table, settings.baseline, pooled_only=not is_main, others=others)
    except InputError as error:
        problems += under(error, "baseline")
    for name, tree in settings.trees.items():
        try:
            trees[name] = tree_job(table, settings, name, work.seed).seconds()
            if is_main and name in settings.planted_trees:
                trees[f"{name} detectable"] = simulation.detectable_seconds(
                    table, tree, settings.detectable
                )
        except InputError as error:
            problems += under(error, "trees", name)
    refuse(problems)
    verdict = _VERDICT_SHARE * trees.get(settings.primary_tree or "", 0)
    if not is_main:
        return {"trees": verdict}
    assert isinstance(settings, Outcome)
    specification = _usual("specification", rows) + verdict * settings.multiverse_trees
    return {
        "baseline": _usual("baseline", rows) + _DEPENDENT_ROW * rows * table.dependent,
        "trees": sum(trees.values()),
        "multiverse": settings.specifications * specification,
    }


def _judgement_problems(effects: pd.DataFrame, main: Analysis) -> list[Problem]:
    """Cells of the risk-of-bias columns that hold no known judgement."""
    bias, problems = main.settings.report.risk_of_bias, []
    for column in bias.columns() if bias else []:
        assert bias is not None
        cells = effects.set_index("row")[SHEET + column].dropna()
        for text in cells.unique():
            if text and bias.judgement(text) is None:
                rows = name_rows(cells.index[cells == text])
                remedy = "Correct it, or list it under risk_of_bias as low, some or high."
                message = f"'{text}' is no known judgement of the risk of bias."
                problems.append(Problem(message, remedy, main.settings.data, rows, column))
    return problems


def _report_problems(effects: Effects) -> list[Problem]:
    report: ReportSettings = effects.work.review.report
    names, problems = [one.outcome for one in effects.declared], []

    def fault(message: str, remedy: str, *keys: str) -> None:
        setting = ("reviews", effects.work.name, "report", *keys)
        problems.append(Problem(message, remedy, setting=setting))

    for key in ("assumed_risk", "certainty", "comment"):
        by_outcome = getattr(report, key)
        for name in by_outcome if isinstance(by_outcome, dict) else ():
            if name not in names:
                fault(f"'{name}' is no outcome.", did_you_mean(name, names), key, name)
    if counts := report.screening:
        analysed = count_studies(effects)
        if counts.studies - counts.not_pooled != analysed:
            fault(
                f"the screening ends in {counts.studies - counts.not_pooled:,} studies with an "
                f"effect, but {analysed:,} are analysed.",
                "Correct the counts, or give the included studies without an effect as not_pooled.",
                "screening",
            )
    return problems


def _account(effects: Effects, main: Analysis) -> list[str]:
    work, summary = effects.work, effects[main].summary
    counts, others = summary.accounting, other_outcome(work.review.by)
    name = f"{work.name}, {main.outcome}" if work.review.has_outcomes else work.name
    combined = f" and are combined into {summary.k}" * (summary.k != counts.included)
    reasons = [entry for entry in counts.reasons if not entry.reason.startswith(others)]
    rows = counts.included + sum(entry.rows for entry in reasons)
    studies = f"{summary.studies} stud{'y' if summary.studies == 1 else 'ies'}"
    whose = "its" if others else "the"
    return [
        f"{name}: {counts.included} of {whose} {rows} rows in {main.settings.data} "
        f"give an effect{combined}, from {studies}",
        *(f"  excluded, {entry.rows}: {entry.reason}" for entry in reasons),
        *(f"  please check {_query(check)}" for check in summary.checks),
    ]


def _query(check: Check) -> str:
    rows, places = check.rows, [f"column '{check.column}'"] if check.column else []
    if rows:
        places.append(f"row{'s' * (len(rows) > 1)} {name_rows(rows)}")
    return f"{', '.join(places) or 'the sheet'}: {check.message}"
