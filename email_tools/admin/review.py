"""Everything that an outgoing mail holds, as plain text for the person who approves it.

An HTML parser drops what a browser would not show, which is the very part that an approver must see. So
this module builds no tree. It takes out only well-formed, known tags, and leaves the rest as text.
"""

import html
import re
import sys
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import nh3
from linkify_it import LinkifyIt
from linkify_it.tlds import TLDS

_INLINE_TAGS = {"a", "b", "code", "em", "font", "i", "s", "small", "span", "strong", "sub", "sup", "u"}
_KNOWN_TAGS = nh3.ALLOWED_TAGS | _INLINE_TAGS | {"html", "head", "body", "meta", "link", "title", "tfoot"}
_TAG = re.compile(r"""</?(?P<name>\w++)(?P<attributes>\s(?>"[^"<]*+"|'[^'<]*+'|[^<>"'])*+)?/?>""")

_QUOTED = r""""[^"]*"|'[^']*'"""
_URL_ATTRIBUTE = re.compile(
    r"(?<!\w)(href|src|srcset|imagesrcset|lowsrc|dynsrc|background|poster|action|formaction|data|cite|ping"
    rf"|longdesc|manifest|codebase)\s*+=\s*+({_QUOTED}|[^\s>]+)",
    re.IGNORECASE,
)
_CSS_URL = re.compile(rf"""(?:url\(|(?:@import|image-set\()(?=\s*+["']))\s*+({_QUOTED}|[^)<>]*)""", re.I)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))")
# Top-level domains that are reserved or used in private networks. They are not in the IANA's list.
_SPECIAL_USE_TLDS = ["example", "internal", "invalid", "local", "localhost", "onion", "test"]
# URLs that linkify-it skips but a mail client may still open: those with any scheme, with backslashes or an
# IPv6 host, and those with a path on a top-level domain that it does not know.
_UNUSUAL_URL = re.compile(
    r"""(?<![\w.+-])(?:[a-z][a-z0-9+.-]*+:[/\\]{2}|(?:https?|mailto|tel):|//(?=\w)|www\.
    |(?>[\w-]++\.)++[a-z]{2,}+(?::\d++)?[/?](?=\w))[^\s<>"]+""",
    re.IGNORECASE | re.VERBOSE,
)
# Characters that are invisible although Unicode classes them as letters, marks or symbols.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0e\uffa0\U000e0100-\U000e01ef]"
)


@dataclass(frozen=True)
class HtmlContent:
    # Includes comments, style sheets, scripts and unknown tags, as they were written.
    text: str
    # One line for each different tag that has attributes, such as `img: alt="Logo"`.
    attributes: list[str]


def read_html(source: str) -> HtmlContent:
    """Split HTML into its text and the attributes of its tags, so that nothing in it stays hidden."""
    attributes = []

    def remove_tag(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if name not in _KNOWN_TAGS:
            return tag[0]
        if written := (tag["attributes"] or "").removesuffix("/").strip():
            attributes.append(f"{name}: {_decode_entities(written)}")
        return "" if name in _INLINE_TAGS else "\n"

    text = _decode_entities(_TAG.sub(remove_tag, source))
    lines = [" ".join(line.split()) for line in text.splitlines()]
    return HtmlContent("\n".join(line for line in lines if line), list(dict.fromkeys(attributes)))


def find_urls(html_source: str, plain_texts: Iterable[str]) -> list[str]:
    """Return every URL that a mail client could load or turn into a link, once each."""
    decoded = _decode_entities(html_source)
    urls = [*_urls_in_attributes(html_source), *_urls_in_css(decoded)]

    in_markup = set(urls)
    # The text without its tags is searched too, because a tag can split a URL: `ht<b>tps://...`.
    for url in _urls_in_text([decoded, read_html(html_source).text]):
        # In the source, a match can run on past the quote or bracket that ends a URL found above.
        if re.split(r"[')]", url)[0] not in in_markup:
            urls.append(url)
    urls += _urls_in_text(plain_texts)
    return list(dict.fromkeys(url.strip() for url in urls if url.strip()))


def _urls_in_attributes(html_source: str) -> list[str]:
    urls = []
    for name, written in _URL_ATTRIBUTE.findall(html_source):
        # Browsers ignore tabs and line breaks inside a URL.
        value = re.sub(r"[\t\r\n]", "", _decode_entities(written.strip("\"'")))
        if name.lower().endswith("srcset"):
            # A srcset is a list of URLs with sizes, such as `a.png 1x, b.png 2x`.
            candidates = re.split(r",\s|(?<=\d[wx]),", value)
            urls += [candidate.split()[0] for candidate in candidates if candidate.strip()]
        else:
            urls.append(value)
    return urls


def _urls_in_css(source: str) -> list[str]:
    unescaped = _CSS_ESCAPE.sub(_css_character, source)
    return [url.strip("\"'") for url in _CSS_URL.findall(unescaped)]


def _urls_in_text(texts: Iterable[str]) -> list[str]:
    """Find what mail clients turn into links: URLs, bare domains, IP addresses and mail addresses."""
    # A LinkifyIt keeps the state of its last search, so threads cannot share one.
    linkify = LinkifyIt(options={"fuzzy_ip": True}).tlds([*TLDS, *_SPECIAL_USE_TLDS], keep_old=True)
    # No link contains these separators. Searching each different word once keeps a long mail quick.
    words = dict.fromkeys(word for text in texts for word in re.split(r'[\s<>"]', text))
    urls = []
    for word in words:
        spans = [match.span() for match in _UNUSUAL_URL.finditer(word)]
        if "." in word:
            spans += [(match.index, match.last_index) for match in linkify.match(word) or []]
        # Where both searches found the same link, keep the longer match.
        covered_until = 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if end > covered_until:
                urls.append(word[start:end].rstrip(".,;')"))
                covered_until = end
    return urls


def reveal(text: str) -> str:
    """Write each invisible character as its code, such as [U+200B]. They can carry data or reorder text."""
    return "".join(
        f"[U+{ord(character):04X}]" if _is_invisible(character) else character for character in text
    )


def _is_invisible(character: str) -> bool:
    if character in "\t\r\n":
        return False
    return unicodedata.category(character).startswith("C") or bool(_BLANK.match(character))


def _decode_entities(text: str) -> str:
    # Drop leading zeros, because Python refuses to convert a number with thousands of digits.
    text = re.sub(r"&#0+(?=\d)", "&#", text)
    # A named entity without a semicolon is left alone, as in the URL `?a=1&copy=2`.
    return re.sub(
        r"&(?:#\d{1,8}+(?!\d);?|#[xX][0-9a-fA-F]++;?|\w++;)", lambda found: html.unescape(found[0]), text
    )


def _css_character(escape: re.Match[str]) -> str:
    if escape[2]:
        return escape[2]
    code = int(escape[1], 16)
    return chr(code) if code <= sys.maxunicode else "\ufffd"
