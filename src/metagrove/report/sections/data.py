"""What became of each row of the sheet, and what the coding checks found."""

from typing import Any, NamedTuple

import numpy as np

from metagrove.effects.observed import observed
from metagrove.plan.reading import SET
from metagrove.plan.report import Screening
from metagrove.plan.sheet import EFFECT_COLUMNS
from metagrove.report import phrases, pictures, words
from metagrove.report.content import Blocks, Heading, Paragraph, Table
from metagrove.report.labels import Labels
from metagrove.report.scale import Scale
from metagrove.report.tabulation import Tabulation, flat
from metagrove.results.review import Findings
from metagrove.table import SHEET

_ROWS_NAMED, _MODERATORS_SHOWN = 12, 4


class _Fate(NamedTuple):
    outcome: str
    detail: str
    rows: int
    numbers: str


def selection(screening: Screening | None) -> Blocks:
    if screening is None:
        return []
    flow, pooled = pictures.flow(screening), screening.studies - screening.not_pooled
    others = sum(screening.other_sources.values())
    elsewhere = f", and other sources {words.count(others, 'report')}" * bool(others)
    text = (
        f"The searches found {words.count(sum(screening.identified.values()), 'record')}"
        f"{elsewhere}. "
        f"After screening, {words.count(screening.assessed, 'report')} "
        f"{'was' if screening.assessed == 1 else 'were'} assessed for eligibility. "
        f"The review includes {words.studies(screening.studies)}"
        f"{f', and the meta-analysis {pooled:,} of them' * bool(screening.not_pooled)}."
    )
    return [Paragraph(text, see=[flow]), flow]


def judged_alike(each: list[Findings]) -> bool:
    """Whether all outcomes have the same studies with the same risk of bias."""

    def judgements(found: Findings) -> set[tuple[Any, ...]]:
        bias = found.settings.report.risk_of_bias
        columns = ["study", *(SHEET + name for name in (bias.columns() if bias else []))]
        return {
            *found.effects[columns].astype(object).fillna("").itertuples(index=False, name=None)
        }

    return all(judgements(found) == judgements(each[0]) for found in each[1:])


def risk_of_bias(found: Findings) -> tuple[Blocks, Blocks]:
    """For the main text, and for the supplement."""
    bars, lights = pictures.risk_of_bias_summary(found), pictures.risk_of_bias(found)
    if bars is None:
        return [], []
    text = "The judgements of risk of bias are those of the review’s authors."
    return [Paragraph(text, see=[bars, lights]), bars], [lights]


def data(found: Findings, other_outcomes: tuple[str, ...]) -> Blocks:
    """Reasons that start with `other_outcomes` are those of rows that belong elsewhere."""
    counts, excluded = found.accounting, found.excluded
    reasons = [one for one in counts.reasons if not one.reason.startswith(other_outcomes)]
    numbers = excluded.groupby("reason")["row"].unique()
    fates = [_Fate("Included", route.route, route.rows, "") for route in counts.routes]
    for one in reasons:
        fate = "Control" if one.reason.startswith("arms: the control") else "Left out"
        fates.append(_Fate(fate, one.reason, one.rows, _some(numbers[one.reason].tolist())))
    total, left_out = sum(fate.rows for fate in fates), sum(one.rows for one in reasons)
    sheet = "the stacked sheet’s" if SET in found.effects else "the sheet’s"
    whose = sheet if total == counts.raw else "this outcome’s"
    fate = f"{counts.included:,} gave an effect size and {left_out:,} did not"
    text = words.sentences(
        f"Of {whose} {words.count(total, 'row')}, "
        f"{fate if left_out else 'each gave an effect size'}.",
        f"They were combined into {words.count(found.k, 'effect')}." * bool(counts.merged),
        "Row numbers are those that a spreadsheet shows.",
    )
    own = excluded[~excluded["reason"].str.startswith(other_outcomes)]
    accounting = (
        Tabulation(fates)
        .text("Fate", lambda row: row.outcome)
        .text("Source of the effect size, or reason", lambda row: row.detail)
        .numbers("Rows", lambda row: row.rows)
        .text("Row numbers", lambda row: row.numbers)
        .table(
            "accounting",
            f"What became of {whose} {words.count(total, 'row')}.",
            "data/processed has excluded.csv, which lists every row that was left out."
            * (len(own) > _ROWS_NAMED),
        )
    )
    label = Labels(found).moderator
    missing = (
        Tabulation(row for row in counts.missing if row.rows)
        .text("Moderator", lambda row: label(row.moderator))
        .numbers("Effects", lambda row: row.rows)
        .table("missing", "Effects that lack a moderator’s value.")
    )
    tables = [accounting, _corrections(found), missing, _effects(found)]
    return [Paragraph(text), *tables, *_checks(found)]


def _some(rows: list[int]) -> str:
    return words.listing(rows, _ROWS_NAMED)


def _corrections(found: Findings) -> Table:
    return (
        Tabulation(found.corrections)
        .text("File", lambda row: row["file"], len({row["file"] for row in found.corrections}) > 1)
        .text("Row", lambda row: str(row["row"]))
        .text("Column", lambda row: row["column"])
        .text("The sheet has", lambda row: row["was"])
        .text("Read as", lambda row: row["value"])
        .text("Reason", lambda row: row["reason"])
        .table("corrections", "Cells that the plan corrects. The sheet itself is untouched.")
    )


def _effects(found: Findings) -> Table:
    scale, labels, moderators = Scale.of(found), Labels(found), [*found.settings.moderators]
    table = found.effects[[*EFFECT_COLUMNS, *[SET] * (SET in found.effects), *moderators]]
    for name, tree in found.trees.items():
        if tree.leaves > 1:
            rules = np.array([*(group.rule for group in tree.subgroups), None])
            table = table.assign(**{f"subgroup_{name}": rules[tree.membership]})
    familiar = zip(*observed(found.effects, found.measure, scale.level), strict=True)
    records: Any = table.to_dict("records")

    def effect(values: tuple[float, ...]) -> str:
        shown = [scale.record.scale.in_units(value) for value in values]
        return "not estimable" if np.isnan(shown[0]) else scale.with_interval(shown, scale.unit)

    def place(record: dict[str, Any]) -> str:
        return f"{record['row']} ({record[SET]})" if record.get(SET) else str(record["row"])

    def size(n1: float, n2: float) -> str:
        return " / ".join(words.plain(round(n, 1)) for n in (n1, n2) if n == n)

    def coded(name: str, value: Any) -> str:
        if isinstance(value, str):
            return labels.level(name, value)
        return "" if value is None or value != value else f"{value:.6g}".replace("-", "−")

    columns = (
        Tabulation(zip(records, familiar, strict=True))
        .text("Study", lambda row: row[0]["label"])
        .numbers("Row", lambda row: place(row[0]))
        .numbers("Sample size", lambda row: size(row[0]["n1"], row[0]["n2"]))
    )
    for name in moderators[:_MODERATORS_SHOWN]:
        columns.text(labels.moderator(name), lambda row: coded(name, row[0][name]))  # noqa: B023
    return (
        columns.numbers(phrases.header(scale), lambda row: effect(row[1]))
        .text("Source", lambda row: row[0]["route"], len(found.accounting.routes) > 1)
        .table(
            "effects",
            "The studies and their effects.",
            "tables/effects.csv has the other moderators." * (len(moderators) > _MODERATORS_SHOWN),
            record=lambda row: row[0],
        )
    )


def _checks(found: Findings) -> Blocks:
    if not found.checks:
        return [Paragraph("The coding checks found nothing to query.")]
    table = (
        Tabulation(found.checks)
        .text("Query", lambda check: check.message)
        .text("Column", lambda check: check.column)
        .text("Rows", lambda check: _some(check.rows))
        .table(
            "checks",
            "Queries about the coding.",
            record=lambda check: flat(check) | {"rows": ", ".join(map(str, check.rows))},
        )
    )
    opening = "These may be slips in the coding, and are worth comparing with the papers."
    return [Heading("Coding checks"), Paragraph(f"{opening} No value was changed."), table]
