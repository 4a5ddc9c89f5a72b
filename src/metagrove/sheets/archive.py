"""What a zipped workbook says that its reader does not report: its size, and what cells show.

The reader allocates each worksheet's whole rectangle, so one far cell could fill the memory.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Callable
from typing import IO
from xml.parsers import expat

from metagrove.errors import InputError
from metagrove.sheets.limits import MAX_CELLS, check_repeated, check_size
from metagrove.sheets.marks import Area, Marks, is_percent_format
from metagrove.text import column_letter

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c (?:[^>]{1,99} )??r=["']([A-Z]{1,3})(\d+)[^>]*(?<!/)>""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_SHARED_CELL = re.compile(rb"""\st=["']s["'][^<>]{0,99}>\s*<(?:\w+:)?v>(\d+)""")
_ADDRESS = re.compile(r"([A-Z]+)(\d+)")

Attributes = dict[str, str]


class Archive:
    """Raises an InputError if the workbook is too large to load."""

    def __init__(self, raw: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(raw))
        check_size(sum(entry.file_size for entry in self._zip.infolist()), " when unpacked")
        names = self._zip.namelist()
        if "xl/workbook.bin" in names:
            raise InputError("is a binary workbook (.xlsb). Save it as .xlsx.")
        lengths = self._shared_lengths()
        self._with_formulas = {
            name
            for name in names
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)
            and _survey(self._zip.open(name), lengths)
        }
        self._tables = None
        if "content.xml" in names:
            self._tables = _read_open_document(self._zip.open("content.xml"))

    def marks(self, title: str) -> Marks:
        if self._tables is not None:
            return self._tables[title]
        book = self._elements("xl/workbook.xml")
        link = next(one["id"] for tag, one in book if tag == "sheet" and one["name"] == title)
        links = self._elements("xl/_rels/workbook.xml.rels")
        target = next(one["Target"] for _, one in links if one.get("Id") == link)
        part = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")
        styles = _percent_styles(self._elements("xl/styles.xml"))
        if not styles and part not in self._with_formulas:
            return Marks()
        is_stale = any(one.get("fullCalcOnLoad") in ("1", "true") for _, one in book)
        return _read_worksheet(self._zip.open(part), styles, is_stale)

    def _shared_lengths(self) -> list[int]:
        """Excel stores each text once, and the reader copies it into every cell that has it."""
        lengths: list[int] = []

        def start(tag: str, _: Attributes) -> None:
            if _local(tag) == "si":
                lengths.append(0)

        def text(characters: str) -> None:
            if lengths:
                lengths[-1] += len(characters.encode())

        for name in self._zip.namelist():
            if name.lower() == "xl/sharedstrings.xml":
                _parse(self._zip.open(name), start, text=text)
        return lengths

    def _elements(self, part: str) -> list[tuple[str, Attributes]]:
        found: list[tuple[str, Attributes]] = []

        def start(tag: str, attributes: Attributes) -> None:
            found.append((_local(tag), {_local(key): one for key, one in attributes.items()}))

        if part in self._zip.namelist():
            _parse(self._zip.open(part), start)
        return found


def _local(name: str) -> str:
    return name.rpartition(":")[2]


def _parse(
    stream: IO[bytes],
    start: Callable[[str, Attributes], None],
    end: Callable[[str], None] | None = None,
    text: Callable[[str], None] | None = None,
) -> None:
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = text
    parser.ParseFile(stream)


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * int(26**place) for place, code in enumerate(letters[::-1]))


def _check_extent(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"a worksheet reaches to column {column_letter(columns - 1)} and row {rows:,}, more "
            f"cells than the limit of {MAX_CELLS:,}. Delete what stands beyond the table."
        )


def _survey(stream: IO[bytes], lengths: list[int]) -> bool:
    """Checks an Excel worksheet's extent and text, and tells whether it has formulas."""
    letters, rows, size, has_formulas = {b"A"}, 0, 0, False
    while block := stream.read(1 << 22):
        block += stream.readline(200)
        has_formulas = has_formulas or bool(_FORMULA.search(block))
        shared = map(int, _SHARED_CELL.findall(block))
        size += sum(lengths[at] for at in shared if at < len(lengths))
        check_repeated(size)
        if cells := _FILLED_CELL.findall(block):
            letters |= {letter for letter, _ in cells}
            rows = max(rows, *map(int, {row for _, row in cells}))
    _check_extent(rows, max(map(_column_number, letters)))
    return has_formulas


def _percent_styles(elements: list[tuple[str, Attributes]]) -> set[str]:
    formats = {"9": "0%", "10": "0.00%"}
    section, styles = "", []
    for tag, attributes in elements:
        if tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs"):
            section = tag
        elif (section, tag) == ("numFmts", "numFmt"):
            formats[attributes["numFmtId"]] = attributes.get("formatCode", "")
        elif (section, tag) == ("cellXfs", "xf"):
            styles.append(formats.get(attributes.get("numFmtId", ""), ""))
    return {str(number) for number, code in enumerate(styles) if is_percent_format(code)}


def _read_worksheet(stream: IO[bytes], percent_styles: set[str], is_stale: bool) -> Marks:
    marks, row, column, inside = Marks(is_stale=is_stale), -1, -1, ""
    cell: Attributes = {}
    held: dict[str, str] = {}  # the cell's formula `f` and its value `v`

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal row, column, inside, cell, held
        inside = _local(tag)
        if inside == "row":
            row, column = int(attributes.get("r", row + 2)) - 1, -1
        elif inside == "c":
            cell, held, column = attributes, {}, column + 1
            if address := _ADDRESS.fullmatch(attributes.get("r", "")):
                row, column = int(address[2]) - 1, _column_number(address[1].encode()) - 1
        elif inside in ("f", "v", "is"):
            held[inside] = ""

    def text(characters: str) -> None:
        if inside in ("f", "v"):
            held[inside] += characters

    def end(tag: str) -> None:
        nonlocal inside
        inside = ""
        if _local(tag) != "c":
            return
        area, value = ((row, column), (row, column)), held.get("v", held.get("is"))
        is_blank = value is None or (not value and cell.get("t", "n") == "n")
        if "f" in held:
            marks.add_formula(area, f"={held['f']}", None if is_blank else value)
        if value and cell.get("s", "0") in percent_styles:
            marks.percentages.append(area)

    _parse(stream, start, end, text)
    return marks


def _read_open_document(stream: IO[bytes]) -> dict[str, Marks]:
    """Here a cell has no address: rows and cells say how often they repeat."""
    tables: dict[str, Marks] = {}
    marks, merges = Marks(), list[Area]()
    top = row = column = width = size = 0
    area: Area = ((0, 0), (0, 0))
    may_be_error = False

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal marks, merges, top, row, column, width, area, may_be_error
        if tag == "table:table":
            row, width, merges = 0, 0, []
            marks = tables[attributes.get("table:name", "")] = Marks(merges=merges)
        elif tag == "table:table-row":
            top, column = row, 0
            row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag.endswith("table-cell"):
            down = int(attributes.get("table:number-rows-spanned", 1))
            across = int(attributes.get("table:number-columns-spanned", 1))
            if down * across > 1:
                merges.append(((top, column), (top + down - 1, column + across - 1)))
            left, column = column, column + int(attributes.get("table:number-columns-repeated", 1))
            area, kind = ((top, left), (row - 1, column - 1)), attributes.get("office:value-type")
            formula = attributes.get("table:formula")
            may_be_error = bool(formula) or attributes.get("calcext:value-type") == "error"
            if formula:  # an empty result has no kind, or none of its values
                value = attributes.get("office:value", "0" if kind in (None, "float") else kind)
                marks.add_formula(area, re.sub(r"^\w+:|\[\.|\]", "", formula), value)
            if kind:
                width = max(width, column)
                _check_extent(row, width)
            if kind == "percentage":
                marks.percentages.append(area)

    def text(characters: str) -> None:
        nonlocal may_be_error, size
        (first, left), (last, right) = area
        size += len(characters.strip().encode()) * (last - first + 1) * (right - left + 1)
        check_repeated(size)
        # Older programs save an error as the number 0, with its name as the text.
        if may_be_error and re.fullmatch(r"#[A-Z/0]+[!?]?|Err:\d+", characters):
            marks.errors.append((area, f"#{characters.removeprefix('#')}"))
            may_be_error = False

    _parse(stream, start, text=text)
    return tables
