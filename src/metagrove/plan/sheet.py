"""The part of a review that says how its sheet is read and prepared."""

import io
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from metagrove.plan.base import Section, Text, Texts
from metagrove.plan.conditions import Conditions
from metagrove.plan.effect import Effect

EFFECT_COLUMNS = ("row", "study", "label", "yi", "vi", "route", "n1", "n2")
EVERY_COLUMN = "*"
_MARKS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "point": "."}


class Reading(Section):
    """Also the keywords of `read_sheet`. What is None is told from the file."""

    sheet: Text | None = None
    encoding: Text | None = None
    separator: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    header_row: int | None = Field(default=None, ge=1)
    missing: dict[str, Texts] = Field(default={})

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

    @field_validator("missing", mode="before")
    @classmethod
    def _codes_for_every_column(cls, codes: Any) -> Any:
        return codes if isinstance(codes, dict) else {EVERY_COLUMN: codes}


class Study(Section):
    """Where the study id stands: in one column, in part of one, or in several together."""

    column: Texts = Field(min_length=1)
    drop_suffix: bool = False  # a trailing " (1)" or " (b)"
    before: Text | None = Field(default=None, min_length=1)
    after: Text | None = Field(default=None, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _bare_columns(cls, given: Any) -> Any:
        return given if isinstance(given, dict | cls) else {"column": given}


class Moderator(Section):
    type: Literal["numeric", "nominal", "ordinal"] = Field(
        description="Choose numeric, nominal or ordinal."
    )
    column: Text | None = None  # None: the moderator's name
    levels: Texts | None = Field(default=None, min_length=1)
    merge: dict[Text, Texts] = Field(default={})  # new level: the old ones
    rename: dict[Text, Text] = Field(default={})  # old level: the new one

    @model_validator(mode="before")
    @classmethod
    def _bare_type(cls, given: Any) -> Any:
        return {"type": given} if isinstance(given, str) else given

    @field_validator("type", mode="before")
    @classmethod
    def _usual_synonyms(cls, kind: Any) -> Any:
        synonyms = {"binary": "nominal", "categorical": "nominal", "continuous": "numeric"}
        return synonyms.get(kind.lower(), kind.lower()) if isinstance(kind, str) else kind

    def recodings(self) -> list[tuple[str, str]]:
        """Pairs of an old level and its new name."""
        merged = [(old, new) for new, olds in self.merge.items() for old in olds]
        return [*merged, *self.rename.items()]

    @model_validator(mode="after")
    def _levels_agree(self) -> Self:
        if self.type == "numeric" and (self.levels or self.recodings()):
            raise ValueError("a numeric moderator has no levels; make it nominal or ordinal")
        for names in (self.levels or [], [old for old, _ in self.recodings()]):
            if len(set(names)) < len(names):
                twice = next(name for name in names if names.count(name) > 1)
                raise ValueError(f"the level '{twice}' is listed twice")
        return self


class SheetPlan(Reading):
    data: Text = Field(min_length=1, description="Give the sheet's path, as in data/raw/sheet.csv.")
    study: Study | None = Field(
        description="Name the column that identifies each study, "
        "or write `study: null` to declare every row independent."
    )
    label: Text | None = None
    include: Conditions = Field(default={})
    exclude: list[Conditions] = Field(default=[])  # a row that meets any entry is left out
    effect: Effect = Field(description="For example: {measure: SMD, yi: g, vi: variance}.")
    moderators: dict[str, Moderator] = Field(default={})

    @field_validator("data")
    @classmethod
    def _portable_path(cls, path: str) -> str:
        if any(character < " " for character in path):
            raise ValueError("a backslash within double quotes is an escape; write / instead")
        path = path.replace("\\", "/").removeprefix("./")
        if path.lower().startswith(("reports/", "data/processed/")):
            raise ValueError("that folder is overwritten by each run; keep the sheet in data/raw")
        return path

    @field_validator("exclude", mode="before")
    @classmethod
    def _each_column_excludes(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return [{column: condition} for column, condition in given.items()]
        if isinstance(given, list) and {} in given:
            raise ValueError("an empty entry would exclude every row")
        return given

    @field_validator("moderators")
    @classmethod
    def _apart_from_effect_columns(cls, given: dict[str, Moderator]) -> dict[str, Moderator]:
        renamed = {}
        for name, moderator in given.items():
            if name in EFFECT_COLUMNS:
                moderator = moderator.model_copy(update={"column": moderator.column or name})
                name = f"{name} (moderator)"
            if name in renamed:
                raise ValueError(f"'{name}' is listed twice")
            renamed[name] = moderator
        return renamed
