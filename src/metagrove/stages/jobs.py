"""What a worker does for a job, around its step: work folders appear whole or not at all."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from metagrove.errors import InputError
from metagrove.records import write_json
from metagrove.stages import publishing

SHEETS_READ = "sheets.json"

Data = dict[str, str | None]  # the digest of each sheet


def code_digest() -> str:
    package, digest = str(Path(__file__).parents[1]), hashlib.sha256()
    for folder, folders, files in os.walk(package):
        folders[:] = sorted({*folders} - {"__pycache__", "bundled"})
        for name in sorted(name for name in files if not name.startswith(".")):
            content = Path(folder, name).read_bytes()
            digest.update(f"{folder[len(package) :]}/{name} {len(content)}\n".encode() + content)
    return digest.hexdigest()


def build(step: Callable[..., None], folder: Path, code: str, data: Data) -> None:
    """Have `step` write its `output`, and then give that the folder's name."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        step(output=draft)
        if code_digest() != code:
            raise InputError("metagrove's own code changed during the run. Run it again.")
        write_json(draft / SHEETS_READ, data)
        publishing.seal(draft)
        draft.rename(folder)


def adopt(prepared: Path, output: Path) -> None:
    """In place of a step that the check has done already."""
    shutil.copytree(prepared, output, dirs_exist_ok=True)
    shutil.rmtree(prepared)
