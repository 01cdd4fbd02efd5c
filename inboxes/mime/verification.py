"""Decides from `Authentication-Results` headers (RFC 8601) whether a mail's From address is genuine.

Any sender can write such a header. Servers add theirs at the top, so a verdict counts only if it is the
topmost one and stands where the inbox's own mail host puts it.
"""

import re
from dataclasses import dataclass

from inboxes.mime import addresses
from inboxes.mime.parts import Part
from integrations.lib.addresses import comparable

_MAX_FROM_LENGTH = 2000
# Splits a value into escaped characters, quotation marks, parentheses, and the text between them.
_COMMENT_OR_QUOTED = re.compile(r'\\.|["()]|[^\\"()]+')
# The start of a DMARC result, such as "dmarc=pass". The method may have a version: "dmarc/1=pass".
_DMARC = re.compile(r"dmarc(?:/\d+)?=(.*)")


@dataclass(frozen=True)
class TrustedHost:
    """The mail host whose results an inbox trusts. Its authserv-id is the first word of its headers."""

    # An exact authserv-id, or `*.domain`. Empty for Microsoft, whose header has none and begins with `spf=`.
    authserv_id: str
    # True if the host spreads its results over a block of headers, so that DMARC may not be in the first.
    writes_several_headers: bool = False

    def wrote(self, results: "_Results") -> bool:
        if not self.authserv_id:
            return results.first_word.startswith("spf=")
        if self.authserv_id.startswith("*."):
            return "=" not in results.first_word and results.first_word.endswith(self.authserv_id[1:])
        return results.first_word == self.authserv_id


PRESETS = {
    "gmail": TrustedHost("mx.google.com"),
    "microsoft": TrustedHost(""),
    "fastmail": TrustedHost("*.messagingengine.com", writes_several_headers=True),
    "yahoo": TrustedHost("*.yahoo.com"),
    "icloud": TrustedHost("*.icloud.com", writes_several_headers=True),
}


@dataclass(frozen=True)
class _Results:
    """One Authentication-Results header, in lower case."""

    first_word: str
    has_dmarc_verdict: bool
    # The `header.from` for which DMARC passed. Empty for any other verdict.
    passed_for: str = ""


def normalise_authserv_id(value: str) -> str:
    """Return an inbox's `trusted_authserv_id` in the form in which it is compared."""
    value = value.strip().lower()
    # Stored inboxes and config files may name Microsoft by the first word of its header.
    return "microsoft" if value == "spf=pass" else value


def only_sender(mail: Part) -> str:
    """Return the From address, or an empty string unless the mail certainly has exactly one."""
    values = mail.fields.get("from", [])
    if mail.headers_cut or len(values) != 1 or len(values[0]) > _MAX_FROM_LENGTH:
        return ""
    senders = addresses.read(values[0])
    return senders.mailboxes[0].address if len(senders.mailboxes) == 1 and not senders.cut else ""


def domain_of(address: str) -> str:
    """Return the domain of an address in ASCII (IDNA), as DNS and mail servers write it."""
    return comparable(f"x@{address.rpartition('@')[2]}").removeprefix("x@")


def dmarc_passed(mail: Part, trusted_authserv_id: str) -> bool:
    """Return whether the trusted host reports a DMARC pass for the sender's domain, or a parent of it."""
    name = normalise_authserv_id(trusted_authserv_id)
    if not name:
        return False
    host = PRESETS.get(name) or TrustedHost(name, writes_several_headers=name.startswith("*."))
    passed_for, sender = _trusted_pass(mail, host), only_sender(mail)
    if not passed_for or not sender:
        return False
    if "@" in passed_for:
        return passed_for == sender
    domain = domain_of(passed_for)
    return "." in domain and f".{domain_of(sender)}".endswith(f".{domain}")


def _trusted_pass(mail: Part, host: TrustedHost) -> str:
    """Return the `header.from` of the topmost DMARC verdict, if it is a pass that the host wrote.

    Otherwise return an empty string. The search stops where the host's own headers end, at a Received
    header or at another host's results, because the sender may have written anything below that.
    """
    in_hosts_block = False
    for name, value in mail.fields_in_order:
        if name == "received" and in_hosts_block:
            return ""
        if name != "authentication-results":
            continue
        results = _parse_results(value)
        if results.has_dmarc_verdict:
            return results.passed_for if host.wrote(results) else ""
        if host.wrote(results):
            if not host.writes_several_headers:
                return ""
            in_hosts_block = True
        elif in_hosts_block:
            return ""
    return ""


def _parse_results(value: str) -> _Results:
    text, well_formed = _without_comments(value.lower())
    # Statements are separated by semicolons. Each becomes a list of words, with "a = b" joined to "a=b".
    statements = [
        "=".join(piece.strip() for piece in statement.split("=")).split() for statement in text.split(";")
    ]
    first_word = statements[0][0] if statements[0] else ""
    if not well_formed:
        # An unclosed bracket or quote may hide the real verdict. No header below may take its place.
        return _Results(first_word, has_dmarc_verdict="dmarc" in value.lower())
    verdicts = [words for words in statements if words and _DMARC.fullmatch(words[0])]
    if len(verdicts) != 1:
        return _Results(first_word, has_dmarc_verdict=bool(verdicts))
    verdict, *properties = verdicts[0]
    domains = [word.removeprefix("header.from=") for word in properties if word.startswith("header.from=")]
    passed = verdict.partition("=")[2] == "pass" and len(domains) == 1
    return _Results(first_word, has_dmarc_verdict=True, passed_for=domains[0] if passed else "")


def _without_comments(value: str) -> tuple[str, bool]:
    """Remove comments, and mask the separators inside quoted strings. Also return whether all were closed.

    Comments and quoted strings can repeat text that the sender chose, such as the envelope address, so they
    must not be read as results.
    """
    kept, depth, quoted = [], 0, False
    for token in _COMMENT_OR_QUOTED.findall(value):
        if token == '"' and not depth:
            quoted = not quoted
        elif quoted:
            kept.append(re.sub(r"[\s;=]", "_", token))
        elif token in ("(", ")"):
            depth = max(depth + (1 if token == "(" else -1), 0)
            kept.append(" ")
        elif not depth:
            kept.append(token)
    return "".join(kept), not depth and not quoted
