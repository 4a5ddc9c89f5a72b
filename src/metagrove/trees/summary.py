"""A fitted tree in words, for a terminal or a notebook."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from metagrove.trees.result import Tree

_VERDICTS = {
    "supported": "The tree is supported.",
    "unsupported": "The tree is unsupported: it survives pruning, but could well be chance.",
    "untested": "The tree is untested: the permutation test was skipped.",
    "no split": "No split survives pruning, so this is the ordinary meta-analysis.",
}


class Text(str):
    """Shows as lines, not as a quoted string, when it is the last value in a notebook cell."""

    __repr__ = str.__str__


def as_text(tree: "Tree") -> str:
    return Text("\n".join([*_sentences(tree), "", _table(tree).to_string(index=False)]))


def as_html(tree: "Tree") -> str:
    lines = "<br>".join(map(escape, _sentences(tree)))
    return f"<p>{lines}</p>{_table(tree).to_html(index=False)}"


def _sentences(tree: "Tree") -> list[str]:
    settings = tree.settings
    model = "Random-effects" if settings.model == "random" else "Fixed-effect"
    rows = f"{tree.k} effects from " * tree.dependent + f"{tree.studies} studies"
    test = "" if tree.p_permutation is None else f"Permutation test: {_p(tree.p_permutation)}. "
    lines = [
        f"{model} meta-CART{' with look-ahead' * settings.lookahead}, {rows}",
        test + _VERDICTS[tree.verdict],
    ]
    tau2 = f"; tau2 = {tree.tau2:.4g}" * (settings.model == "random")
    if tree.p_naive is not None:
        lines.append(
            f"{tree.leaves} subgroups, Q_B({tree.leaves - 1}) = {tree.q_between:.3f}, "
            f"naive {_p(tree.p_naive)}{tau2}"
        )
    elif (q := tree.heterogeneity)["df"]:
        lines.append(f"Heterogeneity: Q({q['df']}) = {q['q']:.3f}, {_p(q['p'])}{tau2}")
    if replay := tree.replay:
        lines.append(
            f"R's seed {replay['r_seed']} chose this size, like {replay['share']:.0%} of seeds."
        )
    elif (votes := tree.cv["votes"]).sum() > 1:
        lines.append(f"{votes.max()} of {votes.sum()} cross-validations chose this size.")
    if tree.reached_max_splits:
        lines.append(
            f"The tree reached max_splits ({settings.max_splits}); a larger one may fit better."
        )
    if len(tree.dropped):
        lines.append(
            f"{len(tree.dropped)} rows with a missing moderator were dropped; see .dropped."
        )
    return lines


def _table(tree: "Tree") -> pd.DataFrame:
    subgroups = tree.subgroups
    table = subgroups[["rule", "k", *["studies"] * tree.dependent]].copy()
    table["estimate"] = subgroups["estimate"].map("{:#.4g}".format)
    for kind in ["adjusted"] * tree.settings.adjust + ["naive"]:
        ends = zip(subgroups[f"{kind}_low"], subgroups[f"{kind}_high"], strict=True)
        table[f"{kind} 95% CI"] = [f"{low:#.4g} to {high:#.4g}" for low, high in ends]
    return table


def _p(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.3g}"
