"""Finds the URLs in the attachments that a mail client may display: HTML, SVG, CSS, invitations and mail."""

import re
from collections.abc import Iterator

from email_tools.policy.guard import file_text
from email_tools.policy.guard.content import File
from email_tools.policy.guard.finders import css, html, text
from email_tools.policy.guard.finders.types import Found, Use, unknown

_MARKUP_SUFFIXES = (".htm", ".html", ".shtml", ".svg", ".svgz", ".xht", ".xhtml", ".xml", ".xsl", ".hta")
_MARKUP_TYPE = re.compile(r"html|svg|[/+]xml|/xsl")
# Browsers and some mail clients go by the first bytes of a file, whatever it is called.
_STARTS_AS_MARKUP = re.compile(rb"[\s\xef\xbb\xbf\xfe\xff]*+<[a-zA-Z!?]")
_GZIP = b"\x1f\x8b"


def find(file: File) -> Iterator[Found]:
    try:
        for part in file_text.unpack(file):
            yield from _in_file(part, in_mail=part is not file)
    except file_text.TooComplex:
        yield unknown(file.name)


def _in_file(file: File, *, in_mail: bool) -> Iterator[Found]:
    name, content_type = file.name.lower().rstrip(". "), file.content_type.lower().partition(";")[0].strip()
    is_markup = name.endswith(_MARKUP_SUFFIXES) or _MARKUP_TYPE.search(content_type.replace("openxml", ""))

    if is_markup and file.data.startswith(_GZIP):
        yield unknown(file.name)
    elif is_markup or _STARTS_AS_MARKUP.match(file.data[:4096].replace(b"\x00", b"")):
        for source in file_text.decodings(file):
            yield from html.find(source)
    if name.endswith(".css") or content_type == "text/css":
        for source in file_text.decodings(file):
            yield from css.find(source)
    if name.endswith((".ics", ".vcs")) or "calendar" in content_type:
        for source in file_text.decodings(file):
            yield from _in_invitation(source)
    if in_mail and content_type == "text/plain":
        for source in file_text.decodings(file):
            yield from text.find(source)


def _in_invitation(source: str) -> Iterator[Found]:
    unfolded = re.sub(r"\r?\n[ \t]", "", source)
    for line in unfolded.split("\n"):
        line = re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nN" else escape[1], line)
        name = re.split("[:;]", line, maxsplit=1)[0].upper()
        if name in ("ATTACH", "IMAGE", "SOURCE"):
            yield from (Found(found.url, Use.PICTURE) for found in text.find(line))
        elif name not in ("PRODID", "UID"):  # These often hold a domain, and are not shown.
            # Calendars show a description as HTML.
            yield from html.find(line) if "<" in line else text.find(line)
