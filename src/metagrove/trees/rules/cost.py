"""Roughly how long a rule tree will take, without growing it."""

from metagrove.trees.rules.growth import Growth


def estimate_seconds(growth: Growth) -> float:
    return 0.5
