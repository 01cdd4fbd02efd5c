"""Opens TCP and TLS connections, with the check against private addresses and an overall deadline."""

import os
import socket
import ssl
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Self

import certifi
from django.conf import settings
from requests_hardened.ip_filter import InvalidIPAddress, get_ip_address

from integrations.lib.errors import UserFacingError


class Unreachable(UserFacingError):
    """No response arrived. If `sent` is false, the server certainly did not get a complete request."""

    sent = False


def tls_context(protocol: str) -> ssl.SSLContext:
    """Return a shared context that verifies certificates. HTTP needs its own, because it sets ALPN."""
    return _tls_context(protocol, settings.MAILWARD_CA_FILE)


@cache
def _tls_context(protocol: str, ca_file: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for file in filter(None, (certifi.where(), ca_file)):
        context.load_verify_locations(file)
    if protocol == "http":
        context.set_alpn_protocols(["http/1.1"])
    return context


class Cutoff:
    """A deadline that shuts down the sockets it watches when time is up.

    A socket's own timeout limits only one read, so a server that trickles bytes could outlast it.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds
        self._lock = threading.Lock()
        self._watched: list[socket.socket] = []

    @property
    def left(self) -> float:
        return max(self._end - time.monotonic(), 0.001)

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._end

    def watch(self, connection: socket.socket) -> None:
        with self._lock:
            # Keep a duplicate, because wrapping a socket in TLS detaches the original.
            self._watched.append(socket.socket(fileno=os.dup(connection.fileno())))
        if self.passed:
            raise TimeoutError

    def cut(self) -> None:
        with self._lock:
            for connection in self._watched:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        _watchdog.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watchdog.remove(self)
        with self._lock:
            while self._watched:
                self._watched.pop().close()


class _Watchdog:
    """One thread that enforces all cutoffs. Starting a timer's thread for each would slow every send."""

    CHECK_SECONDS = 0.05

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._cutoffs: set[Cutoff] = set()
        self._thread: threading.Thread | None = None

    def add(self, cutoff: Cutoff) -> None:
        with self._changed:
            self._cutoffs.add(cutoff)
            # A forked process does not inherit its parent's thread.
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._watch_forever, name="cutoffs", daemon=True)
                self._thread.start()
            self._changed.notify()

    def remove(self, cutoff: Cutoff) -> None:
        with self._changed:
            self._cutoffs.discard(cutoff)

    def _watch_forever(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._cutoffs)
                passed = {cutoff for cutoff in self._cutoffs if cutoff.passed}
                self._cutoffs -= passed
            for cutoff in passed:
                cutoff.cut()
            time.sleep(self.CHECK_SECONDS)


_watchdog = _Watchdog()


def _may_be_private(host: str, port: int) -> bool:
    spellings = (host, f"{host}:{port}", f"[{host}]", f"[{host}]:{port}")
    return any(spelling in settings.MAILWARD_PRIVATE_HOSTS for spelling in spellings)


def authority(host: str, port: int) -> str:
    """Return `host:port`, with an IPv6 address in brackets."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def resolve(host: str, port: int, *, public_only: bool) -> list[str]:
    """Return a host's first few addresses. With `public_only`, refuse a host that has any private one."""
    try:
        found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if public_only and not _may_be_private(host, port):
            for address in found:
                get_ip_address(address, port, allow_loopback=False)
    except InvalidIPAddress:
        raise Unreachable(
            f"The host {host} has a private address. Only an operator can allow that, "
            f"by adding {host}:{port} to MAILWARD_PRIVATE_HOSTS."
        ) from None
    except (OSError, UnicodeError):
        raise Unreachable(f"The host {host} was not found. Check its spelling.") from None
    return found[:4]


def connect(host: str, port: int, seconds: float, *, public_only: bool) -> socket.socket:
    """Open a TCP connection to the address that was checked, so that DNS rebinding cannot change it."""
    host, end = host.lower().strip("[]"), time.monotonic() + seconds
    found = resolve(host, port, public_only=public_only)
    failure: OSError = TimeoutError()
    for tried, address in enumerate(found):
        try:
            share = max(end - time.monotonic(), 0.001) / (len(found) - tried)
            connection = socket.create_connection((address, port), share)
        except OSError as error:
            failure = error
        else:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.settimeout(seconds)
            return connection
    raise Unreachable(explain(failure, host, port))


def explain(error: BaseException, host: str, port: int) -> str:
    """Describe a connection error for a user, without quoting it, since it may hold a URL or a secret."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and len(causes) < 10:
        causes.append(cause)
    for cause in causes:
        if isinstance(cause, Unreachable):
            return str(cause)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"The certificate of {host} is not trusted ({cause.verify_message.rstrip('.')}). "
                "Check the host's name, or have the operator add its CA with MAILWARD_CA_FILE."
            )
        if isinstance(cause, ConnectionRefusedError):
            return f"{host} refused the connection on port {port}. Check the port."
        if isinstance(cause, TimeoutError):
            return f"{host} did not answer in time on port {port}."
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
            return f"{host} does not speak TLS on port {port}. Check the port."
    return f"The connection to {host} on port {port} failed or was cut off."
