"""The search language by example, through check_email and the admin."""

from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection, transaction
from django.urls import reverse
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from inboxes import order, search
from inboxes.models import Message, Thread, ThreadLabel
from inboxes.search import index, parser, timeouts
from integrations.lib.errors import Refusal
from tests.support.calls import mail

pytestmark = pytest.mark.every_database


def assert_finds(agent, expected):
    """`expected` maps each search to the first letters of the subjects that it finds, newest first."""
    found = {text: "".join(subject[0] for subject in agent.subjects(search=text)) for text in expected}
    assert found == expected


@pytest.fixture
def reader(new_agent):
    agent = new_agent(
        inbox={"address": "team@example.com", "labels": ["Needs review"]}, key={"issues_tokens": True}
    )
    body = "The boiler was repaired at 10:30, for 1,250.00. Code INV-77-a."
    sender = "Jürgen Müller <billing@example.net>"
    agent.receive(mail("Invoice 4821", body, sender, {"march-statement.csv": "a,b"}, Cc="cy@example.edu"))
    agent.receive(mail("Receipt 48210", "We repaired the old\nboiler. 30 or 10? 77 INV a"))
    agent.receive(mail("Lunch", "Soup in Łódź. 東京都の会議 हिन्दी สวัสดีครับ", To="team@example.com"))
    return agent


def test_words_and_phrases(reader):
    assert_finds(reader, {
        "invoices": "I", "REPAIRS": "RI", "boil": "", "muller": "I", "müller's": "I", "LODZ": "L",
        "statements": "I", "billing@example.net": "I", "cy": "",
        "4821": "I", "482": "", "inv-77-A": "I", "10:30": "I", "1,250.00": "I", "\uff14821": "I",
        '"old boiler"': "R", "“old boiler”": "R", '"boiler old"': "", '"old boiler': "R",
        '"invoices"': "", '"repair"': "", '"4821 the"': "",
        "東京": "L", "京": "L", "東京都の会議": "L", "京東": "", "会議東京": "",
        "हिन्दी": "L", "दिन": "", "สวัสดี": "L",
    })  # fmt: skip


def test_operators(reader):
    assert_finds(reader, {
        "invoice OR receipt": "RI", "invoice or receipt": "", "old invoice OR receipt": "R",
        "(old boiler) OR soup": "LR", "boiler AND old": "R", "boiler -old": "I", '-"old boiler"': "LI",
        "-from:billing": "LR", "-(soup OR old)": "I", "boiler - old": "R",
        "FROM:Billing@Example.net": "I", "from: billing": "I", "from:<billing@example.net>": "I",
        'from:"jurgen muller"': "I", "from:@example.net": "I", "from:example.org boiler": "R",
        'from:"Jürgen Müller <billing@example.net>"': "I", 'to:"Team <team@example.com>"': "L",
        "from:illing@example.net": "", "from:(billing OR nobody)": "I",
        "to:team@example.com": "L", "to:me": "L", "to:cy": "I",
        "subject:boiler": "", "subject:invoices": "I", "subject:(4821 invoice)": "I",
        "filename:csv": "I", "filename:march-statement.csv": "I", "filename:boiler": "",
        "has:attachment": "I",
    })  # fmt: skip


def test_anything_else_is_plain_words(reader):
    assert_finds(reader, {
        "in:soup": "L", "boiler,old": "R", "soup*": "L", "has:soup": "", "before:soup": "", "soup OR": "L",
        "OR soup": "L", ")soup(": "L", "*": "", "OR -": "", "": "LRI",
    })  # fmt: skip


def test_a_label_matches_only_in_its_own_inbox(reader, new_agent):
    other = new_agent()
    reader.row.inboxes.add(other.inbox)
    raw = mail("Quote")
    reader.receive(raw)
    other.receive(raw)
    message = Message.objects.get(inbox=reader.inbox, subject="Quote")
    thread = Thread.objects.get(inbox=reader.inbox, uid=message.thread_id)
    ThreadLabel.objects.create(thread=thread, key="needs review")
    assert_finds(reader, {'label:"NEEDS review"': "Q", "label:needs-review": "Q", "label:needs": ""})


def test_dates_are_in_the_agents_zone(new_agent):
    agent = new_agent(timezone="Asia/Tokyo")
    now = timezone.now()
    for subject, time in (
        ("A", datetime(2020, 2, 2, 14, 59, tzinfo=UTC)),
        ("B", datetime(2020, 2, 2, 15, tzinfo=UTC)),  # Midnight in Tokyo.
        ("C", now - timedelta(days=40)),
        ("D", now - timedelta(hours=30)),
    ):
        agent.receive(mail(subject))
        Message.objects.filter(subject=subject).update(received_at=time)
    assert_finds(agent, {
        "before:2020/02/03": "A", "before:2020/2/3": "A", "before:02/03/2020": "A", "after:2020-02-03": "DCB",
        "before:1580655600": "A", "newer_than:1d": "", "newer_than:2d": "D", "newer_than:2m": "DC",
        "older_than:1m": "CBA", "older_than:1y": "BA", "newer_than:31h": "D",
    })  # fmt: skip


@pytest.mark.parametrize(
    ("language", "written", "typed"),
    [
        ("french", "réparées", ["réparé", "reparees", "réparer"]),
        ("German", "Häuser", ["haus", "HAUSER"]),
        ("russian", "новый", ["новая", "новые"]),
        ("spanish", "reparaciones", ["reparación", "reparacion"]),
    ],
)
def test_inflections_in_other_languages(new_agent, language, written, typed):
    agent = new_agent(inbox={"language": language})
    agent.receive(mail("Yes", written))
    assert_finds(agent, dict.fromkeys(typed, "Y"))


def test_query_knows_none_of_this_and_points_to_search(reader):
    for query in ("invoices", "invoic", "lodz", "müller", "statement", "§invoic", "inbox", "has§attachment"):
        result = reader.call("check_email", query=query)
        assert result["messages"] == [] and "`search`" in result["hint"], query
    assert "hint" not in reader.call("check_email", query="łódź")
    assert reader.subjects(query="old", search="repairs") == ["Receipt 48210"]


def test_pages_and_marking_as_read(reader):
    first = reader.call("check_email", search="boilers", limit=1, mark_read=True)
    second = reader.call("check_email", search="boilers", cursor=first["next_cursor"])
    assert [page["messages"][0]["subject"] for page in (first, second)] == ["Receipt 48210", "Invoice 4821"]
    assert reader.subjects(search="boilers is:unread", unread_only=False) == ["Invoice 4821"]


def test_a_confined_token_searches_only_its_own_mail(reader):
    token = reader.token(subscriber="billing@example.net", confined=True)
    assert_finds(token, {"boiler OR soup": "I", "-invoice": ""})


def test_the_admin_uses_the_same_language(reader, admin):
    reader.call("check_email", search="soup", mark_read=True)
    for text, expected in {"repairs -old": "I", "is:unread": "RI", "to:team@example.com": "L"}.items():
        assert "".join(row.subject[0] for row in admin.listed(Message, q=text)) == expected, text


@pytest.mark.parametrize("page", ["100", "101", "01", "x"])
def test_every_page_of_the_admins_search_has_the_time_limit(reader, admin, monkeypatch, page):
    monkeypatch.setattr(search, "matching", lambda *_, **__: pytest.fail("This search has no time limit."))
    response = admin.get(f"{reverse('admin:inboxes_message_changelist')}?q=boiler&p={page}")
    assert response.status_code == 200
    assert ("at most 100 pages" in response.content.decode()) == (page == "101")


def test_the_end_of_a_very_long_body_is_found_as_written(new_agent, monkeypatch):
    monkeypatch.setattr(index, "MAX_BODY_CHARACTERS", 10)
    agent = new_agent()
    agent.receive(mail("Long", f"{'x' * 70}1 and then zebras"))
    assert_finds(agent, {"zebras": "L", f"{'x' * 70}2": ""})


PIECES = [
    *'"()-: \n\x00\ud800*\\\'%_§{}^+', " OR ", " AND ", " NOT ", "NEAR", "from:", "to:",
    "subject:", "filename:",
    "label:", "has:", "attachment", "is:", "unread", "after:", "before:", "newer_than:", "older_than:",
    "0001/01/01", "9999/12/31", "9" * 30, "2d", "1", "boiler", "a@b.c", "東", "\u0301", "\u0e31", "\ufdfa",
    "\u017fubject:", "\u0345", "\uff9e",
]  # fmt: skip
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)


@settings(max_examples=200)
@given(TEXTS)
def test_every_text_parses_and_a_word_after_it_counts(text):
    parser.parse(text)
    assert parser.parse(f"{text} x zebra") is not None


def test_no_text_makes_the_database_fail(reader, new_agent):
    reader.row.inboxes.add(new_agent(inbox={"language": "german"}).inbox)
    agent, messages = reader.row, order.newest_first(Message.objects.all())

    def check(text):
        assert search.newest_matches(messages, text, agent, count=9) == list(
            search.matching(messages, text, agent)
        )

    settings(max_examples=100)(given(TEXTS)(check))()
    for pattern in ('-(a{0}.b OR label:x "repaired {0}" ', "{0}.1 OR ", "-{0} ", "(", "東{0}"):
        check("".join(pattern.format(number) for number in range(500)))


def test_a_slow_query_is_stopped_and_later_ones_are_not(database, monkeypatch):
    monkeypatch.setattr(timeouts, "MAX_SECONDS", 0.02)
    count_to = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < %s) SELECT max(i) FROM n"
    with transaction.atomic(), connection.cursor() as cursor:
        with pytest.raises(Refusal, match="took more than"), search.time_limit():
            cursor.execute(count_to, [100_000_000])
        cursor.execute(count_to, [100_000])
        assert cursor.fetchone() == (100_000,)
