"""The operator's outgoing HTTP proxy, MAILWARD_HTTPS_PROXY."""

import re
import socket
from dataclasses import dataclass, field
from http.client import parse_headers
from urllib.parse import unquote, urlsplit

from django.conf import settings
from urllib3.util import make_headers

from integrations.network.sockets import Cutoff, Unreachable, authority, connect

WRONG_LOGIN = "The proxy refused the login (HTTP 407). Check the user and password in MAILWARD_HTTPS_PROXY."


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int
    login: str = field(repr=False)

    @property
    def headers(self) -> dict[str, str]:
        if not self.login:
            return {}
        return make_headers(proxy_basic_auth=self.login)

    def connect(self, cutoff: Cutoff) -> socket.socket:
        try:
            return connect(self.host, self.port, cutoff.left, public_only=False)
        except Unreachable as error:
            raise Unreachable(f"The proxy in MAILWARD_HTTPS_PROXY cannot be reached. {error}") from None

    def open_tunnel(self, connection: socket.socket, host: str, port: int) -> None:
        """Ask the proxy to join this connection to the host (RFC 9110, section 9.3.6)."""
        target = authority(host, port)
        headers = "".join(f"{name}: {value}\r\n" for name, value in {"Host": target, **self.headers}.items())
        connection.sendall(f"CONNECT {target} HTTP/1.1\r\n{headers}\r\n".encode("ascii"))
        # The buffer cannot swallow bytes of the tunnel, because in TLS the client speaks first.
        with connection.makefile("rb") as answer:
            status_line = re.match(rb"HTTP/1\.\d (\d{3})", answer.readline(4096))
            if status_line is None:
                raise Unreachable("The server in MAILWARD_HTTPS_PROXY did not answer as an HTTP proxy.")
            parse_headers(answer)
        status = int(status_line[1])
        if status == 407:
            raise Unreachable(WRONG_LOGIN)
        if not 200 <= status < 300:
            raise Unreachable(f"The proxy did not connect to {target}. It answered HTTP {status}.")


def proxy_for(host: str, port: int) -> Proxy | None:
    """Return the proxy for requests to this host, or None if they go directly."""
    if not settings.MAILWARD_HTTPS_PROXY:
        return None
    for entry in settings.MAILWARD_NO_PROXY:
        if entry.strip("[]") == host or entry == authority(host, port):
            return None
        if entry.startswith(".") and host.endswith(entry):
            return None
    url = urlsplit(settings.MAILWARD_HTTPS_PROXY)
    # Decode as Latin-1, because `make_headers` encodes with it, and so gets the original bytes back.
    login = unquote(f"{url.username}:{url.password or ''}", "latin-1") if url.username else ""
    return Proxy(str(url.hostname), url.port or 80, login)
