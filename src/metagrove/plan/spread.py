"""The `spread:` of an effect: what the cells that its SD roles name really hold."""

from typing import Literal, Self

from pydantic import Field, model_validator

from metagrove.plan.base import Texts
from metagrove.plan.conditions import ColumnSetting
from metagrove.text import fold


class Spread(ColumnSetting):
    """A column says in each row which kind it is, or else all are of one kind."""

    column: Texts = Field(default=[], max_length=2)  # of two, one for each group
    always: Literal["variance", "SE", "CI"] | None = None
    sd: Texts = Field(default=["SD", "standard deviation"])
    variance: Texts = Field(default=["variance", "var"])
    se: Texts = Field(default=["SE", "SEM", "standard error"])
    ci: Texts | None = None  # the half-width of an interval. None: CI, alone or with its level

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if bool(self.column) == bool(self.always):
            raise ValueError("give either a `column` that names each row's kind, or `always`")
        listed = [code for codes in self.kinds(95).values() for code in {*map(fold, codes)}]
        if twice := [code for code in listed if listed.count(code) > 1]:
            raise ValueError(f"'{twice[0]}' stands for two kinds; list the values of both")
        return self

    def kinds(self, level: float) -> dict[str, list[str]]:
        """The values that name each kind, from the most direct kind to the least."""
        if self.always:
            return {self.always: []}
        usual = ["CI", f"{level:g}% CI", f"{level:g}%CI", f"CI{level:g}"]
        return {"SD": self.sd, "variance": self.variance, "SE": self.se, "CI": self.ci or usual}
