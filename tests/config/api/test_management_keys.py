"""Who may call the management API."""

import re

import pytest

from config.api.urls import ROUTES
from config.provisioning.file import BadConfig
from integrations.admin.markup import page_of, url_of
from integrations.models import ManagementKey
from tests.support.calls import ADA, OWNER, refused, unique
from tests.support.inprocess import apply, logged
from tests.support.manager import Manager
from tests.support.visitor import document

OPERATIONS = [
    (method.upper(), re.sub(r"\{\w+\}", "x", path))
    for path, (_, actions) in ROUTES.items()
    for method in actions
]


def test_no_other_credential_opens_any_route(manager, new_agent):
    agent = new_agent(key={"issues_tokens": True})
    for key in ("", "mwm_wrong", agent.key, agent.token(subscriber=ADA).key):
        for method, path in OPERATIONS:
            refused(manager.using(key).ask(method, path), 401, "unauthenticated")


def test_an_admins_login_opens_no_route(admin):
    refused(admin.get("/api/v1/manage/agents"), 401, "unauthenticated")


def test_a_management_key_calls_no_tool(manager):
    for path in ("/api/v1/tools/check_email", "/api/v1/tokens", "/api/v1/claims", "/mcp"):
        assert manager.api("POST", path, {}).status_code == 401


def test_a_read_only_key_only_gets(reader):
    for method, path in [*OPERATIONS, ("PATCH", "agents/x")]:
        if method == "GET":
            assert reader.ask(method, path).status_code in (200, 400, 404)
        else:
            refused(reader.ask(method, path), 403, "read_only")


@pytest.mark.every_database
def test_the_admin_shows_a_key_once_and_revokes_it(admin):
    page = document(admin.submit(url_of(ManagementKey, "add"), name="backend"))
    key = re.search(r"mwm_[\w-]{43}", page.get_element_by_id("key").text_content())[0]
    manager, row = Manager("", key), ManagementKey.objects.get()
    manager.at("PUT", "agents/ada", 201, owner_email=OWNER)
    assert key not in admin.get(page_of(row)).content.decode() + str(list(ManagementKey.objects.values()))

    assert "is revoked" in admin.press(row, "Revoke")
    assert logged("settings.changed")[-1].data["changes"] == {"revoked": True}
    refused(manager.ask("GET", "agents"), 401, "unauthenticated")
    assert "management key backend" in logged("credential.refused")[0].data["detail"]
    assert "Revoke" not in admin.buttons(row)


@pytest.mark.every_database
def test_a_key_that_only_reads_cannot_be_edited_into_one_that_writes(admin, reader):
    row = ManagementKey.objects.get()
    admin.save(row, name="renamed", read_only=False)
    assert (row.name, row.read_only) == ("renamed", True)


def test_a_member_has_no_page_for_them(member):
    assert member.get(url_of(ManagementKey)).status_code == 403
    assert member.client.post(url_of(ManagementKey, "add"), {"name": "mine"}).status_code == 403


def test_the_config_file_does_not_revive_a_revoked_key(admin, manager):
    admin.press(ManagementKey.objects.get(), "Revoke")
    entry = {"name": manager.name, "key_env": manager.key, "active": True}
    assert apply(management_keys=[entry]) == ["management key backend: unchanged (switched off)"]


def test_a_new_value_in_the_config_file_replaces_the_key(manager):
    apply(management_keys=[{"name": manager.name, "key_env": (key := unique())}])
    refused(manager.ask("GET", "agents"), 401, "unauthenticated")
    assert manager.using(key).items("agents") == []


def test_the_config_file_refuses_a_short_or_repeated_key(manager):
    for value, message in (("short", "32 or more"), (manager.key, "'backend' has the same value")):
        with pytest.raises(BadConfig, match=message):
            apply(management_keys=[{"name": "other", "key_env": value}])


def test_one_value_cannot_be_both_kinds_of_key(manager, new_agent):
    agent = new_agent()
    with pytest.raises(BadConfig, match="An agent's key has the same value"):
        apply(management_keys=[{"name": "other", "key_env": agent.key}])
    with pytest.raises(BadConfig, match="An agent's key has the same value"):
        apply(agents=[{"name": agent.name, "keys": [{"name": "other", "key_env": manager.key}]}])
    problems = manager.problems("POST", f"agents/{agent.name}/keys", name="other", key=manager.key)
    assert "same value" in problems["key"]
    assert agent.row.keys.count() == 1
