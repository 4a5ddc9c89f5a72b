"""Writes the two simulated data sets that pin.R analyses. Run it from the repository's root."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(11)


def studies(sizes, between, within):
    study = np.repeat(np.arange(1, len(sizes) + 1), sizes)
    k = len(study)
    n1, n2 = rng.integers(8, 120, (2, k))
    data = pd.DataFrame(
        {
            "study": study,
            "dose": rng.uniform(0, 50, k).round(1),
            "year": rng.integers(1990, 2025, len(sizes))[study - 1],
            "blind": rng.choice(["no", "yes"], len(sizes))[study - 1],
            "species": rng.choice(["mouse", "rat", "vole"], k),
            "n1": n1,
            "n2": n2,
        }
    )
    vi = 1 / n1 + 1 / n2
    mean = 0.006 * data.dose + 0.3 * (data.species == "rat") + 1.5 * np.sqrt(vi)
    yi = rng.normal(mean + rng.normal(0, between, len(sizes))[study - 1], np.sqrt(vi + within**2))
    return data.assign(yi=yi.round(4), vi=vi.round(5))


independent = studies(np.ones(40, int), 0.25, 0)
independent.loc[[3, 17, 30], "dose"] = np.nan
independent.to_csv("tests/data/baseline/independent.csv", index=False)

# The last study is large enough to take the route without dense matrices. `site` has a level
# that one study alone decides.
nested = studies([*rng.integers(1, 8, 24), 110], 0.25, 0.15)
nested["site"] = np.where(nested.study == 25, "c", np.where(nested.study % 2, "a", "b"))
nested.to_csv("tests/data/baseline/nested.csv", index=False)
