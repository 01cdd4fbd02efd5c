"""A proxy in front of Dovecot that answers chosen commands as Gmail or Microsoft 365 would."""

import re
import socket
import socketserver
import ssl
import threading
from contextlib import suppress


class ImapProxy(socketserver.ThreadingTCPServer):
    """Set `answer` to a function of a command line. It returns None to let Dovecot answer, or the answer.

    `rewrite` changes each line that Dovecot sends. `commands` lists what clients have sent.
    """

    daemon_threads = True

    def __init__(self, dovecot):
        super().__init__(("127.0.0.1", 0), _Session)
        self.dovecot, self.port = dovecot, self.server_address[1]
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(dovecot.certificates / "server.pem", dovecot.certificates / "server.key")
        self.commands = []
        self.behave()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def behave(self):
        self.answer = lambda command: None
        self.rewrite = lambda line: line

    def refuse(self, pattern, answer):
        self.answer = lambda command: answer if re.search(pattern, command) else None

    def count(self, word):
        return sum(word in command for command in self.commands)

    def __exit__(self, *_):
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
            client.makefile("rb") as commands,
            server.makefile("rb") as answers,
        ):
            client.sendall(answers.readline())
            for line in commands:
                tag, _, command = line.decode().strip().partition(" ")
                proxy.commands.append(command)
                answer = proxy.answer(command)
                if answer is None:
                    server.sendall(line)
                    if literal := re.search(rb"\{(\d+)\}\r\n", line):
                        client.sendall(answers.readline())
                        server.sendall(commands.read(int(literal[1])) + commands.readline())
                    client.sendall(b"".join(map(proxy.rewrite, _up_to_status(answers, tag))))
                elif answer.startswith("BYE"):
                    client.sendall(f"* {answer}\r\n".encode())
                    return
                else:
                    client.sendall(f"{tag} {answer}\r\n".encode())


def _up_to_status(answers, tag):
    for line in answers:
        yield line
        if line.startswith(f"{tag} ".encode()):
            return
