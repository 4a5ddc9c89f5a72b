"""Copying finished outputs to where people read them, without ever losing a file of theirs.

A job builds its part of `reports` and `data/processed` in a work folder. Only when that is whole
does this module, run as a command, bring it into place. It imports no library, to start at once.
"""

import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

from metagrove import layout
from metagrove.errors import InputError
from metagrove.records import (
    FORMAT,
    digest_of,
    file_digest,
    read_record,
    unfinished,
    write_json,
)

_CONTENTS = "contents.json"
RECEIPTS_OF_0_1 = f"{layout.WORK}/_receipts"

Digests = dict[str, set[str]]  # of each path, all that metagrove is known to have written there


def seal(folder: Path) -> None:
    """List what a work folder holds, as the manifest does."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    outputs = {path.relative_to(folder).as_posix(): file_digest(path) for path in files}
    write_json(folder / _CONTENTS, {"format": FORMAT, "outputs": outputs})


def is_intact(folder: Path) -> bool:
    return _lies_in(folder, _listed(folder / _CONTENTS))


def public_contents(folder: Path) -> dict[str, str]:
    return _generated_in(folder / _CONTENTS)


def is_published(folder: Path, root: Path) -> bool:
    return _lies_in(root, public_contents(folder))


def publish(root: Path, folder: Path) -> None:
    """Replace what earlier versions of the work folder put under `root`."""
    stage = folder.name.partition("-")[0]
    versions = list(folder.parent.glob(f"{stage}-*"))
    known, new = generated(root, versions), public_contents(folder)
    if layout.MANIFEST in new and versions == [folder]:
        # A manifest cannot list itself. With no earlier work folder, its form has to vouch for it.
        with suppress(InputError):
            known[layout.MANIFEST].add(digest_of(read_record(root / layout.MANIFEST, plan=dict)))
    changed = [file for file in new if file_digest(root / file) != new[file]]
    try:
        # All that can run out of space comes before the first file is replaced.
        for file in changed:
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            unfinished(root / file).unlink(missing_ok=True)  # never write through a link
            shutil.copyfile(folder / file, unfinished(root / file))
        for file in changed:
            _set_aside_unless(root / file, known[file])
            unfinished(root / file).replace(root / file)
    finally:
        for file in changed:
            with suppress(OSError):
                unfinished(root / file).unlink()
    own = tuple({f"{PurePosixPath(file).parent}/" for file in new} - {f"{layout.REPORTS}/"})
    retire(root, {file: known[file] for file in known if file.startswith(own)}, kept=new)
    for version in versions:
        if version != folder:
            shutil.rmtree(version)


def generated(root: Path, folders: Iterable[Path]) -> Digests:
    """By the last manifest, these work folders, and the records that release 0.1.0 kept."""
    known: Digests = defaultdict(set)
    records = [folder / _CONTENTS for folder in folders]
    for record in [root / layout.MANIFEST, *records, *(root / RECEIPTS_OF_0_1).rglob("*.json")]:
        for file, digest in _generated_in(record).items():
            known[file].add(digest)
    return known


def retire(root: Path, known: Digests, kept: Collection[str]) -> None:
    """Remove the generated files that are not kept, and the folders that this leaves empty."""
    # On macOS, a review that was renamed from Trial to trial still has the same files.
    spelt = {file.lower(): file for file in kept}
    for file, digests in known.items():
        path, twin = root / file, spelt.get(file.lower())
        if file in kept or (twin and path.exists() and path.samefile(root / twin)):
            continue
        if layout.is_public(file):
            _set_aside_unless(path, digests)
        path.unlink(missing_ok=True)
        remove_empty_parents(root, file)


def remove_empty_parents(root: Path, file: str) -> None:
    with suppress(OSError):  # stops at the first folder that still holds something
        for folder in PurePosixPath(file).parents[:-2]:
            (root / folder).rmdir()


def _listed(record: Path) -> dict[str, str]:
    try:
        outputs = read_record(record, outputs=dict)["outputs"]
    except InputError:
        return {}
    return {file: digest for file, digest in outputs.items() if isinstance(digest, str)}


def _generated_in(record: Path) -> dict[str, str]:
    """Anyone may have written the record, so only paths in the generated folders count."""
    return {
        file: digest
        for file, digest in _listed(record).items()
        if file.startswith((f"{layout.REPORTS}/", f"{layout.PROCESSED}/"))
        and ".." not in PurePosixPath(file).parts
    }


def _lies_in(folder: Path, files: dict[str, str]) -> bool:
    return bool(files) and all(file_digest(folder / file) == files[file] for file in files)


def _set_aside_unless(path: Path, ours: Collection[str]) -> None:
    found = file_digest(path)
    if found in ours or not os.path.lexists(path):
        return
    stem = f"{path.stem}.edited-{(found or 'unread')[:6]}"
    names = (path.with_stem(stem + f"-{number}" * (number > 1)) for number in count(1))
    aside = next(name for name in names if not os.path.lexists(name))
    path.rename(aside)
    print(f"{path} is not as metagrove wrote it, so it is kept as {aside}", flush=True)


if __name__ == "__main__":
    try:
        publish(*map(Path, sys.argv[1:]))
    except OSError as error:
        sys.exit(str(error))
