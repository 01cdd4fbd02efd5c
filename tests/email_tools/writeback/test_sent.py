"""A sent mail shows in the mailbox once, and the mail that it answers is flagged."""

import re

import pytest

from email_tools.models import OutboundMessage
from email_tools.outbox.mailbox import pool
from email_tools.outbox.render import render_bytes
from inboxes.models import MailboxJob
from inboxes.writeback import failures
from tests.support.calls import ADA, BO, FROM, mail
from tests.support.http import Reply
from tests.support.inprocess import work
from tests.support.person import ARCHIVE, INBOX, SENT, TRASH
from tests.support.smtp import HANG_UP, Submission
from tests.support.writeback import age_jobs, hang_up, kill

NEW_ID = "<replaced@outlook.example>"


@pytest.fixture
def submission(database, person, settings):
    """An SMTP server with the same certificate as the person's IMAP server."""
    with Submission(person.server.certificates) as server:
        settings.MAILWARD_PRIVATE_HOSTS = [*settings.MAILWARD_PRIVATE_HOSTS, f"{server.host}:{server.port}"]
        yield server
        pool.close_all()


@pytest.fixture
def smtp_desk(desk_of, submission, person):
    return desk_of(person, {"provider": "mailbox"}, submission.inbox_keys)


def send(desk, subject="News", **arguments):
    uid = desk.agent.send(to=ADA, subject=subject, **arguments)["message_id"]
    work()
    return OutboundMessage.objects.get(uid=uid)


def with_new_id(raw, old_id_in=b"X-Other"):
    return re.sub(rb"(?m)^Message-ID:", b"Message-ID: %s\r\n%s:" % (NEW_ID.encode(), old_id_in), raw)


def test_the_copy_is_the_submitted_mail_and_seen(smtp_desk, person, submission):
    send(smtp_desk, body_text="Grüße\n.\nEnd", bcc=[BO])
    smtp_desk.write_all()
    [copy] = person.list(SENT)
    assert (copy.raw, copy.flags) == (submission.sent[0].raw, {"\\seen"})


def test_a_reply_flags_only_its_original(desk, person):
    desk.receive("Other")
    desk.receive("Help")
    desk.agent.call("read_email", id=str(desk.stored("Other").uid), mark_read=True)
    desk.reply("Help")
    desk.write_all()
    assert [one.flags for one in person.list()] == [set(), {"\\answered", "\\seen"}]
    assert person.subjects(SENT) == ["Re: Help"]
    desk.poll()
    shown = desk.agent.call("read_thread", id=str(desk.stored("Help").uid))["messages"]
    assert [one["by"] for one in shown] == [None, "agent"]


def test_an_original_that_a_person_has_archived_is_flagged_there(desk, person):
    desk.receive("Help")
    desk.reply("Help")
    person.move(INBOX, "Help", ARCHIVE)
    desk.write_all()
    assert (person.subjects(), person.find(ARCHIVE, "Help").flags) == ([], {"\\answered", "\\seen"})


def test_a_follow_up_flags_nothing(desk, person):
    desk.receive("Help")
    desk.reply("Help")
    desk.write_all()
    person.unflag(INBOX, "Help", "\\Answered", "\\Seen")
    desk.agent.call("reply_email", id=str(OutboundMessage.objects.get().uid), body_text="Any news?")
    work()
    desk.write_all()
    assert (len(person.list(SENT)), person.find(INBOX, "Help").flags) == (2, set())


@pytest.mark.parametrize("old_id_in", [None, b"X-Microsoft-Original-Message-ID", b"X-Other"])
def test_the_hosts_late_copy_is_the_only_one(smtp_desk, person, submission, old_id_in):
    send(smtp_desk)
    age_jobs(seconds=10)
    smtp_desk.write()
    raw = submission.sent[0].raw
    person.save(SENT, with_new_id(raw, old_id_in) if old_id_in else raw, flags=[])
    smtp_desk.write_all()
    assert [one.flags for one in person.list(SENT)] == [{"\\seen"}]


def test_a_copy_is_found_by_the_id_in_the_servers_reply(smtp_desk, person, submission):
    submission.fail("dot", f"250 2.0.0 OK {NEW_ID}")
    send(smtp_desk)
    person.save(SENT, mail("Rewritten", sender=FROM, Message_ID=NEW_ID))
    smtp_desk.write_all()
    assert person.subjects(SENT) == ["Rewritten"]


def test_a_copy_is_found_among_older_mail(smtp_desk, person, submission, monkeypatch):
    monkeypatch.setattr("email_tools.writeback.own_copy._NEWEST_READ", 1)
    send(smtp_desk, "One"), send(smtp_desk, "Two")
    first, second = (one.raw for one in submission.sent)
    for raw in (first, with_new_id(second, b"X-Microsoft-Original-Message-ID"), mail("Newest")):
        person.save(SENT, raw)
    smtp_desk.write_all()
    assert person.subjects(SENT) == ["One", "Two", "Newest"]


def test_a_persons_answer_or_forward_is_no_copy(desk, person):
    ours = send(desk).internet_message_id
    person.save(SENT, mail("News", sender=FROM, In_Reply_To=ours, References=ours))
    person.save(SENT, mail("Fwd: News", sender=FROM, References=ours))
    desk.write_all()
    assert person.subjects(SENT) == ["News", "Fwd: News", "News"]


def test_a_host_that_is_known_to_file_gets_ten_minutes(smtp_desk, person):
    send(smtp_desk)
    type(smtp_desk.inbox).objects.update(smtp_host="smtp.office365.com")  # Nothing is sent there.
    age_jobs(minutes=9)
    smtp_desk.write()
    assert (person.subjects(SENT), smtp_desk.jobs.get().attempts) == ([], 0)
    age_jobs(minutes=1)
    smtp_desk.write()
    assert person.subjects(SENT) == ["News"]


def test_the_hosts_copy_that_a_person_has_deleted_does_not_come_back(smtp_desk, person, submission):
    submission.on_taken = lambda taken: person.save(SENT, taken.raw)
    send(smtp_desk)
    smtp_desk.poll()
    person.move(SENT, "News", TRASH)
    smtp_desk.write_all()
    assert person.subjects(SENT) == []


@pytest.mark.parametrize("cut", [kill, hang_up])
@pytest.mark.parametrize("answered", [False, True])
def test_a_cut_off_append_leaves_one_copy_and_sends_nothing(desk, person, provider, cut, answered):
    send(desk)
    desk.write_until("APPEND", answered=answered, then=cut)
    assert desk.jobs.count() == 1
    desk.write_all()
    work()
    assert (person.subjects(SENT), len(provider.sent)) == (["News"], 1)


def test_unknown_mail_is_filed_only_once_it_is_known_to_have_left(smtp_desk, person, submission):
    submission.fail("dot", HANG_UP)
    message = send(smtp_desk)
    assert (message.status, smtp_desk.jobs.count()) == ("unknown", 0)
    smtp_desk.receive("Re: News", In_Reply_To=message.internet_message_id)
    smtp_desk.write_all()
    message.refresh_from_db()
    assert [one.raw for one in person.list(SENT)] == [submission.sent[0].raw] == [render_bytes(message)]


def test_an_approval_notice_is_not_filed(desk_of, person, provider):
    desk = desk_of(person, approval="human")
    assert send(desk).status == "pending_approval"
    assert (len(provider.sent), desk.jobs.count()) == (1, 0)


def test_refused_mail_is_not_filed(desk, provider):
    provider.script.append(Reply(422, {"ErrorCode": 300, "Message": "Invalid email request"}))
    assert (send(desk).status, desk.jobs.count()) == ("failed", 0)


@pytest.mark.parametrize(
    "settings_",
    [{"integration": {"provider": "sandbox"}}, {"integration": {"inbox": ""}}, {"inbox": {"sync": "read"}}],
)
def test_nothing_is_written_for(desk_of, person, settings_):
    desk = desk_of(person, **settings_)
    desk.receive("Help")
    desk.agent.call("reply_email", id=str(desk.stored("Help").uid), body_text="Done")
    work()
    assert OutboundMessage.objects.get().sent_at and not MailboxJob.objects.exists()


def test_without_a_sent_folder_the_job_says_so_and_waits(desk, person):
    with person.open() as client:
        client.delete_folder(SENT)
    send(desk)
    for _ in range(3):
        age_jobs(minutes=1)
        desk.write()
    assert "no folder for sent mail" in failures.failing().get().last_error
    person.create(SENT)
    desk.write_all()
    assert person.subjects(SENT) == ["News"]
