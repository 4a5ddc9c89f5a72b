"""Runs are slow, so these tests share one small one, and change only copies of it."""

import hashlib
import logging
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import snakemake.shell  # noqa: F401  it keeps the first stdout that it sees, which capsys would close

SNAKEFILE = Path(__file__).parents[2] / "workflow" / "Snakefile"
# A name that would break a shell command.
SHEET = "data/raw/it's a sheet $HOME.csv"
PLAN = f"""
seed: 7
reviews:
  trial:
    data: "{SHEET}"
    study: study
    effect: {{measure: SMD, m1i: mean_treated, sd1i: sd_treated, n1i: n_treated,
             m2i: mean_control, sd2i: sd_control, n2i: n_control}}
    moderators: {{x1: nominal, x2: nominal}}
    trees:
      found: {{lookahead: true, replicates: 12, permutations: 99, resamples: 10, leave_out: 5}}
      stump: {{max_splits: 1, replicates: 3, permutations: 19, resamples: 0, leave_out: 0}}
    detectable: {{simulations: 20}}
    claims: [{{result: k, value: 60}}]
simulations:
  power: {{k: [5, 10], n: 30, effect: 0.3, simulations: 3000, target_power: null}}
"""


class Folder:
    """A project's folder, as its author handles it."""

    sheet = SHEET

    def __init__(self, path):
        self.path = path

    def __truediv__(self, name):
        return self.path / name

    @staticmethod
    def command(*arguments, program="metagrove"):
        return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]

    def run(self, *arguments, program="metagrove", status=0, **options):
        finished = subprocess.run(
            self.command(*arguments, program=program),
            cwd=self.path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )
        assert finished.returncode == status, finished.stdout
        assert "Traceback" not in finished.stdout, finished.stdout
        return finished.stdout

    def start(self, *arguments):
        """A command that goes on while the test does something else."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = self.command(*arguments)
        return subprocess.Popen(command, cwd=self.path, start_new_session=True, **pipes)

    def wait_for(self, pattern, run):
        while not any(self.path.glob(pattern)):
            assert run.poll() is None, run.stdout.read()
            time.sleep(0.01)

    def snakemake(self, *arguments, snakefile=SNAKEFILE):
        """In this process, which saves a second. Returns the rules that it ran or would run."""
        from snakemake import cli

        rules, handler = [], logging.Handler()
        handler.emit = lambda record: rules.append(getattr(record, "rule_name", None))
        logging.getLogger("snakemake").addHandler(handler)
        ours = ["--snakefile", snakefile, "--directory", self.path, "--cores", 2]
        parser, given = cli.parse_args([*map(str, (*ours, *arguments))])
        given.max_jobs_per_timespan = None
        try:
            assert cli.args_to_api(given, parser)
        finally:
            logging.getLogger("snakemake").removeHandler(handler)
        return set(rules) - {None, "all", "everything"}

    def due(self, *arguments, **options):
        return self.snakemake("--dry-run", *arguments, **options)

    def work(self, name, stage):
        (folder,) = self.path.glob(f"data/processed/_work/{name}/{stage}-*")
        return folder

    def edit(self, name, old, new):
        content = (self / name).read_bytes()
        assert old.encode() in content
        (self / name).write_bytes(content.replace(old.encode(), new.encode()))

    def edit_plan(self, old, new):
        self.edit("config/config.yaml", old, new)

    def digests(self, *patterns):
        """Of the files that match; by default, of all that a run writes for people."""
        patterns = patterns or ("reports/**/*", "data/processed/*/*.csv")
        files = [file for pattern in patterns for file in self.path.glob(pattern) if file.is_file()]
        return {
            file.relative_to(self.path).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest()
            for file in files
        }

    def copy(self, path, *leaving):
        """As by mail: without Snakemake's records, and with new dates."""
        ignore = shutil.ignore_patterns(".snakemake", "logs", *leaving)
        return Folder(shutil.copytree(self.path, path, copy_function=shutil.copy, ignore=ignore))


@pytest.fixture(scope="session")
def planned(tmp_path_factory, repository):
    folder = Folder(tmp_path_factory.mktemp("planned"))
    (folder / "config").mkdir()
    (folder / "config/config.yaml").write_text(PLAN)
    folder.run("freeze")  # before any data exist
    (folder / "data/raw").mkdir(parents=True)
    shutil.copy(repository / "data/raw/interaction.csv", folder / SHEET)
    return folder


@pytest.fixture(scope="session")
def finished(planned, tmp_path_factory):
    folder = planned.copy(tmp_path_factory.mktemp("finished") / "my review")
    folder.shown = folder.run("run", "--cores", 2)
    return folder


@pytest.fixture
def fresh(planned, tmp_path):
    return planned.copy(tmp_path / "fresh")


@pytest.fixture
def copied(finished, tmp_path):
    return finished.copy(tmp_path / "copied")


@pytest.fixture
def continued(finished, tmp_path):
    """The author's own folder, with its dates, Snakemake's records and the figures kept."""
    return Folder(shutil.copytree(finished.path, tmp_path / "continued"))


@pytest.fixture
def empty(tmp_path):
    return Folder(tmp_path)
