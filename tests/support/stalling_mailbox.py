"""An IMAP server that greets, offers STARTTLS and then never answers again."""

import socketserver
import threading
from contextlib import suppress


class StallingServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Session)
        self.port = self.server_address[1]
        self.clients = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add_inboxes(self, product, count):
        """Call this before starting the worker, which must be allowed to reach this server."""
        product.env["MAILWARD_PRIVATE_HOSTS"] = f"127.0.0.1:{self.port}"
        mailbox = {"kind": "imap", "host": "127.0.0.1", "port": self.port, "security": "starttls"}
        mailbox |= {"username": "ada", "password_env": product.secret("password")}
        product.apply(inboxes=[{"name": f"slow-{number}", **mailbox} for number in range(count)])

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.clients.append(self.client_address)
        with suppress(OSError):
            self.wfile.write(b"* OK ready\r\n")
            tag = self.rfile.readline().partition(b" ")[0]
            self.wfile.write(b"* CAPABILITY IMAP4rev1 STARTTLS\r\n" + tag + b" OK done\r\n")
            self.rfile.read()
