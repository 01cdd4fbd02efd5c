"""The admin's pages for deleting and erasing, and what an operator sees of the work."""

from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from activity.models import Activity
from config.ops import housekeeping
from email_tools.models import Erasure, OutboundMessage
from inboxes.models import Inbox, Message
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, Integration
from tests.support.calls import ADA, mail
from tests.support.erasure import columns_with
from tests.support.inprocess import apply, logged, work
from tests.support.visitor import admin_pages, page_text


def delete(visitor, row):
    return page_text(visitor.client.post(page_of(row, "delete"), {"post": "yes"}, follow=True))


def test_the_page_names_what_goes_and_what_depends_on_it(admin, give_agent, marker):
    agent = give_agent(admin, marker).agent
    row, inbox, name = agent.row, agent.inbox, agent.name
    page = admin.read(page_of(row, "delete"))
    assert f"The listener {name}, with" in page and f"The schedule {name}, with" in page
    assert "Sent mail, with its files: 2" in page and "never to be sent by Mailward: 1" in page
    page = admin.read(page_of(inbox, "delete"))
    assert f"The listener {name}, which will send no more" in page and f"The agent {name}, which" in page

    assert f"{name} was deleted" in delete(admin, row)
    assert f"{name} was deleted" in delete(admin, inbox)
    assert [admin.listed(model) for model in (Agent, Inbox, Message, OutboundMessage)] == [[]] * 4
    assert "Perhaps it was deleted" in delete(admin, row)
    assert f"The agent {name}" in admin.read(url_of(Erasure))
    for url in ("/admin/", *map(url_of, admin_pages())):  # Mail and log entries still point to the two.
        assert admin.get(url).status_code == 200, url
    work()
    assert columns_with(marker) == set()
    assert logged("settings.changed")[-1].actor == "admin"


@pytest.mark.every_database
def test_what_is_in_use_stays(admin, new_agent):
    agent = new_agent()
    integration = agent.row.integration
    assert "cannot be deleted yet" in admin.read(page_of(integration, "delete"))
    assert f"in use by the agent {agent.name}" in delete(admin, integration)
    delete(admin, agent.row)
    assert "was deleted" in delete(admin, integration)
    assert not Integration.objects.exists()


@pytest.mark.every_database
def test_an_inbox_that_is_sent_through_stays(admin, new_agent):
    mailbox = {"kind": "imap", "host": "localhost", "smtp_host": "localhost", "username": ADA}
    apply(
        inboxes=[{"name": "box", "password_env": "secret", **mailbox}],
        integrations=[{"name": "smtp", "provider": "mailbox", "from_address": ADA, "inbox": "box"}],
    )
    assert "in use by the integration smtp" in delete(admin, Inbox.objects.get())
    assert Inbox.objects.exists()


@pytest.mark.every_database
def test_a_member_sees_no_names_of_listeners_and_erases_nobody(member, give_agent):
    agent = give_agent(member, "word").agent
    assert "Listeners, which will send no more webhooks: 1" in member.read(page_of(agent.inbox, "delete"))
    for url in (url_of(Erasure, "person"), page_of(agent.row, "delete")):
        assert member.client.post(url, {"address": ADA, "confirmed": "yes", "post": "yes"}).status_code == 403
    assert not Erasure.objects.exists() and OutboundMessage.objects.exists()


@pytest.mark.every_database
def test_erasing_a_person_asks_first(admin, new_agent, settings):
    new_agent().receive(mail())
    url = url_of(Erasure, "person")
    assert url in admin.get(url_of(Erasure)).content.decode()
    assert "is not an email address" in page_text(admin.submit(url, address="ada", confirmed="yes"))
    assert f"Erase all mail of {ADA}?" in page_text(admin.submit(url, address=f" Ada <{ADA.upper()}>"))
    assert not Erasure.objects.exists()

    admin.submit(url, address=ADA, confirmed="yes")
    assert "A person's mail" in admin.read(url_of(Erasure))
    settings.MAILWARD_METRICS_TOKEN = "token"
    metrics = Client().get("/metrics", headers={"Authorization": "Bearer token"}).content.decode()
    assert 'mailward_erasures_waiting{kind="person"} 1.0' in metrics
    work()
    assert "All deletions and erasures are finished" in admin.read(url_of(Erasure))
    assert columns_with(ADA) == set()


@pytest.mark.every_database
@pytest.mark.parametrize(("days", "kept"), [(0, [40, 20]), (30, [20])])
def test_how_long_the_log_is_kept(database, settings, days, kept):
    settings.MAILWARD_LOG_RETENTION_DAYS = days
    for age in (40, 20):
        Activity.objects.create(type="email.sent", at=timezone.now() - timedelta(days=age), data={"age": age})
    housekeeping.clean_up()
    assert [entry.data["age"] for entry in logged("email.sent")] == kept
