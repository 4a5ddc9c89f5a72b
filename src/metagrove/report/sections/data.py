"""What became of each row of the sheet, and what the coding checks found."""

from typing import Any

import pandas as pd

from metagrove.report import words
from metagrove.report.content import (
    Block,
    Column,
    Heading,
    Paragraph,
    Section,
    Table,
    column,
    count_column,
    tabulate,
    text_column,
)
from metagrove.report.sections.provenance import status
from metagrove.report.words import Result

_ROW = column("Row", "row", show=str)


def data_section(results: Result, effects: pd.DataFrame, excluded: pd.DataFrame) -> Section:
    accounting, checks = results["accounting"], results["checks"]
    raw, left_out = accounting["raw"], accounting["excluded"]
    fate = (
        f"{accounting['included']:,} gave an effect size and {left_out:,} "
        f"{'was' if left_out == 1 else 'were'} left out"
        if left_out
        else "each gave an effect size"
    )
    rows = [
        {"outcome": "Included", "detail": route["route"], "rows": route["rows"]}
        for route in accounting["routes"]
    ] + [
        {"outcome": "Left out", "detail": reason["reason"], "rows": reason["rows"]}
        for reason in accounting["reasons"]
    ]
    blocks: list[Block] = [
        Paragraph(
            words.sentences(
                f"Of the sheet’s {words.count(raw, 'row')}, {fate}.",
                _dependence(results),
                "Row numbers are those that a spreadsheet shows.",
            )
        ),
        tabulate(
            "accounting",
            f"What became of the sheet’s {words.count(raw, 'row')}.",
            rows,
            [
                text_column("Outcome", "outcome"),
                text_column("Source of the effect size, or reason", "detail"),
                count_column("Rows", "rows"),
            ],
        ),
        _effects(results, effects),
        tabulate(
            "excluded",
            "Rows left out.",
            _records(excluded),
            [text_column("Row", "row"), text_column("Reason", "reason")],
            most=5,
        ),
        tabulate(
            "missing",
            "Included rows that lack a moderator’s value.",
            [row for row in accounting["missing"] if row["rows"]],
            [text_column("Moderator", "moderator"), count_column("Rows", "rows")],
        ),
        Heading("Coding checks"),
        Paragraph(
            "These may be slips in the coding, and are worth comparing with the papers. "
            "No value was changed."
            if checks
            else "The checks found nothing to query."
        ),
        tabulate(
            "checks",
            "Queries about the coding.",
            [{**check, "rows": ", ".join(map(str, check["rows"]))} for check in checks],
            [
                text_column("Query", "message"),
                text_column("Column", "column"),
                Column("Rows", _some_rows, numeric=False),
            ],
        ),
    ]
    return Section("data", "Data", blocks, status(results, "data"))


def _dependence(results: Result) -> str:
    if results["studies"] < results["k"]:
        return (
            f"The effects come from {words.studies(results['studies'])}, and every analysis "
            "allows for the dependence between effects of one study."
        )
    if results["plan"]["study"] is None:
        return "The plan declares every row an independent study."
    return "Each study has one effect."


def _effects(results: Result, effects: pd.DataFrame) -> Table:
    table = effects[["row", "study", "label", "yi", "vi", "route", "n1", "n2"]]
    for name, tree in results["trees"].items():
        if tree["leaves"] > 1:
            rules = [group["rule"] for group in tree["subgroups"]] + [None]
            table = table.assign(**{f"subgroup_{name}": [rules[at] for at in tree["membership"]]})
    return tabulate(
        "effects",
        "The effect sizes.",
        _records(table),
        [text_column("Study", "label"), _ROW, column("Effect", "yi"), column("Variance", "vi")],
        most=5,
    )


def _records(frame: pd.DataFrame) -> Any:
    return frame.to_dict("records")


def _some_rows(check: Result) -> str:
    return words.listing(check["rows"].split(", ")) or words.MISSING
