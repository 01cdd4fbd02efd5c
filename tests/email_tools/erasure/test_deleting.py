"""Deleting an agent, an inbox or an integration leaves nothing of it, and touches nothing else."""

import io
import json

import pytest
from django.core.management import call_command
from django.db.models import F

from activity.models import Activity, Listener, Schedule
from config.ops import housekeeping
from email_tools.erasure import delete_agent, delete_inbox, delete_integration, worker
from email_tools.models import Erasure, OutboundMessage
from email_tools.outbox import accept, compose
from email_tools.outbox.worker import SendDispatcher
from inboxes.ingest import Incoming, ingest
from inboxes.models import Inbox, Message, Thread
from integrations.lib.errors import Refusal
from integrations.models import Agent, ApiKey, Integration, Secret
from tests.support.calls import ADA, OWNER, mail, refused
from tests.support.erasure import columns_with, files_with
from tests.support.inprocess import SIGNING_SECRET, apply, logged, pass_time, work

pytestmark = pytest.mark.every_database


def test_an_inbox_leaves_no_trace(new_agent, converse, marker):
    doomed, other = new_agent(allowlist=["*"]), new_agent(allowlist=["*"])
    converse(doomed, f"{marker}@example.org", marker)
    converse(other, ADA, "bystander")
    planted, before = columns_with(marker), columns_with("bystander")
    assert {
        *("inboxes.Content.raw", "inboxes.Words.words", "inboxes.Conversion.text"),
        *("inboxes.ThreadAddress.address", "inboxes.InboxThreadKey.sender", "integrations.Run.subscriber"),
        *("email_tools.OutboundFile.content", "email_tools.Action.arguments"),
        *("activity.Activity.data", "activity.WebhookDelivery.payload"),
    } <= planted

    delete_inbox(doomed.inbox, "admin")
    worker.run_due()
    assert (columns_with(marker), files_with(marker)) == (set(), set())
    assert columns_with("bystander") == before
    assert not Erasure.objects.exists() and Inbox.with_deleted.count() == 1
    assert len(logged("message.received")) == 2


def test_an_agent_leaves_no_trace_and_received_mail_stays(new_agent, endpoint, listen_to_all, marker):
    person = f"{marker}@example.org"
    agent = new_agent(
        allowlist=[person, ADA], owner_email=f"{marker}@example.com", key={"issues_tokens": True}
    )
    hook = {"name": agent.name, "agent": agent.name, "url": endpoint.url, "secret_env": SIGNING_SECRET}
    apply(listeners=[hook], schedules=[{**hook, "cron": "0 7 * * *", "prompt": marker}])
    for subject in ("Answered", "Reply waits", "Open"):
        agent.receive(mail(subject))
    answered, waits, _ = (str(uid) for uid in Message.objects.order_by("pk").values_list("uid", flat=True))
    agent.call("reply_email", id=answered, body_text=marker)
    agent.token(subscriber=person).send(to=person, subject=marker)
    agent.try_send(to=f"{marker}@example.net")
    agent.call(
        "confirm_action", tool="send_email", arguments={"to": person, "subject": "x", "body_text": "x"}
    )
    work()
    started = OutboundMessage.objects.get(to=person).internet_message_id
    agent.receive(mail("Away", In_Reply_To=started, Auto_Submitted="auto-replied"))
    agent.call("reply_email", id=waits, body_text=marker)
    statuses, secrets = dict(Thread.objects.values_list("pk", "status")), Secret.objects.count()

    delete_agent(agent.row, "admin")
    refused(agent.post("check_email"), 401, "unauthenticated")
    SendDispatcher(Integration.objects.get().pk).run()
    worker.run_due()
    assert (columns_with(marker), files_with(marker)) == (set(), set())
    assert dict(Thread.objects.values_list("pk", "status")) == statuses
    assert (Message.objects.count(), len(logged("email.sent"))) == (4, 2)
    assert (Agent.with_deleted.count(), ApiKey.with_deleted.count(), Schedule.with_deleted.count()) == (
        0,
        0,
        0,
    )
    assert Secret.objects.count() == secrets - 2


def test_names_keys_and_tokens_can_be_used_again_at_once(new_agent, endpoint):
    old = new_agent()
    hook = {"name": "hook", "agent": old.name, "url": endpoint.url, "secret_env": SIGNING_SECRET}
    apply(listeners=[hook])
    old.receive(mail("Old"))
    old.send()
    delete_agent(old.row, "admin")
    delete_inbox(old.inbox, "admin")
    delete_integration(Integration.objects.get(), "admin")
    assert [model.objects.count() for model in (Agent, Inbox, Integration, ApiKey, Listener)] == [0] * 5
    refused(old.hook("inbound", mail()), 404, "not_found")

    name = {"name": old.name}
    keys = [{**name, "key_env": old.key}]
    apply(
        integrations=[{**name, "provider": "sandbox", "from_address": OWNER}],
        inboxes=[{**name, "kind": "raw", "token_env": old.inbound_token}],
        agents=[{**name, "owner_email": ADA, "integration": old.name, "inboxes": [old.name], "keys": keys}],
        listeners=[hook],
    )
    old.receive(mail("New"))
    work()
    assert old.subjects() == ["New"] and len(endpoint.requests) == 1
    assert [model.with_deleted.count() for model in (Agent, Inbox, Integration, ApiKey, Listener)] == [1] * 5
    assert ADA in str([entry.data for entry in logged("settings.changed")])


def test_what_others_depend_on_is_in_use(new_agent):
    agent = new_agent()
    apply(inboxes=[{"name": "sales", "kind": "routed", "via": agent.name, "address": "sales@example.com"}])
    for delete, row, dependant in (
        (delete_inbox, agent.inbox, "the inbox sales"),
        (delete_integration, Integration.objects.get(), f"the agent {agent.name}"),
    ):
        with pytest.raises(Refusal, match=dependant) as raised:
            delete(row, "admin")
        assert (raised.value.status, raised.value.body["details"]["dependants"]) == (409, [dependant])
    assert not Erasure.objects.exists()

    delete_inbox(Inbox.objects.get(name="sales"), "admin")
    delete_inbox(agent.inbox, "admin")
    worker.run_due()
    assert not Inbox.with_deleted.exists()


def test_an_integration_goes_and_the_mail_that_it_sent_stays(new_agent):
    agent, other = new_agent(), new_agent()
    old, sent = agent.row.integration, agent.send()["message_id"]
    apply(agents=[{"name": agent.name, "integration": other.name}])
    with pytest.raises(Refusal, match="1 mail that has not left"):
        delete_integration(old, "admin")
    work()
    delete_integration(old, "admin")
    work()
    assert agent.status(sent) == "sent"
    assert not Secret.objects.filter(pk__in=[old.api_key_id, old.events_token_id]).exists()
    refused(agent.hook("events", {}), 404, "not_found")

    OutboundMessage.objects.all().delete()
    housekeeping.clean_up()
    assert Integration.with_deleted.count() == 1


def test_mail_that_is_being_sent_is_logged_and_then_deleted(new_agent, provider, marker):
    agent = new_agent()
    agent.send(subject=marker)
    dispatcher = SendDispatcher(agent.row.integration_id)
    [job] = dispatcher.claim([]).jobs
    agent.send(subject="Never sent")
    delete_agent(agent.row, "admin")
    work()
    assert OutboundMessage.objects.get().subject == marker

    dispatcher.record_results([(job, dispatcher.work(job))])
    Erasure.objects.update(due_at=F("created_at"))
    work()
    assert ([one.subject for one in provider.sent], len(logged("email.sent"))) == ([marker], 1)
    assert (columns_with(marker), Agent.with_deleted.count()) == (set(), 0)


def test_a_deleted_agents_abandoned_send_holds_up_no_other_agent(new_agent, provider):
    doomed, other = new_agent(), new_agent()
    apply(agents=[{"name": other.name, "integration": doomed.name}])
    doomed.send()
    dispatcher = SendDispatcher(doomed.row.integration_id)
    dispatcher.claim([])
    delete_agent(doomed.row, "admin")
    pass_time(minutes=5)
    other.send(subject="Other")
    dispatcher.run()
    assert [one.subject for one in provider.sent] == ["Other"]


@pytest.mark.parametrize(("what", "code"), [("agent", "unauthenticated"), ("inbox", "not_found")])
def test_a_call_that_is_under_way_stores_nothing(new_agent, monkeypatch, marker, what, code):
    agent = new_agent(allowlist=["*"])
    agent.receive(mail("Question"))

    def check_and_delete(request, check=compose.check):
        check(request)
        delete_agent(agent.row, "admin") if what == "agent" else delete_inbox(agent.inbox, "admin")
        worker.run_due()

    monkeypatch.setattr(accept.compose, "check", check_and_delete)
    response = agent.post("reply_email", id=str(Message.objects.get().uid), body_text=marker)
    assert (response.json()["code"], columns_with(marker)) == (code, set())


def test_mail_on_its_way_into_a_deleted_inbox_is_dropped(new_agent, marker):
    inbox = new_agent().inbox
    delete_inbox(inbox, "admin")
    worker.run_due()
    assert (ingest(inbox, [Incoming(mail(marker))]), columns_with(marker)) == ([], set())


class Killed(BaseException):
    pass


def test_a_worker_may_die_before_it_saves_its_progress(new_agent, converse, marker, monkeypatch):
    agent = new_agent(allowlist=["*"])
    converse(agent, f"{marker}@example.org", marker)
    delete_agent(agent.row, "admin")
    delete_inbox(agent.inbox, "admin")
    monkeypatch.setattr(worker, "TURN_SECONDS", 0)
    deaths, finish = 0, worker.leases.finish
    dies = iter([True, False] * 1000)

    def die_before_every_other_save(*arguments, **changes):
        if next(dies):
            raise Killed
        finish(*arguments, **changes)

    monkeypatch.setattr(worker.leases, "finish", die_before_every_other_save)
    while Erasure.objects.update(due_at=F("created_at")):
        try:
            worker.run_due()
        except Killed:
            deaths += 1
        assert deaths < 500
    assert deaths > 5
    assert (columns_with(marker), files_with(marker)) == (set(), set())


def test_a_dump_during_a_deletion_has_the_rows_that_others_refer_to(new_agent):
    agent = new_agent()
    agent.send()
    delete_agent(agent.row, "admin")
    call_command("dumpdata", "integrations.agent", stdout=(dump := io.StringIO()))
    assert [row["pk"] for row in json.loads(dump.getvalue())] == [OutboundMessage.objects.get().agent_id]


def test_deleting_twice_is_not_found(new_agent):
    row = new_agent().row
    delete_agent(row, "ada")
    with pytest.raises(Refusal, match="no such agent"):
        delete_agent(row, "bo")
    assert Activity.objects.latest("pk").actor == "ada"


def test_the_request_to_approve_a_reply_goes_with_its_inbox(new_agent, marker):
    agent = new_agent(allowlist=["*"], approval="human")
    agent.receive(mail(sender=f"{marker}@example.org"))
    agent.call("reply_email", id=str(Message.objects.get().uid), body_text="Hello")
    other = agent.send(to=ADA)["message_id"]
    work()
    delete_inbox(agent.inbox, "admin")
    work()
    assert columns_with(marker) == set()
    assert other in OutboundMessage.objects.get(notice=True).text
