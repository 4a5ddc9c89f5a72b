"""Reproducible meta-analytic reviews: effect sizes, meta-regression and meta-CART trees."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metagrove.effects import effect_sizes
    from metagrove.errors import InputError
    from metagrove.models import meta_regression
    from metagrove.review.analyse import analyse
    from metagrove.sheets import read_sheet
    from metagrove.simulation import (
        coding_sheet,
        power,
        simulate_participants,
        simulate_studies,
        studies_needed,
    )
    from metagrove.trees import fit_tree

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "analyse",
    "coding_sheet",
    "effect_sizes",
    "fit_tree",
    "meta_regression",
    "power",
    "read_sheet",
    "simulate_participants",
    "simulate_studies",
    "studies_needed",
]

# Loaded on first use, so that the command line and each job import only what they need.
_HOMES = {
    "InputError": "errors",
    "analyse": "review.analyse",
    "coding_sheet": "simulation",
    "effect_sizes": "effects",
    "fit_tree": "trees",
    "meta_regression": "models",
    "power": "simulation",
    "read_sheet": "sheets",
    "simulate_participants": "simulation",
    "simulate_studies": "simulation",
    "studies_needed": "simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'metagrove' has no attribute {name!r}")
    return getattr(import_module(f"metagrove.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
