"""The forms in which a study can report its result, and the measures that each leads to."""

from dataclasses import dataclass

from metagrove.measures import MEASURES

SIZES = ("n1i", "n2i", "ni")
UNSIGNED = ("F", "chi-square", "p")
STATISTICS = ("d", "r", "t", "z", *UNSIGNED)  # a direction column sets their sign
CORRELATIONS = ("COR", "ZCOR")
_HALVES = "equal groups assumed"


@dataclass(frozen=True)
class Form:
    kind: str
    name: str  # as effects.csv names the route
    roles: tuple[str, ...]
    measures: tuple[str, ...]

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

    def add(kind: str, roles: str, measures: tuple[str, ...], name: str = "") -> None:
        forms.append(Form(kind, name or kind, tuple(roles.split()), measures))

    anything, convertible = tuple(MEASURES), ("SMD", "OR", *CORRELATIONS)
    of_means = (*convertible, "SMDH", "MD", "ROM")
    add("given", "yi vi", anything)
    add("given", "yi sei", anything, "given with SE")
    add("given", "yi ci_low ci_high", anything, "given with interval")
    add("g", "yi n1i n2i", ("SMD",), "given with group sizes")
    for roles in ("ai bi ci di", "ai n1i ci n2i"):
        add("counts", roles, (*convertible, "RR", "RD", "PETO"))
    for spread in ("sd", "se"):
        name = f"means and {spread.upper()}"
        groups = f"m1i {spread}1i n1i m2i {spread}2i n2i"
        add("means", groups, of_means, name)
        add("change", f"m1i {spread}1i m2i {spread}2i ni ri", ("SMCC",), name)
        add("change", f"m1i {spread}1i m2i ni ri", ("SMCR",), name)
    for spread in ("sd", "se"):
        name = f"means and {spread.upper()}, {_HALVES}"
        add("means", f"m1i {spread}1i m2i {spread}2i ni", of_means, name)
    add("rates", "x1i t1i x2i t2i", ("IRR",))
    for roles in ("xi mi", "xi ni"):
        add("proportion", roles, ("PR", "PLO"))
    add("estimate", "estimate ci_low ci_high", anything, "estimate and interval")
    statistics = {"d": "di", "r": "ri", "t": "ti", "F": "fi", "z": "zi", "chi-square": "chi2i"}
    for kind, role in {**statistics, "p": "pi"}.items():
        paired = ("SMCC",) if kind in ("d", "t", "F", "p") else ()
        tested = kind in ("t", "F", "p")
        if tested:
            add(kind, f"{role} dfi ni", CORRELATIONS)
        add(kind, f"{role} n1i n2i", convertible)
        add(kind, f"{role} ni", CORRELATIONS + paired)
        add(kind, f"{role} ni", ("SMD", "OR"), f"{kind}, {_HALVES}")
        if tested:
            add(kind, f"{role} dfi", CORRELATIONS)
    return forms


FORMS = _forms()
