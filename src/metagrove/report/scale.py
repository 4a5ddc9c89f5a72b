"""A review's effect measure: its names, and its values on the scale that readers know."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from metagrove.errors import InputError, Problem, did_you_mean
from metagrove.measures import GENERIC, GENERIC_RATIO, MEASURES, Measure
from metagrove.report import words

if TYPE_CHECKING:
    from metagrove.results.review import Findings

Value = float | None


@dataclass(frozen=True)
class Scale:
    measure: str
    as_coded: bool = False  # an SMD that came ready-made may be Cohen's d as well as Hedges' g
    harmonic_n: float | None = None
    level: float = 95

    @classmethod
    def of(cls, found: "Findings") -> "Scale":
        rows = found.accounting
        given = any((row.kind or row.route).startswith("given") for row in rows.routes)
        return cls(found.measure, given, rows.harmonic_n, found.pooled.level)

    @classmethod
    def named(cls, measure: object) -> "Scale":
        """From a caller's argument."""
        if not isinstance(measure, str) or measure not in MEASURES:
            hint = did_you_mean(str(measure).upper(), MEASURES) or f"Use {', '.join(MEASURES)}."
            raise InputError(Problem(f"There is no measure {measure!r}.", hint))
        return cls(measure)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scale, (self.measure, self.as_coded, self.harmonic_n, self.level)

    @cached_property
    def record(self) -> Measure:
        return MEASURES[self.measure].sized(self.harmonic_n)

    @property
    def name(self) -> str:
        """Of the analysed scale, within a sentence."""
        coded = self.record.coded_words if self.as_coded else None
        return (coded or self.record.words).replace("'", "’")

    @property
    def title(self) -> str:
        return words.capital(self.name.partition(" (")[0])

    @property
    def null(self) -> Value:
        return self.record.null

    @property
    def reader_name(self) -> str:
        """Of the reader's scale, within a sentence."""
        return self.record.shown_words if self.back_name else self.name

    @property
    def noun(self) -> str:
        """`reader_name` without any remark in brackets."""
        return self.reader_name.partition(" (")[0]

    @property
    def reader_title(self) -> str:
        """Of an axis."""
        return words.capital(self.noun) + " (%)" * bool(self.unit and "percent" not in self.noun)

    @property
    def unit(self) -> str:
        return self.record.scale.unit

    @property
    def short(self) -> str:
        """The head of a column of numbers that are printed without their unit."""
        return self.record.short + ", %" * bool(self.unit)

    @property
    def ci(self) -> str:
        return f"{self.level:g}% CI"

    def shown(self, values: Any) -> Any:
        """Analysed values as the reader's numbers. None becomes NaN."""
        with np.errstate(all="ignore"):
            return self.record.scale.shown(np.asarray(values, dtype=float))

    def unshown(self, values: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.record.scale.unshown(np.asarray(values, dtype=float))

    def show(self, value: Value) -> str:
        return self.printed(self.shown([value]), self.unit)[0]

    def show_interval(self, low: Value, high: Value) -> str:
        if low is None and high is None:
            return words.MISSING
        return " to ".join(self.printed(self.shown([low, high]), self.unit))

    def show_estimate(self, value: Value, low: Value, high: Value, kind: str = "") -> str:
        """Such as "0.82 (95% CI 0.61 to 1.10)"."""
        return self.with_interval(self.shown([value, low, high]), self.unit, kind)

    def with_interval(self, shown: Any, unit: str = "", kind: str = "") -> str:
        """An estimate and its bounds that are on the reader's scale already."""
        value, low, high = self.printed(shown, unit)
        if low == high == words.MISSING:
            return value
        return f"{value} ({f'{kind} {low}'.strip()} to {high})"

    def printed(self, shown: Any, unit: str = "") -> list[str]:
        """The reader's numbers, with the digits that tell those printed together apart."""
        known = [value for value in shown if math.isfinite(value)] or [0.0]
        size, spread = max(map(abs, known)), max(known) - min(known)
        usual = 1 if self.unit else 2
        # Enough for a digit of the interval's width, and for two of values that are all small.
        needed = max(1 - _magnitude(size) if spread < 0.1 else 0, -_magnitude(spread / 2))
        positive = self.record.scale.kind in ("ratio", "rate", "proportion") and min(known) >= 0
        texts = []
        for value in shown:
            large = abs(value) if positive else min(size, 1000 * spread or size)
            decimals = max(needed, 0 if large >= 1000 else 1 if large >= 100 else usual)
            if positive and 0 < value < 0.5 * 10**-decimals:  # a small ratio is not zero
                decimals = max(decimals, -_magnitude(value))
            text = words.number(float(value), max(decimals, 0))
            texts.append(text if math.isnan(value) else text + unit)
        return texts

    @property
    def back_name(self) -> str:
        return self.record.back_words or ""


# For numbers that are no review's effects, such as coefficients and their exponentials.
PLAIN, RATIO = Scale(GENERIC), Scale(GENERIC_RATIO)


def _magnitude(value: float) -> int:
    """The power of ten of the first digit. What is only rounding error asks for no digits."""
    return math.floor(math.log10(value)) if value > 1e-12 else 9
