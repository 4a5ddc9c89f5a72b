"""What an Excel 97-2003 workbook says that its reader does not report."""

import io
import struct
from collections.abc import Iterator

from metagrove.sheets.limits import check_repeated
from metagrove.sheets.marks import Marks, is_percent_format

# The kinds of record, and a formula's saved values that scripts write: 0, or an empty text.
_SHEET, _FORMULA, _START, _END = 0x85, 0x06, 0x809, 0x0A
_PLACEHOLDERS = (bytes(8), b"\x03\0\0\0\0\0\xff\xff")


class OldWorkbook:
    """xlrd knows the cells' formats, and holds a repeated text once, so that it can be measured."""

    def __init__(self, raw: bytes) -> None:
        import xlrd  # here, since other workbooks need none

        log = io.StringIO()
        self._book = book = xlrd.open_workbook(
            file_contents=raw, formatting_info=True, ragged_rows=True, logfile=log
        )
        rows = (table.row_values(at) for table in book.sheets() for at in range(table.nrows))
        check_repeated(sum(len(cell) for row in rows for cell in row if isinstance(cell, str)))
        streams = xlrd.compdoc.CompDoc(raw, logfile=log)
        self._stream = streams.get_named_stream("Workbook") or streams.get_named_stream("Book")

    def marks(self, title: str) -> Marks:
        book, marks = self._book, Marks()
        formats = [book.format_map.get(style.format_key) for style in book.xf_list]
        percent = [bool(one) and is_percent_format(one.format_str or "") for one in formats]
        table = book.sheet_by_name(title)
        for row in range(table.nrows) if any(percent) else ():
            cells = ((row, column) for column in range(table.row_len(row)))
            marks.percentages += [(at, at) for at in cells if percent[table.cell_xf_index(*at)]]
        # A tab's record has its offset, and its kind: 0 for the worksheets that xlrd numbers.
        start = [tab[:4] for tab in self._records(0, _SHEET) if tab[5] == 0][table.number]
        for formula in self._records(int.from_bytes(start, "little"), _FORMULA):
            row, column, _, value = struct.unpack_from("<3H8s", formula)
            saved = "0" if value in _PLACEHOLDERS else "a value"
            marks.add_formula(((row, column), (row, column)), "=...", saved)
        return marks

    def _records(self, offset: int, wanted: int) -> Iterator[bytes]:
        """Those of one kind in the part that starts at `offset`, which may hold charts."""
        depth = 0
        while offset + 4 <= len(self._stream):
            kind, size = struct.unpack_from("<2H", self._stream, offset)
            depth += (kind == _START) - (kind == _END)
            if depth <= 0:
                return
            if kind == wanted:
                yield self._stream[offset + 4 : offset + 4 + size]
            offset += 4 + size
