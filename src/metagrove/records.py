"""Stored files: the same bytes for the same content, versioned, and never half-written."""

import hashlib
import json
import math
from pathlib import Path
from typing import Any

from metagrove.errors import InputError, Problem

FORMAT = 1

Record = dict[str, Any]


class NewerFormatError(InputError):
    """The file may be sound, but this version of metagrove cannot tell."""


def to_json(content: Any) -> bytes:
    """Keys stay in their order, since the order of moderators breaks ties."""
    return (json.dumps(plain(content), indent=1, ensure_ascii=False) + "\n").encode()


def digest_of(content: Any) -> str:
    """The SHA-256 of the file that `write_json` makes of this content."""
    return hashlib.sha256(to_json(content)).hexdigest()


def file_digest(path: Path) -> str | None:
    """The file's SHA-256, or None where there is no file to read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def unfinished(path: Path) -> Path:
    return path.with_name(f".{path.name}.part")


def write_whole(path: Path, content: bytes) -> None:
    """Whatever interrupts this, `path` holds either what it held or all of `content`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = unfinished(path)
    part.unlink(missing_ok=True)  # never write through a link
    part.write_bytes(content)
    part.replace(path)


def write_json(path: Path | str, content: Any) -> None:
    write_whole(Path(path), to_json(content))


def read_json(path: Path | str) -> Any:
    return json.loads(Path(path).read_bytes())


def read_record(path: Path, **fields: type) -> Record:
    """A versioned file that anyone may have handled, with these fields of these types."""
    try:
        record = read_json(path) if path.is_file() else None
    except (OSError, ValueError, RecursionError) as error:
        raise damaged(path, str(error)) from None
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise damaged(path, "it names no format")
    if record["format"] > FORMAT:
        message = f"It has format {record['format']}, and this metagrove reads up to {FORMAT}."
        raise NewerFormatError(Problem(message, "Install a newer metagrove.", str(path)))
    for field, kind in fields.items():
        if not isinstance(record.get(field), kind):
            raise damaged(path, f"it has no {field}")
    return record


def damaged(path: Path, cause: str) -> InputError:
    return InputError(Problem(f"The file is damaged ({cause}).", "Restore a copy.", str(path)))


def plain(content: Any) -> Any:
    """Built-in types only: a DataFrame as a list of rows, and None for what is not finite."""
    # By their methods, so that the command line need not import numpy or pandas.
    if hasattr(content, "model_dump"):
        return content.model_dump(mode="json")
    if hasattr(content, "tolist"):
        content = content.tolist()
    elif hasattr(content, "to_dict"):
        content = content.to_dict("records")
    if isinstance(content, dict):
        return {key: plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [plain(item) for item in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content
