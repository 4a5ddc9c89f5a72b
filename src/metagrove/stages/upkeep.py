"""What names cannot tell Snakemake: damaged and unpublished work, false dates, and leftovers."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from metagrove import layout
from metagrove.records import read_json
from metagrove.stages import publishing
from metagrove.stages.graph import INDEX
from metagrove.stages.jobs import SHEETS_READ
from metagrove.stages.project import Project

_KEYED = re.compile(r"\.?[a-z_]+-([0-9a-f]{16})(-[\w-]+)?(\.log)?")  # also an unfinished draft
_DATE_OF_FOLDER = ".snakemake_timestamp"
# Of each stage that is published, one output of the rule that does so.
_PUBLISHED = {
    "effects": f"{layout.PROCESSED}/{{}}/effects.csv",
    "report": f"{layout.REPORTS}/{{}}/results.json",
    "manifest": layout.MANIFEST,
}


def survey(project: Project) -> set[str]:
    """The outputs to make again although they may exist. Also puts the others' dates in order."""
    unsound: set[str] = set()
    newest = 0
    for name in (*project.works, *project.simulations):
        sheets = [project.opened.sheets / file for file in project.files.get(name, ())]
        dates = [sheet.stat().st_mtime_ns for sheet in sheets if can_be_input(sheet)]
        newest = max(newest, _survey(project, name, max(dates, default=0), unsound))
    _survey(project, INDEX, newest, unsound)
    if any(_leftovers(project)) or (project.root / publishing.RECEIPTS_OF_0_1).exists():
        unsound.update(project.folders(INDEX, "manifest"))
    return unsound


def can_be_input(sheet: Path) -> bool:
    """Snakemake reads braces as wildcards, and fails a job whose input is dated ahead.

    Such a sheet counts through its digest alone, and a missing one gets our own message.
    """
    return "{" not in str(sheet) and os.path.isfile(sheet) and not _is_ahead(sheet)  # noqa: PTH113


def clear_leftovers(project: Project) -> None:
    """At the end of a whole run: all that was generated and no longer follows from the plan."""
    root, leftovers = project.root, list(_leftovers(project))
    (index,) = project.folders(INDEX, "manifest")
    kept = {*read_json(root / index / layout.MANIFEST)["outputs"], layout.MANIFEST}
    publishing.retire(root, publishing.generated(root, leftovers), kept)
    for folder in leftovers:
        shutil.rmtree(folder)
        publishing.remove_empty_parents(root, folder.relative_to(root).as_posix())
    shutil.rmtree(root / publishing.RECEIPTS_OF_0_1, ignore_errors=True)
    keys = {folder.name.split("-")[1] for folder in _current(project)}
    for log in (root / layout.LOGS).rglob("*-*.log"):
        if (keyed := _KEYED.fullmatch(log.name)) and keyed[1] not in keys:
            log.unlink()


def _survey(project: Project, name: str, date: int, unsound: set[str]) -> int:
    """Copying a project shuffles its dates, on which Snakemake would compute sound work again."""
    data = project.data(name)
    for stage in project.graph.kept(name):
        for folder in project.folders(name, stage):
            path, public = project.root / folder, _PUBLISHED.get(stage, "").format(name)
            # The key covers the sheets too, but for those that a rule makes.
            sound = publishing.is_intact(path) and read_json(path / SHEETS_READ) == data
            if sound:
                date = _dated_from(date, path / _DATE_OF_FOLDER, path)
            elif path.exists():
                unsound.add(folder)
            if public and sound and publishing.is_published(path, project.root):
                files = [project.root / file for file in publishing.public_contents(path)]
                date = max(_dated_from(date, file) for file in files)
            elif public:
                # Snakemake does not miss a work folder while what was made from another exists.
                unsound.add(public)
    return date


def _dated_from(earliest: int, *candidates: Path) -> int:
    path = next(path for path in candidates if path.exists())
    date = path.stat().st_mtime_ns
    if date >= earliest and not _is_ahead(path):
        return date
    with suppress(OSError):  # a read-only folder can still be looked at
        os.utime(path, ns=(earliest, earliest))
    return earliest


def _is_ahead(path: Path) -> bool:
    return path.stat().st_mtime > time.time() + 1  # as when unzipped in another time zone


def _current(project: Project) -> set[Path]:
    return {
        project.root / folder
        for name in (*project.works, *project.simulations, INDEX)
        for stage in project.graph.kept(name)
        for folder in project.folders(name, stage)
    }


def _leftovers(project: Project) -> Iterator[Path]:
    """An earlier manifest's folder goes only when the new one is published."""
    work, current = project.root / layout.WORK, _current(project)
    owners = {*work.glob("*/"), *work.glob("simulations/*/")} - {work / "simulations"}
    for path in (path for owner in owners for path in owner.glob("*/")):
        earlier_manifest = path.match(f"{INDEX}/manifest-*")
        if _KEYED.fullmatch(path.name) and path not in current and not earlier_manifest:
            yield path
