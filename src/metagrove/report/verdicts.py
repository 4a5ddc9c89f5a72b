"""What a tree's result means, in the same words wherever it is shown."""

from metagrove.report import words
from metagrove.report.words import Result


def shown_interval(subgroup: Result) -> tuple[float | None, float | None]:
    """The selection-adjusted interval, and the naive one only where that was not computed."""
    kind = "naive" if subgroup["adjusted_low"] is None else "adjusted"
    return subgroup[f"{kind}_low"], subgroup[f"{kind}_high"]


def interval_name(tree: Result) -> str:
    known = [group for group in tree["subgroups"] if shown_interval(group)[0] is not None]
    adjusted = {group["adjusted_low"] is not None for group in known}
    if True in adjusted:
        return "adjusted or naive 95% CI" if False in adjusted else "adjusted 95% CI"
    return "95% CI" if tree["leaves"] == 1 else "naive 95% CI"


def stands(tree: Result) -> bool:
    """Whether it has subgroups that no test has rejected."""
    return tree["verdict"] in ("supported", "untested")


def kind(tree: Result) -> str:
    settings = tree["settings"]
    model = "random-effects" if settings["model"] == "random" else "fixed-effect"
    return f"{model} tree{' with look-ahead' if settings['lookahead'] else ''}"


def title(name: str, tree: Result) -> str:
    """A tree's kind, and its name in the plan where that says more."""
    obvious = "lookahead" if tree["settings"]["lookahead"] else tree["settings"]["model"]
    return kind(tree) if name == obvious else f"{kind(tree)} (“{name}”)"


def permutation(tree: Result) -> str:
    p = tree["p_permutation"]
    return "no permutation test" if p is None else f"permutation {words.p_equals(p)}"


def short_verdict(tree: Result) -> str:
    return f"{words.capital(tree['verdict'])}: {permutation(tree)}"


def finding(name: str, tree: Result) -> str:
    subject, test = f"The {title(name, tree)}", permutation(tree)
    if tree["verdict"] == "no split":
        if tree["p_permutation"] is None:
            return f"{subject} has no split."
        if tree["p_permutation"] > tree["settings"]["alpha"]:
            return f"{subject} has no split ({test})."
        return (
            f"{subject} has no split. Its test does suggest that the moderators explain "
            f"something ({test}), but no subgroups held up in cross-validation."
        )
    split = f"{tree['leaves']} subgroups by {words.listing(tree['moderators'])}"
    if tree["verdict"] == "supported":
        return f"{subject} is supported ({test}): it forms {split}."
    if tree["verdict"] == "untested":
        return f"{subject} forms {split}, but is untested: no permutation test was run."
    return (
        f"{subject} is unsupported ({test}): it forms {split}, "
        "but chance alone could have produced them."
    )


def steadiness(tree: Result) -> str:
    """How a tree with splits fared in the resamples and without single studies."""
    stability = tree["stability"]
    if not stability or tree["leaves"] == 1:
        return ""
    parts = []
    if stability["resamples"]:
        shares = {row["moderator"]: row["share"] for row in stability["moderators"]}
        first, *others = tree["moderators"]
        chosen = [
            f"{first} was chosen in {words.share(shares.get(first, 0))}",
            *(f"{name} in {words.share(shares.get(name, 0))}" for name in others),
        ]
        parts.append(
            f"Over {words.count(stability['resamples'], 'bootstrap resample')}, "
            f"{words.listing(chosen)}; the same tree came back in "
            f"{words.share(stability['same_tree'])}."
        )
    if rows := stability["left_out"]:
        changed = sum(bool(row["changed"]) for row in rows)
        tried = f"{len(rows):,} {'most influential ' * (len(rows) < tree['studies'])}studies"
        outcome = f"changed the subgroups {words.count(changed, 'time')}"
        parts.append(
            f"Leaving out each of the {tried} in turn "
            f"{outcome if changed else 'never changed the subgroups'}."
        )
    return words.sentences(*parts)


def ranked(trees: Result) -> list[tuple[str, Result]]:
    """The trees with the most to say first; random effects before fixed."""
    order = ["supported", "untested", "unsupported", "no split"]
    return sorted(
        trees.items(),
        key=lambda item: (order.index(item[1]["verdict"]), item[1]["settings"]["model"] == "fixed"),
    )


def overall(trees: Result) -> str:
    verdicts = {tree["verdict"] for tree in trees.values()}
    if "supported" in verdicts:
        supported = [tree for _, tree in ranked(trees) if tree["supported"]]
        names = list(dict.fromkeys(name for tree in supported for name in tree["moderators"]))
        noun = "moderator" if len(names) == 1 else "moderators"
        return f"Supported {noun}: {words.listing(names)}."
    if "untested" in verdicts:
        return "The subgroups found are untested."
    return "No supported moderator." if trees else "No tree was grown."
