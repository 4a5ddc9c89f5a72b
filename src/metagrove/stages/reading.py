"""Finding the plan among what Snakemake was given, and having our own reader judge it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.audit import opening
from metagrove.audit.registration import Registration
from metagrove.errors import InputError, Problem, did_you_mean
from metagrove.plan.analyses import Work
from metagrove.plan.document import read_document
from metagrove.plan.review import Plan

OPTIONS = ("batches", "lock", "plans", "audit")  # of a run, and no part of its plan
_MAX_BATCHES = 1000


@dataclass(frozen=True)
class Opened:
    plan: Plan
    frozen: Registration | None
    sheets: Path  # the folder from which the plan's paths lead
    file: Path | None = None  # where the plan has lines

    def works(self) -> dict[str, Work]:
        return opening.works(self.plan, self.frozen)

    def located(self, error: InputError) -> InputError:
        """With the plan's line before each problem that names a setting."""
        if self.file is None:
            return error
        document = read_document(self.file, Plan, str(self.file))

        def placed(problem: Problem) -> Problem:
            line = document.line_of(problem.setting)
            return Problem(str(problem), file=f"{self.file}, line {line}")

        return InputError(placed(one) if one.setting else one for one in error.problems)


def read_plan(source: Sequence[Path] | Mapping[str, Any], root: Path) -> Opened:
    """From a module's config, or from files of which each is merged over those before it."""
    if isinstance(source, Mapping):
        return Opened(*opening.open_plan(source, root, "the module's config"), root)
    files = [shortest(file) for file in source]
    if len(files) > 1:
        return Opened(
            *opening.open_plan(_merged(files), root, " with ".join(map(str, files))), root
        )
    try:
        return Opened(*opening.open_plan(files[0], root), root, files[0])
    except InputError as error:
        from metagrove.stages.checking import sheet_problems

        raise InputError(error.problems + sheet_problems(files[0], root)) from None


def refuse_sheets_among_outputs(works: Mapping[str, Work], root: Path) -> None:
    """However the sheet or the folder is reached: by an absolute path, a link or `..`."""
    folders = [layout.REPORTS, layout.PROCESSED, layout.WORK]
    for name in works:
        report = f"{layout.REPORTS}/{name}"
        folders += [f"{layout.PROCESSED}/{name}", report, f"{report}/tables", f"{report}/figures"]
    written = {_identity(root / folder): folder for folder in folders if (root / folder).is_dir()}
    problems = []
    for file in dict.fromkeys(file for work in works.values() for file in work.files()):
        path = root / file
        with suppress(OSError, RuntimeError):  # a missing sheet has its own message
            # A link that lies there would be moved aside, wherever it leads.
            for place in (*path.resolve().parents, path.parent.resolve()):
                if folder := written.get(_identity(place)):
                    message = f"It lies in {folder}, which each run writes to."
                    problems.append(Problem(message, f"Keep the sheet in {layout.RAW}.", file))
                    break
    if problems:
        raise InputError(problems)


def refuse_unknown_options(options: Mapping[str, Any]) -> None:
    """Of --config. Other names may be meant for a user's own rules."""
    for name in options:
        hint = did_you_mean(name, OPTIONS[:2]) if name not in OPTIONS else ""
        if name in Plan.model_fields or hint:
            hint = hint or f"Analyses are set in {layout.PLAN}."
            raise InputError(f"--config takes batches and lock, not {name}. {hint}")


def batch_count(options: Mapping[str, Any]) -> int:
    batches = str(options.get("batches", 1))
    if not (batches.isdecimal() and 1 <= int(batches) <= _MAX_BATCHES):
        raise InputError(f"batches is {batches}. Use a whole number from 1 to {_MAX_BATCHES}.")
    return int(batches)


def wants_lock(options: Mapping[str, Any]) -> bool:
    lock = str(options.get("lock", True)).lower()
    if lock not in ("true", "yes", "false", "no"):
        raise InputError(f"lock is {lock}. Use yes or no.")
    return lock in ("true", "yes")


def _merged(files: Sequence[Path]) -> dict[str, Any]:
    from snakemake.utils import update_config

    merged: dict[str, Any] = {}
    for file in files:
        document = read_document(file, Plan, str(file))
        if not isinstance(document.values, dict):
            document.report(1, "holds no settings.", "Write them as `name: value`.")
        if document.problems:
            raise document.refusal()
        update_config(merged, document.values)
    return merged


def shortest(file: Path) -> Path:
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
