"""The forms in which a study can report its result."""

from dataclasses import dataclass

from metagrove.measures import Source

SIZES = ("n1i", "n2i", "ni")
UNSIGNED = ("F", "chi-square", "p")
STATISTICS = ("d", "r", "t", "z", *UNSIGNED)  # a direction column sets their sign
_HALVES = "equal groups assumed"


@dataclass(frozen=True)
class Form:
    kind: str
    name: str  # as effects.csv names the route
    roles: tuple[str, ...]
    source: Source  # a measure with a formula for this takes the form

    @property
    def halves(self) -> bool:
        """Whether a total sample size stands for two equal groups."""
        return self.name.endswith(_HALVES)

    @property
    def splits_control(self) -> bool:
        """Whether the variance follows from the second group's size, so that it can be shared."""
        return bool({"n2i", "ci", "t2i"} & set(self.roles))


def _forms() -> list[Form]:
    """In order of preference, where one route has the columns for several."""
    forms = []

    def add(kind: str, roles: str, source: Source, name: str = "") -> None:
        forms.append(Form(kind, name or kind, tuple(roles.split()), source))

    add("given", "yi vi", "effect")
    add("given", "yi sei", "effect", "given with SE")
    add("given", "yi ci_low ci_high", "effect", "given with interval")
    add("g", "yi n1i n2i", "g", "given with group sizes")
    for roles in ("ai bi ci di", "ai n1i ci n2i"):
        add("counts", roles, "table")
    for spread in ("sd", "se"):
        name = f"means and {spread.upper()}"
        groups = f"m1i {spread}1i n1i m2i {spread}2i n2i"
        add("means", groups, "means", name)
        add("change", f"m1i {spread}1i m2i {spread}2i ni ri", "paired means", name)
        add("change", f"m1i {spread}1i m2i ni ri", "change", name)
    for spread in ("sd", "se"):
        name = f"means and {spread.upper()}, {_HALVES}"
        add("means", f"m1i {spread}1i m2i {spread}2i ni", "means", name)
    add("rates", "x1i t1i x2i t2i", "rates")
    for roles in ("xi mi", "xi ni"):
        add("proportion", roles, "proportion")
    add("estimate", "estimate ci_low ci_high", "effect", "estimate and interval")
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
        add(kind, f"{role} ni", "d", f"{kind}, {_HALVES}")
        if tested:
            add(kind, f"{role} dfi", "r")
    return forms


FORMS = _forms()
