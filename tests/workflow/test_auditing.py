import json
import re
import shutil
import zipfile

import numpy
import pytest
from PIL import Image

from metagrove.audit.freezing import amend, freeze
from metagrove.audit.inspection import audit
from metagrove.audit.manifest import versions
from metagrove.audit.opening import open_plan
from metagrove.errors import InputError

RESULTS, MANIFEST = "reports/trial/results.json", "reports/manifest.json"
PROTOCOL = "config/preregistration.md"


def rewrite(folder, file, change):
    content = json.loads((folder / file).read_text())
    change(content)
    (folder / file).write_text(json.dumps(content))


def forge_manifest(folder):
    digests = folder.digests()
    del digests[MANIFEST]
    rewrite(folder, MANIFEST, lambda manifest: manifest.update(outputs=digests))


def relabel(file, old, new):
    if file.suffix in (".json", ".html", ".csv"):
        file.write_bytes(file.read_bytes().replace(old, new))
    elif file.suffix == ".docx":
        with zipfile.ZipFile(file) as word:
            parts = {name: word.read(name) for name in word.namelist()}
        with zipfile.ZipFile(file, "w") as word:
            for name, part in parts.items():
                word.writestr(name, part.replace(old, new) if name.endswith(".xml") else part)


@pytest.fixture
def verdict(copied, finished):
    """Where the plan's analyses and the data are untouched, the shared run is the recomputation."""

    def of(deposited=None):
        return audit(
            copied.path, copied / "config/config.yaml", deposited, lambda *_: finished.path
        )

    return of


def subjects(verdict):
    return [difference["subject"] for difference in verdict.differences]


def test_a_copy_from_other_versions_passes_and_none_of_its_code_runs(copied, tmp_path):
    other = re.sub(r"\d", "1", numpy.__version__)  # of the same length, as Word's columns follow it
    for file in copied.digests():
        relabel(copied / file, numpy.__version__.encode(), other.encode())
    rewrite(copied, RESULTS, lambda r: r["pooled"].update(se=r["pooled"]["se"] * (1 + 1e-12)))
    forge_manifest(copied)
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

    assert "AGREES" in output and "as deposited" in output and f"numpy {other}" in output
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
    assert both["trial: primary tree"] == ("found", "found")
    assert both["trial: primary tree's verdict"] == ("supported", "supported")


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
    first, second, *_ = sorted(copied.digests(f"reports/trial/figures/*.{suffix}"))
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


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda m: m["outputs"].update({RESULTS: "0" * 64}),
            f"false digest, or none, for {RESULTS}",
        ),
        (lambda m: m["outputs"].pop(RESULTS), f"false digest, or none, for {RESULTS}"),
        (lambda m: m["data"].update({"data/raw/other.csv": "0" * 64}), "does not read"),
        (lambda m: m["versions"].update(numpy="1.26.4"), "other versions"),
        (lambda m: m["preregistration"].update(digest="0" * 64), "'preregistration'"),
        (lambda m: m.update(outputs=[]), "damaged"),
    ],
)
def test_a_manifest_that_says_something_false_is_a_difference(copied, verdict, change, message):
    rewrite(copied, MANIFEST, change)
    assert subjects(verdict()) == [MANIFEST] and message in str(verdict())


def test_other_line_ends_are_noise(copied, verdict):
    for file in (RESULTS, "reports/trial/index.html", PROTOCOL):
        copied.edit(file, "\n", "\r\n")
    assert verdict().agrees and len(verdict().files_with_noise) == 2


def test_an_edited_or_missing_protocol_is_a_difference(copied, verdict):
    copied.edit(PROTOCOL, "99 permutations", "999 permutations")
    assert subjects(verdict()) == [PROTOCOL]
    (copied / PROTOCOL).unlink()
    assert subjects(verdict()) == [PROTOCOL]


def test_a_funnel_plot_without_its_faintest_band_is_a_difference(copied, verdict):
    file = "reports/trial/figures/funnel.png"
    pixels = numpy.array(Image.open(copied / file).convert("RGB"))
    greys = pixels[(pixels.min(axis=2) > 215) & (pixels.min(axis=2) < 255)]
    shades, areas = numpy.unique(greys, axis=0, return_counts=True)
    pixels[(pixels == shades[areas > 5000][-1]).all(axis=2)] = 255
    Image.fromarray(pixels).save(copied / file)
    forge_manifest(copied)
    assert subjects(verdict()) == [file]


@pytest.mark.parametrize(("library", "suffix"), [("matplotlib", "svg"), ("pypdfium2", "png")])
def test_figures_of_other_versions_are_not_confirmed_and_hide_nothing_else(
    copied, verdict, monkeypatch, library, suffix
):
    stored = versions()[library]
    ours = versions() | {library: "99.0"}
    monkeypatch.setattr("metagrove.audit.inspection.versions", lambda: ours)
    assert verdict().agrees
    first, second, *_ = sorted(copied.digests(f"reports/trial/figures/*.{suffix}"))
    shutil.copy(copied / second, copied / first)
    forge_manifest(copied)

    found = verdict()

    assert found.unconfirmed_files == [first] and not found.differences and not found.agrees
    assert str(found).startswith("FIGURES NOT CONFIRMED")
    assert f"pip install {library}=={stored}" in str(found)
    copied.edit("reports/trial/index.html", "60 studies", "66 studies")
    forge_manifest(copied)
    assert str(verdict()).startswith("DIFFERS")


def test_freezing_refuses_what_the_check_refuses(fresh):
    for file in ("preregistration.json", "preregistration.md"):
        (fresh / "config" / file).unlink()
    fresh.edit_plan("x2: nominal", "x22: nominal")
    assert fresh.run("freeze", status=2) == fresh.run("check", status=2)
    assert [file.name for file in (fresh / "config").iterdir()] == ["config.yaml"]
    (fresh / fresh.sheet).unlink()
    assert "does not exist yet, so trial was not checked" in fresh.run("freeze")


WHOLE = """
reviews:
  whole:
    data: data/raw/trials.csv
    join: {data: data/raw/places.csv, by: trial}
    corrections: [{where: {trial: T2}, column: e1, was: 9, value: 8, reason: an erratum}]
    study: trial
    outcomes:
      events: {effect: {measure: OR, ai: e1, n1i: n1, ci: e2, n2i: n2}}
      r: {effect: {measure: ZCOR, ri: r, ni: n1}}
    sensitivity: {north: {include: {place: north}}}
    multiverse: {test: {usual: {}, z: {baseline: {test: z}}}}
    claims:
      - {result: outcomes.r.sensitivity.north.k, value: 4}
      - {result: outcomes.events.multiverse.fitted, value: 2}
"""


def test_a_whole_review_is_frozen_amended_claimed_and_audited(empty, pinned):
    shutil.copytree(pinned / "format1/project/data", empty / "data")
    places = [f"T{n},{'north' if n < 5 else 'south'}" for n in range(1, 13)]
    (empty / "data/raw/places.csv").write_text("\n".join(["trial,place", *places]))
    (empty / "config").mkdir()
    (empty / "config/config.yaml").write_text(WHOLE)
    freeze(empty.path, open_plan(empty / "config/config.yaml", empty.path)[0])
    empty.edit_plan("value: 8", "value: 7")
    amend(empty.path, open_plan(empty / "config/config.yaml", empty.path)[0], "A second erratum")
    empty.run("run")
    assert "A second erratum" in (empty / "reports/whole/index.html").read_text()

    output = empty.run("audit", "--keep", empty / "kept")

    assert "AGREES" in output and "Claims confirmed: 2" in output
    assert "whole: outcomes.events.pooled.estimate" in output
    empty.edit("data/raw/places.csv", "T12,south", "T12,west")
    kept = iter([empty / "kept/recomputed", empty / "kept/frozen-1"])
    later = audit(empty.path, empty / "config/config.yaml", None, lambda *_: next(kept))
    assert subjects(later) == ["data/raw/places.csv"]
