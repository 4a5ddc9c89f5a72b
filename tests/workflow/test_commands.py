import os
import subprocess
import sys

import pytest

from metagrove.errors import InputError
from metagrove.stages.checking import check_plan
from metagrove.stages.reading import read_plan
from metagrove.stages.starting import start_project


def opened(folder):
    return read_plan([folder / "config/config.yaml"], folder)


def test_help_imports_no_numerical_library():
    code = (
        "import sys; from metagrove.cli import app; app(['--help'], standalone_mode=False);"
        "print({'numpy', 'pandas', 'numba', 'scipy', 'matplotlib'} & sys.modules.keys())"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "freeze" in output and output.endswith("set()\n")


def test_init_proposes_a_plan_and_overwrites_nothing(empty, repository, monkeypatch):
    sheet = repository / "data/raw/assink2016.csv"
    empty.run("init", sheet)
    assert (empty / "data/raw/assink2016.csv").read_bytes() == sheet.read_bytes()
    monkeypatch.chdir(empty.path)
    with pytest.raises(InputError, match="never overwritten"):
        start_project(sheet, {})
    (empty / "config/config.yaml").unlink()
    (empty / "data/raw/assink2016.csv").write_text("other data")
    with pytest.raises(InputError, match="Another file has this name"):
        start_project(sheet, {})


def test_check_counts_the_rows_and_neither_fits_nor_writes(fresh, tmp_path):
    before = fresh.digests("**/*")
    cold = os.environ | {"METAGROVE_CACHE": str(tmp_path / "cache")}
    output = fresh.run("check", env=cold)
    assert "60 of the 60 rows" in output and "compiling" not in output
    assert fresh.digests("**/*") == before


def test_the_examples_are_sound(repository):
    checked = check_plan(opened(repository))
    assert checked.lines[0].startswith("handedness: 54 of the 96 rows")


def test_the_simulated_example_is_what_its_script_prints(repository):
    script = [sys.executable, repository / "data/simulate_interaction.py"]
    printed = subprocess.run(script, capture_output=True, text=True, check=True).stdout
    assert printed == (repository / "data/raw/interaction.csv").read_text()


def test_a_long_plan_says_how_long(fresh):
    def duration():
        return check_plan(opened(fresh.path)).duration(2)

    assert duration() is None
    fresh.edit_plan("x2: nominal", "x2: nominal, x3: numeric")
    fresh.edit_plan("replicates: 12, permutations: 99", "replicates: 100000, permutations: 999999")
    assert "roughly" in duration() and "trial/trees" in duration()


def test_faults_of_the_plan_and_of_the_sheet_come_together(fresh):
    fresh.edit_plan("replicates: 12", "replicate: 12")
    fresh.edit(fresh.sheet, "0.364", "high")
    with pytest.raises(InputError, match=r"(?s)Did you mean 'replicates'.*row 3"):
        opened(fresh.path)


def test_a_bad_variant_is_named_with_its_line(fresh):
    variant = "    sensitivity:\n      odd: {exclude: {nowhere: high}}\n"
    fresh.edit_plan("    claims:", f"{variant}    claims:")
    line = (fresh / "config/config.yaml").read_text().partition("odd:")[0].count("\n") + 1
    with pytest.raises(InputError, match=rf"config.yaml, line {line}: .*sensitivity.odd.*nowhere"):
        check_plan(opened(fresh.path))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("seed=3", "Analyses are set in"),
        ("batchs=3", "Did you mean 'batches'"),
        ("batches=0", "whole number"),
        ("batches=many", "whole number"),
        ("lock=maybe", "yes or no"),
    ],
)
def test_no_run_option_is_silently_ignored(fresh, capfd, option, message):
    with pytest.raises(SystemExit, match="2"):
        fresh.due("--config", option)
    assert message in capfd.readouterr().err


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("reviews:\n  a:\n\t  data: x\n", "other.yaml, line 3: is indented with a tab"),
        ("reviews: {a: [\n", "other.yaml, line 2: not YAML"),
        (None, "other.yaml: cannot be read"),
    ],
)
def test_our_reader_judges_a_configfile(empty, plan, message):
    if plan:
        (empty / "other.yaml").write_text(plan)
    assert message in empty.run("run", "--configfile", "other.yaml", status=2)
