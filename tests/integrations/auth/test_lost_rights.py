"""Run tokens and webhooks stop when the permission that they came from is taken away."""

import pytest
from django.contrib.auth.models import User

from activity.log import record
from activity.models import Listener, WebhookDelivery
from activity.webhooks import delivery
from inboxes.models import Inbox
from integrations.lib.errors import UserFacingError
from integrations.models import ApiKey
from tests.support.calls import ADA, BO, mail, refused
from tests.support.inprocess import work


def change(model, **values):
    row = model.objects.get()
    for name, value in values.items():
        setattr(row, name, value)
    row.save()


@pytest.mark.parametrize(
    ("name", "value"),
    [("issues_tokens", False), ("active", False), ("context", "scheduler"), ("digest", "rotated")],
)
def test_a_keys_tokens_stay_dead_when_the_change_is_undone(new_agent, name, value):
    agent = new_agent(key={"issues_tokens": True})
    token, before = agent.token(subscriber=ADA), getattr(ApiKey.objects.get(), name)
    change(ApiKey, name="renamed")
    token.call("check_email")
    for step in (value, before):
        change(ApiKey, **{name: step})
        refused(token.post("check_email"), 401, "unauthenticated")
    agent.token(subscriber=ADA).call("check_email")


def test_a_token_that_an_earlier_release_left_alive_is_dead(new_agent):
    token = new_agent(key={"issues_tokens": True}).token(subscriber=ADA)
    ApiKey.objects.update(issues_tokens=False)
    refused(token.post("check_email"), 401, "unauthenticated")
    change(ApiKey, issues_tokens=True)
    refused(token.post("check_email"), 401, "unauthenticated")


@pytest.mark.parametrize(
    ("name", "value"),
    [("allow_tools", False), ("active", False), ("agent_id", None), ("verified_only", True)],
)
def test_a_listeners_tokens_stay_dead_when_the_change_is_undone(new_agent, listen, run_for, name, value):
    agent = new_agent()
    listen(agent)
    token, before = run_for(agent, mail()), getattr(Listener.objects.get(), name)
    change(Listener, subject_contains="Invoice")
    token.call("check_email")
    for step in (value, before):
        change(Listener, **{name: step})
        refused(token.post("check_email"), 401, "unauthenticated")


@pytest.mark.parametrize("narrowed", [{"verified_only": True}, {"trust_reply_to": []}])
def test_a_waiting_webhook_gets_no_token_that_its_listener_now_withholds(
    new_agent, listen, endpoint, narrowed
):
    agent = new_agent()
    listen(agent, trust_reply_to=[ADA])
    agent.receive(mail(Reply_To=BO))
    change(Listener, **narrowed)
    work()
    assert "run_token" not in endpoint.requests[0].json


@pytest.mark.parametrize(
    ("is_admin", "listener", "receives"),
    [
        (False, {"inbox": None, "agent": None}, False),
        (False, {"inbox": None, "agent": "other"}, False),
        (False, {"inbox": None}, True),
        (False, {"agent": None}, True),
        (True, {"inbox": None, "agent": None}, True),
    ],
)
def test_which_listeners_get_the_events_of_a_members_inbox(
    new_agent, listen, endpoint, is_admin, listener, receives
):
    User.objects.create(username="maria", is_superuser=is_admin)
    agent = new_agent(inbox={"owner": "maria"}, owner="maria")
    if listener.get("agent"):
        listener = {**listener, "agent": new_agent().name}
    listen(agent, event="*", allow_tools=False, **listener)
    agent.receive(mail())
    record("inbox.poll_failed", inbox_id=agent.inbox.pk, data={"inbox": agent.name, "error": "No"})
    work()
    assert len(endpoint.requests) == WebhookDelivery.objects.count() == (2 if receives else 0)


def test_waiting_webhooks_and_replays_stop_when_the_inbox_becomes_a_members(new_agent, listen, endpoint):
    agent = new_agent()
    listen(agent, inbox=None, agent=None, allow_tools=False)
    agent.receive(mail("Posted"))
    work()
    agent.receive(mail("Waiting"))
    Inbox.objects.update(owner=User.objects.create(username="maria"))
    work()
    posted, waiting = WebhookDelivery.objects.order_by("pk")
    assert (len(endpoint.requests), waiting.status, waiting.answer) == (1, "failed", delivery.NO_INBOX_ACCESS)
    with pytest.raises(UserFacingError, match="no longer has access"):
        delivery.replay(posted)
