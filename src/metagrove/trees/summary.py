"""A fitted tree in words, for a terminal or a notebook."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from metagrove.trees.result import Tree


class Text(str):
    """Shows as lines, not as a quoted string, when it is the last value in a notebook cell."""

    __repr__ = str.__str__


def as_text(tree: "Tree") -> str:
    return Text("\n".join([*_sentences(tree), "", _table(tree).to_string(index=False)]))


def as_html(tree: "Tree") -> str:
    lines = "<br>".join(map(escape, _sentences(tree))).replace("<br>  ", "<br>&emsp;")
    return f"<p>{lines}</p>{_table(tree).to_html(index=False)}"


def _sentences(tree: "Tree") -> list[str]:
    rows = f"{tree.k} effects from " * (tree.k > tree.studies) + f"{tree.studies} studies"
    rows += f" in {tree.clusters} clusters" * bool(tree.clusters)
    lines, most = [f"{tree._name()}, {rows}", *tree._findings()], tree.settings.max_splits
    if tree.reached_max_splits:
        lines.append(f"The tree reached max_splits ({most}); a larger one may fit better.")
    if len(tree.dropped):
        lines.append(
            f"{len(tree.dropped)} rows with a missing moderator were dropped; see .dropped."
        )
    return lines


def _table(tree: "Tree") -> pd.DataFrame:
    subgroups = tree.subgroups
    table = subgroups[["rule", "k", *["studies"] * (tree.k > tree.studies)]].copy()
    table["estimate"] = subgroups["estimate"].map("{:#.4g}".format)
    for kind in ["adjusted"] * tree.settings.adjust + ["naive"]:
        ends = zip(subgroups[f"{kind}_low"], subgroups[f"{kind}_high"], strict=True)
        table[f"{kind} 95% CI"] = [f"{low:#.4g} to {high:#.4g}" for low, high in ends]
    return table


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.3g}"
