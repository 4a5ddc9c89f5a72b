import subprocess
import sys

import pytest

from metagrove.errors import InputError
from metagrove.plan.load import load_plan
from metagrove.stages.checking import check_plan
from metagrove.stages.project import Project, read_plan
from metagrove.stages.starting import start_project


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


def test_check_counts_the_rows_and_writes_nothing(fresh):
    before = fresh.digests("**/*")
    assert "60 of the 60 rows" in fresh.run("check")
    assert fresh.digests("**/*") == before


def test_the_examples_are_sound(repository):
    checked = check_plan(load_plan(repository / "config/config.yaml"), repository)
    assert checked.lines[0].startswith("handedness: 54 of the 96 rows")


def test_the_simulated_example_is_what_its_script_prints(repository):
    script = [sys.executable, repository / "data/simulate_interaction.py"]
    printed = subprocess.run(script, capture_output=True, text=True, check=True).stdout
    assert printed == (repository / "data/raw/interaction.csv").read_text()


def test_a_long_plan_says_how_long(fresh):
    def duration():
        return check_plan(load_plan(fresh / "config/config.yaml"), fresh.path).duration(2)

    assert duration() is None
    fresh.edit_plan("x2: nominal", "x2: nominal, x3: numeric")
    fresh.edit_plan("replicates: 12, permutations: 99", "replicates: 100000, permutations: 999999")
    assert "roughly" in duration() and "trial/trees/found" in duration()


def test_faults_of_the_plan_and_of_the_sheet_come_together(fresh, monkeypatch):
    monkeypatch.chdir(fresh.path)
    fresh.edit_plan("replicates: 12", "replicate: 12")
    fresh.edit(fresh.sheet, "0.364", "high")
    with pytest.raises(InputError, match=r"(?s)Did you mean 'replicates'.*row 3"):
        read_plan(fresh / "config/config.yaml")


@pytest.mark.parametrize("options", [{"seed": 3}, {"batches": 0}, {"batches": "many"}])
def test_no_run_option_is_silently_ignored(options):
    with pytest.raises(InputError, match="batches"):
        Project([], options)
