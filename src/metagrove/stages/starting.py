"""A new project around a sheet."""

from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.errors import InputError, Problem
from metagrove.records import file_digest, write_whole
from metagrove.sheets.proposal import propose_plan


def start_project(sheet: Path, reading: dict[str, Any]) -> str:
    """Copy the sheet into data/raw and propose a plan, replacing neither. Returns its path."""
    if Path(layout.PLAN).exists():
        remedy = "Add the review to it, or run `metagrove init` in a new folder."
        raise InputError(Problem("A plan is never overwritten.", remedy, layout.PLAN))
    folder = Path(layout.RAW)
    inside = sheet.parent.resolve().is_relative_to(folder.resolve())
    within = sheet.parent.resolve().relative_to(folder.resolve()) if inside else Path()
    raw = folder / within / sheet.name
    proposal = propose_plan(sheet, data=raw.as_posix(), **reading)
    if not raw.exists():
        write_whole(raw, sheet.read_bytes())
    elif file_digest(raw) != file_digest(sheet):
        remedy = "Rename your sheet, or give this one to `metagrove init`."
        raise InputError(Problem("Another file has this name.", remedy, raw.as_posix()))
    write_whole(Path(layout.PLAN), proposal.encode())
    return raw.as_posix()
