"""A setting's name and value in words, for sentences about a change to it."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from metagrove.measures import MEASURES
from metagrove.plan.changes import Place
from metagrove.plan.conditions import Condition
from metagrove.plan.effect import Roles
from metagrove.plan.forms import CONVERTED
from metagrove.report.words import listing, plain
from metagrove.text import quoted

ALL = 10**6  # a list in the Methods is never cut short


def measure_words(words: str) -> str:
    """With its article, which a person's name does not take."""
    words = words.replace("'", "’")
    return words if words.startswith("Fisher’s") else f"the {words}"


MODELS = {
    "REML": "restricted maximum likelihood",
    "ML": "maximum likelihood",
    "DL": "the DerSimonian–Laird method",
    "PM": "the Paule–Mandel method",
    "HE": "Hedges’ method",
    "HS": "the Hunter–Schmidt method",
    "SJ": "the Sidik–Jonkman method",
    "FE": "the common-effect model",
    "MH": "the Mantel–Haenszel method",
    "GLMM": "a generalised linear mixed model",
}
_NOUNS = {
    "data": "the data file",
    "sheet": "the worksheet",
    "study": "the study identifier",
    "cluster": "the cluster identifier",
    "by": "the column that names the outcomes",
    "rho": "the assumed correlation within studies",
    "seed": "the random seed",
    "select": "the rule for selecting among rows",
    "aggregate": "the rule for combining effects",
    "corrections": "the list of corrected cells",
    "join": "the list of joined sheets",
    "arms": "the rule for pairing arms",
    "stack": "the rule for stacking columns",
    "pretest": "the rule for pairing pretests",
    "several_controls": "the rule for several controls",
    "spread": "the rule for converting spreads",
    "multiverse_trees": "the growing of trees in the multiverse",
    "measure": "the effect measure",
    "add": "the correction for zero cells",
    "to": "the set of tables that are corrected for zero cells",
    "drop00": "the exclusion of double-zero tables",
    "routes": "the list of routes to an effect size",
    "flip": "the rule for reversing effects",
    "direction": "the rule for signing test statistics",
    "shared_control": "the column that marks shared controls",
    "variance": "the kind of sampling variance",
    "method": "the pooling method",
    "test": "the method for tests and intervals",
    "robust": "the form of cluster-robust tests",
    "double_zero": "the treatment of double-zero trials",
    "small_study": "the test of small-study effects",
    "moderators": "the list of moderators",
    "interactions": "the list of interactions",
    "quadratic": "the list of squared moderators",
    "effect": "the definition of the effect size",
    "borrow_sd": "the borrowing of missing standard deviations",
    "level": "the confidence level",
    "trees": "the set of trees",
    "model": "the model",
    "search": "the search",
    "lookahead": "look-ahead",
    "min_split": "the smallest group to be split",
    "min_leaf": "the smallest subgroup",
    "max_splits": "the largest number of splits",
    "max_depth": "the greatest depth",
    "c": "the pruning constant c",
    "folds": "the number of folds",
    "replicates": "the number of cross-validations",
    "permutations": "the number of permutations",
    "alpha": "the significance level",
    "resamples": "the number of bootstrap resamples",
    "simulations": "the number of simulations",
    "direct_first": "the preference for unconverted effects",
    "weighted": "the weighting",
    "log": "the logarithm",
    "centre": "the centre",
    "bands": "the list of cuts",
    "detectable": "the detectable effect",
    "power": "the power",
    "split_control": "the splitting of shared control groups",
    "strict": "the refusal of doubtful coding patterns",
    "leave_out": "the choice of what is left out",
    "type": "the type",
    "levels": "the list of levels",
    "column": "the column",
    "k": "the list of numbers of studies",
    "n": "the sample size",
}
_VALUES: dict[str, Mapping[Any, str]] = {
    "method": {**MODELS, None: "a choice by the data (REML, or a model for sparse counts)"},
    "test": {
        "knha": "Knapp–Hartung",
        "adhoc": "Knapp–Hartung (never narrower than z)",
        "z": "the normal distribution",
    },
    "measure": {name: measure_words(measure.words) for name, measure in MEASURES.items()},
    "model": {"random": "random effects", "fixed": "fixed effect"},
    "search": {"cart": "meta-CART", "rules": "the rule search"},
    "c": {None: "a value set by the number of studies"},
    "moderators": {None: "all"},
    "log": {"e": "natural"},
    "folds": {"loo": "one for each study"},
    "to": {
        "only0": "those with a zero cell",
        "all": "all tables",
        "if0all": "all tables if any has a zero cell",
        None: "those where the measure needs it",
    },
    "variance": {
        "own": "each study’s own",
        "pooled": "that at the pooled effect",
        None: "a choice by the data",
    },
    "robust": {"plain": "plain CR2", "guarded": "CR2 guarded against contrasts of single studies"},
    "double_zero": {
        "corrected": "correcting and pooling them",
        "weightless": "giving them no weight",
    },
    "small_study": {"egger": "Egger’s test", "size": "the test that suits the measure"},
}
_ENTRIES = {
    "moderators": "the moderator",
    "trees": "the tree",
    "outcomes": "the outcome",
    "sensitivity": "the sensitivity analysis",
    "multiverse": "the multiverse’s choice",
    "models": "the meta-regression",
}
_BY_NAME = {
    "reference": "the reference level of {}",
    "exclude": "the exclusion by {}",
    "split": "the splitting of {}",
    "percentages": "the reading of percentages in {}",
    "merge": "the merged level {}",
    "rename": "the new name of the level {}",
    "missing": "the list of codes for a missing value in {}",
}
_OPTIONAL = ("flip", "direction", "shared_control", "borrow_sd", "routes")
_OWN = ("baseline", "effect")  # their settings need no "of the baseline"


def names(items: Any) -> str:
    return listing(map(quoted, items), ALL)


def noun(place: Place) -> str:
    """What stands at this place within a review or a simulation."""
    key, *rest = place
    if key == "multiverse" and len(rest) > 1:
        option = f"the option {quoted(rest[1])} of the multiverse’s choice {quoted(rest[0])}"
        return f"{noun(tuple(rest[2:]))} under {option}" if rest[2:] else option
    if rest == ["(order)"]:
        return f"the order of the {key}" + "’s choices" * (key == "multiverse")
    if key in _ENTRIES and rest:
        entry = f"{_ENTRIES[key]} {quoted(rest[0])}"
        return f"{noun(tuple(rest[1:]))} of {entry}" if rest[1:] else entry
    if key == "include" and rest:
        ends = {"min": "the lowest value", "max": "the highest value"}
        part = ends.get(rest[-1], "the set of values") if rest[1:] else None
        column = quoted(rest[0])
        return f"{part} of {column} to be included" if part else f"the restriction on {column}"
    if key in _BY_NAME and rest:
        return _BY_NAME[key].format(quoted(rest[0]).replace("“*”", "any column"))
    if rest in (["column"], ["values"]):
        return noun((key,))
    if key == "effect" and rest and rest[0] in Roles.model_fields:
        return f"the column for {rest[0]}"
    if key == "effect" and rest == ["level"]:
        return "the level of the reported intervals"
    if key == "baseline" and rest in (["moderators"], ["rho"]):
        return (
            f"{_NOUNS[rest[0]]} in the {'meta-regression' if rest != ['rho'] else 'pooled model'}"
        )
    if key in _OWN and rest:
        return noun(tuple(rest))
    own = _NOUNS.get(key, f"the setting {quoted(key)}")
    return f"{noun(tuple(rest))} of {own}" if rest else own


def has_words(key: str, setting: Any) -> bool:
    """Whether a value reads in a sentence. Rules and tables are described by the Methods."""
    if isinstance(setting, dict):
        return key == "trees" or list(_given(setting)) == ["column"]
    if isinstance(setting, list):
        return not any(isinstance(item, dict) for item in setting)
    return True


def is_unset(key: str, setting: Any) -> bool:
    return setting in ([], {}) or (setting is None and None not in _VALUES.get(key, ()))


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    # By identity, since 0 equals False.
    return {k: v for k, v in settings.items() if v is not False and v not in (None, [], {})}


def value(key: str, setting: Any) -> str:
    """The value of a setting of this name."""
    if not isinstance(setting, dict | list) and setting in _VALUES.get(key, ()):
        return _VALUES[key][setting]
    if setting is None or setting in ([], {}):
        return "none"
    if isinstance(setting, bool) or setting in ("true", "false"):  # a variant keeps them as text
        return "on" if setting in (True, "true") else "off"
    if isinstance(setting, int | float):
        return plain(setting).replace(",", "" if abs(setting) < 10_000 else ",")  # may be a year
    if isinstance(setting, list):
        parts = [value("", item) for item in setting]
        nested = any(isinstance(item, dict | list) for item in setting)
        return listing([f"({part})" for part in parts] if nested else parts, ALL)
    if isinstance(setting, dict):
        if key == "trees":
            return names(setting)
        given = _given(setting)
        if list(given) in (["column"], ["type"], ["values"]):
            return value("", *given.values())
        return ", ".join(f"{name} {value(name, part)}" for name, part in given.items())
    return setting if is_number(setting) else quoted(setting)


def is_number(text: str) -> bool:
    return text.removeprefix("-").replace(".", "", 1).isdecimal()


def rows_where(conditions: Mapping[str, Any], verb: str = "was") -> str:
    """Conditions that hold together, typed or as the plan has them."""

    def words(condition: Any) -> str:
        try:
            return Condition.model_validate(condition).words()
        except ValidationError:
            return "anything"

    said = [f"{quoted(column)} {verb} {words(one)}" for column, one in conditions.items()]
    return " and ".join(said)


def exclusions(exclude: Any) -> list[Mapping[str, Any]]:
    return [{k: v} for k, v in exclude.items()] if isinstance(exclude, dict) else exclude or []


def variant(change: Mapping[str, Any], verb: str = "was") -> str:
    """What an outcome, a sensitivity analysis or an option does otherwise than its review."""
    return listing(_departures(change, (), verb), ALL) or "as in the main analysis"


def _departures(change: Mapping[str, Any], place: Place, verb: str) -> Iterator[str]:
    for key, setting in change.items():
        inner = (*place, key)
        if is_display(inner):
            continue
        if inner == ("exclude",):
            yield from (f"without rows where {rows_where(e, verb)}" for e in exclusions(setting))
        elif place == ("include",):
            where = rows_where({key: setting}, verb)
            yield f"only rows where {where}" if setting is not None else f"any {quoted(key)}"
        elif inner == ("study",) and setting is None:
            yield "with every row taken as independent"
        elif inner == ("aggregate",) and setting in (None, {}):
            yield "without combining effects" if setting is None else "with effects combined"
        elif inner == ("trees",) and not setting:
            yield "without trees"
        elif inner == ("baseline", "method") and setting in MODELS:
            yield f"by {MODELS[setting]}"
        elif inner == ("effect", "measure") and str(setting).upper() in MEASURES:
            yield f"with {value(key, setting.upper())} as the measure"
        elif inner == ("effect", "leave_out") and setting:
            routes = [setting] if isinstance(setting, str) else setting
            yield (
                "without converted effects"
                if routes == [CONVERTED]
                else f"without effects from {names(routes)}"
            )
        elif setting is None and place[:1] in [_OWN[:1], _OWN[1:]] and key not in _OPTIONAL:
            yield f"with {noun(inner)} at its default"
        elif setting is None:
            yield f"without {noun(inner)}"
        elif not has_words(key, setting) and key not in (*_OWN, *_ENTRIES, "include"):
            yield f"with {noun(inner)} changed ({value(key, setting)})"
        elif isinstance(setting, dict) and key in (*_OWN, *_ENTRIES, "include"):
            yield from _departures(setting, inner, verb)
        else:
            yield f"with {noun(inner)} set to {value(key, setting)}"


def is_display(inner: Place) -> bool:
    """Whether a review's setting changes only what is shown."""
    of_moderator = len(inner) == 3 and inner[0] == "moderators"
    return (len(inner) == 1 or of_moderator) and inner[-1] in ("title", "label", "labels", "report")
