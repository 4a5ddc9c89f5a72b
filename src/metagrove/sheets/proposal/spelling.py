"""From headers to words, however they are abbreviated, glued together or punctuated."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from metagrove.sheets.proposal import vocabulary
from metagrove.sheets.proposal.vocabulary import AFFIXES, CONTROL, FILLERS, KNOWN

_PHRASES = [(re.compile(rf"\b(?:{one})\b"), word) for one, word in vocabulary.PHRASES.items()]
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@lru_cache(maxsize=20_000)
def header_words(name: str) -> tuple[str, ...]:
    text = name[:200]
    for characters, words in vocabulary.CHARACTERS.items():
        text = re.sub(characters, f" {words} ", text)
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    text = " ".join(re.findall(r"[^\W\d_]+|[0-9]+", _CAMEL.sub(" ", text).lower()))
    for phrase, word in _PHRASES:
        text = phrase.sub(word, text)
    return tuple(text.split())


@lru_cache(maxsize=100_000)
def is_word(word: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, word))


def among(words: Iterable[str], pattern: str) -> list[str]:
    return [word for word in words if is_word(word, pattern)]


def sheet_words(headers: Sequence[str]) -> list[list[str]]:
    """Each header's words, with those such as ctrlmean or Xe cut apart.

    The sheet shows where to cut: `warm` is a word if it has nwarm, mwarm and sdwarm.
    """
    words = {word for header in headers for word in header_words(header)}
    have_sds = {word for own in map(header_words, headers) if "sd" in own for word in own}
    affixes = defaultdict(set, {word: {""} for word in words})
    for word in words:
        for affix, stem in _cuts(word):
            affixes[stem].add(affix)

    def evidence(cut: tuple[str, str]) -> tuple[int, int]:
        affix, stem = cut
        is_known = is_word(stem, KNOWN) and is_word(stem, "[ceitgdrz]|..+")
        if affix == "se" and is_word(stem, "[ct]"):  # sec and set, unless both groups have one
            is_known = len({affix + one for one in "ceitp"} & words) > 1
        elif len(affix) == 1 and is_word(stem, "[gdrz]"):  # vd, but not DV or mg
            return 2 * (affix in "vn" and stem in words), 1
        known = (1 + (len(stem) > 2)) * is_known + (len(stem) > 1 and stem in words)
        return AFFIXES[affix] + known + min(len(affixes[stem] - {affix}), 2), len(affix)

    def parts(word: str) -> list[str]:
        twins = {word[0] + group for group in "etc"} & words
        if is_word(word, "[nmxser][etc]") and len(twins) > 1 and word[0] + "c" in twins:
            return list(word)  # beside Sc, Se is no standard error
        if word in have_sds and word.endswith("sd"):  # PTSD
            return [word]
        best = max(_cuts(word), key=evidence, default=None)
        if best is None or evidence(best)[0] < 2:
            return [word]
        affix, stem = best
        rest = [part for own in header_words(stem) for part in parts(own)]
        return [affix, *rest] if word == affix + stem else [*rest, affix]

    texts = [
        " ".join(part for word in header_words(one) for part in parts(word)) for one in headers
    ]
    texts = _by_twins(texts)
    of_controls = " | ".join(text for text in texts if among(text.split(), f"c|{CONTROL}"))
    for pattern, meaning in vocabulary.OF_ONE_GROUP.items():
        if re.search(pattern, of_controls) and not ("pre" in words and meaning in ("pre", "post")):
            texts = [re.sub(pattern, meaning, text) for text in texts]
    plain = [[one for one in text.split() if not is_word(one, FILLERS)] for text in texts]
    return _joined(_as_names(plain))


def _by_twins(texts: list[str]) -> list[str]:
    """`No` counts non-events beside a `Yes`, and SE2 is a variance unless there is an SE1."""
    known = {*texts}

    def meaning(text: str) -> str:
        for word, twin, count in [("yes", "no", "events"), ("no", "yes", "nonevents")]:
            if re.sub(rf"\b{word}\b", twin, text) in known - {text}:
                return re.sub(rf"\b{word}\b", count, text)
        if re.sub(r"\bno ", "", text) in known - {text}:  # then no is no number
            return re.sub(r"\bno\b", "non", text)
        if re.sub(r"\bpos\b", "pre", text) in known - {text}:
            return re.sub(r"\bpos\b", "post", text)
        if " " in text and re.sub(r"\bb\b", "a", text) in known - {text}:  # then b is no slope
            return re.sub(r"\bb\b", "b_", text)
        is_square = is_word(text, "(se|sigma) 2") and text.replace("2", "1") not in known
        return "var" if is_square else text

    return [meaning(text) for text in texts]


def _as_names(headers: list[list[str]]) -> list[list[str]]:
    """In a sheet with mean_infected and sd_infected, n_infected is a group's size."""
    of_sds = {word for words in headers if "sd" in words for word in words}
    means = [words for words in headers if "sd" not in words]
    of_means = {word for words in means if among(words, "means?|m|avg") for word in words}
    names = among(of_means & of_sds, vocabulary.MAY_BE_NAMES)
    return [[f"{word}_" if word in names else word for word in words] for words in headers]


def _cuts(word: str) -> Iterator[tuple[str, str]]:
    """The ways to cut off an affix, at either end."""
    is_whole = is_word(word, KNOWN) and not word.endswith(("mean", "sd", "total", "events"))
    for affix in () if is_whole or word in AFFIXES else AFFIXES:
        stems = dict.fromkeys([word.removeprefix(affix), word.removesuffix(affix)])
        yield from ((affix, stem) for stem in stems if stem != word)


def _joined(headers: list[list[str]]) -> list[list[str]]:
    """Words that only come together are one name, such as `lean mass` or p2y12."""
    places = defaultdict(list)
    for at, words in enumerate(headers):
        for word in words:
            places[word].append(at)

    def place(word: str) -> object:
        own = places[word]
        is_free = 1 < len(own) == len({*own}) and not (len(word) > 1 and is_word(word, KNOWN))
        return own if is_free else object()

    return [[" ".join(run) for _, run in groupby(words, place)] for words in headers]
