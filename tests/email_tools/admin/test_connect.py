"""The page "Connect a mailbox", against Dovecot and an SMTP server on loopback."""

import json
import socket
from dataclasses import replace
from unittest import mock
from urllib.parse import parse_qs

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission
from django.db import connection

from activity.models import Activity
from inboxes import presets
from inboxes.mime import verification
from inboxes.models import Inbox
from inboxes.sync import polls
from integrations import vault
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration, Secret
from tests.support.calls import ADA, mail
from tests.support.dovecot import ACCESS_TOKEN, PASSWORD
from tests.support.http import Reply
from tests.support.inprocess import ClientCalls, logged, work
from tests.support.visitor import document, page_text
from tests.support.waiting import free_port

CONNECT = url_of(Inbox, "connect")
AS_THE_SCRIPT = {"Accept": "application/json"}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """No mistake in a test or in the page may reach a preset's real host."""
    resolve = socket.getaddrinfo

    def guarded(host, *args, **options):
        assert host in ("127.0.0.1", "localhost"), f"The test tried to reach {host}."
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def typed(mailbox, submission):
    servers = {"host": mailbox["host"], "port": mailbox["port"], **submission.inbox_keys}
    return {"address": mailbox["username"], "password": PASSWORD, "preset": "other", **servers}


@pytest.fixture
def local_presets(mailbox, submission):
    """Point every preset at the servers on loopback."""
    servers = {"host": mailbox["host"], "port": mailbox["port"], **submission.inbox_keys}
    moved = {name: replace(preset, **servers) for name, preset in presets.PRESETS.items()}
    with mock.patch.dict(presets.PRESETS, moved):
        yield


def form_errors(response):
    return {name: " ".join(messages) for name, messages in response.context["form"].errors.items()}


def key_on(response):
    [key] = document(response).xpath("//*[@id='key']//code/text()")
    return key


def assert_nothing_was_made():
    for model in (Inbox, Integration, Agent, ApiKey, Secret, Activity):
        assert not model.objects.exists(), model


def test_one_page_gives_an_agent_that_reads_the_mailbox_and_only_drafts(admin, typed, dovecot, submission):
    address = typed["address"]
    dovecot.deliver(address, mail("A question"))
    response = admin.submit(CONNECT, **typed | {"address": f" Acme <{address.upper()}> ", "sync": "read"})
    text = page_text(response)
    assert "IMAP: Connected. INBOX holds 1 message." in text and "SMTP: Logged in." in text
    assert "With read sync, Mailward changes nothing" in text and "two-way" not in text
    assert "no-store" in response["Cache-Control"]

    inbox, integration, row = Inbox.objects.get(), Integration.objects.get(), Agent.objects.get()
    assert {inbox.name, integration.name, row.name} == {address.partition("@")[0]}
    assert (inbox.username, inbox.sync, inbox.idle, inbox.trusted_authserv_id) == (address, "read", True, "")
    assert (integration.provider, integration.inbox) == ("mailbox", inbox)
    assert integration.from_address == f"Acme <{address}>"
    assert (row.owner, row.owner_email, row.allowlist) == (admin.user, "admin@example.com", [])
    assert not ApiKey.objects.get().issues_tokens

    agent = ClientCalls("", key_on(response), row.name, "", "")
    polls.poll(polls.due(), inbox.pk)
    assert agent.subjects() == ["A question"]
    assert agent.send(to=ADA)["status"] == "pending_approval"
    work()
    assert [one.recipients for one in submission.sent] == [["admin@example.com"]]  # The owner's notice.


def test_each_row_is_logged_and_no_page_or_entry_has_a_secret(admin, typed):
    response = admin.submit(CONNECT, **typed)
    assert PASSWORD not in response.content.decode()
    assert "With two-way sync, Mailward changes the mailbox" in page_text(response)
    entries = {entry.data["kind"]: entry for entry in logged("settings.changed")}
    assert list(entries) == ["inbox", "integration", "agent", "API key"]
    assert {entry.actor for entry in entries.values()} == {"admin"}
    assert entries["inbox"].data["changes"]["password"] == "changed"
    shown = json.dumps([*Activity.objects.values(), *LogEntry.objects.values()], default=str)
    for url in (CONNECT, "/admin/", *(page_of(one.objects.get()) for one in (Inbox, Integration, Agent))):
        shown += admin.get(url).content.decode()
    assert PASSWORD not in shown and key_on(response) not in shown


def test_testing_saves_nothing_and_sends_nothing(admin, typed, submission):
    assert admin.submit(CONNECT, AS_THE_SCRIPT, _test_connection="1", sync="off", **typed).json() == {
        "ok": True,
        "text": "IMAP: Connected. INBOX holds 0 messages.\nSMTP: Logged in. No mail was sent.",
    }
    text = page_text(admin.submit(CONNECT, _test_connection="1", **typed))
    assert "SMTP: Logged in." in text and "No drafts folder was found. Drafts wait in the admin" in text
    answer = admin.submit(CONNECT, AS_THE_SCRIPT, _test_connection="1", **typed | {"smtp_host": ""}).json()
    assert answer == {"ok": False, "text": "SMTP host: This is required for another host."}
    assert (len(submission.logins), submission.sent) == (2, [])
    assert_nothing_was_made()


def test_a_failed_login_is_explained_makes_nothing_and_keeps_what_was_typed(
    admin, typed, submission, settings
):
    def failure(**change):
        posted = typed | {"name": "Desk <b>", "sync": "read", "owner_email": ADA} | change
        response = admin.submit(CONNECT, **posted)
        assert posted.pop("password") not in response.content.decode()
        page = document(response)
        for name, value in posted.items():
            assert page.get_element_by_id(f"id_{name}").value == str(value)
        assert "Kept as you typed" in page.get_element_by_id("id_password").get("placeholder")
        assert_nothing_was_made()
        return {check.protocol: check.text for check in response.context["checks"] if not check.ok}

    closed = free_port()
    assert "private" in failure(smtp_port=closed)["SMTP"]
    settings.MAILWARD_PRIVATE_HOSTS = [*settings.MAILWARD_PRIVATE_HOSTS, f"127.0.0.1:{closed}"]
    for protocol, change in [("IMAP", {"port": closed}), ("SMTP", {"smtp_port": closed})]:
        [(failed, reason)] = failure(**change).items()
        assert failed == protocol and f"port {closed}" in reason
    submission.password = "another"
    assert failure().keys() == {"SMTP"}
    reasons = failure(password="not-the-password")
    assert reasons.keys() == {"IMAP", "SMTP"} and all("password" in one for one in reasons.values())


def test_a_bad_value_is_named_before_any_server_is_asked(admin, typed, submission):
    for change, field, message in [
        ({"address": ""}, "address", "required"),
        ({"address": "nobody"}, "address", "address"),
        ({"password": ""}, "password", "required"),
        ({"password": "two\nlines"}, "password", "line breaks"),
        ({"preset": "", "host": ""}, "preset", "does not tell which host"),
        ({"host": "imaps://127.0.0.1"}, "host", "name alone"),
        ({"smtp_security": "tls", "smtp_port": 587}, "smtp_security", "Port 587 uses STARTTLS"),
        ({"owner_email": "a, b"}, "owner_email", "address"),
        ({"name": "x" * 101}, "name", "at most 100"),
        ({"oauth_provider": "google", "oauth_client_id": "app"}, "oauth_refresh_token", "required"),
    ]:
        assert message in form_errors(admin.submit(CONNECT, **typed | change))[field], change
    assert submission.connections == 0
    assert_nothing_was_made()


def test_any_text_in_any_field_gets_a_page(admin, typed):
    oauth = {"oauth_provider": "microsoft", "oauth_client_id": "app"}  # Without a secret, so never valid.
    usual = admin.values(CONNECT) | typed | oauth | {"password": ""}
    for name in sorted(usual.keys() - {"oauth_client_secret", "oauth_refresh_token", "password"}):
        for value in ("\0", "\"'(%*\\ ü@²" + "9" * 600):
            assert form_errors(admin.client.post(CONNECT, usual | {name: value})), (name, value)
    assert form_errors(admin.client.post(CONNECT, {}))


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("a@googlemail.com", "Gmail"),
        ("a@acme.onmicrosoft.com", "Microsoft 365"),
        ("a@me.com", "iCloud"),
        ("a@zohomail.com", "Zoho"),
        ("a@acme.com", ""),
        ("a@gmail.com.example", ""),
        ("a@notonmicrosoft.com", ""),
    ],
)
def test_only_a_hosts_own_domains_choose_it(address, name):
    assert presets.name_for(address) == name


def test_every_preset_is_valid(database):
    for preset in presets.PRESETS.values():
        settings = preset.receiving_settings() | preset.sending_settings()
        Inbox(name="box", kind="imap", username="ada", oauth_client_id="app", **settings).full_clean()
        assert preset.trusted_authserv_id in ("", *verification.PRESETS)


def test_an_address_and_a_password_are_enough_at_a_known_host(admin, local_presets, mailbox):
    admin.user.email = ""
    admin.user.save()
    address = mailbox["username"].replace("example.com", "fastmail.com")
    key_on(admin.submit(CONNECT, address=address.title(), password=PASSWORD, port="left over"))
    inbox = Inbox.objects.get()
    assert (inbox.username, inbox.trusted_authserv_id, inbox.sync) == (address, "fastmail", "two_way")
    assert Agent.objects.get().owner_email == address


def test_a_typed_host_wins_over_the_domain_and_is_not_trusted_as_the_known_one(admin, typed):
    key_on(admin.submit(CONNECT, **typed | {"preset": "", "address": "typed-host@gmail.com"}))
    assert (Inbox.objects.get().host, Inbox.objects.get().trusted_authserv_id) == ("127.0.0.1", "")


def test_microsoft_asks_for_oauth_and_logs_in_with_it(admin, local_presets, endpoint, submission):
    address = "desk@acme.onmicrosoft.com"
    response = admin.submit(CONNECT, address=address, password=PASSWORD)
    assert form_errors(response) == {"oauth_client_id": "This is required. Microsoft 365 takes OAuth only."}
    assert document(response).get_element_by_id("id_oauth_provider").value == "microsoft"

    app = {"oauth_client_id": "app", "oauth_token_url": endpoint.url + "token"}
    secrets = {"oauth_client_secret": "the-app-secret", "oauth_refresh_token": "the-refresh-token"}
    endpoint.routes["/token"] = Reply(400, {"error": "invalid_grant"})
    response = admin.submit(CONNECT, address=address, **app, **secrets)
    assert [check.ok for check in response.context["checks"]] == [False, False]
    assert not any(secret in response.content.decode() for secret in secrets.values())
    assert_nothing_was_made()

    endpoint.routes["/token"] = Reply(200, {"access_token": ACCESS_TOKEN})
    key_on(admin.submit(CONNECT, address=address, password="left over", **app, **secrets))
    inbox = Inbox.objects.get()
    assert (inbox.oauth_provider, inbox.trusted_authserv_id, inbox.password) == (
        "microsoft",
        "microsoft",
        None,
    )
    assert {name: vault.read(getattr(inbox, name)) for name in secrets} == secrets
    assert submission.logins == [("XOAUTH2", address, ACCESS_TOKEN)]


def test_a_refresh_token_that_the_test_replaces_is_not_used_again(admin, typed, endpoint):
    endpoint.script += [Reply(200, {"access_token": ACCESS_TOKEN, "refresh_token": new}) for new in "bc"]
    app = {"oauth_provider": "google", "oauth_client_id": "app", "oauth_token_url": endpoint.url + "token"}
    key_on(admin.submit(CONNECT, **typed, **app, oauth_refresh_token="a"))
    assert [parse_qs(one.body.decode())["refresh_token"] for one in endpoint.requests] == [["a"], ["b"]]
    assert vault.read(Inbox.objects.get().oauth_refresh_token) == "c"


def test_a_mailbox_is_connected_once_and_a_taken_name_is_not_reused(admin, typed):
    local_part = typed["address"].partition("@")[0]
    Agent.objects.create(name=local_part.upper(), owner_email=ADA)
    assert "has this name" in form_errors(admin.submit(CONNECT, **typed, name=local_part))["name"]
    key_on(admin.submit(CONNECT, **typed))
    assert Inbox.objects.get().name == typed["address"]
    assert "reads this mailbox already" in form_errors(admin.submit(CONNECT, **typed, name="new"))["address"]
    assert ApiKey.objects.count() == 1


def test_a_name_that_is_taken_during_the_test_makes_nothing(admin, typed, submission):
    def rival():
        Integration.objects.create(name="desk", provider="sandbox", from_address=ADA)
        connection.close()

    submission.fail("auth", rival)
    assert "has this name" in form_errors(admin.submit(CONNECT, **typed, name="desk"))["name"]
    assert not Inbox.objects.exists() and not Secret.objects.exists()


@pytest.mark.every_database
def test_a_crash_at_the_last_step_leaves_nothing(admin, typed):
    with mock.patch.object(ApiKey, "save", side_effect=RuntimeError), pytest.raises(RuntimeError):
        admin.submit(CONNECT, **typed)
    assert_nothing_was_made()


def test_only_an_admin_is_offered_the_page_or_may_use_it(admin, member, typed, submission):
    member.user.user_permissions.set(Permission.objects.all())
    for url, links in [("/admin/", 2), (url_of(Inbox), 2), (url_of(Agent), 1)]:
        assert len(document(admin.get(url)).xpath(f"//a[@href='{CONNECT}']")) == links
        assert CONNECT not in member.get(url).content.decode()
    assert member.get(CONNECT).status_code == member.client.post(CONNECT, typed).status_code == 403
    assert submission.connections == 0


def test_the_inbox_form_tests_smtp_too(member, typed, submission):
    servers = {name: typed[name] for name in ("host", "port", "smtp_host", "smtp_port")}
    inbox = member.add(Inbox, name="box", **servers, username=typed["address"], new_password=PASSWORD)

    def test(**change):
        return member.submit(page_of(inbox), AS_THE_SCRIPT, _test_connection="1", **change).json()

    answer = test()
    assert answer["ok"] and "SMTP: Logged in" in answer["text"], answer
    assert "Enter this again" in test(smtp_host="localhost")["text"]
    submission.password = "another"
    assert not test()["ok"]
