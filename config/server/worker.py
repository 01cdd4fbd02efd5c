"""The HTTP server of one web process, and two ways to run it: under gunicorn, or by itself."""

import asyncio
import ctypes
import faulthandler
import os
import platform
import resource
import signal
import socket
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from gunicorn.workers.base import Worker
from tornado.http1connection import HTTP1Connection
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPConnection, HTTPServerConnectionDelegate
from tornado.iostream import IOStream

from config.server.exchange import Exchange
from config.server.spool import DiskQuota
from config.server.threads import RequestThreads
from config.server.wsgi import Application
from inboxes.waiting.watcher import Watcher
from integrations.lib.http import MIB

THREADS = 32
# How many further requests may be in a long wait, such as for the conversion of a file.
MAX_WAITING = 200
# How many requests that have waited for mail may run at once. One mail can wake hundreds of them.
MAX_RESUMED = 4
MAX_CONNECTIONS = 2000
# The time limit for a request's headers, counted from when the connection opened or the last response
# ended.
# Heroku's router reuses a connection for up to 90 idle seconds, and a request fails if we close it first.
HEADER_SECONDS = 95.0
# A process whose event loop has stood still for this long is ended, so that it is started again.
HUNG_SECONDS = 120
# How long the requests in flight may take once the process has been told to stop.
STOP_SECONDS = 35
# Some builds of Python, such as conda-forge's, lack this name. 25 is its value on Linux.
TCP_NOTSENT_LOWAT = getattr(socket, "TCP_NOTSENT_LOWAT", 25)


class LimitedHTTPServer(HTTPServer):
    """Closes new connections while MAX_CONNECTIONS are open."""

    open_connections = 0

    def handle_stream(self, stream: IOStream, address: tuple[Any, ...]) -> None:
        if self.open_connections >= MAX_CONNECTIONS:
            stream.close()
            return
        self.open_connections += 1
        super().handle_stream(stream, address)

    def on_close(self, server_conn: object) -> None:
        self.open_connections -= 1
        super().on_close(server_conn)


class Server(HTTPServerConnectionDelegate):
    """Serves a WSGI application on a listening socket. Create it on a running event loop."""

    def __init__(self, application: Application, listener: socket.socket) -> None:
        self.application = application
        self.port: int = listener.getsockname()[1]
        self.threads = RequestThreads("request", THREADS, MAX_WAITING)
        # /healthz does not queue behind other requests, or a busy process would be taken for dead.
        self.health_threads = RequestThreads("health", 2)
        self.watcher = Watcher()
        self.resumed = asyncio.Semaphore(MAX_RESUMED)
        self.quota = DiskQuota()
        self.stopping = False
        # Set once the last request has been answered. No other may start after that.
        self.stopped = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._http = LimitedHTTPServer(
            self,
            idle_connection_timeout=HEADER_SECONDS,
            max_buffer_size=MIB,
            max_body_size=sys.maxsize,  # Each route has its own limit, which Exchange enforces.
        )
        # Without this, the kernel buffers megabytes for a slow reader, and we would see its progress too
        # late to keep its deadline from passing.
        listener.setsockopt(socket.IPPROTO_TCP, TCP_NOTSENT_LOWAT, MIB // 8)
        listener.setblocking(False)
        self._http.add_socket(listener)

    def start_request(self, server_conn: object, request_conn: HTTPConnection) -> Exchange:
        assert isinstance(request_conn, HTTP1Connection)
        return Exchange(self, request_conn)

    def start_task(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def stop(self) -> None:
        """Stop accepting connections, end the waits, finish the requests in flight, and close the rest."""
        self.stopping = True
        self._http.stop()
        self.watcher.stop()
        while self._tasks:
            await asyncio.wait(self._tasks)
        self.stopped = True
        await self._http.close_all_connections()
        self.threads.shutdown()
        self.health_threads.shutdown()
        await asyncio.to_thread(self.watcher.join)


class WebWorker(Worker):
    """The gunicorn worker class. It runs a Server until gunicorn stops it or dies."""

    def run(self) -> None:
        _raise_open_file_limit()
        _return_freed_memory()
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        server = Server(self.wsgi, self.sockets[0].sock)
        while self.alive and self.ppid == os.getppid():
            self.notify()
            await asyncio.sleep(0.25)
        await server.stop()


def run_alone(application: Application, listener: socket.socket) -> None:
    """Run a Server in this process until SIGTERM or SIGINT. If it hangs, the process exits."""
    _raise_open_file_limit()
    _return_freed_memory()
    asyncio.run(_serve_alone(application, listener))


async def _serve_alone(application: Application, listener: socket.socket) -> None:
    server, stop = Server(application, listener), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    while not stop.is_set():
        # Each call replaces the last one's timer, which runs even if no Python code can.
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 5)
    faulthandler.dump_traceback_later(STOP_SECONDS, exit=True)
    await server.stop()


def _raise_open_file_limit() -> None:
    """Each connection may also have a temporary file, and the usual soft limit is 1,024 open files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(3 * MAX_CONNECTIONS, hard)), hard))


def _return_freed_memory() -> None:
    """By default glibc gives threads their own heaps, and each stays as large as its largest request was.

    Use two heaps, and give large blocks back to the system as soon as they are freed. See mallopt(3).
    """
    if platform.libc_ver()[0] == "glibc":
        m_mmap_threshold, m_arena_max = -3, -8
        libc = ctypes.CDLL(None)
        libc.mallopt(m_arena_max, 2)
        libc.mallopt(m_mmap_threshold, MIB // 2)
