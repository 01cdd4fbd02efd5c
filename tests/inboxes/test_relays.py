"""Mail that a group or a contact form passes on is answered to its writer, who is never verified."""

import pytest

from config.provisioning.file import BadConfig
from inboxes.models import Message
from tests.support.calls import ADA, BO, mail, refused
from tests.support.inprocess import apply, work
from tests.support.threads import KNOWN

RELAY = "group@example.org"
LIST = {"List_Id": "<group.example.org>", "Precedence": "list"}
PASSED = {"Authentication_Results": "mx.example.com; dmarc=pass header.from=example.org"}


@pytest.fixture
def agent(new_agent):
    return new_agent(inbox={"relays": [" Group@Example.org"], "trusted_authserv_id": "mx.example.com"})


def relayed(subject, writer):
    return mail(subject, sender=RELAY, Reply_To=writer, In_Reply_To=KNOWN, **LIST, **PASSED)


def set_relays(agent, relays):
    apply(inboxes=[{"name": agent.name, "relays": relays}])


def test_only_a_relays_list_headers_are_ignored(agent):
    agent.receive(relayed("Person", ADA))
    agent.receive(mail("Away", sender=RELAY, Auto_Submitted="auto-replied", **LIST))
    agent.receive(mail("Other list", sender=BO, Reply_To=RELAY, **LIST))
    automated = {message["subject"]: message["automated"] for message in agent.messages()}
    assert automated == {"Person": False, "Away": True, "Other list": True}


def test_a_bad_entry_is_refused(agent):
    with pytest.raises(BadConfig, match="relays"):
        set_relays(agent, ["example.org"])


@pytest.mark.every_database
@pytest.mark.parametrize(("writer", "subscriber"), [(ADA, ADA), (RELAY, RELAY), (None, RELAY)])
def test_the_token_reads_and_covers_only_its_own_mail(agent, listen, run_for, writer, subscriber):
    agent.receive(mail("Real", sender=ADA, In_Reply_To=KNOWN, **PASSED))
    for other in (BO, RELAY, None):
        agent.receive(relayed("Other writer", other))
    listen(agent)
    run = run_for(agent, relayed("Mine", writer))
    [mine] = run.messages()
    assert [entry["subject"] for entry in run.call("read_email", id=mine["id"])["thread"]] == ["Mine"]
    refused(run.try_send(to=BO), 403, "recipient_not_allowed")
    assert run.send(to="subscriber", in_reply_to_inbound_id=mine["id"])["to"] == subscriber
    assert [message.subject for message in Message.objects.exclude(covered_by=None)] == ["Mine"]


def test_a_listeners_filters_do_not_trust_the_reply_to(agent, listen, endpoint):
    listen(agent, senders=[ADA])
    listen(agent, senders=[RELAY], verified_only=True)
    agent.receive(relayed("Help", ADA))
    work()
    [post] = endpoint.requests
    assert "run_token" not in post.json


@pytest.mark.parametrize(("before", "after"), [([RELAY], []), ([], [RELAY])])
def test_changing_the_relays_ends_tokens_and_withholds_queued_ones(
    agent, listen, run_for, endpoint, before, after
):
    set_relays(agent, before)
    listen(agent, include_automated=True)
    run = run_for(agent, relayed("Delivered", ADA))
    set_relays(agent, before)
    assert run.subjects() == ["Delivered"]
    agent.receive(relayed("Queued", ADA))
    set_relays(agent, after)
    work()
    refused(run.post("check_email"), 401, "unauthenticated")
    assert ["run_token" in post.json for post in endpoint.requests] == [True, False]


def test_a_reply_to_all_reaches_the_writer_and_not_the_relay(agent, listen, run_for, provider):
    listen(agent)
    run = run_for(agent, mail(sender=RELAY, Reply_To=ADA, To=RELAY, **LIST))
    run.call("reply_email", id=run.messages()[0]["id"], body_text="Done", all=True)
    work()
    assert [sent.recipients for sent in provider.sent] == [[ADA]]
