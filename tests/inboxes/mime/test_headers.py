"""Parsing dates, encoded words and addresses, and recognising automated mail."""

from datetime import UTC, datetime

import pytest

from tests.inboxes.mime.mails import with_header


@pytest.mark.parametrize(
    "date",
    [
        "Tue, 10 Mar 2026 15:04:05 +0000", "Tue, 10 Mar 2026 3:04:05 PM",
        "Tue, 10 Mar 2026 04:04:05 pm +0100", "Tue, 10 Mar 2026 16:04:05 CET",
        "Tue, 10 Mar 2026 16:04:05 GMT+1", "10 Mar 2026 20:34:05 UTC+5:30",
        "Tue, 10 Mar 2026 16:04:05.123 +0100", "Tue, 10 Mar 2026 16:04:05 +01:00 (CET)",
        "10 Mar 26 10:04:05 EST", "Tue,10 Mar 2026 16.04.05 +01", "Tuesday, March 10, 2026 3:04:05 PM",
        "Tue Mar 10 16:04:05 CET 2026", "Tue Mar 10 2026 16:04:05 GMT+0100 (Central European Time)",
        "2026-03-10T15:04:05.000Z", "2026-03-10 16:04:05 +0100", "2026-03-10T16:04:05+01:00",
        "Wed, 11 Mar 2026 12:04:05 AM JST", "10-Mar-2026 15:04:05 GMT", "March 10, 2026 at 3:04:05 PM UTC",
    ],
)  # fmt: skip
def test_dates(date):
    assert with_header(f"Date: {date}").date == datetime(2026, 3, 10, 15, 4, 5, tzinfo=UTC)


@pytest.mark.parametrize("date", ["", "soon", "Tue, 40 Mar 2026 15:04:05 +0000", "1 Jan 99999 00:00 +9999"])
def test_an_unreadable_date_is_none(date):
    assert with_header(f"Date: {date}").date is None


@pytest.mark.parametrize(
    ("given", "subject"),
    [
        ("=?utf-8?Q?Caf=C3=A9?_Yes??=", "Café? Yes?"),
        ("=?utf-8?Q?Oui?=C3=A9?= ok", "Oui?é ok"),
        ("=?utf-8?Q?a?=BC =?utf-8?Q?d?=", "aBC d"),
        ("=?utf-8?Q?Caf=C3?=\n =?UTF8?Q?=A9?=", "Café"),
        ("=?utf-8?Q?Caf=C?= =?utf-8?Q?3=A9?=", "Café"),
        ("=?utf-8?B?Q2Fmww==?= =?utf-8?B?qQ==?=", "Café"),
        ("=?utf-8?B?Q2Fmw6?= =?utf-8?B?k=?=", "Café"),
        ("=?utf-8?B?Q2E?= =?utf-8?B?ZsOp?=", "Café"),
        ("=?utf-8?B?Q2Fmww==?= =?utf-8?Q?=A9?=", "Café"),
        ("=?iso-8859-1?Q?=E9?= =?koi8-r?Q?=D1?= x", "éя x"),
        ("=?utf-8?Q?open =?utf-8?Q?a?=", "=?utf-8?Q?open a"),
        ("What =? this", "What =? this"),
    ],
)
def test_encoded_words(given, subject):
    assert with_header(f"Subject: {given}").subject == subject


@pytest.mark.parametrize(
    ("given", "name", "address"),
    [
        ("Ada Quill <ADA@Example.org>", "Ada Quill", "ada@example.org"),
        ("Quill, Ada <ada@example.org>", "Quill, Ada", "ada@example.org"),
        ("Shop: Orders <ada@example.org>", "Shop: Orders", "ada@example.org"),
        ("ada@example.org (Ada)", "Ada", "ada@example.org"),
        ("=?utf-8?Q?Who,_me??= <ada@example.org>", "Who, me?", "ada@example.org"),
        ('"bo@example.org" <ada@example.org>', "bo@example.org", "ada@example.org"),
        ("=?utf-8?Q?<bo@example.org>?= <ada@example.org>", "<bo@example.org>", "ada@example.org"),
        ('"ada quill"@example.org', "", '"ada quill"@example.org'),
        ('Ada <"a: q"@example.org>', "Ada", '"a: q"@example.org'),
        ("<@relay.example:ada@example.org>", "", "ada@example.org"),
        ("Ada <mailto:ada@example.org>", "Ada", "ada@example.org"),
        ("Ada <<ada@example.org>>", "Ada", "ada@example.org"),
        ("Ada <ada@example.org", "Ada", "ada@example.org"),
        ("Ada <ada@[IPv6:2001:db8::1]>", "Ada", "ada@[ipv6:2001:db8::1]"),
        ('"ada@example.org"', "", "ada@example.org"),
        ("ada @ example.org.", "", "ada@example.org"),
        ("O'Brien@example.org", "", "o'brien@example.org"),
        ("Jörg <JÖRG@Bücher.example>", "Jörg", "jörg@bücher.example"),
        ("\u212aim@example.org", "", "\u212aim@example.org"),
        ("Mail Robot <>", "Mail Robot", ""),
    ],
)
def test_senders(given, name, address):
    mail = with_header(f"From: {given}")
    assert (mail.from_name, mail.from_address) == (name, address)


@pytest.mark.parametrize(
    "given",
    [
        "a@x.example; b@x.example", "a@x.example b@x.example", "<a@x.example> <b@x.example>",
        "'a@x.example',, B <b@x.example>,", "Team: a@x.example, b@x.example;",
        "Team: a@x.example, <b@x.example>",
        "<Undisclosed-Recipient:;@x.example>, a@x.example\nTo: b@x.example, A@x.example",
    ],
)  # fmt: skip
def test_recipients(given):
    assert with_header(f"To: {given}").to == ["a@x.example", "b@x.example"]


@pytest.mark.parametrize(
    "header",
    [
        "Auto-Submitted: auto-replied; owner=x", "Precedence: Bulk", "Return-Path: < >", "List-Help: <x:y>",
        "Mailing-List: list a@example.org", "X-Autoreply: yes", "X-Auto-Response-Suppress: All",
        "X-MS-Exchange-Message-Is-Ndr:", "X-Apple-Action: VACATION", "From: Mail Delivery System <>",
        "From: postmaster@example.org\nSubject: Delivery failure", "Subject: [EXT] Automatic reply: Order",
        "Subject: Automaattinen vastaus: Tilaus", "Subject: Undelivered Mail Returned to Sender",
    ],
)  # fmt: skip
def test_headers_that_mark_automated_mail(header):
    assert with_header(header).automated


@pytest.mark.parametrize(
    "header",
    [
        "Auto-Submitted: No (a person)", "X-Autoreply: false", "X-Auto-Response-Suppress: DR, OOF, AutoReply",
        "From: noreply@example.org", "From: postmaster@example.org", "Subject: Re: Automatic reply: Order",
        "Subject: Out of office party", "Subject: Auto: Termin", "Precedence: first-class",
    ],
)  # fmt: skip
def test_headers_that_do_not_mark_automated_mail(header):
    assert not with_header(header).automated
