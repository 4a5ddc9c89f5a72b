from metagrove.measures.formulas import *  # noqa: F403
