"""Checks the attachments of an outgoing mail, and downloads those that were given as a URL."""

import mimetypes
import time
from dataclasses import dataclass, replace

from urllib3.util import parse_url

from email_tools.models import OutboundMessage
from integrations import network
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal, invalid, too_large
from integrations.lib.http import MIB
from integrations.providers import File

MAX_FILES = 20
MAX_MAIL_BYTES = 40 * MIB
FETCH_SECONDS = 30


@dataclass(frozen=True)
class Given:
    """An attachment as the caller gave it: either its `content`, or the URL to fetch it from in `path`.

    Stored duplicate fingerprints are computed from these fields, so they must not change.
    """

    filename: str
    content_type: str
    content_id: str
    content: bytes = b""
    path: str = ""

    @property
    def file(self) -> File:
        return File(self.filename, self.content_type, self.content_id, self.content)


def guess_type(filename: str) -> str:
    """Guess a content type from the name. A compressed file (.tar.gz) is not of its inner type."""
    content_type, compression = mimetypes.guess_type(f"/{filename}")
    return content_type if content_type and not compression else "application/octet-stream"


def _too_large() -> Refusal:
    return too_large(f"Files and bodies together hold more than {MAX_MAIL_BYTES // MIB} MiB.", MAX_MAIL_BYTES)


def _unavailable(given: Given, reason: str) -> Refusal:
    return Refusal(
        "attachment_unavailable",
        f"{given.filename} could not be attached. {reason}",
        hint="Give a public HTTPS URL that this agent may use, or the file itself as base64 `content`.",
        filename=given.filename,
    )


def _bytes_left(message: OutboundMessage, files: list[Given]) -> int:
    """Return how many more bytes the mail may hold."""
    body_bytes = len(message.text.encode()) + len(message.html.encode())
    return MAX_MAIL_BYTES - body_bytes - sum(len(given.content) for given in files)


def check(caller: Caller, message: OutboundMessage, files: list[Given]) -> None:
    """Make the checks that need no network: whether each URL is allowed, and the total size."""
    for given in files:
        if given.path:
            _check_url(caller, given)
    if _bytes_left(message, files) < 0:
        raise _too_large()


def check_size(file_bytes: int) -> None:
    """Refuse stored files by their sizes, before any of them is loaded."""
    if file_bytes > MAX_MAIL_BYTES:
        raise _too_large()


def _check_url(caller: Caller, given: Given) -> None:
    if caller.confined:
        raise invalid({"attachments": ["This token cannot attach by URL. Give base64 `content`."]})
    # A schedule's run reads strangers' mail with nobody watching, and a URL can carry data out.
    if caller.run and caller.run.endpoint_id and not caller.agent.attachment_hosts:
        raise _unavailable(given, "A scheduled run attaches by URL only from the agent's attachment_hosts.")
    try:
        network.check_url(given.path, caller.agent.attachment_hosts)
    except network.DownloadFailed as error:
        raise _unavailable(given, str(error)) from None


def log_data(files: list[Given]) -> dict[str, str]:
    """Describe a fetch for the activity log. Only hosts are named, since the rest of a URL may be secret."""
    names = [(parse_url(given.path).host or "")[:255] for given in files if given.path]
    hosts = ", ".join(dict.fromkeys(names))
    return {"hosts": hosts, "detail": f"Attachments by URL from {hosts}."}


def fetch(message: OutboundMessage, files: list[Given], *, seconds: float) -> list[Given]:
    """Return the files with every URL downloaded, within `seconds` in all. Raise Refusal if one fails."""
    deadline = time.monotonic() + seconds
    bytes_left = _bytes_left(message, files)
    hosts = message.agent.attachment_hosts
    fetched = []
    for given in files:
        if given.path:
            try:
                content = network.download(given.path, max_bytes=bytes_left, deadline=deadline, hosts=hosts)
            except network.DownloadTooLarge:
                raise _too_large() from None
            except network.DownloadFailed as error:
                raise _unavailable(given, str(error)) from None
            if not content:
                raise _unavailable(given, "The file is empty.")
            bytes_left -= len(content)
            given = replace(given, content=content, path="")
        fetched.append(given)
    return fetched
