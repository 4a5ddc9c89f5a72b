"""The effect measures, under metafor's names, and the scale on which readers know each."""

import math
from collections.abc import Callable
from dataclasses import dataclass


def _exp(value: float) -> float:
    return math.inf if value > 709 else math.exp(value)


def _expit(value: float) -> float:
    return 1 / (1 + _exp(-value))


@dataclass(frozen=True)
class Measure:
    words: str  # the analysed scale, as it reads within a sentence
    back_words: str | None = None  # the familiar scale, where that is another one
    back_transform: Callable[[float], float] | None = None
    plausible: float = math.inf  # the coding checks query larger absolute values
    signed: bool = True  # zero means "no effect", and the sign can be reversed


MEASURES = {
    "SMD": Measure("standardised mean difference (Hedges' g)", plausible=5),
    "SMDH": Measure("standardised mean difference (unequal variances)", plausible=5),
    "MD": Measure("mean difference"),
    "ROM": Measure("log ratio of means", "ratio of means", _exp, 5),
    "SMCC": Measure("standardised mean change (change-score SD)", plausible=5),
    "SMCR": Measure("standardised mean change (raw-score SD)", plausible=5),
    "OR": Measure("log odds ratio", "odds ratio", _exp, 7),
    "RR": Measure("log risk ratio", "risk ratio", _exp, 5),
    "RD": Measure("risk difference", plausible=1),
    "PETO": Measure("log odds ratio (Peto)", "odds ratio", _exp, 7),
    "IRR": Measure("log incidence rate ratio", "incidence rate ratio", _exp, 5),
    "COR": Measure("correlation", plausible=0.99),
    "ZCOR": Measure("Fisher's z", "correlation", math.tanh, 2.65),
    "PR": Measure("proportion", plausible=1, signed=False),
    "PLO": Measure("log odds", "proportion", _expit, 15, signed=False),
    "GEN": Measure("effect size"),
}
