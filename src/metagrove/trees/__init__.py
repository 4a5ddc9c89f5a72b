"""Meta-CART: growing, pruning and testing trees of moderators."""

from metagrove.trees.cost import estimate_seconds
from metagrove.trees.fit import fit_tree, warm_up
from metagrove.trees.job import TreeJob, Verdict
from metagrove.trees.result import Tree
from metagrove.trees.stability import Stability

__all__ = ["Stability", "Tree", "TreeJob", "Verdict", "estimate_seconds", "fit_tree", "warm_up"]
