"""Trees of moderators. Each search has a package of its own; what they share is here."""

from metagrove.trees.fit import fit_tree, tree_job, warm_up
from metagrove.trees.job import Job, Verdict
from metagrove.trees.result import Tree
from metagrove.trees.stability import Stability

__all__ = ["Job", "Stability", "Tree", "Verdict", "fit_tree", "tree_job", "warm_up"]
