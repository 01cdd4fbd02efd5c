"""HTML mail as text: what a person would see, with its links, and with quotes marked by `>`.

Layout tables become plain lines, since padding them into columns only costs a model tokens.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from lxml import etree

from inboxes.mime.html import css
from inboxes.mime.html.visibility import GONE, Look, Styles
from inboxes.mime.replies import attributions
from integrations.lib.text import storable

MAX_CHARACTERS = 2_000_000
_MAX_ELEMENTS = 100_000
_MAX_DEPTH = 1000
_CUT = "[The rest of this HTML is too long or too deeply nested to be shown.]"

_UNSEEN = {"script", "style", "title", "template", "iframe", "noframes", "noembed", "xml", "datalist"}
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "ul", "ol", "dl"}
_BLOCKS = {
    *_PARAGRAPHS,
    *("div", "table", "tr", "li", "dt", "dd", "hr", "section", "article", "header", "footer", "nav"),
    *("aside", "main", "center", "address", "form", "fieldset", "figure", "caption", "details", "summary"),
}
# Newsletters pad their preview line with these. A joiner between two letters is part of the spelling.
_PADDING = re.compile("[\u00ad\u034f\u200b\u2060]|(?<!\\S)[\u200c\u200d]+|[\u200c\u200d]++(?!\\S)")


class _Open(NamedTuple):
    tag: str
    look: Look
    quotes: int
    preformatted: bool
    link: str
    written: int


class _Enough(Exception):
    pass


class _Writer:
    """A target for lxml's parser, so no tree is built."""

    def __init__(self, styles: Styles) -> None:
        self._styles = styles
        self._open = [_Open("", Look(), 0, False, "", 0)]
        self._pieces: list[str] = []
        self._words: list[str] = []
        self._lines: list[str] = []
        self._elements = 0
        # For each open list, its next number. None is a list of bullets.
        self._numbers: list[int | None] = [None]
        self._marker = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._elements += 1
        if self._elements > _MAX_ELEMENTS or len(self._open) > _MAX_DEPTH:
            raise _Enough
        parent = self._open[-1]
        look = GONE if tag in _UNSEEN else self._styles.look(parent.look, tag, attributes)
        if not look.gone:
            self._break(tag)
            if tag == "li":
                self._mark_item(attributes)
            elif tag in ("td", "th"):
                self._pieces.append(" ")
        if tag in ("ol", "ul"):
            self._numbers.append(_number(attributes.get("start", ""), 1) if tag == "ol" else None)
        quote = tag == "blockquote" and self._is_quote(attributes)
        link = attributes.get("href", "").strip() if tag == "a" else ""
        pre = (
            parent.preformatted
            or tag == "pre"
            or "white-space:pre" in attributes.get("style", "").replace(" ", "")
        )
        self._open.append(_Open(tag, look, parent.quotes + bool(quote), pre, link, len(self._words)))
        if tag == "img" and parent.link and look.seen:  # A picture used as a button.
            self.data(attributes.get("alt", "")[:100])

    def _mark_item(self, attributes: Mapping[str, str]) -> None:
        self._marker = "- "
        if (number := self._numbers[-1]) is not None:
            number = _number(attributes.get("value", ""), number)
            self._marker, self._numbers[-1] = f"{number}. ", number + 1

    def _is_quote(self, attributes: Mapping[str, str]) -> bool:
        """A plain blockquote with no attribution above it is only an indent, and what the sender wrote."""
        marks = f"{attributes.get('class', '')} {attributes.get('style', '')}".lower()
        if attributes.get("type", "").lower() == "cite" or re.search("quote|solid", marks):
            return True
        return attributions.ending([line.lstrip("> ") for line in self._lines[-2:] if line][-1:]).certain

    def end(self, tag: str) -> None:
        element = self._open[-1]
        if len(self._open) == 1:
            return
        if element.link.lower().startswith(("http://", "https://", "mailto:", "tel:")):
            shown = "".join(self._words[element.written : element.written + 50]).strip()
            target = re.sub(r"(?i)^(mailto|tel):", "", element.link)
            if shown and shown.rstrip("/") != target.rstrip("/"):
                self._pieces.append(f" ({target})")
        if not element.look.gone and element.tag != "br":
            self._break(element.tag)
        if element.tag in ("ol", "ul"):
            self._numbers.pop()
        elif element.tag == "li":
            self._marker = ""
        self._open.pop()

    def data(self, text: str) -> None:
        element = self._open[-1]
        if element.look.seen:
            self._words.append(text)
            first, *others = text.split("\n") if element.preformatted else [text]
            self._pieces.append(first)
            for line in others:
                self._end_line(even_if_empty=True)
                self._pieces.append(line)

    def _break(self, tag: str) -> None:
        if tag == "br" or tag in _BLOCKS:
            self._end_line(even_if_empty=tag == "br")
            if tag in _PARAGRAPHS:
                self._end_line(even_if_empty=True)

    def _end_line(self, *, even_if_empty: bool) -> None:
        element, line = self._open[-1], "".join(self._pieces)
        line = line if line.isascii() else _PADDING.sub("", line)
        line = line.rstrip() if element.preformatted else " ".join(line.split())
        self._pieces.clear()
        if line:
            self._lines.append("> " * min(element.quotes, 10) + self._marker + line)
            self._marker = ""
        elif even_if_empty and self._lines and self._lines[-1]:
            self._lines.append("")

    def close(self) -> str:
        self._end_line(even_if_empty=False)
        return "\n".join(self._lines).strip()


def _number(value: str, default: int) -> int:
    return int(value) if re.fullmatch(r"-?[0-9]{1,9}", value) else default


def to_text(html: str) -> str:
    # Pictures inside the markup would use up the limit, and the parser ignores what follows </html>.
    html = re.sub(r"(?i);base64,[\w+/=\s]{1000,}+|</(?:body|html) *>", "", html)
    kept = storable(html[:MAX_CHARACTERS])
    writer, whole = _Writer(Styles(kept)), False
    with suppress(_Enough, css.TooCostly, etree.LxmlError):
        parser = etree.HTMLParser(target=writer, encoding="utf-8", huge_tree=True)
        for start in range(0, len(kept), 50_000):  # In pieces, so that a limit stops the parser too.
            parser.feed(kept[start : start + 50_000].encode())
        parser.close()
        whole = len(html) <= MAX_CHARACTERS
    return storable(writer.close()) + ("" if whole or not kept.strip() else f"\n\n{_CUT}")
