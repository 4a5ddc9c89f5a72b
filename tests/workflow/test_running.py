import json
import os
import signal
import subprocess
import time

import pandas as pd
import pytest

from metagrove import fit_tree
from metagrove.stages.frames import read_frame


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
    effects = read_frame(finished / "data/processed/_work/trial/effects.parquet")
    exported = pd.read_csv(finished / "data/processed/trial/effects.csv", dtype=str)
    assert [*map(float, exported["yi"])] == effects["yi"].tolist()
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
    moments = [f"{work}/trial/effects.parquet", f"{work}/**/search-*.npz", "reports/*/results.json"]
    for moment in moments:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            fresh.command(*options), cwd=fresh.path, start_new_session=True, **quiet
        ) as run:
            while not any(fresh.path.glob(moment)):
                assert run.poll() is None
                time.sleep(0.05)
            os.killpg(run.pid, signal.SIGKILL)
        visible = {f: digest for f, digest in fresh.digests().items() if not f.endswith(".part")}
        assert visible.items() <= expected.items()
    fresh.run(*options)
    assert fresh.digests() == expected
    assert not any(fresh.path.glob(f"{work}/**/*.npz"))
    assert "Nothing to be done" in fresh.run("run")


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


def test_snakemake_finds_no_lint(finished, repository):
    finished.run("-s", repository / "Snakefile", "--lint", program="snakemake")


def test_a_read_only_home_will_do(copied, tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder in it
    environment = {k: v for k, v in os.environ.items() if not k.startswith("XDG_")}
    environment["HOME"] = str(tmp_path / "file")
    assert "Nothing to be done" in copied.run("run", env=environment)


@pytest.mark.slurm
def test_slurm_gives_the_bytes_of_a_local_run(fresh, finished):
    small = ["--max-threads", 2, "--config", "batches=2", "--seconds-between-status-checks", 2]
    output = fresh.run("run", "--slurm", *small, "--slurm-status-command", "squeue", timeout=1200)
    assert output.count("has been submitted with SLURM jobid") >= 10
    assert fresh.digests() == finished.digests()
