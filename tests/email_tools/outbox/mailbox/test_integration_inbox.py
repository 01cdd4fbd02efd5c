"""Which inbox an integration may name, and what happens when that inbox changes."""

import pytest

from config.provisioning.file import BadConfig
from email_tools.outbox.worker import SendDispatcher
from inboxes.models import Inbox
from integrations.admin.markup import page_of, url_of
from integrations.models import Integration
from tests.email_tools.outbox.mailbox.helpers import row, send
from tests.support.calls import ADA, FROM
from tests.support.inprocess import apply
from tests.support.visitor import errors, page_text

SANDBOX = {"name": "main", "provider": "sandbox", "from_address": FROM, "inbox": "box"}
IMAP = {"name": "box", "host": "imap.example.com", "username": "box", "password_env": "secret"}


def test_one_file_declares_references_in_both_directions(database):
    tables = {
        "integrations": [SANDBOX | {"provider": "resend", "api_key_env": "key", "inbox": " BOX "}],
        "inboxes": [{"name": "box", "kind": "resend", "integration": "main"}],
    }
    assert apply(**tables) == ["integration main: created", "inbox box: created"]
    assert Integration.objects.get().inbox.integration.name == "main"
    assert apply(**tables)[0] == "integration main: unchanged"
    assert apply(integrations=[{"name": "main", "inbox": ""}]) == ["integration main: updated"]
    assert Integration.objects.get().inbox is None


@pytest.mark.parametrize(
    ("named", "inbox", "message"),
    [
        ("", IMAP, "needs the inbox"),
        ("bocks", IMAP, "no such inbox"),
        ("box", IMAP, "has no SMTP host"),
        ("box", {"name": "box", "kind": "raw"}, "not an IMAP mailbox"),
    ],
)
def test_the_provider_mailbox_needs_an_imap_inbox_with_an_smtp_host(database, named, inbox, message):
    with pytest.raises(BadConfig, match=rf"\[\[integrations\]\] number 1 \('main'\): inbox: .*{message}"):
        apply(integrations=[SANDBOX | {"provider": "mailbox", "inbox": named}], inboxes=[inbox])
    assert not Inbox.objects.exists()


def test_only_its_member_can_open_an_inbox_to_integrations(admin, member):
    apply(inboxes=[IMAP | {"owner": "maria", "sync": "read"}])
    inbox = Inbox.objects.get()
    with pytest.raises(BadConfig, match="belongs to a member"):
        apply(integrations=[SANDBOX])
    typed = SANDBOX | {"inbox": inbox.pk}
    assert "belongs to a member" in errors(admin.submit(url_of(Integration, "add"), **typed))["inbox"]
    for name, value in (("sync", "two_way"), ("smtp_host", "smtp.example.com")):
        for more in ({"new_password": "a guess"}, {"kind": "raw"}):
            assert "Only the member" in errors(admin.submit(page_of(inbox), **{name: value}, **more))[name]
    with pytest.raises(BadConfig, match="password_env: Enter this again"):
        apply(inboxes=[{"name": "box", "sync": "two_way"}])
    member.save(inbox, sync="two_way")
    admin.save(inbox, poll_interval_minutes=7)
    integration = admin.add(Integration, **typed)
    assert integration.inbox == inbox and not integration.inbox_problem()
    member.save(inbox, sync="off")
    assert "belongs to a member" in admin.read(page_of(integration))


def test_an_admin_cannot_borrow_an_inbox_to_turn_two_way_sync_on(admin, member):
    apply(inboxes=[IMAP | {"owner": "maria"}])
    inbox = Inbox.objects.get()
    admin.save(inbox, owner=admin.user.pk)
    admin.save(inbox, sync="two_way")
    assert "Choose Read or Off" in errors(admin.submit(page_of(inbox), owner=member.user.pk))["sync"]
    admin.save(inbox, owner=member.user.pk, sync="read")
    member.save(inbox, sync="two_way")


def test_a_members_password_does_not_reach_two_way_sync_by_way_of_another_kind(admin, member):
    apply(inboxes=[IMAP | {"owner": "maria"}])
    inbox = Inbox.objects.get()
    admin.save(inbox, owner="")
    admin.save(inbox, owner=member.user.pk, kind="raw", sync="two_way")
    assert "new_password" in errors(admin.submit(page_of(inbox), kind="imap"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("switched off", "is switched off"),
        ("no SMTP host", "SMTP host"),
        ("member switched off", "member who is switched off"),
        ("handed over", "new owner"),
    ],
)
def test_waiting_mail_fails_with_the_reason(new_desk, admin, member, new_member, submission, change, reason):
    desk = new_desk(inbox={"owner": "maria"})
    tables = {"integrations": [{"name": desk.name, "inbox": desk.name}]}
    sent, inbox = desk.send(to=ADA)["message_id"], desk.inbox
    if change == "switched off":
        member.save(inbox, active=False)
    elif change == "no SMTP host":
        member.save(inbox, smtp_host="")
    elif change == "member switched off":
        admin.save(member.user, is_active=False)
    else:
        response = admin.submit(page_of(inbox), owner=new_member("rupert").user.pk)
        assert "no longer uses the inbox" in page_text(admin.get(response.url))
    apply(**tables)  # As at the next start, which must neither fail nor undo the change.
    integration = desk.row.integration
    SendDispatcher(integration.pk).run()
    assert desk.status(sent) == "failed" and reason in row(sent).reason
    assert reason in admin.read(page_of(integration)) and reason in admin.check_key(integration)
    assert submission.connections == 0


@pytest.mark.every_database
def test_a_handover_in_the_file_ends_the_link_unless_the_file_names_it_again(member):
    apply(integrations=[SANDBOX], inboxes=[IMAP | {"sync": "two_way"}])
    apply(integrations=[SANDBOX], inboxes=[{"name": "box", "owner": "maria"}])
    assert Integration.objects.get().inbox
    assert "no longer uses the inbox" in apply(inboxes=[{"name": "box", "owner": ""}])[-1]
    assert Integration.objects.get().inbox is None


def test_the_page_checks_the_login_and_sends_a_test_mail(admin, desk, submission):
    integration = desk.row.integration
    page = admin.read(page_of(integration))
    assert f"on port {submission.port}" in page and "Webhook URL" not in page
    assert "accepted the login" in admin.check_key(integration) and not submission.sent
    assert "accepted the test mail" in admin.press(integration, "Send test mail", to=ADA)
    assert [one.recipients for one in submission.sent] == [[ADA]]
    submission.password = "another"
    assert "refused the SMTP login" in admin.check_key(integration)
    assert "refused the SMTP login" in admin.press(integration, "Send test mail", to=ADA)


def test_the_form_needs_no_key_and_can_switch_provider(admin, desk):
    integration = admin.add(
        Integration, name="new", provider="mailbox", from_address=FROM, inbox=desk.inbox.pk
    )
    assert "needs the inbox" in errors(admin.submit(page_of(integration), inbox=""))["inbox"]
    assert "new_api_key" in errors(admin.submit(page_of(integration), provider="postmark"))
    admin.save(desk.row, integration=integration.pk)
    assert desk.status(send(desk)) == "sent"
