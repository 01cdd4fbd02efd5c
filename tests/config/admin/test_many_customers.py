"""Pages stay small, and still reach every row, when there are many agents and inboxes."""

import pytest
from django.contrib.auth.models import User

from activity.models import Activity
from email_tools.models import OutboundMessage
from inboxes.models import Inbox, Message, Thread
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.config.admin.test_lists import queries
from tests.support.visitor import document

MANY = 550


@pytest.fixture
def own(member, give_agent):
    """The member has many agents and inboxes, and the newest of them have mail."""
    names = [f"customer-{number}" for number in range(MANY)]
    Agent.objects.bulk_create(
        Agent(name=name, owner=member.user, owner_email="c@example.org", allowlist=["*"]) for name in names
    )
    Inbox.objects.bulk_create(Inbox(name=name, kind="raw", owner=member.user, labels=["A"]) for name in names)
    return give_agent(member, "apricot")


def test_a_member_with_many_inboxes_sees_only_their_threads(member, own, new_member, give_agent):
    give_agent(new_member("otto"), "quince")
    assert [thread.uid for thread in member.listed(Thread)] == [own.received.thread_id]
    assert member.listed(Thread, label="a") == []


@pytest.mark.every_database
def test_a_filter_offers_few_but_accepts_all(admin, own):
    for model, name, row in (
        (Message, "inbox", own.agent.inbox),
        (Thread, "inbox", own.agent.inbox),
        (OutboundMessage, "agent", own.agent.row),
        (Activity, "agent", own.agent.row),
    ):
        assert "customer-50 " not in admin.read(url_of(model))
        assert admin.listed(model, **{name: row.pk})
        assert admin.listed(model, **{name: row.pk + 1}) == []


def test_long_menus_become_search_boxes(admin, member, own):
    agent, inbox = own.agent.row, own.agent.inbox
    User.objects.bulk_create(User(username=f"customer-{number}") for number in range(MANY))
    for visitor, url, name in (
        (admin, page_of(agent), "inboxes"),
        (admin, page_of(agent), "owner"),
        (admin, url_of(ApiKey, "add"), "agent"),
        (member, page_of(inbox), "agents"),
    ):
        page = document(visitor.get(url))
        assert not page.xpath("//option[.='customer-549']")
        assert len(page.xpath("//script[contains(@src, 'autocomplete.js')]")) == 1
        [box] = page.xpath(f"//select[@name='{name}']")
        source = {
            key.replace("-", "_"): box.get(f"data-{key}") for key in ("app-label", "model-name", "field-name")
        }
        found = visitor.get(box.get("data-ajax--url"), term="customer-549", **source).json()
        assert [one["text"] for one in found["results"]] == ["customer-549"]

    admin.save(agent, hourly_limit=7)
    assert (list(agent.inboxes.all()), agent.owner) == ([inbox], member.user)
    other = Inbox.objects.get(name="customer-549")
    admin.save(agent, inboxes=[other.pk])
    assert list(agent.inboxes.all()) == [other]


def test_the_security_warning_names_only_some_agents(admin, own):
    Agent.objects.update(integration=Integration.objects.get())
    assert f"and {MANY + 1 - 10} more." in admin.read("/admin/")


def test_routed_inboxes_cost_the_list_no_queries(admin, new_agent):
    via = new_agent().inbox
    few = len(queries(admin, url_of(Inbox)))
    Inbox.objects.create(name="ada", kind="routed", via=via, address="ada@example.org")
    assert len(queries(admin, url_of(Inbox))) == few
