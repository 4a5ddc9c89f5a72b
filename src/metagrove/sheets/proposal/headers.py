"""What a header's words may mean: a statistic, a group, a time, or no result at all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

Words = frozenset[str]

_PHRASES = {
    r"(standard|std|st|stand) (deviations?|dev)|stdev|stddev|stdv|sdev": "sd",
    r"(standard|std|st) (errors?|err)( of (the )?mean)?|stderr|sterr|sem": "se",
    r"(sample|group) sizes?|samplesize|total n|n total|totaln|ntotal": "n",
    r"(n|no|num|number)( of)? (patients|participants|subjects|animals|analy[sz]ed)": "n",
    r"(n|no|num|number)( of)? (events?|cases|deaths|responders)": "events",
    r"(person|patient) (years?|months|days|time)|pyears|pyr?s?": "py",
    r"non ?events?|no events?": "nonevents",
    r"(usual|standard) care|treatment as usual|wait(ing)? ?list": "control",
    r"follow up": "followup",
    r"eff ?size": "effect size",
    r"confidence interval": "ci",
    r"(hedges?|cohens?|fishers?|pearsons?) s": r"\1",
}
_STATISTICS = {
    "sd": r"sd|sds|std|s",
    "se": r"se|ses",
    "var": r"var|variance|v",
    "spread": r"errors?|err|dispersion|spread|variation|variability",
    "median": r"median|med|mdn",
    "m": r"m|means?|x|xbar|avg|ave|average|mu",
    "nonevents": r"nonevents|neg|failures?",
    "events": r"events?|ev|evt|e|r|x|cases?|deaths?|died|dead|responders?|"
    r"success(es)?|positives?|pos",
    "py": r"py",
    "n": r"n|ns|nn|no|num|number|size|totals?|tot|ss|reps?|replicates?|replications?|"
    r"participants|patients|randomi[sz]ed|samples?|samp|all",
}
_TREATED = (
    r"t|e|i|tx|tr|trt|trea?t\w*|ex|exp|expt|exptl|experiment\w*|expos\w*|interv\w*|int|ig|eg|tg|"
    r"active|drug|test|cases?|patients?|elev\w*|warm\w*|high"
)
_CONTROL = (
    r"c|ck|cg|ct|ctl|ctr|ctrl|ctrls|cnt|cntl|cntrl|co|con|cont|contr|control\w*|comp|compar\w*|"
    r"placebo|pla|plac|pbo|pl|sham|vehicle|veh|ref|reference|tau|cau|uc|wl|wlc|hc|healthy|"
    r"amb|ambient|untreated|unexposed|conventional|low|no|non\w*|not(?!es?$)\w*|without"
)
_BEFORE = r"pre|pretest|baseline|base|bl|before"
_AFTER = r"post|posttest|after|final|end|endpoint"
_CHANGE = r"change|delta|diff?|difference|gain"
_GLUED_TO_ANYTHING = {"sd", "mean", "events", "event", "deaths", "dead", "cases", "total"}
_FILLERS = {"group", "grp", "gr", "arm", "of", "the", "in", "for", "value", "score", "raw"}
# Such a mean describes the sample, and is no result.
_DESCRIBES = {"age", "ages", "bmi", "year", "years", "female", "male", "timepoint", "duration"}
_ID_WORDS = {"id", "esid", "study", "studyid", "paper", "article", "author", "authors", "citation"}
_ID_WORDS |= {"reference", "references", "ref", "sample", "trial", "doi", "studlab", "cite"}
_ID_WORDS |= {"idstudy", "publication", "source", "pub", "pmid", "papno", "firstauthor"}
_BESIDE_AN_ID = {"name", "number", "num", "no", "nr", "code", "key", "label", "identifier", "info"}
_BESIDE_AN_ID |= {"first", "lead", "short", "long", "full", "all", "s", "and", "et", "al", "title"}
_RESULT_WORDS = re.compile(
    r"[ndgrtfpzv]|m|sd|se|var|variance|es|df|ci|chi|v[dg]|(y|v|n|se|z)i|pval|pvalue|weight|te|"
    r"lower|upper|events?|tstats?|nobs"
)
_NOTES = re.compile(
    r"\b(title|notes?|comments?|footnotes?|remarks?|url|link|file ?name|abstract|"
    r"coder|compiler|extractor|reviewer|user)\b"
)


def header_words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", name[:200])
    text = " ".join(re.findall(r"[^\W\d_]+|[0-9]+", spaced.lower()))
    for phrase, word in _PHRASES.items():
        text = re.sub(rf"\b(?:{phrase})\b", word, text)
    return text.split()


@dataclass(frozen=True)
class Sense:
    """One way to read a header: as this statistic of whatever its other words name."""

    column: str
    statistic: str  # empty where no word names one
    words: Words


def plain_words(header: str) -> Words:
    return frozenset(header_words(header)) - _FILLERS


def describes_the_sample(header: str) -> bool:
    words = plain_words(header)
    return bool(_DESCRIBES & words) and "py" not in words


def senses(column: str, header: str) -> Iterator[Sense]:
    words = [word for word in header_words(header) if word not in _FILLERS]
    if describes_the_sample(header):
        return
    for at, word in enumerate(words):
        others = words[:at] + words[at + 1 :]
        pairs = _glued(word, is_alone=not timeless(frozenset(others)))
        for own, *group in [(word,), *pairs]:
            for statistic, pattern in _STATISTICS.items():
                if re.fullmatch(pattern, own):
                    yield Sense(column, statistic, frozenset([*others, *group]))
    yield Sense(column, "", frozenset(words))


def _glued(word: str, is_alone: bool) -> list[tuple[str, ...]]:
    """The ways to cut a word such as nc, Xe or ctrlmean into a statistic and a group."""
    own = frozenset([word])
    is_short = len(word) == 2 and not is_alone and (word[0] not in "nmxs" or word == "se")
    if side(own) or moment(own) or is_short or len(word) > 20:
        return []
    cuts = [(word[:cut], word[cut:]) for cut in range(1, len(word))]
    pairs = [pair for two in cuts for pair in (two, two[::-1])]
    return [
        (statistic, rest)
        for statistic, rest in pairs
        if side(frozenset([rest]))
        or statistic in _GLUED_TO_ANYTHING
        or (statistic in ("all", "tot") and word.startswith(statistic))
    ]


def names_a_statistic(header: str) -> bool:
    named = (_STATISTICS[name] for name in ("sd", "se", "var", "spread", "median", "n", "py"))
    return _has(frozenset(word for word in header_words(header) if word != "s"), "|".join(named))


def _has(words: Words, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


@lru_cache(maxsize=10_000)
def side(words: Words) -> int:
    """1 for the treated group's words, -1 for a control's, and 0 where they do not tell."""
    return _has(words, _TREATED) - _has(words, _CONTROL)


@lru_cache(maxsize=10_000)
def sideless(words: Words) -> Words:
    return frozenset(word for word in words if not side(frozenset([word])))


def is_control(level: str) -> bool:
    text = " ".join(header_words(level))
    if re.match(r"(treatment|intervention|experimental) ", text):  # whatever name follows
        return "control" in text.split()
    vague = {"c", "co", "ct", "low", "ref", "no", "non", "not", "without"}
    is_plain = re.fullmatch(r"no (treatment|intervention)|none", text)
    return bool(is_plain) or _has(frozenset(text.split()) - vague, _CONTROL)


@lru_cache(maxsize=10_000)
def moment(words: Words) -> str:
    times = {"before": _BEFORE, "change": _CHANGE, "after": _AFTER}
    return next((name for name, pattern in times.items() if _has(words, pattern)), "")


@lru_cache(maxsize=10_000)
def timeless(words: Words) -> Words:
    return frozenset(word for word in words if not moment(frozenset([word])))


def is_id(name: str) -> bool:
    words = set(header_words(name))
    words -= {"year", "date"} if words & {"author", "authors"} else set()
    return "id" in words or (bool(words & _ID_WORDS) and words <= _ID_WORDS | _BESIDE_AN_ID)


def is_note(name: str) -> bool:
    return bool(_NOTES.search(" ".join(header_words(name))))


def looks_like_result(name: str) -> bool:
    words = header_words(re.sub(r"[(\[].*", "", name))
    if words[-1:] in (["g"], ["m"], ["d"]) and len(words) > 1 and not side(frozenset(words)):
        return False  # a unit
    return any(map(_RESULT_WORDS.fullmatch, words))
