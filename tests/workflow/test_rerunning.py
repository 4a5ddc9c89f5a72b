import json
import os

import pytest

from metagrove.stages import sources
from metagrove.stages.project import Project
from metagrove.stages.receipts import clear_outdated

REPORT = {"trial/results", "trial/report", "manifest"}
FOUND = {"trial/trees/found/fit", "trial/trees/found/detectable"}
STUMP = {"trial/trees/stump/fit", "trial/trees/stump/detectable"}
SHEET = {"trial/validate", "trial/effects", "trial/export", "trial/baseline"}
POWER = {"simulations/power/simulate", "simulations/power/report"}


@pytest.fixture
def outdated(copied, monkeypatch):
    monkeypatch.chdir(copied.path)
    return lambda: Project([], {}).outdated


@pytest.mark.parametrize(
    ("old", "new", "jobs"),
    [
        ("value: 60", "value: 61", set()),
        ("seed: 7", "seed: 7  # a comment", set()),
        ("    study: study", "    study: study\n    title: New", REPORT),
        ("replicates: 12", "replicates: 13", FOUND | REPORT),
        ("    trees:", "    baseline: {method: DL}\n    trees:", {"trial/baseline"} | REPORT),
        ("seed: 7", "seed: 8", FOUND | STUMP | POWER | REPORT),
        ("effect: 0.3", "effect: 0.4", POWER | {"manifest"}),
    ],
)
def test_a_plan_value_reruns_just_what_depends_on_it(copied, outdated, old, new, jobs):
    copied.edit_plan(old, new)
    assert outdated() == jobs


def test_raw_data_count_by_content_and_not_by_date(copied, outdated):
    copied.edit(copied.sheet, "0.364", "0.365")
    os.utime(copied / copied.sheet, (1, 1))
    assert outdated() == SHEET | FOUND | STUMP | REPORT


def test_a_lost_figure_is_drawn_again(copied, outdated):
    next(copied.path.glob("reports/trial/figures/*.png")).unlink()
    assert outdated() == {"trial/report", "manifest"}


@pytest.mark.parametrize(
    ("package", "rerun", "kept"),
    [
        ("trees", FOUND | STUMP | REPORT, SHEET),
        ("report", {"trial/report", "simulations/power/report"}, FOUND | {"trial/baseline"}),
        ("sheets", SHEET | FOUND | REPORT, set()),
    ],
)
def test_changed_code_reruns_the_stages_that_import_it(outdated, monkeypatch, package, rerun, kept):
    edited = sources.PACKAGE / package / "__init__.py"
    read = type(edited).read_bytes
    with monkeypatch.context() as patch:
        patch.setattr(type(edited), "read_bytes", lambda file: read(file) + b"#" * (file == edited))
        sources.source_digest.cache_clear()
        jobs = outdated()
    sources.source_digest.cache_clear()
    assert rerun <= jobs and not kept & jobs


def test_a_copy_drops_what_the_plan_dropped_and_keeps_what_people_added(copied):
    for file in copied.path.rglob("*"):  # as when unzipped in another time zone
        os.utime(file, (2**32, 2**32))
    (copied / "reports/trial/figures/mine.png").write_text("mine")
    (copied / "reports/trial/report.docx").write_text("my manuscript")
    copied.edit_plan("      stump:", "      # stump:")
    copied.edit_plan("simulations:\n  power:", "# power:")
    assert any("stump" in file for file in copied.digests())

    output = copied.run("run")

    assert "Fitting" not in output and "Validating" not in output
    assert not any("stump" in file or "simulations" in file for file in copied.digests())
    assert not (copied / "reports/simulations").exists()
    assert (copied / "reports/trial/figures/mine.png").read_text() == "mine"
    assert (
        next(copied.path.glob("reports/trial/report.edited-*.docx")).read_text() == "my manuscript"
    )
    results = json.loads((copied / "reports/trial/results.json").read_text())
    assert {"analysis": "trees.stump", "status": "not run"} in results["preregistration"][
        "analyses"
    ]


def test_a_manifest_cannot_have_other_files_removed(copied, outdated, planned):
    manifest = json.loads((copied / "reports/manifest.json").read_text())
    for file, digest in copied.digests("data/raw/*", "config/*").items():
        manifest["outputs"] |= {file: digest, f"reports/../{file}": digest}
    (copied / "reports/manifest.json").write_text(json.dumps(manifest))
    clear_outdated([])
    assert copied.digests("data/raw/*", "config/*") == planned.digests("data/raw/*", "config/*")
    assert not any(copied.path.glob("reports/trial/*"))


def test_a_configfile_replaces_the_plan(copied, outdated):
    (copied / "other.yaml").write_text("simulations: {alone: {k: 5, n: 20}}")
    jobs = Project([copied / "other.yaml"], {}).jobs
    assert list(jobs) == ["simulations/alone/simulate", "simulations/alone/report", "manifest"]
