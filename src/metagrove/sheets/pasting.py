"""The entry for `corrections` that the message about a bad cell prints."""

import json
from typing import TYPE_CHECKING

import numpy as np

from metagrove.plan.document import FILL_IN
from metagrove.sheets.sheet import Column
from metagrove.table import Integers

if TYPE_CHECKING:
    from metagrove.sheets.cells import Cells

_LONGEST_PASTED = 500


def correction_to_paste(cells: "Cells", column: Column, name: str, positions: Integers) -> str:
    """The entry that mends the first of these cells, or all if no other holds their text."""
    origin, position = cells.sheet.origin(column), int(positions[0])
    typed = origin.whole or column
    was = typed.coded[1][typed.coded[0][position]]
    if len(was) > _LONGEST_PASTED or not origin.rows[position]:
        return ""
    where = {}
    for key in cells.ids or []:
        codes, distinct = cells.column(key).coded
        text = distinct[codes[position]]
        if cells.has(key) and 0 < len(text) <= _LONGEST_PASTED:
            where[key] = text
    alike = cells.among(name, [was]) if cells.has(name) else np.ones(cells.size, bool)
    rows = cells.sheet.origin(cells.column(name)).rows
    is_general = bool(was) and 1 < len(positions) == len(np.unique(rows[alike]))
    for key, text in where.items():
        alike &= cells.among(key, [text])
    entry = [f"where: {json.dumps(where, ensure_ascii=False)}"] if where else []
    if is_general:
        entry = []
    elif not where or len(np.unique(rows[alike])) > 1:
        entry.append(f"row: {origin.rows[position]}")
    entry += [
        f"{key}: {json.dumps(text, ensure_ascii=False)}"
        for key, text in [("column", name), ("was", was)]
    ]
    return (
        " To mend it in the plan, add to `corrections`: "
        f"{{{', '.join(entry)}, value: {FILL_IN}, reason: {FILL_IN}}}"
    )
