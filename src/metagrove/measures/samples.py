"""Several arms as one sample, by the formulas of the Cochrane Handbook."""

from collections.abc import Mapping

import numpy as np

from metagrove.measures.formulas import Values

_SUMMED = ("n1i", "ai", "bi", "x1i", "t1i")
_AVERAGED = ("m1i", "pre_m1i", "proportion1", "percent1")
_MEAN_OF = {"sd1i": "m1i", "se1i": "m1i", "pre_sd1i": "pre_m1i"}
_LOST = ("ci_low1", "ci_high1")  # their SD stands for them


def as_one_sample(arms: Mapping[str, Values], group: Values) -> dict[str, Values]:
    """For each arm, the numbers of its whole group. Both are under the roles of group 1."""

    def total(values: Values) -> Values:
        return np.bincount(group, values)[group]

    found = {role: total(arms[role]) for role in _SUMMED if role in arms}
    found |= {role: np.full(len(group), np.nan) for role in _LOST if role in arms}
    if "n1i" in arms:
        n, size = arms["n1i"], found["n1i"]
        found |= {role: total(n * arms[role]) / size for role in _AVERAGED if role in arms}
        for role, mean in _MEAN_OF.items():
            if role in arms:
                is_se = role == "se1i"
                within = (n - 1) * arms[role] ** 2 * (n if is_se else 1)
                variance = total(within + n * (arms[mean] - found[mean]) ** 2) / (size - 1)
                found[role] = np.sqrt(variance / (size if is_se else 1))
    return found
