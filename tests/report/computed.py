"""Results as the workflow stores them, computed by the real stages in this process."""

import json

import numpy as np
import pandas as pd

from metagrove.audit.manifest import versions
from metagrove.effects import compute_effects
from metagrove.models import run_baseline
from metagrove.plan.review import Review
from metagrove.plan.simulation import Simulation
from metagrove.sheets import validate_sheet
from metagrove.simulation import finish, run_batch
from metagrove.trees import TreeJob

SEED = 2018
QUICK = {"replicates": 5, "permutations": 39, "resamples": 10, "leave_out": 10}


def computed(sheet, /, **plan):
    """The arguments of `write_review`, without the folder."""
    review = Review.checked({"title": "A review", "data": f"data/raw/{sheet.name}", **plan})
    sheet_plan, moderators = review.sheet_plan(), list(review.moderators)
    data = compute_effects(validate_sheet(sheet, sheet_plan), sheet_plan)
    trees = {}
    for name, settings in review.trees.items():
        job = TreeJob(data.effects, moderators, settings, study="study", seed=SEED)
        searches = [job.search(threads=1)]
        tree = job.finish(searches, [job.follow_up(searches, threads=1)])
        trees[name] = tree.to_dict() | {"detectable": None}
    results = {
        "name": sheet.stem,
        "title": review.title,
        "measure": review.measure,
        "k": len(data.effects),
        "studies": data.effects["study"].nunique(),
        "seed": SEED,
        "plan": review.model_dump(mode="json"),
        "versions": versions(),
        "data": {"file": review.data, "sha256": "0" * 64},
        "accounting": data.accounting,
        "checks": data.checks,
        "preregistration": None,
        **run_baseline(data.effects, moderators, review.baseline, review.measure),
        "trees": trees,
    }
    return json.loads(json.dumps(results)), data.effects, data.excluded


def of_frame(frame, folder, measure="SMD", **plan):
    """A review of a frame's `yi` and `vi`, with every other column as a moderator."""
    frame.to_csv(folder / "sheet.csv", index=False)
    moderators = {
        name: "numeric" if frame[name].dtype == float else "nominal"
        for name in frame
        if name not in ("yi", "vi", "study", "label")
    }
    trees = {model: {"model": model, **QUICK} for model in ("fixed", "random") if moderators}
    defaults = {
        "study": "study" if "study" in frame else None,
        "label": "label" if "label" in frame else None,
        "effect": {"measure": measure, "yi": "yi", "vi": "vi"},
        "moderators": moderators,
        "trees": trees,
    }
    return computed(folder / "sheet.csv", **defaults | plan)


def noise(k, seed=1):
    random = np.random.default_rng(seed)
    vi = random.uniform(0.01, 0.08, k)
    return pd.DataFrame(
        {
            "label": [f"Study {number:02}" for number in range(1, k + 1)],
            "yi": random.normal(0.3, np.sqrt(vi + 0.02)),
            "vi": vi,
            "dose": random.uniform(0, 100, k).round(1),
            "setting": random.choice(["home", "school", "clinic"], k),
        }
    )


LONG = "Supervised group exercise at moderate intensity, twice a week"
LEVELS = [LONG, "认知行为疗法（团体形式）", "علاج سلوكي معرفي", "$5 to $10 <b>&</b>"]


def twelve_subgroups(k):
    """Long, non-Latin and markup-like labels, and an effect of its own for each of 12 cells."""
    frame, at = noise(k), np.arange(k)
    frame["label"] = [f"{LEVELS[row % 4][:54]} {row:04}" for row in at]
    frame["Type of the intervention as described by the study’s authors"] = np.take(LEVELS, at % 4)
    frame["Возрастная группа"] = np.take(["дети", "=взрослые", "ผู้สูงอายุ"], at // 4 % 3)
    frame["yi"] += 0.9 * (at % 12) - 3
    return frame


def simulated(**settings):
    """The results of a simulation."""
    design = Simulation.checked({"n": 30, "simulations": 200, "max_k": 60, **settings})
    results = finish(design, SEED, [run_batch(design, SEED, 0, 1, 1)])
    heading = {"name": "planned", "versions": versions(), "preregistration": None}
    return json.loads(json.dumps(results | heading))


def text_of(document):
    """Everything that a document says in words."""
    parts = []
    for block in document.blocks():
        parts += [getattr(block, name, "") for name in ("lead", "text", "caption", "note")]
        parts += [cell for row in getattr(block, "body", []) for cell in row]
    return " ".join(filter(None, parts))
