"""How often the default interval covers the truth in each design: python benchmarks/designs.py

Every trial is drawn participant by participant, with a true SMD of 0.5 and no heterogeneity.
"""

import numpy as np
import pandas as pd

from metagrove.effects import compute_effects
from metagrove.models import pool
from metagrove.plan.baseline import BaselineSettings
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets import Source, validate_sheet
from metagrove.table import review_table

REVIEWS, TRUTH, STUDIES = 1000, 0.5, (5, 20)
QUANTILES = {"min": 0, "lower_q": 0.25, "median": 0.5, "upper_q": 0.75, "max": 1}


def summary(people, group):
    return {
        f"m{group}i": people.mean(axis=1),
        f"sd{group}i": people.std(axis=1, ddof=1),
        f"n{group}i": people.shape[1],
    }


def groups(rng, trials, n):
    return [(1, rng.normal(TRUTH, 1, (trials, n))), (2, rng.normal(0, 1, (trials, n)))]


def means(rng, trials, n):
    return {k: v for at, one in groups(rng, trials, n) for k, v in summary(one, at).items()}, {}


def pre_post(form):
    def draw(rng, trials, n):
        sheet = {"ri": 0.7}
        for at, after in groups(rng, trials, n):
            before = 0.7 * (after - TRUTH * (at == 1)) + rng.normal(0, 0.51**0.5, after.shape)
            sheet |= summary(after, at) | {f"pre_m{at}i": before.mean(axis=1)}
            sheet[f"pre_sd{at}i"] = before.std(axis=1, ddof=1)
        return sheet, {"pre_post": form}

    return draw


def paired(as_t):
    """The same n people in both conditions."""

    def draw(rng, trials, n):
        second = rng.normal(0, 1, (trials, n))
        first = TRUTH + 0.7 * second + rng.normal(0, 0.51**0.5, second.shape)
        change = first - second
        sheet = summary(first, 1) | summary(second, 2)
        if as_t:
            sheet = {"ti": change.mean(axis=1) / change.std(axis=1, ddof=1) * n**0.5}
        return sheet | {"pairs": n, "ri": 0.7}, {}

    return draw


def medians(*roles):
    def draw(rng, trials, n):
        sheet = {"n1i": n, "n2i": n}
        for at, people in groups(rng, trials, n):
            sheet |= {f"{role}{at}": np.quantile(people, QUANTILES[role], axis=1) for role in roles}
        return sheet, {}

    return draw


def clusters(rng, trials, n):
    sheet, icc = {"cluster_size": 5, "icc": 0.2}, 0.2
    for at, mean in [(1, TRUTH), (2, 0)]:
        shared = rng.normal(mean, icc**0.5, (trials, n // 5)).repeat(5, axis=1)
        sheet |= summary(shared + rng.normal(0, (1 - icc) ** 0.5, shared.shape), at)
    return sheet, {}


def borrowed(rng, trials, n):
    sheet, _ = means(rng, trials, n)
    for role in ("sd1i", "sd2i"):
        sheet[role][::3] = np.nan
    return sheet, {"borrow_sd": {"within": "review"}}


def three_arms(rng, trials, n):
    first, second = means(rng, trials, n)[0], summary(rng.normal(TRUTH, 1, (trials, n)), 1)
    sheet = pd.concat([pd.DataFrame(first), pd.DataFrame(first | second)]).sort_index()
    return sheet, {"shared_control": "study"}


DESIGNS = {
    "Means": means,
    "Pre-post, Morris": pre_post("morris"),
    "Pre-post, Becker": pre_post("becker"),
    "Paired means": paired(as_t=False),
    "Paired t": paired(as_t=True),
    "Median and quartiles": medians("lower_q", "median", "upper_q"),
    "Median and range": medians("min", "median", "max"),
    "Five numbers": medians(*QUANTILES),
    "Clusters of 5, ICC 0.2": clusters,
    "A third of the SDs borrowed": borrowed,
    "Two arms that share a control": three_arms,
}


def coverage(draw, k, n):
    columns, settings = draw(np.random.default_rng([k, n]), REVIEWS * k, n)
    sheet = pd.DataFrame(columns)
    effect = {"measure": "SMD", **{role: role for role in sheet}, **settings}
    sheet = sheet.assign(study=sheet.index + 1, review=sheet.index // k).reset_index(drop=True)
    plan = SheetPlan.checked({"data": "sheet", "study": "study", "effect": effect})
    found = compute_effects(validate_sheet(Source(sheet), plan, checks=False), plan, checks=False)
    table, settings = review_table(found.effects, [], "SMD"), BaselineSettings()
    fits = [pool(table.take(rows), settings) for rows in np.split(np.arange(len(sheet)), REVIEWS)]
    return np.mean([fit.ci_low <= TRUTH <= fit.ci_high for fit in fits])


def main():
    cells = [(k, n) for k in STUDIES for n in (15, 100)]
    print("| Design |", *(f"{k} trials of {n} + {n} |" for k, n in cells))
    print("| --- |", *["---: |"] * len(cells))
    for name, draw in DESIGNS.items():
        print(f"| {name} |", *(f"{coverage(draw, *cell):.1%} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
