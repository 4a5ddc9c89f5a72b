"""The simulated reviews of the calibration study and the tree benchmark."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import pandas as pd

import metagrove as mg
from metagrove.table import EffectTable, Floats, effect_table

MIXED: dict[str, Any] = {
    **dict.fromkeys(["b1", "b2", "b3", "b4"], "binary"),
    **{name: {"type": "nominal", "levels": 4} for name in ("c1", "c2", "c3")},
    **{name: {"type": "numeric"} for name in ("x1", "x2", "x3")},
}
USUAL = {"n": {"mean": 80, "sd": 27, "min": 10}, "tau2": 0.025, "moderators": MIXED}


@dataclass(frozen=True)
class Scenario:
    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    outlier: bool = False

    @property
    def true_moderators(self) -> set[str]:
        subgroups = self.settings.get("subgroups", [])
        named = {name for group in subgroups if "effect" in group for name in group["when"]}
        moderators = self.settings.get("moderators", {})
        return named | {name for name, kind in moderators.items() if "effect" in kind}

    def review(self, k: int, seed: int) -> tuple[pd.DataFrame, list[str]]:
        settings = {**USUAL, **self.settings}
        data = mg.simulate_studies(k, seed=seed, **settings)
        if self.outlier:
            data.loc[0, ["yi", "vi"]] = 5.0, 4.0
        return data, list(settings["moderators"])

    def table(self, k: int, seed: int) -> tuple[EffectTable, Floats]:
        """With the mean effect that the moderators imply for each row."""
        data, moderators = self.review(k, seed)
        return effect_table(data, moderators, "yi", "vi", "study"), data["true_mean"].to_numpy()

    def clustered(self) -> "Scenario":
        """1 to 7 correlated effects a study, with three moderators that vary within studies."""
        within = {
            "b4": {"type": "binary", "per": "effect"},
            "c3": {**MIXED["c3"], "per": "effect"},
            "x3": {**MIXED["x3"], "per": "effect"},
        }
        settings = {"effects_per_study": {"min": 1, "max": 7}, "tau2_within": 0.01}
        settings = {**self.settings, **settings, "moderators": {**MIXED, **within}}
        return replace(self, name=f"{self.name}, clustered", settings=settings)


def planted(name: str, effect: float, *subgroups: dict[str, Any]) -> Scenario:
    return Scenario(name, {"subgroups": [{"when": when, "effect": effect} for when in subgroups]})


def _with_gaps(moderator: Any) -> dict[str, Any]:
    return {**({"type": moderator} if isinstance(moderator, str) else moderator), "missing": 0.15}


NULL = Scenario("No moderator")
SKEWED = Scenario("Skewed", {"heterogeneity": "skewed", "tau2": 0.1})
NULLS = [
    NULL,
    NULL.clustered(),
    SKEWED,
    SKEWED.clustered(),
    Scenario("Unequal tau2", {"subgroups": [{"when": {"c1": "L1"}, "tau2": 0.25}]}),
    Scenario("Missing values", {"moderators": {n: _with_gaps(m) for n, m in MIXED.items()}}),
    Scenario("12 levels", {"moderators": {**MIXED, "c1": {"type": "nominal", "levels": 12}}}),
    Scenario("Very heterogeneous", {"tau2": 0.25}),
]
SKEWED_AND_UNEQUAL = Scenario(
    "Skewed, with unequal spread",
    {
        "heterogeneity": "skewed",
        "tau2": 0.01,
        "moderators": {**MIXED, "b1": {"type": "binary", "shares": [0.7, 0.3]}},
        "subgroups": [{"when": {"b1": 1}, "tau2": 0.25}],
    },
)
WEAK = planted("Weak main effect", 0.2, {"b1": 1})
STRONG = planted("Strong main effect", 0.8, {"b1": 1})
TWO_WAY = planted("Two-way", 0.5, {"b1": 1, "b2": 1})
PURE = planted("Pure interaction", 0.5, {"b1": 1, "b2": 0}, {"b1": 0, "b2": 1})
MAIN = planted("Main effect", 0.5, {"b1": 1})
SMALL = planted("Main effect of 0.25", 0.25, {"b1": 1})
TINY = planted("Main effect of 0.15", 0.15, {"b1": 1})
OUTLIER = replace(TWO_WAY, name="Two-way, one outlier", outlier=True)
THREE_WAY = planted("Three-way", 0.5, {"b1": 1, "b2": 1, "b3": 1})
THRESHOLD = planted("Two-way, numeric", 0.5, {"b1": 1, "x1": {"min": 0}})
STEP = planted("Threshold, 0.25", 0.25, {"x1": {"min": 0.2}})
TAIL = planted("Threshold in the tail, 0.5", 0.5, {"x1": {"min": 1.4}})
LEVELS = planted("Two of four levels, 0.3", 0.3, {"c1": ["L1", "L3"]})
WITHIN = planted("0.12 within studies", 0.12, {"b4": 1}).clustered()
ACROSS = planted("Two-way across levels, 0.25", 0.25, {"b1": 1, "b4": 1}).clustered()
LINE = Scenario(
    "Straight line", {"moderators": {**MIXED, "x1": {"type": "numeric", "effect": 0.12}}}
)
ADDITIVE = Scenario(
    "Two effects of 0.3 that add up",
    {"moderators": {**MIXED, **{name: {"type": "binary", "effect": 0.3} for name in ("b1", "b2")}}},
)


@cache
def benchmark_review(rows: int) -> pd.DataFrame:
    """With binary moderators as words, so that R takes them as factors too."""
    data = THRESHOLD.review(rows, seed=rows)[0][["yi", "vi", *MIXED]]
    binary = [name for name, kind in MIXED.items() if kind == "binary"]
    return data.assign(**{n: pd.Categorical.from_codes(data[n], ["no", "yes"]) for n in binary})
