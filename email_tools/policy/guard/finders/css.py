"""Finds the URLs that CSS could load. Comments are searched too, since clients disagree on where they end."""

import re
import sys
from collections.abc import Iterator

from email_tools.policy.guard.finders.types import Found, Use, unknown

_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})[ \t\n]?|(.))", re.DOTALL)
_URL = re.compile(
    r"""url\([ \t\n]*+(?:"((?>\\.|[^"\\])*+)|'((?>\\.|[^'\\])*+)|((?>\\.|[^)\\])*+))""",
    re.IGNORECASE | re.DOTALL,
)
_BETWEEN_QUOTES = [re.compile(rf"(?>\\.|[^{quote}\\])++", re.DOTALL) for quote in "\"'"]
_ABSOLUTE = re.compile(r"[\x00- ]*+(?:(?:https?|ftp|file|data|cid):|[/\\]{2}|[a-z]++://)", re.IGNORECASE)
# Old versions of Internet Explorer, Outlook and Firefox run these as scripts.
_SCRIPT = re.compile(r"expression\s*+\(|-moz-binding", re.IGNORECASE)


def find(css: str) -> Iterator[Found]:
    css = re.sub(r"\r\n?|\f", "\n", css)
    # Any letter of `url` or `@import` may be escaped. Other escapes stay, as they may hide a quote.
    css = _ESCAPE.sub(_letter_or_escape, css)
    use = Use.DOCUMENT if "@import" in css.lower() else Use.PICTURE

    if script := _SCRIPT.search(css):
        yield unknown(script[0])
    for match in _URL.finditer(css):
        url = match[1] or match[2] or match[3] or ""
        # A `url(` in a comment could otherwise swallow a real one.
        yield unknown(match[0]) if "url(" in url.lower() else Found(_unescape(url), use)

    # `@import` and `image-set` take a URL as a string, which may also come from a variable. So any text
    # after a quote counts if it looks like a URL.
    for between_quotes in _BETWEEN_QUOTES:
        for match in between_quotes.finditer(css):
            if match.start() and _ABSOLUTE.match(url := re.sub(r"[\t\r\n]", "", _unescape(match[0]))):
                yield Found(url, use)


def _character(escape: re.Match[str]) -> str:
    if escape[2]:
        return "" if escape[2] == "\n" else escape[2]
    code = int(escape[1], 16)
    return chr(code) if 0 < code <= sys.maxunicode and not 0xD800 <= code <= 0xDFFF else "\ufffd"


def _letter_or_escape(escape: re.Match[str]) -> str:
    character = _character(escape)
    if character.isascii() and character.isalpha():
        return character
    # The space ends the escape, so that a letter that follows is not taken for one of its digits.
    return f"\\{escape[1]} " if escape[1] else escape[0]


def _unescape(text: str) -> str:
    return _ESCAPE.sub(_character, text)
