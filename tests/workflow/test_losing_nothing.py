"""No file of a user's is lost, and neither is the last good report."""

import resource
import shutil

import pytest

from metagrove.errors import InputError
from metagrove.records import file_digest, write_json
from metagrove.stages import publishing
from metagrove.stages.checking import check_plan
from metagrove.stages.reading import read_plan

WORD, TABLE = "reports/trial/report.docx", "data/processed/trial/effects.csv"
RETITLED = ("    study: study", "    study: study\n    title: New")


def texts(folder, pattern):
    return sorted(file.read_text() for file in folder.glob(pattern))


def put(folder, files):
    for file, text in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text)


@pytest.fixture
def publish(tmp_path):
    def version(key, files):
        folder = tmp_path / f"data/processed/_work/trial/report-{key}"
        put(folder, files)
        publishing.seal(folder)
        publishing.publish(tmp_path, folder)

    return version


def test_files_from_before_the_first_run_and_from_during_it_are_kept(fresh, finished):
    before = [TABLE, "reports/index.html", "reports/manifest.json", "reports/trial/index.html"]
    put(fresh, {file: f"my {file}" for file in before})
    with fresh.start("run") as run:
        fresh.wait_for("data/processed/_work/trial/.report-*", run)
        put(fresh, {WORD: f"my {WORD}"})
        output = run.communicate()[0]
    assert run.returncode == 0, output
    for file in (*before, WORD):
        assert texts(fresh.path, file.replace(".", ".edited-*.")) == [f"my {file}"]
        assert f"{file} is not as metagrove wrote it" in output
    assert finished.digests().items() <= fresh.digests().items()


def test_each_edit_is_kept_and_each_generated_version_replaced(publish, tmp_path):
    publish("a", {WORD: "first"})
    publish("b", {WORD: "second"})
    assert texts(tmp_path, "reports/trial/*") == ["second"]
    put(tmp_path, {WORD: "mine"})
    publish("c", {WORD: "third"})
    next(tmp_path.glob("reports/trial/*edited*")).write_text("mine, continued")
    put(tmp_path, {WORD: "mine"})  # the name that it would get is taken
    publish("c", {})
    assert texts(tmp_path, "reports/trial/*") == ["mine", "mine, continued", "third"]


def test_nothing_is_written_through_a_link_or_over_a_folder(publish, tmp_path):
    put(tmp_path, {"thesis.docx": "thesis", "reports/trial/index.html/notes": "notes"})
    for name in ("report.docx", ".report.docx.part"):
        (tmp_path / "reports/trial" / name).symlink_to(tmp_path / "thesis.docx")
    publish("a", {WORD: "generated", "reports/trial/index.html": "page"})
    assert (tmp_path / "thesis.docx").read_text() == "thesis"
    assert texts(tmp_path, "reports/trial/*/notes") == ["notes"]
    assert (tmp_path / WORD).read_text() == "generated"


def test_a_full_disk_while_publishing_changes_no_file(publish, tmp_path, monkeypatch):
    publish("a", {WORD: "first", "reports/trial/index.html": "first"})
    copy = shutil.copyfile

    def until_full(source, target):
        copy(source, target)
        if source.suffix == ".docx":
            raise OSError("No space left on device")

    monkeypatch.setattr(shutil, "copyfile", until_full)
    with pytest.raises(OSError, match="No space"):
        publish("b", {WORD: "second", "reports/trial/index.html": "second"})
    assert texts(tmp_path, "reports/trial/*") == ["first", "first"]


def test_a_manifest_cannot_have_other_files_removed(tmp_path):
    put(tmp_path, {"data/raw/sheet.csv": "raw", WORD: "generated"})
    listed = ["data/raw/sheet.csv", "reports/../data/raw/sheet.csv", WORD]
    outputs = {file: file_digest(tmp_path / file) for file in listed}
    write_json(tmp_path / "reports/manifest.json", {"format": 1, "outputs": outputs})
    publishing.retire(tmp_path, publishing.generated(tmp_path, []), kept=[])
    assert texts(tmp_path, "data/raw/*") == ["raw"] and not (tmp_path / WORD).exists()


def test_a_failed_job_leaves_the_last_good_report(continued):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    put(continued, {WORD: "my manuscript"})
    before = continued.digests()
    continued.edit_plan(*RETITLED)
    output = continued.run("run", status=1, preexec_fn=small_disk)
    assert "Writing the report of trial failed" in output and "File too large" in output
    assert continued.digests() == before


def test_an_absurd_effect_leaves_the_last_good_report(continued, finished):
    continued.edit(continued.sheet, "Study 02,0.364", "Study 02,1e160")
    with pytest.raises(SystemExit, match="2"):
        continued.snakemake()
    assert continued.digests() == finished.digests()


def test_what_the_plan_dropped_goes_and_what_people_added_stays(continued):
    mine = {"reports/trial/figures/mine.png": "mine", "data/processed/trial/notes.csv": "notes"}
    put(continued, mine | {"reports/simulations/power/index.html": "my page"})
    continued.edit_plan("      stump:", "      # stump:")
    continued.edit_plan("simulations:\n  power:", "# power:")
    assert any("stump" in file for file in continued.digests())

    continued.snakemake()

    assert not any("stump" in file for file in continued.digests())
    assert texts(continued.path, "reports/simulations/**/*.*") == ["my page"]
    assert all((continued / file).read_text() == text for file, text in mine.items())
    assert not any(continued.path.glob("reports/trial/**/*edited*"))
    assert not (continued / "data/processed/_work/simulations").exists()
    assert continued.work("trial", "trees") and not continued.due()


def test_outputs_are_known_by_the_manifest_when_the_work_files_are_gone(continued):
    shutil.rmtree(continued / "data/processed/_work")
    continued.edit_plan(*RETITLED)
    continued.snakemake()
    assert not any(continued.path.rglob("*edited*"))


def test_the_outputs_of_release_0_1_0_are_known_and_its_work_files_go(continued, finished):
    work = "data/processed/_work"
    jobs = {
        "trial/report": {WORD: "old", "reports/trial/figures/old.png": "old"},
        "trial/effects": {f"{work}/trial/validated/notes.json": "old"},
        "dropped/export": {"data/processed/dropped/effects.csv": "old"},
    }
    for job, files in jobs.items():
        put(continued, files)
        outputs = {file: file_digest(continued / file) for file in files}
        write_json(continued / f"{work}/_receipts/{job}.json", {"format": 1, "outputs": outputs})
    continued.snakemake()
    assert continued.digests() == finished.digests()
    assert not any(continued.path.glob(f"{work}/_receipts"))
    assert not any(continued.path.glob(f"{work}/trial/validated"))


@pytest.mark.parametrize("way", ["absolute", "link", "linked folder", "dots", "linked output"])
def test_a_sheet_among_the_outputs_is_refused(fresh, way):
    inside = fresh / TABLE
    if way == "linked output":
        inside.parent.parent.mkdir()
        inside.parent.symlink_to(fresh / "data/raw")
    else:
        inside.parent.mkdir(parents=True)
    (fresh / fresh.sheet).rename(inside)
    (fresh / "data/raw/link.csv").symlink_to(inside)
    (fresh / "data/raw/folder").symlink_to(inside.parent)
    path = {
        "absolute": inside,
        "link": "data/raw/link.csv",
        "linked folder": "data/raw/folder/effects.csv",
        "dots": "data/raw/../processed/trial/effects.csv",
        "linked output": "data/raw/effects.csv",
    }[way]
    fresh.edit_plan(fresh.sheet, str(path))
    with pytest.raises(InputError, match="each run"):
        check_plan(read_plan([fresh / "config/config.yaml"], fresh.path))
    with pytest.raises(SystemExit, match="2"):
        fresh.snakemake()
