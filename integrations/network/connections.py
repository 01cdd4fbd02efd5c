"""Opens HTTP connections, directly or through the proxy, and keeps idle ones briefly for reuse.

urllib3's own pools are not used: they have no public way to check an address before connecting to it,
or to tell whether a request was written whole.
"""

import socket
import ssl
import threading
import time
from dataclasses import dataclass
from typing import Any

from urllib3.connection import HTTPConnection

from integrations.network.proxy import Proxy
from integrations.network.sockets import Cutoff, Unreachable, connect, resolve

# A server may close an idle connection just as we write to it, and then nobody knows whether it read
# the request. So only a connection that was in use a moment ago is used again.
REUSE_SECONDS = 1


@dataclass(frozen=True)
class Route:
    """Where a connection leads, and how. Only requests with equal routes share a connection."""

    host: str
    port: int
    tls: ssl.SSLContext | None
    proxy: Proxy | None
    public_only: bool

    @property
    def tunnelled(self) -> bool:
        """Whether to use CONNECT. Plain HTTP normally does not, as many proxies tunnel only to port 443.

        With `public_only` it must, so that the proxy connects to the address that was checked.
        """
        return self.proxy is not None and (self.tls is not None or self.public_only)


class Connection(HTTPConnection):
    """HTTP over a socket that is already open. `request` collects the bytes, and `flush` writes them."""

    def __init__(self, route: Route, opened: socket.socket) -> None:
        super().__init__(route.host, route.port)
        self.route = route
        self.sock = opened
        self.idle_since = 0.0
        self._unsent: list[bytes] = []

    def send(self, data: Any) -> None:
        self._unsent.append(data)

    def flush(self) -> None:
        pieces, self._unsent = self._unsent, []
        # A small request goes in one write, so that a process that dies sends all of it or nothing.
        if sum(map(len, pieces)) < 1 << 20:
            pieces = [b"".join(pieces)]
        for piece in pieces:
            self.sock.sendall(piece)


_idle: list[Connection] = []  # Oldest first.
_idle_lock = threading.Lock()


def take(route: Route, cutoff: Cutoff) -> Connection:
    """Return an idle connection or open a new one. The cutoff will close it if time runs out."""
    connection = _take_idle(route)
    if connection is None:
        return Connection(route, _open(route, cutoff))
    cutoff.watch(connection.sock)
    return connection


def give_back(connection: Connection) -> None:
    """Keep a connection for reuse. Its response must have been read to the end, and its cutoff be over."""
    with _idle_lock:
        connection.idle_since = time.monotonic()
        _idle.append(connection)


def _take_idle(route: Route) -> Connection | None:
    with _idle_lock:
        while _idle and time.monotonic() - _idle[0].idle_since > REUSE_SECONDS:
            _idle.pop(0).close()
        connection = next((idle for idle in reversed(_idle) if idle.route == route), None)
        if connection is None:
            return None
        _idle.remove(connection)
    if not connection.is_connected:
        connection.close()
        return None
    return connection


def _open(route: Route, cutoff: Cutoff) -> socket.socket:
    if route.proxy is None:
        opened = connect(route.host, route.port, cutoff.left, public_only=route.public_only)
    elif route.tunnelled:
        opened = _open_tunnel(route, route.proxy, cutoff)
    else:
        opened = route.proxy.connect(cutoff)
    try:
        cutoff.watch(opened)
        if route.tls:
            return route.tls.wrap_socket(opened, server_hostname=route.host.rstrip("."))
        return opened
    except BaseException:
        opened.close()
        raise


def _open_tunnel(route: Route, proxy: Proxy, cutoff: Cutoff) -> socket.socket:
    targets = [route.host]
    if route.public_only:
        # The proxy is given the checked address. Given the name, it could resolve it to a private one.
        targets = resolve(route.host, route.port, public_only=True)
    for target in targets:
        opened = proxy.connect(cutoff)
        try:
            cutoff.watch(opened)
            proxy.open_tunnel(opened, target, route.port)
            return opened
        except Unreachable as error:
            opened.close()
            failure = error
        except BaseException:
            opened.close()
            raise
    raise failure
