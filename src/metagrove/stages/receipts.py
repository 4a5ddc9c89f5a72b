"""Each job's key and the digests of what it wrote, kept with the outputs.

Receipts alone decide what is current, so neither dates nor `.snakemake/` have to survive a copy.
"""

import sys
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath

from metagrove import layout
from metagrove.errors import InputError
from metagrove.records import FORMAT, Record, file_digest, read_record, unfinished, write_json

_RECEIPTS = Path(layout.WORK, "_receipts")


def write_receipt(job: str, key: str, outputs: dict[str, str | None]) -> None:
    write_json(_RECEIPTS / f"{job}.json", {"format": FORMAT, "key": key, "outputs": outputs})


def receipt(job: str) -> Record:
    return _read(_RECEIPTS / f"{job}.json")


def is_current(job: str, key: str) -> bool:
    found = receipt(job)
    return found.get("key") == key and all(
        file_digest(Path(file)) == digest for file, digest in found["outputs"].items()
    )


def clear_outdated(current: Collection[str]) -> None:
    """Remove what all other jobs wrote, and nothing that a person put there."""
    kept = {file for job in current for file in receipt(job)["outputs"]}
    outdated = set(_RECEIPTS.rglob("*.json")) - {_RECEIPTS / f"{job}.json" for job in current}
    # The manifest still names the reports where data/processed was deleted.
    written: dict[str, str] = _read(Path(layout.MANIFEST))["outputs"]
    for path in outdated:
        written |= _read(path)["outputs"]
    for file, digest in written.items():
        if file not in kept and _is_generated(file):
            if layout.is_public(file):
                _set_aside_if_edited(Path(file), digest)
            _remove(Path(file))
    for path in outdated:
        _remove(path)
    # Unzipping in another time zone can date files ahead, and Snakemake refuses such inputs.
    for path in map(Path, kept):
        if path.stat().st_mtime > time.time():
            path.touch()


def _read(path: Path) -> Record:
    try:
        return read_record(path, outputs=dict)
    except InputError:
        return {"outputs": {}}


def _is_generated(file: str) -> bool:
    inside = file.startswith((f"{layout.REPORTS}/", f"{layout.PROCESSED}/"))
    return inside and ".." not in PurePosixPath(file).parts


def _set_aside_if_edited(path: Path, digest: str) -> None:
    found = file_digest(path)
    if found not in (None, digest):
        aside = path.with_stem(f"{path.stem}.edited-{found[:6]}")
        path.replace(aside)
        print(f"{path} was edited after it was made. Your copy is now {aside}", file=sys.stderr)


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    unfinished(path).unlink(missing_ok=True)
    with suppress(OSError):  # stops at the first folder that still holds something
        for folder in path.parents[:-2]:
            folder.rmdir()
