"""Integrations, inboxes, agents, keys, listeners and schedules."""

import json
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from activity.models import Listener, WebhookDelivery
from config.api.urls import RECORDS
from config.provisioning.file import BadConfig
from inboxes.models import Inbox
from integrations import vault
from integrations.models import Agent, Integration
from tests.support.calls import ADA, FROM, OWNER, mail, refused, unique
from tests.support.inprocess import SIGNING_SECRET, apply, logged

SECRET = "s3cret-of-the-tests"
ENDPOINT = {"url": "https://app.example.com/", "secret": SIGNING_SECRET}
MAILBOX = {"host": "imap.example.com", "username": "ada", "password": SECRET}
# Valid fields for each collection. The schedule needs the agent `one`.
VALID = {
    "integrations": {"provider": "resend", "from_address": FROM, "api_key": SECRET},
    "inboxes": MAILBOX,
    "agents": {"owner_email": OWNER},
    "listeners": ENDPOINT,
    "schedules": {**ENDPOINT, "cron": "0 7 * * *", "prompt": "Summarise.", "agent": "one"},
}


@pytest.fixture
def one_of_each(manager):
    return {table: manager.at("PUT", f"{table}/one", 201, **fields) for table, fields in VALID.items()}


def test_what_is_returned_can_be_sent_back_and_changes_nothing(manager, one_of_each):
    entries = len(logged("settings.changed"))
    for table, made in one_of_each.items():
        assert manager.at("GET", f"{table}/%20ONE%20/") == made
        assert manager.items(table) == [made]
        assert manager.at("PUT", f"{table}/One", **made) == made
        assert manager.at("PUT", f"{table}/one", **VALID[table]) == made
    assert len(logged("settings.changed")) == entries


def test_each_change_is_logged_with_the_keys_name(manager, one_of_each):
    manager.at("PUT", "agents/one", allowlist=[ADA])
    manager.at("POST", "agents/one/keys", 201, name="app")
    manager.at("DELETE", "agents/one/keys/app", 204)
    for table in reversed(VALID):
        manager.at("DELETE", f"{table}/one", 204)
        refused(manager.ask("GET", f"{table}/one"), 404, "not_found")
        refused(manager.ask("DELETE", f"{table}/one"), 404, "not_found")
        assert manager.items(table) == []
    actors = [entry.actor for entry in logged("settings.changed")]
    assert actors == ["config file", *["management key backend"] * (2 * len(VALID) + 3)]


def test_no_answer_holds_a_secret(manager, reader, one_of_each):
    key = manager.at("POST", "agents/one/keys", 201, name="app")["key"]
    oauth = {"oauth_client_id": "app", "oauth_client_secret": SECRET, "oauth_refresh_token": SECRET}
    answers = [
        one_of_each,
        manager.at("PUT", "inboxes/two", 201, **MAILBOX, oauth_provider="google", **oauth),
        manager.at("PUT", "integrations/one", signing_secret=SIGNING_SECRET),
        manager.at("PUT", "integrations/one", 400, api_key=f"{SECRET} with spaces"),
        manager.at("PUT", "integrations/one", 400, api_key_env=SECRET),
        *(manager.at("GET", path) for path in (*VALID, "agents/one/keys", "agents/one/keys/app", "activity")),
    ]
    for secret in (SECRET, SIGNING_SECRET, key, vault.digest(key), manager.key):
        assert secret not in json.dumps(answers)


def test_only_a_key_that_writes_is_shown_the_webhook_urls(manager, reader, one_of_each):
    url = manager.at("PUT", "inboxes/push", 201, kind="raw")["url"]
    events_url = one_of_each["integrations"]["events_url"]
    response = manager.request("POST", urlsplit(url).path, mail(), {"Content-Type": "message/rfc822"})
    assert response.status_code == 200
    assert events_url.endswith(f"/hooks/events/{vault.read(Integration.objects.get().events_token)}")
    assert "url" not in one_of_each["inboxes"]
    paths = ("inboxes", "inboxes/push", "integrations", "integrations/one", "activity")
    seen = json.dumps([reader.at("GET", path) for path in paths])
    assert not any(hidden.rpartition("/")[2] in seen for hidden in (url, events_url))


@pytest.mark.parametrize(
    ("table", "change", "field"),
    [
        ("integrations", {"api_url": "https://ada:pass@api.example.com"}, "api_url"),
        ("integrations", {"api_key": "two words"}, "api_key"),
        ("integrations", {"provider": "mailbox"}, "inbox"),
        ("inboxes", {"port": 70000}, "port"),
        ("inboxes", {"kind": "routed", "address": ADA}, "via"),
        ("agents", {"allowlist": ["example.com"]}, "allowlist"),
        ("agents", {"inboxes": ["none such"]}, "inboxes"),
        ("agents", {"alowlist": []}, "alowlist"),
        ("agents", {"trusted_recipients": ["*"]}, "trusted_recipients"),
        ("listeners", {"allow_tools": True}, "agent"),
        ("schedules", {"cron": "often"}, "cron"),
    ],
)
def test_a_bad_value_gets_the_config_files_message(manager, table, change, field):
    apply(agents=[{"name": "one", "owner_email": OWNER}])
    fields, secrets = VALID[table] | change, RECORDS[table].table.model.SECRETS
    message = manager.problems("PUT", f"{table}/new", **fields)[field]
    refused(manager.ask("GET", f"{table}/new"), 404, "not_found")
    entry = {f"{key}_env" if key in secrets else key: value for key, value in fields.items()}
    with pytest.raises(BadConfig) as from_file:
        apply(**{table: [{"name": "new", **entry}]})
    assert message in str(from_file.value)


def test_a_request_cannot_read_the_environment(manager, monkeypatch):
    monkeypatch.setenv("OPERATORS_KEY", SECRET)
    fields = {"provider": "resend", "from_address": FROM, "api_key_env": "OPERATORS_KEY"}
    assert "as api_key" in manager.problems("PUT", "integrations/one", **fields)["api_key_env"]


@pytest.mark.parametrize("value", ["a\0b", "\ud800", ["\ud800"], {"a": 1}, [["a"]], [None], 1e300, True])
def test_json_that_no_setting_can_hold_is_refused_by_name(manager, value):
    manager.at("PUT", "inboxes/one", 201, **MAILBOX)
    for field in ("labels", "username", "password", "port", "owner", "name"):
        assert list(manager.problems("PUT", "inboxes/one", **{field: value})) == [field]


@pytest.mark.every_database
@pytest.mark.parametrize(
    "value", ["", -1, 10**9, "é" * 2001, "http://[", ["a\nb", 5]], ids=lambda value: ascii(value)[:12]
)
def test_no_value_of_any_field_is_a_server_error(manager, one_of_each, value):
    for table, viewset in RECORDS.items():
        for key in viewset.table.request_keys:
            response = manager.ask("PUT", f"{table}/one", **{key: value})
            assert response.status_code in (200, 400), (table, key)


def test_a_bad_request_is_refused_in_the_usual_shape(manager):
    for body in (b"[]", b"{", b"null"):
        details = refused(manager.api("PUT", "/api/v1/manage/agents/a", body), 400, "invalid_arguments")
        assert list(details["fields"]) == ["body"]
    refused(manager.ask("PUT", "agents/a", timezone="x" * 2**20), 413, "too_large")
    refused(manager.ask("PATCH", "agents/a"), 405, "method_not_allowed")
    for name in ("a%00b", "%20", "x" * 101):
        assert list(manager.problems("PUT", f"agents/{name}", owner_email=OWNER)) == ["name"]
    assert list(manager.problems("GET", "agents?cursor=next&limit=0&page=2")) == ["limit", "cursor", "page"]


def test_loose_spellings_give_the_same_agent(manager):
    manager.at("PUT", "inboxes/Büro", 201)
    clean = {"owner_email": OWNER, "inboxes": ["Büro"], "approval": "outside_allowlist", "hourly_limit": 5}
    loose = {"owner_email": f" O <{OWNER.upper()}> ", "inboxes": "BÜRO", "approval": "Outside allowlist"}
    made = manager.at("PUT", "agents/Änne", 201, **clean)
    assert manager.at("PUT", "agents/äNNE", **loose, hourly_limit="5") == made


def test_null_clears_only_what_can_be_none(manager, one_of_each):
    fields = {"integration": "one", "from_address": ADA, "approval": "human", "allowlist": [ADA]}
    manager.at("PUT", "agents/one", **fields)
    agent = manager.at("PUT", "agents/one", **dict.fromkeys([*fields, "tools", "active", "owner_email"]))
    assert [agent[key] for key in fields] == [None, "", "human", [ADA]]
    assert agent["tools"] and agent["active"]
    manager.at("PUT", "integrations/one", hourly_limit=5)
    assert manager.at("PUT", "integrations/one", hourly_limit=None, api_key=None)["hourly_limit"] is None
    assert vault.read(Integration.objects.get().api_key) == SECRET


def test_a_secret_goes_to_a_new_place_only_if_it_is_given_again(manager, one_of_each):
    assert "again" in manager.problems("PUT", "inboxes/one", host="other.example.com")["password"]
    manager.at("PUT", "inboxes/one", host="other.example.com", password=" with spaces ")
    assert vault.read(Inbox.objects.get().password) == " with spaces "


def test_it_acts_as_an_admin_towards_the_config_file(manager):
    tables = {
        "inboxes": [{"name": "box"}],
        "agents": [{"name": "one", "owner_email": OWNER, "inboxes": ["box"], "active": True}],
    }
    apply(**tables)
    manager.at("PUT", "agents/one", inboxes=[], active=False)
    apply(**tables)
    agent = manager.at("GET", "agents/one")
    assert (agent["inboxes"], agent["active"]) == ([], False)
    agent = manager.at("PUT", "agents/one", inboxes=["box"], active=True)
    assert (agent["inboxes"], agent["active"]) == (["box"], True)


def test_a_new_owner_does_not_inherit_a_members_inbox(manager, member, new_member):
    new_member("noor")
    manager.at("PUT", "inboxes/private", 201, owner="maria")
    manager.at("PUT", "agents/one", 201, owner_email=OWNER, owner="maria", inboxes=["private"])
    agent = manager.at("PUT", "agents/one", owner="noor")
    assert agent["inboxes"] == [] and "no longer reads the inbox private" in agent["warnings"][0]


@pytest.mark.every_database
def test_it_cannot_open_a_members_inbox_to_integrations(manager, member):
    manager.at("PUT", "inboxes/private", 201, **MAILBOX, owner="maria")
    for change in ({"smtp_host": "smtp.example.com"}, {"sync": "two_way"}):
        problems = manager.problems("PUT", "inboxes/private", **change, password="wrong")
        assert list(problems) == list(change)
    assert (
        "member"
        in manager.problems("PUT", "integrations/a", **VALID["integrations"], inbox="private")["inbox"]
    )
    assert vault.read(Inbox.objects.get().password) == SECRET and not Integration.objects.exists()


def test_a_listener_of_a_deleted_inbox_is_not_widened_by_sending_it_back(manager, one_of_each):
    manager.at("PUT", "listeners/one", inbox="one")
    Listener.objects.update(inbox_id=10**9)
    assert list(manager.problems("PUT", "listeners/one", **manager.at("GET", "listeners/one"))) == ["inbox"]


def test_what_others_depend_on_is_not_deleted(manager, one_of_each):
    manager.at("PUT", "agents/one", integration="one")
    manager.at("PUT", "inboxes/routed", 201, kind="routed", via="one", address=ADA)
    for table in ("integrations", "inboxes"):
        refused(manager.ask("DELETE", f"{table}/one"), 409, "in_use")


def test_a_key_is_shown_once_and_revoked_with_its_tokens(manager, new_agent):
    agent = new_agent()
    keys = f"agents/{agent.name}/keys"
    made = manager.at("POST", keys, 201, name="app", issues_tokens=True)
    holder = agent.using(made.pop("key"))
    token = holder.token(subscriber=ADA)
    assert manager.at("GET", f"{keys}/APP") == made == manager.items(keys)[0]
    for _ in range(2):
        manager.at("DELETE", f"{keys}/app", 204)
    for caller in (holder, token):
        refused(caller.post("check_email"), 401, "unauthenticated")
    assert manager.at("GET", f"{keys}/app")["active"] is False
    for name in ("App", "", "a/b"):
        assert list(manager.problems("POST", keys, name=name)) == ["name"]
    refused(manager.ask("DELETE", f"agents/{new_agent().name}/keys/{agent.name}"), 404, "not_found")
    assert agent.subjects() == []


def test_a_chosen_key_works_and_is_not_sent_back(manager, new_agent):
    agent, key = new_agent(), unique()
    assert "key" not in manager.at("POST", f"agents/{agent.name}/keys", 201, name="app", key=key)
    assert agent.using(key).subjects() == []


@pytest.mark.every_database
def test_pages_miss_nothing_while_rows_come_and_go(manager):
    apply(agents=[{"name": f"a{number}", "owner_email": OWNER} for number in range(5)])
    first = manager.at("GET", "agents?limit=2")
    Agent.objects.filter(name="a3").delete()
    manager.at("PUT", "agents/later", 201, owner_email=OWNER)
    second = manager.at("GET", f"agents?limit=3&cursor={first['next_cursor']}")
    assert [agent["name"] for agent in first["items"] + second["items"]] == ["a4", "a3", "a2", "a1", "a0"]
    assert second["next_cursor"] is None


def test_a_list_takes_no_query_for_each_row(manager, new_agent):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            for path in (*VALID, "usage", "activity"):
                manager.items(path)
        return len(captured)

    new_agent()
    with_one = queries()
    new_agent()
    assert queries() == with_one


def test_a_former_resend_inbox_does_not_keep_its_integration_in_use(manager, one_of_each):
    manager.at("PUT", "inboxes/push", 201, kind="resend", integration="one")
    refused(manager.ask("DELETE", "integrations/one"), 409, "in_use")
    manager.at("PUT", "inboxes/push", kind="raw")
    manager.at("DELETE", "integrations/one", 204)
    assert Inbox.objects.get(name="push").integration_id is None


def test_other_customers_and_their_listeners_add_no_query_to_a_send_or_a_scrape(
    manager, new_agent, endpoint, client, settings
):
    def sign_up():
        agent = new_agent()
        fields = {"url": endpoint.url, "secret": SIGNING_SECRET, "event": "email.*", "inbox": agent.name}
        manager.at("PUT", f"listeners/{agent.name}", 201, **fields)
        return agent

    def queries(agent):
        with CaptureQueriesContext(connection) as captured:
            agent.send(subject=unique())
            assert client.get("/metrics", headers={"Authorization": "Bearer token"}).status_code == 200
        return len(captured)

    settings.MAILWARD_METRICS_TOKEN = "token"
    first = sign_up()
    queries(first)
    alone = queries(first)
    sign_up()
    assert queries(first) == alone
    assert list(WebhookDelivery.objects.values_list("endpoint__name", flat=True)) == [first.name] * 3
