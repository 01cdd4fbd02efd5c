"""A mailbox is connected by signing in, against a stand-in for the provider and a real Dovecot."""

from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.test import Client
from django.utils import timezone

from config.ops import housekeeping, logs, metrics
from config.provisioning.file import BadConfig
from inboxes.consent import flow, links
from inboxes.idle import mailboxes as idle_mailboxes
from inboxes.imap import MailboxError
from inboxes.models import AccessToken, ConsentLink, Inbox, OAuthApp
from inboxes.sync import logins, polls
from integrations import vault
from integrations.admin.markup import page_of, url_of
from integrations.lib.errors import UserFacingError
from integrations.vault.encryption import encrypt
from tests.email_tools.outbox.mailbox.helpers import row, send
from tests.support.calls import mail
from tests.support.http import Reply
from tests.support.inprocess import apply, logged
from tests.support.oauth_provider import CLIENT_SECRET, query_of
from tests.support.visitor import document, errors, page_text


def new_link(desk, **options):
    return links.create(desk.inbox, actor="product", **options).url


def start(link):
    return Client().get(link)["Location"]


def sign_in(oauth, link, **decision):
    return Client().get(oauth.decide(start(link), **decision))


def poll(desk):
    return polls.poll(polls.mailboxes(), desk.inbox.pk)


@pytest.fixture
def connected(desk, oauth):
    assert sign_in(oauth, new_link(desk)).status_code == 200
    return desk


def test_it_is_not_polled_until_consent_and_then_one_token_serves_all(desk, oauth, dovecot, submission):
    apply(inboxes=[{"name": desk.name, "idle": True}])
    dovecot.deliver(oauth.account, mail("Waiting"))
    assert (poll(desk), idle_mailboxes.load(), desk.inbox.consent_state) == (None, {}, "not_connected")
    with pytest.raises(MailboxError, match="Sign in to connect it"):
        logins.smtp_login_for(desk.inbox)
    assert oauth.requests == []  # The app does not try to log in as itself.

    response = sign_in(oauth, new_link(desk))
    assert f"{oauth.account} is connected." in page_text(response)
    assert not poll(desk).failed and desk.status(send(desk)) == "sent" and logins.login_for(desk.inbox)
    assert desk.subjects() == ["Waiting"] and desk.inbox.pk in idle_mailboxes.load()
    assert [form["grant_type"] for form in oauth.token_requests] == ["authorization_code", "refresh_token"]
    assert [vault.read(desk.inbox.oauth_refresh_token)] == list(oauth.grants)
    entry = logged("settings.changed")[-1]
    assert (entry.actor, entry.data["changes"]) == ("product", {"oauth_refresh_token": "changed"})


def test_each_provider_is_asked_for_imap_smtp_and_a_refresh_token(desk, oauth):
    apply(oauth_apps=[oauth.app() | {"authorize_url": "", "tenant": "example.com"}])
    url = start(new_link(desk))
    assert url.startswith("https://login.microsoftonline.com/example.com/oauth2/v2.0/authorize?")
    assert query_of(url)["scope"].split() == [
        "https://outlook.office.com/IMAP.AccessAsUser.All",
        "offline_access",
        "https://outlook.office.com/SMTP.Send",
    ]
    apply(oauth_apps=[oauth.app("google") | {"authorize_url": ""}])
    url = start(new_link(desk))
    assert url.startswith("https://accounts.google.com/o/oauth2/v2/auth?") and CLIENT_SECRET not in url
    wanted = {"scope": "https://mail.google.com/", "access_type": "offline", "prompt": "consent"}
    assert query_of(url).items() >= (wanted | {"login_hint": oauth.account}).items()
    assert "is connected" in page_text(Client().get(oauth.decide(url)))


def test_the_link_outlives_failures_and_ends_with_consent(desk, oauth):
    link, other = (new_link(desk, return_url=" https://app.example/done?c=7#top ") for _ in range(2))
    opened_earlier = start(link)
    for decision, script, cause, words in (
        ({"answer": "deny"}, [], "consent_refused", "refused"),
        ({"account": "other@example.com"}, [], "login_failed", f"Sign in as {oauth.account}"),
        ({}, [Reply(200, {"access_token": "a"})], "provider_error", "no refresh token"),
        ({}, [Reply(400, {"error": "invalid_grant"})], "provider_error", "did not accept this sign-in"),
        ({}, [Reply(401, {"error": "invalid_client"})], "provider_error", "client secret"),
        ({}, [Reply(502, b"<html>")], "provider_error", "HTTP 502"),
    ):
        oauth.script += script
        result = query_of(sign_in(oauth, link, **decision)["Location"])
        assert (result["c"], result["error"]) == ("7", cause) and words in result["error_description"]
        assert desk.inbox.awaits_consent

    callback = oauth.decide(start(link))
    assert Client().get(callback)["Location"] == "https://app.example/done?c=7#top"
    asked = len(oauth.token_requests)
    for url in (link, other, callback, oauth.decide(opened_earlier)):
        assert Client().get(url).status_code == 410
    assert len(oauth.token_requests) == asked


def test_a_code_counts_only_with_the_state_that_it_was_given_for(desk, oauth):
    link = new_link(desk)
    first, second = (query_of(oauth.decide(start(link))) for _ in range(2))
    for state in ("", "x", "\0é", first["state"][:-2], first["state"].replace(".", ".0", 1)):
        assert Client().get("/connect/callback", first | {"state": state}).status_code == 410
    assert oauth.token_requests == []
    assert Client().get("/connect/callback", first | {"state": second["state"]}).status_code == 400
    text = page_text(Client().get("/connect/callback", {"state": first["state"], "error": "<b>odd</b>"}))
    assert "(<b>odd</b>)" in text and desk.inbox.awaits_consent


def test_a_link_ends_after_an_hour_or_when_the_inbox_changes(desk, oauth, member):
    link = links.create(desk.inbox, actor="product")
    assert timedelta(minutes=59) < link.expires_at - timezone.now() <= timedelta(hours=1)
    callback = oauth.decide(start(link.url))
    ConsentLink.objects.update(expires_at=timezone.now())
    assert Client().get(link.url).status_code == Client().get(callback).status_code == 410
    housekeeping.clean_up()
    assert not ConsentLink.objects.exists()
    for change in (
        {"username": "b@example.com"},
        {"host": "localhost"},
        {"owner": member.user},
        {"active": False},
    ):
        callback = oauth.decide(start(new_link(desk)))
        Inbox.objects.update(**change)
        assert Client().get(callback).status_code == 410, change
    assert oauth.token_requests == []


def test_a_change_during_the_login_test_stores_no_grant(desk, oauth, monkeypatch):
    monkeypatch.setattr(flow, "_smtp_problem", lambda *_: Inbox.objects.update(host="localhost") and "")
    assert sign_in(oauth, new_link(desk)).status_code == 410 and desk.inbox.awaits_consent


def test_a_link_needs_an_app_and_a_whole_return_url(desk, new_agent):
    for url in ("/admin/", "javascript:alert(1)", "https://a.example/\0", "https://a.example/" + "x" * 2000):
        with pytest.raises(ValidationError) as raised:
            new_link(desk, return_url=url)
        assert list(raised.value.message_dict) == ["return_url"]
    with pytest.raises(UserFacingError, match="oauth_app"):
        new_link(new_agent())
    OAuthApp.objects.update(active=False)
    with pytest.raises(UserFacingError, match="switched off"):
        new_link(desk)


def test_the_log_leaves_out_the_secret_part_of_a_link():
    assert (
        logs._redact("Internal Server Error: /connect/link/abc") == "Internal Server Error: /connect/link/***"
    )


def test_a_mailbox_that_cannot_send_is_connected_with_a_warning(desk, oauth, submission):
    submission.access_tokens.clear()
    assert "the login for sending failed" in page_text(sign_in(oauth, new_link(desk)))
    assert not poll(desk).failed


@pytest.mark.every_database
@pytest.mark.parametrize("noticed_by", ["a poll", "a poll with a stored token", "a send"])
def test_a_revoked_grant_asks_for_a_new_sign_in(connected, oauth, admin, noticed_by):
    assert not poll(connected).failed
    oauth.grants.clear()
    if noticed_by == "a poll with a stored token":
        AccessToken.objects.update(sealed=encrypt(b"revoked with the grant"))
    else:
        AccessToken.objects.update(good_until=timezone.now())
    problem = row(send(connected)).reason if noticed_by == "a send" else poll(connected).error
    assert "sign in again" in problem and "enter the new" not in problem
    assert connected.inbox.consent_state == "sign_in_again"
    [gauge] = [one for one in metrics._receiving() if one.name == "mailward_inbox_needs_sign_in"]
    assert [sample.value for sample in gauge.samples] == [1]
    assert admin.read("/admin/").count(f"Inbox {connected.name}") == 1
    assert "sign in again" in admin.read(page_of(connected.inbox))

    sign_in(oauth, new_link(connected))
    assert f"Inbox {connected.name}" not in admin.read("/admin/") and not poll(connected).failed


def test_an_outage_or_a_bad_client_secret_is_no_reason_to_sign_in_again(connected, oauth):
    for reply in (Reply(503), Reply(401, {"error": "invalid_client"})):
        oauth.script.append(reply)
        assert poll(connected).failed and connected.inbox.consent_state == "connected"


def test_another_server_or_account_drops_the_grant(desk, oauth):
    apply(oauth_apps=[oauth.app() | {"name": "second"}], inboxes=[{"name": desk.name, "idle": True}])
    for change in (
        {"host": "localhost"},
        {"smtp_host": "localhost"},
        {"smtp_host": ""},
        {"username": "b@example.com"},
        {"oauth_app": "second"},
    ):
        apply(inboxes=[{"name": desk.name, "oauth_refresh_token_env": str(change)}])
        apply(inboxes=[{"name": desk.name, "poll_interval_minutes": 9}])
        assert desk.inbox.consent_state == "connected"
        apply(inboxes=[{"name": desk.name, **change}])
        assert desk.inbox.awaits_consent and poll(desk) is None, change


@pytest.mark.parametrize("changed_by", ["the member", "the file", "the app"])
def test_the_config_file_does_not_restore_a_dropped_grant(oauth, mailbox, member, changed_by):
    entry = {name: mailbox[name] for name in ("host", "port", "username")}
    entry |= {"name": "mine", "owner": "maria", "oauth_app": "app", "oauth_refresh_token_env": "first"}
    for _ in range(2):
        apply(inboxes=[entry])
        assert Inbox.objects.get().consent_state == "connected"
    if changed_by == "the member":
        member.save(Inbox.objects.get(), smtp_host="localhost")
    elif changed_by == "the file":
        entry["host"] = "localhost"
    else:
        apply(oauth_apps=[oauth.app() | {"token_url": f"{oauth.url}other"}])
    for _ in range(2):
        apply(inboxes=[entry])
        assert Inbox.objects.get().awaits_consent
    apply(inboxes=[entry | {"oauth_refresh_token_env": "second"}])
    assert vault.read(Inbox.objects.get().oauth_refresh_token) == "second"


@pytest.mark.every_database
def test_another_token_url_needs_the_secret_again_and_drops_the_grants(connected, oauth):
    apply(oauth_apps=[oauth.app() | {"client_secret_env": "renewed"}])
    with pytest.raises(BadConfig, match="client_secret_env: Enter this again"):
        apply(oauth_apps=[{"name": "app", "token_url": f"{oauth.url}other"}])
    assert connected.inbox.consent_state == "connected"
    apply(oauth_apps=[oauth.app() | {"token_url": f"{oauth.url}other"}])
    assert connected.inbox.awaits_consent and connected.inbox.consent_state == "sign_in_again"


@pytest.mark.every_database
def test_the_form_keeps_the_grant_and_tests_no_other_server_with_it(connected, oauth, admin):
    page, json = page_of(connected.inbox), {"Accept": "application/json"}
    admin.save(connected.inbox, poll_interval_minutes=9)
    admin.save(connected.inbox, oauth_app=False)  # A script that does not know the field.
    assert admin.submit(page, json, _test_connection="1").json()["ok"]
    assert not poll(connected).failed
    asked = len(oauth.token_requests)
    result = admin.submit(page, json, _test_connection="1", host="localhost").json()
    assert "Sign in to connect it" in result["text"] and len(oauth.token_requests) == asked
    admin.save(connected.inbox, host="localhost")
    assert connected.inbox.awaits_consent and "sign in again" in admin.read("/admin/")


def test_only_admins_and_the_owner_have_the_button(oauth, mailbox, admin, member, new_member):
    app = OAuthApp.objects.get()
    server = {name: mailbox[name] for name in ("host", "port", "username")}
    inbox = member.add(Inbox, name="mine", oauth_app=app.pk, **server)
    url = page_of(inbox, "sign_in")
    assert new_member("otto").client.post(url).status_code == 404 and member.get(url).status_code == 405
    assert Client().post(url)["Location"].startswith("/admin/login/")
    for visitor in (admin, member):
        assert "Sign in with Microsoft" in visitor.read(page_of(inbox))
        back = visitor.client.get(oauth.decide(visitor.client.post(url)["Location"]), follow=True)
        assert f"{oauth.account} is connected." in page_text(back)
    assert member.get(page_of(app)).status_code == 403
    assert flow.redirect_uri() in admin.get(page_of(app)).content.decode()
    assert CLIENT_SECRET not in admin.get(page_of(app)).content.decode()
    refused = admin.submit(url_of(OAuthApp, "add"), name="new", provider="google", client_id="id")
    assert errors(refused) == {"new_client_secret": "This is required."}


@pytest.mark.every_database
def test_a_member_cannot_have_someone_else_finish_their_sign_in(oauth, mailbox, admin, member, new_member):
    server = {name: mailbox[name] for name in ("host", "port", "username")}
    url = page_of(member.add(Inbox, name="mine", oauth_app=OAuthApp.objects.get().pk, **server), "sign_in")
    callback = oauth.decide(member.client.post(url)["Location"])
    for colleague in (Client(), new_member("otto").client, admin.client):
        assert colleague.get(callback).status_code == 403
    assert oauth.token_requests == [] and Inbox.objects.get().awaits_consent
    # An admin's browser may have its login under another host name than the public URL's.
    Client().get(oauth.decide(admin.client.post(url)["Location"]))
    assert Inbox.objects.get().consent_state == "connected"


def test_the_page_that_connects_a_mailbox_offers_the_apps(oauth, mailbox, submission, admin):
    page, app = url_of(Inbox, "connect"), OAuthApp.objects.get()
    typed = {"address": oauth.account, "oauth_app": app.pk}
    assert "Gmail takes no sign-in with Microsoft" in page_text(admin.submit(page, preset="Gmail", **typed))
    servers = {"preset": "other", "host": mailbox["host"], "port": mailbox["port"], **submission.inbox_keys}
    made = admin.submit(page, **typed, **servers)
    assert "is connected" not in page_text(made) and Inbox.objects.get().awaits_consent
    assert "not connected" in admin.read(url_of(Inbox)) and "sign in" not in admin.read("/admin/")
    [url] = document(made).xpath("//form[.//button = 'Sign in with Microsoft']/@action")
    admin.client.get(oauth.decide(admin.client.post(url)["Location"]))
    assert Inbox.objects.get().consent_state == "connected"
