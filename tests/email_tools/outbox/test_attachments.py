"""Files by URL, and the limits on size. Every host here is one of the test's own, on loopback."""

import base64

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from email_tools.models import OutboundMessage
from email_tools.outbox import attachments
from tests.support.calls import ADA, refused
from tests.support.http import Reply, Server
from tests.support.inprocess import work


def by_url(url):
    return {"attachments": [{"filename": "a.pdf", "path": url}]}


def inline(size, filename="a.pdf"):
    return {"attachments": [{"filename": filename, "content": base64.b64encode(b"x" * size).decode()}]}


def unavailable(agent, url):
    response = agent.try_send(**by_url(url))
    assert refused(response, 400, "attachment_unavailable")["filename"] == "a.pdf"
    assert not OutboundMessage.objects.exists()
    return response.json()["error"]


def test_a_file_is_fetched_once_during_the_call_through_three_redirects(agent, files, provider):
    files.script = [*(Reply(302, headers={"Location": f"/{n}"}) for n in range(3)), Reply(200, b"%PDF")]
    arguments = {"subject": "Report", **by_url(files.url)}
    agent.send(**arguments)
    assert agent.send(**arguments)["duplicate"] and len(files.requests) == 4
    work()
    assert base64.b64encode(b"%PDF").decode() in str(provider.sent[0].payload)


def test_a_private_address_is_refused_by_name_and_after_a_redirect(new_agent, files, certificates):
    agent = new_agent()
    with Server(certificates) as unlisted, Server() as plain:
        files.script = [Reply(302, headers={"Location": url}) for url in (unlisted.url, plain.url)]
        for url in (unlisted.url, unlisted.url.replace("127.0.0.1", "localhost"), files.url):
            assert "private" in unavailable(agent, url)
        for url in (plain.url, files.url):
            assert "https" in unavailable(agent, url)
        assert unlisted.requests == plain.requests == []


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ([Reply(404)], "404"),
        ([Reply(200)], "empty"),
        ([Reply(302, headers={"Location": "/"})] * 4, "redirected"),
        ([Reply(200, b"x" * 100, drip=0.1)], "time"),
    ],
)
def test_a_file_that_does_not_come_refuses_the_call(new_agent, files, monkeypatch, script, why):
    if why == "time":
        monkeypatch.setattr(attachments, "FETCH_SECONDS", 0.5)
    files.script = list(script)
    assert why in unavailable(new_agent(), files.url)


def test_a_certificate_is_verified(new_agent, files, settings):
    settings.MAILWARD_CA_FILE = ""
    assert "certificate" in unavailable(new_agent(), files.url)


def test_attachment_hosts_narrow_the_hosts(new_agent, files):
    files.routes["/"] = Reply(200, b"x")
    assert "attachment hosts" in unavailable(new_agent(attachment_hosts=["files.example"]), files.url)
    assert not files.requests
    new_agent(attachment_hosts=["127.0.0.1"]).send(**by_url(files.url))


def test_a_call_that_is_refused_anyway_fetches_nothing(new_agent, files):
    refused(new_agent().try_send(to=ADA, **by_url(files.url)), 403, "recipient_not_allowed")
    refused(new_agent(hourly_limit=0).try_send(**by_url(files.url)), 429, "rate_limited")
    assert not files.requests


def test_files_and_bodies_share_one_limit(new_agent, files, monkeypatch):
    monkeypatch.setattr(attachments, "MAX_MAIL_BYTES", 1000)
    agent, files.routes["/"] = new_agent(), Reply(200, b"x" * 996)
    agent.send(body_text="four", **by_url(files.url))
    for arguments in (by_url(files.url), inline(996)):
        assert refused(agent.try_send(body_text="five.", **arguments), 413, "too_large")["limit"] == 1000


def test_the_providers_limits_are_refused_during_the_call(agent, kind):
    limit = {"postmark": 10_000_000, "resend": 40_000_000}[kind]
    assert refused(agent.try_send(**inline(limit * 3 // 4)), 413, "too_large")["limit"] == limit
    many = [f"{number}@example.org" for number in range(50)]
    assert "cc" in refused(agent.try_send(cc=many), 400, "invalid_arguments")["fields"]
    assert "attachments" in refused(agent.try_send(**inline(1, "a.EXE")), 400, "invalid_arguments")["fields"]


@pytest.mark.parametrize("content", ["Hello world", "plain text", "name,age\nAda,36"])
def test_plain_words_are_not_taken_for_base64(new_agent, content):
    response = new_agent().try_send(attachments=[{"filename": "a.txt", "content": content}])
    assert "base64" in str(refused(response, 400, "invalid_arguments")["fields"])


def test_a_status_never_loads_the_files(new_agent):
    agent = new_agent()
    message_id = agent.send(**inline(10))["message_id"]
    with CaptureQueriesContext(connection) as queries:
        agent.status(message_id)
    assert queries and not any("outboundfile" in query["sql"] for query in queries)


def test_a_body_over_the_limit_is_refused_unread(new_agent, client):
    headers = {"Authorization": f"Bearer {new_agent().key}"}
    response = client.generic("POST", "/api/v1/tools/send_email", headers=headers, CONTENT_LENGTH=61 << 20)
    assert refused(response, 413, "too_large")["limit"] == 60 << 20
