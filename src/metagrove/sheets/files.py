"""Opening a sheet in any format. Each format's library is imported only when it is needed."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from metagrove.errors import InputError, Problem, did_you_mean
from metagrove.plan.reading import FileSettings
from metagrove.sheets.limits import check_shape, check_size
from metagrove.sheets.sheet import Sheet

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_sheet(
    path: Path, reading: FileSettings, shown: str, wanted: Collection[str] = ()
) -> Sheet:
    """`wanted` are the columns that a plan names, which help to find the table in the file."""
    try:
        sheet = _open(path, reading, wanted)
        check_shape(len(sheet.rows), len(sheet.columns))
        if not len(sheet.rows):
            remedy = "Set `encoding` or `header_row` if it should have."
            raise InputError(Problem("has no rows below its header.", remedy))
    except InputError as error:
        error.problems[:] = [replace(problem, file=shown) for problem in error.problems]
        raise
    # The libraries report a damaged file with errors of every kind.
    except Exception as error:
        remedy = "If it is damaged or has a password, save it again as .xlsx or .csv."
        cause = getattr(error, "strerror", None) or str(error)[:200] or type(error).__name__
        raise InputError(Problem(f"cannot be read ({cause}).", remedy, shown)) from None
    sheet.file = shown
    return sheet


def _open(path: Path, reading: FileSettings, wanted: Collection[str]) -> Sheet:
    if not path.is_file():
        nearby = [entry.name for entry in path.parent.glob("*") if entry.is_file()]
        raise InputError(Problem("no such file.", did_you_mean(path.name, nearby)))
    check_size(path.stat().st_size)
    if path.suffix.lower() in (".sav", ".zsav", ".dta"):
        from metagrove.sheets.statistical import read_labelled

        return read_labelled(path, reading)
    if path.suffix.lower() in (".rds", ".rda", ".rdata"):
        from metagrove.sheets.statistical import read_r

        return read_r(path, reading)
    raw = path.read_bytes()
    if raw.startswith(_WORKBOOK_MARKS):
        from metagrove.sheets.workbook import read_workbook

        return read_workbook(raw, reading, wanted)
    from metagrove.sheets.delimited import read_delimited

    return read_delimited(raw, reading, wanted)
