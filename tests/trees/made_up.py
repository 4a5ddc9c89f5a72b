"""Seeded reviews for the tests of trees."""

import numpy as np
import pandas as pd

import metagrove as mg
from metagrove.table import effect_table
from metagrove.trees import tree_job

MIXED = ["b1", "b2", "c1", "o1", "n1", "n2"]


def mixed_review(seed, k=40, effect=0.5, tau2=0.03, spread=0.7, missing=0.0, dependent=False):
    """`effect` applies where b1 is yes and n1 is high. `wide` has 14 levels, and n2 has ties."""
    random = np.random.default_rng(seed)
    study = np.sort(random.integers(k // 2, size=k)) if dependent else np.arange(k)
    data = pd.DataFrame(
        {
            "study": study,
            "b1": random.choice(["no", "yes"], k),
            "b2": random.choice(["no", "yes"], k)[study],
            "c1": random.choice(list("abcd"), k),
            "o1": pd.Categorical.from_codes(
                random.integers(4, size=k), ["none", "low", "mid", "high"], ordered=True
            ),
            "n1": random.random(k),
            "n2": random.integers(2000, 2008, k)[study].astype(float),
            "wide": random.choice(list("abcdefghijklmn"), k),
            "vi": 0.03 * np.exp(spread * random.normal(size=k)),
        }
    )
    data["truth"] = effect * ((data["b1"] == "yes") & (data["n1"] > 0.4))
    noise = np.sqrt(tau2) * random.normal(size=k)[study]
    data["yi"] = data["truth"] + noise + np.sqrt(data["vi"]) * random.normal(size=k)
    for name in [*MIXED, "wide"]:
        data[name] = data[name].mask(random.random(k) < missing)
    return data


def quick_fit(data, moderators=MIXED, **settings):
    """A tree without the slow steps, unless they are asked for."""
    quick = {"permutations": 0, "adjust": False, "replicates": 5, "threads": 1}
    return mg.fit_tree(data, moderators, **{**quick, **settings})


def job_of(data, moderators, settings, yi="yi", vi="vi", study=None, cluster=None, seed=0):
    return tree_job(effect_table(data, moderators, yi, vi, study, cluster), settings, seed=seed)


def as_sets(groups):
    return {frozenset(np.flatnonzero(groups == group).tolist()) for group in np.unique(groups)}
