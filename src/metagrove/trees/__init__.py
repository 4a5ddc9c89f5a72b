"""Trees of moderators. Each search has a package of its own; what they share is here."""

from metagrove.trees.fit import fit_tree, tree_job, warm_up
from metagrove.trees.job import Job
from metagrove.trees.result import Tree
from metagrove.trees.stability import Stability
from metagrove.trees.support import Verdict

__all__ = ["Job", "Stability", "Tree", "Verdict", "fit_tree", "tree_job", "warm_up"]
