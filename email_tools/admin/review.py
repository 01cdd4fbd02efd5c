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

_INLINE_TAGS = {"a", "b", "code", "em", "font", "i", "s", "small", "span", "strong", "sub", "sup", "u"}
_KNOWN_TAGS = nh3.ALLOWED_TAGS | _INLINE_TAGS | {"html", "head", "body", "meta", "link", "title", "tfoot"}
_TAG = re.compile(r"""</?(?P<name>\w++)(?P<attributes>\s(?:"[^"<]*+"|'[^'<]*+'|[^<>"'])*+)?/?>""")

_QUOTED = r""""[^"]*"|'[^']*'"""
_URL_ATTRIBUTE = re.compile(
    r"(?<!\w)(href|src|srcset|imagesrcset|lowsrc|dynsrc|background|poster|action|formaction|data|cite|ping"
    rf"|longdesc|manifest|codebase)\s*+=\s*+({_QUOTED}|[^\s>]+)",
    re.IGNORECASE,
)
_CSS_URL = re.compile(rf"""(?:url\(|(?:@import|image-set\()(?=\s*+["']))\s*+({_QUOTED}|[^)<>]*)""", re.I)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))")
# Mail clients also make links of www.example.com and example.com/path.
_WRITTEN_URL = re.compile(
    r"""(?<![\w.+-])(?:[a-z][a-z0-9+.-]*+:[/\\]{2}|(?:https?|mailto|tel):|//(?=\w)|www\.
    |(?:[\w-]++\.)++[a-z]{2,}+[/?](?=\w))[^\s<>"]+""",
    re.IGNORECASE | re.VERBOSE,
)
# Letters and marks that take no ink, beyond the control and format characters.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0e\uffa0\U000e0100-\U000e01ef]"
)


@dataclass(frozen=True)
class HtmlContent:
    # With comments, style sheets, scripts and unknown tags as they were written.
    text: str
    # One line for each different tag that has attributes, such as `img: alt="Logo"`.
    attributes: list[str]


def read_html(source: str) -> HtmlContent:
    attributes = []

    def take_out(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if name not in _KNOWN_TAGS:
            return tag[0]
        if written := (tag["attributes"] or "").removesuffix("/").strip():
            attributes.append(f"{name}: {_decode_entities(written)}")
        return "" if name in _INLINE_TAGS else "\n"

    text = _decode_entities(_TAG.sub(take_out, source))
    lines = [" ".join(line.split()) for line in text.splitlines()]
    return HtmlContent("\n".join(line for line in lines if line), list(dict.fromkeys(attributes)))


def find_urls(html_source: str, plain_texts: Iterable[str]) -> list[str]:
    """Every URL that a mail client could load or make a link of, once each."""
    found = []
    for name, written in _URL_ATTRIBUTE.findall(html_source):
        # Browsers ignore tabs and line breaks inside a URL.
        value = re.sub(r"[\t\r\n]", "", _decode_entities(written.strip("\"'")))
        if name.lower().endswith("srcset"):
            found += [
                candidate.split()[0]
                for candidate in re.split(r",\s|(?<=\d[wx]),", value)
                if candidate.strip()
            ]
        else:
            found.append(value)
    decoded = _decode_entities(html_source)
    found += [url.strip("\"'") for url in _CSS_URL.findall(_CSS_ESCAPE.sub(_css_character, decoded))]

    listed = set(found)
    for text in (decoded, read_html(html_source).text):
        for url in _WRITTEN_URL.findall(text):
            # The pattern also takes the punctuation that closes a sentence or a CSS url().
            if url not in listed and re.split(r"[')]", url)[0] not in listed:
                found.append(url.rstrip(".,;')"))
    found += [url.rstrip(".,;')") for text in plain_texts for url in _WRITTEN_URL.findall(text)]
    return list(dict.fromkeys(url.strip() for url in found if url.strip()))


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
    # Python refuses to read a number of thousands of digits.
    text = re.sub(r"&#0+(?=\d)", "&#", text)
    # Without a semicolon a name stays as it is, as in the URL `?a=1&copy=2`.
    return re.sub(
        r"&(?:#\d{1,8}+(?!\d);?|#[xX][0-9a-fA-F]++;?|\w++;)", lambda found: html.unescape(found[0]), text
    )


def _css_character(escape: re.Match[str]) -> str:
    if escape[2]:
        return escape[2]
    code = int(escape[1], 16)
    return chr(code) if code <= sys.maxunicode else "\ufffd"
