"""An erasure changes nothing on the mail server, and no poll brings the mail back."""

import time
from datetime import timedelta

import pytest
from django.db.models import F

from email_tools.erasure import delete_inbox, erase_address, worker
from email_tools.models import Erasure
from inboxes.models import ErasedAddress, Inbox, Message
from inboxes.sync import history_import, polls
from inboxes.sync.source import Source
from tests.support.calls import ADA, FROM, mail
from tests.support.erasure import columns_with, erase_inbox
from tests.support.inprocess import apply
from tests.support.person import DRAFTS, SENT
from tests.support.writeback import Desk

pytestmark = pytest.mark.every_database

BO = "bo@example.org"


def subjects():
    return sorted(Message.objects.values_list("subject", flat=True))


def test_no_poll_or_import_brings_erased_mail_back(new_agent, person, marker):
    long_ago = time.time() - 86400
    person.deliver(mail(f"{marker} never imported"), arrived=long_ago)
    person.deliver(mail("Old", sender=BO), arrived=long_ago + 1)
    desk = Desk(new_agent, person, inbox={"backfill": 0})
    desk.receive(marker)
    desk.reply(marker)
    desk.write_all()
    person.save(
        SENT, mail(marker, sender=FROM, To=BO, Bcc=ADA, References=desk.stored(marker).internet_message_id)
    )
    desk.poll()
    desk.agent.send(to=ADA, subject=marker, draft=True)
    desk.write_all()
    desk.agent.send(to=ADA, subject=f"{marker} not yet written", draft=True)
    on_server = [person.subjects(folder) for folder in ("INBOX", SENT, DRAFTS)]
    assert [len(found) for found in on_server] == [3, 2, 1]

    erase_address(ADA, "admin")
    worker.run_due()
    ErasedAddress.objects.update(erased_at=F("erased_at") + timedelta(seconds=2))  # IMAP counts in seconds.
    assert (columns_with(marker), desk.jobs.count()) == (set(), 0)
    for folder in ("INBOX", SENT):
        person.renumber(folder)
    desk.poll()
    apply(inboxes=[{"name": desk.inbox.name, "backfill": 100}])
    desk.poll()
    history_import.run(desk.inbox_id)
    desk.write_all()
    assert [person.subjects(folder) for folder in ("INBOX", SENT, DRAFTS)] == on_server
    desk.receive("New")
    assert (subjects(), columns_with(marker)) == (["New", "Old"], set())


def test_a_deleted_inbox_takes_its_drafts_and_leaves_the_server_alone(new_agent, person, marker):
    desk = Desk(new_agent, person)
    desk.receive(marker)
    desk.agent.send(to=ADA, subject=marker, draft=True)
    desk.write_all()
    desk.update(marker, status="done")
    erase_inbox(desk.inbox)
    assert (columns_with(marker), columns_with(person.user)) == (set(), set())
    assert (person.subjects(), person.subjects(DRAFTS)) == ([marker], [marker])
    assert desk.agent.row.integration.inbox is None


def test_a_poll_that_is_under_way_stores_nothing(new_agent, person, marker, monkeypatch, caplog):
    desk = Desk(new_agent, person)
    person.deliver(mail(marker))

    def delete_and_store(source, *arguments, store=Source.store, **options):
        delete_inbox(source.inbox, "admin")
        worker.run_due()
        return store(source, *arguments, **options)

    monkeypatch.setattr(Source, "store", delete_and_store)
    assert polls.poll(polls.mailboxes(), desk.inbox_id) is None
    assert (columns_with(marker), Inbox.with_deleted.count(), Erasure.objects.count()) == (set(), 0, 0)
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []
