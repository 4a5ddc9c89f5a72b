"""The page that links all reviews and simulations."""

from collections.abc import Sequence
from pathlib import Path

from metagrove.report import findings, words
from metagrove.report.content import Document, Paragraph, Section
from metagrove.report.page import write_page
from metagrove.results.review import ReviewResults
from metagrove.results.simulation import SimulationResults


def write_index(
    reviews: Sequence[ReviewResults], simulations: Sequence[SimulationResults], folder: Path
) -> None:
    of_reviews = [
        Paragraph(findings.headline(review), review.title, link=f"{review.name}/index.html")
        for review in reviews
    ]
    of_simulations = [
        Paragraph(
            findings.power_range(one),
            one.title or one.name,
            link=f"simulations/{one.name}/index.html",
        )
        for one in simulations
    ]
    amounts = {"review": len(reviews), "simulation": len(simulations)}
    document = Document(
        "Reports",
        words.listing(words.count(amount, noun) for noun, amount in amounts.items() if amount),
        [
            Section("reviews", "Reviews", of_reviews),
            Section("simulations", "Simulations", of_simulations),
        ],
    )
    folder.mkdir(parents=True, exist_ok=True)
    write_page(document, {}, folder)
