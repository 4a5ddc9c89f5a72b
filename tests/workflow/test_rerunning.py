"""No stale result and no needless work, whatever the dates."""

import os
import random
import shutil

import pytest

from metagrove.stages import jobs, project

INDEX = {"manifest", "publish_index"}
PUBLISH = {"publish_review"} | INDEX
REPORT = {"report_review"} | PUBLISH
REVIEW = {"validate", "effects", "export", "baseline", "tree"} | REPORT
POWER = {"simulate", "report_simulation", "publish_simulation"} | INDEX


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ("value: 60", "value: 61", set()),
        ("seed: 7", "seed: 7  # a comment", set()),
        ("    study: study", "    study: study\n    title: New", REPORT),
        ("x1: nominal", "x1: {type: nominal, label: First}", REPORT),
        ("replicates: 12", "replicates: 13", {"tree"} | REPORT),
        ("    trees:", "    baseline: {method: DL}\n    trees:", {"baseline"} | REPORT),
        ("seed: 7", "seed: 8", {"tree"} | POWER | REPORT),
        ("effect: 0.3", "effect: 0.4", POWER),
    ],
)
def test_a_plan_value_reruns_just_what_depends_on_it(copied, old, new, rules):
    copied.edit_plan(old, new)
    assert copied.due() == rules


def test_raw_data_count_by_content_and_not_by_date(copied):
    copied.edit(copied.sheet, "0.364", "0.365")
    os.utime(copied / copied.sheet, (1, 1))
    assert copied.due() == REVIEW
    assert copied.due("reports/trial/results.json") == REVIEW - INDEX - {"export"}


def test_a_joined_file_is_an_input_and_counts_too(fresh, capfd):
    joined, target = "data/raw/more.csv", "data/processed/trial/effects.csv"
    fresh.edit_plan("    claims:", f"    join: [{{data: {joined}, by: [study]}}]\n    claims:")
    rows = "".join(f"Study {number:02},2001\n" for number in range(1, 61))
    (fresh / joined).write_text(f"study,year\n{rows}")
    fresh.snakemake(target)
    capfd.readouterr()
    fresh.snakemake(target, "--detailed-summary")
    assert joined in capfd.readouterr().out
    fresh.edit(joined, "60,2001", "60,2002")
    os.utime(fresh / joined, (1, 1))
    assert fresh.due(target) == {"validate", "effects", "export"}


@pytest.mark.parametrize("dates", [(0, 10**9), (2**32, 2**33)], ids=["shuffled", "ahead"])
def test_the_dates_of_a_copy_play_no_part(copied, dates):
    dice = random.Random(1)
    for file in sorted(copied.path.rglob("*")):
        os.utime(file, (dice.randrange(*dates),) * 2)
    sheet = (copied / copied.sheet).stat().st_mtime
    assert not copied.due()
    assert (copied / copied.sheet).stat().st_mtime == sheet


@pytest.mark.parametrize(("name", "date"), [("a {sheet}.csv", 10**9), ("ahead.csv", 2**32)])
def test_a_sheet_that_snakemake_would_stumble_over_is_read(fresh, name, date):
    (fresh / fresh.sheet).rename(fresh / "data/raw" / name)
    os.utime(fresh / "data/raw" / name, (date, date))
    fresh.edit_plan(fresh.sheet, f"data/raw/{name}")
    assert fresh.snakemake("data/processed/trial/effects.csv") == {"validate", "effects", "export"}


def test_a_change_and_its_undoing_are_both_published(continued, finished):
    continued.edit_plan("    study: study", "    study: study\n    title: Changed")
    continued.snakemake("reports/trial/index.html")
    assert "Changed" in (continued / "reports/trial/index.html").read_text()
    continued.edit_plan("\n    title: Changed", "")
    continued.snakemake()
    assert continued.digests() == finished.digests()
    assert continued.work("trial", "report").name == finished.work("trial", "report").name


def test_a_lost_figure_is_put_back(copied):
    next(copied.path.glob("reports/trial/figures/*.png")).unlink()
    assert copied.due() == PUBLISH


def test_damaged_work_is_done_again(copied):
    (copied.work("trial", "baseline") / "result.json").write_text("{}")
    assert copied.due() == {"baseline"} | REPORT


def test_other_code_computes_everything_again(copied, monkeypatch):
    monkeypatch.setattr(project, "code_digest", lambda: "other")
    assert copied.due() == REVIEW | POWER


@pytest.mark.parametrize("file", ["new/package.py", "report/templates/page.css", "table.py"])
def test_every_file_of_the_package_is_code(repository, tmp_path, monkeypatch, file):
    before = jobs.code_digest()
    package = shutil.copytree(repository / "src/metagrove", tmp_path / "metagrove")
    monkeypatch.setattr(jobs, "__file__", str(package / "stages/jobs.py"))
    assert jobs.code_digest() == before
    (package / file).parent.mkdir(exist_ok=True)
    (package / file).write_text("#")
    assert jobs.code_digest() != before


def test_forcerun_reruns_what_follows(continued):
    assert not continued.due()
    assert continued.due("--forcerun", "effects") == REVIEW - {"validate"}
    assert continued.due("--forceall", "--config", "batches=2") >= {"search", "simulate_batch"}
