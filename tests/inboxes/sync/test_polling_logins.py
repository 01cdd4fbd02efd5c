"""How a poll connects and logs in to a real Dovecot, and what it says when it cannot."""

import socket
from datetime import timedelta
from urllib.parse import parse_qsl

import pytest
from django.utils import timezone

from inboxes.admin import connection_test
from inboxes.sync import polls
from integrations import vault
from tests.inboxes.sync.test_polling import poll
from tests.support.calls import mail, unique
from tests.support.dovecot import ACCESS_TOKEN, ODD_PASSWORD, ODD_USER
from tests.support.http import Reply
from tests.support.inprocess import logged


@pytest.fixture(autouse=True)
def one_mail(dovecot, mailbox):
    dovecot.deliver(mailbox["username"], mail())


@pytest.fixture
def oauth(mailbox, endpoint):
    """The config of the mailbox with OAuth, and `endpoint` as its token server."""
    endpoint.routes["/token"] = Reply(200, {"access_token": ACCESS_TOKEN})
    return {name: value for name, value in mailbox.items() if name != "password_env"} | {
        "oauth_provider": "microsoft", "oauth_client_id": "app", "oauth_token_url": endpoint.url + "token",
        "oauth_client_secret_env": "app-secret", "oauth_refresh_token_env": "refresh-1",
    }  # fmt: skip


def forms(endpoint):
    return [dict(parse_qsl(request.body.decode())) for request in endpoint.requests]


def set_password(agent, password):
    vault.write(inbox := agent.inbox, "password", password)
    inbox.save()


def test_starttls(new_agent, dovecot, mailbox):
    agent = new_agent(inbox=mailbox | {"security": "starttls", "port": dovecot.starttls_port})
    assert poll(agent) == polls.Result(stored=1)


@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_an_unknown_certificate_is_refused(new_agent, dovecot, mailbox, settings, security):
    settings.MAILWARD_CA_FILE = ""
    port = dovecot.port if security == "tls" else dovecot.starttls_port
    agent = new_agent(inbox=mailbox | {"security": security, "port": port})
    assert poll(agent).failed and "certificate" in agent.inbox.last_error and not agent.messages()


def test_tls_on_the_starttls_port_says_which_port_to_use(new_agent, dovecot, mailbox):
    agent = new_agent(inbox=mailbox | {"port": dovecot.starttls_port})
    assert poll(agent).failed and "port 993 with TLS" in agent.inbox.last_error


def test_a_private_host_is_refused_unless_it_is_listed(new_agent, dovecot, mailbox, settings):
    agent = new_agent(inbox=mailbox)
    settings.MAILWARD_PRIVATE_HOSTS = [f"{dovecot.host}:{dovecot.starttls_port}"]
    assert poll(agent).failed and "MAILWARD_PRIVATE_HOSTS" in agent.inbox.last_error
    settings.MAILWARD_PRIVATE_HOSTS = [dovecot.host]
    assert poll(agent).stored == 1


def test_a_silent_server_is_cut_off(new_agent, mailbox, settings, monkeypatch):
    monkeypatch.setattr(polls, "DEADLINE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        settings.MAILWARD_PRIVATE_HOSTS = [f"127.0.0.1:{port}"]
        agent = new_agent(inbox=mailbox | {"port": port})
        assert poll(agent).failed and "did not answer in time" in agent.inbox.last_error


def test_a_password_may_hold_any_character(new_agent, dovecot, mailbox):
    dovecot.deliver(ODD_USER, mail("Grüße"))
    agent = new_agent(inbox=mailbox | {"username": ODD_USER, "password_env": ODD_PASSWORD})
    assert not poll(agent).failed and "Grüße" in agent.subjects()


@pytest.mark.parametrize("ending", ["", "ü", '" {3}\\', "\r\nx LOGOUT"])
def test_a_wrong_password_is_reported_but_never_shown(new_agent, mailbox, caplog, ending):
    agent, wrong = new_agent(inbox=mailbox), unique("wrong")
    set_password(agent, wrong + ending)
    caplog.set_level("INFO")
    assert poll(agent).login_refused and "app password" in agent.inbox.last_error
    [entry] = logged("inbox.poll_failed")
    assert wrong not in f"{agent.inbox.last_error} {entry.data} {caplog.text}"


def test_refused_logins_back_off_until_one_succeeds(new_agent, dovecot, mailbox, monkeypatch):
    def pause():
        poll(agent)
        return (agent.inbox.next_poll_at - now) / timedelta(minutes=1)

    agent = new_agent(inbox=mailbox | {"password_env": "wrong", "poll_interval_minutes": 1})
    now = timezone.now().replace(second=0, microsecond=0)
    monkeypatch.setattr(timezone, "now", lambda: now)
    assert [pause() for _ in range(7)] == [10, 20, 40, 80, 160, 240, 240]
    assert len(logged("inbox.poll_failed")) == 1
    set_password(agent, dovecot.password)
    assert pause() == 1 and agent.inbox.last_error == "" and len(agent.messages()) == 1


def test_a_connection_test_uses_what_was_typed_and_stores_nothing(new_agent, dovecot, mailbox):
    agent = new_agent(inbox=mailbox | {"password_env": "wrong"})
    [check] = connection_test.run(agent.inbox, {"password": dovecot.password})
    assert check.text == "Connected. INBOX holds 1 message."
    assert not agent.messages() and agent.inbox.last_checked_at is None


@pytest.mark.parametrize("host", ["google", "microsoft"])
def test_xoauth2_keeps_a_rotated_refresh_token(new_agent, oauth, endpoint, host):
    endpoint.script.append(Reply(200, {"access_token": ACCESS_TOKEN, "refresh_token": "refresh-2"}))
    agent = new_agent(inbox=oauth | {"oauth_provider": host})
    assert [poll(agent) for _ in range(3)] == [polls.Result(stored=1), polls.Result(), polls.Result()]
    assert [form["refresh_token"] for form in forms(endpoint)] == ["refresh-1", "refresh-2", "refresh-2"]
    form = forms(endpoint)[0]
    assert (form["grant_type"], form["client_id"], form["client_secret"]) == (
        "refresh_token",
        "app",
        "app-secret",
    )
    assert ("IMAP.AccessAsUser.All" in form.get("scope", "")) == (host == "microsoft")


def test_without_a_refresh_token_the_app_logs_in_as_itself(new_agent, oauth, endpoint):
    del oauth["oauth_refresh_token_env"]
    assert poll(new_agent(inbox=oauth)).stored == 1
    [form] = forms(endpoint)
    assert form["grant_type"] == "client_credentials" and form["scope"].endswith("/.default")


@pytest.mark.parametrize(
    ("reply", "message", "backs_off"),
    [
        (Reply(400, {"error": "invalid_grant", "error_description": "refresh-1"}), "Authorise the app", True),
        (Reply(401, {"error": "invalid_client"}), "client secret", True),
        (Reply(400, {"error": "invalid_grant", "error_codes": [65001]}), "lacks consent", True),
        (Reply(400, {"error": "invalid_grant", "error_codes": [50076]}), "second factor", True),
        (Reply(400, {"error": "invalid_grant", "error_codes": [53003]}), "Conditional Access", True),
        (Reply(401, {"error": "invalid_client", "error_codes": [7000222]}), "secret has expired", True),
        (Reply(400, {"error": "invalid_grant", "error_codes": [1, "refresh-1"]}), "AADSTS1)", True),
        (Reply(400, {"error": "invalid_grant", "error_codes": 65001}), "Authorise the app", True),
        (Reply(400, {"error": "invalid_grant", "error_subtype": "invalid_rapt"}), "session policy", True),
        (Reply(400, {"error": "admin_policy_enforced"}), "Workspace policy", True),
        (Reply(401, {"error": "deleted_client"}), "was deleted", True),
        (Reply(400, {"error": "temporarily_unavailable"}), "tries again", False),
        (Reply(429, {}), "throttling", False),
        (Reply(503, b"<html>"), "tries again", False),
        (Reply(200, {"access_token": "stale-token"}), "refused the OAuth token", True),
    ],
)
def test_an_oauth_fault_says_what_to_do(new_agent, oauth, endpoint, reply, message, backs_off):
    endpoint.script.append(reply)
    agent = new_agent(inbox=oauth)
    assert poll(agent).login_refused is backs_off
    error = agent.inbox.last_error
    assert message in error and not any(
        secret in error for secret in ("refresh-1", "app-secret", "stale-token")
    )
    assert poll(agent).stored == 1
