from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from activity.models import Activity
from integrations.admin.markup import page_of, url_of
from tests.support.inprocess import logged
from tests.support.visitor import PASSWORD, admin_pages


def log_in(name, password=PASSWORD, address="192.0.2.1"):
    return Client(REMOTE_ADDR=address).post("/admin/login/", {"username": name, "password": password})


def test_five_failures_lock_that_name_at_that_address_for_a_while(admin, member):
    assert [log_in("admin", "wrong").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    locked = log_in("admin")
    assert locked.status_code == 429 and b"15 minutes" in locked.content
    assert log_in("admin", address="192.0.2.2").status_code == log_in("maria").status_code == 302
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert log_in("admin").status_code == 302


@pytest.mark.every_database
def test_a_failed_login_stores_no_password(admin):
    log_in("admin", "nearly-the-password")
    assert "nearly-the-password" not in str(AccessAttempt.objects.values().get())


def test_a_failed_login_is_logged_for_admins_if_the_user_exists(admin, member):
    log_in("maria")
    log_in("a-password-in-the-wrong-field")
    log_in("maria", "nearly-the-password", address="192.0.2.7")
    [entry] = logged("login.failed")
    assert (entry.actor, entry.data) == ("", {"name": "maria", "detail": "A login from 192.0.2.7 failed."})
    assert admin.listed(Activity, type="login.failed") == [entry]
    assert entry not in member.listed(Activity)


def test_logins_during_a_lockout_cannot_flood_the_log(admin, monkeypatch):
    monkeypatch.setattr("activity.quota.ENTRIES_PER_HOUR", 6)
    assert [log_in("admin", "wrong").status_code for _ in range(9)][-1] == 429
    assert [entry.data.get("more_not_logged") for entry in logged("login.failed")] == [None] * 6 + [True]


@pytest.mark.parametrize("name", ["outsider", "nobody", "a\0b", "x" * 3000, ""], ids=range(5))
def test_only_admins_and_members_get_in(database, name):
    User.objects.create_user("outsider", password=PASSWORD)
    assert log_in(name).status_code == 200


def test_nothing_opens_without_a_login(admin, give_agent):
    own = give_agent(admin, "apricot")
    urls = [page_of(own.received, "raw"), page_of(own.waiting, "html"), page_of(own.waiting, "do", "approve")]
    for url in ("/admin/", *urls, *map(url_of, admin_pages())):
        assert Client().post(url)["Location"].startswith("/admin/login/")


def test_a_button_needs_the_csrf_token(admin, give_agent):
    own = give_agent(admin, "apricot")
    admin.client.handler.enforce_csrf_checks = True
    for url in (page_of(own.waiting, "do", "approve"), page_of(own.agent.inbox, "delete")):
        assert admin.client.post(url, {"post": "yes"}).status_code == 403
    assert own.agent.inbox.messages.exists()
