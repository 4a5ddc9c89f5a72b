"""Made-up reviews of the kinds that a report has to suit, each as the arguments of `analyse`."""

import numpy as np
import pandas as pd

from metagrove.report import pictures

DOMAINS = [
    "Randomisation process",
    "Deviations from the intended interventions",
    "Missing outcome data",
    "Measurement of the outcome",
    "Selection of the reported result",
]
QUICK = {"replicates": 5, "permutations": 39, "resamples": 10, "leave_out": 10}
LONG = "Supervised group exercise at moderate intensity, twice a week"
LEVELS = [LONG, "认知行为疗法（团体形式）", "علاج سلوكي معرفي", "$5 to $10 <b>&</b>"]
SCREENING = {
    "identified": {"MEDLINE": 1204, "Embase": 980, "ClinicalTrials.gov": 41},
    "duplicates": 612,
    "screened": 1613,
    "excluded": 1550,
    "other_sources": {"Citation searching": 4},
    "not_retrieved": 3,
    "assessed": 64,
    "reports_excluded": {"Not randomised": 28, "Another population": 15, "No usable outcome": 8},
    "studies": 13,
    "not_pooled": 1,
}


def names(k):
    return [f"Trial {number:02}" for number in range(1, k + 1)]


def three_trials():
    sheet = pd.DataFrame(
        {
            "Study": names(3),
            **{"m1": [12.4, 10.9, 14.25], "sd1": [4.1, 5.3, 6.0], "n1": [48, 112, 25]},
            **{"m2": [14.9, 11.8, 18.1], "sd2": [4.4, 5.1, 6.7], "n2": [50, 109, 24]},
        }
    )
    roles = {f"{name}i": name for name in sheet.columns[1:]}
    report = {
        "groups": ["Exercise", "Usual care"],
        "forest": {"favours": ["exercise", "usual care"]},
    }
    return sheet, {"study": "Study", "effect": {"measure": "MD", **roles}, "report": report}


def twelve_trials():
    """Zero cells, three outcomes, risk of bias, variants and a multiverse."""
    random = np.random.default_rng(4)
    n = random.integers(30, 900, 12)
    trials = pd.DataFrame({"Study": names(12), "n T": n, "n C": n + random.integers(-8, 9, 12)})
    trials["dose"] = random.choice([10, 20, 40, 80], 12)
    trials["setting"] = ["prim", "hosp", "hosp"] * 4
    trials["Country"] = random.choice(["Sweden", "United Kingdom", "Japan"], 12)
    for domain in DOMAINS:
        trials[domain] = random.choice(["low", "some concerns", "high"], 12, p=[0.7, 0.2, 0.1])
    worst = {0: "low", 1: "some concerns", 2: "high"}
    ranks = trials[DOMAINS].map({word: rank for rank, word in worst.items()}.get)
    trials["Overall risk"] = ranks.max(axis=1).map(worst)
    risks = {"Death": (0.003, 0.7), "Stroke": (0.04, 0.75), "Muscle pain": (0.15, 1.2)}
    sheet = pd.concat(
        trials.assign(
            **{"Outcome": outcome, "events T": random.binomial(trials["n T"], risk * ratio)},
            **{"events C": random.binomial(trials["n C"], risk)},
        )
        for outcome, (risk, ratio) in risks.items()
    ).reset_index(drop=True)
    return sheet, {
        "title": "Statins for the prevention of cardiovascular events",
        "study": "Study",
        "by": "Outcome",
        "effect": {"measure": "RR", "ai": "events T", "n1i": "n T", "ci": "events C", "n2i": "n C"},
        "moderators": {
            "dose": {"type": "numeric", "label": "Dose (mg)"},
            "setting": {
                "type": "nominal",
                "label": "Setting",
                "labels": {"prim": "Primary care", "hosp": "Hospital"},
            },
        },
        "trees": {},
        "sensitivity": {
            "low_risk": {"exclude": {"Overall risk": "high"}},
            "common": {"baseline": {"method": "FE"}},
            "odds": {"effect": {"measure": "OR"}},
        },
        "multiverse": {
            "risk": {"all": {}, "not high": {"exclude": {"Overall risk": "high"}}},
            "model": {name: {"baseline": {"method": name}} for name in ("REML", "DL", "FE")},
            "countries": {"all": {}, "Europe": {"exclude": {"Country": "Japan"}}},
        },
        "report": {
            "groups": ["Statin", "Placebo"],
            "forest": {
                "favours": ["statin", "placebo"],
                "group": "setting",
                "columns": ["Country"],
            },
            "risk_of_bias": {"domains": DOMAINS, "overall": "Overall risk"},
            "screening": SCREENING,
        },
    }


def prevalence(measure="PLO"):
    random = np.random.default_rng(2)
    n = np.round(np.exp(random.uniform(3, 8.5, 24))).astype(int)
    sheet = pd.DataFrame({"Study": names(24), "n": n, "year": random.integers(1995, 2024, 24)})
    sheet["cases"] = random.binomial(n, 1 / (1 + np.exp(-random.normal(-3.4, 0.7, 24))))
    sheet["region"] = random.choice(["Africa", "Asia", "Europe"], 24)
    return sheet, {
        "study": "Study",
        "effect": {"measure": measure, "xi": "cases", "ni": "n"},
        "moderators": {"year": "numeric", "region": "nominal"},
        "trees": {},
    }


def dependent(k=500, studies=90):
    """The effect is larger where three conditions hold."""
    random = np.random.default_rng(5)
    study = np.sort(np.r_[np.arange(studies), random.integers(0, studies, k - studies)])
    sheet = pd.DataFrame(
        {"Study": np.take(names(studies), study), "vi": random.uniform(0.01, 0.09, k)}
    )
    sheet["format"] = random.choice([LONG, "Home programme"], studies)[study]
    sheet["weeks"] = random.integers(2, 40, studies)[study]
    sheet["rater"] = random.choice(["self", "clinician"], k)
    sheet["age"] = random.normal(45, 12, studies).round(1)[study]
    planted = (sheet["format"] == LONG) & (sheet["weeks"] > 12) & (sheet["rater"] == "self")
    true = 0.2 + 0.7 * planted + 0.35 * (sheet["age"] > 50) + random.normal(0, 0.12, studies)[study]
    sheet["yi"] = random.normal(true, np.sqrt(sheet["vi"] + 0.01))
    return sheet, {
        "study": "Study",
        "effect": {"measure": "SMD", "yi": "yi", "vi": "vi"},
        "moderators": {
            "format": {"type": "nominal", "label": "Format of delivery"},
            "weeks": {"type": "numeric", "label": "Length of treatment (weeks)"},
            "rater": "nominal",
            "age": {"type": "numeric", "label": "Mean age"},
        },
        "trees": {
            "rules": {"search": "rules", "permutations": 99, "resamples": 10, "leave_out": 0}
        },
    }


def noise(k, measure="SMD", seed=1):
    random = np.random.default_rng(seed)
    vi = random.uniform(0.01, 0.08, k)
    sheet = pd.DataFrame(
        {
            "label": [f"Study {number:02}" for number in range(1, k + 1)],
            "yi": random.normal(0.3, np.sqrt(vi + 0.02)),
            "vi": vi,
            "dose": random.uniform(0, 100, k).round(1),
            "setting": random.choice(["home", "school", "clinic"], k),
        }
    )
    return sheet, {
        "study": None,
        "label": "label",
        "effect": {"measure": measure, "yi": "yi", "vi": "vi"},
        "moderators": {"dose": "numeric", "setting": "nominal"},
        "trees": {},
    }


def twelve_subgroups(k):
    """Long, non-Latin and markup-like labels, and an effect of its own for each of 12 cells."""
    (sheet, plan), at = noise(k), np.arange(k)
    sheet["label"] = [f"{LEVELS[row % 4][:54]} {row:04}" for row in at]
    levels = {
        "Type of the intervention as described by the study’s authors": np.take(LEVELS, at % 4),
        "Возрастная группа": np.take(["дети", "=взрослые", "ผู้สูงอายุ"], at // 4 % 3),
    }
    sheet["yi"] += 0.9 * (at % 12) - 3
    plan["moderators"] |= dict.fromkeys(levels, "nominal")
    plan["trees"] = {"random": {"max_splits": 11, **QUICK, "replicates": 1, "adjust": False}}
    return sheet.assign(**levels), plan | {"title": "<script>x</script>"}


def all_pictures(results):
    """Those of the whole review, and of its first outcome."""
    found = results.each_outcome()[0]
    every = [
        pictures.outcomes(results.each_outcome()),
        pictures.flow(found.settings.report.screening),
    ]
    of_a_tree = {"tree", "pruning", "stability"}
    for name in sorted(set(pictures.__all__) - {"outcomes", "flow"}):
        arguments = [[tree] for tree in found.trees] if name in of_a_tree else [[]]
        every += [getattr(pictures, name)(found, *each) for each in arguments]
    return [picture for picture in every if picture]
