"""Parses the names and addresses in From, To, Cc and Reply-To.

The header is split into tokens before any encoded word is decoded, so that a display name can never be
mistaken for an address.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from inboxes.mime import headers
from integrations.lib.text import storable

MAX_MAILBOXES = 500
MAX_LENGTH = 100_000
_MAX_TOKENS = 200  # For one mailbox.
_MAX_NAME_LENGTH = 500
_MAX_ADDRESS_LENGTH = 320
_KELVIN_SIGN = "\u212a"
_TOKEN = re.compile(
    # A quoted string, with backslash escapes.
    r"""(?P<quoted>"(?>[^"\\]|\\.){0,998}+")"""
    # A comment in parentheses, which may hold one more level of them.
    r"|(?P<comment>\((?>[^()]|\([^()]{0,200}+\)){0,500}+\))"
    # An address in angle brackets. Mailers double the brackets, or leave out the closing one.
    r"|(?P<angle><++[^<>]*+>*+)"
    # What separates mailboxes, and what starts and ends a group: "Team: a@x, b@x;".
    r"|(?P<separator>[,;:])"
    # An encoded word (RFC 2047) is one token, because mailers leave commas and brackets in it unescaped.
    r"|(?P<encoded>=\?[^?\s]{1,60}+\?[BbQq]\?(?>[^?<]|\?(?!=)|<(?=[^?]{0,300}+\?=)){0,998}+\?=)"
    # Whitespace, a bare word, or any single character that is left, such as an unclosed quotation mark.
    r"""|(?P<space>\s+)|(?P<word>[^\s"(<,;:]+|.)"""
)
# local@domain, where the local part may be quoted.
_ADDRESS = re.compile(r'(?:"[^"]+"|[^\s@<>";]+)@[^\s@<>";]+')
# The fast path for the most common headers: `"Name" <address>`, `Name <address>` and `address`.
_SIMPLE_MAILBOX = re.compile(
    r'(?:"(?P<quoted_name>[^"\\]*+)" ?|(?P<name>[\w .-]*+))<(?P<bracketed>[\w.+-]++@[\w.-]+\w)>'
    r"|(?P<bare>[\w.+-]++@[\w.-]+\w)"
)

# The name of the group of `_TOKEN` that matched, and the matched text.
_Token = tuple[str, str]
# Decodes a display name, and cuts it to a length: `headers.text` or `headers.text_as_labelled`.
_Decoder = Callable[[str, int], str]


class Mailbox(NamedTuple):
    """A display name and an address, which RFC 5322 together calls a mailbox."""

    name: str
    # In lower case and without brackets. Empty if the header gives only a name.
    address: str


class AddressList(NamedTuple):
    mailboxes: list[Mailbox]
    # True if the header went past a limit, so that some mailboxes may be missing.
    cut: bool = False

    @property
    def addresses(self) -> list[str]:
        """The addresses in order, without duplicates."""
        return list(dict.fromkeys(mailbox.address for mailbox in self.mailboxes if mailbox.address))


def parse(value: str) -> list[Mailbox]:
    """Return the mailboxes in a header. Use `read` to learn also whether any were left out."""
    return read(value).mailboxes


def read(value: str, decode: _Decoder = headers.text_as_labelled) -> AddressList:
    """Parse the value of an address header, up to MAX_LENGTH characters and MAX_MAILBOXES mailboxes."""
    if len(value) < 300 and (simple := _SIMPLE_MAILBOX.fullmatch(value)):
        name = decode(simple["quoted_name"] or simple["name"] or "", _MAX_NAME_LENGTH)
        return AddressList([Mailbox(name, _clean_address(simple["bracketed"] or simple["bare"]))])

    found: list[Mailbox] = []
    cut = len(value) > MAX_LENGTH
    # With no semicolon to end a group, a colon is part of a name, as in "Shop: Orders <...>".
    colon_is_in_name = ";" not in value and value.endswith(">") and value.count("<") == 1
    tokens: list[_Token] = []  # Those of the mailbox that is being read.
    # The added semicolon ends the last mailbox.
    for token in _TOKEN.finditer(value[:MAX_LENGTH] + ";"):
        kind, text = str(token.lastgroup), token[0]
        if len(found) > MAX_MAILBOXES:
            break
        # A colon just after an address in brackets does not start a group either.
        is_plain_colon = text == ":" and (colon_is_in_name or any(kind == "angle" for kind, _ in tokens[-3:]))
        if kind != "separator" or is_plain_colon:
            tokens.append((kind, text))
            continue
        cut = cut or len(tokens) > _MAX_TOKENS
        mailbox = _mailbox(tokens[:_MAX_TOKENS], decode)
        if mailbox.address:
            found += _space_separated(tokens[:_MAX_TOKENS]) or [mailbox]
        elif text == "," and mailbox.name and len(tokens) < 20:
            # The comma is part of an unquoted name: Doe, Jane <jane@example.org>
            tokens.append(("word", text))
            continue
        elif text == ";" and mailbox.name:
            found.append(mailbox)
        tokens = []
    if tokens:  # An unclosed angle bracket swallowed the added semicolon.
        found.append(_mailbox(tokens[:_MAX_TOKENS], decode))
    cut = cut or len(found) > MAX_MAILBOXES or len(tokens) > _MAX_TOKENS
    return AddressList(found[:MAX_MAILBOXES], cut)


def addresses(value: str) -> list[str]:
    return read(value).addresses


def _space_separated(tokens: list[_Token]) -> list[Mailbox]:
    """Read addresses that have only spaces between them, if all are bare or all are in brackets."""
    kinds = {kind for kind, _ in tokens} - {"space"}
    if kinds not in ({"word"}, {"angle"}):
        return []
    found = [_mailbox([(kind, text)], headers.text_as_labelled) for kind, text in tokens if kind != "space"]
    return found if all(mailbox.address for mailbox in found) else []


def _bracketed_address(text: str) -> str:
    """Return the address in `<...>`, or an empty string if it is not valid."""
    # Keep quoted strings, and drop comments and whitespace.
    text = re.sub(r'("[^"]*+")|\([^()]*+\)|\s', r"\1", text.strip("<>; \t"))
    # Drop a source route (`@relay.example:`) or a scheme (`mailto:`).
    return _clean_address(re.sub(r"^(?:@[^:]*|\w+):", "", text))


def _mailbox(tokens: list[_Token], decode: _Decoder) -> Mailbox:
    """Build one mailbox from its tokens. If they hold several addresses, the last valid one counts."""
    bracketed = [text for kind, text in tokens if kind == "angle"]
    if bracketed:
        name = _display_name([(kind, text) for kind, text in tokens if kind != "angle"], decode)
        for text in reversed(bracketed):
            if address := _bracketed_address(text):
                return Mailbox(name, address)
        return Mailbox(name, "")

    # In the old form "ada@example.org (Ada)", the comment is the name.
    comment = next((text[1:-1] for kind, text in tokens if kind == "comment"), "")
    phrase = [(kind, text) for kind, text in tokens if kind != "comment"]
    joined = " ".join("".join(text for _, text in phrase).split()).replace(" @ ", "@")
    # Split at spaces, except those in a quoted local part: "ada quill"@example.org
    words = re.findall(r'"[^"]*+"@\S+|\S+', joined)
    for candidate in reversed(words):
        if address := _clean_address(candidate):
            name = " ".join(word for word in words if "@" not in word).strip('"')
            return Mailbox(decode(name or comment, _MAX_NAME_LENGTH), address)
    return Mailbox(_display_name(phrase, decode) or decode(comment, _MAX_NAME_LENGTH), "")


def _display_name(tokens: list[_Token], decode: _Decoder) -> str:
    """Join the tokens into a decoded name, without the quotation marks and escapes of quoted strings."""
    pieces = (re.sub(r"\\(.)", r"\1", text[1:-1]) if kind == "quoted" else text for kind, text in tokens)
    return decode("".join(pieces), _MAX_NAME_LENGTH)


def _clean_address(text: str) -> str:
    """Return the address in lower case without stray punctuation, or an empty string if it is not one."""
    text = storable(text[:1000]).rstrip(">.")
    if text[:1] + text[-1:] in ("''", '""', "[]"):
        text = text[1:-1]
    # str.lower() turns the Kelvin sign into an ASCII "k", which would make this someone else's address.
    text = _KELVIN_SIGN.join(piece.lower() for piece in text.split(_KELVIN_SIGN))
    # "=?" starts an encoded word, which may stand in a name but never in an address.
    if len(text) > _MAX_ADDRESS_LENGTH or "=?" in text or not _ADDRESS.fullmatch(text):
        return ""
    return text
