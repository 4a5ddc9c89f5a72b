"""The size of a zipped workbook, before it is loaded.

The reader allocates each worksheet's whole rectangle, so one far cell could fill the memory.
"""

import io
import re
import zipfile
from dataclasses import dataclass
from typing import IO
from xml.parsers import expat

from metagrove.errors import InputError
from metagrove.sheets.limits import MAX_CELLS, check_size
from metagrove.text import column_letter

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c (?:[^>]{1,99} )??r=["']([A-Z]{1,3})(\d+)[^>]*(?<!/)>""")
_BLANK_FORMULA = re.compile(rb'<c r="\w+"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')

Merges = dict[str, list[tuple[tuple[int, int], tuple[int, int]]]]  # first and last cell, by sheet


@dataclass
class Survey:
    """What the reader does not report."""

    merges: Merges | None = None  # of an OpenDocument file
    has_blank_formulas: bool = False  # as scripts write them, with no calculated value


def check_archive(raw: bytes) -> Survey:
    survey = Survey()
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_size(sum(entry.file_size for entry in archive.infolist()), " when unpacked")
        for name in archive.namelist():
            with archive.open(name) as stream:
                if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                    _check_excel(stream, survey)
                elif name == "content.xml":
                    survey.merges = _check_open_document(stream)
    return survey


def _check_extent(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"a worksheet reaches to column {column_letter(columns - 1)} and row {rows:,}, more "
            f"cells than the limit of {MAX_CELLS:,}. Delete what stands beyond the table."
        )


def _check_excel(stream: IO[bytes], survey: Survey) -> None:
    letters, rows = {b"A"}, 0
    while block := stream.read(1 << 22):
        block += stream.readline(200)
        survey.has_blank_formulas |= b"</f>" in block and bool(_BLANK_FORMULA.search(block))
        if cells := _FILLED_CELL.findall(block):
            letters |= {letter for letter, _ in cells}
            rows = max(rows, *map(int, {row for _, row in cells}))
    last = max(letters, key=lambda letter: (len(letter), letter))
    _check_extent(rows, sum((code - 64) * 26**place for place, code in enumerate(last[::-1])))


def _check_open_document(stream: IO[bytes]) -> Merges:
    """Here a cell has no address: rows and cells say how often they repeat."""
    row = column = width = 0
    merges: Merges = {}
    title = ""

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, width, title
        if tag == "table:table":
            row, width, title = 0, 0, attributes.get("table:name", "")
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            if (span := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                merges.setdefault(title, []).append(((row - 1, column), (row + span - 2, column)))
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                width = max(width, column)
                _check_extent(row, width)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(stream)
    return merges
