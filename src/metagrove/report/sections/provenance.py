"""Where the results come from, and how they stand to a preregistered plan."""

from typing import Any

from metagrove.report import words
from metagrove.report.content import (
    Block,
    Column,
    Heading,
    Paragraph,
    Section,
    tabulate,
    text_column,
)
from metagrove.report.words import Result

_ANALYSES = {"data": "Data preparation", "baseline": "Baseline", "simulation": "Simulation"}
_EVERY_ROW = 1000


def status(results: Result, analysis: str) -> str:
    """Preregistered, amended or post hoc; nothing where no plan was frozen."""
    registration = results.get("preregistration")
    marks = registration["analyses"] if registration else []
    return next((mark["status"] for mark in marks if mark["analysis"] == analysis), "")


def standing(registration: Result | None) -> str:
    if registration is None:
        return ""
    statuses = [mark["status"] for mark in registration["analyses"]]
    if set(statuses) == {"preregistered"} and not registration["deviations"]:
        return "Every analysis follows the preregistered plan."
    deviations = words.count(len(registration["deviations"]), "deviation")
    tally = [f"{statuses.count(name)} {name}" for name in dict.fromkeys(statuses)]
    return (
        f"Analyses: {words.listing(tally)}. “Provenance” lists {deviations} from the "
        "preregistered plan."
    )


def provenance_section(results: Result) -> Section:
    record = {}
    if "data" in results:
        record = {"Data file": results["data"]["file"], "SHA-256": results["data"]["sha256"]}
    record["Seed"] = str(results["seed"])
    for name, tree in results.get("trees", {}).items():
        if tree["settings"]["seed"] != results["seed"]:
            record[f"Seed of the tree “{name}”"] = str(tree["settings"]["seed"])
    record["Software"] = ", ".join(f"{name} {at}" for name, at in results["versions"].items())
    blocks: list[Block] = [
        Paragraph(
            "The same inputs and versions give the same results. The command “metagrove audit” "
            "recomputes everything here and names any difference."
        ),
        tabulate(
            "provenance",
            "Inputs and software.",
            [{"item": item, "value": value} for item, value in record.items()],
            [text_column("Item", "item"), text_column("Value", "value")],
        ),
        Heading("Preregistration"),
        *_registration(results.get("preregistration")),
    ]
    return Section("provenance", "Provenance", blocks)


def _registration(registration: Result | None) -> list[Block]:
    if registration is None:
        return [Paragraph("No plan was frozen, so no analysis is marked as preregistered.")]
    deviations = [
        {**row, "registered": _setting(row["registered"]), "run": _setting(row["run"])}
        for row in registration["deviations"]
    ]

    def analysis(row: Result) -> str:
        return _ANALYSES.get(row["analysis"]) or f"Tree “{row['analysis'].partition('.')[2]}”"

    return [
        Paragraph(
            f"The frozen plan has the digest {registration['digest']}. Only a deposit of this "
            "digest with a registry shows when it was frozen. An analysis is amended when it was "
            "changed with a dated reason, and post hoc when it was changed or added without one."
        ),
        tabulate(
            "preregistration",
            "Each analysis against the preregistered plan.",
            registration["analyses"],
            [Column("Analysis", analysis, numeric=False), text_column("Status", "status")],
            most=_EVERY_ROW,
        ),
        Paragraph("" if deviations else "There are no deviations."),
        tabulate(
            "deviations",
            "Deviations from the preregistered plan.",
            deviations,
            [
                text_column("Setting", "setting"),
                text_column("Registered", "registered"),
                text_column("Run", "run"),
                text_column("Date", "date"),
                Column("Reason", lambda row: row["reason"] or "None declared", numeric=False),
            ],
            most=_EVERY_ROW,
        ),
    ]


def _setting(value: Any) -> str:
    if value is None:
        return "not set"
    if isinstance(value, dict):
        parts = (f"{key}: {_setting(part)}" for key, part in value.items() if part is not None)
        return f"{{{', '.join(parts)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_setting, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
