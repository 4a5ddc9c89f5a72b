"""From validated studies to the effects table."""

from collections.abc import Mapping
from pathlib import Path

from metagrove.effects import compute_effects
from metagrove.plan.sheet import SheetPlan
from metagrove.records import Record, read_json, write_json
from metagrove.sheets import Validated
from metagrove.stages.frames import read_frame, write_frame


def write_effects(
    settings: Record, inputs: Mapping[str, str], effects: Path, excluded: Path, summary: Path
) -> None:
    tables = read_frame(inputs["studies"]), read_frame(inputs["excluded"])
    validated = Validated(*tables, read_json(inputs["notes"]))
    computed = compute_effects(validated, SheetPlan.checked(settings["sheet"]))
    write_frame(computed.effects, effects)
    write_frame(computed.excluded, excluded)
    counts = {"k": len(computed.effects), "studies": computed.effects["study"].nunique()}
    write_json(summary, {**counts, "accounting": computed.accounting, "checks": computed.checks})
