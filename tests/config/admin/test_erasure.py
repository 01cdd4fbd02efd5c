"""The words of deleted mail stay neither in webhook payloads nor in the log."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from activity.log import record
from activity.models import Activity, Listener, WebhookDelivery
from config.ops import retention
from email_tools.models import DeliveryEvent
from inboxes.models import Message
from integrations.admin.markup import page_of, url_of
from tests.support.calls import mail
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, apply, logged, pass_time, work


@pytest.fixture
def agents(new_agent, endpoint):
    """Two agents. The first one's inbox has the word "doomed" in a mail and an error, the other's "kept"."""
    apply(listeners=[{"name": "all", "event": "*", "url": endpoint.url, "secret_env": SIGNING_SECRET}])
    both = new_agent(), new_agent()
    for agent, word in zip(both, ("doomed", "kept"), strict=True):
        agent.receive(mail(word, word))
        record("inbox.poll_failed", inbox_id=agent.inbox.pk, data={"inbox": agent.name, "error": word})
    return both


def rows_with(word):
    return sum(word in str(row) for model in (Activity, WebhookDelivery) for row in model.objects.values())


def test_deleting_an_inbox(admin, agents):
    assert rows_with("doomed") == 4
    admin.client.post(page_of(agents[0].inbox, "delete"), {"post": "yes"})
    work()
    assert (rows_with("doomed"), rows_with("kept")) == (0, 4)
    assert "(deleted)" in admin.read(url_of(Activity))


def test_retention_also_when_the_listener_is_switched_off(agents):
    agents[0].send(subject="doomed too")
    Listener.objects.update(active=False)
    work()
    pass_time(days=40)
    DeliveryEvent.objects.update(at=timezone.now() - timedelta(days=40))
    Message.objects.filter(subject="doomed").update(received_at=timezone.now() - timedelta(days=40))
    assert retention.prune(30) == 2
    # The poll failure is about the inbox, which is still there.
    assert (rows_with("doomed"), rows_with("kept")) == (2, 4)


@pytest.mark.every_database
def test_the_upgrade_erases_what_an_earlier_release_left(agents, monkeypatch):
    agents[1].send(subject="sent and still here")
    WebhookDelivery.objects.update(inbox_id=None)
    agents[0].inbox.delete()
    assert rows_with("doomed") == 4

    migration = import_module("activity.migrations.0003_erase_deleted_mail")
    monkeypatch.setattr(migration, "BATCH", 2)
    migration.link_and_erase_deliveries(apps, None)
    migration.erase_log(apps, None)
    assert (rows_with("doomed"), rows_with("kept"), rows_with("still here")) == (0, 4, 2)
    assert WebhookDelivery.objects.filter(inbox_id=agents[1].inbox.pk).count() == 2


def test_the_admin_says_why_a_listener_was_switched_off(admin, agents, endpoint):
    endpoint.routes["/"] = Reply(410)
    work()
    listener = Listener.objects.get()
    assert "its URL answered 410 Gone" in admin.read(page_of(listener))
    assert "410 Gone" in admin.read("/admin/")
    assert "410 Gone" in admin.read(page_of(logged("settings.changed")[-1]))
    admin.save(listener, active="on")
    assert "its URL answered 410 Gone" not in admin.read(page_of(listener))
