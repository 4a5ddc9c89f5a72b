# The plan, and the functions that the rules share.
#
# Each job makes one work folder. Its name holds a key, the digest of all that the job depends on
# (see src/metagrove/stages/project.py), so a change asks for folders that do not exist yet.

import shlex
import sys

from metagrove import layout
from metagrove.layout import LOGS, PROCESSED, REPORTS, WORK
from metagrove.stages import steps, workers
from metagrove.stages.graph import INDEX, Input, Settings, name_of
from metagrove.stages.resources import Needs
from metagrove.stages.running import Run, refusing_bad_input

# Snakemake hands the interpreter's path to the shell unquoted, and "My Documents" has a space.
sys.executable = shlex.quote(workers.PYTHON)

with refusing_bad_input():
    this = Run(workflow, config)
project = this.project
needs = Needs(project.root)

# Recorded for --report, and never deployed: jobs must run the metagrove that made their keys.
ENVIRONMENT = None if workflow.deployment_settings.deployment_method else "../../environment.yml"
SIMULATION = "simulations/{simulation}"
EXPORTED = ["effects.csv", "excluded.csv"]
PAGE = ["index.html", "results.json"]


wildcard_constraints:
    review="|".join(project.works) or "(?!)",
    simulation="|".join(project.simulations.values()) or "(?!)",


onstart:
    with refusing_bad_input():
        this.start()


onsuccess:
    this.end()


onerror:
    this.end()


def review_of(wildcards):
    return project.works[wildcards.review]


def batch_of(wildcards):
    return int(wildcards.batch), int(wildcards.batches)


def sheets(wildcards):
    return this.sheets(wildcards.review)


def current(stage):
    """The stage's work folder under the present data, plan and code."""
    return Input(this.folders, stage, single=True)


def all_current(stage, names=None):
    """Its folders for each of these names; by default, all that it has for the job's own."""
    return Input(this.folders, stage, names)


def depends_on(settings):
    """Makes a rule a stage. `settings(name)` is its slice of the plan, and goes into its key."""
    return Settings(project, settings)


def batches_of(stage):
    """With one batch there are none, and a single job does everything."""

    def folders(wildcards):
        count = int(wildcards.batches)
        return project.batch_folders(name_of(wildcards), stage, count) if count > 1 else []

    return folders


def published():
    reviews, simulations = list(project.works), list(project.simulations.values())
    return [
        *expand(f"{PROCESSED}/{{name}}/{{file}}", name=reviews, file=EXPORTED),
        *expand(f"{REPORTS}/{{name}}/{{file}}", name=reviews, file=[*PAGE, "report.docx"]),
        *expand(f"{REPORTS}/simulations/{{name}}/{{file}}", name=simulations, file=PAGE),
    ]


def publishing(wildcards, input):
    command = [workers.PYTHON, "-P", "-m", "metagrove.stages.publishing", str(project.root)]
    return shlex.join(command)
