"""The real web server with Django behind it, in the test process."""

import asyncio
import socket
import threading
from contextlib import ExitStack

import pytest
import requests
from django.core.wsgi import get_wsgi_application
from django.db import connection

from config.server import worker
from integrations.lib.http import MIB

LARGE_FILE = 32 * MIB


class RunningServer:
    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = self.listener.getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}"
        self.clients = ExitStack()
        self.django = get_wsgi_application()
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()
        self.server = self.on_loop(self.start()).result()

    async def start(self):
        return worker.Server(self.application, self.listener)

    def on_loop(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def application(self, environ, start_response):
        if environ["PATH_INFO"] == "/large-file":
            start_response("200 OK", [])
            return (bytes(MIB) for _ in range(LARGE_FILE // MIB))
        try:
            return self.django(environ, start_response)
        finally:
            connection.close()

    def connect(self, data=b""):
        client = self.clients.enter_context(socket.create_connection(self.address, timeout=10))
        client.sendall(data)
        return client

    def post(self, path, key="", body=b"", **headers):
        """Send the headers and as much of the body as is given."""
        headers = {"Host": "localhost", "Authorization": f"Bearer {key}", **headers}
        lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
        return self.connect(f"POST {path} HTTP/1.1\r\n{lines}\r\n".encode() + body)

    def healthy(self):
        return requests.get(f"{self.url}/healthz", timeout=10).status_code == 200


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setattr(worker, "THREADS", 2)
    running = RunningServer()
    yield running
    running.clients.close()
    running.on_loop(running.server.stop()).result(30)
    running.loop.call_soon_threadsafe(running.loop.stop)
    running.thread.join()
    running.loop.close()
    assert running.server.quota.used == 0
