"""Sending through a real SMTP server, with a fault at each phase."""

import base64
import select

import pytest
from django.db import OperationalError, connection
from django.db.models import QuerySet

from email_tools.models import OutboundMessage
from email_tools.outbox.claim import claim_due_mail
from email_tools.outbox.mailbox import attempts
from email_tools.outbox.render import build_email, render_bytes
from inboxes import smtp
from inboxes.ingest import Incoming, ingest
from tests.email_tools.outbox.mailbox.helpers import events, fates, retry, row, send, suppressed
from tests.support.calls import ADA, BO, FROM, mail
from tests.support.dovecot import ODD_PASSWORD
from tests.support.inprocess import pass_time, work
from tests.support.smtp import HANG_UP, PHASES, SILENCE

GONE = "gone@example.org"
NO_SUCH_USER = "550 5.1.1 No such user"


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_submitted_bytes_are_those_that_are_filed(new_desk, new_submission, mailbox, security):
    server = new_submission(security)
    desk, text = new_desk(inbox=server.inbox_keys), "Grüße\n.\n..\n.End\n"
    file = {"filename": "a.txt", "content": base64.b64encode(b"\xff\n.\n").decode()}
    sent = send(
        desk, to="ada@bücher.example.org", cc=[ADA], bcc=[BO, ADA], body_text=text, attachments=[file]
    )
    [taken] = server.sent
    assert desk.status(sent) == "sent" and (taken.user, taken.sender) == (mailbox["username"], FROM)
    assert taken.recipients == ["ada@xn--bcher-kva.example.org", ADA, BO]
    assert taken.raw == render_bytes(row(sent)) and taken.raw.isascii() and BO.encode() not in taken.raw
    assert taken.mail.get_body().get_content().splitlines() == text.splitlines()
    assert taken.options == [f"SIZE={len(taken.raw)}"]


@pytest.mark.parametrize("without", ["PLAIN", "LOGIN"])
def test_either_password_mechanism_takes_any_character(new_desk, new_submission, without):
    server = new_submission(auth_exclude_mechanism=[without])
    server.password = ODD_PASSWORD
    desk = new_desk(inbox=server.inbox_keys | {"password_env": ODD_PASSWORD})
    assert desk.status(send(desk)) == "sent"


def test_a_fault_before_the_final_dot_is_retried_and_sends_one_mail(desk, submission):
    cases = [(phase, fault) for phase in PHASES[:-1] for fault in (HANG_UP, "421 4.3.2 Later")]
    cases += [("greeting", "* OK IMAP ready"), ("rcpt", "What?"), ("data", "250 OK")]
    cases += [(phase, "554 5.7.1 No") for phase in ("greeting", "ehlo", "starttls", "auth")]
    cases += [("mail", "530 5.7.57 Client not authenticated"), ("dot", "451 4.3.0 Later")]
    for number, (phase, fault) in enumerate(cases):
        submission.drop_connections()
        submission.fail(phase, fault)
        deferred = row(sent := send(desk))
        assert (deferred.status, len(submission.sent)) == ("queued", number), (phase, fault)
        assert deferred.events.filter(type="deferred").count() == 1 and deferred.uncertain_since is None
        retry()
        assert (row(sent).status, len(submission.sent)) == ("sent", number + 1), (phase, fault)


@pytest.mark.parametrize(
    ("phase", "status"), [("greeting", "queued"), ("data", "queued"), ("dot", "unknown")]
)
def test_a_silent_server_is_cut_off(desk, submission, settings, phase, status):
    if phase == "greeting":  # The later phases need time for the login before them.
        settings.MAILWARD_PROVIDER_TIMEOUT = 1
    submission.fail(phase, SILENCE)
    sent = send(desk)
    assert desk.status(sent) == status and "did not answer in time" in row(sent).reason


@pytest.mark.parametrize("fault", [HANG_UP, "What?", "354 Go on"])
def test_without_a_verdict_after_the_dot_it_is_unknown_and_never_retried(desk, submission, fault):
    submission.fail("dot", fault)
    submission.refusals[GONE] = [NO_SUCH_USER]
    sent = send(desk, cc=[GONE])
    retry()
    assert fates(desk, sent) == {ADA: "unknown", GONE: "failed"} and suppressed() == {GONE}
    assert len(submission.sent) == 1 and row(sent).due_at is None


@pytest.mark.parametrize("phase", ["mail", "rcpt", "data", "dot"])
def test_a_5xx_fails_the_mail_and_a_quota_only_defers_it(desk, submission, phase):
    submission.fail(phase, "554 5.7.1 Not from you", "550 5.4.5 Daily user sending limit exceeded")
    refused, later = send(desk), send(desk)
    assert desk.status(refused) == "failed" and "554 5.7.1 Not from you" in row(refused).reason
    assert desk.status(later) == "queued" and desk.row.integration.paused_until
    retry()
    assert (desk.status(later), len(submission.sent), suppressed()) == ("sent", 1, set())


def test_the_others_get_a_mail_that_is_refused_for_some(desk, submission):
    submission.refusals = {GONE: [NO_SUCH_USER], BO: ["552 5.2.2 Over quota"]}
    sent = send(desk, cc=[GONE], bcc=[BO])
    assert fates(desk, sent) == {ADA: "sent", GONE: "failed", BO: "failed"} and desk.status(sent) == "sent"
    assert [one.recipients for one in submission.sent] == [[ADA]] and suppressed() == {GONE}
    failures = {one["recipient"]: one["detail"] for one in events(desk, sent, "failed")}
    assert NO_SUCH_USER in failures[GONE] and "Over quota" in failures[BO]


def test_a_mail_that_is_refused_for_all_fails(desk, submission):
    submission.refusals = {GONE: [NO_SUCH_USER], ADA: ["550 5.7.1 No"]}
    sent = send(desk, cc=[GONE])
    assert fates(desk, sent) == {ADA: "failed", GONE: "failed"} and len(events(desk, sent, "failed")) == 3
    assert (submission.sent, suppressed()) == ([], {GONE})


@pytest.mark.parametrize("phase", ["rcpt", "dot"])
def test_after_a_4xx_nobody_gets_it_yet_and_nobody_has_failed(desk, submission, phase):
    submission.refusals[BO] = ["550 5.7.1 No"]
    submission.fail(phase, *{"rcpt": [None, None], "dot": []}[phase], "450 4.2.0 Later")
    sent = send(desk, cc=[BO, GONE])
    assert set(fates(desk, sent).values()) == {"queued"} and submission.sent == []
    retry()
    assert [one.recipients for one in submission.sent] == [[ADA, BO, GONE]]
    assert set(fates(desk, sent).values()) == {"sent"}


def test_a_mail_over_the_servers_size_is_not_uploaded(new_desk, new_submission):
    server = new_submission(data_size_limit=1000)
    desk = new_desk(inbox=server.inbox_keys)
    sent = send(desk, body_text="x " * 1000)
    assert desk.status(sent) == "failed" and "at most 1,000 bytes" in row(sent).reason


def test_an_answer_to_the_hosts_new_message_id_joins_the_thread(desk, submission):
    submission.fail("dot", "250 2.0.0 OK <New1@outlook.example> [Hostname=a.outlook.example]")
    sent = row(send(desk))
    [answer] = ingest(desk.inbox, [Incoming(mail(In_Reply_To="<New1@outlook.example>"))])
    assert (answer.thread_id, sent.provider_id) == (sent.thread_id, "<New1@outlook.example>")


def test_a_refused_login_is_tried_once_pauses_the_account_and_shows_no_secret(desk, submission, mailbox):
    password = mailbox["password_env"]
    submission.password = "another"
    first = send(desk)
    assert len(submission.logins) == 1 and "refused the SMTP login" in row(first).reason
    second = send(desk)
    assert (len(submission.logins), row(second).attempts) == (1, 0)
    submission.password = password
    submission.fail("auth", *[f"535 5.7.8 {password} is wrong"] * 2)
    retry()
    assert "*** is wrong" in row(first).reason and password not in row(first).reason
    retry()
    assert desk.status(first) == desk.status(second) == "sent"


def test_the_pause_grows_while_the_login_is_refused(desk, submission):
    submission.password = "another"
    sent, pauses = desk.send(to=ADA)["message_id"], []
    for _ in range(5):
        retry()
        pauses.append((desk.row.integration.paused_until - row(sent).events.latest("at").at).total_seconds())
    assert all(least <= pause for least, pause in zip([5, 10, 20, 40, 60], pauses, strict=True))


def claim(desk):
    """Claim the one due mail, as a worker that then stops would."""
    [message] = claim_due_mail(desk.row.integration, 1, 1).messages
    return message


def test_a_worker_that_dies_before_the_dot_has_sent_nothing(desk, submission, monkeypatch):
    sent = desk.send(to=ADA)["message_id"]
    with monkeypatch.context() as patch:
        patch.setattr(attempts, "_mark_uncertain", lambda *_: 1 / 0)
        work()
    assert (desk.status(sent), submission.sent) == ("sending", [])
    retry()
    retry()
    assert (desk.status(sent), len(submission.sent)) == ("sent", 1)


@pytest.mark.every_database
def test_a_worker_that_dies_after_the_dot_leaves_it_unknown(desk, submission):
    sent = desk.send(to=ADA, cc=[GONE])["message_id"]
    submission.refusals[GONE] = [NO_SUCH_USER]
    message = claim(desk)
    attempts.attempt(message, build_email(message, []))  # Its outcome is never recorded.
    retry()
    retry()
    assert fates(desk, sent) == {ADA: "unknown", GONE: "failed"} and len(submission.sent) == 1


def test_a_worker_that_was_taken_over_does_not_send_the_dot(desk, submission):
    sent = desk.send(to=ADA)["message_id"]
    message = claim(desk)
    retry()
    retry()
    outcome = attempts.attempt(message, build_email(message, []))
    assert "taken the mail over" in outcome.reason
    assert (desk.status(sent), len(submission.sent)) == ("sent", 1)


def test_the_mark_is_committed_before_the_server_has_the_mail(desk, submission):
    marked = []

    def look():
        marked.append(OutboundMessage.objects.get().uncertain_since is not None)
        connection.close()

    submission.fail("data", look)
    submission.fail("dot", look)
    send(desk)
    assert marked == [False, True]


def test_no_dot_is_sent_if_the_mark_cannot_be_stored(desk, submission, monkeypatch):
    update = QuerySet.update

    def failing(rows, **changes):
        if changes.get("uncertain_since"):
            raise OperationalError
        return update(rows, **changes)

    monkeypatch.setattr(QuerySet, "update", failing)
    sent = send(desk)
    assert (desk.status(sent), submission.sent) == ("queued", [])


def test_a_server_that_hangs_up_during_the_upload_is_retried(desk, submission, monkeypatch):
    upload = smtp.Connection.send

    def send_and_drop(self, data):
        upload(self, data)
        if isinstance(data, bytes) and data.startswith(b"From:"):
            submission.drop_connections()
            select.select([self.sock], [], [], 10)

    monkeypatch.setattr(smtp.Connection, "send", send_and_drop)
    sent = send(desk)
    assert (desk.status(sent), submission.sent) == ("queued", [])


def test_a_mail_that_is_not_taken_within_a_day_fails(desk, submission):
    submission.fail("dot", "451 4.3.0 Later", "451 4.3.0 Later")
    sent = send(desk)
    pass_time(hours=25)
    work()
    assert desk.status(sent) == "failed"
