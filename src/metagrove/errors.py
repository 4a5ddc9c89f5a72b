"""The one error that bad input raises, listing every problem found."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Problem:
    """What is wrong, where, and what to do about it."""

    message: str
    remedy: str = ""
    file: str | None = None
    row: int | str | None = None
    column: str | None = None
    setting: tuple[str, ...] = ()  # the keys of the plan's setting at fault, to find its line by

    def __str__(self) -> str:
        place = [
            self.file,
            None if self.row is None else f"row {self.row}",
            None if self.column is None else f"column '{self.column}'",
        ]
        where = ", ".join(part for part in place if part)
        text = f"{self.message} {self.remedy}".strip()
        under = f"{'.'.join(self.setting)}: " if self.setting else ""
        return under + (f"{where}: {text}" if where else text)


class InputError(ValueError):
    """Bad data, plan or arguments. The command line prints it and exits with status 2."""

    def __init__(self, problems: str | Problem | Iterable[Problem]) -> None:
        if isinstance(problems, str):
            problems = Problem(problems)
        self.problems = [problems] if isinstance(problems, Problem) else list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return str(self.problems[0])
        lines = "\n".join(f"  - {problem}" for problem in self.problems)
        return f"{len(self.problems)} problems:\n{lines}"


class NoRowsLeft(InputError):
    """The settings leave no effect: a fault in a review, and a finding in one of its variants."""


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """A sentence that suggests the nearest known name, or nothing."""
    nearest = get_close_matches(str(name), [str(item) for item in known], n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else ""
