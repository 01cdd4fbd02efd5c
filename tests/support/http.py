"""An HTTP server on loopback that records what it is asked."""

import json
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import free_port


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes
    at: float = field(default_factory=time.time)
    client_port: int = 0

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """A body that is not bytes goes as JSON. `drip` is a pause before each byte; status 0 hangs up."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drip: float = 0


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        length = int(self.headers.get("Content-Length") or 0)
        request = Request(self.command, self.path, self.headers, self.rfile.read(length))
        if len(request.body) < length:  # The client was killed halfway.
            return
        request.client_port = self.client_address[1]
        self.server.owner.requests.append(request)
        reply = self.server.owner.answer(request)
        time.sleep(reply.delay)
        if not reply.status:
            self.close_connection = True
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in [bytes([byte]) for byte in content] if reply.drip else [content]:
            time.sleep(reply.drip)
            self.wfile.write(piece)

    do_POST = do_PUT = do_GET

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class Server:
    """Answers from `script` first, then from `routes`, and else with an empty 200."""

    def __init__(self, certificates=None):
        self.requests, self.script, self.routes = [], [], {}
        self._http = ThreadingHTTPServer(("127.0.0.1", free_port()), _Handler)
        self._http.socket.listen(512)
        self._http.owner = self
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
            self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        self.address = f"127.0.0.1:{self._http.server_port}"
        self.url = f"{'https' if certificates else 'http'}://{self.address}/"

    def answer(self, request):
        return self.script.pop(0) if self.script else self.routes.get(request.path, Reply())

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
