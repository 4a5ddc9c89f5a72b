# The plan, and the functions that tie a rule to its job in src/metagrove/stages/jobs.py.
#
# A job's name is a pattern of the rule's wildcards. Inputs are `ancient`, because the digests of
# the data, the plan and the code decide what runs, and dates do not: see `when_outdated`.

import shlex
import sys
from contextlib import contextmanager

from metagrove import layout
from metagrove.errors import InputError
from metagrove.layout import PROCESSED, REPORTS, WORK
from metagrove.stages.project import CLEARED, COMPILED, PENDING, Project

# Snakemake hands the interpreter's path to the shell unquoted, and "My Documents" has a space.
sys.executable = shlex.quote(sys.executable)

# Recorded for --report, and never deployed: jobs must run the metagrove that made their keys.
ENVIRONMENT = None if workflow.deployment_settings.deployment_method else "../../environment.yml"


wildcard_constraints:
    review=r"(?!simulations/)[^_./][^./]*",
    tree=r"[^./]+",
    simulation=r"[^./]+",
    package="models|trees",
    batch=r"\d+",
    batches=r"\d+",


@contextmanager
def refusing_bad_input():
    try:
        yield
    except InputError as error:
        print(f"\n{error}", file=sys.stderr)
        sys.exit(2)


with refusing_bad_input():
    project = Project(workflow.overwrite_configfiles, workflow.config_settings.config)
    if workflow.is_main_process:
        project.mark()


onstart:
    with refusing_bad_input():
        project.start(workflow.cores if workflow.local_exec else None)


def targets():
    reviews, simulations = list(project.plan.reviews), list(project.plan.simulations)
    return [
        *outputs_of(rules.export, review=reviews),
        *outputs_of(rules.report_review, review=reviews),
        *outputs_of(rules.report_simulation, simulation=simulations),
    ]


def outputs_of(source, **wildcards):
    return expand([str(pattern) for pattern in source.output], **wildcards)


def when_outdated(job):
    """The input that makes a job run."""
    return lambda wildcards: heeded_if(CLEARED, lambda: job.format(**wildcards) in project.outdated)


def heeded_if(marker, condition):
    return marker if workflow.is_main_process and condition() else ancient(marker)


def compiled(package):
    return ancient(COMPILED.format(package=package))


def batches_of(source):
    """All the batches that a rule writes. With one batch, a single job does everything."""
    batches = range(project.batches) if project.batches > 1 else []
    return ancient(outputs_of(source, batch=batches, batches=project.batches, allow_missing=True))


def for_each_tree(source):
    return lambda wildcards: ancient(
        outputs_of(
            source,
            review=wildcards.review,
            tree=list(project.plan.reviews[wildcards.review].trees),
        )
    )


def slice_for(job):
    return lambda wildcards: project.params(job.format(**wildcards))


def threads_for(job):
    return lambda wildcards: project.threads(job.format(**wildcards))


def memory_for(job):
    return lambda wildcards, threads, attempt: project.mem_mb(
        job.format(**wildcards), threads, attempt
    )


def minutes_for(job):
    return lambda wildcards, threads, attempt: project.runtime(
        job.format(**wildcards), threads, attempt
    )
