import json
import shutil

import numpy
import pytest

from metagrove.audit.inspection import audit
from metagrove.errors import InputError
from metagrove.plan.load import load_plan
from metagrove.report import write_review
from metagrove.stages.frames import read_frame

RESULTS, MANIFEST = "reports/trial/results.json", "reports/manifest.json"


def rewrite(folder, file, change):
    content = json.loads((folder / file).read_text())
    change(content)
    (folder / file).write_text(json.dumps(content))


def forge_manifest(folder):
    digests = folder.digests()
    del digests[MANIFEST]
    other = {"numpy": "1.26.4", "matplotlib": "3.8.0"}
    rewrite(folder, MANIFEST, lambda m: m.update(outputs=digests, versions=m["versions"] | other))


@pytest.fixture
def verdict(copied, finished):
    """Where the plan's analyses and the data are untouched, the shared run is the recomputation."""

    def of(deposited=None):
        plan = load_plan(copied / "config/config.yaml")
        return audit(copied.path, plan, deposited, lambda *_: finished.path)

    return of


def subjects(verdict):
    return [difference["subject"] for difference in verdict.differences]


def test_a_copy_from_other_versions_passes_and_none_of_its_code_runs(copied, tmp_path):
    def as_made_elsewhere(results):
        results["versions"]["numpy"] = "1.26.4"
        results["pooled"]["estimate"] *= 1 + 1e-12
        work = copied / "data/processed/_work/trial"
        tables = (read_frame(work / f"{name}.parquet") for name in ("effects", "excluded"))
        write_review(results, *tables, copied / "reports/trial")

    rewrite(copied, RESULTS, as_made_elsewhere)
    for file in ("results.json", "index.html", "tables/provenance.csv"):
        copied.edit(f"reports/simulations/power/{file}", numpy.__version__, "1.26.4")
    shutil.rmtree(copied / "data/processed/_work")
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    for file in ("Snakefile", "sitecustomize.py", "numpy.py", "metagrove.py", "snakemake.py"):
        (copied / file).write_text(trap)
    (copied / "matplotlibrc").write_text("backend: module://numpy\nlines.linewidth: 9\n")
    (copied / "profiles/default").mkdir(parents=True)
    (copied / "profiles/default/config.yaml").write_text("snakefile: Snakefile\ndry-run: true\n")
    before = copied.digests("**/*")

    digest = before["config/preregistration.json"]
    output = copied.run("audit", "--digest", digest, "--output", tmp_path / "verdict")

    assert "AGREES" in output and "as deposited" in output and "numpy 1.26.4" in output
    assert copied.digests("**/*") == before and not (tmp_path / "ran").exists()
    stored = json.loads((tmp_path / "verdict/audit.json").read_text())
    assert stored["agrees"] and stored["claims_confirmed"] == 1
    assert RESULTS in stored["files_with_noise"]


def test_it_names_an_edited_cell_a_new_seed_a_new_moderator_and_a_dropped_analysis(copied):
    copied.edit(copied.sheet, "0.364", "0.864")
    rewrite(copied, MANIFEST, lambda manifest: manifest["plan"].update(seed=8))
    copied.edit_plan("seed: 7", "seed: 8")
    copied.edit_plan("x2: nominal", "x2: nominal, x4: nominal")
    copied.edit_plan("      stump:", "      # stump:")

    output = copied.run("audit", status=1)

    for difference in (
        f"{copied.sheet}: it is not the file that the manifest records",
        "reports/trial/results.json: seed is 7, recomputed 8",
        "Not declared in an amendment: seed changed from 7 to 8",
        "reviews.trial.moderators.x4 was added",
        "reviews.trial.trees.stump was dropped",
    ):
        assert difference in output
    rows = json.loads((copied / "audit.json").read_text())["under_both_plans"]
    both = {row["result"]: (row["registered"], row["run"]) for row in rows}
    assert both["trial: trees.stump.verdict"] == ("no split", None)
    assert both["trial: trees.found.verdict"] == ("supported", "supported")


def test_an_untouched_copy_is_identical(verdict, finished):
    assert verdict().agrees
    assert verdict().identical_files == len(finished.digests()) - 1


def test_a_forged_manifest_gets_no_edited_result_through(copied, verdict):
    rewrite(copied, RESULTS, lambda results: results["trees"]["found"].update(p_permutation=0.001))
    forge_manifest(copied)
    assert subjects(verdict()) == [RESULTS]
    assert "trees.found.p_permutation is 0.001, recomputed 0.0" in str(verdict())


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_forged_manifest_gets_no_swapped_figure_through(copied, verdict, suffix):
    first, second, *_ = sorted(copied.digests(f"reports/trial/figures/*found*.{suffix}"))
    shutil.copy(copied / second, copied / first)
    forge_manifest(copied)
    assert subjects(verdict()) == [first]


def test_it_names_an_edited_page_and_a_missing_file(copied, verdict):
    copied.edit("reports/trial/index.html", "60 studies", "66 studies")
    (copied / "reports/trial/report.docx").unlink()
    assert subjects(verdict()) == ["reports/trial/index.html", "reports/trial/report.docx"]


def test_text_cannot_pose_as_a_version(copied, verdict):
    rewrite(copied, RESULTS, lambda results: results["versions"].update(numpy="2.0 (p < .001)"))
    assert subjects(verdict()) == [RESULTS]
    assert not any("other versions" in note for note in verdict().notes)


def test_it_names_a_wrong_claim(copied, verdict):
    copied.edit_plan("value: 60", "value: 61")
    assert "k is given as 61, but is 60" in str(verdict()) and not verdict().agrees


def test_it_checks_the_deposited_digest(copied, verdict):
    assert subjects(verdict("0" * 64)) == ["config/preregistration.json"]
    digest = verdict().digest
    (copied / "config/preregistration.json").unlink()
    assert subjects(verdict(digest)) == ["config/preregistration.json"]


def test_a_damaged_manifest_is_a_difference_and_a_newer_one_is_refused(copied, verdict):
    rewrite(copied, MANIFEST, lambda manifest: manifest.update(format=2))
    with pytest.raises(InputError, match="newer metagrove"):
        verdict()
    (copied / MANIFEST).write_text("{")
    assert subjects(verdict()) == [MANIFEST]


def test_a_damaged_frozen_plan_is_a_difference(copied, verdict):
    rewrite(copied, "config/preregistration.json", lambda frozen: frozen["plan"].update(seed=-1))
    assert subjects(verdict()) == ["The frozen plan cannot be used"]


def test_the_manifest_must_give_the_seeds_that_were_used(copied, verdict):
    rewrite(copied, MANIFEST, lambda manifest: manifest["seeds"].update(plan=8))
    assert subjects(verdict()) == [MANIFEST]
