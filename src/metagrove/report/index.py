"""The page that links all reviews and simulations."""

from collections.abc import Sequence
from pathlib import Path

from metagrove.report import verdicts, words
from metagrove.report.content import Block, Document, Paragraph, Section
from metagrove.report.page import write_page
from metagrove.report.sections.summary import detectable, pooled_effect, power_range
from metagrove.report.words import Result


def write_index(reviews: Sequence[Result], simulations: Sequence[Result], folder: Path) -> None:
    of_reviews: list[Block] = [
        Paragraph(
            words.sentences(
                f"{words.evidence(review)}.",
                pooled_effect(review),
                verdicts.overall(review["trees"]),
                detectable(review["trees"]).text,
            ),
            lead=review["title"],
            link=f"{review['name']}/index.html",
        )
        for review in reviews
    ]
    of_simulations: list[Block] = [
        Paragraph(
            power_range(simulation),
            lead=simulation["title"] or simulation["name"],
            link=f"simulations/{simulation['name']}/index.html",
        )
        for simulation in simulations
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
