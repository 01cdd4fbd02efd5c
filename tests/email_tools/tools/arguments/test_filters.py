from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from email_tools.tools.arguments.base import Arguments, validate
from email_tools.tools.arguments.filters import Limit, Time
from email_tools.tools.registry import TOOLS
from inboxes.models import Message
from integrations.lib import address_filter
from tests.support.calls import ADA, mail, refused

pytestmark = pytest.mark.every_database


def test_dates_are_in_the_agents_zone(new_agent):
    for zone, expected in (("UTC", []), ("asia/TOKYO", ["Hello"])):
        agent = new_agent(timezone=zone)
        agent.receive(mail())
        Message.objects.update(received_at=datetime(2026, 3, 9, 15, tzinfo=UTC))  # Midnight in Tokyo.
        assert agent.subjects(since="2026-03-10", before="2026-03-11") == expected
        assert agent.subjects(before="2026-03-10") != expected
        assert agent.subjects(since="2026-03-09T15:00:00Z") == ["Hello"]
        assert timezone.get_current_timezone_name() == "UTC"


def test_spans_and_extreme_times(new_agent):
    agent = new_agent()
    agent.receive(mail())
    Message.objects.update(received_at=timezone.now() - timedelta(days=3))
    assert agent.subjects(since="7d", before="yesterday") == ["Hello"]
    assert agent.subjects(since="0001-01-01", before="9999-12-31T23:59:59") == ["Hello"]
    assert agent.subjects(since="24h") == agent.subjects(before="2 weeks ago") == []
    for bad in ("03/04/2026", "99999999999999d", 7, {"days": 7}, "\0", "\ud800"):
        assert list(refused(agent.post("check_email", before=bad), 400, "invalid_arguments")["fields"]) == [
            "before"
        ]


def test_a_default_time_is_counted_from_each_call():
    class Waiting(Arguments):
        since = Time(default="5m")

    validate(Waiting, {})
    earliest = timezone.now() - timedelta(minutes=5)
    assert earliest <= validate(Waiting, {"since": None})["since"] <= timezone.now() - timedelta(minutes=5)


@pytest.mark.parametrize("few", [1, 2000])
def test_from_is_an_address_or_exactly_one_domain(new_agent, monkeypatch, few):
    monkeypatch.setattr("inboxes.senders.FEW", few)
    new_agent().receive(mail("In another inbox"))
    agent = new_agent()
    senders = [
        ADA,
        "Bo@EXAMPLE.org",
        "cy@mail.example.org",
        "di@notexample.org",
        "ed@example.org.example.net",
    ]
    for sender in [*senders, '"x@example.org"@example.net', "flo@xn--bcher-kva.example"]:
        agent.receive(mail(sender, sender=sender))
    for wanted in ("@example.org", " @Example.ORG ", "example.org", "*@example.org", ["@example.org"]):
        assert agent.subjects(**{"from": wanted}) == ["Bo@EXAMPLE.org", ADA], wanted
    assert agent.subjects(**{"from": "Ada <ADA@example.org>"}) == [ADA]
    assert agent.subjects(**{"from": "@example.net"}) == ['"x@example.org"@example.net']
    assert agent.subjects(**{"from": "@bücher.example"}) == ["flo@xn--bcher-kva.example"]
    for bad in ("Ada", "Ada Lovelace", "@", "*", "@%.org", "@example.org, @example.net"):
        refused(agent.post("check_email", **{"from": bad}), 400, "invalid_arguments")


def test_a_domain_is_looked_up_in_its_index(database):
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # It would rather read a small table whole.
            cursor.execute("SET LOCAL enable_seqscan = off")
        plan = Message.objects.filter(address_filter.condition("sender", "@example.org")).explain()
    assert "message_sender_domain" in plan


@pytest.mark.parametrize("limit", [51, "100", 10**30, 1e30, [500]])
def test_a_limit_above_the_maximum_gives_the_maximum(limit):
    assert validate(TOOLS["check_email"].arguments, {"limit": limit})["limit"] == 50


def test_every_limit_argument_is_a_limit_field():
    limits = [tool.arguments().fields.get("limit") for tool in TOOLS.values()]
    assert {type(field) for field in limits if field} == {Limit}
