"""Figures kept from the last run, under a digest of everything that they are drawn from."""

import hashlib
import json
import pickle
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from metagrove.report.figures.canvas import Page


@dataclass(frozen=True)
class Saved:
    svg: str
    pdf: bytes
    png: bytes
    width: float  # in points
    height: float
    cut_short: bool  # something lies beyond an axis, which the caption must explain
    undrawable: str = ""  # the characters that no installed font has

    def files(self) -> dict[str, bytes]:
        return {"svg": self.svg.encode(), "pdf": self.pdf, "png": self.png}


def saved_pages(pages: Sequence[Page], processes: int, folder: Path | None) -> list[Saved]:
    """The digest leaves out the code and the libraries, which the folder's name must cover."""
    digests = [*map(_digest, pages)]
    paths = {digest: folder / f"{digest}.zip" for digest in digests} if folder else {}
    known = {digest: saved for digest, path in paths.items() if (saved := _read(path))}
    lacking = {key: page for key, page in zip(digests, pages, strict=True) if key not in known}
    if lacking:
        from metagrove.report.figures.saving import save_all  # a tenth of a second

        known |= zip(lacking, save_all(list(lacking.values()), processes), strict=True)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        for digest in lacking:
            if not known[digest].undrawable:  # a font may be installed by the next run
                _write(known[digest], paths[digest])
        for path in set(folder.glob("*.zip")) - set(paths.values()):
            path.unlink()
    return [known[digest] for digest in digests]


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
