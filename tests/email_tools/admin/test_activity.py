"""The activity log answers who changed what, and why a call was refused."""

import json
from datetime import timedelta
from unittest import mock

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from activity.models import Activity, LogQuota, WebhookDelivery
from activity.quota import ENTRIES_PER_HOUR
from email_tools.models import OutboundMessage, Tool
from inboxes.models import Thread
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey
from tests.support.calls import ADA, BO, OWNER, mail
from tests.support.http import Reply
from tests.support.inprocess import apply, logged, pass_time, work
from tests.support.manager import make_manager
from tests.support.visitor import PASSWORD

pytestmark = pytest.mark.every_database


def last_change():
    return logged("settings.changed")[-1]


def test_the_admin_and_the_config_file_log_the_same_old_and_new_values(admin, new_agent):
    agent = new_agent(allowlist=[ADA])
    assert "before" not in last_change().data
    admin.save(agent.row, allowlist=BO, hourly_limit=5, inboxes=[], owner=admin.user.pk)
    by_admin = last_change()
    other = new_agent(allowlist=[ADA])
    apply(
        agents=[{"name": other.name, "allowlist": [BO], "hourly_limit": 5, "inboxes": [], "owner": "admin"}]
    )
    for entry, name in ((by_admin, agent.name), (last_change(), other.name)):
        assert entry.data["before"] == {
            "allowlist": [ADA],
            "hourly_limit": 20,
            "inboxes": [name],
            "owner_id": None,
        }
        page = admin.read(page_of(entry))
        for text in (f"{ADA} → {BO}", "20 → 5", f"{name} → (empty)", "(empty) → admin"):
            assert text in page
    assert "hourly_limit 20 → 5" in admin.read(url_of(Activity))


def test_other_pages_log_old_values_too(admin, member, new_agent):
    agent = new_agent()
    for row, typed, before in (
        (member.user, {"email": "new@example.com"}, {"email": "maria@example.com"}),
        (Tool.objects.get(name="read_email"), {"active": False}, {"active": True}),
        (ApiKey.objects.get(), {"issues_tokens": "on"}, {"issues_tokens": False}),
        (agent.inbox, {"agents": []}, {"agents": [agent.name]}),
    ):
        admin.save(row, **typed)
        assert last_change().data["before"] == before


def test_a_secret_has_neither_an_old_nor_a_new_value(admin, new_agent):
    integration = new_agent({"api_key_env": "first-secret"}).row.integration
    admin.save(integration, new_api_key="second-secret")
    apply(integrations=[{"name": integration.name, "api_key_env": "third-secret"}])
    for entry in logged("settings.changed")[-2:]:
        assert entry.data["changes"] == {"api_key": "changed"} and "before" not in entry.data
    assert "-secret" not in json.dumps([entry.data for entry in Activity.objects.all()])


def test_every_way_to_change_a_password_is_logged(member):
    new = "another long password"
    typed = {"old_password": PASSWORD, "new_password1": new, "new_password2": new}
    member.client.post("/admin/password_change/", typed | {"old_password": "wrong"})
    assert not logged("settings.changed")
    member.client.post("/admin/password_change/", typed)
    with mock.patch("getpass.getpass", return_value=PASSWORD):
        call_command("changepassword", "maria")
    assert [(entry.actor, entry.data) for entry in logged("settings.changed")] == [
        (actor, {"kind": "user", "name": "maria", "changes": {"password": "changed"}})
        for actor in ("maria", "command line")
    ]


def test_a_refused_recipient_names_the_allowlist(new_agent):
    agent = new_agent({"allowlist": [OWNER, ADA]}, key={"issues_tokens": True}, allowlist=[BO])
    by_agent, by_account = (
        "The agent's allowlist does not include",
        "The integration's allowlist does not include",
    )
    for caller, arguments, sentences in (
        (agent, {"to": ADA}, f"{by_agent} {ADA}."),
        (agent, {"to": BO}, f"{by_account} {BO}."),
        (agent, {"to": ADA, "cc": [BO]}, f"{by_agent} {ADA}. {by_account} {BO}."),
        (
            agent.token(),
            {"to": ADA},
            f"A confined token may mail only the owner and its subscriber, not {ADA}.",
        ),
    ):
        caller.try_send(**arguments)
        assert logged("email.refused")[-1].data["detail"].endswith(f"Nothing was sent. {sentences}")


def test_invalid_arguments_are_logged_with_the_reason_but_not_the_value(new_agent):
    new_agent().try_send(to="Dear Ada, it's private")
    [entry] = logged("email.refused")
    assert entry.data["detail"] == "Invalid arguments: to."
    assert "[…] is not an email address" in entry.data["reason"]
    assert "private" not in json.dumps(entry.data)


def test_refusals_that_send_nothing_are_logged_but_reach_no_listener(new_agent, listen):
    agent = new_agent()
    listen(agent, event="*", inbox=None)
    agent.post("read_email", id="nothing")
    agent.post("no_such_tool")
    agent.api("POST", "/api/v1/tokens", {})
    agent.api("POST", "/api/v1/claims", {})
    assert [(entry.data["tool"], entry.data["code"]) for entry in logged("call.refused")] == [
        ("read_email", "not_found"),
        ("", "not_found"),
        ("tokens", "tool_not_allowed"),
        ("claims", "tool_not_allowed"),
    ]
    for _ in range(ENTRIES_PER_HOUR + 5):
        agent.post("no_such_tool")
    assert len(logged("call.refused")) == ENTRIES_PER_HOUR + 3
    assert not WebhookDelivery.objects.exists() and not logged("email.refused")


def test_a_revoked_key_is_logged_once_an_hour_and_a_repeat_writes_nothing(new_agent):
    agent = new_agent()
    ApiKey.objects.update(active=False)
    assert agent.using("never-issued").try_send().status_code == agent.try_send().status_code == 401
    with CaptureQueriesContext(connection) as queries:
        assert agent.api("POST", "/mcp", {}).status_code == 401
    assert all(query["sql"].startswith("SELECT") for query in queries)
    [entry] = logged("credential.refused")
    assert (entry.agent, entry.data["code"]) == (agent.row, "revoked")
    assert agent.key not in json.dumps(entry.data)
    LogQuota.objects.update(hour_started_at=timezone.now() - timedelta(hours=1))
    agent.try_send()
    assert len(logged("credential.refused")) == 2


def test_the_management_api_logs_old_values_and_refused_changes(new_agent):
    path, manager, reader = (
        f"/api/v1/manage/agents/{new_agent().name}",
        make_manager(),
        make_manager("view", read_only=True),
    )
    manager.api("PUT", path, {"hourly_limit": 5, "inboxes": []})
    assert last_change().data["before"]["hourly_limit"] == 20 and last_change().data["before"]["inboxes"]
    manager.api("PUT", path, {"owner_email": "a-secret"})
    manager.api("GET", f"{path}-unknown")
    reader.api("DELETE", path)
    assert [(entry.actor, entry.data["detail"]) for entry in logged("call.refused")] == [
        ("management key backend", "Invalid arguments: owner_email."),
        ("management key view", "This management key can only read."),
    ]


def test_a_providers_refused_posts_are_logged_and_on_the_front_page(admin, member, new_agent):
    agent = new_agent({"provider": "resend"}, inbox={"owner": "maria"})
    assert agent.hook("events", {"type": "email.sent"}).status_code == 401
    assert agent.hook("inbound", b"").status_code == 400
    signature, empty = "The signature is missing, wrong or too old.", "body: The post is empty."
    assert [entry.data["detail"] for entry in logged("hook.refused")] == [signature, empty]
    assert signature in admin.read("/admin/") and empty in admin.read("/admin/")
    assert signature not in member.read("/admin/") and empty in member.read("/admin/")
    assert len(member.listed(Activity, type="hook.refused")) == 1


def test_an_expired_token_is_logged(new_agent):
    token = new_agent(key={"issues_tokens": True}).token()
    pass_time(hours=2)
    token.try_send()
    assert [entry.data["code"] for entry in logged("credential.refused")] == ["expired"]


def test_the_list_gives_the_reason_beside_the_subject(admin, new_agent, provider):
    provider.script = [Reply(422, {"ErrorCode": 300, "Message": "Bad sender"})]
    new_agent().send(subject="Offer")
    work()
    assert "Offer: Postmark answered HTTP 422: Bad sender" in admin.read(url_of(Activity))


def test_search_finds_an_entry_by_address_agent_text_or_id(admin, member, new_agent):
    agent, other = new_agent(allowlist=["*"], owner="maria"), new_agent()
    agent.send(to=ADA, cc=[BO], bcc=["cy@example.net"], subject='Grüße für "Müller", 100%')
    other.try_send(to="stranger@example.com")
    other.receive(mail("Hello", sender="Dee <dee@example.edu>"))
    Agent.objects.filter(name=agent.name).update(name="renamed")

    def found(visitor, text):
        return [entry.type for entry in visitor.listed(Activity, q=text) if entry.type != "settings.changed"]

    uid = str(OutboundMessage.objects.get().uid)
    sent = (
        f"Lovelace, Ada <{ADA.upper()}>",
        BO,
        "@example.net",
        agent.name,
        "Renamed",
        "MÜLLER grüße",
        "100%",
        uid,
    )
    for text in (*sent, '"grüße für"'):
        assert found(admin, text) == found(member, text) == ["email.queued"], text
    assert found(admin, "stranger@example.com allowlist") == ["email.refused"]
    assert found(admin, " dee@example.edu ") == ["message.received"]
    for text in ("stranger", "dee@example.edu", '"für grüße"', "1_0", "\\", "'"):
        assert found(member, text) == [], text


@pytest.mark.parametrize("data", [{}, {"erased": True}])
def test_an_entry_that_has_lost_its_data_still_opens(admin, data):
    entry = Activity.objects.create(type="settings.changed", data=data)
    assert "settings.changed" in admin.read(page_of(entry)) and admin.listed(Activity) == [entry]


def test_a_member_finds_their_change_to_a_thread_by_its_type(member, give_agent):
    give_agent(member, "apricot")
    member.press(Thread.objects.get(), "Close")
    assert "Status: waiting → done. Labels: (empty)." in member.read(url_of(Activity), type="thread.updated")
    assert "waiting → done" in member.read(page_of(logged("thread.updated")[0]))
