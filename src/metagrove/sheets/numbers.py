"""From a column's text to numbers, under the sheet's decimal mark. Nothing ambiguous is guessed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from metagrove.sheets.sheet import Column, Mask, as_mask
from metagrove.table import Floats
from metagrove.text import DASHES, FULL_WIDTH

_EXPONENT = r"([eE][-+]?\d+)?"
_LEAD = r"[1-9]\d{0,2}"
_WHOLE = rf"\d+{_EXPONENT}"
_POINT = rf"(\d+\.\d*|\.\d+){_EXPONENT}"
_COMMA = rf"\d*,\d+{_EXPONENT}"
RAISED_POINT = "·"  # as in numbers that are pasted from The Lancet
_GAPS = "\xa0\u2009\u202f'’"


@dataclass(frozen=True)
class Notation:
    """What a sheet says about its decimal mark."""

    declared: str | None
    separator: str | None
    comma: bool = False
    points: bool = False  # some cells can only be decimals with a point
    no_commas: bool = False  # no cell, and no semicolon between cells, speaks for decimal commas


class Numerals:
    """A column's cells, sorted by how they are written."""

    def __init__(self, column: Column) -> None:
        self.stored = np.full(len(column.raw), np.nan) if column.stored is None else column.stored
        text = pc.if_else(np.isnan(self.stored), column.text, "")
        if not pc.all(pc.string_is_ascii(text)).as_py():
            text = pc.replace_substring_regex(text, f"[{DASHES}]", "-")
            text = pc.replace_substring(text, RAISED_POINT, ".")
            if pc.any(pc.match_substring_regex(text, "[０-９]")).as_py():
                text = pa.array([cell.translate(FULL_WIDTH) for cell in text.to_pylist()])
        self.percent = as_mask(pc.ends_with(column.text if column.shows_percent else text, "%"))
        if self.percent.any():
            text = pc.replace_substring_regex(text, r"[\s\pZ]*%$", "")
        self.text = text
        self.whole, self.point, self.comma = map(self.written, (_WHOLE, _POINT, _COMMA))
        self.point_or_thousands = self.written(rf"{_LEAD}\.\d{{3}}")
        self.comma_or_thousands = self.written(rf"{_LEAD},\d{{3}}")
        self.is_number = self.whole | self.point | self.comma | ~np.isnan(self.stored)
        self.points = int((self.point & ~self.point_or_thousands).sum())
        self.commas = int((self.comma & ~self.comma_or_thousands).sum())
        self.fractions = int((self.stored[np.isfinite(self.stored)] % 1 != 0).sum())
        if self.comma.any():
            self.points += self.fractions

    def written(self, pattern: str) -> Mask:
        return as_mask(pc.match_substring_regex(self.text, f"^[-+]?(?:{pattern})$"))

    def numbers(
        self,
        notation: Notation,
        counts: bool = False,
        percentages: str | None = "alone",
        ignored: Mask | bool = False,
    ) -> Floats:
        """NaN where a cell is not clearly one number. `counts` are seldom fractions.

        `percentages` are read as "shares", as "points", as shares if they stand "alone", or not.
        """
        sure_points = (self.point & ~self.point_or_thousands).any()
        declared, comma = notation.declared, notation.comma
        as_point, as_comma = self.whole | self.point, self.comma.copy()
        if not comma:
            as_comma &= self.written(r"0,\d+" + _EXPONENT)
        elif not declared and (counts or sure_points):
            as_comma &= ~self.comma_or_thousands
        no_evidence = not declared and not notation.points
        if comma or (no_evidence and (counts or notation.separator == ";")):
            as_point &= ~self.point_or_thousands
        values = self.stored.copy()
        self._convert(values, as_point, "", ".")
        self._convert(values, as_comma, "", ",")
        if (np.isnan(values) & as_mask(pc.match_substring_regex(self.text, r"\d"))).any():
            thousands = "." if counts and notation.no_commas and not self.commas else None
            self._convert_grouped(values, declared or thousands, sure_points, bool(declared))
        if self.percent.any() and percentages != "points":
            # 45 beside 45% may be the same or a hundred times more.
            plain = np.nan_to_num(values[~(self.percent | ignored)])
            is_clear = percentages == "shares" or (percentages and not plain.any())
            shares = [float(f"{value / 100:.15g}") for value in values[self.percent]]
            values[self.percent] = shares if is_clear else np.nan
        values[np.isinf(values)] = np.nan
        return values

    def _convert_grouped(
        self, values: Floats, mark: str | None, sure_points: Any, is_declared: bool
    ) -> None:
        gaps = _GAPS + (" " if is_declared else "")
        commas = r"(,\d{3})+(\.\d*)?" if mark == "." else r"(,\d{3})+(,\d{3}|\.\d+)"
        is_clear = mark == "," and not sure_points
        points = r"(\.\d{3})+(,\d+)?" if is_clear else r"(\.\d{3})+,\d+"
        for groups, marks, decimal in [
            (commas, ",", "."),
            (points, ".", ","),
            (rf"([{gaps}]\d{{3}})+(\.\d+)?", gaps, "."),
            (rf"([{_GAPS} ]\d{{3}})+,\d+", f"{_GAPS} ", ","),
        ]:
            self._convert(values, np.isnan(values) & self.written(_LEAD + groups), marks, decimal)

    def _convert(self, values: Floats, chosen: Mask, group_marks: str, decimal: str) -> None:
        if chosen.any():
            text = pc.utf8_ltrim(self.text.filter(chosen), "+")
            if group_marks:
                text = pc.replace_substring_regex(text, f"[{group_marks}]", "")
            values[chosen] = pc.replace_substring(text, decimal, ".").cast("float64").to_numpy()


def notation_of(
    columns: Iterable[Numerals], declared: str | None, separator: str | None
) -> Notation:
    points = commas = fractions = 0
    for column in columns:
        points, commas = points + column.points, commas + column.commas
        fractions += column.fractions
    # One cell alone may be two numbers, such as the group sizes 12,14.
    comma = declared == "," or (not declared and commas > max(points, 1))
    no_commas = not commas and (points + fractions > 0 or separator != ";")
    return Notation(declared, separator, comma, points > 0, no_commas)


def why_not_a_number(cell: str, notation: Notation) -> tuple[str, str]:
    """What is wrong with a cell, and a remedy that works for it."""
    numerals = Numerals(Column(pa.array([cell.removesuffix("%")])))
    readings = {mark: numerals.numbers(notation_of([], mark, None))[0] for mark in ".,"}
    readings = {mark: value for mark, value in readings.items() if not np.isnan(value)}
    if cell.endswith("%") and readings:
        remedy = "Say whether 45% is 0.45 or 45: `percentages: shares` or `percentages: points`."
        return "is a percentage, whose scale is unclear here.", remedy
    if readings:
        message = "is ambiguous: it may hold a decimal mark, a thousands mark or two numbers."
        if notation.declared:
            return message, f'Write one number with the mark of `decimal: "{notation.declared}"`.'
        choices = [f'`decimal: "{mark}"` for {value:.12g}' for mark, value in readings.items()]
        return message, f"Correct it, or state the sheet's decimal mark: {', or '.join(choices)}."
    if re.fullmatch(r"\([0-9.,]+\)|[0-9.,]+-", cell):
        return "has an unclear sign.", "Write it plainly, with a leading minus if it is negative."
    if re.match(r"\d{4}-\d\d-\d\d", cell):
        return "is a date.", "If a spreadsheet made it of a number such as 3.4, type that again."
    if re.fullmatch(r"\d{1,4}([-./ ])(\d\d?|[A-Za-z]{3,9})\1\d{2,4}", cell):
        return "looks like a date.", "Write a moderator's dates as 2020-01-31."
    if cell.startswith("#"):
        return "is a spreadsheet's error.", "Mend the formula, or list this under `missing`."
    if re.fullmatch(r"[-\d.,%]*\d%? ?([(\[±/]|\+/?-) ?[-\d.][^a-z]*", cell):
        return "is not one number.", "If the column holds several in each cell, use `split`."
    if re.search(r"[0-9]", cell):
        return "is not one number.", "Keep one number in the cell, and notes in another column."
    return "is not a finite number.", "Correct it, or list it under `missing` if it means that."
