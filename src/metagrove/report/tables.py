"""The one CSV writer: full precision, and safe to open in a spreadsheet."""

import csv
import re
from pathlib import Path

import pandas as pd

# Text that a spreadsheet would evaluate. A signed number is no formula, and stays as it is.
_FORMULA = re.compile(r"^(?![+-](?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\Z)(?=[\t\r]|\s*[=+\-@])")


def write_csv(frame: pd.DataFrame, path: Path | str) -> None:
    """Write UTF-8 with the mark that Excel needs, and an apostrophe before formula-like text."""
    cells = frame.to_numpy(dtype=object, na_value=None)  # type: ignore[arg-type]
    rows = [list(frame.columns), *cells.tolist()]
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([*map(_as_text, row)] for row in rows)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
