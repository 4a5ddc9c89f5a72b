"""The plan that `metagrove init` proposes, from what a sheet's headers and cells suggest."""

from metagrove.sheets.proposal.text import propose_plan

__all__ = ["propose_plan"]
