"""Finds the URLs in HTML and SVG.

Whether a `<` begins a tag depends on what surrounds it, and on the client: Outlook reads conditional
comments, and `<style>` has other rules inside `<svg>`. So every `<` that could begin a tag is read as one,
even inside a comment or inside another tag.
"""

import re
from collections.abc import Iterator

from email_tools.policy.guard.finders import css, html_text, text
from email_tools.policy.guard.finders.types import Found, Use, unknown

# The `v:` shapes are Outlook's buttons.
_LINK_TAGS = {"a", "area", "v:rect", "v:roundrect"}
_DOCUMENT_TAGS = {"base", "embed", "fencedframe", "frame", "iframe", "link", "object", "portal"}
_URL_ATTRIBUTES = {
    *("action", "altimg", "background", "base", "classid", "code", "codebase", "data", "dynsrc"),
    *("formaction", "href", "longdesc", "lowsrc", "manifest", "poster", "src"),
}
_URL_LIST_ATTRIBUTES = {"archive", "attributionsrc", "imagesrcset", "ping", "srcset"}
# SVG's animations can set an `href` to these values.
_ANIMATION_ATTRIBUTES = {"by", "from", "to", "values"}
_SHOWN_ATTRIBUTES = {"alt", "aria-label", "cite", "placeholder", "title"}
# These look like URLs, but only name an XML vocabulary.
_NAMESPACE = re.compile(r"xmlns(?::.*)?|xsi:(?:nonamespace)?schemalocation|itemtype|requiredfeatures")

# XML's entities and default attributes can put a URL together, and so can the escapes of ISO-2022-JP.
# Some clients skip a zero byte, and others read it as a letter.
_HIDES_MARKUP = re.compile(r"<!(?:ENTITY|ATTLIST)|[\x00\x1b]")
# Inside SVG, a tag or comment in a style sheet is left out of it, and so could split a URL.
_STYLE_SHEET = re.compile(
    r"([^<]*+)|\s*+<!--([^<]*)-->\s*+|[\s/*]*+<!\[CDATA\[((?>(?!\]\]>)[^<])*+)\]\]>[\s/*]*+"
)
_UP_TO_END_TAG = re.compile(r"((?>[^<]++|<!)*+)(?:</([^\t\n\f\r />]++))?")
_REFRESH = re.compile(r"""[\s\d.]*+[;,]?\s*+(?:url\s*+=\s*+)?['"]?""", re.IGNORECASE)
_MAX_DEPTH = 3


def find(html: str, depth: int = 0) -> Iterator[Found]:
    if depth > _MAX_DEPTH:
        yield unknown(html)
        return
    if hidden := _HIDES_MARKUP.search(html):
        yield unknown(html[hidden.start() :])

    seen = set()
    # Tags inside tags are read more than once. Ordinary HTML comes nowhere near this limit.
    characters_left = 3 * len(html) + 10_000
    for start in html_text.TAG_START.finditer(html):
        tag = html_text.TAG.match(html, start.start())
        assert tag
        characters_left -= len(tag[0])
        if tag["name"].lower().rpartition(":")[2] == "style":
            sheet = _UP_TO_END_TAG.match(html, tag.end())
            assert sheet
            characters_left -= len(sheet[0])
            yield from _in_style_element(tag, sheet)
        if characters_left < 0:
            yield unknown(tag[0])
            return
        if tag[0] not in seen:
            seen.add(tag[0])
            yield from _in_tag(tag, depth)

    for reading in dict.fromkeys(html_text.readings(html)):
        yield from text.find(reading)


def _in_style_element(tag: re.Match[str], sheet: re.Match[str]) -> Iterator[Found]:
    plain = _STYLE_SHEET.fullmatch(sheet[1])
    # A style sheet that is never closed would take in the quote that the server adds after it.
    if not plain or (sheet[2] or "").lower() != tag["name"].lower():
        yield unknown(tag[0] + sheet[1])
    # Entities are decoded in SVG's style sheets, but not in HTML's.
    for source in dict.fromkeys([sheet[1], html_text.decode_entities(sheet[1])]):
        yield from css.find(source)


def _in_tag(tag: re.Match[str], depth: int) -> Iterator[Found]:
    tag_name = tag["name"].lower()
    # A script or an XSLT style sheet can compute a URL.
    if tag_name.rpartition(":")[2] in ("script", "?xml-stylesheet"):
        yield unknown(tag[0])
    is_refresh = tag_name.endswith("meta") and "refresh" in html_text.decode_entities(tag[0]).lower()

    for name, written in html_text.ATTRIBUTE.findall(tag["attributes"]):
        name = name.lower()
        if written.startswith(('"', "'")):
            # A value that is never closed would take in the quote that the server adds after it.
            if not written.endswith(written[0], 1):
                yield unknown(tag[0])
            written = written[1:].removesuffix(written[0])
        if not written or _NAMESPACE.fullmatch(name):
            continue
        value = html_text.decode_entities(written)
        if name.startswith("on"):
            yield unknown(f"{name}={value}")
        elif name == "srcdoc":
            yield from find(value, depth + 1)
        elif name == "content" and is_refresh:
            yield Found(_REFRESH.sub("", value, count=1).rstrip("'\""), Use.DOCUMENT)
        else:
            yield from _in_attribute(tag_name, name, value)


def _in_attribute(tag_name: str, name: str, value: str) -> Iterator[Found]:
    # In XML, any prefix may stand for the namespace of SVG or XLink.
    local_tag, local_name = tag_name.rpartition(":")[2], name.rpartition(":")[2]
    use = Use.DOCUMENT if local_tag in _DOCUMENT_TAGS else Use.PICTURE

    if local_name == "href" and tag_name in _LINK_TAGS:
        yield Found(value, Use.LINK)
    elif local_name in _URL_ATTRIBUTES:
        yield Found(value, use)
    elif local_name in _URL_LIST_ATTRIBUTES:
        yield from (Found(url, use) for url in _split_list(value))
    elif name in _SHOWN_ATTRIBUTES:
        yield from text.find(value)
    else:
        if name in _ANIMATION_ATTRIBUTES and local_tag in ("animate", "set"):
            yield from (Found(url, use) for url in value.split(";"))
        # SVG has many attributes that take CSS, such as `fill` and `mask`.
        if name == "style" or "(" in value:
            yield from css.find(value)
        # Some client may load an attribute that is not listed here.
        if name != "style" and "//" in value:
            yield from (Found(found.url, use) for found in text.find(value))


def _split_list(value: str) -> Iterator[str]:
    """Split a list such as `a.png 1x,b.png 2x`. A comma may also be part of a URL, so both are tried."""
    for word in re.findall(r"[^\t\n\f\r ]+", value):
        word = word.strip(",")
        yield word
        if "," in word and not word.startswith("data:"):
            # What follows the comma is a URL if a size came before it, and is read up to its own comma.
            yield from (part for part in word.split(",")[1:] if re.search(r":|[/\\]{2}", part))
            yield from re.findall(r"^[\d.]++[wxh],++(.+)", word)
