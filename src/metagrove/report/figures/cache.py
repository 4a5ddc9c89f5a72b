"""Figures kept from the last run, under a digest of everything that they are drawn from."""

import hashlib
import json
import pickle
import zipfile
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from metagrove.report.figures.canvas import Page
from metagrove.report.figures.saving import Saved, save_all


def saved_pages(pages: Sequence[Page], processes: int, folder: Path | None) -> list[Saved]:
    """The digest leaves out the code and the libraries, which the folder's name must cover."""
    if folder is None:
        return save_all(pages, processes)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{_digest(page)}.zip" for page in pages]
    known = {path: saved for path in paths if (saved := _read(path))}
    lacking = {path: page for path, page in zip(paths, pages, strict=True) if path not in known}
    for path, saved in zip(lacking, save_all(list(lacking.values()), processes), strict=True):
        known[path] = saved
        if not saved.undrawable:  # its font may be installed by the next run
            _write(saved, path)
    for path in set(folder.glob("*.zip")) - set(paths):
        path.unlink()
    return [known[path] for path in paths]


def _digest(page: Page) -> str:
    file = BytesIO()
    pickler = pickle.Pickler(file)
    pickler.fast = True  # equal values give equal bytes, whether or not they are one object
    pickler.dump(page)
    return hashlib.sha256(file.getvalue()).hexdigest()


def _write(saved: Saved, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in saved.files().items():
            archive.writestr(name, content)
        archive.writestr("about", json.dumps([saved.width, saved.height, saved.cut_short]))


def _read(path: Path) -> Saved | None:
    """None also for a file that a killed run left unfinished."""
    try:
        with zipfile.ZipFile(path) as archive:
            svg, pdf, png, about = map(archive.read, ("svg", "pdf", "png", "about"))
    except (FileNotFoundError, zipfile.BadZipFile, KeyError):
        return None
    return Saved(svg.decode(), pdf, png, *json.loads(about))
