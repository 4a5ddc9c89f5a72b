"""The digest of the code that a stage runs, which Snakemake itself does not watch."""

import hashlib
import re
from functools import cache
from pathlib import Path

from metagrove.stages.launch import HOME, PACKAGE

# Imports run one way, so a package depends only on those before it.
LAYERS = ("plan", "sheets", "effects", "models", "trees", "simulation", "report", "audit")
_IMPORT = re.compile(r"^\s*(?:from|import) metagrove\b[. ](.*)", re.MULTILINE)


@cache
def source_digest(stage: str) -> str:
    digest = hashlib.sha256()
    for file in source_files(stage):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def source_files(stage: str) -> list[Path]:
    """The stage's script, and all of metagrove that it can import."""
    script = HOME / "workflow" / "scripts" / f"{stage}.py"
    shared = [file for file in PACKAGE.glob("*.py") if file.name != "cli.py"]
    files = {PACKAGE / "stages" / "__init__.py", *shared}
    waiting = [script]
    while waiting:
        new = _imported_by(waiting.pop()) - files
        files |= new
        waiting += [file for file in new if file.suffix == ".py"]
    return [script, *sorted(files)]


@cache
def _imported_by(file: Path) -> set[Path]:
    below: tuple[str, ...] = LAYERS
    if file.is_relative_to(PACKAGE) and (own := file.relative_to(PACKAGE).parts[0]) in LAYERS:
        below = LAYERS[: LAYERS.index(own)]
    files: set[Path] = set()
    for line in _IMPORT.findall(file.read_text(encoding="utf-8")):
        words = re.findall(r"\w+", line)
        if words[0] == "stages":
            files.add(PACKAGE / "stages" / f"{words[1]}.py")
        for package in words if words[0] == "import" else words[:1]:
            if package in below:
                files |= _files_of(package)
    return files


@cache
def _files_of(package: str) -> set[Path]:
    everything = (PACKAGE / package).rglob("[!.]*")
    return {file for file in everything if file.is_file() and "__pycache__" not in file.parts}
