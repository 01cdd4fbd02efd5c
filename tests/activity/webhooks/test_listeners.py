"""Listeners: their filters, signatures, retries and run tokens."""

import pytest
from standardwebhooks import Webhook

from activity.models import Activity, WebhookDelivery
from activity.webhooks import delivery
from inboxes.inbound import push
from inboxes.ingest import Incoming, ingest
from tests.email_tools.api.test_tokens import VERIFIED
from tests.support.calls import ADA, BO, OWNER, mail, refused
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, pass_time, work


def delivered_subjects(endpoint):
    work()
    return sorted(request.json["data"]["subject"] for request in endpoint.requests)


def test_a_webhook_is_signed_and_the_log_holds_no_body(new_agent, listen, endpoint):
    agent = new_agent()
    listen(agent, allow_tools=False)
    agent.receive(mail("Help", "Private words"))
    work()
    [request], [message] = endpoint.requests, agent.messages()
    event = Webhook(SIGNING_SECRET).verify(request.body, dict(request.headers))
    assert set(event) == {"type", "timestamp", "data"} and event["type"] == "message.received"
    for name in ("id", "thread_id", "inbox", "from", "subject", "new_text"):
        assert event["data"][name] == message[name]
    assert "Private" not in str(list(Activity.objects.values()))


@pytest.mark.parametrize(
    ("keys", "subjects"),
    [
        ({}, ["Invoice", "Lunch"]),
        ({"senders": ["BO@example.org"]}, ["Lunch"]),
        ({"subject_contains": "INVO"}, ["Invoice"]),
        ({"include_automated": True}, ["Away", "Invoice", "Lunch"]),
        ({"include_backfill": True}, ["Invoice", "Lunch", "Old", "Older"]),
        ({"inbox": None}, ["Elsewhere", "Invoice", "Lunch"]),
        ({"event": "email.sent"}, ["Out"]),
        ({"event": "email.*"}, ["Out", "Out"]),
        ({"event": "*"}, ["Invoice", "Lunch"]),
        ({"active": False}, []),
    ],
)
def test_filters(new_agent, listen, endpoint, keys, subjects):
    agent, other = new_agent(), new_agent()
    listen(agent, **keys)
    agent.receive(mail("Invoice"))
    agent.receive(mail("Lunch", sender=BO))
    agent.receive(mail("Away", Auto_Submitted="auto-replied"))
    ingest(agent.inbox, [Incoming(mail("Old"), backfill=True), Incoming(mail("Older"), history=True)])
    other.receive(mail("Elsewhere"))
    agent.send(subject="Out")
    other.send(subject="Another agent's")
    assert delivered_subjects(endpoint) == subjects
    assert all(("run_token" in r.json) == (r.json["type"] == "message.received") for r in endpoint.requests)


def test_it_is_retried_for_a_day_under_one_id_and_can_be_replayed(new_agent, listen, endpoint):
    agent = new_agent()
    listen(agent)
    endpoint.script = [
        Reply(500, b"mwr_echoed-token"),
        Reply(302, headers={"Location": endpoint.url}),
        Reply(404),
    ]
    agent.receive(mail())
    for wait, attempts in (
        ({"seconds": 0}, 1),
        ({"seconds": 1}, 1),
        ({"seconds": 5}, 2),
        ({"hours": 24}, 3),
        ({"days": 1}, 3),
    ):
        pass_time(**wait)
        assert len(delivered_subjects(endpoint)) == attempts
        assert "echoed" not in WebhookDelivery.objects.get().answer
    assert WebhookDelivery.objects.values_list("status", "answer_status").get() == ("failed", 404)
    delivery.replay(WebhookDelivery.objects.get())
    assert len(delivered_subjects(endpoint)) == 4 and WebhookDelivery.objects.get().status == "delivered"
    assert len({request.headers["webhook-id"] for request in endpoint.requests}) == 1
    assert len(agent.using(endpoint.requests[-1].json["run_token"]).messages()) == 1


def test_attempts_share_their_sends_and_answer_the_sender_once(new_agent, listen, endpoint, run_for):
    agent = new_agent()
    listen(agent)
    endpoint.script = [Reply(500)]
    first = run_for(agent, mail())
    answer = first.send(to=ADA, subject="First wording")
    pass_time(seconds=6)
    work()
    second = agent.using(endpoint.requests[1].json["run_token"])
    assert second.send(to=ADA, subject="Second wording") == {**answer, "duplicate": True}
    second.send(to=OWNER), first.send(to=OWNER)
    refused(second.try_send(to=OWNER), 403, "token_exhausted")


def test_verified_only_withholds_the_token_but_not_the_webhook(new_agent, listen, endpoint):
    agent = new_agent(inbox={"trusted_authserv_id": "mx.example.com"})
    listen(agent, verified_only=True)
    agent.receive(mail("Forged"))
    agent.receive(VERIFIED + mail("Real"))
    assert delivered_subjects(endpoint) == ["Forged", "Real"]
    assert [r.json["data"]["subject"] for r in endpoint.requests if "run_token" in r.json] == ["Real"]


def test_a_test_message_can_be_answered_only_to_the_owner(new_agent, listen, endpoint):
    agent = new_agent(allowlist=["*"])
    listen(agent)
    push.test_message(agent.inbox, ADA)
    work()
    event = endpoint.requests[0].json
    run = agent.using(event["run_token"])
    assert event["data"]["test"] is True
    assert refused(run.try_send(to=ADA), 403, "recipient_not_allowed")["power_user_email_allowed"] is False
    run.send(to="owner", in_reply_to_inbound_id=event["data"]["id"])
