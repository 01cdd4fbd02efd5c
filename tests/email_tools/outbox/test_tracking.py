"""How a provider's delivery webhooks change a mail's status."""

from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from email_tools.models import DeliveryEvent, Suppression
from email_tools.outbox.worker import SendDispatcher
from tests.support.calls import ADA, BO, OWNER, generate_secret, refused
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, logged, work
from tests.support.providers import Taken, event_for, signed


def send(agent, **arguments):
    message_id = agent.send(**arguments)["message_id"]
    work()
    return message_id


def recipients(agent, message_id):
    found = agent.call("check_email_status", message_id=message_id)["recipients"]
    return {one["address"]: one["status"] for one in found}


def test_each_recipient_has_a_status_and_a_repeat_is_stored_once(agent, post_event):
    message_id = send(agent, cc=[ADA, BO])
    for _ in range(2):
        post_event(agent, "delivered", OWNER)
        post_event(agent, "soft", ADA)
    result = agent.call("check_email_status", message_id=message_id)
    assert [event["type"] for event in result["events"]] == ["queued", "sent", "delivered", "bounced"]
    assert result["status"] == "bounced"
    assert recipients(agent, message_id) == {OWNER: "delivered", ADA: "bounced", BO: "sent"}
    assert len(logged("email.delivered")) == len(logged("email.bounced")) == 1


def test_the_order_of_events_does_not_matter(agent, post_event):
    for order in permutations(["delivered", "soft", "complained"]):
        message_id = send(agent)
        for event_type in order:
            post_event(agent, event_type, OWNER)
        assert agent.status(message_id) == "complained"
        Suppression.objects.all().delete()


@pytest.mark.parametrize(
    ("event_type", "suppresses"), [("hard", True), ("complained", True), ("soft", False)]
)
def test_suppression(agent, post_event, event_type, suppresses):
    send(agent, to=ADA, cc=[BO])
    post_event(agent, event_type, ADA.upper())
    agent.send(to=BO)
    if suppresses:
        refused(agent.try_send(bcc=[ADA]), 403, "recipient_suppressed")
        Suppression.objects.all().delete()
    assert agent.send(to=ADA)["status"] == "queued"


def test_an_event_may_come_before_our_own_record_of_the_send(agent, post_event):
    message_id, dispatcher = agent.send()["message_id"], SendDispatcher(agent.row.integration_id)
    [job] = dispatcher.claim([]).jobs
    outcome = dispatcher.work(job)
    post_event(agent, "delivered", OWNER)
    dispatcher.record_results([(job, outcome)])
    assert agent.status(message_id) == "delivered" and len(logged("email.sent")) == 1


def test_an_event_resolves_an_uncertain_send(agent, provider, post_event):
    provider.script = [Taken(Reply(500))]
    message_id = send(agent)
    post_event(agent, "delivered", OWNER)
    assert agent.status(message_id) == "delivered"


def test_events_that_are_not_about_our_mail_change_nothing(agent, new_agent, provider, kind, post_event):
    message_id = send(agent)
    before = DeliveryEvent.objects.count()
    post_event(new_agent({"provider": kind}), "hard", OWNER)
    post_event(agent, "hard", ADA)
    unused = {"RecordType": "Open", "type": "email.opened"}
    assert agent.hook("events", *signed(SIGNING_SECRET, unused)).status_code == 200
    for malformed in ([], {}, {"RecordType": "Bounce", "type": "email.bounced", "data": 1}):
        refused(agent.hook("events", *signed(SIGNING_SECRET, malformed)), 400, "invalid_arguments")
    agent.events_token = "wrong"
    refused(
        agent.hook("events", *event_for(provider.sent[0], "hard", OWNER, SIGNING_SECRET)), 404, "not_found"
    )
    assert agent.status(message_id) == "sent"
    assert DeliveryEvent.objects.count() == before and not Suppression.objects.exists()


@pytest.mark.parametrize("kind", ["resend"])
def test_resend_events_need_a_fresh_signature(agent, provider):
    message_id = send(agent)
    data = {"email_id": provider.sent[0].id, "to": [OWNER]}
    event, old = {"type": "email.delivered", "data": data}, datetime.now(UTC) - timedelta(hours=1)
    for post in ((event,), signed(generate_secret(), event), signed(SIGNING_SECRET, event, at=old)):
        refused(agent.hook("events", *post), 401, "unauthenticated")
    assert agent.status(message_id) == "sent"
    agent.hook("events", *signed(SIGNING_SECRET, event))
    assert agent.status(message_id) == "delivered"


@pytest.mark.every_database
@pytest.mark.parametrize("kind", ["resend"])
def test_a_resend_event_may_name_several_recipients(agent, provider):
    message_id = send(agent, cc=[ADA, BO])
    data = {"email_id": provider.sent[0].id, "to": [OWNER, BO]}
    agent.hook("events", *signed(SIGNING_SECRET, {"type": "email.delivered", "data": data}))
    assert recipients(agent, message_id) == {OWNER: "delivered", ADA: "sent", BO: "delivered"}


@pytest.mark.every_database
@pytest.mark.parametrize("kind", ["postmark"])
def test_recipients_that_postmark_drops_show_as_failed(agent, provider):
    message = (
        f"Message OK, but will not deliver to these inactive addresses: {ADA}, {BO}. Inactive recipients are"
    )
    provider.script = [Taken(Reply(200, {"ErrorCode": 0, "MessageID": "id", "Message": message}))]
    message_id = send(agent, cc=[ADA, BO])
    assert recipients(agent, message_id) == {OWNER: "sent", ADA: "failed", BO: "failed"}
    assert agent.status(message_id) == "sent"
