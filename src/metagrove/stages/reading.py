"""Having our own reader judge a plan, and where its sheets lie."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.audit import opening
from metagrove.audit.registration import Registration
from metagrove.errors import InputError, Problem
from metagrove.plan.analyses import Work
from metagrove.plan.document import read_document
from metagrove.plan.review import Plan


@dataclass(frozen=True)
class Opened:
    plan: Plan
    frozen: Registration | None
    sheets: Path  # the folder from which the plan's paths lead
    file: Path | None = None  # where the plan has lines
    printed: dict[str, str] | None = None  # the versions that an audit's pages name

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
