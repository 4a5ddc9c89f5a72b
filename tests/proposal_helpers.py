"""Made-up trials, with every quantity that a coding sheet could hold about them."""

import re

import numpy as np
import pandas as pd
import yaml

from metagrove.effects import compute_effects
from metagrove.plan.analyses import outcomes
from metagrove.plan.load import load_plan
from metagrove.sheets import Source, validate_sheet
from metagrove.sheets.proposal import propose_plan


def trials(rows=24, seed=1):
    rng = np.random.default_rng(seed)
    scale, size = rng.lognormal(2, 1, rows), rng.integers(20, 200, rows)
    own = pd.DataFrame({"n1": size, "n2": size + rng.integers(-5, 5, rows)})
    for group, shift in [("1", 1.1), ("2", 1)]:
        own[f"m{group}"] = scale * rng.normal(shift, 0.08, rows)
        own[f"pre{group}"] = scale * rng.normal(0.9, 0.03, rows)
        own[f"age{group}"] = 20 + size / 5 + rng.normal(0, 1, rows)
        for name in ("s", "pres"):
            own[f"{name}{group}"] = scale * rng.uniform(0.25, 0.35, rows)
        own[f"ages{group}"] = rng.uniform(4, 9, rows)
        own[f"e{group}"] = rng.binomial(own[f"n{group}"], 0.4 / shift**3)
        own[f"women{group}"] = rng.binomial(own[f"n{group}"], 0.5)
        own[f"py{group}"] = own[f"n{group}"] * rng.uniform(2, 5, rows)
    own = own.eval("""
        n = n1 + n2
        e = e1 + e2
        prop = e / n
        pct = 100 * prop
        pct1 = 100 * e1 / n1
        pct2 = 100 * e2 / n2
        f1 = n1 - e1
        f2 = n2 - e2
        se1 = s1 / sqrt(n1)
        se2 = s2 / sqrt(n2)
        lo1 = m1 - 2 * se1
        hi1 = m1 + 2 * se1
        lo2 = m2 - 2 * se2
        hi2 = m2 + 2 * se2
        ch1 = m1 - pre1
        ch2 = m2 - pre2
        g = (m1 - m2) / sqrt((s1**2 + s2**2) / 2)
        v = 1 / n1 + 1 / n2 + g**2 / (2 * n)
        se = sqrt(v)
        t = g / se
        w = 1 / v
        low = g - 1.96 * se
        high = g + 1.96 * se
        rom = log(m1 / m2)
        rr = (e1 / n1) / (e2 / n2)
        lrr = log(rr)
        lse = sqrt(1 / e1 - 1 / n1 + 1 / e2 - 1 / n2)
        rlow = exp(lrr - 1.96 * lse)
        rhigh = exp(lrr + 1.96 * lse)
        r = g / sqrt(g**2 + 4)
        z = arctanh(r)
        vz = 1 / (n - 3)
    """).round(4)
    own = own.assign(p=rng.uniform(0, 1, rows).round(3), alpha=rng.uniform(0.7, 0.9, rows).round(2))
    return own.assign(id=range(1, rows + 1), year=rng.integers(1990, 2024, rows))


def proposal(tmp_path, cells, header, columns):
    """The review as it is proposed, and the question about its effect."""
    sheet = cells[columns.split()].set_axis(header.split(","), axis=1)
    sheet.to_csv(tmp_path / "a.csv", index=False)
    text = propose_plan(tmp_path / "a.csv")
    doubt = text.partition("to_check:")[2].partition("\n")[0]
    return yaml.safe_load(text)["reviews"]["a"], doubt


def effects_proposed(tmp_path, study="null"):
    """The effects of a.csv under its proposed plan, with every question waved through."""
    text = propose_plan(tmp_path / "a.csv", data="a.csv")
    text = re.sub(r" *to_check.*\n", "", text.replace("study: FILL_IN", f"study: {study}"))
    (tmp_path / "config.yaml").write_text(text, encoding="utf-8")
    (review,) = load_plan(tmp_path / "config.yaml").reviews.values()
    (plan,) = outcomes(review, "all", ()).values()
    return compute_effects(validate_sheet(Source(tmp_path), plan), plan).effects
