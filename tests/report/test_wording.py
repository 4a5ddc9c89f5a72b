"""The sentences are true of each kind of result."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from report import made_up
from report.made_up import QUICK

import metagrove as mg
from metagrove.measures import MEASURES
from metagrove.plan.simulation import Simulation
from metagrove.report import findings, robustness, words
from metagrove.report.labels import Labels
from metagrove.report.sections.review import review_document
from metagrove.report.sections.simulation import simulation_document
from metagrove.results.bias import PetPeese, Selection, TrimFill
from metagrove.results.simulation import SimulationResults
from metagrove.simulation import finish, run_batch

RULES = {"search": "rules", "permutations": 99, "resamples": 5, "leave_out": 0}


def analysed(sheet, plan, **changes):
    return mg.analyse(sheet, **{"detectable": {"simulations": 0}} | plan | changes, threads=1)


def noise(k, measure="SMD", shift=lambda sheet: 0, **changes):
    sheet, plan = made_up.noise(k, measure)
    sheet = sheet.assign(yi=sheet["yi"] + shift(sheet), paper=np.arange(k) // 4)
    return analysed(sheet, plan, **changes)


def strong(**changes):
    return noise(40, shift=lambda sheet: sheet["dose"] > 50, **changes)


def checked(document, *sections):
    """The text, which never shows a missing value as if it were one."""
    parts = []
    for section in document.sections:
        for block in section.blocks if not sections or section.name in sections else []:
            parts += [getattr(block, name, "") for name in ("lead", "text", "caption", "note")]
            parts += [cell for row in getattr(block, "body", []) for cell in row]
    text = " ".join(filter(None, parts))
    assert not re.search(r"\b(nan|inf|null)\b|[=(] ?(None|–)|None[,.)]|\bis –|\b1 studies", text)
    assert len({table.name for table in document.tables()}) == len(document.tables())
    return text


def told(results, *sections):
    return checked(review_document(results), *sections)


@pytest.fixture(scope="module")
def paper(repository):
    plan = yaml.safe_load((repository / "config" / "config.yaml").read_text(encoding="utf-8"))
    review = plan["reviews"]["handedness"]
    trees = {"random": {**QUICK, "replicates": 21}}
    return analysed(repository / review.pop("data"), review, trees=trees, seed=2018)


def test_the_summary_follows_the_order_of_a_paper(paper):
    assert list(findings.paragraphs(paper)) == [
        *("Evidence.", "Effect.", "Heterogeneity.", "Planned moderator tests."),
        *("Search for subgroups.", "Sensitivity and bias.", "Limits."),
    ]
    summary = review_document(paper).sections[0]
    assert [block.name for block in summary.blocks if block.kind == "Figure"] == ["tree_random"]


def test_a_supported_tree_leads_with_the_permutation_test(paper):
    text = told(paper)
    assert "is supported (permutation p = 0.025): it forms 2 subgroups by eye_assess." in text
    assert text.index("permutation p = 0.025") < text.index("naive")
    assert "The pooled odds ratio is 3.70 (95% CI 3.06 to 4.47)" in text
    assert "Of the sheet’s 96 rows, 54 gave an effect size and 42 did not." in text
    assert "exploratory" in text and "Knapp" not in text and "three-level" not in text


def test_the_main_text_is_short_and_the_workings_are_in_the_supplement(paper):
    document = review_document(paper)
    shown = {block.name: block.number for block in [*document.tables(), *document.pictures()]}
    main = [name for name, number in shown.items() if not number.startswith("S")]
    assert len(main) <= 7 and {"forest", "tree_random", "moderator_tests"} <= set(main)
    assert {"path_random", "pruning_random", "regression", "influence"} <= shown.keys() - set(main)
    assert len(next(table for table in document.tables() if table.name == "effects").body) == 54


def test_a_tau2_outside_its_interval_is_explained(paper):
    assert "lies outside its interval" not in told(paper)
    pooled = paper.pooled.model_copy(update={"tau2_low": paper.pooled.tau2 + 0.01})
    assert "lies outside its interval" in told(paper.model_copy(update={"pooled": pooled}))


def test_significant_planned_tests_are_in_the_summary_though_no_tree_stands():
    results = noise(30, shift=lambda sheet: sheet["dose"] / 120, trees={"random": QUICK | {"c": 9}})
    summary = told(results, "summary")
    assert re.search(r"Holm’s correction, dose \(Holm p [=<] 0\.0\d+\) is significant", summary)
    assert "needs stronger evidence" in summary


def test_funnel_asymmetry_is_in_the_summary():
    results = noise(40, "GEN", shift=lambda sheet: 8 * np.sqrt(sheet["vi"]))
    assert "suggests that smaller studies report higher estimates" in told(results, "summary")
    results = noise(40, "GEN", shift=lambda sheet: -8 * np.sqrt(sheet["vi"]))
    assert "report lower estimates" in told(results, "summary")


def test_one_adjustment_does_not_speak_for_the_others():
    results = noise(30)
    same = {name: getattr(results.pooled, name) for name in ("estimate", "ci_low", "ci_high")}
    fits = {
        "trim_fill": TrimFill(**same),
        "pet_peese": PetPeese(message="PET-PEESE gives no estimate."),
        "selection": Selection(**same | {"ci_low": -0.1}),
    }
    results = results.model_copy(
        update={"small_study": results.small_study.model_copy(update=fits)}
    )
    text = told(results, "small-study")
    assert re.search(r"Of 2 adjustments .* 1 changes the conclusion: the selection model", text)
    assert "That interval includes both no effect and the main estimate." in text
    assert "PET-PEESE gives no estimate." in text


def test_a_query_that_puts_the_result_in_doubt_comes_first():
    sheet, plan = made_up.noise(8, "OR")
    assert "Check" not in findings.headline(analysed(sheet.assign(yi=sheet["yi"] - 0.3), plan))
    results = analysed(sheet.assign(yi=np.exp(sheet["yi"])), plan)
    assert re.match(r"Check first\. .* If these are ratios", told(results, "summary"))
    assert "Check the coding first" in findings.headline(results)


def test_labels_reach_every_condition_of_a_rule():
    moderators = {
        "dose": {"type": "numeric", "label": "mg"},
        "setting": {"type": "nominal", "label": "Place", "labels": {"home": "Home"}},
    }
    labels = Labels(noise(8, moderators=moderators))
    assert labels.moderators("dose, setting") == "mg, Place"
    rule = labels.rule
    assert (
        rule("(dose < 3 or setting is home) and dose ≥ 1") == "(mg < 3 or Place is Home) and mg ≥ 1"
    )
    assert rule("setting is home or dose or dose ≥ 3") == "Place is Home or dose or mg ≥ 3"
    assert rule("dose:setting[home]") == "mg:Place[Home]" and rule("dose^2") == "mg^2"
    said = labels.message("At this dose, “dose” follows from “setting[home]”.")
    assert said == "At this dose, “mg” follows from “Place[Home]”."


def test_a_models_message_has_the_labels():
    sheet, plan = made_up.noise(20)
    moderators = {name: {"type": "numeric", "label": name.upper()} for name in ("dose", "twice")}
    text = told(analysed(sheet.assign(twice=2 * sheet["dose"]), plan, moderators=moderators))
    assert "“TWICE” follows from “DOSE”" in text and "“twice”" not in text


def test_splits_are_numbered_so_that_a_long_rule_or_a_remark_is_said_once():
    results = analysed(*made_up.dependent())
    (table,) = (one for one in review_document(results).tables() if one.name == "splits_rules")
    places = {row[1].replace("\u00a0", " "): row[0] for row in table.body}
    assert places.keys() == {"All studies", "Yes to 1", "No to 1"}
    assert "weeks ≥" in table.records[int(places["Yes to 1"]) - 1]["within"]
    summary = told(results, "summary")
    assert summary.count("add up fit about as well") == summary.count("Splits 2 and 3: ") == 1


def test_one_joint_test_does_not_support_each_moderator():
    results = noise(
        60,
        shift=lambda sheet: (sheet["dose"] > 50) + 1.0 * (sheet["setting"] == "home"),
        trees={"random": QUICK},
    )
    assert "of the tree as a whole, not of each moderator" in told(results, "summary")


def test_the_verdict_rests_on_the_primary_tree():
    results = strong(trees={"random": QUICK | {"min_leaf": 25}, "fixed": QUICK})
    assert results.trees["fixed"].supported and not results.tree.supported
    assert findings.headline(results).endswith("The primary tree is not supported.")
    assert "the verdict rests on the primary tree alone" in told(results, "summary")


def test_a_rule_tree_gives_each_split_its_test_and_its_labels():
    results = strong(
        trees={"rules": RULES}, moderators={"dose": {"type": "numeric", "label": "mg"}}
    )
    text = told(results, "summary", "trees")
    assert "it forms 2 subgroups by mg, and its split has p = 0.010" in text
    assert "shrunken" in text and "where mg " in text and "dose" not in text


def test_a_moderator_that_only_adds_its_effect_is_not_said_to_interact():
    def shift(sheet):
        return 2.0 * ((sheet["dose"] > 50) & (sheet["setting"] == "home")) + 0.6 * (sheet.index % 2)

    sheet, plan = made_up.noise(120)
    sheet = sheet.assign(yi=sheet["yi"] + shift(sheet), odd=sheet.index % 2)
    moderators = plan["moderators"] | {"odd": "nominal"}
    results = analysed(sheet, plan, moderators=moderators, trees={"rules": RULES})
    assert set(results.tree.moderators) == set(moderators)
    assert [split.interaction for split in results.tree.splits] == [True, False, False]
    assert "Some of the moderators interact" in told(results, "summary")


def test_no_split_gives_no_second_estimate_and_says_what_could_have_been_found():
    results = noise(30, "OR", trees={"random": QUICK}, detectable={"simulations": 20})
    document = review_document(results)
    fold = np.exp(results.tree.detectable.planted[0].effect)
    stated = re.search(r"by a factor of about ([\d.]+) if one moderator", checked(document))
    assert float(stated[1]) == pytest.approx(fold, rel=0.05)
    assert not [table for table in document.tables() if table.name.startswith("subgroups")]


def test_a_tree_that_fails_the_test_is_called_unsupported():
    lenient = {"random": {**QUICK, "c": 0, "permutations": 199, "alpha": 0.005}}
    results = noise(40, shift=lambda s: 0.2 * (s["setting"] == "home"), trees=lenient, seed=2018)
    assert results.tree.verdict == "unsupported"
    assert "The random-effects tree is unsupported" in told(results, "summary")
    assert not [
        block for block in review_document(results).sections[0].blocks if block.kind == "Figure"
    ]


def test_skipped_steps_are_not_claimed():
    skipped = {"permutations": 0, "adjust": False, "resamples": 0, "leave_out": 0, "replicates": 1}
    text = told(strong(trees={"quick": skipped}))
    assert "is untested" in text and "Naive intervals ignore" in text
    for claim in ("Neufeld", "bootstrap", "sign flips", "not supported", "Adjusted interv"):
        assert claim not in text


def test_dependent_effects():
    text = told(strong(study="paper", trees={"random": QUICK}), "summary", "baseline")
    for fact in ("40 effects from 10 studies", "three-level", "CR2"):
        assert fact in text
    assert "Knapp" not in text


def test_ready_made_effects_are_not_called_hedges_g():
    assert "Hedges’ g" not in told(noise(8))


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("method", ["REML", "FE"])
def test_too_few_studies_for_a_tree_or_a_regression(k, method):
    results = noise(k, baseline={"method": method}, trees={"rules": RULES, "random": QUICK})
    text = told(results)
    assert results.regression.message in text
    assert "No split was possible" in text and "new study’s true" not in text
    assert ("too few to test for publication bias, or for a tree" in text) == (k > 1)
    assert ("If all studies share one true effect" in text) == (method == "REML" and k > 1)


def test_one_study_with_several_effects():
    assert "4 effects from 1 study" in told(noise(4, study="paper", trees={"rules": RULES}))


def test_where_studies_are_clustered_it_is_the_clusters_that_are_too_few():
    summary = told(noise(20, cluster="paper", trees={"rules": RULES}), "summary")
    assert "The 5 clusters are too few" in summary
    summary = told(noise(8, cluster="paper", trees={"rules": RULES}), "summary")
    assert "no split leaves 3 clusters on either side" in summary


def test_identical_effects():
    sheet, plan = made_up.noise(12)
    assert "is 0.50 " in told(analysed(sheet.assign(yi=0.5, vi=0.1, dose=1.0), plan))


def test_no_events_at_all():
    sheet = pd.DataFrame({"a": 0, "c": 0, "n": [40, 50, 60], "dose": [1, 2, 3]})
    effect = {"measure": "RR", "ai": "a", "n1i": "n", "ci": "c", "n2i": "n"}
    results = mg.analyse(sheet, study=None, effect=effect, moderators={"dose": "numeric"})
    assert "The risk ratio is not estimable" in told(results)
    assert not re.search("tree|too few", told(results, "summary") + findings.headline(results))


@pytest.mark.parametrize("measure", MEASURES)
def test_no_moderators_in_any_measure(measure):
    sheet, plan = made_up.noise(9, measure)
    results = analysed(sheet.assign(yi=np.linspace(0.1, 0.7, 9)), plan, moderators={})
    text = told(results, "summary", "baseline", "data", "small-study")
    shown = MEASURES[measure].scale.shown(results.pooled.estimate)
    stated = re.search(r"The pooled .*? is ([\d.]+)", text)[1]
    assert float(stated) == pytest.approx(shown, abs=0.51 * 0.1 ** len(stated.partition(".")[2]))
    assert "tree" not in text.lower()
    assert ("Test of no effect" in text) == MEASURES[measure].signed


def test_rows_that_a_tree_drops_are_counted():
    sheet, plan = made_up.noise(40)
    sheet.loc[:2, "dose"] = np.nan
    text = told(analysed(sheet, plan, trees={"random": {**QUICK, "missing": "drop"}}))
    assert "this tree leave out 3 rows" in text and "It leaves out 3 rows" in text


def test_stacked_rows_are_told_apart_by_their_set():
    sheet = pd.DataFrame({"Study": [*"ABC"], "y (pre)": 0.1, "y (post)": [0.2, 0.4, 0.5], "v": 0.1})
    stack, effect = {"columns": {"y": "y (*)"}}, {"measure": "GEN", "yi": "y", "vi": "v"}
    results = mg.analyse(sheet, study="Study", stack=stack, effect=effect, exclude={"Study": "C"})
    text = told(results, "data")
    assert "Of the stacked sheet’s 6 rows, 4 gave" in text
    assert "2 (pre)" in text and "2 (post)" in text and "4 and 4" not in text


def test_a_replay_says_whether_the_seed_was_lucky():
    text = told(strong(trees={"random": {**QUICK, "r_seed": 2018}}))
    assert "set.seed(2018)" in text and "the usual outcome" in text


def test_several_outcomes_open_with_all_pooled_effects():
    results = analysed(*made_up.twelve_trials())
    document = review_document(results)
    opening = [block.name for block in document.sections[0].blocks if block.kind != "Paragraph"]
    assert opening == ["outcomes", "outcomes", "summary_of_findings"]
    assert sum(picture.name.endswith("risk_of_bias") for picture in document.pictures()) == 1
    text = checked(document)
    for found in results.each_outcome():
        changing = [name for name, one in found.sensitivity.items() if not one.same_conclusion]
        assert all(
            f"“{name.replace('_', ' ')}”" in robustness.sensitivity(found) for name in changing
        )
    assert "Outcome is not" not in text and "Primary care" in text
    assert "found 2,225 records" in text and "13 studies, and the meta-analysis 12 of them" in text
    paragraphs = [block for block in document.blocks() if block.kind == "Paragraph"]
    assert not [one.whole_text for one in paragraphs if re.search(r"\d\) \([TF]", one.whole_text)]
    cited = [one.number for block in paragraphs for one in block.cited if one.kind == "Figure"]
    main = [int(number) for number in cited if number.isdigit()]
    assert main == list(range(1, len(main) + 1))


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
    settings = Simulation.checked({"n": 30, "simulations": 200, "max_k": 60, **design})
    stored = finish(settings, 1, [run_batch(settings, 1, 0, 1, 1)])
    heading = {"name": "planned", "versions": {"metagrove": "0", "python": "0"}}
    document = simulation_document(SimulationResults.model_validate(stored | heading))
    assert stored["description"] in checked(document) and document.pictures()[0].pages
    assert next(t.records for t in document.tables() if t.name == "power") == stored["cells"]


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
