"""Cells that hold two or three numbers, as columns of one number each."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from metagrove.errors import InputError
from metagrove.plan.reading import Reading
from metagrove.sheets.cells import Cells
from metagrove.sheets.numbers import RAISED_POINT
from metagrove.sheets.sheet import Column, Lazy, Mask, Sheet
from metagrove.text import DASHES, FULL_WIDTH

_PLAIN = FULL_WIDTH | str.maketrans(
    dict.fromkeys(DASHES + "—", "-") | {"[": "(", "]": ")", RAISED_POINT: "."}
)
_LONGEST = 100
_SAMPLE = 200
_PIECES = {
    "#": r"((?:[-+]?(?:\d+(?:[.,'’]\d+)*|[.,]\d+)(?:e[-+]?\d+)?(?: ?%)?)|nr|na|n/a)",
    "(": r",? ?\( ?(?:(?P<label>[a-z]{1,5}|[\d.]+ ?% ?ci) ?[:=,]? ?)??",
    ")": r" ?\)",
    "±": r" ?(?:±|\+/-|\+-) ?",
    "/": r"(?: ?/ ?| of | out of )",
    "~": r"(?P<between> ?(?:-|to|~|;|,) ?)",
}
# An example of each form, and its ways of being written. One column keeps to one form.
_FORMS = {
    2: {"12.3 (4.5)": ["#(#)", "#±#"], "14/120": ["#/#"], "0.55-0.94": ["#~#", "(#~#)"]},
    3: {
        "0.72 (0.55-0.94)": ["#(#~#)"],
        "14/120 (11.7%)": ["#/#(#)"],
        "11.7% (14/120)": ["#(#/#)"],
        "12.3 ± 4.5 (30)": ["#±#(#)"],
    },
}
_PATTERNS = {
    count: [
        (example, re.compile("".join(_PIECES[piece] for piece in way)))
        for example, ways in forms.items()
        for way in ways
    ]
    for count, forms in _FORMS.items()
}
_LONE = re.compile(_PIECES["#"])

Form = tuple[str, str, bool]  # its example, a label such as SE, and whether the last part has a %


@dataclass(frozen=True)
class Split:
    column: str
    parts: list[str]
    unclear: Mask  # cells that are not in the column's form
    example: str

    def refuse_faults(self, cells: Cells, needed: Mask, suffix: str = "") -> None:
        message = f"is not {len(self.parts)} numbers ({', '.join(self.parts)}) {self.example}."
        remedy = "Write it so, with NR for a number that is lacking."
        unclear = cells.beside(suffix, self.unclear)
        cells.refuse(self.column + suffix, needed & unclear, (message, remedy))


def split_columns(
    sheet: Sheet, reading: Reading, split: Mapping[str, list[str]]
) -> tuple[Sheet, list[Split]]:
    if not split:
        return sheet, []
    cells = Cells(sheet, reading, [], [])
    made = [part for parts in split.values() for part in parts]
    if problems := [*sheet.lacking(split), *sheet.taken(made, "split")]:
        raise InputError(problems)
    added: list[tuple[str, Lazy]] = []
    splits = []
    for name, names in split.items():
        column, missing = cells.column(name), cells.missing(name)
        codes, distinct = column.coded
        read = [_read(text, len(names)) for text in distinct]
        rows = np.bincount(codes[~missing], minlength=len(distinct))
        usual, _ = _commonest([form for form, _ in read], rows.tolist())
        # Before brackets, a number may also stand alone.
        alone = usual is not None and re.match(r"[\d.]+ [(±]", usual[0])
        fits = np.array([form == usual if form else bool(parts and alone) for form, parts in read])
        example = f"as in {' or '.join(_FORMS[len(names)])}"
        if usual:
            first = next(at for at, (form, _) in enumerate(read) if form == usual and rows[at])
            example = f"in the column's form, '{distinct[first]}'"
        splits.append(Split(name, names, ~fits[codes] & ~missing, example))
        origin = replace(sheet.origin(column), name=name, whole=column)
        for at, part in enumerate(names):
            texts = [
                parts[at] if fit and at < len(parts) else ""
                for fit, (_, parts) in zip(fits, read, strict=True)
            ]
            text = pa.array(texts, pa.string()).take(pa.array(codes, mask=missing)).fill_null("")
            added.append((part, Column(text, origin=origin)))
    return sheet.with_columns({}, added), splits


def usual_form(column: Column, present: Mask) -> tuple[str, int]:
    """The example of the form that most of the column's first cells have, and its numbers."""
    codes, distinct = column.coded
    cells = [distinct[code] for code in codes[present][:_SAMPLE]]
    for count in _FORMS:
        form, rows = _commonest([_read(cell, count)[0] for cell in cells], [1] * len(cells))
        if form and rows > len(cells) / 2:
            return form[0], count
    return "", 1


def _commonest(forms: Sequence[Form | None], rows: Sequence[int]) -> tuple[Form | None, int]:
    counts: Counter[Form] = Counter()
    for form, count in zip(forms, rows, strict=True):
        if form and count:
            counts[form] += count
    return max(sorted(counts.items()), key=lambda pair: pair[1], default=(None, 0))


def _read(cell: str, count: int) -> tuple[Form | None, list[str]]:
    """The cell's form and its parts. A lone number has no form, and other text no parts."""
    text = cell.translate(_PLAIN).lower() if len(cell) <= _LONGEST else ""
    if _LONE.fullmatch(text):
        return None, [text]
    for example, pattern in _PATTERNS[count]:
        if match := pattern.fullmatch(text):
            named = pattern.groupindex.values()
            parts = [match[at].strip() for at in range(1, pattern.groups + 1) if at not in named]
            between = match.groupdict().get("between")
            # Neither 0,5,0,9 nor -0.5 -0.1 says where one number ends and the next begins.
            if between == "," and "," in parts[-2] + parts[-1]:
                break
            if between == " -" and parts[-2].startswith("-"):
                break
            label = re.sub(r"^(95 ?% ?)?ci$|^sd$|^n$", "", match.groupdict().get("label") or "")
            return (example, label, "%" in parts[-1] and "%" not in parts[0]), parts
    return None, []
