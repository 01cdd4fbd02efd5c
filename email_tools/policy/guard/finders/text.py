"""Finds what mail clients turn into links in plain text: URLs, bare domains and network paths.

linkify-it supplies only the list of top-level domains. Its own search imitates one client, and is too slow
for a large mail.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from email_tools.policy.guard.finders.types import Found, Use, unknown

# Top-level domains that are newer than linkify-it's list, reserved, or used in private networks.
_MORE_TLDS = {"kids", "merck", "music", "spa", "example", "internal", "invalid", "local", "localhost"}
_MORE_TLDS |= {"onion", "test"}
_MAX_LINKS_IN_WORD = 20

_MAY_HOLD_LINK = re.compile(r"[.:。．｡․﹒].|[/\\]{2}")
_URL_START = re.compile(
    r"""(?<![a-z0-9])(?:
        [a-z][a-z0-9]*+:[/\\]{2}
        | (?:https?|ftps?|mailto|xmpp|sips?|webcal):(?=[\w/\\%?\[])
        | file:[/\\] | sms:(?=[+\d])
        | (?<![/\\])[/\\]{2}(?=[\w\[][\w.:@%\[\]-]*+[/\\?] | [^/\\@]*+@)
    )""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
# Letters of any script, and symbols, since some registries sell names with emoji. No punctuation.
_LETTER = r"[^\x00-,./:-@\[-^`{-\xa9\xab\xbb\xbf\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f\uff61]"
# Browsers read an ideographic full stop as a dot. Between words that are not Latin, it ends a sentence.
_DOT = r"(?:\.|(?<=[a-zA-Z0-9])[。．｡](?=[a-zA-Z0-9]))"
_NAME = re.compile(rf"(?<!{_LETTER}){_LETTER}++(?>{_DOT}{_LETTER}++)++")
_ADDRESS = re.compile(
    r"(?<![\w.+=%'-])[\w.+=%'-]++@[\w-]++(?>\.[\w-]++)++(?!(?::\d++)?[/?#\\](?![\w.+-]++@)[\w%?#])"
)
_PLAIN_ADDRESS = re.compile(r"[\w.+=-]++@(?>[a-zA-Z0-9]++(?>-[a-zA-Z0-9]++)*+\.?)++", re.ASCII)
_BEFORE_ADDRESS = re.compile(r'["(]?(?:mailto:)?')
_AFTER_ADDRESS = re.compile(r'[")]?[.,;!?]?')
_PATH_START = re.compile(r"[/?#\\]|:\d")
_IPV4 = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
# No client ends a link at one of these characters. After any other, some would begin a new link.
_SURELY_SAME_LINK = re.compile(r"[\w.~:/?#@&=+%-]*+", re.ASCII)
_CLOSING_PUNCTUATION = ".,;:!?'\"*`’”»…。，、！？）」"
_BRACKETS = {")": "(", "]": "[", "}": "{"}
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\xad\u034f\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff"
    "\U000e0000-\U000e01ef]"
)


def find(text: str) -> Iterator[Found]:
    words = text.replace("<", " ").replace(">", " ").split()
    for word in filter(_MAY_HOLD_LINK.search, dict.fromkeys(words)):
        yield from _in_word(word)
        if not (word.isascii() and word.isprintable()):
            # A host name means the same with invisible characters in it, or in full-width letters.
            plain = unicodedata.normalize("NFKC", _INVISIBLE.sub("", word).replace("…", "’"))
            if plain != word:
                yield from (found for found in _in_word(plain) if trim(found.url) not in word)


def trim(link: str) -> str:
    """Remove the punctuation of the sentence around a link. A long run of it could carry data, and stays."""
    for _ in range(4):
        last = link[-1:]
        unpaired = last in _BRACKETS and link.count(last) > link.count(_BRACKETS[last])
        if not (unpaired or last in _CLOSING_PUNCTUATION):
            break
        link = link[:-1]
    return link


def _in_word(word: str) -> Iterator[Found]:
    spans: list[tuple[int, int]] = []
    # The word with its URLs and addresses blanked out, so that their hosts are not found as bare domains.
    rest = word
    position = 0
    while len(spans) <= _MAX_LINKS_IN_WORD and (url := _URL_START.search(word, position)):
        spans.append((url.start(), len(word)))
        position = url.end()
        # A client that does not see this URL begin, or that takes it for an address, may find one inside it.
        is_address = url[0].lower() == "mailto:" and "?" not in word[position:-1]
        if is_address or not _follows_a_break(word, url.start()):
            continue
        position = _end_of_link(word, position)
        rest = rest[: url.start()] + " " * (position - url.start()) + rest[position:]
    if "@" in rest:
        rest = _ADDRESS.sub(_blank_out, rest)

    position = 0
    while len(spans) <= _MAX_LINKS_IN_WORD and (name := _NAME.search(rest, position)):
        position = name.end()
        has_path = bool(_PATH_START.match(word, position))
        # Without a path, four numbers are as likely a version, and have no room for data.
        if _is_domain(name[0]) or (has_path and _IPV4.fullmatch(name[0])):
            spans.append((name.start(), len(word) if has_path else position))
            if has_path and _follows_a_break(word, name.start()):
                position = _end_of_link(word, position)

    if len(spans) > _MAX_LINKS_IN_WORD:
        yield unknown(word)
        return
    for start, end in spans:
        yield Found(trim(word[start:end]), Use.LINK)


def _follows_a_break(word: str, position: int) -> bool:
    before = word[position - 1] if position else "("
    return before not in "_/:.-@" and unicodedata.category(before).startswith("P")


def _blank_out(address: re.Match[str]) -> str:
    """Blank out an address, but keep the `secret.spy.com` before its `@` where a client may not see one."""
    local, _, domain = address[0].partition("@")
    if local.count(".") >= 2:
        alone = _BEFORE_ADDRESS.fullmatch(address.string, 0, address.start()) and _AFTER_ADDRESS.fullmatch(
            address.string, address.end()
        )
        if not (alone and _PLAIN_ADDRESS.fullmatch(address[0]) and _has_known_tld(domain)):
            return local.ljust(len(address[0]))
    return " " * len(address[0])


def _has_known_tld(domain: str) -> bool:
    return domain.rpartition(".")[2].lower() in _top_level_domains()


def _end_of_link(word: str, position: int) -> int:
    run = _SURELY_SAME_LINK.match(word, position)
    return run.end() if run else position


def _is_domain(name: str) -> bool:
    first, *others = re.split("[.。．｡]", name.lower())
    # Some clients end a link before a hyphen or a Chinese word, or at the ".com" of "example.com.Thanks".
    *inner, last = (re.sub(r"(?<=[a-z])[_\u0370-\U0010ffff-].*", "", label) for label in others)
    return (
        last in _top_level_domains()
        or first == "www"
        or others[-1].startswith("xn--")
        or not {"com", "net", "org"}.isdisjoint(inner)
    )


@cache
def _top_level_domains() -> frozenset[str]:
    from linkify_it.tlds import TLDS

    names = {name.lower() for name in TLDS} | _MORE_TLDS
    in_own_script = {name[4:].encode().decode("punycode") for name in names if name.startswith("xn--")}
    return frozenset(names | in_own_script)
