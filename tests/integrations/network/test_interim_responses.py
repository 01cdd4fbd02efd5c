"""A 1xx response, such as 103 Early Hints, is followed by another response to the same request."""

import socket
from concurrent.futures import ThreadPoolExecutor

from integrations import network


def test_the_response_after_an_interim_one_is_never_taken_for_the_next_requests():
    def serve():
        with server.accept()[0] as first:
            first.recv(4096)
            first.sendall(b"HTTP/1.1 103 Early Hints\r\n\r\n")
            if first.recv(4096):  # The client used the connection again.
                first.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nfirst")
                return
        with server.accept()[0] as second:
            second.recv(4096)
            second.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nsecond")

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as threads:
        server.settimeout(30)
        threads.submit(serve)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        network.request("GET", url, seconds=30, max_bytes=100, public_only=False)
        assert network.request("GET", url, seconds=30, max_bytes=100, public_only=False).body == b"second"
