"""Who holds a mailbox's connection, and when it is closed and opened again."""

import socket
import subprocess
import sys
from datetime import timedelta

import pytest
from django.test import Client

from activity.models import WebhookDelivery
from inboxes import imap
from inboxes.idle import leases, logins, mailboxes
from inboxes.imap.idle import ANSWER_SECONDS, RENEW_SECONDS
from inboxes.models import IdleConnection, Inbox
from integrations import vault
from tests.support.calls import generate_secret
from tests.support.inprocess import apply, at_once, logged
from tests.support.waiting import until


def minutes_to_next_try(desk):
    return round((desk.row.due_at - desk.row.since) / timedelta(minutes=1))


def test_only_one_of_several_workers_gets_a_lease(desk, new_worker):
    claims = [(new_worker().manager.holder, mailboxes.load()[desk.pk]) for _ in range(4)]
    assert sum(at_once([lambda claim=claim: leases.claim(*claim) for claim in claims])) == 1


@pytest.mark.every_database
def test_a_lease_is_renewed_and_keeps_other_workers_away(desk, worker, new_worker, proxy):
    desk.connect(worker)
    other = new_worker()
    for _ in range(3):
        desk.pass_time(seconds=20)
        worker.step(20)
        other.reload()
        assert desk.row.holder == worker.manager.holder
    assert proxy.count(" IDLE") == 1


def test_another_worker_takes_over_from_one_that_hangs(desk, worker, new_worker, proxy):
    desk.connect(worker)
    desk.deliver("Meanwhile")
    desk.pass_time(seconds=31)
    assert desk.status.state == "waiting"
    desk.connect(other := new_worker())
    assert desk.agent.subjects() == ["Meanwhile"]

    worker.step(8)
    until(lambda: len(proxy.clients) == 1, "the first worker to hang up")
    assert desk.row.holder == other.manager.holder and desk.is_connected()


def test_a_worker_that_could_not_renew_its_leases_hangs_up(desk, worker, proxy):
    desk.connect(worker)
    worker.now += 31
    worker.step()
    until(lambda: not proxy.clients, "the worker to hang up")


def test_a_shutdown_hands_over_at_once(desk, worker, new_worker):
    desk.connect(worker)
    worker.manager.close()
    desk.connect(other := new_worker())
    assert desk.row.holder == other.manager.holder


@pytest.mark.parametrize("fault", ["cut off", "goodbye", "silence"])
def test_a_dead_connection_is_reopened_and_what_it_missed_is_polled(desk, worker, proxy, fault):
    desk.connect(worker)
    if fault == "cut off":
        proxy.cut_off()
    else:
        proxy.from_server = lambda line: b"* BYE Session expired\r\n" if fault == "goodbye" else b""
        worker.step(RENEW_SECONDS + 2)
    if fault == "silence":
        worker.step(ANSWER_SECONDS + 2)
    worker.until(desk.has_failed, "the failure")
    assert desk.row.due_at - desk.row.since <= timedelta(seconds=1)
    proxy.behave()
    desk.deliver("Missed")
    desk.pass_time(seconds=1)
    desk.connect(worker)
    assert desk.agent.subjects() == ["Missed"] and logged("inbox.idle_failed") == []


def test_connections_that_keep_breaking_back_off_and_are_logged_once(desk, worker, proxy, endpoint):
    apply(listeners=[{"name": "all", "event": "*", "url": endpoint.url, "secret_env": generate_secret()}])
    for failures in range(1, 6):
        desk.connect(worker)
        proxy.cut_off()
        worker.until(desk.has_failed, "the failure")
        assert 2**failures / 4 <= (desk.row.due_at - desk.row.since).total_seconds() <= 2**failures / 2
        desk.pass_time(minutes=1)
    [entry] = logged("inbox.idle_failed")
    assert "cut off" in entry.data["error"] and not WebhookDelivery.objects.exists()

    desk.connect(worker)
    worker.step(60)
    proxy.cut_off()
    worker.until(desk.has_failed, "the failure")
    assert desk.row.failures == 1


def test_a_refused_login_is_not_repeated_until_the_password_changes(new_desk, new_worker, proxy, dovecot):
    desk, worker = new_desk(password_env="wrong"), new_worker()
    worker.until(desk.has_failed, "the refusal")
    assert desk.status.failing and "refused the user name or password" in desk.status.text
    assert minutes_to_next_try(desk) == 10 and len(logged("inbox.idle_failed")) == 1
    new_worker().reload()
    assert desk.row.state == "refused"

    # While polls fail too, only they try the login.
    assert desk.poll().login_refused
    desk.pass_time(days=1)
    worker.reload()
    assert desk.row.state == "refused" and proxy.count("LOGIN") == 2

    vault.write(desk.agent.inbox, "password", dovecot.password)
    desk.change(next_poll_at=None)
    assert not desk.poll().failed
    desk.connect(worker)


@pytest.mark.every_database
def test_a_poll_that_succeeds_shortens_the_wait_after_a_refused_login(desk, worker, proxy):
    proxy.from_client = lambda line: line.replace(b"test-password", b"wrong")
    worker.until(desk.has_failed, "the refusal")
    proxy.behave()
    desk.pass_time(minutes=2)
    worker.reload()
    assert desk.row.state == "refused"
    desk.poll()
    desk.connect(worker)


@pytest.mark.parametrize("how", ["not offered", "offered, but unknown"])
def test_a_host_without_idle_is_only_polled(desk, worker, proxy, how):
    if how == "not offered":
        proxy.from_server = lambda line: line.replace(b" IDLE", b"")
    else:
        proxy.from_client = lambda line: line.replace(b" IDLE", b" XIDLE")
    worker.until(desk.has_failed, "the answer")
    assert desk.status.state == "unsupported" and not desk.status.failing
    assert minutes_to_next_try(desk) == 1440
    desk.deliver("a")
    assert desk.poll().stored == 1 and desk.agent.inbox.last_error == ""
    until(lambda: not proxy.clients, "the worker to hang up")


@pytest.mark.parametrize(
    ("answer", "minutes"),
    [
        (b"NO Request is throttled. Suggested Backoff Time: 420000 milliseconds", 7),
        (b"NO Not now", 0),
        (b"OK", 0),
    ],
)
def test_an_idle_command_that_ends_at_once_is_not_repeated_at_once(desk, worker, proxy, answer, minutes):
    proxy.from_server = lambda line: b"idle1 " + answer + b"\r\n" if line.startswith(b"+ idling") else line
    worker.until(desk.has_failed, "the answer")
    assert (desk.row.state, minutes_to_next_try(desk), proxy.count(" IDLE")) == ("failed", minutes, 1)


def test_new_settings_or_secrets_reopen_the_connection(desk, worker, proxy, dovecot):
    desk.connect(worker)
    desk.change(poll_interval_minutes=60)
    worker.reload()
    assert desk.is_connected()

    with dovecot.client(desk.user) as client:
        client.create_folder("Other")
    changes = (
        lambda: desk.change(folder="Other"),
        lambda: vault.write(desk.agent.inbox, "password", "test-password"),
    )
    for opened, change in enumerate(changes, 2):
        change()
        desk.connect(worker)
        assert proxy.count(" IDLE") == opened
    until(lambda: len(proxy.clients) == 1, "the old connections to end")
    assert proxy.count("Other")


def test_the_connection_makes_way_for_polls_that_keep_failing(desk, worker, proxy):
    desk.connect(worker)
    refusal = b"* BYE Too many simultaneous connections\r\n"
    proxy.from_server = lambda line: refusal if line.startswith(b"* OK [CAPABILITY") else line
    for _ in range(3):
        assert desk.is_connected()
        desk.change(next_poll_at=None)
        assert desk.poll().throttled
        worker.reload()
    until(lambda: not proxy.clients, "the worker to hang up")
    assert "once a poll succeeds" in desk.status.text

    proxy.behave()
    desk.change(next_poll_at=None)
    assert not desk.poll().failed
    desk.connect(worker)


def test_a_rotated_refresh_token_does_not_reopen_the_connection(desk):
    inbox = desk.agent.inbox
    vault.write(inbox, "oauth_refresh_token", "first")
    inbox.save()
    before = mailboxes.load()[desk.pk].settings_digest
    vault.write(inbox, "oauth_refresh_token", "second")
    assert mailboxes.load()[desk.pk].settings_digest == before


@pytest.mark.every_database
@pytest.mark.parametrize("change", [{"idle": False}, {"active": False}, {"kind": "raw"}, None])
def test_the_connection_ends_with_its_inbox(desk, worker, proxy, change):
    desk.connect(worker)
    if change:
        desk.change(**change)
        assert desk.status is None
    else:
        Inbox.objects.get(pk=desk.pk).delete()
    worker.reload()
    until(lambda: not proxy.clients, "the worker to hang up")
    assert not IdleConnection.objects.exists()


def test_a_server_that_hangs_delays_no_other(new_desk, worker, settings, monkeypatch):
    monkeypatch.setattr(logins, "MAX_LOGINS", 3)
    monkeypatch.setattr(logins, "MAX_LOGINS_PER_SERVER", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        settings.MAILWARD_PRIVATE_HOSTS += [f"127.0.0.1:{port}"]
        hanging = [new_desk(port=port) for _ in range(3)]
        new_desk().connect(worker)
        assert sorted(desk.status.state for desk in hanging) == ["connecting", "connecting", "waiting"]
    worker.until(lambda: all(desk.has_failed() for desk in hanging), "the logins to fail")


def test_a_full_worker_leaves_mailboxes_to_others(new_desk, new_worker, caplog, settings):
    desks, full = [new_desk(), new_desk()], new_worker(max_connections=1)
    full.until(lambda: any(desk.is_connected() for desk in desks), "a connection")
    full.step(20)
    assert caplog.text.count("can hold only 1 IDLE connections") == 1

    settings.MAILWARD_METRICS_TOKEN = "token"
    metrics = Client().get("/metrics", headers={"Authorization": "Bearer token"}).text
    values = [line.split()[1] for line in metrics.splitlines() if line.startswith("mailward_idle_connected")]
    assert sorted(values) == ["0.0", "1.0"]
    new_worker().until(lambda: all(desk.is_connected() for desk in desks), "the other connection")


@pytest.mark.parametrize(("hard", "expected"), [(256, "64 256"), (1024, "512 1024")])
def test_the_limit_on_open_files_is_raised_and_some_are_left_for_polls(hard, expected):
    script = (
        f"import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (100, {hard}))\n"
        "from inboxes.idle.capacity import raise_file_limit\n"
        "print(raise_file_limit(), r.getrlimit(r.RLIMIT_NOFILE)[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == expected


def test_no_backoff_grows_without_end():
    assert leases.backoff(imap.MailboxError("Cut off."), 10**6) <= timedelta(minutes=2)
    assert leases.backoff(imap.MailboxError("No.", refused=True), 10**6) == timedelta(hours=4)
