"""How large a sheet may be. Each limit is checked before the memory is spent."""

from typing import IO

from metagrove.errors import InputError, Problem

MAX_ROWS = 200_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
MAX_BYTES = 200_000_000

_REMEDY = "Save only the rows and columns that the review needs."


def check_shape(rows: int, columns: int, file: str | None = None) -> None:
    for count, limit, unit in [
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ]:
        if count > limit:
            raise InputError(
                Problem(f"has more {unit} than the limit of {limit:,}.", _REMEDY, file)
            )


def check_size(size: int, state: str = "") -> None:
    if size > MAX_BYTES:
        raise InputError(f"is larger{state} than the limit of {MAX_BYTES // 10**6} MB. {_REMEDY}")


def check_repeated(size: int, file: str | None = None) -> None:
    """A workbook, a join, a control or `fill_down` can repeat one cell's text in many rows."""
    if size > MAX_BYTES:
        message = f"its text, repeated for each row, passes the limit of {MAX_BYTES // 10**6} MB."
        raise InputError(Problem(message, "Shorten its longest cells.", file))


def check_unpacked(stream: IO[bytes]) -> None:
    size = 0
    while block := stream.read(1 << 22):
        size += len(block)
        check_size(size, " when unpacked")
