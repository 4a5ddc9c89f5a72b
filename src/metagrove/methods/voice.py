"""The tense of a sentence, and how sentences about several things become one text."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from metagrove.measures import MEASURES, Measure
from metagrove.methods.settings import ALL
from metagrove.plan.review import Outcome
from metagrove.report.words import count, listing
from metagrove.text import quoted

if TYPE_CHECKING:
    from metagrove.results.baseline import Pooled
    from metagrove.results.review import Findings


@dataclass(frozen=True)
class Told:
    """One outcome to be described: before the data, or with what was `found`."""

    plan: Outcome
    found: "Findings | None" = None
    alone: bool = True  # beside other outcomes, its counts stand in the tables only
    by: tuple[str, ...] = ()

    def __call__(self, planned: str, done: str) -> str:
        return planned if self.found is None else done

    @property
    def was(self) -> str:
        return self("will be", "was")

    @property
    def were(self) -> str:
        return self("will be", "were")

    @property
    def is_(self) -> str:
        """For a condition."""
        return self("is", "was")

    @property
    def unit(self) -> str:
        """What is taken as independent."""
        return "cluster" if self.plan.cluster else "study"

    @property
    def units(self) -> str:
        return "clusters" if self.plan.cluster else "studies"

    @property
    def pooled(self) -> "Pooled | None":
        return self.found.pooled if self.found else None

    @property
    def may_repeat(self) -> bool:
        """Whether the plan leaves room for several effects of one study."""
        study, combining = self.plan.study, self.plan.aggregate
        return study is not None and not (combining and {*combining.within} <= {*study.column})

    @property
    def measure(self) -> Measure:
        return MEASURES[self.plan.measure]

    def tally(self, amount: int, one: str, many: str = "") -> str:
        """A count in brackets, to follow what it counts."""
        return f" ({count(amount, one, many)})" if self.found and self.alone else ""

    def moderators(self, names: Iterable[str]) -> str:
        """Under their labels."""
        declared = self.plan.moderators
        return listing((quoted(declared[n].label or n) for n in names), ALL)


# Sentences, of which the empty ones are left out. Each starts with a common word, never a name.
Topic = Callable[[Told], Iterable[str | None]]
Sets = dict[tuple[str, ...], int]

_SHORT_LIST = 3


def merged(
    texts: Mapping[str, Iterable[str | None]], kind: str, sets: Sets | None = None
) -> list[str]:
    """Each sentence once, and with the names of the things that it holds for, if not for all."""
    sets = {} if sets is None else sets
    order: list[str] = []
    holders: dict[str, list[str]] = {}
    for name, text in texts.items():
        own = [sentence for sentence in dict.fromkeys(text) if sentence]
        following = len(order)
        for sentence in reversed(own):
            if sentence in holders:
                following = min(following, order.index(sentence))
            else:
                order.insert(following, sentence)
            holders.setdefault(sentence, []).append(name)
    said: list[str] = []
    for names, run in groupby(order, holders.__getitem__):
        others = [name for name in texts if name not in names]
        excepted = tuple(others) in sets or (
            len(names) > len(others) + 1 and tuple(names) not in sets
        )
        which = _named(others if excepted else names, kind, sets) if others else ""
        lead = f"{'Except for' if excepted else 'For'} {which}, "
        again = f"For this {kind}, " if len(names) == 1 else f"For these {kind}s, "
        again = f"For the same {kind}s, " if excepted and len(names) > 1 else again
        sentences = list(run)
        if others and len(sentences) == len(order) > 2:
            said += [
                f"This paragraph holds {'except for' if excepted else 'only for'} {which}.",
                *sentences,
            ]
            continue
        for position, sentence in enumerate(sentences):
            qualified = f"{again if position else lead}{sentence[0].lower()}{sentence[1:]}"
            said.append(qualified if others else sentence)
    return said


def _named(names: list[str], kind: str, sets: Sets) -> str:
    """A long list is given once, with a number to go by afterwards."""
    if len(names) <= _SHORT_LIST:
        return listing(names, ALL)
    if tuple(names) in sets:
        return f"the {kind}s of set {sets[tuple(names)]}"
    sets[tuple(names)] = len(sets) + 1
    return f"{len(names)} {kind}s (set {len(sets)}: {listing(names, ALL)})"
