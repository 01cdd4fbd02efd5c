import json

import pytest
from django.contrib.admin.models import LogEntry

from activity.models import Activity, Listener
from inboxes.models import Inbox
from integrations import vault
from integrations.admin.markup import page_of, url_of
from integrations.models import ApiKey, Integration
from tests.support.calls import FROM, refused
from tests.support.inprocess import SIGNING_SECRET, logged
from tests.support.visitor import document, errors

SECRET = "s3cret-of-the-tests"
MAILBOX = {"name": "box", "kind": "imap", "host": "imap.example.com", "username": "box@example.com"}
OAUTH_APP = {"oauth_provider": "microsoft", "oauth_client_id": "app", "new_oauth_client_secret": SECRET}


@pytest.fixture
def integration(admin):
    return admin.add(Integration, name="main", provider="postmark", from_address=FROM, new_api_key=SECRET)


def last_change():
    entry = logged("settings.changed")[-1]
    return entry.actor, entry.data["changes"]


def test_no_page_or_record_shows_a_secret(admin, integration, give_agent, endpoint):
    key = give_agent(admin, "apricot").agent.key
    admin.add(Inbox, **MAILBOX, new_password=SECRET)
    admin.add(Inbox, **MAILBOX | OAUTH_APP | {"name": "app"}, new_oauth_refresh_token=SECRET)
    admin.add(Listener, name="all", url=endpoint.url, new_secret=SIGNING_SECRET)
    shown = {url: response.content.decode() for url, response in admin.walk().items()}
    shown["log"] = json.dumps([*Activity.objects.values(), *LogEntry.objects.values()], default=str)
    assert page_of(integration) in shown
    for url, text in shown.items():
        for secret in (SECRET, SIGNING_SECRET, key, admin.user.password[-32:][:6] + "*"):
            assert secret not in text, url


def test_a_refused_form_keeps_the_typed_secret_without_showing_it(admin, integration):
    response = admin.submit(page_of(integration), from_address="nobody", new_api_key="the-next-key")
    assert "from_address" in errors(response) and b"the-next-key" not in response.content
    assert "Kept as you typed" in document(response).get_element_by_id("id_new_api_key").get("placeholder")
    assert vault.read(Integration.objects.get().api_key) == SECRET


def test_an_empty_field_keeps_the_secret_and_a_new_one_is_logged(admin, integration):
    admin.save(integration, allowlist="@example.com")
    assert vault.read(integration.api_key) == SECRET
    assert last_change() == ("admin", {"allowlist": ["@example.com"]})
    admin.save(integration, new_api_key="the-next-key")
    assert vault.read(integration.api_key) == "the-next-key"
    assert last_change() == ("admin", {"api_key": "changed"})


@pytest.mark.parametrize("change", [{"api_url": "https://api.example.com/"}, {"provider": "resend"}])
def test_a_providers_key_does_not_follow_to_a_new_address(admin, integration, change):
    assert "again" in errors(admin.submit(page_of(integration), **change))["new_api_key"]
    admin.save(integration, **change, new_api_key="the-next-key")
    assert vault.read(integration.api_key) == "the-next-key"


def test_a_providers_key_does_not_follow_to_a_new_address_by_way_of_the_sandbox(admin, integration):
    admin.save(integration, provider="sandbox", api_url="https://api.example.com/")
    assert "new_api_key" in errors(admin.submit(page_of(integration), provider="postmark"))


@pytest.mark.parametrize("change", [{"host": "other.example.com"}, {"port": 994}])
def test_a_password_does_not_follow_to_a_new_server(member, change):
    inbox = member.add(Inbox, **MAILBOX, new_password=SECRET)
    assert "again" in errors(member.submit(page_of(inbox), **change))["new_password"]
    member.save(inbox, kind="raw", **change)
    assert "new_password" in errors(member.submit(page_of(inbox), kind="imap"))


def test_a_member_cannot_turn_an_admins_secret_on_another_mailbox(admin, member):
    inbox = admin.add(Inbox, **MAILBOX, **OAUTH_APP, owner=member.user.pk)
    member.save(inbox, folder="Archive")
    assert "new_oauth_client_secret" in errors(member.submit(page_of(inbox), username="boss@example.com"))


def test_a_key_is_shown_once_and_works_until_it_is_revoked(admin, new_agent):
    agent = new_agent()
    page = document(admin.submit(url_of(ApiKey, "add"), agent=agent.row.pk, name="backend"))
    key, curl, *mcp = (code.text for code in page.iter("code"))
    assert key in curl and curl.startswith("curl ") and mcp and all(key in line for line in mcp)
    assert agent.using(key).send()["status"] == "queued"
    assert last_change()[0] == "admin"

    row = ApiKey.objects.get(name="backend")
    assert key not in admin.read(page_of(row)) + admin.read(page_of(agent.row))
    admin.press(row, "Revoke")
    assert last_change() == ("admin", {"agent": agent.name, "revoked": True})
    admin.save(row, active="on")
    refused(agent.using(key).try_send(), 401, "unauthenticated")


def test_a_password_change_is_logged(admin, member):
    typed = {"password1": SECRET, "password2": SECRET}
    assert admin.client.post(f"/admin/auth/user/{member.user.pk}/password/", typed).status_code == 302
    assert last_change() == ("admin", {"password": "changed"})
