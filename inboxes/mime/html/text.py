"""Converts HTML to the text that a person would see. Links keep their URL, and quotes are marked with `>`.

Tables become plain lines. Mail uses them mostly for layout, and padding them into columns would only cost a
model tokens.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from lxml import etree

from inboxes.mime.html import css
from inboxes.mime.html.visibility import REMOVED, Appearance, Styles
from inboxes.mime.replies import find_attribution
from integrations.lib.text import storable

MAX_CHARACTERS = 2_000_000
_MAX_ELEMENTS = 100_000
_MAX_DEPTH = 1000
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
        # An image in a link is a button, so its alt text is the link's label.
        if tag == "img" and parent.link and appearance.visible:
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
            # Add the URL after the link's label, unless the label is that URL.
            first = element.first_text_index
            label = "".join(self._visible_texts[first : first + 50]).strip()
            target = re.sub(r"(?i)^(mailto|tel):", "", element.link)
            if label and label.rstrip("/") != target.rstrip("/"):
                self._current_line.append(f" ({target})")
        if not element.appearance.removed and element.tag != "br":
            self._break_line(element.tag)
        if element.tag in ("ol", "ul"):
            self._list_numbers.pop()
        elif element.tag == "li":
            self._list_marker = ""
        self._open_elements.pop()

    def data(self, text: str) -> None:
        element = self._open_elements[-1]
        if element.appearance.visible:
            self._visible_texts.append(text)
            first, *others = text.split("\n") if element.preformatted else [text]
            self._current_line.append(first)
            for line in others:
                self._end_line(even_if_empty=True)
                self._current_line.append(line)

    def _break_line(self, tag: str) -> None:
        if tag == "br" or tag in _BLOCKS:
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
    if complete or not kept.strip():
        return text
    return f"{text}\n\n{_TRUNCATION_NOTE}"
