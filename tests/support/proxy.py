"""An HTTP proxy on loopback. Whatever host it is asked for, it connects only to one test server."""

import select
import socket
import threading
from contextlib import suppress
from http.client import parse_headers
from socketserver import StreamRequestHandler, ThreadingTCPServer


class _Handler(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        proxy = self.server.owner
        line = self.rfile.readline()
        method, target, _ = line.decode().split()
        headers = parse_headers(self.rfile)
        proxy.asked.append(f"{method} {target}")
        proxy.logins.append(headers["Proxy-Authorization"])
        if proxy.refusal:
            self.rfile.read(int(headers.get("Content-Length", 0)))
            self.wfile.write(proxy.refusal)
            return
        with socket.create_connection(proxy.upstream) as upstream, suppress(OSError):
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 Connection established\r\nVia: test\r\n\r\n")
            else:
                kept = [f"{name}: {value}\r\n" for name, value in headers.items() if "Proxy" not in name]
                upstream.sendall(line + "".join(kept).encode() + b"\r\n")
            other = {self.connection: upstream, upstream: self.connection}
            while ready := select.select(list(other), [], [], 10)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)


class Proxy:
    """Set `refusal` to the bytes that it should answer with instead of connecting."""

    def __init__(self, server):
        host, port = server.address.split(":")
        self.upstream, self.asked, self.logins, self.refusal = (host, int(port)), [], [], b""
        self._server = ThreadingTCPServer(("127.0.0.1", 0), _Handler)
        self._server.daemon_threads, self._server.owner = True, self
        self.address = f"127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
