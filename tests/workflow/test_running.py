import errno
import fcntl
import json
import os
import signal
import subprocess
import time

import pandas as pd
import pytest

from metagrove import fit_tree

# For one small node without accounting.
ON_SLURM = ["run", "--slurm", "--max-threads", 2, "--slurm-status-command", "squeue"]
ON_SLURM += ["--seconds-between-status-checks", 2]


def test_the_manifest_lists_every_output_and_no_fact_of_the_host(finished):
    text = (finished / "reports/manifest.json").read_text()
    manifest, written = json.loads(text), finished.digests()
    del written["reports/manifest.json"]
    assert manifest["outputs"] == written
    assert manifest["data"] == finished.digests("data/raw/*")
    assert manifest["seeds"]["reviews.trial.trees.found"] == 7
    assert manifest["plan"]["reviews"]["trial"]["trees"]["found"]["min_leaf"] == 3
    assert "my review" not in text
    assert {"reports/index.html", "reports/simulations/power/index.html"} < written.keys()


def test_the_raw_data_are_left_alone(finished, planned):
    assert finished.digests("data/raw/**/*") == planned.digests("data/raw/**/*")


def test_the_workflow_gives_what_python_gives(finished):
    results = json.loads((finished / "reports/trial/results.json").read_text())
    exported = finished / "data/processed/trial/effects.csv"
    effects = pd.read_csv(exported, dtype={"x1": str, "x2": str})
    tree = fit_tree(effects, ["x1", "x2"], lookahead=True, replicates=12, permutations=99, seed=7)
    found, stump = results["trees"].values()
    assert (found["q_between"], found["p_permutation"]) == (tree.q_between, tree.p_permutation)
    assert [subgroup["k"] for subgroup in found["subgroups"]] == [15] * 4
    assert found["supported"] and found["detectable"] is None
    assert not stump["supported"] and stump["detectable"]["planted"]
    assert {entry["status"] for entry in results["preregistration"]["analyses"]} == {
        "preregistered"
    }


def test_a_killed_run_resumes_to_the_same_bytes_in_any_batches(fresh, finished):
    options = ("run", "--cores", 3, "--config", "batches=2")
    work = "data/processed/_work"
    expected = finished.digests()
    for moment in (f"{work}/trial/effects-*", f"{work}/trial/search-*", "reports/trial/*.*"):
        with fresh.start(*options) as run:
            fresh.wait_for(moment, run)
            os.killpg(run.pid, signal.SIGKILL)
        visible = {f: digest for f, digest in fresh.digests().items() if not f.endswith(".part")}
        assert visible.items() <= expected.items()
    fresh.run(*options)
    assert fresh.digests() == expected
    assert not any(fresh.path.glob(f"{work}/trial/*search-*"))
    assert not fresh.due()  # also in another number of batches


def test_a_run_shows_its_steps_and_ends_with_the_finding(finished):
    *steps, finding, page, power, other = finished.shown.splitlines()
    assert "Growing the trees of trial" in steps and len(steps) < 20
    assert "Snakemake" not in finished.shown and "DAG" not in finished.shown
    assert finding.startswith("trial: ") and "60 studies" in finding
    assert power.startswith("simulations/power: ")
    assert [page, other] == ["  reports/trial/index.html", "  reports/simulations/power/index.html"]
    assert "Building DAG" in next(finished.path.glob(".snakemake/log/*")).read_text()


def test_one_run_to_a_folder_and_ctrl_c_ends_it(continued):
    before = continued.digests()
    continued.edit_plan("replicates: 12, permutations: 99", "replicates: 100000")
    continued.edit_plan("x2: nominal", "x2: nominal, x3: numeric")
    for log in continued.path.glob("logs/trial/trees-*"):
        log.unlink()
    with continued.start("run") as run:
        try:
            continued.wait_for("logs/trial/trees-*", run)
            assert "Another run is going on" in continued.run("run", status=1)
            run.send_signal(signal.SIGINT)
            output = run.communicate(timeout=10)[0]  # to the end of the workers' output too
        finally:
            run.kill()
    assert run.returncode == 130 and "Traceback" not in output and "failed" not in output
    reports = {file: digest for file, digest in before.items() if file.startswith("reports")}
    assert continued.digests("reports/**/*") == reports


def test_a_file_system_without_locks_gets_a_remedy(continued, monkeypatch, capfd):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", flock)
    (continued / "reports/index.html").unlink()
    with pytest.raises(SystemExit, match="2"):
        continued.snakemake()
    assert "--config lock=no" in capfd.readouterr().err
    assert continued.snakemake("--config", "lock=no") == {"publish_index"}


@pytest.mark.parametrize("program", ["metagrove", "snakemake"])
def test_bad_input_stops_everything_with_one_message(fresh, repository, program):
    fresh.edit(fresh.sheet, "Study 02,0.364", "Study 02,high")
    other = "  other: {data: data/raw/lost.csv, study: null, effect: {measure: GEN, yi: y, vi: v}}"
    fresh.edit_plan("simulations:\n", f"{other}\nsimulations:\n")
    arguments = ["run"] if program == "metagrove" else ["-s", repository / "Snakefile", "-c", 2]
    output = fresh.run(*arguments, program=program, status=2)
    assert "2 problems" in output and "data/raw/lost.csv" in output
    assert f"{fresh.sheet}, row 3, column 'mean_treated'" in output
    assert not (fresh / "data/processed").exists() and not (fresh / "reports").exists()


def test_a_read_only_home_will_do(copied, tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder in it
    environment = {k: v for k, v in os.environ.items() if not k.startswith("XDG_")}
    environment["HOME"] = str(tmp_path / "file")
    assert "Nothing to be done" in copied.run("run", env=environment)


@pytest.mark.slurm
def test_slurm_gives_the_bytes_of_a_local_run(fresh, finished):
    options = [*ON_SLURM, "--verbose", "--config", "batches=2"]
    (fresh / "config/config.yaml").rename(fresh / "it's $a plan.yaml")
    output = fresh.run(*options, "--configfile", "it's $a plan.yaml", timeout=1200)
    assert output.count("has been submitted with SLURM jobid") >= 10
    assert fresh.digests() == finished.digests()


@pytest.mark.slurm
def test_slurm_tries_a_failed_job_again_with_more_memory(continued, finished):
    def queue(columns):
        command = ["squeue", "--noheader", "--states", "all", "--sort", "i", "--format", columns]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    earlier = len(queue("%i"))
    with continued.start(*ON_SLURM, "--forcerun", "baseline") as run:
        while queue("%T")[earlier:] != ["RUNNING"]:
            assert run.poll() is None, run.stdout.read()
            time.sleep(0.1)
        subprocess.run(["scancel", "--full", "--signal", "KILL", queue("%i")[earlier]], check=True)
        output = run.communicate(timeout=600)[0]
    assert run.returncode == 0 and "Fitting the baseline of trial failed" in output
    first, second, *_ = (int(memory.rstrip("M")) for memory in queue("%m")[earlier:])
    assert second == 2 * first
    assert continued.digests() == finished.digests()
