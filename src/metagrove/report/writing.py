"""Writing a document's folder: the page, the tables, the figures and the Word files."""

import logging
from pathlib import Path

import pandas as pd

from metagrove.report.content import Document
from metagrove.report.figures.cache import saved_pages
from metagrove.report.page import template, write_page
from metagrove.report.tables import write_csv
from metagrove.report.word import blank, write_word
from metagrove.report.words import sentences

_CHARACTERS_NAMED = 12
_ARROWS = "Arrowheads point to values beyond an axis."


def warm_up() -> None:
    """Make ahead what a process makes once for all its documents."""
    for name in ("page.html", "blocks.html", "page.css"):
        template(name)
    blank()


def write_document(
    document: Document, folder: Path, threads: int = 1, word: bool = True, cache: Path | None = None
) -> None:
    """`cache` is a folder that keeps this document's figures from one run to the next."""
    for name in ("tables", "figures"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for table in document.tables():
        # As objects, so that whole numbers stay whole beside an empty cell.
        records = pd.DataFrame(list(table.records), dtype=object)
        write_csv(records, folder / "tables" / f"{table.name}.csv")

    pages = {name: page for each in document.pictures() for name, page in each.files().items()}
    figures = dict(zip(pages, saved_pages(list(pages.values()), threads, cache), strict=True))
    for name, saved in figures.items():
        for suffix, content in saved.files().items():
            (folder / "figures" / f"{name}.{suffix}").write_bytes(content)
    for picture in document.pictures():
        if any(figures[name].cut_short for name in picture.files()):
            picture.note = sentences(picture.note.removesuffix(_ARROWS).strip(), _ARROWS)
    if lacking := sorted({character for each in figures.values() for character in each.undrawable}):
        logging.getLogger("metagrove").warning(_no_font(document.title, lacking))

    write_page(document, figures, folder)
    if word:
        write_word(document, figures, folder / "report.docx")
    if word and document.chapters(supplement=True):
        write_word(document, figures, folder / "supplement.docx", supplement=True)


def _no_font(title: str, characters: list[str]) -> str:
    named = ", ".join(f"{each} (U+{ord(each):04X})" for each in characters[:_CHARACTERS_NAMED])
    named += " and more" * (len(characters) > _CHARACTERS_NAMED)
    return (
        f"{title}: no installed font has {named}, "
        "so the PNG, PDF and Word figures show boxes in their place. Install a font such as Noto, "
        "delete fontlist-*.json from matplotlib's cache folder, and run again with "
        "--forcerun report_review."
    )
