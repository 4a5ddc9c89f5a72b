"""A review's methods as paragraphs: the same topics for the protocol and for the report."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from metagrove.methods import bias, effects, pooling, preparation, trees, variants
from metagrove.methods.settings import ALL, names
from metagrove.methods.voice import Sets, Told, Topic, merged
from metagrove.plan.analyses import outcomes
from metagrove.plan.review import Review
from metagrove.plan.simulation import Simulation
from metagrove.report.words import count, listing, studies
from metagrove.text import quoted

if TYPE_CHECKING:
    from metagrove.results.review import ReviewResults

Paragraphs = list[tuple[str, str]]  # each with its heading, or with "" under the one before

_PARAGRAPHS: list[tuple[str, list[Topic]]] = [
    ("Data", [preparation.rows, preparation.independence, preparation.moderators]),
    ("Effect sizes", [effects.measure, effects.routes, effects.signs, effects.combining]),
    ("Synthesis", [pooling.model, pooling.inference, pooling.heterogeneity]),
    ("Moderators", [pooling.regressions]),
    ("Trees", [trees.rule_trees]),
    ("", [trees.cart_trees]),
    ("", [trees.stability]),
    ("Sensitivity", [variants.sensitivity, bias.influence]),
    ("Small-study effects", [bias.small_studies]),
]


def planned(name: str, review: Review) -> Paragraphs:
    """In the future tense. What the data will decide is stated as a rule."""
    own = outcomes(review, name)
    told = {
        quoted(one.title or key): Told(one, None, len(own) == 1, tuple(review.by))
        for key, one in own.items()
    }
    opening = ""
    if review.by:
        values = "combination" if len(review.by) > 1 else "value"
        opening = f"Each {values} of {names(review.by)} will be analysed as an outcome of its own."
    elif len(told) > 1:
        opening = f"The outcomes {listing(told, ALL)} will be analysed separately."
    return list(_paragraphs(told, opening + _unadjusted("will be") * bool(opening)))


def performed(results: "ReviewResults") -> Paragraphs:
    """In the past tense, with the way that each rule went."""
    each, by = results.each_outcome(), tuple(results.plan.get("by", ()))
    # Titles need not differ, but names do.
    titled = len({one.title for one in each}) == len(each)
    told = {
        quoted(one.title if titled else one.name): Told(one.settings, one, len(each) == 1, by)
        for one in each
    }
    effects_from = f"{count(results.k, 'effect')} from " * (results.k != results.studies)
    opening = f"The analysis included {effects_from}{studies(results.studies)}."
    if len(told) > 1:
        opening += f" The outcomes {listing(told, ALL)} were analysed separately."
    elif by:
        opening += f" The outcome was {listing(told)}."
    empty = getattr(results, "without_effects", ())
    closing = f" No row gave an effect for {names(empty)}." * bool(empty)
    return list(_paragraphs(told, opening + _unadjusted("was") * (len(told) > 1) + closing))


def simulation(design: Simulation) -> str:
    target = {"pooled": "the pooled effect", "tree": "finding a supported tree"}.get(design.target)
    return (
        f"The power for {target or f'the coefficient {quoted(design.coefficient)}'} will be "
        f"estimated for {listing(design.k, ALL)} studies, from {design.simulations:,} simulated "
        f"reviews in each of {count(len(design.cells()), 'condition')}."
    )


def _unadjusted(was: str) -> str:
    return f" No adjustment {was} made for the number of outcomes."


def _paragraphs(told: dict[str, Told], opening: str) -> Iterator[tuple[str, str]]:
    sets: Sets = {}
    for heading, topics in _PARAGRAPHS:
        own = {
            name: [text for topic in topics for text in topic(one)] for name, one in told.items()
        }
        said = merged(own, "outcome", sets)
        if text := " ".join([opening, *said]).strip():
            yield heading, text
        opening = ""
