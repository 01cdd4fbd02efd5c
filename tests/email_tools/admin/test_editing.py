"""An approver changes a waiting mail, and approves only what they have seen."""

from functools import partial

import pytest
from django.contrib.auth.models import Permission

from email_tools.models import OutboundMessage
from email_tools.outbox import changes
from email_tools.policy import approvals, edits
from inboxes.models import ThreadAddress
from integrations.admin.markup import page_of
from integrations.lib.errors import UserFacingError
from tests.email_tools.outbox.rival import race
from tests.support import threads
from tests.support.calls import ADA, BO, send_arguments
from tests.support.inprocess import logged, work
from tests.support.visitor import page_text

CY = "cy@example.org"
ARGUMENTS = send_arguments(
    to=ADA,
    cc=[BO],
    bcc=[CY],
    subject="Offer",
    body_text="\nTen\r\neuros\n",
    body_html='<b>Ten euros</b><img src="cid:logo">',
    attachments=[{"filename": "logo.png", "content": "aGk=", "content_id": "logo"}],
    draft=True,
)


@pytest.fixture
def agent(new_agent):
    return new_agent()


@pytest.fixture
def draft(agent):
    return OutboundMessage.objects.get(uid=agent.call("send_email", **ARGUMENTS)["message_id"])


def edit(visitor, message, **typed):
    return visitor.submit(page_of(message, "edit"), **typed)


def version(message):
    return approvals.content_version(OutboundMessage.objects.get(pk=message.pk))


def test_the_edited_mail_leaves_without_its_old_html(admin, agent, draft, provider):
    assert page_of(draft, "edit") in admin.get(page_of(draft)).content.decode()
    edit(admin, draft, subject=" New offer ", text="Twelve\r\neuros", recipients=[ADA, BO])
    detail = "A person changed the subject, changed the text, removed the HTML version, removed a recipient."
    assert f"{detail}admin, " in admin.read(page_of(draft))
    [entry] = logged("email.edited")
    assert (entry.actor, entry.data["detail"], entry.data["removed"]) == ("admin", detail, CY)
    status = agent.call("check_email_status", message_id=str(draft.uid))
    assert status["events"][-1]["detail"] == detail and "admin" not in str(status)
    assert agent.call("send_email", **ARGUMENTS)["duplicate"]

    admin.press(draft, "Approve")
    work()
    [sent] = [mail for mail in provider.sent if ADA in mail.recipients]
    assert (sent.subject, sent.recipients) == ("New offer", [ADA, BO])
    assert sent.payload["TextBody"] == "Twelve\neuros" and not sent.payload.get("HtmlBody")
    assert not sent.payload["Attachments"][0].get("ContentID")


def test_a_browsers_line_breaks_are_not_an_edit(admin, draft):
    edit(admin, draft, text="\r\nTen\r\neuros\r\n")
    assert "Nothing was changed" in admin.read(page_of(draft)) and not logged("email.edited")
    edit(admin, draft, text="\r\nTen\r\neuros\r\n", subject="New offer")
    draft.refresh_from_db()
    assert (draft.subject, draft.text, draft.html) == (
        "New offer",
        "\nTen\r\neuros\n",
        ARGUMENTS["body_html"],
    )


def test_the_thread_follows_the_edit(admin, agent, draft):
    edit(admin, draft, subject="New offer", recipients=[BO, CY])
    draft.refresh_from_db()
    assert (draft.to, draft.cc, draft.bcc, draft.outside) == (BO, [], [CY], [BO, CY])
    thread = threads.summary(agent, draft)
    assert (thread["subject"], thread["people"], thread["status"]) == ("New offer", [BO], "waiting")
    assert list(ThreadAddress.objects.values_list("address", flat=True)) == [BO]


def test_a_bad_edit_is_explained_and_changes_nothing(admin, draft):
    before = version(draft)
    for typed, message in [
        ({"subject": "Hi\r\nBcc: eve@example.net"}, "one line"),
        ({"subject": "x" * 201}, "200 characters"),
        ({"subject": " "}, "required"),
        ({"text": " \r\n"}, "blank"),
        ({"text": "a\0b"}, "Null characters"),
        ({"text": "x" * 50_001}, "50000 characters"),
        ({"recipients": [ADA, "eve@example.net"]}, "cannot be added"),
        ({"recipients": []}, "at least one recipient"),
        ({"recipients": [CY], "text": "New"}, "at least one recipient in To or Cc"),
    ]:
        assert message in page_text(edit(admin, draft, **typed))
    assert version(draft) == before and draft.files.get().content_id and not logged("email.edited")


def test_an_outdated_page_neither_edits_nor_approves(admin, agent, draft):
    form, approve = admin.values(page_of(draft, "edit")), admin.buttons(draft)["Approve"]
    edit(admin, draft, recipients=[ADA])
    edited = version(draft)
    page = page_text(admin.client.post(page_of(draft, "edit"), form | {"text": "My long text"}))
    assert "edited after you opened" in page and "My long text" in page
    for url in (approve, page_of(draft, "do", "approve")):
        assert "Not approved" in page_text(admin.client.post(url, follow=True))
    assert version(draft) == edited and agent.status(str(draft.uid)) == "pending_approval"


@pytest.mark.every_database
@pytest.mark.parametrize("decide", [approvals.approve, approvals.reject, changes.cancel])
def test_an_edit_that_races_with_a_decision_changes_nothing(draft, decide):
    before = version(draft)
    change = partial(edits.apply, draft, edits.Edit(text="Late"), seen=before, actor="pat")
    with pytest.raises(UserFacingError, match="no longer waits"):
        race(
            partial(decide, draft, actor="sam"),
            change,
            before="email_tools.outbox.status_updates.StatusUpdates.event",
        )
    assert version(draft) == before and not logged("email.edited")


@pytest.mark.every_database
def test_an_approval_that_races_with_an_edit_is_refused(agent, draft):
    change = partial(edits.apply, draft, edits.Edit(text="Unseen"), seen=version(draft), actor="pat")
    approve = partial(approvals.approve, draft, actor="sam", seen=approvals.review_version(draft))
    with pytest.raises(UserFacingError, match="Not approved"):
        race(change, approve, before="email_tools.policy.edits._check_provider_limits")
    assert agent.status(str(draft.uid)) == "pending_approval"


def test_a_member_edits_only_their_own_agents_mail(member, give_agent, draft):
    own = give_agent(member, "apricot").waiting
    assert member.get(page_of(draft, "edit")).status_code == 404
    assert member.client.post(page_of(draft, "edit"), {"seen": version(draft)}).status_code == 404
    assert edit(member, own, subject="Mine").status_code == 302
    assert [entry.actor for entry in logged("email.edited")] == ["maria"]

    member.user.groups.get().permissions.remove(Permission.objects.get(codename="change_outboundmessage"))
    assert member.client.post(page_of(own, "edit"), {"seen": version(own)}).status_code == 403


def test_the_approver_is_told_what_has_overtaken_a_draft(admin, new_agent, provider):
    agent = new_agent(allowlist=[ADA])
    draft = threads.reply(agent, threads.receive(agent, "Help"), draft=True)
    approve = admin.buttons(draft)["Approve"]
    assert "Newer mail" not in admin.read(page_of(draft))

    newer = threads.receive(agent, "Never mind")
    page = page_text(admin.client.post(approve, follow=True))
    assert "Not approved" in page and "Newer mail has arrived" in page and "Another answer" not in page
    threads.reply(agent, newer)
    assert "Another answer has been written" in admin.read(page_of(draft))

    admin.press(draft, "Approve")
    work()
    assert agent.status(str(draft.uid)) == "sent"
