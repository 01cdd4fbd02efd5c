"""A reply repeats the subject and sender of a received mail, so its events are as private as that inbox."""

import pytest
from django.contrib.auth.models import User

from activity.models import Activity, WebhookDelivery
from activity.webhooks import delivery
from inboxes.models import Inbox
from integrations.lib.errors import UserFacingError
from tests.support.calls import ADA, mail
from tests.support.erasure import erase_inbox
from tests.support.inprocess import work


@pytest.fixture
def agent(new_agent):
    agent = new_agent(allowlist=[ADA])
    agent.receive(mail("Private"))
    return agent


def give_inbox_to_a_member(agent):
    Inbox.objects.filter(name=agent.name).update(owner=User.objects.create(username="member"))


def reply_and_send_another(agent):
    [received] = agent.messages()
    agent.send(to=ADA, subject="Re: Private", in_reply_to_inbound_id=received["id"])
    agent.send(subject="Unrelated")


def subjects(requests):
    return {request.json["data"]["subject"] for request in requests}


def test_only_listeners_with_access_get_events_of_a_reply_in_a_members_inbox(
    agent, new_agent, listen, endpoint
):
    shared = new_agent()
    shared.inbox.agents.add(agent.row)
    listeners = {
        "all-inboxes": {"inbox": None, "agent": None},
        "names-another-inbox": {"inbox": shared.name, "agent": None},
        "names-the-inbox": {"agent": None},
        "agent-is-granted": {"inbox": None},
    }
    for name, keys in listeners.items():
        listen(agent, event="email.*", allow_tools=False, url=endpoint.url + name, **keys)
    give_inbox_to_a_member(agent)
    reply_and_send_another(agent)
    work()
    received = {name: subjects(r for r in endpoint.requests if r.path == f"/{name}") for name in listeners}
    assert received == {
        "all-inboxes": {"Unrelated"},
        "names-another-inbox": {"Unrelated"},
        "names-the-inbox": {"Unrelated", "Re: Private"},
        "agent-is-granted": {"Unrelated", "Re: Private"},
    }
    assert not WebhookDelivery.objects.filter(status="failed").exists()


def test_a_replys_waiting_event_stops_when_the_inbox_becomes_a_members(agent, listen, endpoint):
    listen(agent, event="email.queued", inbox=None, agent=None, allow_tools=False)
    reply_and_send_another(agent)
    give_inbox_to_a_member(agent)
    work()
    assert subjects(endpoint.requests) == {"Unrelated"}
    with pytest.raises(UserFacingError, match="no longer"):
        delivery.replay(WebhookDelivery.objects.get(status="failed"))


def test_deleting_an_inbox_deletes_the_webhooks_about_its_replies(agent, listen, endpoint):
    listen(agent, event="email.*", inbox=None, agent=None, allow_tools=False)
    reply_and_send_another(agent)
    assert WebhookDelivery.objects.count() == 2
    erase_inbox(agent.inbox)
    work()
    assert "Private" not in str(list(WebhookDelivery.objects.values("payload")))
    assert subjects(endpoint.requests) == {"Unrelated"}
    assert Activity.objects.filter(type="email.sent").count() == 1
