"""Writing a review's or a simulation's folder."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from metagrove.report.content import Document
from metagrove.report.figures import render
from metagrove.report.figures.svg import svg
from metagrove.report.page import write_page
from metagrove.report.sections.review import review_document
from metagrove.report.sections.simulation import simulation_document
from metagrove.report.tables import write_csv
from metagrove.report.word import write_word
from metagrove.report.words import Result


def write_review(
    results: Result, effects: pd.DataFrame, excluded: pd.DataFrame, folder: Path, threads: int = 1
) -> None:
    """Write index.html, report.docx, tables/ and figures/."""
    document = review_document(results, effects, excluded)
    write_word(document, _write(document, folder, threads), folder / "report.docx")


def write_simulation(results: Result, folder: Path) -> None:
    """Write index.html, tables/ and figures/."""
    _write(simulation_document(results), folder, threads=1)


def _write(document: Document, folder: Path, threads: int) -> dict[str, bytes]:
    """Returns the PNG files, for Word."""
    tables, figures = folder / "tables", folder / "figures"
    tables.mkdir(parents=True, exist_ok=True)
    figures.mkdir(exist_ok=True)
    for table in document.tables():
        # As objects, so that whole numbers stay whole beside an empty cell.
        write_csv(pd.DataFrame(list(table.records), dtype=object), tables / f"{table.name}.csv")

    svgs: dict[str, str] = {}
    packing: dict[str, Future[bytes]] = {}
    # matplotlib draws on one thread only, but a second can compress the last PNG meanwhile.
    with ThreadPoolExecutor(1) as packer:
        for picture in document.pictures():
            for name, drawing in picture.files().items():
                packing[name] = packer.submit(render.png, render.pixels(drawing))
                if threads == 1:
                    packing[name].result()
                svgs[name] = svg(drawing)
                (figures / f"{name}.svg").write_bytes(svgs[name].encode())
                (figures / f"{name}.pdf").write_bytes(render.pdf(drawing))
    pngs = {name: packed.result() for name, packed in packing.items()}
    for name, content in pngs.items():
        (figures / f"{name}.png").write_bytes(content)
    write_page(document, svgs, folder)
    return pngs
