"""The protocol and the Methods say what is run."""

import re

import numpy as np
import pandas as pd
import pytest

import metagrove as mg
from metagrove.measures import MEASURES
from metagrove.methods.references import references, works
from metagrove.methods.text import performed, planned
from metagrove.methods.voice import merged
from metagrove.plan.review import Review
from metagrove.plan.ways import forms_of

GIVEN = {"measure": "GEN", "yi": "y", "vi": "v"}
COUNTS = {"measure": "OR", "ai": "a", "n1i": "n1", "ci": "c", "n2i": "n2"}
MEANS = {"measure": "SMD", "m1i": "m1", "sd1i": "sd", "n1i": "n1", "m2i": "m2", "sd2i": "sd2"}
MEANS |= {"n2i": "n2"}
QUICK = {"replicates": 3, "permutations": 19, "resamples": 0, "leave_out": 0, "adjust": False}
CITATION = re.compile(r"(?:[A-Z]\w+ & )?[A-Z]\w+(?: et al\.)?, (?:19|20)\d\d")


@pytest.fixture(scope="module")
def sheet():
    random, k = np.random.default_rng(1), 24
    columns = {"id": range(k), "pair": np.arange(k) // 2, "lab": np.arange(k) // 4}
    columns |= {"y": random.normal(0.3, 0.3, k), "v": random.uniform(0.02, 0.06, k)}
    columns |= {"n1": random.integers(300, 900, k), "n2": random.integers(300, 900, k)}
    columns |= {"a": random.binomial(columns["n1"], 0.3), "c": random.binomial(columns["n2"], 0.3)}
    columns |= {
        "rare a": [0, 0, *random.poisson(2, k - 2)],
        "rare c": [0, *random.poisson(4, k - 1)],
    }
    columns |= {"m1": random.normal(1, 0.2, k), "m2": 0.8, "sd": 1.0, "sd2": 1.1}
    columns |= {"dose": random.integers(1, 50, k), "site": ["x", "y", "z"] * 8}
    return pd.DataFrame(columns | {"what": ["pain"] * 12 + ["sleep"] * 12})


def text_of(paragraphs):
    text = " ".join(paragraph for _, paragraph in paragraphs)
    assert set(CITATION.findall(text)) <= works().keys()
    assert len(references(text)) == len(set(CITATION.findall(text)))
    assert not re.search(r"None|[{}]|  | [,.;]|\.\.|the Fisher|the the", text), text
    return text


def protocol(**settings):
    settings = {"data": "a.csv", "study": "id", "effect": GIVEN, "trees": {}} | settings
    text = text_of(planned("r", Review.checked(settings)))
    assert not re.search(r"\b(was|were)\b", text), text
    return text


def both(sheet, **settings):
    settings = {"study": "id", "effect": GIVEN, "trees": {}} | settings
    results = mg.analyse(sheet, threads=1, detectable={"simulations": 0}, **settings)
    methods = text_of(performed(results))
    assert " will " not in methods
    return protocol(**settings), methods, results


@pytest.mark.parametrize("study", ["id", "pair"])
@pytest.mark.parametrize(
    "baseline", [{}, {"test": "z"}, {"test": "knha"}, {"method": "FE"}, {"method": "MH"}]
)
def test_robust_tests_are_promised_and_reported_only_where_they_are_run(sheet, study, baseline):
    promised, methods, results = both(sheet, study=study, baseline=baseline, effect=COUNTS)
    assert ("CR2" in methods) == (results.pooled.test == "CR2")
    assert ("Knapp–Hartung" in methods) == (results.pooled.test in ("knha", "adhoc"))
    assert ("below the model-based" in methods) == (results.pooled.test == "adhoc")
    if study == "pair":
        promised = promised.partition("A model of dependent counts")[0]
        assert ("CR2" in promised) == (results.pooled.test == "CR2")


def test_no_robust_test_is_promised_under_z_or_for_independent_rows():
    assert "CR2" not in protocol(baseline={"test": "z"}) + protocol(study=None)
    assert "Every row will be taken as an independent study" in protocol(study=None)


def test_leaving_one_out_is_not_repeated(sheet):
    tree = {"moderators": {"dose": "numeric"}, "trees": {"t": QUICK | {"folds": "loo"}}}
    for text in both(sheet, **tree)[:2]:
        assert "leave-one-study-out" in text and "repetitions" not in text
    tree["trees"]["t"]["folds"] = 30
    promised, methods, _ = both(sheet, **tree)
    assert "3 repetitions; with no more than 30 studies, each is left out once" in promised
    assert "leave-one-study-out" in methods and "repetitions" not in methods


def test_the_protocol_gives_the_rule_for_sparse_counts_and_the_methods_its_outcome(sheet):
    promised, ample, _ = both(sheet, effect=COUNTS)
    same, sparse, results = both(sheet, effect=COUNTS | {"ai": "rare a", "ci": "rare c"})
    assert "unless a cell is zero" in promised and "unless a cell is zero" in same
    assert "restricted maximum likelihood" in ample and "continuity" not in ample
    assert "Stijnen" in sparse and "restricted maximum likelihood" not in sparse
    adjusted = results.small_study.pet_peese.estimate is not None
    assert ("PET-PEESE" in sparse) == adjusted and "trim-and-fill" not in sparse
    assert "but not in pooling" in sparse and "(1 comparison) carried no weight" in sparse


def test_rows_groups_and_independence_are_stated(sheet):
    for text in both(
        sheet,
        study="pair",
        cluster="lab",
        effect=MEANS | {"flip": {"column": "what", "reverse": "pain"}},
        include={"dose": {"min": 2}},
        exclude=[{"site": "x", "what": "pain"}],
        aggregate={"within": ["pair", "site"], "rho": 0.3},
        moderators={"dose": {"type": "numeric", "log": 2, "centre": "mean", "label": "Dose"}},
    )[:2]:
        for phrase in (
            "included only if “dose” (is|was) at least 2",
            "excluded if “site” (is|was) x and “what” (is|was) pain",
            "the group in “m1” minus the group in “m2”",
            "reversed where “what” (is|was) pain",
            "only clusters (will be|were) taken as independent",
            "between clusters, between studies and within studies",
            r"“Dose” \(numeric, as its base-2 log, centred at its mean\)",
        ):
            assert re.search(phrase, text), phrase
    assert "Ratios will be computed as drug divided by placebo" in protocol(
        effect=COUNTS, report={"groups": ["drug", "placebo"]}
    )


def test_only_the_conversions_that_were_used_are_reported(sheet):
    mixed = sheet.assign(m1=sheet["m1"].where(sheet["id"] > 3), t=np.nan)
    promised, methods, _ = both(mixed, effect=MEANS | {"ai": "a", "ci": "c", "ti": "t", "routes": [
        {"m1i": "m1"}, {"ti": "t"}, {"ai": "a", "name": "responders"}
    ]})  # fmt: skip
    assert "d = t√" in promised and "Chinn" in promised
    assert "d = t√" not in methods and "Chinn" in methods
    assert "deviations (20 rows); the numbers of events and participants (4 rows)" in methods


@pytest.mark.parametrize("measure", MEASURES)
def test_every_route_of_every_measure_has_its_words(measure):
    for form, _ in forms_of(measure):
        effect = {"measure": measure, **{role: f"column {role}" for role in form.roles}}
        if form.kind in ("F", "chi-square", "p"):
            effect["direction"] = "favours"
        text = protocol(effect=effect)
        assert re.search("Effect sizes will be|Each effect size will be", text)
        assert f"computed from {form.name}." not in text or form.kind in ("median", "proportion")


def test_each_outcome_variant_and_option_is_described(sheet):
    for text in both(
        sheet,
        outcomes={
            "Pain": {"include": {"what": "pain"}},
            "Sleep": {"include": {"what": "sleep"}, "baseline": {"method": "DL"}},
        },
        sensitivity={"no x": {"exclude": {"site": "x"}}, "common": {"baseline": {"method": "FE"}}},
        multiverse={"test": {"usual": {}, "z": {"baseline": {"test": "z"}}}},
    )[:2]:
        for phrase in (
            "For “Pain”, rows (will be|were) included only if “what” (is|was) pain",
            "For “Sleep”, effects [^.]*DerSimonian",
            r"without rows where “site” (is|was) x \(“no x”\); by the common-effect model",
            "all 2 combinations of the options for “test”",
        ):
            assert re.search(phrase, text), phrase
        assert text.count("Heterogeneity") == 1


def test_trees_are_credited(sheet):
    trees = {"rules": {"search": "rules", "permutations": 19, "resamples": 0}, "random": QUICK}
    for text in both(sheet, moderators={"dose": "numeric", "site": "nominal"}, trees=trees)[:2]:
        assert "metagrove’s own method" in text and re.search("rule tree [a-z ]* primary", text)
        cited = " ".join(references(text))
        assert "Research Synthesis Methods, 10, 134–152" in cited and "R-package Meta-CART" in cited


def test_nothing_is_claimed_of_what_could_not_be_fitted(sheet):
    _, methods, _ = both(sheet.assign(a=0, c=0), effect=COUNTS, moderators={"dose": "numeric"})
    assert "No pooled effect could be estimated: no study had an event." in methods
    assert not re.search("intervals|Heterogeneity|regression|funnel|Influence", methods)
    _, methods, _ = both(sheet[:4])
    assert "were not tested" in methods and "Egger" not in methods


def test_sentences_are_shared_where_they_can_be():
    texts = {"A": ["One.", "Two.", "End."], "B": ["One.", "End."], "C": ["One.", "Three.", "End."]}
    assert merged(texts, "outcome") == ["One.", "For A, two.", "For C, three.", "End."]
    texts = {name: ["Same.", "Also."] for name in "ABC"} | {"D": ["Other."]}
    assert merged(texts, "outcome")[:2] == ["Except for D, same.", "For the same outcomes, also."]


def test_a_long_list_of_outcomes_is_printed_once():
    texts = {name: ["One.", "All.", "Two."] for name in "ABCD"}
    texts |= {name: ["Other.", "All."] for name in "EFGH"}
    assert merged(texts, "outcome") == [
        "For 4 outcomes (set 1: A, B, C and D), one.",
        "Except for the outcomes of set 1, other.",
        "All.",
        "For the outcomes of set 1, two.",
    ]


def test_the_weights_of_combined_effects_are_stated(sheet):
    settings = {"study": "pair", "aggregate": {}}
    assert "If weighting by each effect’s own variance" in protocol(effect=MEANS, **settings)
    for variance in ("own", "pooled"):
        for text in both(sheet, effect=MEANS | {"variance": variance}, **settings)[:2]:
            assert ("each group’s mean effect" in text) == (variance == "pooled")


def test_what_a_tree_does_otherwise_than_usual_is_stated():
    settings = {"moderators": {"dose": "numeric"}, "effect": COUNTS, "baseline": {"method": "MH"}}
    text = protocol(trees={"fixed": {"cp": 0.01}, "rules": {}}, **settings)
    assert "at least 0.01 of the total Q" in text and "estimated by the main model" not in text


def test_a_setting_of_zero_is_stated():
    change = {"aggregate": {"within": ["id"], "rho": 0}}
    assert "rho 0" in protocol(sensitivity={"combined": change})
