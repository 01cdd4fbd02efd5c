"""The admin and the config file validate with the same rules, which are on the models."""

import pytest

from activity.models import Listener, Schedule
from config.provisioning.file import BadConfig
from inboxes.models import Inbox
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.support.calls import FROM, OWNER, unique
from tests.support.inprocess import SIGNING_SECRET, apply
from tests.support.visitor import errors

ENDPOINT = {"url": "https://app.example.com/", "secret": SIGNING_SECRET}
# For each table of the file: its model, and values that are valid.
VALID = {
    "integrations": (Integration, {"provider": "resend", "from_address": FROM, "api_key": "re_key"}),
    "inboxes": (Inbox, {"kind": "imap", "host": "imap.example.com", "username": "ada", "password": "pass"}),
    "agents": (Agent, {"owner_email": OWNER}),
    "listeners": (Listener, ENDPOINT),
    "schedules": (Schedule, {**ENDPOINT, "cron": "0 7 * * *", "prompt": "Summarise."}),
}
OAUTH = {"oauth_client_id": "app"}


def assert_both_refuse(admin, url, table, values, field, message):
    model = VALID[table][0]
    stored = list(model.objects.values())

    def form_name(name):
        return f"new_{name}" if name in model.SECRETS else name

    def file_key(name):
        return f"{name}_env" if name in model.SECRETS else name

    form_errors = errors(admin.submit(url, **{form_name(name): value for name, value in values.items()}))
    assert message in form_errors[form_name(field)]
    with pytest.raises(BadConfig) as refusal:
        apply(**{table: [{file_key(name): value for name, value in values.items() if value != ""}]})
    assert f"{file_key(field)}: {form_errors[form_name(field)]}" in str(refusal.value)
    assert list(model.objects.values()) == stored


@pytest.mark.parametrize(
    ("table", "change", "field", "message"),
    [
        ("integrations", {"name": "two\twords"}, "name", "one line"),
        ("integrations", {"api_url": "https://ada:pass@api.example.com"}, "api_url", "password out"),
        ("integrations", {"api_key": ""}, "api_key", "required"),
        ("integrations", {"api_key": "two words"}, "api_key", "no spaces"),
        ("integrations", {"signing_secret": "short"}, "signing_secret", "whsec_"),
        ("inboxes", {"host": "imaps://imap.example.com"}, "host", "name alone"),
        ("inboxes", {"username": ""}, "username", "required for an IMAP mailbox"),
        ("inboxes", {"port": 70000}, "port", "65535"),
        ("inboxes", {"password": ""}, "password", "required"),
        ("inboxes", {"password": "two\nlines"}, "password", "line breaks"),
        ("inboxes", {**OAUTH, "oauth_provider": "google"}, "oauth_refresh_token", "required"),
        ("inboxes", {**OAUTH, "oauth_provider": "microsoft"}, "oauth_client_secret", "required"),
        ("inboxes", {"kind": "resend"}, "integration", "required for a Resend inbox"),
        ("inboxes", {"trusted_authserv_id": "a.example, b.example"}, "trusted_authserv_id", "one name"),
        ("agents", {"allowlist": "example.com"}, "allowlist", "@example.com"),
        ("agents", {"attachment_hosts": "https://example.com/"}, "attachment_hosts", "not a host name"),
        ("listeners", {"allow_tools": "on"}, "agent", "required with allow_tools"),
        ("listeners", {"secret": ""}, "secret", "required"),
        ("agents", {"timezone": "Berlin"}, "timezone", "not a time zone"),
        ("schedules", {"timezone": "Berlin"}, "timezone", "not a time zone"),
    ],
)
def test_one_rule_refuses_a_bad_value_in_both(admin, table, change, field, message):
    model, valid = VALID[table]
    assert_both_refuse(admin, url_of(model, "add"), table, {"name": "new", **valid, **change}, field, message)


def test_both_want_the_password_again_for_another_server(admin):
    inbox = admin.add(Inbox, name="box", kind="imap", host="a.example", username="ada", new_password="pass")
    values = {"name": "box", "host": "b.example"}
    assert_both_refuse(admin, page_of(inbox), "inboxes", values, "password", "the host changed")


@pytest.mark.every_database
def test_a_stored_authserv_id_that_is_no_longer_valid_blocks_no_other_change(admin):
    inbox = Inbox.objects.create(name="old", trusted_authserv_id="MX.example.com; 1")
    entry = {"name": "old", "trusted_authserv_id": "MX.example.com; 1", "address": "old@example.com"}
    assert apply(inboxes=[entry]) == ["inbox old: updated"]
    admin.save(inbox, name="renamed")
    assert (inbox.name, inbox.address) == ("renamed", "old@example.com")


def test_a_key_cannot_be_renamed_to_another_key_of_its_agent(admin):
    keys = [{"name": name, "key_env": unique()} for name in ("one", "two")]
    apply(agents=[{"name": "helper", "owner_email": OWNER, "keys": keys}])
    response = admin.submit(page_of(ApiKey.objects.get(name="two")), name="ONE")
    assert errors(response)["name"].startswith("This name is taken: another API key of this agent")


@pytest.mark.every_database
def test_a_rule_about_a_field_that_a_member_cannot_see_is_still_shown(member):
    postmark = Integration.objects.create(name="was resend", provider="postmark", from_address=FROM)
    inbox = Inbox.objects.create(name="box", kind="resend", integration=postmark, owner=member.user)
    response = member.submit(page_of(inbox), name="renamed")
    assert errors(response) == {"__all__": "A Resend inbox needs a Resend integration."}
