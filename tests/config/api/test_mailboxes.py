"""Testing, polling and connecting a mailbox."""

from urllib.parse import urlsplit

from django.utils import timezone

from inboxes.models import Inbox
from inboxes.sync import polls
from tests.support.calls import FROM, unique
from tests.support.inprocess import apply


def test_a_login_is_tested_and_a_poll_is_asked_for(manager, mailbox):
    password = mailbox.pop("password_env")
    manager.at("PUT", "inboxes/box", 201, **mailbox, password=password)
    result = manager.at("POST", "inboxes/box/test")
    assert result["ok"] and result["checks"] == [{"protocol": "IMAP", "ok": True, "text": result["text"]}]

    polls.poll(polls.due(), Inbox.objects.get().pk)
    assert manager.at("GET", "inboxes/box")["last_checked_at"] and not polls.due()
    assert manager.at("POST", "inboxes/box/poll") == {"ok": True}
    assert polls.due()

    manager.at("PUT", "inboxes/box", active=False, folder="Missing")
    result = manager.at("POST", "inboxes/box/test")
    assert not result["ok"] and "Missing" in result["text"]
    assert "switched on" in manager.problems("POST", "inboxes/box/poll")["name"]


def test_a_link_leads_to_the_providers_sign_in(manager, client, endpoint):
    urls = {"authorize_url": f"{endpoint.url}authorize", "token_url": f"{endpoint.url}token"}
    app = {"name": "app", "provider": "google", "client_id": "id", "client_secret_env": unique(), **urls}
    apply(oauth_apps=[app])
    inbox = manager.at("PUT", "inboxes/box", 201, host="imap.example.com", username=FROM, oauth_app="app")
    assert inbox["consent"] == "not_connected"
    assert "signed in" in manager.problems("POST", "inboxes/box/poll")["name"]
    assert list(manager.problems("POST", "inboxes/box/connect", return_url="nowhere")) == ["return_url"]

    link = manager.at("POST", "inboxes/box/connect", return_url="https://app.example.com/done")
    assert link["expires_at"] > timezone.now().isoformat()
    assert client.get(urlsplit(link["url"]).path)["Location"].startswith(urls["authorize_url"])
