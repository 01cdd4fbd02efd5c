"""Polling, IDLE and SMTP share one OAuth token."""

from urllib.parse import parse_qsl

import pytest
from django.utils import timezone

from inboxes.imap import MailboxError
from inboxes.models import AccessToken, Inbox
from inboxes.sync import logins, polls
from integrations import vault
from tests.email_tools.outbox.mailbox.helpers import retry, row, send
from tests.support.dovecot import ACCESS_TOKEN
from tests.support.http import Reply
from tests.support.inprocess import at_once

NO_CONSENT = Reply(400, {"error": "invalid_grant", "error_codes": [65001]})


@pytest.fixture
def oauth(endpoint):
    endpoint.routes["/token"] = Reply(200, {"access_token": ACCESS_TOKEN, "expires_in": 3600})
    return {
        "oauth_provider": "microsoft", "oauth_client_id": "app", "oauth_token_url": endpoint.url + "token",
        "oauth_refresh_token_env": "refresh-1",
    }  # fmt: skip


def asked(endpoint, field):
    return [dict(parse_qsl(request.body.decode())).get(field, "") for request in endpoint.requests]


def poll(desk):
    return polls.poll(polls.mailboxes(), desk.inbox.pk)


def rotated(number):
    return Reply(
        200, {"access_token": ACCESS_TOKEN, "refresh_token": f"refresh-{number}", "expires_in": "3599"}
    )


def test_one_token_serves_reading_and_sending_until_it_expires(new_desk, oauth, endpoint, submission):
    endpoint.script += [rotated(2), rotated(3)]
    desk = new_desk(inbox=oauth)
    outdated = Inbox.objects.select_related("oauth_refresh_token").get()
    assert not poll(desk).failed and desk.status(send(desk)) == "sent" and not poll(desk).failed
    assert [mechanism for mechanism, *_ in submission.logins] == ["XOAUTH2"]
    assert ACCESS_TOKEN.encode() not in bytes(AccessToken.objects.get().sealed)
    AccessToken.objects.update(good_until=timezone.now())
    logins.login_for(outdated)
    assert asked(endpoint, "refresh_token") == ["refresh-1", "refresh-2"]
    assert vault.read(desk.inbox.oauth_refresh_token) == "refresh-3"


@pytest.mark.every_database
def test_parallel_logins_refresh_once(new_desk, oauth, endpoint):
    endpoint.script.append(rotated(2))
    desk = new_desk(inbox=oauth)
    found = at_once([lambda: logins.login_for(desk.inbox), lambda: logins.smtp_login_for(desk.inbox)] * 3)
    assert {login.access_token for login in found} == {ACCESS_TOKEN} and len(endpoint.requests) == 1


def test_microsoft_is_asked_for_smtp_only_where_the_inbox_sends(new_desk, oauth, endpoint):
    reads = new_desk({"provider": "sandbox"}, oauth | {"smtp_host": "", "sync": "read"})
    for desk in (reads, new_desk(inbox=oauth), new_desk(inbox=oauth | {"oauth_provider": "google"})):
        logins.login_for(desk.inbox)
    assert ["SMTP.Send" in scope for scope in asked(endpoint, "scope")] == [False, True, False]


def test_a_grant_without_the_smtp_scope_still_reads(new_desk, oauth, endpoint):
    endpoint.script += [NO_CONSENT, rotated(2), NO_CONSENT]
    desk = new_desk(inbox=oauth)
    assert not poll(desk).failed
    sent = send(desk)
    assert desk.status(sent) == "queued" and "SMTP.Send" in row(sent).reason
    assert not poll(desk).failed and len(endpoint.requests) == 3


def test_a_token_that_a_server_refuses_is_replaced(new_desk, oauth, endpoint):
    revoked = Reply(200, {"access_token": "revoked-token", "expires_in": 3600})
    endpoint.script.append(revoked)
    desk = new_desk(inbox=oauth)
    sent = send(desk)
    assert "refused the SMTP login" in row(sent).reason and "revoked-token" not in row(sent).reason
    retry()
    assert desk.status(sent) == "sent"
    AccessToken.objects.all().delete()
    endpoint.script.append(revoked)
    assert poll(desk).login_refused and not poll(desk).failed


def test_a_token_is_not_used_with_other_settings_or_secrets(new_desk, oauth, endpoint):
    desk = new_desk(inbox=oauth)
    logins.login_for(outdated := desk.inbox)
    vault.write(desk.inbox, "oauth_refresh_token", "entered")
    logins.login_for(desk.inbox)
    logins.check_smtp(desk.inbox, {"oauth_refresh_token": "typed"})
    logins.login_for(desk.inbox)
    Inbox.objects.update(host="imap.example.com")
    with pytest.raises(MailboxError, match="was changed"):
        logins.login_for(outdated)
    assert asked(endpoint, "refresh_token") == ["refresh-1", "entered", "typed"]
