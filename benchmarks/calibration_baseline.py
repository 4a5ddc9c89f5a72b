"""How often the baseline's defaults reject a true null, or miss the true effect.

python benchmarks/calibration_baseline.py [part ...] [--measures OR RR] [--scale 0.1]
    [--cells cells.csv]

Each cell gets a first look. One that might fail is then run again, longer and on fresh draws, and
only that run counts.
"""

import argparse
import zlib
from dataclasses import asdict, fields, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from raw_reviews import Design, mean_risk, review, truth
from threadpoolctl import threadpool_limits

from metagrove.measures import MEASURES
from metagrove.models.bias import ADJUSTMENTS
from metagrove.models.bias.funnel import Funnel
from metagrove.models.bias.regressions import asymmetry_test
from metagrove.models.choice import choose
from metagrove.models.fitter import Fitter
from metagrove.models.model import NotFitted
from metagrove.plan.baseline import BaselineSettings

DEFAULTS = BaselineSettings()
USUAL = BaselineSettings(method="REML", test="knha", double_zero="corrected", small_study="egger")
FIRST_LOOK, SECOND_LOOK = 400, 3000
MOST_REJECTED, MOST_MISSED = 7, 8  # percent
STUDIES, RISKS = (3, 5, 10, 30, 100), (0.002, 0.02, 0.1, 0.5)


def truths(name):
    """Pairs of a mean effect and its SD between studies."""
    measure = MEASURES[name]
    if measure.counts and measure.groups == 1:
        return [(0, 0), (0, 0.5)]
    if measure.counts or name == "HR":
        return [(0, 0), (0, 0.3), (-0.5, 0.3)]
    tau = 0.1 if name in ("COR", "ZCOR", "ROM") else 0.3
    return [(0, 0), (0, tau), (0.5, 0), (0.5, tau)]


def conditions(name, small="8"):
    """Pairs of sizes and a risk."""
    measure = MEASURES[name]
    arms = ["equal", "3:1"] if measure.groups == 2 else ["equal"]
    if measure.counts:
        return [*product(arms, RISKS), (small, 0.1), (small, 0.5)]
    return [(sizes, 0.4 * (name == "HR")) for sizes in [*arms, small]]


def pooled_designs(name):
    for k, (sizes, risk), true in product(STUDIES, conditions(name), truths(name)):
        yield Design(name, k, sizes, risk, *true)
    if name == "ROM":
        for k, true in product(STUDIES, truths(name)[:2]):
            yield Design(name, k, "3:1", 0, *true, spread=0.7)


def hard_designs(name):
    """Beyond what the defaults promise."""
    if name == "HR":
        yield from (Design(name, k, "3:1", 0.4, -0.5, 0.3, route="O-E") for k in (10, 30, 100))
    if name == "OR":
        for k, risk in product((30, 100), (0.002, 0.02)):
            yield Design(name, k, "equal", risk, 0, 0.5, one_arm=True)
    if name in ("GEN", "OR"):
        for k, true in product((3, 5, 10), truths(name)[:2]):
            yield Design(name, k, "lopsided", 0.1 * (name == "OR"), *true)


def dependent_designs(name):
    if name in ("OR", "RR", "RD", "PLO", "PR"):
        two = MEASURES[name].groups == 2
        nestings = ["outcomes", "clusters", *["arms"] * two]
        for nesting, k, risk, true in product(
            nestings, (6, 30), (0.005, 0.05), truths(name)[:: 2 if two else 1]
        ):
            yield Design(name, k, "3:1" if two else "equal", risk, *true, nesting)


def arm_designs(name):
    if name in ("OR", "RR", "RD"):
        for k, risk, true in product((10, 60), (0.005, 0.02), truths(name)[::2]):
            yield Design(name, k, "equal", risk, *true, "three arms")


def moderator_designs(name):
    if name in ("OR", "RR", "RD", "PLO", "PR", "SMD", "COR"):
        risks = (0.01, 0.3) if MEASURES[name].counts else (0,)
        for k, risk in product((10, 40), risks):
            yield Design(name, k, "wide", risk, *truths(name)[-1])
    if name in ("OR", "RR", "RD", "IRD"):
        for k, risk, true in product((12, 40), (0.005, 0.05), truths(name)[:2]):
            yield Design(name, k, "3:1", risk, *true, contrast=8)


def level_designs(name):
    if name in ("PR", "PLO", "PFT"):
        for k, risk, true in product((12, 40), (0.005, 0.05), truths(name)):
            yield Design(name, k, "equal", risk, *true, contrast=8)


def lone_designs(name):
    if name in ("OR", "PLO", "RD"):
        for nesting, k, risk in product(("", "outcomes"), (6, 20), (0.02, 0.3)):
            yield Design(name, k, "equal", risk, *truths(name)[-1], nesting)


def small_study_designs(name):
    unequal = [pair for pair in conditions(name, "wide") if pair[1] not in (0.002, 0.1)]
    for k, (sizes, risk) in product((10, 60), unequal):
        yield Design(name, k, sizes, risk, *truths(name)[-1])


def misses_truth(design, table, settings):
    """Of the pooled effect. With two levels of risk, of one of them in a regression."""
    fitter = Fitter(table, choose(table, settings))
    if design.contrast == 1:
        means = fitter.means(fitter.pooled)
    else:
        rows, higher = fitter.rows, table.n1.sum() % 2  # either level, by chance
        model = fitter.choice.fit(rows, np.array([np.ones(len(rows.y)), rows.study % 3 == 0]))
        means = fitter.means(model, np.array([[1, higher]]))
        design = replace(design, risk=design.risk * design.contrast**higher)
    true = truth(design)
    if design.measure == "PFT":
        # At the pooled effect, PFT estimates the mean proportion and not the mean angle.
        true = fitter.choice.measure.scale.forward(mean_risk(design)[not fitter.choice.departed])
    return not means["ci_low"][0] <= true <= means["ci_high"][0], fitter.choice.departed


def finds_moderator(design, table, settings, lone=False):
    """It has no effect. It marks the smaller studies, those of higher risk, or the first alone."""
    choice = choose(table, settings)
    rows = choice.rows()
    marked = rows.study == 0 if lone else table.n1[rows.index] < np.median(table.n1)
    if design.contrast != 1:
        marked = rows.study % 3 == 0
    if marked.all() or not marked.any() or rows.studies < 3:
        raise NotFitted("The moderator is constant.")
    model = choice.fit(rows, np.array([np.ones(len(marked)), marked]))
    return model.joint_test(np.eye(2)[1:]).p <= 0.05, choice.departed


def finds_bias(design, table, settings, selection=False):
    choice = choose(table, settings)
    funnel = Funnel(table, choice, choice.fit(choice.rows()))
    funnel.require_studies()
    p = ADJUSTMENTS["selection"].fit(funnel)["p"] if selection else asymmetry_test(funnel).p
    return p is not None and p <= 0.05, choice.departed


def selection_designs(name):
    if name in ("SMD", "ZCOR", "OR", "GEN"):
        for k, effect in product((10, 30, 100), (0, 0.4)):
            yield Design(name, k, "equal", 0.3 * (name == "OR"), effect, truths(name)[-1][1])


PARTS = {
    "pooled": (pooled_designs, misses_truth),
    "hard": (hard_designs, misses_truth),
    "dependent": (dependent_designs, misses_truth),
    "three-arms": (arm_designs, misses_truth),
    "moderators": (moderator_designs, finds_moderator),
    "levels": (level_designs, misses_truth),
    "lone": (lone_designs, partial(finds_moderator, lone=True)),
    "small-study": (small_study_designs, finds_bias),
    "selection": (selection_designs, partial(finds_bias, selection=True)),
}


BESIDE_USUAL = [
    (Design("OR", 30, "3:1", 0.002), misses_truth),
    (Design("RR", 30, "3:1", 0.02), misses_truth),
    (Design("PLO", 30, "equal", 0.02, 0, 0.5), misses_truth),
    (Design("PFT", 30, "equal", 0.002), misses_truth),
    (Design("SMD", 100, "8", 0, 0.5), misses_truth),
    (Design("COR", 30, "8", 0, 0.5), misses_truth),
    (Design("PLO", 30, "equal", 0.02, 0, 0.5), finds_bias),
]


def rate(design, errs, reviews, look, settings=DEFAULTS):
    """In percent of the reviews that give a result."""
    rng, found = np.random.default_rng([zlib.crc32(repr(design).encode()), look]), []
    for _ in range(reviews):
        try:
            found.append(errs(design, review(design, rng), settings))
        except NotFitted:
            continue
    wrong, departed = 100 * np.mean(found, axis=0) if found else (0.0, 0.0)
    return {"reviews": len(found), "wrong": wrong, "departed": departed}


def measure_cell(design, errs, scale):
    covers = errs is misses_truth and (design.effect or not MEASURES[design.measure].signed)
    limit = MOST_MISSED if covers else MOST_REJECTED
    found = rate(design, errs, round(scale * FIRST_LOOK), 0)
    if found["wrong"] > limit - 1:
        found = rate(design, errs, round(scale * SECOND_LOOK), 1)
    return {**asdict(design), **found, "limit": limit}


def describe(cell):
    design = Design(**{field.name: cell[field.name] for field in fields(Design)})
    sizes = {"equal": "", "3:1": "3:1 arms", "8": "groups of 8"}.get(design.sizes, design.sizes)
    words = [
        f"{design.measure}, {design.studies} studies",
        sizes,
        f"risk {100 * design.risk:g}%" * bool(MEASURES[design.measure].counts),
        f"effect {design.effect:g}" * bool(design.effect),
        f"τ {design.tau:g}",
        design.nesting,
        design.route,
        "two levels of risk" * (design.contrast != 1),
        "unequal variation" * bool(design.spread),
        "in one arm" * design.one_arm,
    ]
    return ", ".join(filter(None, words))


def worst(cells, limit):
    cells = cells[cells.limit == limit]
    if cells.empty:
        return ""
    highest = cells.wrong.max()
    return f"{highest if limit == MOST_REJECTED else 100 - highest:.1f}"


def print_tables(frame):
    for key, cells in [("measure", frame[frame.part == "pooled"]), ("part", frame)]:
        print(
            f"\n| {key.title()} | Cells | Most rejected | Least covered | Mean error | Departed |"
        )
        print("| --- |" + " ---: |" * 5)
        for name, some in cells.groupby(key, sort=False):
            extremes = " | ".join(worst(some, limit) for limit in (MOST_REJECTED, MOST_MISSED))
            means = f"{some.wrong.mean():.1f} | {some.departed.mean():.0f}"
            print(f"| {name} | {len(some)} | {extremes} | {means} |")
    print("\n| Part | Cell over its limit | Error | Limit |\n| --- | --- | ---: | ---: |")
    for cell in frame[frame.wrong > frame.limit].to_dict("records"):
        print(f"| {cell['part']} | {describe(cell)} | {cell['wrong']:.1f} | {cell['limit']} |")


def print_beside_usual(scale):
    print("\n| Reviews | Error of the usual analysis | Of the defaults |\n| --- | ---: | ---: |")
    for design, errs in BESIDE_USUAL:
        both = (rate(design, errs, round(scale * 2000), 2, s)["wrong"] for s in (USUAL, DEFAULTS))
        test = ": small-study test" * (errs is finds_bias)
        print(f"| {describe(asdict(design))}{test} | " + "{:.1f} | {:.1f} |".format(*both))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*PARTS, "usual"])
    parser.add_argument("--measures", nargs="+", default=list(MEASURES))
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--cells", help="a CSV file for every cell")
    arguments, cells = parser.parse_args(), []
    for part, name in product([p for p in arguments.parts if p != "usual"], arguments.measures):
        designs, errs = PARTS[part]
        cells += [{"part": part, **measure_cell(d, errs, arguments.scale)} for d in designs(name)]
        if arguments.cells:
            pd.DataFrame(cells).to_csv(arguments.cells, index=False)
    if cells:
        print_tables(pd.DataFrame(cells))
    if "usual" in arguments.parts:
        print_beside_usual(arguments.scale)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
