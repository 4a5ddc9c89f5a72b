"""The roles that headers suggest, for a proposed plan. A role with two candidates gets neither."""

import re
from collections import defaultdict
from collections.abc import Sequence

from metagrove.plan.effect import Roles

_GROUPS = {
    "1": r"1|t|e|i|tx|trt|treat\w*|exp|experimental|intervention|int",
    "2": r"2|c|ctl|ctrl|con|cont|control\w*|comparison|placebo",
}
_OF_A_GROUP = {
    "sd": r"sd|stdev|deviation",
    "se": r"se|sem",
    "m": r"m|mean",
    "events": r"events?|cases|deaths|responders",
    "n": r"n|number|size|total",
}
_OF_A_ROW = {
    "g": r"(hedges )?(s )?g|smd",
    "di": r"(cohens? )?(s )?d",
    "yi": r"es|effect( size)?",
    "vi": r"v|(var|variance|v) ?(g|d|es)?|(g|d|es) var(iance)?",
    "sei": r"se ?(g|d|es)?|(g|d|es) se|standard error",
    "ri": r"r|cor|corr|correlation|pearson( s)? r|es ?r",
    "ni": r"n|(n )?total( n)?|sample size",
}
_PROPOSALS = [
    ("SMD", "m1i sd1i n1i m2i sd2i n2i"),
    ("SMD", "m1i se1i n1i m2i se2i n2i"),
    ("OR", "ai bi ci di"),
    ("OR", "ai n1i ci n2i"),
    ("IRR", "x1i t1i x2i t2i"),
    *(
        (measure, f"{effect} {spread}")
        for measure, effect in [("SMD", "g"), ("GEN", "yi")]
        for spread in ("vi", "sei")
    ),
    ("SMD", "g n1i n2i"),
    ("SMD", "di n1i n2i"),
    ("ZCOR", "ri ni"),
    ("PLO", "xi ni"),
]
_RESULT_WORDS = re.compile(r"[ndgrtfpzv]|m|sd|se|sem|var|variance|es|df|ci|chi|v[dg]|[ynv]i")


def header_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|[0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def looks_like_result(name: str) -> bool:
    without_unit = re.sub(r"[(\[].*", "", name)
    return bool(_role(name)) or any(map(_RESULT_WORDS.fullmatch, header_words(without_unit)))


def propose_effect(names: Sequence[str]) -> tuple[str, dict[str, str]]:
    """A measure and its columns by role; no columns where the headers do not say."""
    candidates = defaultdict(list)
    for name in names:
        candidates[_role(name)].append(name)
    for measure, roles in _PROPOSALS:
        if all(len(candidates[role]) == 1 for role in roles.split()):
            named = {"yi" if role == "g" else role: candidates[role][0] for role in roles.split()}
            return measure, named
    return "GEN", {}


def _role(name: str) -> str | None:
    if name.lower() in Roles.model_fields:
        return name.lower()
    words = header_words(name)
    for role, pattern in _OF_A_ROW.items():
        if re.fullmatch(pattern, " ".join(words)):
            return role

    def meant(patterns: dict[str, str]) -> list[str]:
        return [key for key, one in patterns.items() if any(re.fullmatch(one, w) for w in words)]

    groups, quantities = meant(_GROUPS), meant(_OF_A_GROUP)
    if len(groups) != 1 or not quantities:
        return None
    if quantities[0] == "events":
        return "ai" if groups[0] == "1" else "ci"
    return f"{quantities[0]}{groups[0]}i"
