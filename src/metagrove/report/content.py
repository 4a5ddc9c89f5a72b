"""What a report says, apart from how a page or a Word file shows it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from metagrove.report import words
from metagrove.report.words import Result

if TYPE_CHECKING:
    from metagrove.report.figures.drawing import Drawing

MOST_ROWS = 30
_LONGEST_CELL = 1000


@dataclass
class Paragraph:
    text: str
    lead: str = ""  # in bold, before the text
    style: Literal["plain", "note", "item", "reference"] = "plain"
    link: str = ""  # where the lead points


@dataclass
class Table:
    name: str  # of its CSV file
    caption: str
    header: list[str]
    body: list[list[str]]
    numeric: list[bool]
    records: Sequence[Result]  # for the CSV file: every row, at full precision
    note: str = ""
    number: int = 0


@dataclass
class Picture:
    name: str
    caption: str
    note: str
    pages: "list[Drawing]"
    number: int = 0

    def __post_init__(self) -> None:
        if any(page.cut_short for page in self.pages):
            self.note += " Arrowheads point to values beyond an axis."

    def files(self) -> "dict[str, Drawing]":
        """Each page under the name of its files."""
        if len(self.pages) == 1:
            return {self.name: self.pages[0]}
        return {f"{self.name}_{page}": drawing for page, drawing in enumerate(self.pages, 1)}


@dataclass
class Heading:
    text: str
    status: str = ""  # its standing to the preregistered plan


Block = Paragraph | Table | Picture | Heading


@dataclass
class Section:
    name: str
    title: str
    blocks: list[Block]
    status: str = ""


@dataclass
class Document:
    title: str
    subtitle: str
    sections: list[Section]
    links: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Leave out what is empty, and number the rest."""
        for section in self.sections:
            section.blocks = list(filter(_has_content, section.blocks))
        self.sections = [section for section in self.sections if section.blocks]
        for numbered in (self.tables(), self.pictures()):
            for number, block in enumerate(numbered, 1):
                block.number = number  # type: ignore[attr-defined]

    def blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    def tables(self) -> list[Table]:
        return [block for block in self.blocks() if isinstance(block, Table)]

    def pictures(self) -> list[Picture]:
        return [block for block in self.blocks() if isinstance(block, Picture)]


def _has_content(block: Block) -> bool:
    if isinstance(block, Paragraph):
        return bool(block.text or block.lead)
    return bool(block.body) if isinstance(block, Table) else True


@dataclass(frozen=True)
class Column:
    header: str
    cell: Callable[[Result], str]
    numeric: bool = True


def text_column(header: str, key: str) -> Column:
    def cell(row: Result) -> str:
        return words.MISSING if row[key] in (None, "") else str(row[key])

    return Column(header, cell, numeric=False)


def column(header: str, *keys: str, show: Callable[..., str] = words.number) -> Column:
    return Column(header, lambda row: show(*(row[key] for key in keys)))


def count_column(header: str, key: str) -> Column:
    return column(header, key, show=words.plain)


def tabulate(
    name: str,
    caption: str,
    records: Sequence[Result],
    columns: Sequence[Column | None],
    note: str = "",
    most: int = MOST_ROWS,
) -> Table:
    """The first `most` records as printed cells, without any column that would be empty."""
    shown = records if len(records) <= most + 3 else records[:most]
    cells = {each: [_cut(each.cell(row)) for row in shown] for each in columns if each}
    cells = {each: texts for each, texts in cells.items() if set(texts) != {words.MISSING}}
    if len(shown) < len(records):
        whole = f"The first {most} of {len(records):,} rows; tables/{name}.csv has them all."
        note = words.sentences(whole, note)
    header, numeric = [each.header for each in cells], [each.numeric for each in cells]
    body = [list(row) for row in zip(*cells.values(), strict=True)]
    return Table(name, caption, header, body, numeric, records, note)


def facts(name: str, caption: str, record: Result, shown: dict[str, Any], note: str = "") -> Table:
    """One record, printed down the page."""
    body = [[label, value] for label, value in shown.items() if value not in (None, words.MISSING)]
    flat = {key: value for key, value in record.items() if not isinstance(value, list | dict)}
    return Table(name, caption, ["Statistic", "Value"], body, [False, True], [flat], note)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
