"""Settings about one column's cells, and conditions on them: a list of values, or a range."""

from typing import Any, Self

from pydantic import model_validator

from metagrove.plan.base import Section, Texts


class ColumnSetting(Section):
    """Settings for a `column`, whose name alone takes the defaults."""

    @model_validator(mode="before")
    @classmethod
    def _bare_column(cls, given: Any) -> Any:
        return given if isinstance(given, dict | cls) else {"column": given}


class Condition(Section):
    values: Texts | None = None
    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_values(cls, given: Any) -> Any:
        if given is None:
            raise ValueError("to match empty cells, write NA")
        return given if isinstance(given, dict | cls) else {"values": given}

    @model_validator(mode="after")
    def _values_or_range(self) -> Self:
        if bool(self.values) == (self.min is not None or self.max is not None):
            raise ValueError("give either values, as [a, b], or a range, as {min: 1, max: 9}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self

    def words(self) -> str:
        if self.values:
            return " or ".join(self.values)
        if self.min is None or self.max is None:
            return f"at most {self.max:.12g}" if self.min is None else f"at least {self.min:.12g}"
        return f"from {self.min:.12g} to {self.max:.12g}"


Conditions = dict[str, Condition]  # by column; a row must meet them all
