"""What a header's words say: of a statistic, a group, a time, or no result at all."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from metagrove.sheets.proposal import vocabulary
from metagrove.sheets.proposal.spelling import among, header_words, is_word
from metagrove.sheets.proposal.vocabulary import CONTROL, MEASURES, MOMENTS, STATISTICS

Words = frozenset[str]

# The points against a statistic under another's name, where that is common: n_resistant counts
# events, and "cover (%)" is a mean. Otherwise they are 3.
_UNDER_THE_NAME: dict[str, dict[str, float]] = {
    "events": {"n": 0},
    "mean": {
        "percent": 0,
        "events": 1,
        "nonevents": 1,
        "aside": 1,
        "min": 1,
        "max": 1,
        "median": 2,
    },
    "effect": {"mean": 0.5, "percent": 0.5},
}
# How often results of this time are the effect.
AT_MOMENT = {"before": 0.1, "later": 0.7, "change": 1.05}


def naming(words: Sequence[str]) -> dict[str, float]:
    """The points for each statistic: 3 for a word that names it, and half that for one that may."""
    sure = [name for name, (pattern, _) in STATISTICS.items() if among(words, pattern)]
    points: dict[str, float] = {}
    for name, (_, pattern) in STATISTICS.items():
        own = 3 if name in sure else 1.5 if among(words, pattern) else 0
        if sure and sure[0] in points:
            own -= 4
        elif sure and not own:
            own -= max(_UNDER_THE_NAME.get(name, {}).get(other, 3) for other in sure)
        points[name] = own
    points["n"] -= 3 * bool(among(words, vocabulary.NITROGEN))
    for name, pattern in [("events", vocabulary.STAGE), ("mean", vocabulary.CONTRASTS)]:
        points[name] -= 3 * bool(points[name] <= 0 and among(words, pattern))
    others = [word for word in words if not is_word(word, vocabulary.BESIDE_AN_ID)]
    return points | {"id": bool(others) and others == among(others, vocabulary.ID)}


def other_words(words: Sequence[str], statistic: str) -> Words:
    sure, possible = (among(words, pattern) for pattern in STATISTICS[statistic])
    others = list(words)
    for word in sure or possible[:1]:
        others.remove(word)
    return frozenset(others) - {*among(others, vocabulary.SAID_AGAIN.get(statistic, ""))}


def named_measure(words: Iterable[str]) -> str:
    return next((name for name, pattern in MEASURES.items() if among(words, pattern)), "GEN")


@lru_cache(maxsize=20_000)
def side(words: Words) -> int:
    """1 for the treated group's words, -1 for a control's, and 0 where they do not tell."""
    is_control = among(words, f"{CONTROL}|{vocabulary.MAYBE_CONTROL}")
    return -1 if is_control else int(bool(among(words, vocabulary.TREATED)))


@lru_cache(maxsize=20_000)
def moment(words: Words) -> str:
    return next((name for name, pattern in MOMENTS.items() if among(words, pattern)), "")


def timeless(words: Words) -> Words:
    return words - {*among(words, "|".join(MOMENTS.values()))}


def relevance(words: Words) -> float:
    """How often results under these words are a review's effect."""
    time = moment(words)
    if among(words, vocabulary.DESCRIPTIVE):
        return AT_MOMENT.get(time, 1) * 0.15
    may_describe = among(words, vocabulary.MAYBE_DESCRIPTIVE) and not time
    return AT_MOMENT.get(time, 1) * (0.5 if may_describe else 1)


def unmatched(words: Words, others: Words) -> Words:
    """Those of `words` that `others` has neither in short nor as a synonym."""
    spare = others - words
    return frozenset(one for one in words - others if not any(_agree(one, two) for two in spare))


@lru_cache(maxsize=100_000)
def _agree(word: str, other: str) -> bool:
    first, second = frozenset([word]), frozenset([other])
    if side(first) and side(second):
        return side(first) == side(second)
    is_short = word.isalpha() and (word.startswith(other) or other.startswith(word))
    return is_short or moment(first) == moment(second) != ""


def kinship(words: Words, others: Words, is_wider: bool = False) -> float:
    """The points for two headers being of one thing. `others` may be wider, as an n often is."""
    lacking, extra = unmatched(words, others), unmatched(others, words)
    points = min(len(words - lacking), 2) + 1.5 * (not lacking and not extra)
    points -= (0.1 if is_wider else 0.4) * min(len(lacking), 3) + 0.6 * min(len(extra), 3)
    are_numbered = among(lacking, r"\d") and among(extra, r"\d")
    points -= 3 * bool(side(lacking) * side(extra) < 0 or are_numbered)
    describes = f"{vocabulary.DESCRIPTIVE}|{vocabulary.MAYBE_DESCRIPTIVE}"
    points -= 2 * bool(among(extra, describes) and not among(words, describes))
    return points - 2 * bool(moment(lacking) and moment(extra))


def is_control(level: str) -> bool:
    words = header_words(level)
    if len(words) > 1 and words[0] in ("treatment", "intervention", "experimental"):
        return "control" in words  # whatever name follows
    is_plain = is_word(" ".join(words), r"no (treatment|intervention)|none|c|ref(erence)?")
    return is_plain or bool(among(words, CONTROL))


def is_id(name: str) -> bool:
    words = set(header_words(name))
    words -= {"year", "date"} if words & {"author", "authors"} else set()
    return "id" in words or bool(naming([*words])["id"])
