"""A document as a Word file with real headings, captions and tables."""

import zipfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.oxml.shape import CT_Inline
from docx.parts.image import ImagePart
from docx.shared import Mm, Pt, RGBColor
from markupsafe import escape

from metagrove.report.content import Document, Heading, Paragraph, Picture, Table, unbroken
from metagrove.report.figures.cache import Saved
from metagrove.report.figures.style import WIDTH
from metagrove.report.figures.text import text_width
from metagrove.report.words import printable

_W = nsdecls("w")
_TEXT_WIDTH = 9600  # twentieths of a point
_TALLEST = 590  # points, so that headings, a picture and its caption fit on one page
_PADDING = 200  # of a table's cells, in twentieths of a point
_PARAGRAPHS = {"reference": "Bibliography", "item": "List Bullet"}
# Name: size, bold, and the space before and after.
_STYLES = {
    "Normal": (11, False, 0, 7),
    "Title": (20, True, 0, 4),
    "Subtitle": (11, False, 0, 12),
    "Heading 1": (14, True, 18, 6),
    "Heading 2": (11.5, True, 12, 4),
    "Heading 3": (11, True, 10, 3),
    "Caption": (9.5, False, 10, 4),
    "Table Text": (9, False, 1.5, 1.5),
    "Table Number": (9, False, 1.5, 1.5),
    "Table Note": (8.5, False, 4, 10),
    "Figure": (11, False, 10, 0),
    "Bibliography": (10, False, 0, 3),
}
# The three rules that journals print: above and below the header, and at the foot.
_TABLE_STYLE = f"""<w:style {_W} w:type="table" w:customStyle="1" w:styleId="JournalTable">
<w:name w:val="Journal Table"/><w:basedOn w:val="TableNormal"/><w:tblPr><w:tblBorders>
<w:top w:val="single" w:sz="8" w:space="0" w:color="000000"/>
<w:bottom w:val="single" w:sz="8" w:space="0" w:color="000000"/></w:tblBorders><w:tblCellMar>
<w:left w:w="60" w:type="dxa"/><w:right w:w="60" w:type="dxa"/></w:tblCellMar></w:tblPr>
</w:style>"""
_INDENT = '<w:ind w:left="120"/>'  # of text that follows a column of numbers
_KEEP, _SPACE_AFTER = "<w:keepNext/>", '<w:spacing w:after="240"/>'
_HEADER_CELL = """<w:tcBorders><w:bottom w:val="single" w:sz="4" w:color="000000"/></w:tcBorders>
<w:vAlign w:val="bottom"/>"""


def write_word(
    document: Document, figures: Mapping[str, Saved], path: Path, supplement: bool = False
) -> None:
    """The main text, or the supplement. `figures` holds each under the name of its files."""
    file = docx.Document(BytesIO(blank()))
    file.core_properties.title = printable(document.title)[:255]
    body = _Body(file)
    body.paragraph("Title", _run(document.title))
    body.paragraph("Subtitle", _run("Supplement" if supplement else document.subtitle))
    for chapter in document.chapters(supplement):
        if chapter.is_part:
            body.heading(chapter.title, "", 1)
        for section in chapter.sections:
            body.heading(section.title, section.status, 1 + chapter.is_part)
            for block in section.blocks:
                if isinstance(block, Heading):
                    body.heading(block.text, block.status, 2 + chapter.is_part)
                elif isinstance(block, Paragraph):
                    lead = _run(f"{block.lead} ", bold=True) if block.lead else ""
                    style = _PARAGRAPHS.get(block.style, "Normal")
                    body.paragraph(style, lead + _run(block.whole_text))
                elif isinstance(block, Table):
                    body.table(block)
                elif block:
                    body.picture(block, figures)
    _save(file, path, body.images)


@cache
def blank() -> bytes:
    """python-docx's template with our page and styles, and without the bulk that is never used."""
    file: Any = docx.Document()
    for links in (file.part.rels, file.part.package.rels):
        for key, link in list(links.items()):
            if link.reltype.endswith(("stylesWithEffects", "thumbnail")):
                del links[key]
    for style in file.styles.element.xpath("w:style[@w:type='table' and not(@w:default)]"):
        style.getparent().remove(style)
    about = file.core_properties
    about.author = about.comments = ""
    for date in about._element.xpath("*[local-name()='created' or local-name()='modified']"):
        about._element.remove(date)
    for setting in file.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
        setting.set(qn("w:val"), "15")
    page = file.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(parse_xml(_field("PAGE", _run("1"))))

    styles = file.styles
    for name, (size, bold, before, after) in _STYLES.items():
        if name not in styles:
            styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
        style = styles[name]
        for themed in style.element.xpath("w:rPr | w:pPr/w:pBdr"):
            themed.getparent().remove(themed)
        style.font.name, style.font.size, style.font.bold = "Times New Roman", Pt(size), bold
        style.font.color.rgb = RGBColor(0, 0, 0)
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after = Pt(before), Pt(after)
        spacing.line_spacing = 1.15 if name == "Normal" else 1
    styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    styles["Heading 3"].font.italic = True
    styles["Figure"].paragraph_format.keep_with_next = True
    styles["Caption"].paragraph_format.keep_together = True
    styles["Bibliography"].paragraph_format.left_indent = Mm(8)
    styles["Bibliography"].paragraph_format.first_line_indent = Mm(-8)
    styles.element.append(parse_xml(_TABLE_STYLE))
    saved = BytesIO()
    file.save(saved)
    return saved.getvalue()


class _Body:
    """Adds to a file's text as XML, since python-docx takes milliseconds for each cell or line."""

    def __init__(self, file: Any) -> None:
        self._file, self._end = file, file.element.body.sectPr
        self.images: dict[str, bytes] = {}  # by their names in the zip file

    def paragraph(self, style: str, runs: str, layout: str = "") -> Any:
        return self._add(f"<w:p {_W}>{_styled(style, layout)}{runs}</w:p>")

    def heading(self, text: str, status: str, level: int) -> None:
        self.paragraph(f"Heading {level}", _run(f"{text} ({status})" if status else text))

    def picture(self, picture: Picture, figures: Mapping[str, Saved]) -> None:
        for page, name in enumerate(picture.files()):
            saved, number = figures[name], len(self.images) + 1
            address = PackURI(f"/word/media/image{number}.png")
            self.images[address.membername] = saved.png
            empty = ImagePart(address, CONTENT_TYPE.PNG, b"")  # until `_save`
            link = self._file.part.relate_to(empty, RELATIONSHIP_TYPE.IMAGE)
            zoom = min(1, WIDTH / saved.width, _TALLEST / saved.height)
            size = Pt(zoom * saved.width), Pt(zoom * saved.height)
            shape = CT_Inline.new_pic_inline(number, link, address.filename, *size)
            shape.docPr.set("descr", printable(picture.caption))
            shape.attrib.update({"distL": "0", "distR": "0"})
            self.paragraph("Figure", "").add_r().add_drawing(shape)
            text = picture.caption if page else f"{picture.caption} {picture.note}"
            self.paragraph("Caption", _caption(picture, text, page > 0), _SPACE_AFTER)

    def table(self, table: Table) -> None:
        self.paragraph("Caption", _caption(table, table.caption), _KEEP)
        body = [[*map(_kept_together, row, table.numeric)] for row in table.body]
        self._add(_table(replace(table, header=[*map(unbroken, table.header)], body=body)))
        self.paragraph("Table Note", _run(table.note))

    def _add(self, xml: str) -> Any:
        self._end.addprevious(element := parse_xml(xml))
        return element


def _styled(style: str, layout: str) -> str:
    return f'<w:pPr><w:pStyle w:val="{style.replace(" ", "")}"/>{layout}</w:pPr>'


def _run(text: str, bold: bool = False) -> str:
    weight = "<w:rPr><w:b/></w:rPr>" * bold
    return f'<w:r>{weight}<w:t xml:space="preserve">{escape(printable(text))}</w:t></w:r>'


def _field(instruction: str, run: str) -> str:
    return f'<w:fldSimple {_W} w:instr="{instruction}">{run}</w:fldSimple>'


def _caption(block: Table | Picture, text: str, continued: bool = False) -> str:
    digits = block.number.removeprefix("S")
    counting = "\\c" if continued else "\\* ARABIC"
    return (
        _run(f"{block.kind} {block.number.removesuffix(digits)}", bold=True)
        + _field(f"SEQ {block.kind} {counting}", _run(digits, bold=True))
        + _run(", continued. " if continued else ". ", bold=True)
        + _run(text)
    )


def _table(table: Table) -> str:
    widths, rows = _widths(table), []
    gaps = [before and not here for before, here in pairwise([False, *table.numeric])]
    for index, cells in enumerate([table.header, *table.body]):
        # A short table stays on one page; a long one starts with at least three rows.
        last = index == len(table.body) and not table.note
        keep = _KEEP * (not last and (index < 3 or len(table.body) <= 20))
        head = index == 0
        row = "".join(
            f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{_HEADER_CELL * head}</w:tcPr><w:p>'
            + _styled("Table Number" if numeric else "Table Text", keep + _INDENT * apart)
            + f"{_run(cell, bold=head)}</w:p></w:tc>"
            for cell, width, numeric, apart in zip(cells, widths, table.numeric, gaps, strict=True)
        )
        rows.append(f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' * head}</w:trPr>{row}</w:tr>")
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    return (
        f'<w:tbl {_W}><w:tblPr><w:tblStyle w:val="JournalTable"/>'
        f'<w:tblW w:w="{sum(widths)}" w:type="dxa"/><w:tblLayout w:type="fixed"/></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid>{''.join(rows)}</w:tbl>"
    )


def _kept_together(cell: str, numeric: bool) -> str:
    """A number's line may break before its brackets, but not within them."""
    value, bracket, rest = unbroken(cell).partition(" (")
    return value + bracket + (rest.replace(" ", "\u00a0") if numeric else rest)


def _widths(table: Table) -> list[int]:
    """Each column gets room for its longest word, and the rest goes where the text is longest."""
    least, wanted = [], []
    for header, *cells in zip(table.header, *table.body, strict=True):
        bold = max(_width(word, bold=True) for word in header.split(" "))
        pieces = {
            word for cell in cells for word in ([cell] if len(cell) <= 10 else cell.split(" "))
        }
        word = max(bold, *(_width(word[:22]) for word in pieces))
        least.append(_PADDING + word)
        wanted.append(max(least[-1], _PADDING + _width(max(cells, key=len)[:140])))
    if sum(least) < _TEXT_WIDTH < sum(wanted):
        spare = _TEXT_WIDTH - sum(least)
        # Numbers come first, since an interval reads badly over two lines.
        for numeric in (True, False):
            needs = [
                (most - width) * (table.numeric[at] == numeric)
                for at, (width, most) in enumerate(zip(least, wanted, strict=True))
            ]
            given = min(spare * (0.7 if numeric and not all(table.numeric) else 1), sum(needs))
            shares = [int(given * need / (sum(needs) or 1)) for need in needs]
            least = [width + share for width, share in zip(least, shares, strict=True)]
            spare -= sum(shares)
    widths = wanted if sum(wanted) <= _TEXT_WIDTH else least
    return [width * _TEXT_WIDTH // sum(widths) for width in widths]


def _width(text: str, bold: bool = False) -> int:
    """Of a table's text, in Times or in a wider font that stands in for it."""
    narrower = 0.9 if text[-1:] in ")0123456789" else 1.0
    return int(20 * text_width(text, narrower * _STYLES["Table Text"][0], bold))


def _save(file: Any, path: Path, images: Mapping[str, bytes]) -> None:
    """Zipped again, because each entry of a zip file records a time and an operating system."""
    saved = BytesIO()
    file.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 0
            packing = zipfile.ZIP_STORED if name in images else zipfile.ZIP_DEFLATED
            target.writestr(entry, images.get(name) or source.read(name), packing)
