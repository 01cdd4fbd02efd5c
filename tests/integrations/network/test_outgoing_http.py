"""Outgoing HTTP, directly and through the operator's proxy."""

import base64
import gzip
import time

import pytest

from integrations import network
from integrations.network import connections
from tests.support.http import Reply
from tests.support.proxy import Proxy


def post(url, **options):
    usual = {"seconds": 5, "max_bytes": 100, "body": b"words", "public_only": False}
    return network.request("POST", url, **{**usual, **options})


def download(url):
    return network.download(url, max_bytes=100, deadline=time.monotonic() + 5)


@pytest.fixture
def proxy(files, settings):
    with Proxy(files) as server:
        settings.MAILWARD_HTTPS_PROXY = f"http://ann:p%40ss@{server.address}"
        yield server


def test_https_is_tunnelled_and_only_the_proxy_sees_its_login(files, proxy):
    assert post(files.url + "a?b=c").ok
    assert proxy.asked == [f"CONNECT {files.address}"]
    assert proxy.logins == ["Basic " + base64.b64encode(b"ann:p@ss").decode()]
    [seen] = files.requests
    assert (seen.path, seen.body, seen.headers["Host"]) == ("/a?b=c", b"words", files.address)
    assert "Proxy-Authorization" not in seen.headers


def test_plain_http_is_forwarded(endpoint, settings):
    with Proxy(endpoint) as proxy:
        settings.MAILWARD_HTTPS_PROXY = f"http://ann:secret@{proxy.address}"
        assert post(endpoint.url + "hook").ok
        assert proxy.asked == [f"POST {endpoint.url}hook"] and proxy.logins[0]
        assert endpoint.requests[0].body == b"words"
        proxy.refusal = b"HTTP/1.1 407 Log in\r\nContent-Length: 0\r\n\r\n"
        settings.MAILWARD_HTTPS_PROXY = f"http://ann:wrong@{proxy.address}"
        with pytest.raises(network.Unreachable, match="refused the login") as caught:
            post(endpoint.url)
        assert not caught.value.sent


def test_the_certificate_is_checked_through_the_proxy(files, proxy, settings):
    settings.MAILWARD_CA_FILE = ""
    with pytest.raises(network.Unreachable, match="not trusted"):
        post(files.url)
    assert proxy.asked and not files.requests


def test_a_private_attachment_url_never_reaches_the_proxy(files, proxy, settings):
    settings.MAILWARD_PRIVATE_HOSTS = []
    assert post(files.url).ok  # It leaves an open tunnel, which the download must not be given.
    for url in (files.url, files.url.replace("127.0.0.1", "localhost")):
        with pytest.raises(network.DownloadFailed, match="private address"):
            download(url)
    assert len(proxy.asked) == len(files.requests) == 1


def test_a_redirect_to_a_private_host_never_reaches_the_proxy(files, proxy):
    files.script = [Reply(302, headers={"Location": files.url.replace("127.0.0.1", "localhost")})]
    with pytest.raises(network.DownloadFailed, match="private address"):
        download(files.url)
    assert len(proxy.asked) == 1


def test_the_proxy_is_given_the_checked_address_of_an_attachment_and_not_its_name(files, proxy, settings):
    named = files.address.replace("127.0.0.1", "localhost")
    settings.MAILWARD_PRIVATE_HOSTS = [named]
    files.script = [Reply(body=b"file")]
    assert download(f"https://{named}/") == b"file"
    assert "localhost" not in proxy.asked[0] and files.requests[0].headers["Host"] == named


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        (b"HTTP/1.1 407 Log in\r\n\r\n", "refused the login"),
        (b"HTTP/1.1 403 No\r\n\r\n", "It answered HTTP 403"),
        (b"220 mail server\r\n", "did not answer as an HTTP proxy"),
    ],
)
def test_a_refusal_by_the_proxy_is_named_and_counts_as_not_sent(files, proxy, refusal, message):
    proxy.refusal = refusal
    with pytest.raises(network.Unreachable, match=message) as caught:
        post(files.url)
    assert not caught.value.sent and not files.requests


def test_listed_hosts_are_reached_directly(files, proxy, settings):
    for entry in ("127.0.0.1", files.address):
        settings.MAILWARD_NO_PROXY = [entry]
        assert post(files.url).ok
    assert not proxy.asked


def test_an_idle_connection_is_reused_only_briefly(files, proxy, monkeypatch):
    monkeypatch.setattr(connections, "REUSE_SECONDS", 60)
    assert post(files.url).ok and post(files.url).ok
    assert len(proxy.asked) == 1
    monkeypatch.setattr(connections, "REUSE_SECONDS", 0)
    assert post(files.url).ok
    assert len(proxy.asked) == 2


def test_an_answer_that_was_cut_short_does_not_spill_into_the_next(endpoint):
    endpoint.script = [Reply(body=b"x" * 200_000), Reply(body=b"next")]
    assert post(endpoint.url).cut
    assert post(endpoint.url).body == b"next"


def test_a_server_that_closes_after_each_answer_is_connected_to_again(endpoint):
    endpoint.routes["/"] = Reply(body=b"whole", headers={"Connection": "close"})
    assert [post(endpoint.url).body for _ in range(2)] == [b"whole", b"whole"]


def test_a_compressed_answer_is_capped_by_its_real_size(endpoint):
    endpoint.script = [Reply(body=gzip.compress(b"x" * 10_000), headers={"Content-Encoding": "gzip"})]
    response = post(endpoint.url)
    assert response.cut and response.body == b"x" * 100


@pytest.mark.parametrize("reply", [Reply(0), Reply(body=b"x" * 500, drip=0.1)])
def test_a_request_without_a_whole_answer_counts_as_sent(endpoint, reply):
    endpoint.script = [reply]
    with pytest.raises(network.Unreachable) as caught:
        post(endpoint.url, seconds=2 if reply.drip else 30)
    assert caught.value.sent
