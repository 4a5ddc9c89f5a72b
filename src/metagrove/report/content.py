"""What a report says, apart from how a page or a Word file shows it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from metagrove.report.figures.canvas import Page

_LONGEST_PREFIX = 50  # characters, of up to four bytes each
_SIGN = re.compile(r" ([=<>≥≤]) (?=[\d−])")


@dataclass
class Table:
    name: str  # of its CSV file
    caption: str
    header: list[str]
    body: list[list[str]]
    numeric: list[bool]
    records: Sequence[dict[str, Any]]  # for the CSV file: every row, at full precision
    note: str = ""
    number: str = ""  # such as "2" or "S2"

    kind = "Table"


@dataclass
class Picture:
    name: str
    caption: str
    note: str
    pages: "list[Page]"
    number: str = ""

    kind = "Figure"

    def files(self) -> "dict[str, Page]":
        """Each page under the name of its files."""
        if len(self.pages) == 1:
            return {self.name: self.pages[0]}
        return {f"{self.name}_{number}": page for number, page in enumerate(self.pages, 1)}


@dataclass
class Paragraph:
    text: str
    lead: str = ""  # in bold, before the text
    style: Literal["plain", "note", "item", "reference"] = "plain"
    link: str = ""  # where the lead points
    see: Sequence[Table | Picture | None] = ()  # named in brackets before the last full stop

    kind = "Paragraph"

    @property
    def cited(self) -> list[Table | Picture]:
        return [block for block in self.see if block and block.number]

    @property
    def opening(self) -> str:
        """The text up to the names of what it cites. They join a statistic in its brackets."""
        text = self.text.removesuffix(".")
        return f"{text[:-1]}; " if re.search(r"(\bp [=<>]|% CI) [^()]*\)$", text) else f"{text} ("

    @property
    def whole_text(self) -> str:
        names = "; ".join(f"{block.kind}\u00a0{block.number}" for block in self.cited)
        return unbroken(f"{self.opening}{names})." if names else self.text)


@dataclass
class Heading:
    text: str
    status: str = ""  # its standing to the preregistered plan

    kind = "Heading"


Block = Paragraph | Table | Picture | Heading
Blocks = list[Block | None]


@dataclass
class Section:
    name: str
    title: str
    blocks: Sequence[Block | None]
    status: str = ""
    supplement: bool = False
    part: str = ""  # the title of an outcome, under which neighbouring sections are gathered
    prefix: str = ""  # that outcome's name, which starts the names of its files

    @property
    def anchor(self) -> str:
        return "-".join(filter(None, ["supplement" * self.supplement, self.prefix, self.name]))


@dataclass
class Chapter:
    """An outcome's sections, or one section of the whole review."""

    title: str
    sections: list[Section]
    is_part: bool

    @property
    def anchor(self) -> str:
        return "part-" * self.is_part + self.sections[0].anchor


@dataclass
class Document:
    title: str
    subtitle: str
    sections: list[Section]
    links: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Leave out what is empty, put the supplement last, and name and number the rest."""
        prefixes: dict[str, str] = {"": ""}
        for section in self.sections:
            section.blocks = list(filter(_has_content, section.blocks))
            if section.prefix not in prefixes:
                prefixes[section.prefix] = _unused(section.prefix, list(prefixes.values()))
            section.prefix = prefixes[section.prefix]
        kept = (section for section in self.sections if section.blocks)
        self.sections = sorted(kept, key=lambda section: section.supplement)
        numbers = {(kind, letter): count(1) for kind in ("Table", "Figure") for letter in ("", "S")}
        for section in self.sections:
            for block in section.blocks:
                if isinstance(block, Table | Picture):
                    letter = "S" * section.supplement
                    block.number = f"{letter}{next(numbers[block.kind, letter])}"
                    own = block.name
                    block.name = f"{section.prefix}_{own}" if section.prefix else own
                    block.note = block.note.replace(f"tables/{own}.csv", f"tables/{block.name}.csv")

    def chapters(self, supplement: bool = False) -> list[Chapter]:
        chosen = (section for section in self.sections if section.supplement == supplement)
        chapters = []
        for (part, _), sections in groupby(chosen, lambda section: (section.part, section.prefix)):
            if part:
                chapters.append(Chapter(part, list(sections), True))
            else:
                chapters += [Chapter(section.title, [section], False) for section in sections]
        return chapters

    def blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks if block)

    def tables(self) -> list[Table]:
        return [block for block in self.blocks() if isinstance(block, Table)]

    def pictures(self) -> list[Picture]:
        return [block for block in self.blocks() if isinstance(block, Picture)]


def unbroken(text: str) -> str:
    """With no place for a line to break in "p = 0.03", "95% CI" and the like."""
    return _SIGN.sub("\u00a0\\1\u00a0", text).replace("% CI", "%\u00a0CI")


def _has_content(block: Block | None) -> bool:
    if isinstance(block, Paragraph):
        return bool(block.text or block.lead)
    return bool(block.body) if isinstance(block, Table) else block is not None


def _unused(name: str, taken: list[str]) -> str:
    """Fit for a file's name, and unlike the others even where case does not count."""
    plain = re.sub(r"[^\w-]+", "_", name).strip("_-")[:_LONGEST_PREFIX] or "outcome"
    names = (plain if number == 1 else f"{plain}-{number}" for number in count(1))
    return next(each for each in names if each.casefold() not in map(str.casefold, taken))
