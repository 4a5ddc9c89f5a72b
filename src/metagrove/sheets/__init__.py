"""Reading coded sheets as people keep them, and validating them against the plan."""

from metagrove.sheets.frame import read_sheet
from metagrove.sheets.source import FRAME, Source
from metagrove.sheets.validate import Validated, outcome_values, validate_sheet

__all__ = [
    "FRAME",
    "Source",
    "Validated",
    "outcome_values",
    "read_sheet",
    "validate_sheet",
]
