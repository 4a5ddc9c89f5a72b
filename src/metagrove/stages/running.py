"""One run of Snakemake: its plan, its lock, the check before its first job, and each job's log."""

import errno
import fcntl
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.audit.registration import load_registration
from metagrove.errors import InputError
from metagrove.plan.review import Plan
from metagrove.records import read_json, write_json
from metagrove.stages import checking, invocation, jobs, publishing, reading, steps, upkeep, workers
from metagrove.stages.graph import INDEX
from metagrove.stages.progress import progress
from metagrove.stages.project import Project
from metagrove.stages.resources import WORKLOAD

_DRAWING = {"report", "manifest"}


class Run:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        """`workflow` and `config` are the Snakefile's."""
        self.workflow = workflow
        prefix, options = invocation.module_prefix(workflow), invocation.Options(workflow, config)
        root = Path(prefix)
        if options.audit:  # of another folder's sheets
            order = read_json(options.audit)
            plan, sheets = Plan.checked(order["plan"]), Path(order["folder"])
            opened = reading.Opened(
                plan, load_registration(root), sheets, printed=order["versions"]
            )
        else:
            opened = reading.read_plan(invocation.plan_source(workflow, config, root), root)
        self.project = Project(opened, prefix, lambda: workflow.rules)
        self.project.batches = options.batches
        self.project.cores = workflow.resource_settings.cores or 1
        reading.refuse_sheets_among_outputs(self.project.works, root)
        self._refused = False  # whether a job met bad input
        self._locking = options.lock
        self._state = root / layout.STATE
        self._started, self._starting, self._held = False, threading.Lock(), ExitStack()
        progress.findings = partial(self._findings, root.absolute())

    def folders(self, name: str, stage: str) -> list[str]:
        """As a rule's input."""
        if self.workflow.is_main_process and self.workflow.dag is not None:
            self.workflow.dag.forcefiles.update(self._unsound)
            self._unsound.clear()
        return self.project.folders(name, stage)

    @cached_property
    def _unsound(self) -> set[str]:
        self.project.afresh = self.workflow.dag_settings.forceall
        return {self.project.prefix + output for output in upkeep.survey(self.project)}

    def sheets(self, name: str) -> list[str]:
        """As a rule's input, to which Snakemake adds a module's prefix."""
        folder = self.project.opened.sheets
        return [
            file if folder == self.project.root else str(folder / file)
            for file in self.project.files[name]
            if self.project.made_by_rule(file) or upkeep.can_be_input(folder / file)
        ]

    def start(self) -> None:
        """Refuse all bad input before any job starts, and say how long a long run will take."""
        with self._starting:
            if not self._started:
                with ExitStack() as held:
                    self._lock(held)
                    self._check()
                    self._forget_figures()
                    self._held, self._started = held.pop_all(), True

    def end(self) -> None:
        self._held.close()
        if self._refused:
            sys.exit(2)

    def _lock(self, held: ExitStack) -> None:
        """The system releases this lock when a run is killed, unlike Snakemake's own."""
        self._state.mkdir(parents=True, exist_ok=True)
        if not self._locking:
            return
        file = held.enter_context((self._state / "lock").open("w"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.EACCES):
                raise workers.JobError(
                    "Another run is going on in this folder. Wait for it, or stop it."
                ) from None
            raise InputError(
                f"This file system gives no lock ({error.strerror}), so two runs could work here "
                "at once. Make sure that no other is going on, and add: --config lock=no"
            ) from None

    def _check(self) -> None:
        project, ahead = self.project, self._state / "ahead"
        due = {str(file) for job in self.workflow.dag.needrun_jobs() for file in job.output}

        def is_due(name: str, stage: str) -> bool:
            return any(project.prefix + folder in due for folder in project.folders(name, stage))

        def place(name: str, stage: str) -> Path:
            (folder,) = project.folders(name, stage) or [f"{name}/{stage}"]
            is_there = (project.root / folder).is_dir() and not is_due(name, stage)
            return (project.root if is_there else ahead) / folder

        shutil.rmtree(ahead, ignore_errors=True)
        stages = {
            name: [stage for stage in project.graph.kept(name) if is_due(name, stage)]
            for name in (*project.works, *project.simulations)
        }
        reviews = []
        for name, work in project.works.items():
            if stages[name] and not any(map(project.made_by_rule, project.files[name])):
                # What the check has to compute is kept for the job that is due to do so.
                folders = place(name, "validate"), place(name, "effects")
                fits = stages[name] != ["report"]
                reviews.append(checking.Preparing(work, project.data(name), *folders, fits))
        designs = project.opened.plan.simulations
        simulations = {
            own: designs[own]
            for name, own in project.simulations.items()
            if "simulate" in stages[name]
        }
        due_stages = {stage for name in stages for stage in stages[name]}
        if fitting := due_stages - _DRAWING:
            workers.get_ready(workers.load_fitting)
        if "report" in due_stages:  # a new title alone needs no figure drawn
            workers.get_ready(workers.load_drawing if fitting else workers.load_writing)
        if not reviews and not simulations:
            return
        progress.show("Checking the plan and the sheets")
        check = partial(checking.check, reviews, simulations, project.opened.sheets, ahead)
        log = project.root / layout.LOGS / "check.log"
        log.parent.mkdir(exist_ok=True)
        try:
            with self._logged(log, "check") as hear:
                checked = workers.call(check, hear, draws=not fitting)
        except InputError as error:
            raise project.opened.located(error) from None
        except workers.JobError as error:
            raise workers.JobError(f"The check failed. {error}\nIts log is {log}") from None
        write_json(project.root / WORKLOAD, checked.workload)
        cores = self.workflow.cores if self.workflow.local_exec else None
        if duration := checked.only(stages).duration(cores):
            progress.say(duration)

    def _forget_figures(self) -> None:
        """Those that other code drew, and all of a report that is forced."""
        dag, project = self.workflow.dag, self.project
        forced = {
            file for job in dag.needrun_jobs() if dag.reason(job).forced for file in job.output
        }
        kept = [
            project.figures(name)
            for name in project.works
            if forced.isdisjoint(project.prefix + one for one in project.folders(name, "report"))
        ]
        for folder in {*self._state.glob("figures/*/*")} - {*kept}:
            shutil.rmtree(folder)

    def job(
        self, output: Sequence[str], log: Sequence[str], step: Callable[..., None], *arguments: Any
    ) -> None:
        """Have a worker call `step(*arguments, output=...)` to make the rule's one work folder.

        The rule's inputs among the arguments become paths.
        """
        folder = Path(output[0])
        name = folder.parent.relative_to(self.project.root / layout.WORK).as_posix()
        stage, key, *_ = folder.name.split("-")
        with self._logged(Path(log[0]), f"{name}/{stage}") as hear:
            if self.workflow.is_main_process:
                self.start()  # a user's own onstart replaces ours
            # A cluster job reads the plan again when it leaves the queue.
            if key != self.project.key(name, stage):
                raise InputError(
                    "The plan, the data or the code changed during the run. Run it again."
                )
            work = partial(step, *map(_as_paths, arguments))
            ahead = self._state / "ahead" / layout.WORK / name / folder.name
            if self._started and ahead.is_dir():
                work = partial(jobs.adopt, ahead)
            build = partial(jobs.build, work, folder, self.project.code, self.project.data(name))
            workers.call(build, hear, draws=stage in _DRAWING)
            if name == INDEX:
                upkeep.clear_leftovers(self.project)

    @contextmanager
    def _logged(self, path: Path, job: str) -> Iterator[Callable[[str], None]]:
        with path.open("w", encoding="utf-8", buffering=1) as log:

            def hear(line: str) -> None:
                with suppress(OSError):  # the job itself will tell of a full disk
                    print(line, file=log)
                tell = progress.say if line.startswith(workers.WARNING) else progress.show
                tell(f"{job}: {line.removeprefix('metagrove: ')}")

            try:
                yield hear
            except (InputError, workers.JobError, OSError) as error:
                self._refused |= isinstance(error, InputError)
                print(f"\n\n{error}", file=log)
                raise

    def _findings(self, root: Path) -> list[str]:
        """For after the run, when Snakemake has left its --directory."""
        project, lines = self.project, []
        for name in (*project.works, *project.simulations):
            folder = root / project.folders(name, "report")[0]
            if publishing.is_published(folder, root):
                page = reading.shortest(root / layout.REPORTS / name / "index.html")
                lines += [f"{name}: {(folder / steps.FINDING).read_text('utf-8')}", f"  {page}"]
        return lines


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    """In the Snakefile, where an exception would come with a traceback."""
    try:
        yield
    except (InputError, workers.JobError, OSError) as error:
        progress.say(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)


def _as_paths(argument: Any) -> Any:
    if isinstance(argument, list):
        return [Path(file) for file in argument]
    return Path(argument) if isinstance(argument, str) else argument
