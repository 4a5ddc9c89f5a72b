"""CSV, TSV and other delimited text."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from bs4.dammit import UnicodeDammit

from metagrove.errors import InputError, Problem
from metagrove.plan.reading import FileSettings
from metagrove.sheets.header import TOP_ROWS, best_named, count_numbers, find_header, header_parts
from metagrove.sheets.limits import check_shape
from metagrove.sheets.sheet import Column, Sheet, coding_check
from metagrove.table import name_rows
from metagrove.text import column_letter

_SEPARATORS = ",;\t|"
_CELLS_A_CHUNK = 100_000


def read_delimited(raw: bytes, reading: FileSettings, wanted: Collection[str]) -> Sheet:
    # Valid UTF-8 goes before a code page, since the file may have been saved anew.
    stated = codecs.lookup(reading.encoding or "cp1252").name
    tried = [stated] if stated.startswith("utf") else ["utf-8", stated]
    decoded = UnicodeDammit(raw, user_encodings=[*tried, "latin-1"])  # which takes any bytes
    text = decoded.unicode_markup or ""
    if "\0" in text[:1000] or (reading.encoding and decoded.original_encoding == "latin-1"):
        remedy = "Set `encoding` to its own, such as cp1250 or utf-16-le, or save it as UTF-8."
        raise InputError(Problem(f"is not text in {reading.encoding or 'UTF-8'}.", remedy))
    separator = reading.separator
    # Excel obeys this line and does not show it, so it has no row number.
    if hint := re.match(r'"?sep=(.)"?[,;\t]*(\r\n?|\n)', text, re.IGNORECASE):
        text, separator = text[hint.end() :], separator or hint[1]
    separator = separator or _find_separator(text[:1_000_000], wanted)
    records = _records(text, separator)
    top = list(islice(records, max(reading.header_row or [TOP_ROWS])))
    positions = find_header(top, wanted, reading.header_row)
    parts, below = header_parts([top[at] for at in positions]), positions[-1] + 1
    sheet = _collect([" ".join(own) for own in parts], below, chain(top[below:], records))
    sheet.separator, sheet.parts, sheet.top = separator, parts, top
    return sheet


def _find_separator(start: str, wanted: Collection[str]) -> str:
    """The one that yields the plan's headers, or else the most numbers."""

    def merit(separator: str) -> tuple[int, int, int]:
        lines = islice(io.StringIO(start, newline=None), TOP_ROWS)
        # Line by line, so that a quote which this separator leaves open swallows nothing.
        top = [next(csv.reader([line[:100_000]], delimiter=separator), []) for line in lines]
        return best_named(top, wanted)[0], sum(map(count_numbers, top)), sum(map(len, top))

    return max([mark for mark in _SEPARATORS if mark in start] or [","], key=merit)


def _records(text: str, separator: str) -> Iterator[list[str]]:
    if separator != " ":
        text = re.sub(rf'" +(?=[{re.escape(separator)}\r\n]|\Z)', '"', text)
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    row = 0
    try:
        for record in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            row += 1
            yield record
    except csv.Error as error:
        cause = "a quotation mark is not closed, or text follows the closing one"
        if "field limit" in str(error):
            cause = "a cell is over 131,072 characters long, or a quotation mark is not closed"
        remedy = "Mend the quotes, or check `separator`."
        raise InputError(Problem(f"{cause}.", remedy, row=row + 1)) from None


def _collect(header: list[str], header_row: int, records: Iterator[list[str]]) -> Sheet:
    """Cells go into Arrow arrays a chunk at a time, at a tenth of the size of Python's strings."""
    width = len(header)
    check_shape(0, width)
    chunks: list[list[pa.Array]] = [[] for _ in header]
    pending: list[list[str]] = []
    rows: list[int] = []
    short, long = [], []

    def store() -> None:
        check_shape(len(rows), width)
        for column, cells in zip(chunks, zip(*pending, strict=True), strict=False):
            column.append(pa.array(cells, pa.string()))
        pending.clear()

    for row, record in enumerate(records, header_row + 1):
        if not record or not "".join(record).strip():
            continue
        if len(record) > width and "".join(record[width:]).strip():
            long.append(row)
        if 1 < len(record) < width and "".join(header[len(record) :]).strip():
            short.append(row)
        if len(record) != width:
            record = record[:width] + [""] * (width - len(record))
        rows.append(row)
        pending.append(record)
        if len(pending) * width >= _CELLS_A_CHUNK:
            store()
    store()
    if long:
        message = f"has cells beyond the last header (column {column_letter(width - 1)})."
        remedy = "Put quotes around cells that hold the separator, or add the missing header."
        raise InputError(Problem(message, remedy, row=name_rows(long)))
    columns = [Column(pa.chunked_array(column, pa.string())) for column in chunks]
    sheet = Sheet(header, columns, np.array(rows, dtype=np.int64), header_row=header_row)
    if short:
        message = (
            "Fewer cells than headers. The last ones were taken as empty; see that none moved."
        )
        sheet.checks.append(coding_check("short rows", None, short, message))
    return sheet
