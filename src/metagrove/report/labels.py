"""What a reader calls the moderators, their levels and the studies."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from metagrove.report import words
from metagrove.results.review import Findings


class Labels:
    """Results keep the plan's names, so that a new label changes no analysis."""

    def __init__(self, found: Findings) -> None:
        self._found, self._moderators = found, found.settings.moderators

    def moderator(self, name: str) -> str:
        known = self._moderators.get(name)
        return known.label if known and known.label else name

    def moderators(self, listed: str) -> str:
        """Names that are joined by commas."""
        whole = rf"(?:^|(?<=, ))(?:{_any_of(self._moderators)})(?=$|, )"
        return re.sub(whole, lambda found: self.moderator(found[0]), listed)

    def level(self, name: str, level: str) -> str:
        known = self._moderators.get(name)
        return known.labels.get(level, level) if known else level

    def rule(self, text: str) -> str:
        """A tree's condition or a regression's term, in which levels follow their moderator."""
        if not any(each.label or each.labels for each in self._moderators.values()):
            return text
        # After "or" may also come a level that is spelt like a moderator.
        after_or = rf"(?<=or )(?=(?:{_any_of(self._moderators)}) (?:is |[<>≤≥]))"
        start = rf"(?:^|(?<=and )|{after_or}|(?<=not )|(?<=where )|(?<=; )|(?<=[(:]))"
        first, *rest = re.split(rf"{start}({_any_of(self._moderators)})(?!\w)", text)
        named = zip(rest[::2], rest[1::2], strict=True)
        return first + "".join(
            self.moderator(name) + self.levels(name, tail) for name, tail in named
        )

    def message(self, text: str | None) -> str:
        """A model's or a tree's remark, which has each moderator, term or rule in quotes."""
        return re.sub("“(.+?)”", lambda quoted: f"“{self.rule(quoted[1])}”", text or "")

    def levels(self, name: str, text: str) -> str:
        """Text that lists levels of one moderator."""
        if name not in self._moderators or not (labels := self._moderators[name].labels):
            return text
        whole = rf"(?:^|(?<=is )|(?<=, )|(?<=or )|(?<=[\[\"“]))(?:{_any_of(labels)})"
        return re.sub(rf"{whole}(?=$|,| or | and |[\])\"”;])", lambda found: labels[found[0]], text)

    def study(self, study: str) -> str:
        return words.study_name(self._studies.get(study) or study)

    @cached_property
    def _studies(self) -> dict[str, str]:
        """Labels name the studies only if each has just one. A shared label gets the id too."""
        effects = self._found.effects
        pairs = set(zip(effects["study"].tolist(), effects["label"].tolist(), strict=True))
        if len(labels := dict(pairs)) < len(pairs):
            return {}
        uses = Counter(labels.values())
        return {study: f"{one} [{study}]" if uses[one] > 1 else one for study, one in pairs}


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
