"""The one CSV writer: full precision, and safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

# Text that a spreadsheet would evaluate. A signed number is no formula, and stays as it is.
_FORMULA = r"^(?![+-](?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\Z)(?=[\t\r]|\s*[=+\-@])"


def write_csv(frame: pd.DataFrame, path: Path | str) -> None:
    """Write UTF-8 with the mark that Excel needs, and an apostrophe before formula-like text."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, _as_text(frame.iloc[:, position]).array)
    header = list(_as_text(pd.Series(frame.columns, dtype=object)))
    safe.to_csv(path, header=header, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.astype(pd.StringDtype("python")).str.replace(_FORMULA, "'", regex=True)
