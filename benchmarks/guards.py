"""How often a true null is rejected where one, two or three studies hold a moderator's level.

    python benchmarks/guards.py [reviews a cell]

Prints the table in docs/baseline.md: the worst of a design's cells, over the level's contrast,
its mean and the joint test.
"""

import sys
from itertools import product

import numpy as np

from metagrove.models.fit import Fit, prepare_robust
from metagrove.models.rows import Rows
from metagrove.plan.baseline import BaselineSettings

CONTRASTS = np.array([[0, 0, 1.0], [1, 0, 1]])
SETTINGS = (BaselineSettings(), BaselineSettings(robust="plain"))
NESTINGS = ("one effect a study", "1 to 4 effects a study", "clusters of 1 to 4 studies")


def review(
    random: np.random.Generator, nesting: str, units: int, held: int, size: int, tau2: float
):
    """Groups of about 40, but `size` times larger where the level is."""
    sizes = np.ones(units, int) if nesting == NESTINGS[0] else random.integers(1, 5, units)
    sizes[-1] += nesting != NESTINGS[0]
    unit = np.repeat(np.arange(units), sizes)
    clustered, k = nesting == NESTINGS[2], len(unit)
    study = np.arange(k) if clustered else unit
    v = 0.05 * random.lognormal(0, 0.6, k)[study] / np.where(unit < held, size, 1)
    errors = np.sqrt(v / 2) * (random.normal(size=k)[study] + random.normal(size=k))
    true = np.sqrt(0.7) * random.normal(size=units)[unit] + np.sqrt(0.3) * random.normal(size=k)
    x = np.array([unit >= 0, unit >= (units + held) // 2, unit < held], float)
    return Rows(np.sqrt(tau2) * true + errors, v, study, study, unit if clustered else None), x


def rejected(reviews: int, *design) -> np.ndarray:
    """Percentages: a row for each of SETTINGS, and a column for each test."""
    random = np.random.default_rng(1)
    drawn = [review(random, *design) for _ in range(reviews)]
    fits = [Fit(rows, x, settings) for settings in SETTINGS for rows, x in drawn]
    prepare_robust(fits)
    p = [[*f.coefficients(CONTRASTS)["p"], f.joint_test(np.eye(3)[1:]).p] for f in fits]
    return 100 * (np.reshape(p, (2, reviews, 3)) < 0.05).mean(axis=1)


def main(reviews: int) -> None:
    print("| Design | Held by | Their size | Default | `robust: plain` |")
    print("| --- | --- | --- | ---: | ---: |")
    for nesting, holders, size in product(NESTINGS, [(1,), (2, 3)], (1, 20)):
        cells = product((8, 25), holders, (0.0, 0.02, 0.1))
        found = [rejected(reviews, nesting, units, held, size, tau2) for units, held, tau2 in cells]
        guarded, plain = np.max(found, axis=(0, 2))
        held = " or ".join(map(str, holders))
        print(f"| {nesting} | {held} | {size}x | {guarded:.1f} | {plain:.1f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
