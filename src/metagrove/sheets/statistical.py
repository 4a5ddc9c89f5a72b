"""The data files of SPSS, Stata and R. Their rows are numbered from 1, as those programs do."""

import bz2
import gzip
import lzma
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metagrove.plan.reading import FileSettings
from metagrove.sheets.header import choose_table
from metagrove.sheets.limits import MAX_ROWS, check_shape, check_size, check_unpacked
from metagrove.sheets.sheet import Column, Sheet, series_column, typed_column

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_VECTORS = ("LGL", "INT", "REAL", "STR")


def read_labelled(path: Path, reading: FileSettings) -> Sheet:
    """SPSS or Stata."""
    import pyreadstat

    read: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    _, about = read(str(path), metadataonly=True, encoding=reading.encoding)
    check_shape(about.number_rows or 0, about.number_columns)
    check_size((about.number_rows or 0) * sum(about.variable_storage_width.values()), " unpacked")
    frame, about = read(str(path), row_limit=MAX_ROWS + 1, encoding=reading.encoding)
    columns = []
    for name, series in frame.items():
        if about.readstat_variable_types[name] == "float" and series.dtype.kind == "f":
            series = series.astype(np.float32)
        columns.append(_labelled(series, about.variable_value_labels.get(name, {})))
    return Sheet(list(frame.columns), columns, np.arange(1, len(frame) + 1))


def _labelled(series: pd.Series, labels: Mapping[Any, str]) -> Column:
    """A value label is the cell's text, and the code is its number."""
    column = series_column(series)
    if not labels:
        return column
    text = typed_column([labels.get(value, value) for value in series.tolist()]).raw
    return Column(text, column.stored, is_factor=bool(series.dropna().isin(list(labels)).all()))


def read_r(path: Path, reading: FileSettings) -> Sheet:
    """Only the chosen data frame is converted, so that the file may hold anything else."""
    import rdata

    with path.open("rb") as stream:
        unpack = _PACKINGS.get(stream.read(2))
    if unpack:
        with unpack(path) as stream:
            check_unpacked(stream)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the file's extension
        parsed = rdata.parser.parse_file(path, extension=path.suffix.lower())
    converter = rdata.conversion.SimpleConverter(
        default_encoding=reading.encoding or parsed.extra.encoding or "utf-8"
    )
    held = _RObject(parsed.object, converter)
    objects = {reading.sheet or path.stem: held} if held.is_frame else dict(held.members())
    frames = {name: item for name, item in objects.items() if item.is_frame}
    frame = frames[choose_table(list(frames), reading.sheet)]
    members = list(frame.members())
    row_names = frame.attributes["row.names"]
    numbers = row_names.values()
    # R stores the usual row names as NA and the number of rows.
    size = abs(int(numbers[1])) if len(numbers) == 2 and pd.isna(numbers[0]) else len(numbers)
    check_shape(size, len(members))
    if row_names.type == "STR" and not numbers.str.fullmatch(r"[\d.]+").all():
        members.append(("row names", row_names))
    columns = [member.column(size) for _, member in members]
    return Sheet([name for name, _ in members], columns, np.arange(1, size + 1))


class _RObject:
    def __init__(self, parsed: Any, converter: Any) -> None:
        self._parsed, self._converter = parsed.referenced_object or parsed, converter
        self.type = self._parsed.info.type.name

    @property
    def attributes(self) -> dict[str, "_RObject"]:
        pairs = self._parsed.attributes
        return dict(_RObject(pairs, self._converter).members()) if pairs else {}

    def attribute(self, name: str) -> list[Any]:
        found = self.attributes.get(name)
        return found.values().tolist() if found and found.type in _VECTORS else []

    @property
    def is_frame(self) -> bool:
        return self.type == "VEC" and "data.frame" in self.attribute("class")

    def members(self) -> Iterator[tuple[str, "_RObject"]]:
        if self.type == "VEC":
            for name, member in zip(self.attribute("names"), self._parsed.value, strict=False):
                yield name if isinstance(name, str) else "", _RObject(member, self._converter)
        pair = self._parsed
        while pair.info.type.name == "LIST":
            yield str(self._converter.convert(pair.tag)), _RObject(pair.value[0], self._converter)
            pair = pair.value[1]

    def values(self) -> pd.Series:
        values = self._parsed.value
        if self.type == "STR":
            return pd.Series([self._converter.convert(text) for text in values], dtype=object)
        if self.type == "REAL":
            return pd.Series(np.asarray(values, dtype=np.float64))
        series = pd.Series(
            np.ma.getdata(values), dtype="boolean" if self.type == "LGL" else "Int64"
        )
        return series.mask(np.ma.getmaskarray(values))

    def column(self, size: int) -> Column:
        if self.type not in _VECTORS or len(self._parsed.value) != size:
            return typed_column(["(a list or matrix)"] * size)
        series, classes = self.values(), self.attribute("class")
        if "factor" in classes:
            levels = self.attribute("levels")
            names = series.astype(object).map(dict(enumerate(levels, 1)))
            kind = pd.CategoricalDtype(pd.Index(levels).dropna().unique(), "ordered" in classes)
            return series_column(names.astype(kind))
        if "Date" in classes or "POSIXct" in classes:
            seconds = series.astype(float) * (86_400 if "Date" in classes else 1)
            zone = next(iter(self.attribute("tzone")), "") or "UTC"
            times = pd.to_datetime(seconds, unit="s", utc=True, errors="coerce")
            return series_column(times.dt.tz_convert(zone).dt.tz_localize(None))
        if "integer64" in classes:
            whole = series.to_numpy().view(np.int64)
            series = pd.Series(whole, dtype="Int64").mask(whole == np.iinfo(np.int64).min)
        series = series.mask(series.isin(self.attribute("na_values")))
        if limits := self.attribute("na_range"):
            series = series.mask(series.between(*limits).fillna(False))
        labels = self.attributes.get("labels")
        names_of = (
            zip(self.attribute("labels"), labels.attribute("names"), strict=False) if labels else ()
        )
        return _labelled(series, {code: name for code, name in names_of if pd.notna(code)})
