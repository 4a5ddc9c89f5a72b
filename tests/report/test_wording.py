"""The sentences are true of each kind of result."""

import re

import numpy as np
import pytest
from report.computed import QUICK, noise, of_frame, simulated, text_of

from metagrove.audit.deviations import resolved
from metagrove.audit.registration import Amendment, Registration
from metagrove.measures import MEASURES
from metagrove.plan.review import Plan
from metagrove.plan.simulation import DetectableSettings
from metagrove.plan.tree import TreeSettings
from metagrove.report import words
from metagrove.report.sections.review import review_document
from metagrove.report.sections.simulation import simulation_document
from metagrove.simulation import detectable_effect


def told(review):
    return checked(review_document(*review))


def checked(document):
    """The text, which never shows a missing value as if it were one."""
    text = text_of(document)
    assert not re.search(r"\b(nan|inf|null)\b|[=(] ?(None|–)|None[,.)]|\bis –|\b1 studies", text)
    assert len({table.name for table in document.tables()}) == len(document.tables())
    return text


def strong(k=40):
    return noise(k).assign(yi=lambda frame: frame["yi"] + (frame["dose"] > 50))


def test_a_tau2_outside_its_interval_is_explained(handedness):
    assert "lies outside its interval" not in told(handedness)
    results, *tables = handedness
    pooled = results["pooled"] | {"tau2_low": results["pooled"]["tau2"] + 0.01}
    assert "lies outside its interval" in told((results | {"pooled": pooled}, *tables))


def test_a_supported_tree_leads_with_the_permutation_test(handedness):
    text = told(handedness)
    assert "Supported moderator: eye_assess." in text
    assert text.index("permutation p = 0.025") < text.index("naive")
    assert "an odds ratio of 3.700 (95% CI 3.061 to 4.472)" in text
    assert "Of the sheet’s 96 rows, 54 gave an effect size and 42 were left out." in text
    assert "We added 0.5 to the counts of all tables." in text
    assert "exploratory" in text
    assert "Knapp" not in text and "three-level" not in text


def test_every_citation_has_its_reference_and_no_other_is_listed(handedness, tmp_path):
    dependent = of_frame(strong().assign(study=np.arange(40) // 2), tmp_path)
    for review in (handedness, dependent):
        methods = next(s for s in review_document(*review).sections if s.name == "methods")
        paragraphs = [block for block in methods.blocks if hasattr(block, "style")]
        prose = " ".join(block.text for block in paragraphs if block.style == "plain")
        listed = [block.text for block in paragraphs if block.style == "reference"]
        cited = re.findall(r"(?:\(|; |cf\. )(\w+)(?: et al\.| & \w+)?, (\d{4})", prose)
        assert set(cited) == {re.match(r"(\w+).*?\((\d{4})\)", work).groups() for work in listed}


def test_no_split_states_what_could_have_been_found(tmp_path):
    results, effects, excluded = of_frame(noise(30), tmp_path, trees={"random": QUICK})
    tree, budget = results["trees"]["random"], DetectableSettings(simulations=20)
    tree["detectable"] = detectable_effect(effects, ["dose"], TreeSettings(**QUICK), budget, 1, 1)
    text = told((results, effects, excluded))
    summary = text[: text.index("exploratory")]
    assert "No supported moderator. The random-effects tree has no split" in summary
    assert tree["detectable"]["summary"] in summary
    assert "Forest plot of 30 studies." in text


def test_a_tree_that_fails_the_test_is_called_unsupported(tmp_path):
    lenient = {"random": {**QUICK, "c": 0, "permutations": 199, "alpha": 0.005}}
    frame = noise(40).assign(yi=lambda frame: frame["yi"] + 0.2 * (frame["setting"] == "home"))
    review = of_frame(frame, tmp_path, trees=lenient)
    assert review[0]["trees"]["random"]["verdict"] == "unsupported"
    text = told(review)
    assert "No supported moderator. The random-effects tree is unsupported" in text
    assert "by the subgroups" not in text


def test_skipped_steps_are_not_claimed(tmp_path):
    skipped = {"permutations": 0, "adjust": False, "resamples": 0, "leave_out": 0, "replicates": 1}
    text = told(of_frame(strong(), tmp_path, trees={"quick": skipped}))
    assert "is untested" in text and "Naive intervals ignore" in text
    for claim in (
        "Neufeld",
        "bootstrap",
        "sign flips",
        "No supported moderator",
        "Adjusted interv",
    ):
        assert claim not in text


def test_dependent_effects(tmp_path):
    text = told(of_frame(strong().assign(study=np.arange(40) // 4), tmp_path))
    for fact in ("40 effects from 10 studies", "three-level", "CR2", "correlate at 0.5"):
        assert fact in text
    assert "Knapp" not in text


def test_ready_made_effects_are_not_called_hedges_g(tmp_path):
    assert "Hedges’ g" not in told(of_frame(noise(8), tmp_path, trees={}))


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("method", ["REML", "FE"])
def test_too_few_studies_for_a_tree_or_a_regression(tmp_path, k, method):
    review = of_frame(noise(k), tmp_path, baseline={"method": method})
    text = told(review)
    assert review[0]["regression"]["message"] in text
    assert "No split was possible" in text and "We pruned" not in text
    assert "new study’s true" not in text


def test_one_study_with_several_effects(tmp_path):
    assert "6 effects from 1 study" in told(of_frame(noise(6).assign(study="A"), tmp_path))


def test_identical_effects(tmp_path):
    assert "is 0.500" in told(of_frame(noise(12).assign(yi=0.5, vi=0.1, dose=1.0), tmp_path))


@pytest.mark.parametrize("measure", MEASURES)
def test_no_moderators_in_any_measure(tmp_path, measure):
    frame = noise(9)[["yi", "vi"]].assign(yi=np.linspace(0.1, 0.7, 9))
    text = told(of_frame(frame, tmp_path, measure))
    assert "tree" not in text.lower() and "meta-regression included" not in text
    assert ("back-transformed" in text) == (MEASURES[measure].back_words is not None)
    assert ("Test of no effect" in text) == MEASURES[measure].signed


def test_rows_that_a_tree_drops_are_counted(tmp_path):
    frame = strong()
    frame.loc[:2, "dose"] = np.nan
    text = told(of_frame(frame, tmp_path, trees={"random": {**QUICK, "missing": "drop"}}))
    assert "this tree leave out 3 rows" in text and "It leaves out 3 rows" in text


def test_a_replay_says_whether_the_seed_was_lucky(tmp_path):
    text = told(of_frame(strong(), tmp_path, trees={"random": {**QUICK, "r_seed": 2018}}))
    assert "set.seed(2018)" in text and "the usual outcome" in text
    assert "repeated this" not in text and "robust variant" not in text


def test_analyses_are_marked_against_the_frozen_plan(tmp_path):
    results, effects, excluded = of_frame(strong(), tmp_path)
    review = results["plan"]

    def plan(**changes):
        return resolved(Plan.checked({"reviews": {"sheet": review | changes}}))

    only_fixed = {"fixed": review["trees"]["fixed"]}
    frozen = plan(trees=only_fixed | {"gone": {}}, baseline={"method": "DL"})
    amendment = Amendment("2024-05-01", "A referee asked.", plan(trees=only_fixed | {"gone": {}}))
    results["preregistration"] = Registration("abc", frozen, [amendment]).of_review(plan(), "sheet")
    document = review_document(results, effects, excluded)
    marks = {section.title: section.status for section in document.sections if section.status}
    marks |= {
        block.text: block.status for block in document.blocks() if getattr(block, "status", "")
    }
    assert marks == {
        "Data": "preregistered",
        "Baseline": "amended",
        "Fixed-effect tree": "preregistered",
        "Random-effects tree": "post hoc",
    }
    text = checked(document)
    assert "DL REML 2024-05-01 A referee asked." in text
    assert "Tree “gone” not run" in text and "None declared" in text


@pytest.mark.parametrize(
    "design",
    [
        {"k": 10, "effect": 0},
        {"k": 10, "effect": [0.1, 0.3], "n": [20, {"min": 10, "max": 90}]},
        {"k": [6, 9], "effect": [0.1, 0.2, 0.3, 0.4], "tau2": [0, 0.1], "target_power": None},
        {"k": 12, "moderators": {"b": "binary"}, "coefficient": "b"},
        {"k": [20, 30], "moderators": {"b": "binary"}, "tree": QUICK, "simulations": 4},
    ],
)
def test_simulations_have_a_curve_a_table_and_a_protocol(design):
    results = simulated(**design)
    document = simulation_document(results)
    assert results["description"] in checked(document)
    assert next(t.records for t in document.tables() if t.name == "power") == results["cells"]
    marks = [mark for page in document.pictures()[0].pages for mark in page.marks]
    assert sum(len(getattr(mark, "centres", [])) for mark in marks) == len(results["cells"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (words.number(-0.1234), "−0.123"),
        (words.number(-1e-17), "0.000"),
        (words.number(0.00042), "0.00042"),
        (words.number(12345.6), "12,346"),
        (words.estimate(0.0004, -0.2, 0.2), "0.000 (−0.200 to 0.200)"),
        (words.estimate(0.0021, 0.0004, 0.0038), "0.0021 (0.0004 to 0.0038)"),
        (words.p_equals(0.0004), "p < 0.001"),
        (words.p_equals(0.0503), "p = 0.0503"),
        (words.share(0.999), "> 99%"),
        (words.printable("a\x00b"), "a b"),
    ],
)
def test_numbers_read_as_a_journal_prints_them(text, expected):
    assert text == expected
