"""The forms in which a study can report its result."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from metagrove.measures import Source
from metagrove.measures.formulas import Values

SIZES = ("n1i", "n2i", "ni")
CLUSTERING = ("cluster_size", "icc", "design_effect")  # these go with any form
SPREADS = ("sd1i", "sd2i", "sdi", "se1i", "se2i", "sei")
DEVIATIONS = ("sd1i", "sd2i", "sdi", "pre_sd1i", "pre_sd2i")  # `spread` says what they hold
FIVE_NUMBERS = ("min", "lower_q", "median", "upper_q", "max")
UNSIGNED = ("F", "chi-square", "p")
STATISTICS = ("d", "r", "t", "z", *UNSIGNED)  # a direction column sets their sign

# A route's name is a form's, with any of these after a comma.
HALVES, BORROWED, CLUSTERED = "equal groups assumed", "SD borrowed", "cluster trial"
CONVERTED = "converted"

# The role that holds each group's own result.
RESULTS = {
    "m1i": "m2i",
    "ai": "ci",
    "x1i": "x2i",
    "proportion1": "proportion2",
    "percent1": "percent2",
    "median1": "median2",
}

_GROUPS = [("ai", "bi", "n1i", "1"), ("ci", "di", "n2i", "2"), ("xi", "mi", "ni", "")]


@dataclass(frozen=True)
class Form:
    kind: str
    name: str  # as effects.csv names the route
    roles: tuple[str, ...]
    source: Source  # a measure with a formula for this takes the form

    @property
    def halves(self) -> bool:
        """Whether a total sample size stands for two equal groups."""
        return self.name.endswith(HALVES)

    @property
    def names(self) -> set[str]:
        """All by which `leave_out` can mean this form."""
        family = ["medians"] if self.kind == "median" else []
        return {name.casefold() for name in (self.name, *self.name.split(", "), *family)}

    @property
    def splits_control(self) -> bool:
        """Whether the variance follows from the second group's size, so that it can be split."""
        return bool({"n2i", "ci", "t2i"} & set(self.roles))

    @property
    def deviations(self) -> list[str]:
        return [role for role in self.roles if role in DEVIATIONS]

    @property
    def correlates(self) -> bool:
        """Whether its `ri` is the correlation of two occasions, and not a result."""
        return "ri" in self.roles and self.kind != "r"

    @property
    def has_limits(self) -> bool:
        """Whether each group's SD follows from the interval around its mean."""
        return "ci_low1" in self.roles

    @property
    def summable(self) -> bool:
        """Whether several arms' numbers give those of all their participants together."""
        return self.kind in ("means", "pre-post", "counts", "rates") and not self.halves

    @property
    def counted(self) -> bool:
        return self.source in ("table", "rates", "proportion", "rate")

    @property
    def converted(self) -> bool:
        """Whether the numbers are not the source's own, but a test's or an estimate of them."""
        own = self.source in (self.kind, f"one {self.kind}")
        return self.halves or self.kind == "median" or (self.kind in STATISTICS and not own)

    def counts(self, numbers: Mapping[str, Values]) -> list[Values]:
        """For each group its events, and then its time or the persons without the event."""
        if self.source in ("rates", "rate"):
            return [numbers[role] for role in self.roles]
        cells = []
        for events, others, size, group in _GROUPS:
            found = numbers[events] if events in self.roles else None
            for share, whole in [(f"proportion{group}", 1), (f"percent{group}", 100)]:
                if share in self.roles:
                    # 0.3 of 80 is 24 persons, and not 24.000000000000004.
                    found = np.round(numbers[share] / whole * numbers[size], 9)
            if found is not None:
                cells += [found, numbers[others] if others in self.roles else numbers[size] - found]
        return cells


def _forms() -> list[Form]:
    """In order of preference, where one route has the columns for several."""
    forms = []

    def add(kind: str, roles: str, source: Source, name: str = "") -> None:
        forms.append(Form(kind, name or kind, tuple(roles.split()), source))

    add("given", "yi vi", "effect")
    add("given", "yi sei", "effect", "given with SE")
    add("given", "yi ci_low ci_high", "effect", "given with interval")
    add("g", "yi n1i n2i", "g", "given with group sizes")
    add("counts", "ai bi ci di", "table")
    add("counts", "ai n1i ci n2i", "table")
    add("counts", "proportion1 n1i proportion2 n2i", "table", "proportions and n")
    add("counts", "percent1 n1i percent2 n2i", "table", "percentages and n")
    pre_post = "pre_m1i pre_sd1i m1i n1i pre_m2i pre_sd2i m2i n2i ri"
    add("pre-post", pre_post, "pretest SD")
    add("pre-post", f"{pre_post} sd1i sd2i", "pre-post")
    add("change", "m1i sd1i m2i sd2i pairs ri", "pairs", "means and SD, paired")
    add("change", "m1i se1i m2i se2i pairs ri", "pairs", "means and SE, paired")
    for kind, role in [("t", "ti"), ("F", "fi"), ("p", "pi")]:
        add(kind, f"{role} pairs ri", "paired d", f"{kind}, paired")
    for spread in ("sd", "se"):
        name = f"means and {spread.upper()}"
        add("means", f"m1i {spread}1i n1i m2i {spread}2i n2i", "means", name)
        add("change", f"m1i {spread}1i m2i {spread}2i ni ri", "paired means", name)
        add("change", f"m1i {spread}1i m2i ni ri", "change", name)
        add("mean", f"mi {spread}i ni", "mean", f"mean and {spread.upper()}")
    limits = "m1i ci_low1 ci_high1 n1i m2i ci_low2 ci_high2 n2i"
    add("means", limits, "means", "means and intervals")
    for spread in ("sd", "se"):
        name = f"means and {spread.upper()}, {HALVES}"
        add("means", f"m1i {spread}1i m2i {spread}2i ni", "means", name)
    add("rates", "x1i t1i x2i t2i", "rates")
    add("rate", "xi ti", "rate")
    add("proportion", "xi mi", "proportion")
    add("proportion", "xi ni", "proportion")
    add("proportion", "proportion ni", "proportion", "proportion and n")
    add("proportion", "percent ni", "proportion", "percentage and n")
    add("estimate", "estimate ci_low ci_high", "effect", "estimate and interval")
    add("estimate", "estimate sei", "effect", "estimate and SE")
    add("O-E", "oe oe_var", "O-E", "O-E and V")
    for name, others in [
        ("five-number summary", "min lower_q upper_q max"),
        ("median and quartiles", "lower_q upper_q"),
        ("median and range", "min max"),
    ]:
        first, second = (f"median {others} n".replace(" ", f"{at} ") + f"{at}i" for at in "12")
        add("median", f"{first} {second}", "means", name)
        add("median", f"median {others} ni", "mean", name)
    for kind, roles in [("r", "ri"), ("t", "ti"), ("t", "beta se_beta"), ("p", "pi")]:
        add(kind, f"{roles} ni predictors", "r", f"{'beta' if 'beta' in roles else kind}, partial")
    statistics = {"d": "di", "r": "ri", "t": "ti", "F": "fi", "z": "zi", "chi-square": "chi2i"}
    for kind, role in {**statistics, "p": "pi"}.items():
        tested = kind in ("t", "F", "p")
        if tested:
            add(kind, f"{role} dfi ni", "r")
        add(kind, f"{role} n1i n2i", "d")
        add(kind, f"{role} n1i n2i", "r")
        add(kind, f"{role} ni", "r")
        if tested or kind == "d":
            add(kind, f"{role} ni", "one d")
        add(kind, f"{role} ni", "d", f"{kind}, {HALVES}")
        if tested:
            add(kind, f"{role} dfi", "r")
    return forms


FORMS = _forms()
ROLES = (*dict.fromkeys(role for form in FORMS for role in form.roles), "mu", *CLUSTERING)
