"""Which drafts go to the Drafts folder, in what form, and how the outbox treats them."""

import pytest
from django.db import transaction
from django.test import Client

from config.ops import retention
from email_tools.erasure.mail import delete_mail
from email_tools.models import OutboundMessage
from email_tools.outbox import changes
from email_tools.policy import approvals
from inboxes.models import MailboxJob, Message
from integrations.lib.errors import UserFacingError
from integrations.models import Agent
from tests.email_tools.drafts.desk import Desk, row
from tests.support.calls import ADA, OWNER, refused, send_arguments
from tests.support.http import Reply
from tests.support.inprocess import logged, pass_time, work
from tests.support.person import DRAFTS, INBOX, SENT


def test_a_draft_is_appended_whole_and_nothing_is_sent(desk, person, provider):
    asked = desk.ask()
    file = {"filename": "a.txt", "content": "aGk="}
    draft = desk.draft(answers=asked, bcc=["bo@example.org"], attachments=[file], body_text="Grüße")
    stored, question = person.find(DRAFTS, "Re: Help"), Message.objects.get(uid=asked).internet_message_id
    assert stored.flags == {"\\draft"} and "Auto-Submitted" not in stored.mail
    assert (stored.mail["To"], stored.mail["Bcc"]) == (ADA, "bo@example.org")
    assert stored.mail["In-Reply-To"] == question == stored.mail["References"].split()[0]
    assert [part.get_payload(decode=True) for part in stored.mail.iter_attachments()] == [b"hi"]

    pass_time(days=8)
    work()
    desk.poll()
    desk.write_back()
    assert (provider.sent, person.list(SENT), person.find(INBOX, "Help").flags) == ([], [], set())
    checked = desk.check(draft)
    assert (checked["status"], checked["draft"]) == ("draft", True) and "is in the Drafts" in checked["note"]
    assert desk.thread(draft)[0] == "waiting"
    refused(desk.agent.post("reply_email", id=asked, body_text="Again", draft=True), 409, "thread_changed")
    assert (len(logged("email.drafted")), logged("email.approval_requested")) == (1, [])


def test_nobody_can_make_mailward_send_it(desk, admin):
    draft = desk.draft()
    assert list(admin.buttons(row(draft))) == ["Cancel"]
    for operation in (approvals.approve, changes.send_again):
        with pytest.raises(UserFacingError):
            operation(row(draft), actor="admin")
    assert "It will be removed from the Drafts folder" in admin.press(row(draft), "Cancel")
    assert admin.buttons(row(draft)) == {}


def test_without_a_drafts_folder_to_write_to_it_waits_in_the_admin(desk, person):
    for off, on in [({"sync": "read"}, {"sync": "two_way"}), ({"active": False}, {"active": True})]:
        desk.set_inbox(**off)
        assert desk.agent.send(draft=True)["status"] == "pending_approval"
        desk.set_inbox(**on)
    with person.open() as client:
        client.delete_folder(DRAFTS)
    desk.poll()
    assert desk.agent.send(draft=True)["status"] == "pending_approval"
    assert not MailboxJob.objects.exists()


def test_a_repeat_adds_no_draft_and_each_draft_counts_once(new_agent, person):
    desk = Desk(new_agent, person, approval="draft", hourly_limit=2)
    arguments = send_arguments(subject="Once", idempotency_key="k")
    first = desk.agent.call("send_email", **arguments)
    assert desk.agent.call("send_email", **arguments) == first | {"duplicate": True}
    desk.draft("Second")
    assert desk.drafts() == ["Once", "Second"]
    refused(desk.agent.try_send(), 429, "rate_limited")


def test_a_time_is_dropped_and_the_result_says_so(desk):
    result = desk.agent.send(subject="Later", draft=True, send_in="3d")
    assert "scheduled_at" not in result and "Not scheduled" in result["note"]
    desk.write_back()
    assert desk.drafts() == ["Later"] and desk.check(result["message_id"])["scheduled_at"] is None


def test_urls_are_fetched_only_if_the_mail_could_have_left(files, certificates, desk, person, settings):
    settings.MAILWARD_CA_FILE = str(certificates / "ca.pem")
    files.routes["/a"] = Reply(200, b"%PDF")
    given = {"draft": True, "attachments": [{"filename": "a.pdf", "path": files.url + "a"}]}
    assert desk.agent.send(to=ADA, **given)["status"] == "pending_approval"
    for approval in ("draft", "human"):
        Agent.objects.update(approval=approval)
        assert desk.agent.send(**given)["status"] == "pending_approval"
    Agent.objects.update(approval="confirm")
    action = desk.agent.call("confirm_action", tool="send_email", arguments=send_arguments(**given))
    assert not files.requests

    assert "draft" in str(desk.agent.call("commit_action", action_id=action["action_id"]))
    settings.MAILWARD_CA_FILE = person.server.ca_file
    desk.write_back()
    [stored] = person.list(DRAFTS)
    assert [part.get_content() for part in stored.mail.iter_attachments()] == [b"%PDF"]


def test_a_follow_up_never_overtakes_the_draft(desk, provider):
    draft = desk.draft(to=OWNER)
    follow_up = desk.agent.call("reply_email", id=draft, body_text="Any news?")["message_id"]
    work()
    assert desk.status(follow_up) == "queued"
    desk.cancel(draft)
    pass_time(minutes=2)
    work()
    assert (desk.status(follow_up), provider.sent) == ("cancelled", [])


def test_a_subscriber_never_reads_the_agents_words(new_agent, person):
    desk = Desk(new_agent, person, key={"issues_tokens": True})
    draft = desk.draft(body_text="A discount that the person takes out.")
    token = desk.agent.token(subscriber=ADA)
    refused(token.post("read_thread", id=draft), 404, "not_found")
    desk.send("Offer")
    desk.poll()
    assert desk.status(draft) == "sent"
    refused(token.post("read_thread", id=draft), 404, "not_found")


def test_retention_keeps_an_open_draft_and_the_metrics_count_it(desk, settings):
    kept, cancelled = desk.draft("Kept"), desk.draft("Cancelled")
    desk.cancel(cancelled)
    desk.write_back()
    pass_time(days=40)
    row(cancelled).events.update(at=row(cancelled).created_at)
    retention.prune(30)
    assert list(OutboundMessage.objects.all()) == [row(kept)]
    settings.MAILWARD_METRICS_TOKEN = "token"
    metrics = Client().get("/metrics", headers={"Authorization": "Bearer token"})
    assert b'mailward_outbox_mail{status="draft"} 1' in metrics.content


def test_a_job_for_deleted_mail_does_nothing(desk):
    desk.draft(append=False)
    with transaction.atomic():
        delete_mail(OutboundMessage.objects.all())
    desk.write_back()
    assert desk.drafts() == [] and not MailboxJob.objects.exists()
