"""Finds what the plain version of a body lacks, compared with its HTML version: links and tables."""

import re
from collections import Counter
from html import unescape
from itertools import pairwise

from inboxes.mime.html import Link

MAX_ADDED_LINKS = 50
_MAX_COMPARED_LINKS = 500
_MAX_COMPARED_CHARACTERS = 200_000
# With fewer links to a host than this, equal numbers in the two versions can be chance.
_MIN_TRACKED_LINKS = 4
_HREF = re.compile(r"""href\s*+=\s*+["']?\s*+(?:https?://|mailto:|tel:)([^"'\s>]++)""", re.IGNORECASE)
_TABLE_TAG = re.compile(r"<(/table|tr|td|th)\b", re.IGNORECASE)
_SCHEME = re.compile(r"^https?://", re.IGNORECASE)
_URL = re.compile(r"https?://[^\s<>\"]++")
_URL_AFTER_LABEL = re.compile(r"[\W_]{0,8}(https?://[^\s<>\")\]]++)")
# Query parameters that only say which link of a mailing was clicked.
_CAMPAIGN_PARAMETER = re.compile(r"[?&](?:utm_\w++|mc_[ce]id|_hsenc|_hsmi)=[^&#]*+")
_WORD = re.compile(r"\w+")


def may_have_more(html: str, plain: str) -> bool:
    """Return whether the HTML may have a table or a link of its own. This is quicker than converting it."""
    if len(plain) > _MAX_COMPARED_CHARACTERS:
        return False
    if _may_have_columns(html):
        return True
    for count, href in enumerate(_HREF.finditer(html)):
        if count > _MAX_COMPARED_LINKS or not _mentions(plain, unescape(href[1]).rstrip("/")):
            return True
    return False


def _may_have_columns(html: str) -> bool:
    """Return whether some cell is not the first in its row. Without one, no table holds data."""
    tags = (found[1].lower() for found in _TABLE_TAG.finditer(html))
    return any(tag in ("td", "th") and previous != "tr" for previous, tag in pairwise(tags))


def _mentions(text: str, address: str) -> bool:
    """Return whether the text has this address, and not only a longer one that begins with it."""
    position = text.find(address)
    for _ in range(50):
        if position < 0:
            break
        end = position + len(address)
        if not re.match(r"/?[-.?#]?\w", text[end : end + 3]):
            return True
        position = text.find(address, end)
    return False


def _words(text: str) -> list[str]:
    return _WORD.findall(_URL.sub("", text[:_MAX_COMPARED_CHARACTERS]).lower())


def says_the_same(text: str, other: str) -> bool:
    """Return whether `text` has nearly all the words of `other`."""
    wanted = set(_words(other))
    return len(wanted - set(_words(text))) * 10 <= len(wanted)


def lines_missing_from(text: str, other: str) -> list[str]:
    """Return the lines of `other` that have a word which `text` lacks."""
    known = set(_words(text))
    return [line for line in other.split("\n") if not known.issuperset(_words(line))]


def loses_rows(plain: str, rows: list[list[str]]) -> bool:
    """Return whether the plain text fails to show these table rows, each on a line and with its gaps."""
    if not rows:
        return False
    lines = {tuple(_words(line)) for line in plain.split("\n")}
    return any("" in row or tuple(_words(" ".join(row))) not in lines for row in rows)


def with_links(plain: str, links: list[Link]) -> str:
    """Add the links that the plain text lacks: at the end of the line with their label, or else below."""
    # A picture often leads to the same page as a label does, so the labelled links come first.
    labelled = [link for link in links if link.label][:_MAX_COMPARED_LINKS]
    links = [*labelled, *(link for link in links if not link.label)][:_MAX_COMPARED_LINKS]
    html_addresses = {_address(link.target) for link in labelled or links}
    tracking_hosts = _tracking_hosts(plain, html_addresses)
    without_campaigns = _CAMPAIGN_PARAMETER.sub("", plain)
    # Labels can be wrapped over lines. This has the same offsets as `plain`.
    one_line = plain.replace("\n", " ").replace("\xa0", " ")
    seen: set[str] = set()
    additions: dict[int, str] = {}  # By the offset of a line's end.
    below: list[str] = []
    added = position = 0
    for link in links:
        label_end = _end_of_label(one_line, link.label, position)
        position = label_end or position
        address = _address(link.target)
        if address in seen or _host(address) in tracking_hosts or _mentions(without_campaigns, address):
            continue
        seen.add(address)
        if label_end and _has_own_url(plain, label_end, link, html_addresses):
            continue
        added += 1
        if added > MAX_ADDED_LINKS:
            continue
        if label_end:
            line_end = plain.find("\n", label_end)
            line_end = len(plain) if line_end < 0 else line_end
            ends_line = not plain[label_end:line_end].strip() and line_end not in additions
            note = f" ({link.target})" if ends_line else f" ({link.label}: {link.target})"
            additions[line_end] = additions.get(line_end, "") + note
        else:
            below.append(f"> {_line(link)}" if link.quoted else _line(link))
    if added > MAX_ADDED_LINKS:
        below.append("[The HTML version of this mail has more links.]")
    for offset in sorted(additions, reverse=True):
        plain = plain[:offset] + additions[offset] + plain[offset:]
    return "\n".join([plain, "", *below]) if below else plain


def restore_links(new_text: str, text: str, links: list[Link]) -> str:
    """Add to a mail's new text those of the links that only its whole text has."""
    lost = [link for link in links[:MAX_ADDED_LINKS] if link.target not in new_text and link.target in text]
    return "\n".join([new_text, "", *dict.fromkeys(map(_line, lost))]) if lost else new_text


def _line(link: Link) -> str:
    return f"{link.label} ({link.target})" if link.label not in ("", link.target) else link.target


def _address(url: str) -> str:
    """Reduce a URL to what tells it from others."""
    return _CAMPAIGN_PARAMETER.sub("", _SCHEME.sub("", url)).rstrip("/")


def _host(address: str) -> str:
    return address.partition("/")[0]


def _tracking_hosts(plain: str, html_addresses: set[str]) -> set[str]:
    """Return the hosts for which the plain version has as many URLs of its own as the HTML version.

    A service that tracks clicks gives each link a different URL in each version.
    """
    plain_addresses = {_address(url.rstrip(".,;:)]")) for url in _URL.findall(plain)}
    only_plain = Counter(_host(address) for address in plain_addresses - html_addresses)
    only_html = Counter(_host(address) for address in html_addresses - plain_addresses)
    return {host for host, count in only_html.items() if only_plain[host] >= count >= _MIN_TRACKED_LINKS}


def _end_of_label(text: str, label: str, start: int) -> int | None:
    """Return the offset after the next place where the label stands as whole words, if there is one."""
    found = text.find(label, start) if label else -1
    for _ in range(20):
        if found < 0:
            break
        end = found + len(label)
        if not text[found - 1 : found].isalnum() and not text[end : end + 1].isalnum():
            return end
        found = text.find(label, end)
    return None


def _has_own_url(plain: str, label_end: int, link: Link, html_addresses: set[str]) -> bool:
    """Return whether the plain text has the link under another URL, as it does when clicks are tracked."""
    if link.label.lower().startswith(("http://", "https://", "www.")):
        return True
    following = _URL_AFTER_LABEL.match(plain, label_end)
    return following is not None and _address(following[1]) not in html_addresses
