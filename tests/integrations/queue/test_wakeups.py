"""Each kind of work is moved by its own wake-up. No periodic sweep runs unless a test asks for it."""

from unittest import mock

import pytest
from django.db import transaction

from activity.models import WebhookDelivery
from activity.webhooks import delivery
from config.celery import WORKER_GROUPS, app
from email_tools import tasks as outbox_tasks
from email_tools.models import OutboundMessage
from email_tools.policy import approvals
from inboxes import tasks as inbox_tasks
from inboxes.sync import polls
from integrations.queue import wakeups
from tests.support.calls import FROM, mail
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, apply, pass_time
from tests.support.providers import signed


@pytest.fixture(autouse=True)
def run_woken(monkeypatch):
    """Give a function that runs the wake-ups published so far, and those they cause, and names them."""
    published = []
    monkeypatch.setattr(wakeups.publisher, "add", published.append)

    def run():
        names = []
        while published:
            wakeup = published.pop(0)
            names.append(wakeup.task_name)
            app.tasks[wakeup.task_name](wakeup.key)
        return names

    return run


def approve(result):
    approvals.approve(OutboundMessage.objects.get(uid=result["message_id"]), actor="admin")


def test_a_wakeup_waits_for_the_commit_and_is_dropped_by_a_rollback(new_agent, run_woken):
    integration_id = new_agent().row.integration_id
    with transaction.atomic():
        wakeups.wake(outbox_tasks.send, integration_id)
        assert run_woken() == []
    assert run_woken() == ["email_tools.send"]
    with transaction.atomic():
        wakeups.wake(outbox_tasks.send, integration_id)
        transaction.set_rollback(True)
    assert run_woken() == []


def test_a_send(new_agent, provider, run_woken):
    agent = new_agent()
    message_id = agent.send()["message_id"]
    assert run_woken() == ["email_tools.send"]
    assert (agent.status(message_id), len(provider.sent)) == ("sent", 1)


def test_an_approval(new_agent, run_woken):
    agent = new_agent(approval="human")
    result = agent.send()
    run_woken()
    assert agent.status(result["message_id"]) == "pending_approval"
    approve(result)
    assert run_woken() == ["email_tools.send"]
    assert agent.status(result["message_id"]) == "sent"


@pytest.mark.every_database
def test_an_attachment_fetch_and_the_send_after_it(new_agent, files, run_woken):
    files.routes["/report"] = Reply(200, b"%PDF")
    agent = new_agent(approval="human")
    result = agent.send(attachments=[{"filename": "a.pdf", "path": files.url + "report"}])
    run_woken()
    approve(result)
    assert run_woken() == ["email_tools.fetch", "email_tools.send"]
    assert (agent.status(result["message_id"]), len(files.requests)) == ("sent", 1)


@pytest.mark.every_database
def test_reconciling_is_due_later_so_the_sweep_wakes_it(new_agent, provider, run_woken):
    agent = new_agent({"provider": "resend"})
    agent.send()
    run_woken()
    requests_before = len(provider.requests)
    pass_time(minutes=1)
    outbox_tasks.sweep.run()
    assert run_woken() == ["email_tools.follow_up"]
    assert len(provider.requests) == requests_before + 1


@pytest.mark.every_database
def test_a_webhook_and_its_replay(new_agent, listen, endpoint, run_woken):
    agent = new_agent()
    listen(agent)
    agent.receive(mail())
    assert (run_woken(), len(endpoint.requests)) == (["activity.deliver"], 1)
    delivery.replay(WebhookDelivery.objects.get())
    assert (run_woken(), len(endpoint.requests)) == (["activity.deliver"], 2)


@pytest.mark.every_database
def test_a_webhook_about_work_that_a_worker_did(new_agent, listen, endpoint, run_woken):
    agent = new_agent()
    listen(agent, event="email.sent")
    agent.send()
    assert run_woken() == ["email_tools.send", "activity.deliver"]
    assert [request.json["type"] for request in endpoint.requests] == ["email.sent"]


def test_a_fetch_of_mail_that_resend_announces(new_agent, provider, files, run_woken):
    agent = new_agent({"provider": "resend"}, {"kind": "resend", "address": FROM})
    files.routes["/raw"] = Reply(200, mail("Announced"))
    provider.routes["/emails/receiving/mail-1"] = Reply(200, {"raw": {"download_url": files.url + "raw"}})
    event = {"type": "email.received", "data": {"email_id": "mail-1", "to": [FROM]}}
    assert agent.hook("inbound", *signed(SIGNING_SECRET, event)).status_code == 200
    assert run_woken() == ["inboxes.fetch_notices"]
    assert agent.subjects() == ["Announced"]


def test_a_requested_poll_and_the_next_one_while_mail_is_left(database, monkeypatch, run_woken):
    login = {"host": "127.0.0.1", "username": "ada", "password_env": "secret"}
    apply(inboxes=[{"name": "mailbox", "kind": "imap", **login}])
    inbox = polls.mailboxes().get()
    run_woken()
    # What a poll does is tested against Dovecot, in tests/inboxes.
    poll = mock.Mock(side_effect=[mock.Mock(more=True), mock.Mock(more=False)])
    monkeypatch.setattr(polls, "poll", poll)
    polls.request_poll(inbox)
    assert run_woken() == [inbox_tasks.poll.name] * 2
    assert [call.args[1] for call in poll.call_args_list] == [inbox.pk] * 2


def test_every_task_keeps_its_released_name_and_goes_to_a_queue_that_a_worker_serves():
    names = [name for name in app.tasks if not name.startswith("celery.")]
    queues = {name: app.amqp.router.route({}, name, ["broker"])["queue"].name for name in names}
    assert queues == {
        "email_tools.sweep": "send",
        "email_tools.send": "send",
        "email_tools.erase": "poll",
        "email_tools.fetch": "send",
        "email_tools.follow_up": "send",
        "activity.sweep": "notify",
        "activity.count_mail": "notify",
        "activity.deliver": "notify",
        "integrations.heartbeat": "notify",
        "inboxes.poll_due": "poll",
        "inboxes.poll": "poll",
        "inboxes.sweep_history": "poll",
        "inboxes.import_history": "poll",
        "inboxes.sweep_write_back": "poll",
        "inboxes.write_back": "poll",
        "inboxes.sweep_notices": "poll",
        "inboxes.fetch_notices": "poll",
        "inboxes.rebuild_search_entries": "poll",
        "config.tidy": "poll",
        "config.index_sent_mail": "poll",
    }
    assert set(queues.values()) == {queue for group in WORKER_GROUPS.values() for queue in group}
