"""The data files of SPSS, Stata and R. Their rows are numbered from 1, as those programs do."""

import bz2
import gzip
import lzma
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metagrove.plan.reading import FileSettings
from metagrove.sheets.header import choose_table
from metagrove.sheets.limits import MAX_ROWS, check_shape, check_size, check_unpacked
from metagrove.sheets.sheet import Column, Sheet, cell_text, series_column, typed_column

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}


def read_labelled(path: Path, reading: FileSettings) -> Sheet:
    """SPSS or Stata. A value label is the cell's text, and the code is its number."""
    import pyreadstat

    read: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    _, about = read(str(path), metadataonly=True, encoding=reading.encoding)
    check_shape(about.number_rows or 0, about.number_columns)
    check_size((about.number_rows or 0) * sum(about.variable_storage_width.values()), " unpacked")
    frame, about = read(str(path), row_limit=MAX_ROWS + 1, encoding=reading.encoding)
    columns = []
    for name, series in frame.items():
        if about.readstat_variable_types[name] == "float" and series.dtype.kind == "f":
            # Stata's default type holds 0.1 as 0.10000000149.
            series = pd.Series(series.to_numpy(np.float32).astype(str).astype(float))
        column = series_column(series)
        if labels := about.variable_value_labels.get(name):
            text = typed_column([labels.get(value, value) for value in series.tolist()]).raw
            column = Column(text, column.stored, is_factor=series.dropna().isin(labels).all())
        columns.append(column)
    return Sheet(list(frame.columns), columns, np.arange(1, len(frame) + 1))


def read_r(path: Path, reading: FileSettings) -> Sheet:
    import rdata

    with path.open("rb") as stream:
        unpack = _PACKINGS.get(stream.read(2))
    if unpack:
        with unpack(path) as stream:
            check_unpacked(stream)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about classes such as tibbles, read as data frames
        parsed = rdata.parser.parse_file(path, extension=path.suffix.lower())
        held = rdata.conversion.convert(parsed, default_encoding=reading.encoding or "utf-8")
    objects = held if isinstance(held, dict) else {reading.sheet or path.stem: held}
    frames = {str(name): item for name, item in objects.items() if isinstance(item, pd.DataFrame)}
    frame = frames[choose_table(list(frames), reading.sheet)]
    check_shape(*frame.shape)
    columns = [series_column(series) for _, series in frame.items()]
    return Sheet([cell_text(name) for name in frame.columns], columns, np.arange(1, len(frame) + 1))
