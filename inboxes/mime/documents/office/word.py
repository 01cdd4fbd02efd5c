"""Converts a Word document to text, as it reads with all tracked changes accepted.

python-docx opens the file. Its `paragraphs` include hidden text and miss tables, text boxes and tracked
insertions, so this module walks the XML itself.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from docx.opc.package import OpcPackage
from docx.opc.part import Part, XmlPart
from docx.package import Package

from inboxes.mime.documents.limits import join_within_limits
from inboxes.mime.documents.office import markup
from inboxes.mime.documents.office.markup import RELATIONSHIP, Element, lines, local_name
from inboxes.mime.documents.office.word_lists import Lists
from inboxes.mime.documents.office.word_repair import without_broken_references
from inboxes.mime.documents.office.word_styles import Styles, W, is_on, value

# Tracked deletions, and formatting, which has children with misleading names such as `tab`.
_SKIPPED = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "sectPr", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_REFERENCES = {
    "footnoteReference": "footnote",
    "endnoteReference": "endnote",
    "commentReference": "comment",
}
# The boxes and ticks of the Wingdings font, with which forms are filled in.
_WINGDINGS = {"F06F": "☐", "F0A8": "☐", "F078": "☒", "F0FD": "☒", "F0FE": "☑", "F0FB": "✗", "F0FC": "✓"}
# The parts of an equation that would change their meaning if they were simply joined.
_EQUATION_PARTS = {"num": "({})/", "den": "({})", "sup": "^({})", "sub": "_({})", "rad": "√({})"}
_MAX_COLUMNS = 64  # Word's own limit.


def to_text(content: bytes) -> str:
    return join_within_limits(_Document(content).pieces())


def _open(content: bytes) -> OpcPackage:
    try:
        return Package.open(io.BytesIO(content))
    except KeyError:
        return Package.open(io.BytesIO(without_broken_references(content)))


def _root(part: Part) -> Element:
    return part.element if isinstance(part, XmlPart) else markup.parse(part.blob)


class _Document:
    """Puts the parts of a document in order: headers, body, notes and footers."""

    def __init__(self, content: bytes) -> None:
        self._main = _open(content).main_document_part
        self._root = _root(self._main)
        # The parts of which there is only one, by the end of their relationship's type, such as "styles".
        self._parts = {
            relationship.reltype.rpartition("/")[2]: relationship.target_part
            for relationship in self._main.rels.values()
            if not relationship.is_external
        }
        self.styles = Styles(self._optional_root("styles"), white_page=self._has_white_pages())
        self.lists = Lists(self._optional_root("numbering"))
        # For each kind of note, the number of each note that visible text refers to, by its id.
        self.note_numbers: dict[str, dict[str, int]] = {kind: {} for kind in _NOTE_REFERENCES.values()}

    def _optional_root(self, name: str) -> Element | None:
        return _root(self._parts[name]) if name in self._parts else None

    def _has_white_pages(self) -> bool:
        """Return False if there is a page colour, or a floating shape that text could be written over."""
        roots = [self._root, *map(_root, self._margin_parts("header") + self._margin_parts("footer"))]
        tags = (f"{W}background", "{*}anchor", f"{W}pict")
        return all(next(root.iter(*tags), None) is None for root in roots)

    def pieces(self) -> Iterator[str]:
        yield from self._margins("header")
        yield from _Reader(self, self._main).blocks(self._root)
        for kind in self.note_numbers:
            yield from self._notes(kind)
        yield from self._margins("footer")

    def _margin_parts(self, kind: str) -> list[Part]:
        """Return the headers or footers in use. Word also keeps those that have been switched off."""
        settings = self._optional_root("settings")
        even_pages = settings is not None and is_on(settings.find(f"{W}evenAndOddHeaders"))
        first_pages = any(is_on(setting) for setting in self._root.iter(f"{W}titlePg"))
        in_use = {"even": even_pages, "first": first_pages}
        return [
            self._main.related_parts[reference.get(f"{RELATIONSHIP}id")]
            for reference in self._root.iter(f"{W}{kind}Reference")
            if in_use.get(reference.get(f"{W}type"), True)
        ]

    def _margins(self, kind: str) -> Iterator[str]:
        texts = [lines(_Reader(self, part).blocks(_root(part))) for part in self._margin_parts(kind)]
        for text in dict.fromkeys(texts):  # Sections often repeat the same one.
            if text:
                yield f"[{kind.capitalize()}] {text}"

    def _notes(self, kind: str) -> Iterator[str]:
        part = self._parts.get(f"{kind}s")
        if part is None:
            return
        notes = {note.get(f"{W}id"): note for note in _root(part)}
        for note_id, number in list(self.note_numbers[kind].items()):
            if (note := notes.get(note_id)) is not None:
                author = f" by {note.get(f'{W}author')}" if note.get(f"{W}author") else ""
                yield f"[{kind.capitalize()} {number}{author}] {lines(_Reader(self, part).blocks(note))}"


@dataclass
class _Field:
    """A field, such as a link or a page number. Its instruction comes first, and then the visible result."""

    instruction: str = ""
    in_result: bool = False
    result: str = ""


class _Reader:
    """Reads the paragraphs and tables of one part of a document."""

    def __init__(self, document: _Document, part: Part) -> None:
        self._document, self._part = document, part
        self._open_fields: list[_Field] = []

    def blocks(self, parent: Element) -> Iterator[str]:
        """Yield the text of each paragraph and table row."""
        for block in _children(parent, "p", "tbl", "altChunk"):
            if block.tag == f"{W}tbl":
                yield from self._rows(block)
            elif block.tag == f"{W}altChunk":
                yield "[An embedded document was not read.]"
            elif text := self._paragraph(block):
                yield text

    def _paragraph(self, paragraph: Element) -> str:
        text = self._inner_text(paragraph).replace("~~~~", "").strip()  # Joins struck-out runs.
        mark_is_gone = paragraph.find(f"{W}pPr/{W}rPr/{W}del") is not None or is_on(
            paragraph.find(f"{W}pPr/{W}rPr/{W}vanish")
        )
        if mark_is_gone and not text:
            return ""  # A deleted or hidden list item takes no number.
        marker = self._document.lists.marker([paragraph, *self._document.styles.of_paragraph(paragraph)])
        return marker + text if text else ""

    def _rows(self, table: Element) -> Iterator[str]:
        for row in _children(table, "tr"):
            if row.find(f"{W}trPr/{W}del") is not None or is_on(row.find(f"{W}trPr/{W}hidden")):
                continue
            cells = [""] * _column_count(row, f"{W}trPr/{W}gridBefore")
            for cell in _children(row, "tc"):
                if cell.find(f"{W}tcPr/{W}cellDel") is None:
                    cells.append(lines(self.blocks(cell)))
                    cells += [""] * (_column_count(cell, f"{W}tcPr/{W}gridSpan") - 1)
            if any(cells):
                yield markup.table_row(cells)

    def _inner_text(self, parent: Element) -> str:
        return "".join(self._text(child) for child in parent)

    def _text(self, element: Element) -> str:
        """Return the visible text of anything inside a paragraph."""
        name = local_name(element)
        if name in _SKIPPED or _is_hidden_shape(element):
            return ""
        if element.tag == f"{W}r":
            return self._run(element)
        if name == "t":
            return str(element.text or "")
        if name in _CHARACTERS:
            return _CHARACTERS[name]
        if name == "sym" and element.get(f"{W}font") == "Wingdings":
            return _WINGDINGS.get(element.get(f"{W}char", "").upper(), "")
        if name in _NOTE_REFERENCES:
            kind = _NOTE_REFERENCES[name]
            numbers = self._document.note_numbers[kind]
            return f"[{kind} {numbers.setdefault(element.get(f'{W}id'), len(numbers) + 1)}]"
        if name == "hyperlink":
            link = self._part.rels.get(element.get(f"{RELATIONSHIP}id"))
            return markup.with_link(self._inner_text(element), link.target_ref if link else None)
        if name == "fldSimple":
            return markup.with_link(self._inner_text(element), _url_in(element.get(f"{W}instr", "")))
        if name == "AlternateContent":
            # It holds the same thing twice: for current programs, and then for older ones.
            return next(filter(None, map(self._inner_text, element)), "")
        if name == "txbxContent":
            return f"\n{lines(_Reader(self._document, self._part).blocks(element))}\n"
        if name == "relIds":
            return (
                f"\n{markup.smartart_text(self._part.related_parts[element.get(f'{RELATIONSHIP}dm')].blob)}\n"
            )
        text = self._inner_text(element)
        return _EQUATION_PARTS[name].format(text) if text and name in _EQUATION_PARTS else text

    def _run(self, run: Element) -> str:
        hidden = self._document.styles.hides(run)
        text = ""
        for child in run:
            # Fields are followed through hidden runs too, because a field can begin or end in one.
            if child.tag == f"{W}fldChar":
                piece = self._field_boundary(child)
                text += "" if hidden else piece
            elif child.tag == f"{W}instrText" and self._open_fields:
                self._open_fields[-1].instruction += child.text or ""
            elif not hidden and all(field.in_result for field in self._open_fields):
                piece = self._text(child)
                text += piece
                if self._open_fields:
                    self._open_fields[-1].result += piece
        struck_out = is_on(run.find(f"{W}rPr/{W}strike")) or is_on(run.find(f"{W}rPr/{W}dstrike"))
        return f"~~{text}~~" if struck_out and text else text

    def _field_boundary(self, boundary: Element) -> str:
        """Note the start, middle or end of a field, and return what it adds: a form's value or a URL."""
        position = boundary.get(f"{W}fldCharType")
        if position == "begin":
            self._open_fields.append(_Field())
            return _form_value(boundary)
        if not self._open_fields:
            return ""
        if position == "separate":
            self._open_fields[-1].in_result = True
            return ""
        field = self._open_fields.pop()
        return markup.with_link(field.result, _url_in(field.instruction)).removeprefix(field.result)


def _children(parent: Element, *names: str) -> Iterator[Element]:
    """Yield the children with these names, also from inside wrappers such as content controls."""
    for child in parent:
        name = local_name(child)
        if name in names:
            yield child
        elif name == "AlternateContent":
            yield from _children(child[:1], *names)
        elif name not in _SKIPPED:
            yield from _children(child, *names)


def _column_count(parent: Element, path: str) -> int:
    return min(int(value(parent, path, "0")), _MAX_COLUMNS)


def _is_hidden_shape(element: Element) -> bool:
    name = local_name(element)
    if name == "AlternateContent":
        return any(_is_hidden_shape(frame) for frame in element.iterfind("{*}Choice/{*}drawing/*"))
    if name in ("anchor", "inline", "wsp", "grpSp"):
        properties = [*element.iterchildren("{*}docPr", "{*}cNvPr")]
        return any(markup.is_true(found.get("hidden")) for found in properties)
    # Shapes in the older VML format are styled with CSS.
    return bool(name) and "visibility:hidden" in element.get("style", "").replace(" ", "")


def _url_in(instruction: str) -> str | None:
    found = re.match(r'\s*HYPERLINK\s+"?([^"\s\\][^"\s]*)', instruction)
    return found[1] if found else None


def _form_value(boundary: Element) -> str:
    """Return the state of a form's check box or drop-down list, which is not stored as text."""
    if (box := boundary.find(f"{W}ffData/{W}checkBox")) is not None:
        state = box.find(f"{W}checked")
        return "☒" if is_on(box.find(f"{W}default") if state is None else state) else "☐"
    if (choices := boundary.find(f"{W}ffData/{W}ddList")) is not None:
        chosen = int(value(choices, f"{W}result", "0"))
        return value(choices, f"{W}listEntry[{chosen + 1}]")
    return ""
