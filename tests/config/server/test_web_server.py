"""The real web server with Django behind it, in this process, and clients that misbehave."""

import asyncio
import errno
import http.client
import io
import json
import socket
import tempfile
import threading
from contextlib import suppress

import pytest
import requests

from config.server import exchange, spool, worker
from inboxes.models import Message
from integrations.lib.http import MIB
from tests.support.calls import mail, send_arguments
from tests.support.waiting import until
from tests.support.web_server import LARGE_FILE

pytestmark = pytest.mark.usefixtures("database")
SEND = "/api/v1/tools/send_email"


@pytest.fixture
def agent(new_agent):
    return new_agent()


def answer(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        return response.status, json.loads(response.read()).get("code")


def test_more_slow_clients_than_threads_block_nobody(web, agent):
    for _ in range(4):
        web.post(SEND, agent.key, b"{", Content_Length=100)
        web.post(SEND, agent.key, b"{", Content_Length=10 * MIB)
        web.post(f"/hooks/inbound/{agent.inbound_token}", body=b"1\r\n{\r\n", Transfer_Encoding="chunked")
        web.post(SEND, "wrong", Content_Length=MIB)
        web.connect(b"POST /mcp HTTP/1.1\r\nHost: loc")
        web.connect(b"GET /large-file HTTP/1.1\r\nHost: localhost\r\n\r\n")
        web.connect()
    assert web.healthy()
    body = json.dumps(send_arguments()).encode()
    assert answer(web.post(SEND, agent.key, body, Content_Length=len(body))) == (200, None)


def test_healthz_answers_while_all_threads_are_busy(web):
    done = threading.Event()
    for _ in range(worker.THREADS):
        web.on_loop(web.server.threads.run(done.wait))
    try:
        assert web.healthy()
    finally:
        done.set()


@pytest.mark.parametrize("size", [100, 10 * MIB])
@pytest.mark.parametrize("expect", [{}, {"Expect": "100-continue"}])
def test_a_wrong_key_is_refused_without_the_body(web, size, expect):
    client = web.post(SEND, "wrong", Content_Length=size, **expect)
    assert client.recv(12) == b"HTTP/1.1 401"


def test_a_body_that_is_stated_to_be_too_large_is_refused_unread(web, agent):
    assert answer(web.post(SEND, agent.key, Content_Length=60 * MIB + 1)) == (413, "too_large")


def test_a_client_that_sends_all_of_a_refused_body_gets_the_refusal(web):
    client = web.post(SEND, "wrong", bytes(20 * MIB), Content_Length=20 * MIB)
    assert answer(client) == (401, "unauthenticated")


def test_a_chunked_body_ends_at_the_limit(web, agent, monkeypatch):
    monkeypatch.setattr("email_tools.api.base.MAX_BODY_BYTES", MIB)
    client = web.post(SEND, agent.key, b"200000\r\n" + bytes(2 * MIB), Transfer_Encoding="chunked")
    assert answer(client) == (413, "too_large")


def test_a_body_is_asked_for_once_the_key_is_good(web, agent):
    body = json.dumps(send_arguments()).encode()
    client = web.post(SEND, agent.key, Content_Length=len(body), Expect="100-continue")
    assert client.recv(100).startswith(b"HTTP/1.1 100")
    client.sendall(body)
    assert answer(client) == (200, None)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_mail_is_stored_once_and_whole(web, agent, chunked):
    raw = mail(body="word\n" * 100_000)
    url = f"{web.url}/hooks/inbound/{agent.inbound_token}"
    data = iter([raw[:1000], raw[1000:]]) if chunked else raw
    assert requests.post(url, data, headers={"Content-Type": "message/rfc822"}, timeout=30).ok
    assert bytes(Message.objects.get().content.raw) == raw


@pytest.mark.parametrize("hangs_up", [False, True])
def test_part_of_a_mail_is_never_stored(web, agent, monkeypatch, hangs_up):
    if not hangs_up:
        monkeypatch.setattr(exchange, "STALL_SECONDS", 0.2)
    path = f"/hooks/inbound/{agent.inbound_token}"
    client = web.post(path, body=mail(), Content_Length=5000, Content_Type="message/rfc822")
    if hangs_up:
        client.shutdown(socket.SHUT_WR)
        assert client.recv(100) == b""
    else:
        assert answer(client) == (408, "unavailable")
    assert not Message.objects.exists()


def test_only_a_fast_enough_transfer_extends_its_deadline(monkeypatch):
    now = 0
    monkeypatch.setattr(exchange, "time", type("Clock", (), {"monotonic": lambda: now}))
    trickle, steady, burst = exchange.Deadline(), exchange.Deadline(), exchange.Deadline()
    burst.extend(100 * MIB)
    while now < 30:
        now += 1
        trickle.extend(1)
        steady.extend(exchange.MIN_BYTES_PER_SECOND)
    assert trickle.seconds_left < 0 and burst.seconds_left < 0 < steady.seconds_left


def test_stalled_headers_are_cut_off(monkeypatch, request):
    monkeypatch.setattr(worker, "HEADER_SECONDS", 0.1)
    assert request.getfixturevalue("web").connect(b"GET /healthz HTTP/1.1\r\nHo").recv(100) == b""


def test_a_client_that_does_not_read_is_cut_off(web, monkeypatch):
    monkeypatch.setattr(exchange, "STALL_SECONDS", 0.2)
    client = web.connect(b"GET /large-file HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert client.recv(12) == b"HTTP/1.1 200"
    until(lambda: web.server.quota.used == 0, "the temporary file to go")
    assert len(b"".join(iter(lambda: client.recv(MIB), b""))) < LARGE_FILE


def test_a_client_that_reads_gets_all_of_a_large_file(web):
    assert requests.get(f"{web.url}/large-file", timeout=30).content == bytes(LARGE_FILE)


def test_a_full_quota_refuses_large_bodies_only(web, agent, monkeypatch):
    monkeypatch.setattr(spool, "DISK_BYTES", MIB)
    assert answer(web.post(SEND, agent.key, bytes(2 * MIB), Content_Length=2 * MIB)) == (503, "unavailable")
    assert requests.get(f"{web.url}/large-file", timeout=30).status_code == 503
    assert web.healthy()


def test_connections_are_limited(web, monkeypatch):
    monkeypatch.setattr(worker, "MAX_CONNECTIONS", 1)
    first = web.connect()
    assert web.connect().recv(100) == b""
    first.close()

    def accepts():
        with suppress(requests.ConnectionError):
            return web.healthy()

    until(accepts, "a free connection")


def test_a_form_that_comes_late_reaches_the_admin(web):
    token = "a" * 32
    body = f"csrfmiddlewaretoken={token}&username=&password=".encode()
    form = {"Content_Type": "application/x-www-form-urlencoded", "Cookie": f"csrftoken={token}"}
    client = web.post("/admin/login/", Content_Length=len(body), Expect="100-continue", **form)
    assert client.recv(100).startswith(b"HTTP/1.1 100")
    client.sendall(body)
    assert client.recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize("length", ["-1", "ten", "1, 2"])
def test_a_malformed_length_is_a_bad_request(web, agent, length):
    assert web.post(SEND, agent.key, Content_Length=length).recv(12) == b"HTTP/1.1 400"


def test_stopping_finishes_a_request_in_flight(web, agent):
    body = json.dumps(send_arguments()).encode()
    client = web.post(SEND, agent.key, Content_Length=len(body), Expect="100-continue")
    client.recv(100)
    web.on_loop(web.server.stop())
    until(lambda: web.server.stopping, "the stop to begin")
    client.sendall(body)
    assert answer(client) == (200, None)


@pytest.mark.parametrize("target", ["http://localhost/healthz", "http://[malformed/healthz"])
def test_a_whole_url_as_the_target_is_read_for_its_path(web, target):
    assert answer(web.connect(f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())) == (200, None)


def test_a_request_that_comes_as_idle_connections_are_closed_is_not_run(web, monkeypatch):
    """Its connection is about to be closed, so it would have its effect and lose its response."""
    client = web.connect(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert answer(client) == (200, None)
    close_all = worker.LimitedHTTPServer.close_all_connections
    received = []

    async def close_after_a_request(server):
        monkeypatch.setattr(worker.LimitedHTTPServer, "close_all_connections", close_all)
        client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        received.append(await asyncio.to_thread(client.recv, 12))
        await close_all(server)

    monkeypatch.setattr(worker.LimitedHTTPServer, "close_all_connections", close_after_a_request)
    web.on_loop(web.server.stop()).result(30)
    assert received == [b""]


@pytest.mark.parametrize("size", [spool.MEMORY_BYTES + 100, MIB])
def test_a_disk_that_fills_during_an_upload_asks_for_a_retry(web, agent, monkeypatch, size):
    class NearlyFullDisk(io.BytesIO):
        def write(self, data):
            if self.tell() + len(data) > spool.MEMORY_BYTES + 50:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    # Buffered like a real file, so that a small write fails only when it is flushed.
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: io.BufferedRandom(NearlyFullDisk(), 2 * MIB))
    assert answer(web.post(SEND, agent.key, bytes(size), Content_Length=size)) == (503, "unavailable")
