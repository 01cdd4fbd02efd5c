"""Downloads untrusted URLs, from an agent or in a provider's response, with protection against SSRF."""

import time
from collections.abc import Sequence
from urllib.parse import urljoin

from urllib3.util import parse_url

from integrations.lib.errors import UserFacingError
from integrations.network.http import request
from integrations.network.sockets import Unreachable

MAX_REDIRECTS = 3


class DownloadFailed(UserFacingError):
    pass


class DownloadTooLarge(DownloadFailed):
    pass


def download(url: str, *, max_bytes: int, deadline: float, hosts: Sequence[str] = ()) -> bytes:
    """Return the file at a public HTTPS URL, or raise DownloadFailed.

    `deadline` is a value of `time.monotonic()`. If `hosts` is not empty, the URL and every redirect
    must lead to one of them.
    """
    try:
        for _ in range(MAX_REDIRECTS + 1):
            check_url(url, hosts)
            seconds = max(deadline - time.monotonic(), 0.001)
            response = request("GET", url, seconds=seconds, max_bytes=max_bytes, public_only=True)
            if response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
                url = urljoin(url, response.headers["Location"])
            elif response.status != 200:
                raise DownloadFailed(f"Its server answered with HTTP {response.status}.")
            elif response.cut:
                raise DownloadTooLarge("The file is too large.")
            else:
                return response.body
    except Unreachable as error:
        raise DownloadFailed(str(error)) from None
    except ValueError:
        raise DownloadFailed("This is not a valid URL.") from None
    raise DownloadFailed(f"It was redirected more than {MAX_REDIRECTS} times.")


def check_url(url: str, hosts: Sequence[str]) -> None:
    """Raise DownloadFailed if the URL itself is not allowed. This uses no network, not even DNS."""
    try:
        parts = parse_url(url)  # The parser that the request will use.
    except ValueError:
        raise DownloadFailed("This is not a valid URL.") from None
    if parts.scheme != "https" or not parts.host:
        raise DownloadFailed("Only https:// URLs are fetched, after a redirect too.")
    if parts.auth:
        raise DownloadFailed("A URL with a user name or password is not fetched.")
    if hosts and {parts.host, f"{parts.host}:{parts.port or 443}"}.isdisjoint(hosts):
        raise DownloadFailed(f"{parts.host} is not among this agent's attachment hosts: {', '.join(hosts)}.")
