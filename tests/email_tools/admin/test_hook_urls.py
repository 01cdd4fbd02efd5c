"""Replacing a webhook URL that has leaked."""

import re
from dataclasses import replace

import pytest

from inboxes.models import Inbox
from integrations.admin.markup import page_of
from tests.support.calls import mail
from tests.support.inprocess import apply, logged

REPLACE = "Replace webhook URL"


def token_in(text):
    return re.search(r"/hooks/\w+/([\w-]{43})", text)[1]


def test_an_inboxes_owner_replaces_its_url_and_the_config_file_does_not_undo_that(member, new_agent):
    old = new_agent(inbox={"owner": "maria"})
    new = replace(old, inbound_token=token_in(member.press(old.inbox, REPLACE)))
    entry = logged("settings.changed")[-1]
    assert (entry.actor, entry.data["changes"]) == ("maria", {"token": "changed"})
    apply(inboxes=[{"name": old.name, "token_env": old.inbound_token}])
    assert old.hook("inbound", mail(), {"Content-Type": "message/rfc822"}).status_code == 404
    new.receive(mail("At the new URL"))
    assert new.subjects() == ["At the new URL"]


@pytest.mark.every_database
def test_an_admin_replaces_an_integrations_url(admin, new_agent):
    old = new_agent()
    new = replace(old, events_token=token_in(admin.press(old.row.integration, REPLACE)))
    assert [one.hook("events", {"RecordType": "Open"}).status_code for one in (old, new)] == [404, 200]


def test_nobody_else_can_and_a_mailbox_has_no_url(admin, member, new_agent):
    agent = new_agent()
    assert member.client.post(admin.buttons(agent.inbox)[REPLACE]).status_code == 404
    assert member.client.post(admin.buttons(agent.row.integration)[REPLACE]).status_code == 403
    agent.receive(mail())
    mailbox = Inbox.objects.create(name="mailbox", kind="imap")
    assert REPLACE not in admin.buttons(mailbox)
    admin.client.post(page_of(mailbox, "do", "replace_url"))
    assert "has no webhook URL" in admin.read(page_of(mailbox))
