"""What the server does so that typed input survives, and a click acts once. test_browser.py has the rest."""

from datetime import timedelta
from functools import partial
from urllib.parse import parse_qs, urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from config.ops import housekeeping
from email_tools.models import Status
from inboxes.models import Inbox, Message
from integrations import vault
from integrations.admin import typed_secrets
from integrations.admin.markup import page_of, url_of
from integrations.models import ApiKey, FormSubmission, Integration
from tests.support.calls import FROM
from tests.support.inprocess import at_once
from tests.support.visitor import PASSWORD, Visitor, document, errors, page_text

KEY = "a-key-that-was-typed"
NEW_INTEGRATION = {"name": "main", "provider": "postmark", "from_address": "nobody", "new_api_key": KEY}


@pytest.fixture(autouse=True)
def long_repeat_window(monkeypatch):
    """On a slow machine, the window could otherwise end between two posts."""
    monkeypatch.setattr("integrations.admin.double_clicks.REPEAT_WINDOW", timedelta(hours=1))


def correct(visitor, response, **typed):
    """Post the form that came back with an error, with these changes."""
    [form] = document(response).xpath("//form[contains(@id, '_form')]")
    return visitor.client.post(response.request["PATH_INFO"], dict(form.form_values()) | typed)


def test_a_typed_key_survives_errors_and_is_never_in_the_page(admin):
    refused = admin.submit(url_of(Integration, "add"), **NEW_INTEGRATION)
    again = correct(admin, refused, from_address="still nobody")
    assert list(errors(again)) == ["from_address"]
    assert KEY not in refused.content.decode() + again.content.decode()
    assert correct(admin, again, from_address=FROM).status_code == 302
    assert vault.read(Integration.objects.get().api_key) == KEY


def test_a_key_that_is_typed_again_replaces_the_kept_one(admin):
    refused = admin.submit(url_of(Integration, "add"), **NEW_INTEGRATION)
    correct(admin, refused, from_address=FROM, new_api_key="another-key")
    assert vault.read(Integration.objects.get().api_key) == "another-key"


def test_a_stored_secret_is_not_in_a_refused_form_in_any_encoding(admin, new_agent):
    refused = admin.submit(page_of(new_agent().row.integration), from_address="nobody")
    assert errors(refused) and b"_kept_" not in refused.content


@pytest.mark.parametrize("fault", ["too old", "another user", "damaged", "not ascii"])
def test_a_kept_key_that_cannot_be_used_is_asked_for_again(admin, new_agent, monkeypatch, fault):
    integration, typed = new_agent().row.integration, {"from_address": FROM}
    if fault == "too old":
        monkeypatch.setattr(typed_secrets, "KEPT_SECONDS", -1)
    refused = admin.submit(page_of(integration), from_address="nobody", new_api_key=KEY)
    if fault == "another user":
        admin = Visitor(User.objects.create_superuser("other"))
    elif fault != "too old":
        typed["_kept_new_api_key"] = "AAAA" if fault == "damaged" else "é"
    assert "Enter it again" in errors(correct(admin, refused, **typed))["new_api_key"]
    assert vault.read(Integration.objects.get().api_key) != KEY


def test_a_new_users_password_survives_a_taken_name(admin):
    refused = admin.submit(url_of(User, "add"), username="admin", password1=PASSWORD, password2=PASSWORD)
    assert PASSWORD not in refused.content.decode()
    correct(admin, refused, username="maria")
    assert User.objects.get(username="maria").check_password(PASSWORD)


def test_a_mailboxs_password_survives_an_error(member):
    login = {"host": "imap.example.com", "username": "maria", "new_password": " with spaces "}
    correct(member, member.submit(url_of(Inbox, "add"), name="", **login), name="Mine")
    assert vault.read(Inbox.objects.get().password) == " with spaces "


def token_of(visitor, url):
    return {
        "csrfmiddlewaretoken": document(visitor.get(url)).xpath("//*[@name='csrfmiddlewaretoken']/@value")[0]
    }


@pytest.mark.every_database
def test_a_button_that_is_pressed_twice_at_once_acts_once_and_both_get_its_answer(admin, new_agent):
    inbox = new_agent().inbox
    url, token = admin.buttons(inbox)["Test message"], token_of(admin, page_of(inbox))
    tabs = [Visitor(admin.user).client for _ in range(3)]
    pages = at_once([partial(tab.post, url, token, follow=True) for tab in tabs])
    [message] = Message.objects.all()
    assert page_of(inbox) not in FormSubmission.objects.get().location
    assert all(page_of(message) in document(page).xpath("//*[@role='status']//@href") for page in pages)


def test_a_button_acts_again_from_a_new_page_or_after_a_while(admin, new_agent):
    inbox = new_agent().inbox
    url, token = admin.buttons(inbox)["Test message"], token_of(admin, page_of(inbox))
    admin.client.post(url, token)
    admin.client.post(url, token_of(admin, page_of(inbox)))
    FormSubmission.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    admin.client.post(url, token)
    assert Message.objects.count() == 3
    housekeeping.clean_up()
    assert FormSubmission.objects.count() == 1


def test_a_form_that_is_saved_twice_is_no_conflict_with_itself(admin, new_agent):
    agent = new_agent().row
    values = admin.values(page_of(agent)) | {"hourly_limit": 7}
    assert [admin.client.post(page_of(agent), values).status_code for _ in range(2)] == [302, 302]


def test_a_script_can_change_a_value_back_with_one_token(admin, new_agent):
    agent = new_agent().row
    values = admin.values(page_of(agent))
    del values["_version"]
    for limit in (7, 8, 7):
        admin.client.post(page_of(agent), values | {"hourly_limit": limit})
        agent.refresh_from_db()
        assert agent.hourly_limit == limit


def test_a_key_that_is_asked_for_twice_is_issued_once(admin, new_agent):
    url = url_of(ApiKey, "add")
    values = admin.values(url) | {"agent": new_agent().row.pk, "name": "backend"}
    for _ in range(2):
        admin.client.post(url, values)
    assert ApiKey.objects.filter(name="backend").count() == 1


@pytest.mark.parametrize(
    "referrer",
    [
        "own page",
        "",
        "http://elsewhere.example/admin/x/",
        "http://[",
        "http://testserver//elsewhere.example/",
    ],
)
def test_a_press_after_the_login_expired_does_nothing_and_says_so(admin, give_agent, referrer):
    waiting = give_agent(admin, "apricot").waiting
    back = page_of(waiting) if referrer == "own page" else "/admin/"
    headers = {"Referer": f"http://testserver{back}" if referrer == "own page" else referrer}
    browser = Client()
    login = browser.post(admin.buttons(waiting)["Approve"], headers=headers)["Location"]
    assert parse_qs(urlsplit(login).query)["next"] == [f"{back}#unsent"]
    assert "nothing was done" in page_text(browser.get(login))
    assert browser.post(login, {"username": "admin", "password": PASSWORD})["Location"] == f"{back}#unsent"
    waiting.refresh_from_db()
    assert waiting.status == Status.PENDING_APPROVAL


def test_a_page_from_an_earlier_login_is_explained(admin, new_agent):
    url = page_of(new_agent().row)
    admin.client.handler.enforce_csrf_checks = True
    response = admin.client.post(url, headers={"Referer": f"http://testserver{url}"})
    assert response.status_code == 403 and f"{url}#unsent" in document(response).xpath("//a/@href")
