"""Outcomes, variants and the multiverse give what the same reviews give one by one."""

import json

import pandas as pd
import pytest
import yaml

import metagrove as mg
from metagrove.plan.analyses import Work, expand
from metagrove.plan.load import load_plan
from metagrove.plan.review import Plan
from metagrove.results.review import review_results
from metagrove.review import fitting, multiverse, preparing
from metagrove.sheets import Source

COUNTS = {"ai": "Events drug", "n1i": "N drug", "ci": "Events placebo", "n2i": "N placebo"}
PLAIN = {"study": "Trial", "effect": {"measure": "RR", **COUNTS}}
NOT_HIGH = {"exclude": {"Overall risk": "high"}}


@pytest.fixture(scope="module")
def sheet(repository):
    return pd.read_csv(repository / "data" / "raw" / "trials.csv")


def alone(sheet, query, **settings):
    return mg.analyse(sheet.query(query), **PLAIN | settings)


def numbers(fit):
    return pytest.approx([fit.estimate, fit.ci_low, fit.ci_high], rel=1e-9)


def same(one, other):
    return [one.estimate, one.ci_low, one.ci_high] == numbers(other)


def test_each_outcome_is_the_review_of_its_rows(sheet):
    found = mg.analyse(sheet, **PLAIN, by="Outcome")
    assert list(found.outcomes) == ["Death", "Stroke", "Nausea"]
    assert (found.k, found.studies) == (72, 24)
    for name, outcome in found.outcomes.items():
        assert same(outcome.pooled, alone(sheet, f"Outcome == '{name}'").pooled)
    assert review_results(json.loads(json.dumps(found.to_dict()))).to_dict() == found.to_dict()


def test_outcomes_in_other_columns_complete_the_effect_or_change_its_measure(sheet):
    wide = sheet.pivot(index="Trial", columns="Outcome", values=["Events drug", "Events placebo"])
    wide.columns = [" ".join(pair) for pair in wide.columns]
    wide = wide.join(sheet.groupby("Trial")[["N drug", "N placebo"]].first()).reset_index()

    def events(name):
        return {"ai": f"Events drug {name}", "ci": f"Events placebo {name}"}

    found = mg.analyse(
        wide,
        study="Trial",
        effect={"measure": "RR", "n1i": "N drug", "n2i": "N placebo"},
        outcomes={
            "stroke": {"effect": events("Stroke")},
            "nausea": {"effect": {"measure": "OR", **events("Nausea")}, "title": "Feeling sick"},
        },
    )
    odds = alone(sheet, "Outcome == 'Nausea'", effect={"measure": "OR", **COUNTS})
    assert same(found.outcomes["stroke"].pooled, alone(sheet, "Outcome == 'Stroke'").pooled)
    assert same(found.outcomes["nausea"].pooled, odds.pooled)
    assert found.outcomes["nausea"].title == "Feeling sick"


def test_every_row_is_exported_once(sheet):
    sheet = sheet.assign(**{"Events drug": sheet["Events drug"].mask(sheet["Outcome"] == "Death")})
    settings = {**PLAIN, "data": "frame", "by": "Outcome", "exclude": {"Trial": "Trial 03"}}
    work = Work("r", Plan.checked({"reviews": {"r": settings}}).reviews["r"], 0)
    effects = preparing.compute(preparing.validate(work, Source(sheet)))
    tables = preparing.exported(effects)
    assert sorted([*tables["effects"]["row"], *tables["excluded"]["row"]]) == [*range(2, 74)]
    assert tables["excluded"]["reason"].str.startswith("exclude: Trial").sum() == 2
    assert not tables["excluded"]["reason"].str.contains("include:").any()
    assert list(mg.analyse(sheet, **PLAIN, by="Outcome").without_effects) == ["Death"]


def test_each_stacked_set_of_a_row_is_exported_once():
    sheet = pd.DataFrame({"y a": [0.1, 0.2, 0.3], "y b": [0.1, 0.5, 0.6], "v": [0.1, 0.1, None]})
    stack, effect = {"columns": {"y": "y *"}}, {"measure": "GEN", "yi": "y", "vi": "v"}
    sheet["id"] = ["A", "B", "C"]
    settings = {"study": "id", "stack": stack, "by": "set", "effect": effect}
    plan = Plan.checked({"reviews": {"r": settings | {"data": "frame"}}})
    effects = preparing.compute(preparing.validate(Work("r", plan.reviews["r"], 0), Source(sheet)))
    excluded = preparing.exported(effects)["excluded"]
    assert excluded[["row", "id: set"]].values.tolist() == [[4, "a"], [4, "b"]]
    assert not excluded["reason"].str.contains("include:").any()
    assert mg.analyse(sheet, **settings).k == 4


def test_a_variant_is_the_review_with_its_changes(sheet):
    variants = {
        "low": NOT_HIGH,
        "common": {"baseline": {"method": "FE"}},
        "none": {"include": {"Dose": {"min": 1000}}},
    }
    found = alone(sheet, "Outcome == 'Stroke'", exclude={"Trial": "Trial 01"}, sensitivity=variants)
    kept = "Outcome == 'Stroke' and Trial != 'Trial 01'"
    low, common, none = found.sensitivity.values()
    assert same(low.pooled, alone(sheet, f"{kept} and `Overall risk` != 'high'").pooled)
    assert same(common.pooled, alone(sheet, kept, baseline={"method": "FE"}).pooled)
    assert common.pooled.test == "z" and common.same_conclusion is True
    assert none.pooled is None and none.same_conclusion is None and "No row is left" in none.message


def test_a_variant_says_whether_the_trees_finding_holds(sheet):
    found = alone(
        sheet,
        "Outcome == 'Nausea'",
        moderators={"Dose": "numeric", "Age": "numeric"},
        trees={"rules": {"permutations": 99, "adjust": False, "resamples": 0, "leave_out": 0}},
        sensitivity={"odds": {"effect": {"measure": "OR"}}, "low": {"include": {"Dose": [10, 20]}}},
    )
    assert set(found.tree.moderators) == {"Dose", "Age"}
    assert [one.trees["rules"].holds for one in found.sensitivity.values()] == [True, False]


def test_trees_are_grown_again_when_double_zero_trials_join_them():
    review = {**PLAIN, "data": "a.csv", "moderators": {"x": "numeric"}, "trees": {"random": {}}}
    review["sensitivity"] = {
        "moments": {"baseline": {"method": "DL"}},
        "zeros": {"baseline": {"double_zero": "corrected"}},
    }
    work = Work("r", Plan.checked({"reviews": {"r": review}}).reviews["r"], 0)
    main, moments, zeros = expand(work)
    assert main.tree_key == moments.tree_key != zeros.tree_key
    assert main.growing() == moments.growing() != zeros.growing()


def test_one_rho_serves_all_and_a_variant_moves_what_follows_it():
    review = {"data": "a.csv", "study": "s", "effect": {"measure": "GEN", "yi": "y", "vi": "v"}}
    review |= {"rho": 0.7, "moderators": {"x": "numeric"}, "trees": {"a": {}, "b": {"rho": 0.1}}}
    plan = Plan.checked({"reviews": {"r": review | {"sensitivity": {"low": {"rho": 0.2}}}}})
    frozen = Plan.checked(plan.model_dump(mode="json"))
    for each in (plan, frozen):
        rhos = [
            [one.settings.baseline.rho, *(tree.rho for tree in one.settings.trees.values())]
            for one in expand(Work("r", each.reviews["r"], 0))
        ]
        assert rhos == [[0.7, 0.7, 0.1], [0.2, 0.2, 0.1]]


@pytest.mark.parametrize(("written", "trees"), [({}, 3), ({"trees": {}}, 0)])
def test_an_outcome_with_its_own_moderators_gets_trees_unless_the_review_has_none(written, trees):
    outcomes = {"a": {"moderators": {"x": "numeric"}}, "b": {}}
    plan = Plan.checked({"reviews": {"r": {**PLAIN, "data": "a", "outcomes": outcomes, **written}}})
    for each in (plan, Plan.checked(plan.model_dump(mode="json"))):
        analyses = expand(Work("r", each.reviews["r"], 0))
        assert [len(one.settings.trees) for one in analyses] == [trees, 0]


def test_outcomes_that_overlap_count_each_effect_once(sheet):
    outcomes = {"all": {}, "hospital": {"include": {"Setting": "hospital"}}}
    assert alone(sheet, "Outcome == 'Stroke'", outcomes=outcomes).k == 24


@pytest.mark.parametrize(
    ("trees", "primary"),
    [
        (None, "rules"),
        ({"fixed": {}, "b": {}, "c": {"search": "rules"}}, "c"),
        ({"fixed": {}, "b": {}}, "b"),
        ({"fixed": {}, "b": {"model": "fixed"}}, "fixed"),
        ({"fixed": {}, "rules": {"c": 1}}, "rules"),
    ],
)
def test_the_primary_tree(trees, primary):
    review = {**PLAIN, "data": "a.csv", "moderators": {"x": "numeric"}}
    review |= {"trees": trees} if trees else {}
    assert Plan.checked({"reviews": {"r": review}}).reviews["r"].primary_tree == primary


def test_a_multiverse_fits_each_distinct_specification_once(sheet, monkeypatch):
    fits, pool = [], fitting.pool
    monkeypatch.setattr(fitting, "pool", lambda *given: fits.append(1) or pool(*given))
    choices = {
        "risk": {"all": {}, "not high": NOT_HIGH, "also all": {"include": {"Age": {"min": 1}}}},
        "model": {name: {"baseline": {"method": name}} for name in ("DL", "MH")},
        "dose": {"any": {}, "huge": {"include": {"Dose": {"min": 1000}}}},
    }
    crossed = alone(sheet, "Outcome == 'Stroke'", multiverse=choices).multiverse
    assert (len(crossed.specifications), crossed.fitted, len(fits)) == (12, 6, 4)
    for one in crossed.specifications:
        if one.options["dose"] == "huge":
            assert "no row is left" in one.message
        else:
            rows = " and `Overall risk` != 'high'" * (one.options["risk"] == "not high")
            model = {"method": one.options["model"]}
            assert same(
                one.pooled, alone(sheet, f"Outcome == 'Stroke'{rows}", baseline=model).pooled
            )
    estimates = [one.pooled.estimate for one in crossed.specifications if one.is_fitted]
    assert (crossed.low, crossed.high) == (min(estimates), max(estimates))
    assert crossed.choices[-1].choice == "dose"


def test_a_combination_that_cannot_be_fitted_is_listed_with_its_reason(sheet):
    choices = {
        "measure": {"RR": {}, "SMD": {"effect": {"measure": "SMD"}}},
        "model": {"MH": {"baseline": {"method": "MH"}}},
    }
    fitted, refused = alone(
        sheet, "Outcome == 'Stroke'", multiverse=choices
    ).multiverse.specifications
    assert fitted.is_fitted and not refused.is_fitted and "MH" in refused.message


def test_batches_do_not_change_a_multiverse(repository):
    plan = load_plan(repository / "config" / "config.yaml")
    work, source = Work("trials", plan.reviews["trials"], 1), Source(repository)
    values = preparing.validate(work, source).values
    whole = multiverse.run_batch(work, source, values, 0, 1).outcomes["Death"]
    parts = [multiverse.run_batch(work, source, values, at, 5) for at in range(5)]
    assert [one for part in parts for one in part.outcomes["Death"]] == whole


def test_processes_do_not_change_the_outcomes_trees(sheet):
    quick = {"permutations": 39, "resamples": 3, "leave_out": 3}
    review = {**PLAIN, "data": "frame", "by": ["Outcome", "Setting"], "trees": {"rules": quick}}
    review |= {"moderators": {"Dose": "numeric"}, "detectable": {"simulations": 0}}
    review |= {"sensitivity": {"low": NOT_HIGH}}
    work = Work("r", Plan.checked({"reviews": {"r": review}}).reviews["r"], 0)
    effects = preparing.compute(preparing.validate(work, Source(sheet)))
    alone, forked = (fitting.grow_in_processes(effects, cores).to_dict() for cores in (1, 2))
    assert len(forked["variants"]) == 6 and json.dumps(forked) == json.dumps(alone)


def test_too_large_a_multiverse_is_refused_before_it_is_expanded(sheet):
    choices = {f"c{at}": {"a": {}, "b": {}, "c": {}} for at in range(40)}
    with pytest.raises(mg.InputError, match=r"12,157,665,459,056,928,801 specifications.*20,000"):
        mg.analyse(sheet, **PLAIN, multiverse=choices)


def test_a_bad_variant_is_named_with_its_line(tmp_path):
    review = {**PLAIN, "data": "a.csv", "sensitivity": {"odd": {"baseline": {"methd": "FE"}}}}
    text = yaml.safe_dump({"reviews": {"r": review}}, sort_keys=False)
    (tmp_path / "plan.yaml").write_text(text)
    line = text[: text.index("methd")].count("\n") + 1
    with pytest.raises(mg.InputError, match=rf"line {line}: reviews.r.sensitivity.odd.baseline.me"):
        load_plan(tmp_path / "plan.yaml")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (
            {"sensitivity": {"odd": {"exclude": {"Overal risk": "high"}}}},
            "sensitivity.odd.*Overall",
        ),
        ({"multiverse": {"rows": {"odd": {"include": {"Dos": 1}}}}}, "multiverse.rows.odd.*Dose"),
        (
            {"sensitivity": {"odd": {"effect": {"measure": "SMD"}, "baseline": {"method": "MH"}}}},
            "sensitivity.odd.*MH",
        ),
        ({"by": "Outcome", "report": {"certainty": {"Strok": "low"}}}, "Did you mean 'Stroke'"),
        (
            {"report": {"risk_of_bias": {"domains": ["Setting"]}}},
            "'hospital' is no known judgement",
        ),
    ],
)
def test_faults_come_before_any_fit(sheet, monkeypatch, settings, named):
    monkeypatch.delattr(fitting, "models")
    with pytest.raises(mg.InputError, match=named):
        mg.analyse(sheet, **PLAIN | settings)


SCREENING = {"identified": {"MEDLINE": 300}, "duplicates": 20, "screened": 280, "excluded": 250}
SCREENING |= {"assessed": 30, "reports_excluded": {"Not randomised": 6}, "studies": 24}


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"duplicates": 21}, "screened is 280, but .* leaves 279"),
        ({"not_retrieved": 2}, "assessed is 30, but .* leaves 28"),
        ({"studies": 23}, "studies is 23, but .* leaves 24"),
        ({"studies": 23, "reports": 24}, "ends in 23 studies with an effect, but 24 are analysed"),
    ],
)
def test_screening_counts_must_add_up(sheet, change, fault):
    with pytest.raises(mg.InputError, match=fault):
        mg.analyse(sheet, **PLAIN, by="Outcome", report={"screening": SCREENING | change})


def test_absolute_effects_follow_from_the_assumed_risk(sheet):
    odds = {"effect": {"measure": "OR", **COUNTS}, "report": {"assumed_risk": 0.2}}
    found = alone(sheet, "Outcome == 'Stroke'", **odds)
    ratio = 2.718281828459045**found.pooled.estimate
    assert found.absolute[0].risk == pytest.approx(ratio * 0.2 / (0.8 + ratio * 0.2))
    rows = sheet.query("Outcome == 'Stroke'")
    median = (rows["Events placebo"] / rows["N placebo"]).median()
    assert alone(sheet, "Outcome == 'Stroke'").absolute[0].assumed == pytest.approx(median)
