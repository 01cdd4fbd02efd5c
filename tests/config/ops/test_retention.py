import threading
import time
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from config.ops import housekeeping, retention
from email_tools.models import DeliveryEvent, OutboundFile, OutboundMessage
from inboxes.models import Content, Inbox, Message, Words
from integrations.models import Agent, Run, Secret
from tests.support.calls import ADA, mail
from tests.support.inprocess import at_once, logged, pass_time, work

pytestmark = pytest.mark.every_database


@pytest.fixture
def aged(new_agent, monkeypatch):
    """An agent whose mail is 40 days old, but for one, and the raw old mails."""
    monkeypatch.setattr("email_tools.erasure.batches.BATCH", 2)
    agent, old = new_agent(), [mail(f"Old {number}") for number in range(5)]
    for raw in old:
        agent.receive(raw)
    agent.send(attachments=[{"filename": "a.txt", "content": "aGk="}])
    agent.send(subject="Later", send_in="50d")
    work()
    pass_time(days=40)
    DeliveryEvent.objects.update(at=timezone.now() - timedelta(days=40))
    Message.objects.update(received_at=timezone.now() - timedelta(days=40))
    agent.receive(mail("New"))
    return agent, old


def test_nothing_is_pruned_by_default(aged):
    housekeeping.clean_up()
    assert (Message.objects.count(), OutboundMessage.objects.count()) == (6, 2)


def test_old_mail_goes_whole_and_does_not_come_back(aged, settings):
    (agent, old), settings.MAILWARD_RETENTION_DAYS = aged, 30
    assert len(agent.subjects(query="old")) == 5
    housekeeping.clean_up()
    agent.receive(old[0])
    assert agent.subjects() == ["New"] and agent.subjects(query="old") == []
    assert Content.objects.count() == Words.objects.count() == 1 and not OutboundFile.objects.exists()
    assert [message.subject for message in OutboundMessage.objects.all()] == ["Later"]
    assert len(logged("message.received")) == 6


def test_old_mail_that_has_only_just_failed_stays(aged):
    Agent.objects.update(active=False)
    pass_time(days=11)
    work()
    retention.prune(30)
    assert [(mail.subject, mail.status) for mail in OutboundMessage.objects.all()] == [("Later", "failed")]


def test_an_agent_can_look_for_the_first_time_during_a_prune(aged):
    agent, deleted = aged[0], threading.Event()

    @transaction.atomic
    def prune():
        retention.prune(30)
        deleted.set()
        time.sleep(0.5)

    assert at_once([prune, lambda: deleted.wait() and agent.subjects()])[1] == ["New"]


def test_secrets_and_runs_go_once_nothing_uses_them(new_agent, provider):
    agent = new_agent(key={"issues_tokens": True})
    agent.token(subscriber=ADA).send(to=ADA, send_in="1w")
    agent.token()
    before, its_own = Secret.objects.count(), Inbox.objects.get().token_id
    Inbox.objects.all().delete()
    pass_time(days=2)
    Run.objects.update(created_at=timezone.now() - timedelta(days=2))
    Secret.objects.update(changed_at=timezone.now() - timedelta(days=2))
    housekeeping.clean_up()
    assert [run.subscriber for run in Run.objects.all()] == [ADA]
    assert Secret.objects.count() < before and not Secret.objects.filter(pk=its_own).exists()
    pass_time(days=6)
    work()
    assert len(provider.sent) == 1
