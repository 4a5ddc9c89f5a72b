"""Effect sizes, from whatever each row reports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metagrove.effects.compute import ReviewEffects, compute_effects, effect_sizes

__all__ = ["ReviewEffects", "compute_effects", "effect_sizes"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the models get `effects.pooled` without the sheet reader.
    if name not in __all__:
        raise AttributeError(f"module 'metagrove.effects' has no attribute {name!r}")
    return getattr(import_module("metagrove.effects.compute"), name)
