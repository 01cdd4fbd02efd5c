"""A page that was opened before someone else's change cannot undo that change."""

import threading

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from activity.models import Listener, Schedule
from email_tools.models import Tool
from inboxes.models import Inbox
from integrations import vault
from integrations.admin.forms import ProvisionedForm
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.support.inprocess import apply
from tests.support.visitor import document, page_text

REFUSED = "Nothing was saved"


def form_values(response):
    [form] = document(response).xpath("//form[contains(@id, '_form') or @id='changelist-form']")
    values = {}
    for name, value in form.form_values():
        values.setdefault(name, []).append(value)
    return values


@pytest.mark.parametrize("model", [Agent, Integration, Inbox, Listener, Schedule, Tool, User])
def test_a_stale_page_switches_nothing_back_on(admin, member, give_agent, model):
    give_agent(member, "apricot")
    row, switch = model.objects.latest("pk"), "is_active" if model is User else "active"
    stale = admin.values(page_of(row))
    admin.save(row, **{switch: False})
    assert REFUSED in page_text(admin.client.post(page_of(row), stale))
    row.refresh_from_db()
    assert getattr(row, switch) is False


def test_what_was_typed_is_kept_and_can_be_saved_on_purpose(admin, new_agent):
    agent = new_agent()
    url = page_of(agent.row)
    stale = admin.values(url) | {"hourly_limit": "77"}
    apply(agents=[{"name": agent.name, "allowlist": ["ann@example.com"]}])
    refusal = admin.client.post(url, stale)
    assert "Allowlist ann@example.com" in " ".join(
        document(refusal).xpath("//*[@id='conflict']//dl/*/text()")
    )
    kept = form_values(refusal)
    assert kept["hourly_limit"] == ["77"]
    assert REFUSED in page_text(admin.client.post(url, kept))

    on_purpose = kept | {"_overwrite": document(refusal).xpath("//input[@name='_overwrite']/@value")}
    apply(agents=[{"name": agent.name, "approval": "human"}])
    refusal = admin.client.post(url, on_purpose)
    assert REFUSED in page_text(refusal) and agent.row.hourly_limit == 20

    on_purpose = kept | {"_overwrite": document(refusal).xpath("//input[@name='_overwrite']/@value")}
    assert admin.client.post(url, on_purpose).status_code == 302
    assert (agent.row.hourly_limit, agent.row.allowlist) == (77, [])


def test_a_page_that_came_back_with_an_error_is_still_as_old(admin, new_agent):
    row = new_agent().row
    returned = form_values(admin.submit(page_of(row), hourly_limit="many"))
    admin.save(row, active=False)
    assert REFUSED in page_text(admin.client.post(page_of(row), returned | {"hourly_limit": "5"}))


@pytest.mark.every_database
def test_a_grant_that_was_taken_away_on_the_other_page_stays_away(admin, new_agent):
    agent = new_agent()
    stale = admin.values(page_of(agent.row))
    admin.save(agent.inbox, agents=False)
    assert REFUSED in page_text(admin.client.post(page_of(agent.row), stale))
    assert not agent.row.inboxes.exists()


@pytest.mark.every_database
def test_a_revoked_key_and_a_new_secret_are_newer_versions(admin, new_agent):
    integration, key = new_agent().row.integration, ApiKey.objects.get()
    stale = {row: admin.values(page_of(row)) for row in (integration, key)}
    admin.press(key, "Revoke")
    admin.save(integration, new_api_key="newer")
    for row, values in stale.items():
        response = admin.client.post(page_of(row), values | {"new_api_key": "older-key"})
        assert REFUSED in page_text(response) and "older-key" not in response.content.decode()
    assert vault.read(Integration.objects.get().api_key) == "newer"


def test_changes_by_workers_cause_no_conflict_and_are_kept(admin, member, give_agent):
    give_agent(member, "apricot")
    now = timezone.now()
    for model, column in (
        (Inbox, "last_checked_at"),
        (Integration, "paused_until"),
        (Schedule, "last_fired_at"),
        (User, "last_login"),
    ):
        row = model.objects.latest("pk")
        opened = admin.values(page_of(row))
        model.objects.update(**{column: now})
        assert admin.client.post(page_of(row), opened).status_code == 302
        assert getattr(model.objects.get(pk=row.pk), column) == now


def test_a_stale_list_of_tools_switches_nothing_back_on(admin):
    page = admin.get(url_of(Tool))
    first, second = list(page.context["cl"].result_list)[:2]
    stale = form_values(page) | {"_save": "Save"}
    del stale["form-1-active"]
    admin.save(first, active=False)

    refusal = admin.client.post(url_of(Tool), stale)
    assert f"{first.name} was switched off after" in page_text(refusal)
    assert list(Tool.objects.filter(active=False)) == [first]
    kept = form_values(refusal) | {"_save": "Save"}
    assert "form-1-active" not in kept and REFUSED in page_text(admin.client.post(url_of(Tool), kept))

    del kept["form-0-active"]
    assert admin.client.post(url_of(Tool), kept).status_code == 302
    assert set(Tool.objects.filter(active=False)) == {first, second}


def test_a_write_between_the_check_and_the_save_is_not_lost(admin, new_agent, monkeypatch):
    row, store_secrets = new_agent().row, ProvisionedForm.store_secrets

    def switch_off():
        Agent.objects.update(active=False)
        connection.close()

    rival = threading.Thread(target=switch_off)

    def with_a_rival(form):
        rival.start()
        rival.join(0.3)
        store_secrets(form)

    monkeypatch.setattr(ProvisionedForm, "store_secrets", with_a_rival)
    admin.save(row, hourly_limit=7)
    rival.join()
    row.refresh_from_db()
    assert (row.hourly_limit, row.active) == (7, False)
