"""The guard's rule for URLs, which can carry data to a stranger even in a mail to the owner.

Whatever a mail client would load or turn into a link must be on a trusted host. A few links, but no
pictures, may also be repeated exactly from received mail, because such a link holds nothing new.
"""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from urllib.parse import unquote_to_bytes

from urllib3.util import parse_url

from email_tools.policy.guard.content import Content, File
from email_tools.policy.guard.finders import files, html, text
from email_tools.policy.guard.finders.types import Found, Use

MAX_REPEATED_LINKS = 20
# The search stops at this many untrusted URLs, since the mail cannot pass by then.
_MAX_UNTRUSTED = 100
_MAX_REPORTED_LENGTH = 2000

# Stricter than a browser: a login, a backslash or a percent sign in the host could be read in two ways.
_WEB_URL = re.compile(
    r"(?:(?P<scheme>https?)://|//)?(?P<host>[\w.-]++|\[[0-9a-f:.]++\])(?::(?P<port>[0-9]{1,5}))?(?:[/?#]|\Z)",
    re.IGNORECASE,
)
_ADDRESS_OR_NUMBER = re.compile(r"mailto:[^?&/\\]*+|tel:[\d\s()+.-]*+(?:;ext=\d++)?", re.IGNORECASE)
_EMBEDDED_MEDIA = re.compile(
    r"cid:|data:(?:image/(?:png|jpe?g|gif|webp|avif|bmp|x-icon)|font/\w++)[;,]", re.IGNORECASE
)
_EMBEDDED_SVG = re.compile(r"data:(image/svg\+xml[^,]*+),(.*)", re.IGNORECASE | re.DOTALL)
_NOT_RELATIVE = re.compile(r"[/\\]|[^/?#]*:")
_CONTROLS_AND_SPACE = "".join(map(chr, range(0x21)))
_MESSAGE_ID = re.compile(r"<[^<>\s:@]++@[\w.-]++>")
# A client may load the URL in a header such as Content-Base or X-Image-URL without a click.
_LOADED_HEADER = re.compile(r"base|location|image|face|avatar|logo|refresh", re.IGNORECASE)


def violations(
    content: Content, trusted_hosts: Sequence[str], was_read: Callable[[set[str]], set[str]]
) -> list[str]:
    """Return the URLs that break the rule, and the start of anything that could hide one, such as a script.

    `was_read` is given the links that are not on a trusted host, and returns those that stand in received
    mail that the caller has read. It is called at most once.
    """
    # For each URL, whether it is used only as a link.
    untrusted: dict[str, bool] = {}
    for url, use in _leaving_the_mail(_in_content(content)):
        if use is Use.UNKNOWN or not is_on_host(url, trusted_hosts):
            untrusted[url] = untrusted.get(url, True) and use is Use.LINK
            if len(untrusted) == _MAX_UNTRUSTED:
                break

    links = [url for url, only_link in untrusted.items() if only_link]
    known = was_read(set(links)) if links else set()
    allowed = [link for link in links if link in known][:MAX_REPEATED_LINKS]
    return [_printable(url) for url in untrusted if url not in allowed]


def untrusted_loads(html_body: str, trusted_hosts: Sequence[str]) -> list[str]:
    """Return what this HTML would load without a click from untrusted hosts. Links are left out."""
    loads = (
        _printable(url)
        for url, use in _leaving_the_mail(html.find(html_body))
        if use is Use.UNKNOWN or (use is not Use.LINK and not is_on_host(url, trusted_hosts))
    )
    return list(dict.fromkeys(islice(loads, _MAX_UNTRUSTED)))


def links_in_mail(text_body: str, html_body: str) -> set[str]:
    """Return the links in a received mail, spelled as `violations` spells them when they are repeated."""
    found = [*text.find(text_body), *html.find(html_body)]
    links = {_as_browsers_read(url) for url, use in found if use is Use.LINK}
    # A link from an `href` loses its closing punctuation when it is repeated in text.
    return (links | {text.trim(link) for link in links}) - {""}


def is_on_host(url: str, hosts: Sequence[str]) -> bool:
    """Whether a web URL or bare domain is on one of the hosts. A host without a port allows every port.

    As with `attachment_hosts`, a host does not include its subdomains.
    """
    match = _WEB_URL.match(url)
    if not match or not hosts:
        return False
    names = {match["host"].lower()}
    if not match["host"].isascii():
        try:
            names.add(parse_url(f"//{match['host']}").host or "")
        except ValueError:
            return False
    port = int(match["port"] or (80 if (match["scheme"] or "").lower() == "http" else 443))
    return any(name in hosts or f"{name}:{port}" in hosts for name in names)


def _in_content(content: Content) -> Iterator[Found]:
    yield from text.find(content.text)
    if content.html:
        yield from html.find(content.html)
    for name, value in content.header_texts():
        yield from _in_header(name, value)
    for file in content.files:
        yield from files.find(file)


def _in_header(name: str, value: str) -> Iterator[Found]:
    if name.lower() in ("in-reply-to", "references"):
        value = _MESSAGE_ID.sub(" ", value)
    yield from text.find(name)
    for found in text.find(value):
        yield found._replace(use=Use.PICTURE) if _LOADED_HEADER.search(name) else found


def _leaving_the_mail(all_found: Iterable[Found], *, embedded: bool = False) -> Iterator[Found]:
    """Leave out the URLs that reach no server, such as `#top`, `cid:logo` and an address."""
    for found in all_found:
        url, use = _as_browsers_read(found.url), found.use
        if use is Use.UNKNOWN:
            yield found
        elif use is Use.DOCUMENT:
            # Even an attachment or a `data:` URL could load more, when it is read as a style sheet or page.
            if url:
                yield Found(url, use)
        elif (svg := _EMBEDDED_SVG.fullmatch(url)) and not embedded:
            yield from _leaving_the_mail(_in_embedded_svg(svg), embedded=True)
        elif not _is_local(url):
            yield Found(url, use)


def _is_local(url: str) -> bool:
    if url.startswith("#") or _EMBEDDED_MEDIA.match(url) or _ADDRESS_OR_NUMBER.fullmatch(url):
        return True
    # A relative URL leads nowhere, but clients put `http://` before one that begins like a host.
    first = re.split(r"[/?#\\]", url, maxsplit=1)[0]
    return not (_NOT_RELATIVE.match(url) or re.search(r"[@%]", first) or any(text.find(f"{first}/")))


def _in_embedded_svg(url: re.Match[str]) -> Iterator[Found]:
    data = unquote_to_bytes(url[2].encode(errors="replace"))
    if url[1].lower().rstrip().endswith("base64"):
        try:
            data = b64decode(data.partition(b"#")[0] + b"==")
        except ValueError:
            yield Found(url[0], Use.UNKNOWN)
            return
    yield from files.find(File("picture.svg", url[1], data))


def _as_browsers_read(url: str) -> str:
    return re.sub(r"[\t\r\n]", "", url.strip(_CONTROLS_AND_SPACE))


def _printable(url: str) -> str:
    """Shorten a URL, and replace the characters that a database would refuse to store."""
    return url[:_MAX_REPORTED_LENGTH].replace("\x00", "\ufffd").encode(errors="replace").decode()
