"""A project that release 0.1.0 froze, amended and ran. Never regenerate its files."""

import math
import shutil

import pytest

from metagrove import analyse
from metagrove.audit.deviations import changes, resolved
from metagrove.audit.freezing import amend, freeze
from metagrove.audit.manifest import read_manifest
from metagrove.audit.opening import open_plan, standing_lines, works
from metagrove.plan.load import load_plan
from metagrove.records import read_json
from metagrove.report.content import Table
from metagrove.report.sections.provenance import provenance_section, under_present_defaults
from metagrove.results.review import Provenance, review_results
from metagrove.results.simulation import SimulationResults
from metagrove.review import preparing
from metagrove.review.fitting import Growing, fit_baselines
from metagrove.review.gathering import gather
from metagrove.sheets import Source

PLAN = "config/config.yaml"
REVIEWS = ["zero_cells", "peto", "few", "prevalence", "correlation", "shared"]


# Limits that no proportion or correlation can reach are all that differs.
CLIPPED = {
    "prevalence": [
        ".pooled.prediction_low: -0.003787 -> 0.0",
        ".small_study.egger.limit_low: -0.026071 -> 0.0",
        ".small_study.trim_fill.ci_low: -0.004609 -> 0.0",
    ],
    "correlation": [".small_study.egger.limit_high: 1.0448821 -> 1.0"],
}


@pytest.fixture
def folder(pinned, tmp_path):
    return shutil.copytree(pinned / "format1/project", tmp_path / "project")


def edit(folder, old, new):
    text = (folder / PLAN).read_text()
    assert old in text
    (folder / PLAN).write_text(text.replace(old, new, 1))
    return open_plan(folder / PLAN, folder)


def test_it_opens_with_no_new_deviation(folder):
    plan, frozen = open_plan(folder / PLAN, folder)
    assert frozen.digest == "58a73a94b16501a06d86da0ebc1ae3db66befadbcc8fbdf66db333764fecc58d"
    assert [d.setting for d in frozen.deviations(resolved(plan))] == ["seed"]
    assert not changes(read_manifest(folder / "reports/manifest.json").plan, resolved(plan))
    assert freeze(folder, plan).digest == frozen.digest


@pytest.mark.parametrize("name", [*REVIEWS, "simulations/rare", "simulations/small"])
def test_its_stored_results_open_whole(folder, name):
    stored = read_json(folder / f"reports/{name}/results.json")
    opened = SimulationResults.model_validate(stored) if "/" in name else review_results(stored)
    assert not list(lost(stored, opened.to_dict()))


def lost(stored, now, place=""):
    """The places where `now` lacks or changes a stored value."""
    if isinstance(stored, dict) and isinstance(now, dict):
        for key, value in stored.items():
            yield from lost(value, now.get(key, "(missing)"), f"{place}.{key}")
    elif isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        for position, pair in enumerate(zip(stored, now, strict=True)):
            yield from lost(*pair, f"{place}.{position}")
    elif stored != now and not (
        isinstance(stored, float)
        and isinstance(now, float)
        and math.isclose(stored, now, rel_tol=1e-6, abs_tol=1e-10)
    ):
        yield f"{place}: {stored!r:.9} -> {now!r:.80}"


def rerun(folder, name, plan=None):
    plan, frozen = plan or open_plan(folder / PLAN, folder)
    work = works(plan, frozen)[name]
    effects = preparing.compute(preparing.validate(work, Source(folder)))
    standing = frozen.of_review(resolved(plan), name)
    trees = Growing(effects, 1).finish()
    provenance = Provenance(seed=plan.seed, preregistration=standing)
    return gather(effects, fit_baselines(effects), trees, [], provenance)


@pytest.mark.parametrize("name", REVIEWS)
def test_it_reruns_with_the_registered_numbers(folder, name):
    stored = read_json(folder / f"reports/{name}/results.json")
    now = rerun(folder, name).to_dict()
    del stored["versions"], stored["data"]
    for results in (stored, now):  # 0.1.0 listed T10 before T2
        results["influence"]["rows"].sort(key=lambda row: row["study"])
    assert list(lost(stored, now)) == CLIPPED.get(name, [])


def test_what_is_no_longer_the_default_is_named_with_its_result(folder):
    plan, frozen = open_plan(folder / PLAN, folder)
    said = "\n".join(standing_lines(plan, frozen, folder))
    for setting in (
        "zero_cells.baseline.method: The pooling method was registered as restricted maximum",
        "zero_cells.trees",
        "peto.effect.to",
        "shared.effect.split_control",
        "simulations.rare.test",
    ):
        assert setting in said
    for unaffected in (
        "peto.baseline.method",
        "peto.baseline.test",
        "shared.trees",
        "few.effect.to",
    ):
        assert unaffected not in said

    results = rerun(folder, "peto")
    unpinned = analyse(
        folder / "data/raw/trials.csv",
        study="trial",
        effect={"measure": "PETO", "ai": "e1", "n1i": "n1", "ci": "e2", "n2i": "n2"},
        baseline={"method": "FE"},
    )
    assert results.current_defaults.pooled.estimate == pytest.approx(unpinned.pooled.estimate)
    assert results.pooled.estimate != pytest.approx(unpinned.pooled.estimate)
    tables = {b.name: b for b in provenance_section(results).blocks if isinstance(b, Table)}
    assert [row[0] for row in tables["present_defaults"].body] == ["As registered", "Present"]
    assert f"{math.exp(unpinned.pooled.estimate):.2f}" in tables["present_defaults"].body[1][1]
    assert tables["present_defaults"].body[1][1] in under_present_defaults(results)


def test_an_amendment_adopts_the_present_defaults(folder):
    plan, frozen = edit(folder, "seed: 4", "seed: 4\ndefaults: 0.2.0")
    assert "post hoc" in standing_lines(plan, frozen, folder)[0]
    amend(folder, plan, "The defaults were corrected")
    plan, frozen = open_plan(folder / PLAN, folder)
    assert standing_lines(plan, frozen, folder) == []
    assert not any(work.current for work in works(plan, frozen).values())
    assert resolved(plan) == resolved(load_plan(folder / PLAN))
    marks = frozen.of_review(resolved(plan), "zero_cells").analyses
    assert {mark.status for mark in marks} == {"amended"}


def test_one_default_is_adopted_by_writing_it_out(folder):
    plan, frozen = edit(folder, "{rho: 0.3}", "{rho: 0.3, test: adhoc}")
    assert [c.setting for c in changes(frozen.latest, resolved(plan))] == [
        "reviews.shared.baseline.test"
    ]


def test_a_plan_without_a_registration_can_ask_for_the_old_defaults(folder, tmp_path):
    frozen_with = resolved(open_plan(folder / PLAN, folder)[0])
    assert resolved(load_plan(folder / PLAN)) != frozen_with
    edit(folder, "seed: 4", "seed: 4\ndefaults: 0.1.0")
    assert resolved(open_plan(folder / PLAN, tmp_path)[0]) == frozen_with


def test_what_is_added_later_is_not_held_to_defaults_that_never_applied_to_it(folder):
    new = "  new: {data: a.csv, study: s, effect: {measure: GEN, yi: y, vi: v}}\n"
    variant = "    sensitivity: {common: {baseline: {method: FE}}}\n"
    plan, _ = edit(folder, "  prevalence:\n", f"{variant}{new}  prevalence:\n")
    amend(folder, plan, "More to do")
    plan, frozen = open_plan(folder / PLAN, folder)
    assert not changes(frozen.latest, resolved(plan))
    assert plan.reviews["new"].baseline.test == "adhoc"
    few = plan.reviews["few"]
    assert (few.baseline.test, few.under(few.sensitivity["common"]).baseline.test) == ("knha", "z")


def test_an_outcome_that_is_added_later_keeps_and_names_the_old_defaults(folder):
    plan, frozen = edit(folder, "    baseline: {method: FE}", "    outcomes: {a: {}, b: {}}")
    assert "peto.outcomes.b.effect.to" in "".join(standing_lines(plan, frozen, folder))
    work = works(plan, frozen)["peto"]
    corrected = [one.outcomes["b"]["effect"]["to"] for one in (work.review, work.current)]
    assert corrected == ["only0", None]


def test_a_workbooks_percent_cells_read_as_they_did(folder):
    plan, frozen = edit(folder, "trials.csv", "trials.xlsx")
    assert [plan.reviews[name].percentages for name in ("zero_cells", "peto")] == [
        {"*": "shares"},
        {},
    ]
    assert "zero_cells.percentages" in "".join(standing_lines(plan, frozen, folder))
    assert works(plan, frozen)["zero_cells"].current.percentages == {"*": "shares"}
