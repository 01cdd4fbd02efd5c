"""The names and addresses in From, To and Cc.

The header is cut up before anything is decoded, so no name can pass for an address.
"""

import re
from typing import NamedTuple

from inboxes.mime import headers
from integrations.lib.text import storable

MAX_MAILBOXES = 500
MAX_LENGTH = 100_000
_MAX_TOKENS = 200
_TOKEN = re.compile(
    r"""(?P<quoted>"(?:[^"\\]|\\.){0,998}+")"""
    r"|(?P<comment>\((?:[^()]|\([^()]{0,200}+\)){0,500}+\))"
    r"|(?P<angle><++[^<>]*+>*+)"
    r"|(?P<mark>[,;:])"
    r"|(?P<encoded>=\?[^?\s]{1,60}+\?[BbQq]\?(?:[^?<]|\?(?!=)|<(?=[^?]{0,300}+\?=)){0,998}+\?=)"
    r"""|(?P<space>\s+)|(?P<word>[^\s"(<,;:]+|.)"""
)
_ADDRESS = re.compile(r'(?:"[^"]+"|[^\s@<>";]+)@[^\s@<>";]+')
_USUAL = re.compile(r'(?:"([^"\\]*+)" ?|([\w .-]*+))<([\w.+-]++@[\w.-]+\w)>|([\w.+-]++@[\w.-]+\w)')


class Mailbox(NamedTuple):
    name: str
    # Bare and lower-case. Empty if there is only a name.
    address: str


class AddressList(NamedTuple):
    mailboxes: list[Mailbox]
    # Whether the header holds more than was read.
    cut: bool = False

    @property
    def addresses(self) -> list[str]:
        return list(dict.fromkeys(mailbox.address for mailbox in self.mailboxes if mailbox.address))


def parse(value: str) -> list[Mailbox]:
    return read(value).mailboxes


def read(value: str) -> AddressList:
    if len(value) < 300 and (usual := _USUAL.fullmatch(value)):
        name = headers.text(usual[1] or usual[2] or "", 500)
        return AddressList([Mailbox(name, _address(usual[3] or usual[4]))])
    found: list[Mailbox] = []
    cut = len(value) > MAX_LENGTH
    # With no semicolon to end a group, a colon is part of a name, as in "Shop: Orders <...>".
    named = ";" not in value and value.endswith(">") and value.count("<") == 1
    tokens: list[tuple[str, str]] = []
    for token in _TOKEN.finditer(value[:MAX_LENGTH] + ";"):
        kind, text = str(token.lastgroup), token[0]
        if len(found) > MAX_MAILBOXES:
            break
        if kind != "mark" or (text == ":" and (named or any(kind == "angle" for kind, _ in tokens[-3:]))):
            tokens.append((kind, text))
            continue
        cut = cut or len(tokens) > _MAX_TOKENS
        mailbox = _mailbox(tokens[:_MAX_TOKENS])
        if mailbox.address:
            found += _neighbours(tokens[:_MAX_TOKENS]) or [mailbox]
        elif text == "," and mailbox.name and len(tokens) < 20:  # Doe, Jane <jane@example.org>
            tokens.append(("word", text))
            continue
        elif text == ";" and mailbox.name:
            found.append(mailbox)
        tokens = []
    if tokens:  # An unclosed bracket took the last mark.
        found.append(_mailbox(tokens[:_MAX_TOKENS]))
    return AddressList(found[:MAX_MAILBOXES], cut or len(found) > MAX_MAILBOXES or len(tokens) > _MAX_TOKENS)


def addresses(value: str) -> list[str]:
    return read(value).addresses


def _neighbours(tokens: list[tuple[str, str]]) -> list[Mailbox]:
    """Addresses with only spaces between them, all bare or all in brackets."""
    kinds = {kind for kind, _ in tokens} - {"space"}
    found = (
        [_mailbox([token]) for token in tokens if token[0] != "space"]
        if kinds in ({"word"}, {"angle"})
        else []
    )
    return found if all(mailbox.address for mailbox in found) else []


def _in_brackets(text: str) -> str:
    """Without comments, spaces, a source route or `mailto:`."""
    text = re.sub(r'("[^"]*+")|\([^()]*+\)|\s', r"\1", text.strip("<>; \t"))
    return _address(re.sub(r"^(?:@[^:]*|\w+):", "", text))


def _mailbox(tokens: list[tuple[str, str]]) -> Mailbox:
    angles = [text for kind, text in tokens if kind == "angle"]
    phrase = [(kind, text) for kind, text in tokens if kind not in ("angle", "comment")]
    comment = next((text[1:-1] for kind, text in tokens if kind == "comment"), "")
    if angles:
        name = _name([token for token in tokens if token[0] != "angle"])
        return Mailbox(name, next(filter(None, map(_in_brackets, reversed(angles))), ""))
    joined = " ".join("".join(text for _, text in phrase).split()).replace(" @ ", "@")
    words = re.findall(r'"[^"]*+"@\S+|\S+', joined)
    if bare := next(filter(None, map(_address, reversed(words))), ""):
        rest = " ".join(word for word in words if "@" not in word).strip('"')
        return Mailbox(headers.text(rest or comment, 500), bare)
    return Mailbox(_name(phrase) or headers.text(comment, 500), "")


def _name(tokens: list[tuple[str, str]]) -> str:
    pieces = (re.sub(r"\\(.)", r"\1", text[1:-1]) if kind == "quoted" else text for kind, text in tokens)
    return headers.text("".join(pieces), 500)


def _address(text: str) -> str:
    text = storable(text[:1000]).rstrip(">.")
    if text[:1] + text[-1:] in ("''", '""', "[]"):
        text = text[1:-1]
    # In lower case, a Kelvin sign would become someone's k.
    text = "\u212a".join(piece.lower() for piece in text.split("\u212a"))
    return text if len(text) <= 320 and "=?" not in text and _ADDRESS.fullmatch(text) else ""
