"""How a review's files are read, and laid out as one row for each comparison."""

import io
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    field_serializer,
    field_validator,
    model_validator,
)

from metagrove.plan.base import Section, Text, Texts, as_list
from metagrove.plan.conditions import Conditions

EVERY_COLUMN = "*"
CONTROL_ARM = " (control arm)"  # after a column's name: its cell in the control's row
PRETEST_ROW = " (pretest row)"  # the same, in the row of its pretest
CONTROL_ROW = f"row number{CONTROL_ARM}"
SET = "id: set"  # under `stack`, the column of the effects and the excluded rows that names it
_NULLS = ("null", "~", "")
_MARKS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "point": "."}

RowNumbers = Annotated[list[Annotated[int, Field(ge=1)]], BeforeValidator(as_list)]


def one_or_list(values: list[Any] | None) -> Any:
    return values[0] if values and len(values) == 1 else values


def portable_path(path: str) -> str:
    if any(character < " " for character in path):
        raise ValueError("a backslash within double quotes is an escape; write / instead")
    path = path.replace("\\", "/").removeprefix("./")
    if path.lower().startswith(("reports/", "data/processed/")):
        raise ValueError("that folder is overwritten by each run; keep the sheet in data/raw")
    return path


class FileSettings(Section):
    """How one file is read. What is None is told from the file."""

    sheet: Text | None = None
    encoding: Text | None = None
    separator: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    header_row: RowNumbers | None = Field(default=None, min_length=1, max_length=10)
    fill_down: Texts = Field(default=[])  # columns whose empty cells repeat the one above

    @field_validator("separator", "decimal", mode="before")
    @classmethod
    def _marks_by_name(cls, mark: Any) -> Any:
        if mark in ('"', "\n", "\r"):
            raise ValueError("use comma, semicolon, tab, space or another single character")
        return _MARKS.get(mark.lower(), mark) if isinstance(mark, str) else mark

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"'{name}' is unknown; usual are utf-8, cp1252 and utf-16") from None
        return name

    @field_validator("header_row")
    @classmethod
    def _from_the_top(cls, rows: list[int] | None) -> list[int] | None:
        return rows and sorted(set(rows))

    @field_serializer("header_row")
    def _one_row_as_a_number(self, rows: list[int] | None) -> int | list[int] | None:
        return one_or_list(rows)


class Reading(FileSettings):
    """Also the keywords of `read_sheet`."""

    missing: dict[str, Texts] = Field(default={})
    percentages: dict[str, Literal["shares", "points"]] = Field(default={})  # 45% is 0.45, or 45

    @field_validator("missing", "percentages", mode="before")
    @classmethod
    def _for_every_column(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {EVERY_COLUMN: given}


class Join(FileSettings):
    """Another table, with one row for each value of its key."""

    data: Text | None = Field(default=None, min_length=1)  # None: the review's own file
    by: dict[Text, Text] = Field(  # the review's column: this table's
        min_length=1, description="Name the columns that both tables share, as in `by: [Study]`."
    )

    @field_validator("by", mode="before")
    @classmethod
    def _same_names(cls, given: Any) -> Any:
        names = as_list(given)
        if isinstance(names, list) and all(isinstance(name, str | int) for name in names):
            return {name: name for name in names}
        return given

    @field_validator("data")
    @classmethod
    def _portable(cls, path: str | None) -> str | None:
        return path and portable_path(path)

    @model_validator(mode="after")
    def _is_another_table(self) -> Self:
        if self.data is None and self.sheet is None:
            raise ValueError("name a worksheet in `sheet`, or another file in `data`")
        return self


class Correction(Section):
    """A new value for the cells of a column that hold `was`, in the rows that it names."""

    where: Conditions = Field(default={})
    row: int | None = Field(default=None, ge=1)
    column: Text
    was: Text = Field(description='Give the cell\'s present text, or "" if it is empty.')
    value: Text = Field(description="Give the right value, or NA.")
    reason: Text = Field(min_length=1, description="Say why; the report lists it.")


class Stack(Section):
    """Sets of columns that stand side by side, such as one for each time, become rows."""

    name: Text = Field(default="set", min_length=1)  # of the column that names each row's set
    # A new column: its header in each set, or one in which * stands for the set's name.
    columns: dict[Text, Text | list[Text | None]] = Field(
        min_length=1, description='Name the new columns, as in {mean: "mean *", SD: "SD *"}.'
    )
    sets: Texts | None = Field(default=None, min_length=1)  # None: all that the headers show

    @field_validator("columns")
    @classmethod
    def _null_in_lists(cls, columns: dict[str, Any]) -> dict[str, Any]:
        """The plan's reader keeps the entries of a list as text."""
        return {
            name: own if isinstance(own, str) else [None if h in _NULLS else h for h in own]
            for name, own in columns.items()
        }

    @model_validator(mode="after")
    def _sets_line_up(self) -> Self:
        lists = [one for one in self.columns.values() if isinstance(one, list)]
        for name, one in self.columns.items():
            if isinstance(one, str) and one.count("*") != 1:
                raise ValueError(f"'{name}' needs a list of headers, or one header with one *")
        if lists and self.sets is None and (len(lists) < len(self.columns) or None in lists[0]):
            raise ValueError("name the sets in `sets`, in the order of the lists")
        if len({len(one) for one in [*lists, self.sets] if one is not None}) > 1 or [] in lists:
            raise ValueError("each list needs one entry for each set; write null for none")
        listed: list[Sequence[str | None]] = [[self.name, *self.columns], self.sets or [], *lists]
        for names in listed:
            if twice := [name for name, count in Counter(names).items() if name and count > 1]:
                raise ValueError(f"'{twice[0]}' is listed twice")
        return self

    def headers(self) -> list[str]:
        """Those that it lists."""
        lists = (one for one in self.columns.values() if isinstance(one, list))
        return [header for one in lists for header in one if header]


class Arms(Section):
    """One row for each arm. A treated arm is compared with its group's control."""

    column: Text = Field(description="Name the column that says which arm a row is.")
    control: Texts = Field(min_length=1, description="List the values that mark a control.")
    within: Texts = Field(default=[])  # beside the study id
    combine: bool = False
    several_controls: Literal["prefer", "combine"] | None = None  # None: they are a fault


class Pretest(Section):
    """One row for each time. The others can name the cells of their pretest's row."""

    column: Text = Field(description="Name the column that says when a row was measured.")
    values: Texts = Field(min_length=1, description="List the values that mark a pretest.")
    within: Texts = Field(default=[])  # beside the study id and the arm


class Select(Section):
    """The best row of each group. Ties are all kept."""

    within: Texts = Field(default=[])  # beside the study id
    lowest: Texts = Field(default=[])
    highest: Texts = Field(default=[])
    prefer: dict[Text, Texts] = Field(default={})  # a column's values, the best first

    @model_validator(mode="after")
    def _one_ranking(self) -> Self:
        if sum(map(bool, (self.lowest, self.highest, self.prefer))) != 1:
            raise ValueError(
                "give one of `lowest`, `highest` and `prefer`; to use several in turn, "
                "write `select` as a list"
            )
        return self

    def ranked(self) -> list[str]:
        return [*self.lowest, *self.highest, *self.prefer]
