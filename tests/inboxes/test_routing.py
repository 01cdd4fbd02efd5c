"""Mail that arrives at one inbox is stored in the routed inboxes for its recipients."""

from datetime import timedelta
from urllib.parse import quote

import pytest
from django.db import OperationalError, connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from activity.models import WebhookDelivery
from config.provisioning.file import BadConfig
from inboxes import routing
from inboxes.ingest import Incoming
from inboxes.models import Inbox, Location, Message, PendingFetch
from inboxes.sync import history_import, polls
from integrations.admin.markup import page_of
from tests.support.calls import ADA, FROM, mail
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, apply, at_once, work
from tests.support.providers import signed

ONE, TWO = "one@example.com", "two@example.com"


def route(via, *addresses, **settings):
    """Add a routed inbox for each address, named after its local part."""
    entries = [{"name": one.partition("@")[0], "via": via.name, "address": one} for one in addresses]
    apply(inboxes=[entry | settings for entry in entries])


def stored(subject="Hello"):
    """The names of the inboxes that hold this mail, with "main" for those that are not routed."""
    inboxes = [message.inbox for message in Message.objects.filter(subject=subject)]
    return sorted(inbox.name if inbox.via_id else "main" for inbox in inboxes)


def post(agent, raw, query=""):
    url = f"/hooks/inbound/{agent.inbound_token}?{query}"
    response = Client().post(url, raw, content_type="message/rfc822")
    assert response.status_code == 200, response.content


def delivered(*addresses, **headers):
    return "".join(f"Delivered-To: {address}\r\n" for address in addresses).encode() + mail(**headers)


@pytest.fixture
def main(new_agent):
    agent = new_agent(inbox={"address": FROM})
    route(agent, ONE, TWO, "one+vip@example.com")
    return agent


def test_the_envelope_decides_where_it_is_known_and_otherwise_to_and_cc(main):
    cases = [
        ({"To": ONE}, [], "", ["one"]),
        ({"To": f"One <{ONE.upper()}>, {FROM}", "Cc": TWO}, [], "", ["one", "two"]),
        ({"To": f"{ONE}, one+x@example.com"}, [], "", ["one"]),
        ({"To": "one+vip@example.com"}, [], "", ["one+vip"]),
        ({"To": "one+vip+7@example.com"}, [], "", ["one+vip"]),
        ({"To": "one@example.org, xone@example.com"}, [], "", ["main"]),
        ({"To": ONE}, [TWO], "", ["two"]),
        ({"To": ONE}, [FROM.upper(), f"<{TWO}>", ONE], "", ["two"]),
        ({"To": ONE}, [FROM], "", ["one"]),
        ({"To": ONE}, [ADA, ONE], "", ["main"]),
        ({"To": ONE}, [ONE], f"to={TWO}", ["two"]),
        ({"To": ONE}, [], f"to={FROM}", ["main"]),
        ({"To": ONE}, [], "to=nobody", ["main"]),
        ({"To": ONE}, [], "to=%00", ["main"]),
        ({"To": ONE}, [], "to=+", ["one"]),
        ({}, [], "to=one+vip@example.com", ["one+vip"]),
        ({}, [], "to=" + quote(" Two <TWO+x@example.com> "), ["two"]),
        ({}, [], f"to={ONE}&to={TWO}", ["one", "two"]),
        ({}, [], f"to={ONE},+{TWO}", ["one", "two"]),
        ({}, [], "to=one+two@example.com,+one+vip@example.com", ["one", "one+vip"]),
        ({}, [], "to=One+Vip+<one+vip@example.com>", ["one+vip"]),
    ]
    for number, (headers, delivered_to, query, expected) in enumerate(cases):
        post(main, delivered(*delivered_to, subject=str(number), **headers), query)
        assert stored(str(number)) == expected, (headers, delivered_to, query)


def test_each_matching_inbox_gets_it_but_not_one_routed_through_another(main, new_agent):
    route(main, ONE, name="also")
    route(new_agent(), ONE, name="elsewhere")
    post(main, mail(To=ONE))
    assert stored() == ["also", "one"]


def test_one_mail_reaches_each_envelope_recipient_once(main):
    raw = mail(To="list@example.org")
    for address in (ONE, FROM, TWO, "one+x@example.com") * 2:
        post(main, raw, f"to={quote(address)}")
    assert stored() == ["main", "one", "two"]


@pytest.mark.every_database
def test_parallel_posts_store_it_once(main):
    raw = mail(To=ONE, Cc=TWO)
    at_once([lambda: post(main, raw)] * 4)
    assert stored() == ["one", "two"]


def test_a_retry_is_not_routed_anew_after_the_routes_have_changed(new_agent):
    agent = new_agent()
    before, between, routed = mail("Before", To=ONE), mail("Between", To=TWO), mail("Routed", To=ONE)
    post(agent, before)
    route(agent, ONE)
    post(agent, between)
    post(agent, routed)
    route(agent, TWO)
    for raw in (before, between):
        post(agent, raw)
    assert stored("Before") == stored("Between") == ["main"]
    Inbox.objects.filter(kind="routed").delete()
    post(agent, routed)
    assert stored("Routed") == []


def test_a_failure_stores_nothing_so_the_retry_reaches_everyone(main):
    def fail():
        raise OperationalError

    raw = mail(To=ONE, Cc=TWO)
    with pytest.raises(OperationalError):
        routing.receive(main.inbox, [Incoming(raw)], also=fail)
    assert stored() == []
    post(main, raw)
    assert stored() == ["one", "two"]


def test_an_inbox_that_is_switched_off_keeps_its_mail_and_starts_no_agent(main, endpoint):
    apply(listeners=[{"name": "all", "url": endpoint.url, "secret_env": SIGNING_SECRET}])
    route(main, ONE, active=False)
    post(main, mail(To=ONE, Cc=TWO))
    assert stored() == ["one", "two"]
    assert [one.payload["data"]["inbox"] for one in WebhookDelivery.objects.all()] == ["two"]


def test_the_other_inbox_verifies_and_the_routed_one_has_its_own_relays_and_language(new_agent):
    agent = new_agent(inbox={"trusted_authserv_id": "mx.example.com", "relays": [ADA]})
    route(agent, ONE, relays=[ADA], language="german", trusted_authserv_id="other.example")
    route(agent, TWO)
    verdict = "mx.example.com; dmarc=pass header.from=example.org"
    post(
        agent, mail(body="Häuser", To=ONE, Cc=TWO, List_Id="<a.example.org>", Authentication_Results=verdict)
    )
    found = Message.objects.order_by("inbox__name").values_list("sender_verified", "automated")
    assert list(found) == [(True, False), (True, True)]
    apply(agents=[{"name": agent.name, "inboxes": ["one", "two"]}])
    assert [thread["inbox"] for thread in agent.call("list_threads", search="Haus")["threads"]] == ["one"]


def test_routing_finds_its_inboxes_through_the_index(main):
    if connection.vendor != "sqlite":
        return  # PostgreSQL reads so small a table whole.
    with CaptureQueriesContext(connection) as queries:
        routing.routes_for(Inbox(pk=1), [ONE, "two+x@example.com"])
    [query] = queries
    with connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN QUERY PLAN {query['sql']}")
        assert "inbox_route (via_id=? AND address=?)" in str(cursor.fetchall())


def test_postmark_names_the_envelope_recipient(new_agent):
    agent = new_agent(inbox={"kind": "postmark"})
    route(agent, ONE, TWO)
    for subject, recipient, expected in (
        ("A", "Two+x@example.com", "two"),
        ("B", None, "one"),
        ("C", 5, "one"),
    ):
        body = {"From": ADA, "To": ONE, "Subject": subject, "TextBody": "Hi", "OriginalRecipient": recipient}
        assert agent.hook("inbound", body).status_code == 200
        assert stored(subject) == [expected]


def test_resend_names_the_envelope_recipient_and_its_other_inboxes_leave_the_mail(new_agent, provider):
    agent = new_agent({"provider": "resend"}, {"kind": "resend", "address": FROM})
    sibling = new_agent(inbox={"kind": "resend", "address": "sales@example.com", "integration": agent.name})
    route(agent, ONE, TWO)
    provider.routes["/emails/receiving/m"] = Reply(200, {"from": ADA, "to": [ONE], "subject": "Hello"})
    event = {"type": "email.received", "data": {"email_id": "m", "to": [ONE], "received_for": [TWO]}}
    for receiver in (agent, sibling, agent):
        assert receiver.hook("inbound", *signed(SIGNING_SECRET, event)).status_code == 200
        work()
    assert stored() == ["two"]
    assert PendingFetch.objects.get().envelope_to == []


@pytest.mark.every_database
@pytest.mark.parametrize("sync", ["off", "two_way"])
def test_polls_and_history_route_each_mail_once(new_agent, person, sync):
    def poll():
        result = polls.poll(polls.mailboxes(), agent.inbox.pk)
        assert not result.error
        return result.stored

    agent = new_agent(inbox=person.mailbox | {"backfill": 2, "sync": sync})
    route(agent, ONE, TWO)
    person.save("INBOX", mail("Old", To=TWO))
    person.save("INBOX", delivered(person.user, ONE, subject="Hidden copy", To=TWO))
    person.save("INBOX", mail("Stays", To=person.user))
    person.save("Sent", mail("Written", sender=person.user, To=ONE))
    poll()
    apply(inboxes=[{"name": agent.name, "backfill": 10}])
    assert poll() == 0
    history_import.run(agent.inbox.pk)
    assert [stored(one) for one in ("Old", "Hidden copy", "Stays")] == [["two"], ["one"], ["main"]]
    assert stored("Written") == (["main"] if sync == "two_way" else [])
    assert not Location.objects.filter(message__inbox__kind="routed").exists()

    Inbox.objects.filter(name="one").delete()
    person.renumber()
    assert (poll(), stored("Hidden copy"), stored("Old")) == (0, [], ["two"])


@pytest.mark.every_database
def test_waiting_for_routed_mail_polls_the_mailbox(new_agent):
    agent = new_agent(inbox={"kind": "imap", "host": "localhost", "username": FROM, "password_env": "unused"})
    route(agent, ONE)
    Inbox.objects.update(next_poll_at=timezone.now() + timedelta(hours=1))
    polls.poll_for_waiters([Inbox.objects.get(name="one").pk])
    assert agent.inbox.next_poll_at <= timezone.now()


@pytest.mark.every_database
def test_the_config_file_takes_via_in_any_order_and_names_a_mistake(database):
    apply(inboxes=[{"name": "one", "via": " MAIN ", "address": " One <ONE@example.com>"}, {"name": "main"}])
    one = Inbox.objects.get(name="one")
    assert (one.kind, one.via.name, one.address, one.token) == ("routed", "main", ONE, None)
    for entry, problem in (
        ({"name": "new", "kind": "routed", "address": TWO}, "via: This is required"),
        ({"name": "new", "via": "main"}, "address: This is required"),
        ({"name": "new", "via": "one", "address": TWO}, "via: one is routed itself"),
        ({"name": "one", "via": "one"}, "through itself"),
        ({"name": "main", "kind": "routed", "via": "other", "address": TWO}, "gets its mail through it"),
    ):
        with pytest.raises(BadConfig, match=problem):
            apply(inboxes=[{"name": "other"}, entry])
    apply(inboxes=[{"name": "one", "kind": "raw"}])
    assert Inbox.objects.get(name="one").via is None


def test_an_inbox_that_becomes_routed_loses_its_url(new_agent):
    main, former = new_agent(), new_agent()
    apply(inboxes=[{"name": former.name, "kind": "routed", "via": main.name, "address": ONE}])
    assert former.hook("inbound", mail()).status_code == 404


def test_a_member_cannot_point_their_routed_inbox_at_another_address(new_agent, member):
    route(new_agent(), ONE, owner="maria")
    inbox = Inbox.objects.get(name="one")
    member.submit(page_of(inbox), address=TWO, labels="Urgent")
    inbox.refresh_from_db()
    assert (inbox.address, inbox.labels) == (ONE, ["Urgent"])
