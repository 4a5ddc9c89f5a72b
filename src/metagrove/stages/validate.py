"""From a raw sheet to validated studies."""

from pathlib import Path

from metagrove.errors import InputError, Problem
from metagrove.plan.sheet import SheetPlan
from metagrove.records import Record, file_digest, write_json
from metagrove.sheets import validate_sheet
from metagrove.stages.frames import write_frame


def validate(settings: Record, folder: str, studies: Path, excluded: Path, notes: Path) -> None:
    sheet = Path(folder, settings["file"])
    validated = validate_sheet(sheet, SheetPlan.checked(settings["sheet"]))
    if file_digest(sheet) != settings["sha256"]:
        raise InputError(Problem("It changed during the run.", "Run it again.", settings["file"]))
    write_frame(validated.studies, studies)
    write_frame(validated.excluded, excluded)
    write_json(notes, validated.checks)
