"""A proxy in front of Dovecot that passes lines on as they come, as IDLE needs, and can misbehave."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress


class IdleProxy(socketserver.ThreadingTCPServer):
    """`from_client` and `from_server` change each line on its way. `commands` lists what clients sent."""

    daemon_threads = True

    def __init__(self, dovecot):
        super().__init__(("127.0.0.1", 0), _Session)
        self.dovecot, self.port = dovecot, self.server_address[1]
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(dovecot.certificates / "server.pem", dovecot.certificates / "server.key")
        self.commands, self.clients = [], set()
        self.behave()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def behave(self):
        self.from_client = self.from_server = lambda line: line

    def count(self, word):
        return sum(word in command for command in self.commands)

    def cut_off(self):
        """End every connection without a word."""
        for client in list(self.clients):
            with suppress(OSError), socket.fromfd(client.fileno(), client.family, client.type) as plain:
                plain.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.cut_off()
        self.shutdown()
        self.server_close()


class _Session(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, dovecot = self.server, self.server.dovecot
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        trust = ssl.create_default_context(cafile=dovecot.ca_file)
        with (
            suppress(OSError),
            proxy.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection((dovecot.host, dovecot.port)) as plain,
            trust.wrap_socket(plain, server_hostname=dovecot.host) as server,
        ):
            proxy.clients.add(client)
            try:
                self.relay(client, server)
            finally:
                proxy.clients.discard(client)

    def relay(self, client, server):
        proxy, partial = self.server, {client: b"", server: b""}
        for side in partial:
            side.settimeout(0.01)  # A TLS record may hold no data, such as a session ticket.
        while True:
            for side in select.select(list(partial), [], [])[0]:
                try:
                    data = side.recv(1 << 16)
                except TimeoutError:
                    continue
                if not data:
                    return
                *lines, partial[side] = (partial[side] + data).split(b"\n")
                lines = [line + b"\n" for line in lines]
                if side is client:
                    proxy.commands += [line.decode().strip() for line in lines]
                target, change = (
                    (server, proxy.from_client) if side is client else (client, proxy.from_server)
                )
                if changed := b"".join(map(change, lines)):
                    target.settimeout(5)
                    target.sendall(changed)
                    target.settimeout(0.01)
