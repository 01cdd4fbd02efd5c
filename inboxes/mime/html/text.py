"""Converts HTML to the text that a person would see. Links keep their URL, and quotes are marked with `>`.

Mail uses tables mostly for layout, so they are first written as plain lines. If a table turns out to hold
data (see `tables`), those lines are replaced by its rows.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from lxml import etree

from inboxes.mime.html import css, tables
from inboxes.mime.html.visibility import REMOVED, Appearance, Styles
from inboxes.mime.replies import find_attribution
from integrations.lib.text import one_line, storable

MAX_CHARACTERS = 2_000_000
_MAX_ELEMENTS = 100_000
_MAX_DEPTH = 1000
_MAX_ICON_WIDTH = 64
_HOME_PAGE = re.compile(r"https?://[^/?#]++/?(?:\?utm_.*)?", re.IGNORECASE)
_TRUNCATION_NOTE = "[The rest of this HTML is too long or too deeply nested to be shown.]"

_NEVER_SHOWN = {"script", "style", "title", "template", "iframe", "noframes", "noembed", "xml", "datalist"}
# Paragraphs have a blank line above and below. Other blocks only start a new line.
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "ul", "ol", "dl"}
_BLOCKS = {
    *_PARAGRAPHS,
    *("div", "table", "tr", "li", "dt", "dd", "hr", "section", "article", "header", "footer", "nav"),
    *("aside", "main", "center", "address", "form", "fieldset", "figure", "caption", "details", "summary"),
}
# Invisible characters with which newsletters pad their preview line. Zero-width joiners and non-joiners are
# removed only at the edge of a word, because between two letters they are part of the spelling.
_PADDING = re.compile("[\u00ad\u034f\u200b\u2060]|(?<!\\S)[\u200c\u200d]+|[\u200c\u200d]++(?!\\S)")


class Link(NamedTuple):
    """A link that a person can see. Its label is empty if it is only a picture."""

    label: str
    target: str
    quoted: bool
    # True if it is only a small picture, as those that lead to social networks are.
    is_icon: bool = False


class Document(NamedTuple):
    """What a person sees of an HTML document."""

    text: str
    links: list[Link]
    # The cells of each row of its data tables.
    table_rows: list[list[str]]


class _OpenElement(NamedTuple):
    """An element whose end tag has not been reached yet."""

    tag: str
    appearance: Appearance
    quote_depth: int
    preformatted: bool
    link: str
    # Where this element's text begins in the writer's `_visible_texts`.
    first_text_index: int


class _LimitReached(Exception):
    """The HTML has too many elements, or they are nested too deeply."""


class _Writer:
    """Collects lines of text. lxml's parser calls `start`, `end`, `data` and `close`, so no tree is built."""

    def __init__(self, styles: Styles) -> None:
        self._styles = styles
        self._open_elements = [_OpenElement("", Appearance(), 0, False, "", 0)]
        self._current_line: list[str] = []
        # Every piece of visible text so far, from which a link's label is looked up.
        self._visible_texts: list[str] = []
        self._lines: list[str] = []
        self._elements = 0
        # The next item number of each open list, or None for a list with bullets.
        self._list_numbers: list[int | None] = [None]
        # The bullet or number to put before the next line.
        self._list_marker = ""
        self._open_tables: list[tables.Table] = []
        # How many pictures were shown so far, and before the open link.
        self._pictures = self._pictures_before_link = 0
        self._last_picture_is_icon = False
        self.links: list[Link] = []
        self.table_rows: list[list[str]] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._elements += 1
        if self._elements > _MAX_ELEMENTS or len(self._open_elements) > _MAX_DEPTH:
            raise _LimitReached
        parent = self._open_elements[-1]
        appearance = (
            REMOVED if tag in _NEVER_SHOWN else self._styles.appearance(parent.appearance, tag, attributes)
        )
        if not appearance.removed:
            self._break_line(tag)
            if tag == "li":
                self._start_list_item(attributes)
            elif tag in ("td", "th"):
                self._current_line.append(" ")
            if tag == "table":
                self._open_tables.append(tables.Table(attributes, first_line=len(self._lines)))
            elif self._open_tables:
                self._open_tables[-1].start(tag, attributes)
        if tag in ("ol", "ul"):
            self._list_numbers.append(_number(attributes.get("start", ""), 1) if tag == "ol" else None)
        quote_depth = parent.quote_depth
        if tag == "blockquote" and self._is_quote(attributes):
            quote_depth += 1
        link = attributes.get("href", "").strip() if tag == "a" else ""
        preformatted = (
            parent.preformatted
            or tag == "pre"
            or "white-space:pre" in attributes.get("style", "").replace(" ", "")
        )
        self._open_elements.append(
            _OpenElement(tag, appearance, quote_depth, preformatted, link, len(self._visible_texts))
        )
        if link:
            self._pictures_before_link = self._pictures
        if tag == "img" and appearance.visible:
            width = _number(attributes.get("width", ""), _MAX_ICON_WIDTH + 1)
            if width > 1:
                self._pictures += 1
                self._last_picture_is_icon = width <= _MAX_ICON_WIDTH
            # An image in a link is a button, so its alt text is the link's label.
            if any(element.link for element in self._open_elements[-5:]):
                self.data(attributes.get("alt", "")[:100])

    def _start_list_item(self, attributes: Mapping[str, str]) -> None:
        number = self._list_numbers[-1]
        if number is None:
            self._list_marker = "- "
        else:
            number = _number(attributes.get("value", ""), number)
            self._list_marker = f"{number}. "
            self._list_numbers[-1] = number + 1

    def _is_quote(self, attributes: Mapping[str, str]) -> bool:
        """Return whether a <blockquote> holds quoted mail, rather than the sender's own indented text.

        Clients mark a quote with type="cite", a class such as "gmail_quote", a solid border, or an
        attribution just above it.
        """
        styling = f"{attributes.get('class', '')} {attributes.get('style', '')}".lower()
        if attributes.get("type", "").lower() == "cite" or re.search("quote|solid", styling):
            return True
        lines_above = [line.lstrip("> ") for line in self._lines[-2:] if line]
        return find_attribution(lines_above[-1:]).certain

    def end(self, tag: str) -> None:
        element = self._open_elements[-1]
        if len(self._open_elements) == 1:
            return
        if element.link.lower().startswith(("http://", "https://", "mailto:", "tel:")):
            self._end_link(element)
        if not element.appearance.removed and element.tag != "br":
            self._break_line(element.tag)
            if element.tag == "table":
                self._end_table(element)
            elif self._open_tables:
                self._open_tables[-1].end(element.tag)
        if element.tag in ("ol", "ul"):
            self._list_numbers.pop()
        elif element.tag == "li":
            self._list_marker = ""
        self._open_elements.pop()

    def _end_link(self, element: _OpenElement) -> None:
        """Add the URL after the link's label, unless the label is that URL."""
        first = element.first_text_index
        label = "".join(self._visible_texts[first : first + 50]).strip()
        target = re.sub(r"(?i)^(mailto|tel):", "", element.link)
        if label and label.rstrip("/") != target.rstrip("/"):
            self._current_line.append(f" ({target})")
            if self._open_tables:
                self._open_tables[-1].add_link(target)
        if label or self._pictures > self._pictures_before_link:
            quoted, is_icon = element.quote_depth > 0, not label and self._last_picture_is_icon
            self.links.append(Link(one_line(label, 200), one_line(target, 10_000), quoted, is_icon))

    def _end_table(self, element: _OpenElement) -> None:
        table = self._open_tables.pop()
        grid = table.grid()
        if self._open_tables:
            self._open_tables[-1].add_table(table, holds_data=bool(grid))
        if grid:
            prefix = "> " * min(element.quote_depth, 10)
            self._lines[table.first_line :] = [prefix + line for line in table.lines(grid)]
            self.table_rows += grid

    def data(self, text: str) -> None:
        element = self._open_elements[-1]
        if element.appearance.visible:
            self._visible_texts.append(text)
            if self._open_tables:
                self._open_tables[-1].add_text(text if text.isascii() else _PADDING.sub("", text))
            first, *others = text.split("\n") if element.preformatted else [text]
            self._current_line.append(first)
            for line in others:
                self._end_line(even_if_empty=True)
                self._current_line.append(line)

    def _break_line(self, tag: str) -> None:
        if tag == "br" or tag in _BLOCKS:
            if self._open_tables:
                self._open_tables[-1].add_line_break()
            self._end_line(even_if_empty=tag == "br")
            if tag in _PARAGRAPHS:
                self._end_line(even_if_empty=True)

    def _end_line(self, *, even_if_empty: bool) -> None:
        """Finish the current line. `even_if_empty` allows a blank line, though never two in a row."""
        element, line = self._open_elements[-1], "".join(self._current_line)
        line = line if line.isascii() else _PADDING.sub("", line)
        line = line.rstrip() if element.preformatted else " ".join(line.split())
        self._current_line.clear()
        if line:
            self._lines.append("> " * min(element.quote_depth, 10) + self._list_marker + line)
            self._list_marker = ""
        elif even_if_empty and self._lines and self._lines[-1]:
            self._lines.append("")

    def close(self) -> str:
        self._end_line(even_if_empty=False)
        return "\n".join(self._lines).strip()


def _number(value: str, default: int) -> int:
    return int(value) if re.fullmatch(r"-?[0-9]{1,9}", value) else default


def to_text(html: str) -> str:
    """Return the visible text of an HTML document. If a limit is reached, the text ends with a note."""
    return convert(html).text


def convert(html: str) -> Document:
    """Return the text of an HTML document, as `to_text` does, with the links and table rows in it."""
    # Remove embedded base64 images, which would use up the limit. Remove </body> and </html> too, because
    # lxml ignores the text after them, while mail clients show it.
    html = re.sub(r"(?i);base64,[\w+/=\s]{1000,}+|</(?:body|html) *>", "", html)
    kept = storable(html[:MAX_CHARACTERS])
    writer = _Writer(Styles(kept))
    complete = False
    with suppress(_LimitReached, css.TooCostly, etree.LxmlError):
        parser = etree.HTMLParser(target=writer, encoding="utf-8", huge_tree=True)
        # Feed it in chunks, so that the parser also stops soon after a limit is reached.
        for start in range(0, len(kept), 50_000):
            parser.feed(kept[start : start + 50_000].encode())
        parser.close()
        complete = len(html) <= MAX_CHARACTERS
    text = storable(writer.close())
    links = _without_logos(writer.links)
    labelled = {link.target for link in links if link.label}
    if pictures := [link.target for link in links if link.target not in labelled]:
        text = "\n".join([text, *dict.fromkeys(pictures)]).strip()
    if not complete and kept.strip():
        text = f"{text}\n\n{_TRUNCATION_NOTE}"
    return Document(text, links, writer.table_rows)


def _without_logos(links: list[Link]) -> list[Link]:
    """Leave out the linked pictures that are probably logos or icons, unless there is no labelled link."""
    if not any(link.label for link in links):
        return links
    return [link for link in links if link.label or _may_be_a_button(link)]


def _may_be_a_button(picture: Link) -> bool:
    return not (picture.is_icon or picture.quoted or _HOME_PAGE.fullmatch(picture.target))
