"""Parses and normalises email addresses, and matches them against allowlists."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from email_validator import EmailNotValidError, validate_email

ANYONE = "*"
MAX_LENGTH = 998

_NAMED = re.compile(r'(?P<name>"(?:[^"\\]|\\.)*"|[^<>]*?)\s*<(?P<address>[^<>]*)>')
_ITEM = re.compile(r'(?:"(?:[^"\\]|\\.){0,998}"|[^,;\r\n])+')
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")
# Servers may read these as a route to another host (`a%b.example@c`), or decode them into one.
_ROUTE = re.compile(r"[%!]|=\?")
# A bullet or number in a pasted list. One that could also start an address must be followed by a space.
_BULLET = re.compile(r"(?<!\S)(?:(?:[*+-]|\d{1,3}[.)])\s+|[•◦▪▫‣·–—●○■□◆►➢➤→\uf0b7\uf0a7]\s*)(?=\S)")
# What word processors and web pages put into copied text: curly quotes, wide commas, invisible characters.
_PASTED = str.maketrans("“”„，；、\u2028\u2029", '""",;,\n\n', "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff")
# Outlook leaves out the quotes in `Doe, Jane <jane@example.com>`. A surname has no dot, unlike a domain.
_SURNAME = re.compile(r"[^\W\d_][\w'’ -]*")
_GIVEN_NAME = re.compile(r'[^@<>"]*\w[^@<>"]*<')
_QUOTED = re.compile(r"""(["'`])(\S+)\1""")


class BadAddress(ValueError):
    """The text is not a usable address or allowlist entry. The message says why, for the user."""


def parse(text: str) -> str:
    """Return the address in `a@b` or `Name <a@b>`, in lower case and with an ASCII (IDNA) domain."""
    return parse_named(text)[1]


def parse_named(text: str) -> tuple[str, str]:
    """Like `parse`, but return the display name, which may be empty, and the address."""
    text, name = text.strip(), ""
    if len(text) > MAX_LENGTH:
        raise BadAddress("This is too long for an email address.")
    if _CONTROL.search(text):
        raise BadAddress("An address cannot hold line breaks or control characters.")
    bare = text
    if named := _NAMED.fullmatch(text):
        name, bare = named["name"], named["address"].strip()
        if re.fullmatch(r'"(?:[^"\\]|\\.)*"', name):
            name = re.sub(r"\\(.)", r"\1", name[1:-1])
        elif "@" in name and name.lower() != bare.lower():
            bare = text
    if bare.count("@") > 1:
        raise BadAddress(f"{text[:100]!r} holds more than one address. Give exactly one.")
    return name, _canonical(re.sub(r"(?i)^mailto:", "", bare))


@lru_cache(maxsize=4096)
def _canonical(bare: str) -> str:
    try:
        found = validate_email(bare, check_deliverability=False, allow_smtputf8=False, test_environment=True)
    except EmailNotValidError as error:
        raise BadAddress(f"{bare[:100]!r} is not an email address. {error}") from None
    if _ROUTE.search(found.local_part):
        raise BadAddress(f"{bare[:100]!r} has '%', '!' or '=?' before the @, which could reroute the mail.")
    return f"{found.local_part}@{found.ascii_domain}".lower()


def comparable(bare: str) -> str:
    """Normalise an address from received mail for comparison. Unlike `parse`, accept invalid ones."""
    # Lower-casing turns the Kelvin sign (U+212A) into k, which would let one address pose as another.
    if not bare.rpartition("@")[0].isascii():
        return bare
    if not bare.isascii():
        with suppress(BadAddress):
            return parse(bare)
    return bare.lower()


def split(text: str) -> list[str]:
    """Split a list at commas, semicolons and line breaks, except inside quoted names."""
    return [item.strip() for item in _ITEM.findall(text) if item.strip()]


def strip_bullets(text: str) -> str:
    return _BULLET.sub("", text)


def parse_allowlist(entries: str | Iterable[str]) -> list[str]:
    """Turn pasted text into normalised entries (`a@b`, `@domain` or `*`), without duplicates."""
    texts = [entries] if isinstance(entries, str) else entries
    return list(dict.fromkeys(entry for text in texts for entry in _entries(text)))


def _entries(text: str) -> list[str]:
    items = _without_surnames(text.translate(_PASTED))
    # In a list whose bullets are stars, a lone star is most likely an empty last line.
    star_bullets = any(re.match(r"\*\s", item) for item in items)
    found = []
    for item in items:
        if item == ANYONE and not star_bullets:
            found.append(ANYONE)
        elif "<" in item:
            # Several of `Name <a@b>` may have only spaces between them.
            found += [_entry(named) for named in re.split(r"(?<=>)\s+", strip_bullets(item))]
        else:
            found += [_entry(word) for word in strip_bullets(item).split()]
    return found


def _without_surnames(text: str) -> list[str]:
    """Split a list, and drop each item that is only the first half of the next item's name."""
    items = split(text)
    return [
        item
        for item, following in pairwise([*items, ""])
        if not (_SURNAME.fullmatch(strip_bullets(item)) and _GIVEN_NAME.match(following[:MAX_LENGTH]))
        or f"{item}," not in text
    ]


def _entry(text: str) -> str:
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[2]
    if text == ANYONE:
        raise BadAddress(
            "A * here could be a bullet or could mean anyone. Remove it, or, to allow anyone, write only *."
        )
    if text.startswith(("@", "*@")):
        domain = text.partition("@")[2]
        try:
            return parse(f"x@{domain}")[1:]
        except BadAddress:
            raise BadAddress(
                f"{text[:100]!r} is not a domain. Write it as @example.com; a subdomain needs its own entry."
            ) from None
    if "@" not in text:
        if "." not in text.strip("."):
            raise BadAddress(f"{text[:100]!r} has no @. Write a name as in Jane Doe <jane@example.com>.")
        domain = text[:100].lower().removeprefix("*.")
        raise BadAddress(f"{text[:100]!r} has no @. For everyone at that domain, write @{domain}")
    if len(text) > MAX_LENGTH or _CONTROL.search(text):
        raise BadAddress(f"{text[:100]!r} is too long for an email address, or holds a control character.")
    return parse(text)


def matches(address: str, allowlist: Iterable[str]) -> bool:
    """Return whether the allowlist covers the address. Both must already be normalised."""
    covering = {ANYONE, address, "@" + address.rpartition("@")[2]}
    return any(entry in covering for entry in allowlist)
