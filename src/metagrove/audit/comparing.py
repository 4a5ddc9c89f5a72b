"""Whether a stored file says what the recomputed one says.

Each comparison returns what really differs, and so nothing for rounding or rendering noise. The
tolerances are fixed here: no stored file has a say in them.
"""

import csv
import io
import json
import math
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, zip_longest
from pathlib import PurePosixPath
from typing import Any
from xml.etree.ElementTree import canonicalize

from metagrove.audit.deviations import shown
from metagrove.audit.pictures import compare_pdf, compare_png, without_noise

# Iterative fits agree to about 1e-8 across machines, and no report prints six digits.
_RELATIVE = 1e-6
_ABSOLUTE = 1e-10  # for sums that cancel; never for p-values
_P_VALUE = re.compile(r"(?:.*_)?p(?:_.*)?")
_SHOWN = 3
# In a page; and in Word its size, which follows from how its labels were measured.
_FIGURE = re.compile(r'<svg .*?</svg>| c[xy]="\d+"', re.DOTALL)


def compare(name: str, stored: bytes, fresh: bytes, unseen: Collection[str] = ()) -> list[str]:
    """The first few real differences between two versions of the file `name`.

    Pictures with a suffix in `unseen` are passed over, also within a page or a Word file.
    """
    suffix = PurePosixPath(name).suffix
    if stored == fresh or suffix in unseen:
        return []
    try:
        found = list(islice(_differences(suffix, stored, fresh, unseen), _SHOWN + 1))
    except Exception as error:  # a stored file can be damaged in any way
        return [f"it cannot be read ({error})"]
    return found if len(found) <= _SHOWN else [*found[:_SHOWN], "and there is more"]


def _differences(
    suffix: str, stored: bytes, fresh: bytes, unseen: Collection[str]
) -> Iterable[str]:
    match suffix:
        case ".json":
            return _json(stored, fresh)
        case ".csv":
            return _csv(stored, fresh)
        case ".png":
            return compare_png(stored, fresh)
        case ".pdf":
            return compare_pdf(stored, fresh)
        case ".docx":
            return _word(stored, fresh, unseen)
        case ".html" | ".svg":
            texts = [file.decode().replace("\r\n", "\n") for file in (stored, fresh)]
            return _text(*without_noise(*_without_figures(texts, unseen)))
        case ".xml" | ".rels":
            texts = [canonicalize(file.decode()) for file in (stored, fresh)]
            return _text(*_without_figures(texts, unseen))
    return ["its content differs"]


def too_large(stored: int, fresh: int) -> bool:
    """Whether a stored size rules out a match, so that the file need not be read."""
    return stored > 10 * fresh + 1_000_000


def _close(stored: float, fresh: float, name: str) -> bool:
    floor = 0.0 if _P_VALUE.fullmatch(name) else _ABSOLUTE
    return math.isclose(stored, fresh, rel_tol=_RELATIVE, abs_tol=floor)


def _json(stored: bytes, fresh: bytes) -> Iterator[str]:
    found = _values(json.loads(stored, object_pairs_hook=_no_repeats), json.loads(fresh), ())
    # An earlier release's file lacks many keys, which must not hide a number that differs.
    return iter(sorted(found, key=lambda difference: difference.endswith(" is missing")))


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return entries


def _values(stored: Any, fresh: Any, place: tuple[str, ...]) -> Iterator[str]:
    where = ".".join(place) or "the content"
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in fresh | stored:
            if key in stored and key in fresh:
                yield from _values(stored[key], fresh[key], (*place, key))
            else:
                yield f"{'.'.join((*place, key))} is {'missing' if key in fresh else 'extra'}"
    elif isinstance(stored, list) and isinstance(fresh, list):
        if len(stored) != len(fresh):
            yield f"{where} has {len(stored)} entries, recomputed {len(fresh)}"
        else:
            for position, pair in enumerate(zip(stored, fresh, strict=True)):
                yield from _values(*pair, (*place, str(position)))
    elif type(fresh) is float and type(stored) in (int, float):
        if not _close(stored, fresh, place[-1]):
            yield f"{where} is {stored:.8g}, recomputed {fresh:.8g}"
    elif stored != fresh:
        yield f"{where} is {shown(stored)}, recomputed {shown(fresh)}"


def _csv(stored: bytes, fresh: bytes) -> Iterator[str]:
    ours, theirs = _rows(fresh), _rows(stored)
    if [*map(len, ours)] != [*map(len, theirs)]:
        yield f"it has {_extent(theirs)}, recomputed {_extent(ours)}"
        return
    for line, rows in enumerate(zip(theirs, ours, strict=True), start=1):
        for column, cell, right in zip(ours[0], *rows, strict=True):
            if cell != right and not _close_cells(cell, right, column):
                yield f"row {line}, column '{column}' is {shown(cell)}, recomputed {shown(right)}"


def _rows(content: bytes) -> list[list[str]]:
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def _extent(rows: list[list[str]]) -> str:
    return f"{len(rows)} rows of {sum(map(len, rows))} cells"


def _close_cells(stored: str, fresh: str, column: str) -> bool:
    try:
        # Counts and identifiers have no rounding.
        return not fresh.isdecimal() and _close(float(stored), float(fresh), column)
    except ValueError:
        return False


def _without_figures(texts: list[str], unseen: Collection[str]) -> list[str]:
    return [_FIGURE.sub("", text) for text in texts] if ".svg" in unseen else texts


def _text(stored: str, fresh: str) -> Iterator[str]:
    if stored != fresh:
        at = next(n for n, (a, b) in enumerate(zip_longest(stored, fresh)) if a != b)
        theirs, ours = (" ".join(one[max(0, at - 30) : at + 20].split()) for one in (stored, fresh))
        yield f"it has «{theirs}», recomputed «{ours}»"


def _word(stored: bytes, fresh: bytes, unseen: Collection[str]) -> Iterator[str]:
    theirs, ours = (zipfile.ZipFile(io.BytesIO(content)) for content in (stored, fresh))
    if sorted(theirs.namelist()) != sorted(ours.namelist()):
        yield "it has other parts than the recomputed one, as it would if it was saved again"
        return
    for part in ours.infolist():
        if too_large(theirs.getinfo(part.filename).file_size, part.file_size):
            yield f"{part.filename} is far larger than the recomputed one"
        else:
            found = compare(part.filename, theirs.read(part.filename), ours.read(part), unseen)
            yield from (f"{part.filename}: {difference}" for difference in found)
