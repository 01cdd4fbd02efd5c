"""Rows must be the same whether they are inserted one by one or, on PostgreSQL, with COPY."""

import pytest
from django.db import IntegrityError, transaction

from inboxes.ingest import Incoming, ingest
from inboxes.models import Content, InboxThreadKey, Message, Pruned, Thread, ThreadAddress, Words
from integrations.lib.bulk_insert import MIN_ROWS_FOR_COPY, bulk_insert

pytestmark = pytest.mark.every_database


COUNT = MIN_ROWS_FOR_COPY + 2


def raw_mail(number):
    return (
        f'From: "Zoë \\\\ N" <zoe{number}@example.org>\r\nTo: a@example.com, b@example.com\r\n'
        f"Reply-To: c@example.com{', d@example.com' * (number % 2)}\r\nSubject: Grüße {number}\r\n"
        f"Date: Mon, 5 Jan 2026 10:00:00 +0100\r\nMessage-ID: <{number}@example.org>\r\n"
        "Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nA\ttab, \\N and\r\n\\.\r\n--b\r\n"
        "Content-Type: image/png\r\n\r\n\x00\xff\r\n--b--\r\n"
    ).encode()


def stored_in(inbox):
    """All that is stored for the inbox's mail, except for ids and the times of storing."""
    tables = [
        Message.objects.filter(inbox=inbox),
        Content.objects.filter(message__inbox=inbox),
        Words.objects.filter(inbox_id=inbox.pk),
        InboxThreadKey.objects.filter(inbox=inbox),
        Thread.objects.filter(inbox=inbox),
    ]
    varying = {"id", "uid", "inbox_id", "message_id", "words"}
    varying |= {"received_at", "last_activity_at", "open_since", "unanswered_at"}
    rows = [row for table in tables for row in table.order_by("pk").values()]
    addresses = ThreadAddress.objects.filter(thread__inbox=inbox).values_list("thread__uid", "address")
    return [{name: row[name] for name in row.keys() - varying} for row in rows], sorted(addresses)


def test_a_large_batch_of_mail_is_stored_as_single_mails_are(new_agent):
    together, singly = new_agent().inbox, new_agent().inbox
    mails = [Incoming(raw_mail(number)) for number in range(COUNT)]
    messages = ingest(together, mails)
    for one in mails:
        ingest(singly, [one])
    assert stored_in(together) == stored_in(singly)
    assert [bytes(message.content.raw) for message in messages] == [one.raw for one in mails]


def test_ids_rise_and_later_rows_continue_them(new_agent):
    inbox = new_agent().inbox
    rows = [Pruned(inbox=inbox, identity=str(number)) for number in range(COUNT)]
    bulk_insert(rows)
    rows.append(Pruned.objects.create(inbox=inbox, identity="last"))
    stored = Pruned.objects.order_by("pk").values_list("pk", "identity")
    assert list(stored) == [(row.pk, row.identity) for row in rows]


def test_a_broken_constraint_raises_djangos_error_and_stores_nothing(new_agent):
    inbox = new_agent().inbox
    with pytest.raises(IntegrityError), transaction.atomic():
        bulk_insert([Pruned(inbox=inbox, identity=str(number // 2)) for number in range(COUNT)])
    assert not Pruned.objects.exists()
