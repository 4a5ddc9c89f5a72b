"""The scales on which readers know effects: ratios, correlations, proportions and rates."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from metagrove.measures.formulas import Values

Transform = Callable[[Values], Values]


@dataclass(frozen=True)
class Scale:
    """From the analysed scale to the familiar one, and on to the number that a reader is shown."""

    kind: Literal["plain", "ratio", "correlation", "proportion", "rate"]
    to_familiar: Transform = np.positive
    to_analysed: Transform = np.positive
    low: float = -math.inf
    high: float = math.inf
    unit: Literal["", "%"] = ""
    origin: float = 0  # the familiar value that is shown as 0%

    @property
    def log_axis(self) -> bool:
        return self.to_analysed is np.log

    def back(self, effect: Values) -> Values:
        with np.errstate(over="ignore"):
            return np.clip(self.to_familiar(effect), self.low, self.high)

    def forward(self, familiar: Values) -> Values:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.to_analysed(familiar)

    def shown(self, effect: Values) -> Values:
        return self.in_units(self.back(effect))

    def in_units(self, familiar: Values) -> Values:
        return 100 * (familiar - self.origin) if self.unit else familiar

    def unshown(self, shown: Values) -> Values:
        return self.forward(shown / 100 + self.origin if self.unit else shown)


def _expit(logit: Values) -> Values:
    return 1 / (1 + np.exp(np.negative(logit)))


def _logit(p: Values) -> Values:
    return np.log(p) - np.log1p(np.negative(p))


PLAIN = Scale("plain")
RISK_DIFFERENCE = Scale("plain", low=-1, high=1)
RATIO = Scale("ratio", np.exp, np.log, low=0)
PERCENT_CHANGE = Scale("ratio", np.exp, np.log, low=0, unit="%", origin=1)
LOG_RATE = Scale("rate", np.exp, np.log, low=0)
CORRELATION = Scale("correlation", low=-1, high=1)
FISHER_Z = Scale("correlation", np.tanh, np.arctanh, -1, 1)
PROPORTION = Scale("proportion", low=0, high=1, unit="%")
LOGIT = Scale("proportion", _expit, _logit, 0, 1, "%")


def double_arcsine(n: float = math.inf) -> Scale:
    """Freeman and Tukey's scale for a sample of `n`, with Miller's (1978) inverse."""

    def forward(p: Values) -> Values:
        lower, upper = np.divide(p, 1 + 1 / n), np.add(p, 1 / n) / (1 + 1 / n)
        return (np.arcsin(np.sqrt(lower)) + np.arcsin(np.sqrt(upper))) / 2

    def back(effect: Values) -> Values:
        twice = 2 * np.clip(effect, forward(0.0) + 1e-300, forward(1.0))
        sine = np.sin(twice)
        inner = np.minimum(np.abs(sine + (sine - 1 / sine) / n), 1)
        p = (1 - np.sign(np.cos(twice)) * np.sqrt(1 - inner**2)) / 2
        return np.where(effect <= forward(0.0), 0.0, np.where(effect >= forward(1.0), 1.0, p))

    return Scale("proportion", back, forward, 0, 1, "%")
