"""The syntax of HTML tags and entities, and the text that a reader of HTML could be shown."""

import re
import sys
from html.entities import html5

# One attribute, read as the HTML standard's tokenizer does. A quote that is never closed runs to the end.
_SPACE = r"\t\n\f\r "
_NAME = rf"[^{_SPACE}/>][^{_SPACE}/>=]*+"
_EQUALS = rf"[{_SPACE}]*+=[{_SPACE}]*+"
_VALUE = rf""""[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+"""
ATTRIBUTE = re.compile(rf"({_NAME})(?>{_EQUALS}({_VALUE}))?+")
_ATTRIBUTES = rf"(?>[{_SPACE}/]++|{_NAME}(?>{_EQUALS}(?:{_VALUE}))?+)*+"
# XML allows more first characters than HTML does.
TAG_START = re.compile(r"<[a-zA-Z_:?\x80-\U0010ffff]")
TAG = re.compile(rf"<(?P<name>[^{_SPACE}/>]++)(?P<attributes>{_ATTRIBUTES})>?")

_MARKUP = re.compile(
    rf"""<!--(?P<comment>-?>|.*?(?:--!?>|\Z))|(?i:<style(?=[{_SPACE}>])[^<>]*+>(?>[^<]++|<!)*+(?=</style))"""
    rf"""|</?(?P<name>[a-zA-Z][^{_SPACE}/>]*+){_ATTRIBUTES}>?|<[!?/][^>]*+>?""",
    re.DOTALL,
)
_ORDINARY_TAG = re.compile(r"(?i)<(?:/?[a-z][\w:-]*+(?=[\s>]|/>)|!doctype|\?xml)[^<]*+")
_SHOWS_TAGS_AS_TEXT = re.compile(r"<(?:textarea|xmp|plaintext)", re.IGNORECASE)
_STARTS_A_LINE = re.compile(
    r"br|p|div|h[1-6r]|li|[oud]l|d[dt]|t[dhr]|table|blockquote|pre|title|body|section|center|text", re.I
)
_ENTITY = re.compile(r"&(?:#0*([0-9]++);?|#[xX]0*([0-9a-fA-F]++);?|([a-zA-Z0-9]++(?:;|(?!=))))")


def decode_entities(text: str) -> str:
    """Decode entities as a browser does in an attribute, where the `&copy` of `?a=1&copy=2` is none.

    `html.unescape` would decode that one, and would drop control characters that a browser keeps.
    """
    return _ENTITY.sub(_character, text)


def _character(entity: re.Match[str]) -> str:
    if entity[3]:
        return html5.get(entity[3], entity[0])
    code = int(entity[1][:9]) if entity[1] else int(entity[2][:9], 16)
    return chr(code) if 0 < code <= sys.maxunicode and not 0xD800 <= code <= 0xDFFF else "\ufffd"


def readings(html: str) -> list[str]:
    """Return the text of HTML in each of the ways that a client may search it for links.

    Some clients join the text across inline tags, as in `exam<b>ple.com`, and others search each piece
    alone. Comments are included, because Outlook shows the conditional ones.
    """
    joined, apart, comments = [], [], []
    position = 0
    for markup in _MARKUP.finditer(html):
        text = html[position : markup.start()]
        position = markup.end()
        joined += [text, "\n" if _STARTS_A_LINE.fullmatch(markup["name"] or "") else ""]
        apart.append(text)
        if markup["comment"]:
            comments.append(markup["comment"].replace("<!--", " "))
        elif not _ORDINARY_TAG.fullmatch(markup[0]) and markup[0][:6].lower() != "<style":
            apart.append(markup[0])

    texts = ["".join([*joined, html[position:]]), " ".join([*apart, html[position:]])]
    if raw := _SHOWS_TAGS_AS_TEXT.search(html):
        texts.append(html[raw.start() :])
    texts = [decode_entities(text) for text in texts]
    # Without `<!--` in them, the comments hold no further ones.
    return texts + [text for comment in dict.fromkeys(comments) for text in readings(comment)]
