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
from collections.abc import Callable, Iterator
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


def compare(name: str, stored: bytes, fresh: bytes) -> list[str]:
    """The first few real differences between two versions of the file `name`."""
    if stored == fresh:
        return []
    comparison = _BY_SUFFIX.get(PurePosixPath(name).suffix)
    if comparison is None:
        return ["its content differs"]
    try:
        found = list(islice(comparison(stored, fresh), _SHOWN + 1))
    except Exception as error:  # a stored file can be damaged in any way
        return [f"it cannot be read ({error})"]
    return found if len(found) <= _SHOWN else [*found[:_SHOWN], "and there is more"]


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


def _markup(stored: bytes, fresh: bytes) -> Iterator[str]:
    theirs, ours = without_noise(*(file.decode().replace("\r\n", "\n") for file in (stored, fresh)))
    if theirs != ours:
        yield _first_difference(theirs, ours)


def _first_difference(stored: str, fresh: str) -> str:
    at = next(n for n, (a, b) in enumerate(zip_longest(stored, fresh)) if a != b)
    theirs, ours = (" ".join(text[max(0, at - 30) : at + 20].split()) for text in (stored, fresh))
    return f"it has «{theirs}», recomputed «{ours}»"


def _word(stored: bytes, fresh: bytes) -> Iterator[str]:
    theirs, ours = (zipfile.ZipFile(io.BytesIO(content)) for content in (stored, fresh))
    if sorted(theirs.namelist()) != sorted(ours.namelist()):
        yield "it has other parts than the recomputed one, as it would if it was saved again"
        return
    for part in ours.infolist():
        if too_large(theirs.getinfo(part.filename).file_size, part.file_size):
            yield f"{part.filename} is far larger than the recomputed one"
        else:
            found = compare(part.filename, theirs.read(part.filename), ours.read(part))
            yield from (f"{part.filename}: {difference}" for difference in found)


def _word_xml(stored: bytes, fresh: bytes) -> Iterator[str]:
    texts = [canonicalize(content.decode()) for content in (stored, fresh)]
    if texts[0] != texts[1]:
        yield _first_difference(*texts)


_BY_SUFFIX: dict[str, Callable[[bytes, bytes], Iterator[str]]] = {
    ".json": _json,
    ".csv": _csv,
    ".html": _markup,
    ".svg": _markup,
    ".docx": _word,
    ".xml": _word_xml,
    ".rels": _word_xml,
    ".png": compare_png,
    ".pdf": compare_pdf,
}
