from datetime import timedelta
from unittest import mock
from uuid import uuid4

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from inboxes.mime import documents
from inboxes.models import Inbox, WaiterCount, Words
from integrations.queue import heartbeats
from tests.support.calls import mail, refused
from tests.support.claims import claim, give_up
from tests.support.documents import receive_file
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, apply, pass_time, work

pytestmark = pytest.mark.every_database


@pytest.fixture
def scrape(client, settings):
    settings.MAILWARD_METRICS_TOKEN = "token"

    def read():
        text = client.get("/metrics", headers={"Authorization": "Bearer token", "Host": "10.0.0.1"}).text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return {(s.name.removeprefix("mailward_"), *s.labels.values()): s.value for s in samples}

    return read


def test_it_is_closed_without_its_token(client, settings):
    refused(client.get("/metrics", headers={"Authorization": "Bearer "}), 404, "not_found")
    settings.MAILWARD_METRICS_TOKEN = "token"
    for header in ("", "Bearer wrong", "Bearer tökén", "token"):
        refused(client.get("/metrics", headers={"Authorization": header}), 401, "unauthenticated")


def test_queue_age_and_outcomes(new_agent, provider, scrape):
    agent, provider.script = new_agent(), [Reply(503)]
    agent.send()
    agent.send(send_in="1d")
    pass_time(minutes=10)
    assert scrape()["queue_age_seconds", "send"] >= 600
    work()
    figures = scrape()
    assert figures["queue_age_seconds", "send"] < 600 <= figures["unsent_age_seconds", agent.name]
    assert figures["outbox_mail", "queued"] == figures["outbox_mail", "scheduled"] == 1
    pass_time(minutes=1)
    work()
    figures = scrape()
    assert (figures["events_last_hour", "email.sent"], figures["unsent_age_seconds", agent.name]) == (1, 0)


def test_poll_lag_and_listener_failures(new_agent, endpoint, scrape):
    name, agent = 'a "box"', new_agent()
    apply(
        inboxes=[
            {"name": name, "kind": "imap", "host": "imap.example", "username": "a", "password_env": "b"}
        ],
        listeners=[{"name": "app", "url": endpoint.url, "secret_env": SIGNING_SECRET}],
    )
    Inbox.objects.filter(name=name).update(next_poll_at=timezone.now() - timedelta(hours=1), last_error="No")
    endpoint.routes["/"] = Reply(500)
    agent.receive(mail())
    work()
    figures = scrape()
    assert figures["poll_lag_seconds", name] >= 3600 and figures["inbox_failing", name] == 1
    assert figures["listener_failures", "listener", "app", "retrying"] == 1
    pass_time(days=2)
    work()
    assert scrape()["listener_failures", "listener", "app", "given_up"] == 1


def test_full_health_names_what_is_down(database, client, scrape):
    assert client.get("/healthz").status_code == 200
    for part in ("send", "poll"):
        heartbeats.record(part)
    response = client.get("/healthz?full=1")
    assert (response.status_code, response.json()["down"]) == (503, ["beat"])
    assert (scrape()["up", "send"], scrape()["up", "beat"]) == (1, 0)
    heartbeats.record("beat")
    assert client.get("/healthz?full=1").json()["down"] == ["broker"]
    heartbeats.record("broker")
    assert client.get("/healthz?full=1").status_code == 200


def test_it_counts_the_search_entries_that_wait_to_be_rebuilt(scrape, new_agent):
    new_agent().receive(mail())
    assert scrape()[("search_entries_outdated",)] == 0
    Words.objects.update(inbox_id=None, language=None)
    assert scrape()[("search_entries_outdated",)] == 1


def test_it_adds_up_the_waiting_calls_of_the_processes_that_are_alive(database, scrape):
    for count, age in ((2, 0), (3, 10), (40, 60)):
        WaiterCount.objects.create(process=uuid4(), count=count, at=timezone.now() - timedelta(seconds=age))
    assert scrape()[("waiting_calls",)] == 5


def test_it_counts_the_threads_that_can_be_claimed_and_those_given_up(new_agent, scrape):
    agent = new_agent(key={"issues_tokens": True})
    agent.receive(mail())
    give_up(agent)
    for _ in range(3):
        agent.receive(mail())
    claim(agent)
    values = scrape()
    assert [values["claim_threads", agent.name, state] for state in ("claimable", "given_up")] == [2, 1]


def test_conversions_by_outcome(new_agent, scrape, monkeypatch):
    outcomes = [documents.ConversionInterrupted("Slow."), "Text", documents.Unreadable("Damaged."), "Text"]
    monkeypatch.setattr(documents, "document_text", mock.Mock(side_effect=outcomes))
    agent = new_agent()
    for content in (b"%PDF-1.5", b"%PDF-1.6", b"%PDF-1.7"):
        file = receive_file(agent, content)
        agent.post("read_attachment", id=file)
        agent.post("read_attachment", id=file)
    figures = scrape()
    counts = [figures["conversions_total", name] for name in ("converted", "unreadable", "interrupted")]
    assert counts == [2, 1, 1]
