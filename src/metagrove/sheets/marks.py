"""The cells of a worksheet whose stored number is not what they show."""

import re
from dataclasses import dataclass, field

Area = tuple[tuple[int, int], tuple[int, int]]  # its first and last cell, as (row, column)


@dataclass
class Marks:
    percentages: list[Area] = field(default_factory=list)
    errors: list[tuple[Area, str]] = field(default_factory=list)
    merges: list[Area] | None = None  # None: the reader reports them
    is_stale: bool = False  # the file asks to be calculated when it is opened
    _valueless: list[tuple[Area, str]] = field(default_factory=list)
    _zeros: list[tuple[Area, str]] = field(default_factory=list)
    _has_values: bool = False

    def add_formula(self, area: Area, text: str, value: str | None) -> None:
        if value is None:
            self._valueless.append((area, text))
        elif value in ("0", "0.0"):
            self._zeros.append((area, text))
        else:
            self._has_values = True

    @property
    def uncalculated(self) -> list[tuple[Area, str]]:
        """Scripts write no value for a formula, or 0 for every one, and converters keep those."""
        all_zero = len(self._zeros) > 1 and not self._has_values
        return self._valueless + (self._zeros if self.is_stale or all_zero else [])


def is_percent_format(code: str) -> bool:
    """A % in quotes or after a backslash is only printed, and scales nothing."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*\]', "", code)
