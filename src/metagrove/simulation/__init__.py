"""Simulated reviews, and the power of their analyses."""

from metagrove.simulation.detectable import detectable_effect, detectable_seconds
from metagrove.simulation.grid import estimate_seconds, finish, run_batch
from metagrove.simulation.planning import power, studies_needed
from metagrove.simulation.studies import coding_sheet, simulate_participants, simulate_studies

__all__ = [
    "coding_sheet",
    "detectable_effect",
    "detectable_seconds",
    "estimate_seconds",
    "finish",
    "power",
    "run_batch",
    "simulate_participants",
    "simulate_studies",
    "studies_needed",
]
