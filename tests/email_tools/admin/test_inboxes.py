import socket
from unittest import mock

import pytest

from inboxes.models import Inbox, Message
from inboxes.sync import polls
from integrations.admin.markup import page_of, url_of
from integrations.models import Secret
from tests.support.calls import OWNER, mail, refused
from tests.support.inprocess import SIGNING_SECRET, apply, work
from tests.support.visitor import document, page_text
from tests.support.waiting import free_port

ADD = url_of(Inbox, "add")


@pytest.fixture
def typed(mailbox):
    login = {name: mailbox[name] for name in ("host", "port", "username")}
    return {"name": "box", **login, "new_password": mailbox["password_env"]}


def connect(visitor, url, **typed):
    """Press Test connection as the page's script does."""
    return visitor.submit(url, {"Accept": "application/json"}, _test_connection="1", **typed).json()


def test_a_connection_is_tested_before_anything_is_saved(member, typed, dovecot):
    for _ in range(3):
        dovecot.deliver(typed["username"], mail())
    assert connect(member, ADD, **typed | {"name": ""}) == {
        "ok": True,
        "text": "Connected. INBOX holds 3 messages.",
    }
    assert "holds 3 messages" in page_text(member.submit(ADD, _test_connection="1", **typed))
    assert not Inbox.objects.exists() and not Secret.objects.exists()


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"host": "https://imap.example.com"}, "Host:"),
        ({"port": "70000"}, "Port:"),
        ({"new_password": "not the password"}, "refused the user name or password"),
        ({"folder": "Nowhere"}, "folder 'Nowhere'"),
    ],
)
def test_a_wrong_value_is_named_and_what_was_typed_stays(member, typed, wrong, named):
    typed |= wrong
    response = member.submit(ADD, _test_connection="1", **typed)
    assert named in page_text(response)
    assert typed.pop("new_password") not in response.content.decode()
    for name, value in typed.items():
        assert document(response).get_element_by_id(f"id_{name}").value == str(value)


def test_a_wrong_port_is_named(member, typed, dovecot, settings):
    closed = free_port()
    settings.MAILWARD_PRIVATE_HOSTS = [*settings.MAILWARD_PRIVATE_HOSTS, f"{dovecot.host}:{closed}"]
    for port in (closed, dovecot.starttls_port):
        answer = connect(member, ADD, **typed | {"port": port})
        assert not answer["ok"] and f"port {port}. Check the port" in answer["text"]


def test_a_host_that_does_not_exist_is_named(member):
    login = {"host": "imap.example.invalid", "username": OWNER, "new_password": "a password"}
    with mock.patch("socket.getaddrinfo", side_effect=socket.gaierror(socket.EAI_NONAME, "Unknown")):
        answer = connect(member, ADD, **login)
    assert not answer["ok"] and "imap.example.invalid" in answer["text"]


def test_a_private_host_is_refused_unless_it_is_listed(member, typed, settings):
    settings.MAILWARD_PRIVATE_HOSTS = []
    answer = connect(member, ADD, **typed)
    assert not answer["ok"] and "private" in answer["text"]


def test_the_stored_password_is_tried_only_on_its_own_server(member, typed, dovecot):
    url = page_of(member.add(Inbox, **typed))
    assert connect(member, url)["ok"]
    answer = connect(member, url, port=dovecot.starttls_port, security="starttls")
    assert not answer["ok"] and "Enter this again" in answer["text"]


@pytest.mark.every_database
def test_poll_now_makes_it_due_and_its_error_is_shown(member, typed):
    inbox = member.add(Inbox, **typed | {"folder": "Nowhere"})
    polls.poll(polls.due(), inbox.pk)
    for url in ("/admin/", page_of(inbox)):
        assert "folder 'Nowhere'" in member.read(url)
    assert not polls.due().exists()
    member.press(inbox, "Poll now")
    assert list(polls.due()) == [inbox]


def test_a_preset_fills_in_the_host(member):
    inbox = member.add(Inbox, name="box", preset="Fastmail", username=OWNER, new_password="app password")
    assert (inbox.host, inbox.port) == ("imap.fastmail.com", 993)


def test_the_url_on_its_page_takes_mail(member):
    inbox = member.add(Inbox, name="box", kind="raw")
    url = document(member.get(page_of(inbox))).findtext(".//code")
    assert member.client.post(url, mail("Posted"), "message/rfc822").status_code == 200
    assert [row.subject for row in member.listed(Message)] == ["Posted"]


def test_a_test_message_fires_listeners_with_a_token_for_the_owner_alone(member, new_agent, endpoint):
    agent = new_agent(inbox={"owner": "maria"}, allowlist=["*"])
    listener = {"name": "answer", "agent": agent.name, "allow_tools": True}
    apply(listeners=[{**listener, "url": endpoint.url, "secret_env": SIGNING_SECRET}])
    member.press(agent.inbox, "Test message")
    work()
    [post] = (request.json for request in endpoint.requests)
    assert post["data"]["test"] is True and post["data"]["from"] == "maria@example.com"
    run = agent.using(post["run_token"])
    refused(run.try_send(to="maria@example.com"), 403, "recipient_not_allowed")
    assert run.send(to="owner")["to"] == OWNER
