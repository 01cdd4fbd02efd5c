"""A grant behaves as an API key of its agent, and what ends it."""

import json
from datetime import timedelta

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db import DataError, connection
from django.db.models import F
from django.test import Client
from django.utils import timezone
from oauth2_provider.models import AccessToken, Application, Grant, RefreshToken

from activity.models import CREDENTIAL_REFUSED
from config.ops.housekeeping import clean_up
from email_tools.mcp_oauth import grants
from email_tools.models import McpGrant
from integrations.admin.markup import page_of
from integrations.auth import credentials
from integrations.lib.errors import Refusal
from integrations.models import Agent
from tests.email_tools.mcp_oauth.assistant import Assistant
from tests.support.calls import ADA, BO, mail, send_arguments
from tests.support.inprocess import apply, at_once, logged, work
from tests.support.manager import make_manager
from tests.support.visitor import document, page_text


def assert_ended(assistant):
    response = assistant.mcp()
    assert response.status_code == 401 and 'error="invalid_token"' in response["WWW-Authenticate"]
    assert assistant.refresh().json()["error"] == "invalid_grant"
    assistant.key.refresh_from_db()
    assert not assistant.key.active


def test_a_grant_is_a_chat_key_of_the_agent_under_its_rules(connected, agent):
    key = connected.key
    assert (key.name, key.context, key.issues_tokens) == ("Helper (OAuth, maria)", "chat", False)
    entry = logged("settings.changed")[-1]
    assert entry.actor == "maria" and connected.client_id in json.dumps(entry.data)
    assert connected.call("send_email", **send_arguments())["ok"]
    assert connected.call("send_email", **send_arguments(to=ADA))["code"] == "recipient_not_allowed"
    queued = logged("email.queued")[-1]
    assert (queued.agent, queued.context) == (agent.row, "chat")


def test_each_consent_is_its_own_key(connected, member, agent):
    second = Assistant(connected.client_id).connect(member, agent)
    assert second.key.name == "Helper (OAuth, maria) 2"
    second.post("/oauth/revoke", token=second.tokens["refresh_token"])
    assert connected.works and not second.works


def test_each_grant_has_its_own_audience_which_a_refresh_keeps(assistant, member, new_agent):
    agent = new_agent(owner="maria", allowlist=["*"], guard="refuse")
    agent.receive(mail())
    assistant.connect(member, agent)
    other = Assistant(assistant.client_id).connect(member, agent)
    assert assistant.call("check_email")["messages"]
    assistant.refresh()
    assert assistant.call("send_email", **send_arguments(to=BO))["code"] == "guard_blocked"
    assert other.call("send_email", **send_arguments(to=BO))["ok"]
    leak = send_arguments(to=BO, body_text=other.tokens["refresh_token"])
    assert other.call("send_email", **leak)["code"] == "guard_blocked"


def test_the_management_api_lists_revokes_and_deletes_grants(connected, member, agent):
    manager, keys = make_manager(), f"agents/{agent.name}/keys"
    other = Assistant.register(client_name="a/b?c#d%").connect(member, agent)
    assert {key["name"] for key in manager.items(keys)} == {agent.name, connected.key.name, other.key.name}
    manager.at("DELETE", f"{keys}/{other.key.name}", 204)
    assert_ended(other)
    assert connected.works
    manager.at("DELETE", f"agents/{agent.name}", 204)
    assert_ended(connected)
    work()
    assert not McpGrant.objects.exists()


def test_tokens_work_only_as_access_tokens_at_mcp(connected, agent):
    access, refresh = connected.tokens["access_token"], connected.tokens["refresh_token"]
    assert access.startswith("mwo_") and refresh.startswith("mwo_")
    for path in ("tools/check_email", "tokens", "claims", "forget", "manage/erasures"):
        assert agent.using(access).api("POST", f"/api/v1/{path}", {}).status_code == 401
    assert connected.mcp(token=refresh).status_code == 401
    assert connected.refresh(refresh_token=access).status_code == 400
    assert Client().post(f"/mcp?access_token={access}").status_code == 401


def test_tokens_are_for_this_server_only(connected, settings):
    assert connected.refresh(resource="https://other.example/mcp").json()["error"] == "invalid_target"
    assert connected.refresh(resource=f"{settings.MAILWARD_PUBLIC_URL}/mcp/").status_code == 200
    settings.MAILWARD_PUBLIC_URL = "https://copy.example"
    assert not connected.works and connected.refresh().json()["error"] == "invalid_grant"


def test_no_token_or_code_is_stored(connected, member, agent):
    secrets = [connected.code(member, agent), *map(connected.tokens.get, ["access_token", "refresh_token"])]
    stored = str([list(model._base_manager.values()) for model in apps.get_models()])
    assert connected.client_id in stored and not [secret for secret in secrets if secret in stored]


@pytest.mark.every_database
def test_a_code_works_once_for_its_client_and_verifier(assistant, member, agent):
    code = assistant.code(member, agent)
    for changes in [
        {"code_verifier": "w" * 50},
        {"code_verifier": None},
        {"redirect_uri": "https://assistant.example/other"},
        {"client_id": Assistant.register().client_id},
        {"code": Grant.objects.get().code},
    ]:
        assert assistant.exchange(**{"code": code, **changes}).status_code == 400, changes
    assert not McpGrant.objects.exists()
    responses = at_once([lambda: assistant.exchange(code)] * 3)
    assert sorted(response.status_code for response in responses) == [200, 400, 400]
    assert McpGrant.objects.count() == 1


def test_a_code_that_is_used_again_with_its_verifier_ends_only_its_own_grant(assistant, member, agent):
    other = Assistant(assistant.client_id).connect(member, agent)
    code = assistant.code(member, agent)
    assert assistant.exchange(code).status_code == assistant.refresh().status_code == 200
    assistant.key = McpGrant.objects.latest("pk").key
    for changes in [
        {"code_verifier": "w" * 50},
        {"code_verifier": None},
        {"client_id": Assistant.register().client_id},
    ]:
        assert assistant.exchange(code, **changes).status_code == 400 and assistant.works, changes
    assert assistant.exchange(code).json()["error"] == "invalid_grant"
    assert "code was used again" in logged("settings.changed")[-1].data["reason"]
    assert_ended(assistant)
    assert other.works


def test_a_code_expires_and_needs_its_person_to_own_the_agent(assistant, admin, member, agent):
    code = assistant.code(member, agent)
    Grant.objects.update(expires=timezone.now())
    assert assistant.exchange(code).json()["error"] == "invalid_grant"
    code = assistant.code(member, agent)
    apply(agents=[{"name": agent.name, "owner": "admin"}])
    assert assistant.exchange(code).json()["error"] == "invalid_grant"


def test_faulty_token_requests_get_oauth_errors(connected):
    for name in ("client_id", "client_secret", "grant_type", "refresh_token", "resource"):
        for value in ("\0", "é%", "https://[", "x" * 5000, b"\xff"):
            response = connected.refresh(**{name: value})
            assert response.status_code in (400, 401) and response.json()["error"], (name, value)
    for header in ("Basic é", "Basic !", "Basic AA==", "Basic ADo="):
        assert connected.refresh(headers={"Authorization": header}).status_code == 401
    for grant_type in ("password", "client_credentials", None):
        assert connected.refresh(grant_type=grant_type).json()["error"] == "unsupported_grant_type"
    assert "Content-Type" in Client().post("/oauth/token", {}, "application/json").json()["error_description"]
    assert connected.post("/oauth/revoke").status_code == 400
    assert connected.works


@pytest.mark.every_database
def test_a_nul_in_a_client_id_is_an_unknown_client_on_postgresql_too(connected):
    def refuse_nul_as_psycopg_does(execute, sql, values, many, context):
        if any(isinstance(value, str) and "\0" in value for value in values or ()):
            raise DataError("PostgreSQL text fields cannot contain NUL (0x00) bytes")
        return execute(sql, values, many, context)

    with connection.execute_wrapper(refuse_nul_as_psycopg_does):
        for response in (
            connected.refresh(client_id="\0"),
            connected.refresh(headers={"Authorization": "Basic ADo="}),
            connected.post("/oauth/revoke", client_id="\0", token="x"),
        ):
            assert (response.status_code, response.json()["error"]) == (401, "invalid_client")


def test_a_refresh_keeps_the_grant_and_its_frozen_actions(assistant, member, new_agent):
    assistant.connect(member, new_agent(owner="maria", approval="confirm"))
    action = assistant.call("confirm_action", tool="send_email", arguments=send_arguments())
    old = assistant.tokens["access_token"]
    assert "no-store" in assistant.refresh()["Cache-Control"]
    assert assistant.mcp(token=old).status_code == 401
    assert assistant.call("commit_action", action_id=action["action_id"])["ok"]
    assert McpGrant.objects.get().key == assistant.key


@pytest.mark.every_database
def test_a_refresh_token_sent_twice_at_once_keeps_the_grant_but_a_late_reuse_ends_it(connected):
    old = connected.tokens["refresh_token"]
    responses = at_once([lambda: connected.refresh(refresh_token=old)] * 3)
    assert sorted(response.status_code for response in responses) == [200, 400, 400] and connected.works
    RefreshToken.objects.update(revoked=F("revoked") - timedelta(minutes=2))
    assert connected.refresh(refresh_token=old).status_code == 400
    assert_ended(connected)
    assert "stolen" in json.dumps(logged("settings.changed")[-1].data)


@pytest.mark.every_database
@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_only_its_own_client_can_revoke_a_token(connected, kind):
    assert Assistant.register().post("/oauth/revoke", token=connected.tokens[kind]).status_code == 200
    assert connected.works
    assert connected.post("/oauth/revoke", token=connected.tokens[kind]).status_code == 200
    assert_ended(connected)


def test_revoking_the_key_ends_the_tokens_and_waiting_calls(connected, admin):
    caller = grants.authenticate(connected.tokens["access_token"])
    assert credentials.reload(caller).identity == f"key:{connected.key.pk}"
    admin.press(connected.key, "Revoke")
    assert_ended(connected)
    [refused] = logged(CREDENTIAL_REFUSED)
    assert connected.key.name in refused.data["detail"]
    with pytest.raises(Refusal):
        credentials.reload(caller)


def test_an_admin_can_rename_its_key_but_give_it_no_more_rights(connected, admin, agent):
    admin.save(connected.key, name="Laptop", context="webhook", issues_tokens="on")
    assert (connected.key.name, connected.key.context, connected.key.issues_tokens) == (
        "Laptop",
        "chat",
        False,
    )
    assert connected.works and "Laptop" in admin.read(page_of(agent.row))


@pytest.mark.every_database
def test_a_member_disconnects_only_the_assistants_of_their_own_agents(connected, member, agent, new_member):
    [url] = document(member.get(page_of(agent.row))).xpath("//section[@id='assistants']//form/@action")
    assert new_member("other").client.post(url).status_code == 404
    assert member.get(url).status_code == 302 and connected.works
    assert "is disconnected" in page_text(member.client.post(url, follow=True))
    assert_ended(connected)
    assert logged("settings.changed")[-1].actor == "maria"


def test_switching_the_person_off_and_on_revives_nothing(connected, admin, member):
    admin.save(member.user, email="new@example.com")
    assert connected.works
    admin.save(member.user, is_active=False)
    admin.save(member.user, is_active=True)
    assert_ended(connected)


def test_handing_the_agent_over_and_back_revives_nothing(connected, admin, agent):
    apply(agents=[{"name": agent.name, "hourly_limit": 5}])
    assert connected.works
    for owner in ("admin", "maria"):
        apply(agents=[{"name": agent.name, "owner": owner}])
    assert_ended(connected)


@pytest.mark.parametrize("changed", ["user", "agent"])
def test_ownership_by_address_ends_with_the_address(assistant, admin, member, new_agent, changed):
    agent = new_agent(owner_email="maria@example.com")
    assert assistant.connect(member, agent).works
    row, field = (member.user, "email") if changed == "user" else (agent.row, "owner_email")
    for address in ("other@example.com", "maria@example.com"):
        admin.save(row, **{field: address})
    assert_ended(assistant)


def test_an_underscore_in_an_address_is_no_wildcard(assistant, admin, member, new_agent):
    User.objects.filter(pk=member.user.pk).update(email="Maria_B@example.com")
    agent = new_agent(owner_email="maria_b@example.com")
    assert assistant.connect(member, agent).works
    admin.save(agent.row, owner_email="maria.b@example.com")
    assert_ended(assistant)


def test_a_change_that_sends_no_signal_also_ends_it(connected):
    User.objects.update(is_active=False)
    assert not connected.works
    clean_up()
    User.objects.update(is_active=True)
    assert_ended(connected)


def test_housekeeping_removes_only_what_cannot_be_used(connected, member, agent, new_agent):
    idle, revoked = (Assistant.register().connect(member, agent) for _ in range(2))
    deleted = Assistant.register().connect(member, new_agent(owner="maria"))
    Assistant.register()
    now = timezone.now()
    AccessToken.objects.update(expires=now - timedelta(days=89))
    AccessToken.objects.filter(application__client_id=idle.client_id).update(expires=now - timedelta(days=91))
    revoked.post("/oauth/revoke", token=revoked.tokens["refresh_token"])
    Agent.objects.filter(pk=deleted.key.agent_id).delete()
    connected.code(member, agent)
    Grant.objects.update(expires=now)
    Application.objects.update(updated=now - timedelta(days=31))
    assert not deleted.works

    clean_up()
    assert (AccessToken.objects.count(), RefreshToken.objects.count(), Grant.objects.count()) == (1, 1, 0)
    kept = set(Application.objects.values_list("client_id", flat=True))
    assert kept == {one.client_id for one in (connected, idle, revoked)}
    assert_ended(idle)
    assert connected.refresh().status_code == 200 and connected.works
