"""The queue of write-back jobs: order, retries, outages, and when jobs must stop."""

import io
import json
from unittest import mock

import pytest
from django.core.management import call_command

from activity.models import WebhookDelivery
from config.ops import housekeeping
from inboxes.models import Cursor, Inbox, MailboxJob
from inboxes.sync import poll_lease
from inboxes.writeback import dispatcher, failures
from integrations import vault
from tests.config.ops.test_metrics import scrape  # noqa: F401
from tests.support.erasure import empty_inbox
from tests.support.inprocess import SIGNING_SECRET, apply, at_once, logged
from tests.support.person import ARCHIVE, INBOX
from tests.support.writeback import age_jobs


@pytest.fixture
def person(new_person):
    return new_person(proxy=True)


@pytest.fixture
def desk(desk):
    desk.receive("Help")
    desk.receive("Other")
    return desk


def try_again(desk, times=1):
    for _ in range(times):
        age_jobs(hours=1)
        desk.write()


def test_a_job_is_queued_only_if_its_cause_commits(desk):
    with mock.patch("email_tools.threads.thread_log.record_for_agent", side_effect=RuntimeError):
        response = desk.agent.post("update_thread", id=str(desk.stored("Help").uid), status="done")
    assert (response.status_code, desk.jobs.count()) == (500, 0)


def test_a_failing_job_holds_up_its_own_thread_only(desk, person):
    person.proxy.refuse("billing", "NO Too many keywords")
    desk.update("Help", add_labels=["billing"], status="done")
    desk.update("Other", status="done")
    desk.write()
    assert person.subjects(ARCHIVE) == ["Other"]
    desk.write()
    assert person.proxy.count("billing") == 1
    person.proxy.behave()
    desk.write_all()
    assert person.find(ARCHIVE, "Help").flags == {"billing"}


def test_a_job_that_keeps_failing_is_shown_given_up_and_can_be_retried(desk, person, scrape, endpoint):  # noqa: F811
    name = desk.inbox.name
    apply(listeners=[{"name": "all", "event": "*", "url": endpoint.url, "secret_env": SIGNING_SECRET}])
    person.proxy.refuse("billing", "NO Too many keywords")
    desk.update("Help", add_labels=["billing"], status="done")
    try_again(desk, failures.FAILING_FROM - 1)
    assert not failures.failing() and not logged("inbox.write_failed")
    try_again(desk)
    assert "Too many keywords" in failures.failing(desk.inbox).get().last_error
    assert scrape()["write_back_failures", name, "retrying"] == 1

    try_again(desk, failures.MAX_ATTEMPTS - failures.FAILING_FROM)
    assert [entry.data["given_up"] for entry in logged("inbox.write_failed")] == [False, True]
    assert (scrape()["write_back_failures", name, "given_up"], person.subjects(ARCHIVE)) == (1, ["Help"])
    assert WebhookDelivery.objects.count() == 1  # For thread.updated.

    person.proxy.behave()
    assert failures.retry(desk.inbox) == 1
    desk.write()
    assert (desk.jobs.count(), person.find(ARCHIVE, "Help").flags) == (0, {"billing"})


@pytest.mark.every_database
def test_a_retry_does_not_undo_a_later_change(desk, person):
    person.proxy.refuse("MOVE|billing", "NO Not now")
    desk.update("Help", add_labels=["billing"], status="done")
    try_again(desk, 2 * failures.MAX_ATTEMPTS)
    person.proxy.behave()
    desk.update("Help", remove_labels=["billing"], status="open")
    desk.write()
    failures.retry(desk.inbox)
    desk.write_all()
    assert person.find(INBOX, "Help").flags == set()


@pytest.mark.every_database
def test_a_refused_login_is_not_repeated_for_each_job(desk, person):
    person.proxy.refuse("LOGIN", "NO [AUTHENTICATIONFAILED] Wrong password")
    logins = person.proxy.count("LOGIN")
    for subject in ("Help", "Other"):
        desk.update(subject, status="done")
        desk.write()
        age_jobs(minutes=4)
    assert person.proxy.count("LOGIN") == logins + 1
    # A poll that gets through ends the wait.
    person.proxy.behave()
    desk.poll()
    desk.write()
    assert sorted(person.subjects(ARCHIVE)) == ["Help", "Other"]


def test_jobs_outlast_a_long_outage(desk, person):
    person.proxy.refuse("LOGIN", "BYE Down for maintenance")
    desk.update("Help", status="done")
    try_again(desk, failures.MAX_ATTEMPTS + 1)
    person.proxy.refuse("MOVE", "NO Still starting")
    try_again(desk)
    assert desk.jobs.get().due_at is not None
    person.proxy.refuse("LOGIN", "BYE Down again")
    age_jobs(days=7)
    desk.write()
    assert desk.jobs.get().due_at is None
    age_jobs(days=23)
    housekeeping.clean_up()
    assert not desk.jobs.exists()


def test_throttling_makes_every_job_wait_as_long_as_the_server_asks(desk, person):
    person.proxy.refuse("MOVE", "NO Request is throttled. Suggested Backoff Time: 90000 milliseconds")
    desk.update("Help", status="done")
    desk.update("Other", status="done")
    for _ in range(2):
        desk.write()
        age_jobs(seconds=80)
    assert person.proxy.count("MOVE") == 1
    person.proxy.behave()
    desk.write()
    assert len(person.subjects(ARCHIVE)) == 2


def test_a_job_on_which_the_server_hangs_up_does_not_block_the_mailbox(desk, person):
    person.proxy.refuse("billing", "BYE Internal error")
    desk.update("Help", add_labels=["billing"])
    desk.update("Other", status="done")
    desk.write()
    assert (person.subjects(ARCHIVE), desk.jobs.get().attempts) == (["Other"], 1)


def test_a_read_only_folder_is_named(desk, person):
    person.proxy.rewrite = lambda line: line.replace(b"[READ-WRITE]", b"[READ-ONLY]")
    desk.update("Help", status="done")
    desk.update("Other", status="done")
    desk.write()
    assert [job.last_error for job in desk.jobs] == ["This login may not change the folder 'INBOX'."] * 2


def test_an_error_never_shows_the_password(desk, person):
    person.proxy.refuse("MOVE", f"NO Not for {person.server.password}")
    desk.update("Help", status="done")
    desk.write()
    assert "refused" in (error := desk.jobs.get().last_error) and person.server.password not in error


@pytest.mark.every_database
def test_a_locked_vault_or_an_unknown_kind_is_a_failure(desk):
    desk.update("Help", status="done")
    with mock.patch.object(vault, "read", side_effect=vault.VaultLocked("The key has changed.")):
        desk.write()
    assert desk.jobs.get().last_error == "The key has changed."
    desk.jobs.update(kind="from_a_later_release")
    try_again(desk)
    assert "log has the details" in desk.jobs.get().last_error


@pytest.mark.parametrize(
    "change", [{"sync": "read"}, {"username": "other@example.com"}, {"host": "localhost"}]
)
def test_jobs_are_dropped_when_the_settings_change(desk, person, change):
    desk.update("Help", status="done")
    commands = len(person.proxy.commands)
    Inbox.objects.update(**change)
    dispatcher.run(desk.inbox_id)
    assert (desk.jobs.count(), len(person.proxy.commands)) == (0, commands)


def test_a_session_stops_when_writing_is_switched_off(desk, person):
    desk.update("Help", status="done")
    desk.update("Other", status="done")
    desk.write_until("UID MOVE", then=lambda: Inbox.objects.update(sync="read"))
    assert (person.subjects(ARCHIVE), desk.jobs.count()) == (["Help"], 0)


def test_jobs_wait_while_the_inbox_is_off_or_a_poll_has_the_mailbox(desk, person):
    desk.update("Help", status="done")
    with poll_lease.acquire(desk.inbox_id):
        dispatcher.run(desk.inbox_id)
    Inbox.objects.update(active=False)
    desk.write()
    assert (person.subjects(ARCHIVE), desk.jobs.get().attempts) == ([], 0)


def test_a_worker_that_has_lost_the_lease_writes_no_more(desk, person):
    desk.update("Help", status="done")
    desk.write_until("SELECT", then=lambda: Cursor.objects.update(lease=None))
    assert person.subjects(ARCHIVE) == []


@pytest.mark.every_database
def test_parallel_workers_file_one_copy(desk, person):
    desk.reply("Help")
    at_once([lambda: dispatcher.run(desk.inbox_id)] * 4)
    assert (person.subjects("Sent"), desk.jobs.count()) == (["Re: Help"], 0)


def test_jobs_hold_no_mail_text_and_go_with_their_mail(desk):
    desk.update("Help", status="done", add_labels=["billing"])
    desk.reply("Other")
    desk.write_until("UID MOVE")
    call_command("dumpdata", "inboxes.MailboxJob", stdout=(dump := io.StringIO()))
    assert len(json.loads(dump.getvalue())) == 3
    assert not any(word in dump.getvalue() for word in ("Help", "Other", "Hello", "ada@"))
    empty_inbox(desk.inbox)
    assert [job.kind for job in MailboxJob.objects.all()] == ["file_sent"]


def test_a_limit_on_one_change_is_not_taken_for_throttling(desk, person):
    person.proxy.refuse("billing", "NO [LIMIT] At most 32 flags in one mailbox supported")
    desk.update("Help", add_labels=["billing"])
    desk.update("Other", status="done")
    desk.write()
    assert person.subjects(ARCHIVE) == ["Other"] and "At most 32 flags" in desk.jobs.get().last_error


def test_a_copy_that_is_too_large_holds_up_no_other_job(desk, person):
    person.proxy.refuse("APPEND", "NO [LIMIT] Mail size is larger than the maximum size")
    desk.reply("Help")
    desk.write()
    assert "\\answered" in person.find(INBOX, "Help").flags and "Mail size" in desk.jobs.get().last_error


def test_a_rate_limit_on_a_change_is_throttling(desk, person):
    person.proxy.refuse("MOVE", "NO [LIMIT] UID MOVE Rate limit hit.")
    desk.update("Help", status="done")
    desk.write()
    assert desk.jobs.get().unavailable_at


def test_a_jobs_error_promises_no_poll(desk, person):
    person.proxy.refuse("MOVE", "BYE Internal error")
    desk.update("Help", status="done")
    desk.write()
    assert "broke off" in (error := desk.jobs.get().last_error) and "poll" not in error


@pytest.mark.parametrize("kind", ["file_sent", "mark_answered", "set_labels", "archive", "seen"])
def test_a_job_writes_nothing_if_sync_is_switched_off_while_it_logs_in(desk, person, kind):
    desk.reply("Help")
    desk.update("Other", status="done", add_labels=["billing"])
    if kind == "seen":
        with person.open() as client:
            client.delete_folder(ARCHIVE)
    desk.jobs.exclude(kind="archive" if kind == "seen" else kind).delete()
    desk.write_until("LIST", then=lambda: Inbox.objects.update(sync="read"))
    assert ([one.flags for one in person.list()], person.subjects("Sent")) == ([set(), set()], [])
