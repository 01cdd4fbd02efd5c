import io

import pytest
from django.core.management import CommandError, call_command

from activity.models import Activity, Listener, Schedule
from email_tools.models import Tool
from inboxes.models import Inbox
from integrations import vault
from integrations.models import Agent, ApiKey, Integration, Secret
from tests.support.inprocess import SIGNING_SECRET

FILE = """
[[integrations]]
name = "main"
provider = "postmark"
from_address = "Büro, Acme <support@acme.example>"
api_key_env = "PROVIDER_KEY"
signing_secret_env = "NOT_SET_AND_NOT_USED"

[[inboxes]]
name = "support"
kind = "imap"
host = "imap.acme.example"
username = "support"
password_env = "MAILBOX_PASSWORD"

[[agents]]
name = "helper"
owner_email = "owner@acme.example"
integration = "main"
inboxes = ["support"]
tools = ["send_email", "check_email"]
allowlist = ["@acme.example"]
hourly_limit = 5

[[agents.keys]]
name = "backend"
key_env = "HELPER_KEY"
issues_tokens = true

[[listeners]]
name = "answer"
inbox = "support"
url = "http://agents:9000/mail"
secret_env = "LISTENER_SECRET"

[[schedules]]
name = "morning"
cron = "0 7 * * 1-5"
timezone = "Europe/Berlin"
agent = "helper"
prompt = "Summarise."
url = "https://agents.acme.example/run"
secret_env = "LISTENER_SECRET"
"""
SECRETS = {
    "PROVIDER_KEY": "provider-key-value",
    "MAILBOX_PASSWORD": "pässword of the mailbox",
    "HELPER_KEY": "k" * 32,
    "LISTENER_SECRET": SIGNING_SECRET,
}


@pytest.fixture
def apply(database, tmp_path, monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)

    def run(text=FILE, encoding="utf-8"):
        (file := tmp_path / "mailward.toml").write_bytes(text.encode(encoding))
        call_command("apply", file, stdout=(output := io.StringIO()))
        return {line.rpartition(": ")[2] for line in output.getvalue().splitlines()}

    return run


def test_it_creates_once_and_then_changes_nothing(apply):
    assert apply() == {"created"}
    assert Integration.objects.get().from_address == '"Büro, Acme" <support@acme.example>'
    assert (Inbox.objects.get().port, Listener.objects.get().inbox_id) == (993, Inbox.objects.get().pk)
    assert Schedule.objects.get().next_fire_at.hour in (5, 6)
    entries, encrypted = (
        Activity.objects.count(),
        [bytes(secret.sealed) for secret in Secret.objects.order_by("pk")],
    )
    assert apply() == {"unchanged"}
    [message] = apply("")
    assert "it declares nothing, so nothing was changed" in message
    assert Activity.objects.count() == entries
    assert [bytes(secret.sealed) for secret in Secret.objects.order_by("pk")] == encrypted


def test_a_file_from_windows_typed_sloppily_is_the_same_file(apply):
    apply()
    sloppy = FILE
    for clean, typed in [
        ('"postmark"', '" Postmark"'),
        ('= "main"', '= "Main "'),
        ("= 5", '= "5"'),
        ("= true", '= "Yes"'),
        ('["@acme.example"]', '"@ACME.example;"'),
        ('["send_email", "check_email"]', '"check_email, Send_Email"'),
    ]:
        sloppy = sloppy.replace(clean, typed)
    assert apply(sloppy.replace("\n", "\r\n"), "utf-8-sig") == {"unchanged"}
    with pytest.raises(CommandError, match="not UTF-8"):
        apply(FILE, "utf-16")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "hourly_limit",
            "hourly_limt",
            r"\[\[agents\]\] number 1 \('helper'\): hourly_limt: .*mean hourly_limit",
        ),
        ("= 5", "= -5", "hourly_limit"),
        ("= 5", "= true", "hourly_limit"),
        ("= 5", "= ", "line 23"),
        ('"@acme.example"', '"acme.example"', "allowlist: .*write @acme.example"),
        ('"check_email"', '"chek_email"', "tools: .*mean check_email"),
        ('"postmark"', '"smtp"', "provider: .*postmark, resend, sandbox"),
        ('"HELPER_KEY"', '"UNSET"', "agents.keys.*key_env: .*UNSET is not set"),
        ('"HELPER_KEY"', '"PROVIDER_KEY"', "32 or more"),
        ('api_key_env = "PROVIDER_KEY"', "", "api_key_env: This is required"),
        ("api_key_env", "api_key", "never in the file"),
        ('owner_email = "owner@acme.example"', "", "owner_email: This is required"),
        ('host = "imap.acme.example"', 'host = "imaps://imap.acme.example:993"', "host: "),
        ('"0 7 * * 1-5"', '"0 7 * *"', "cron: "),
        ('"Europe/Berlin"', '"../Berlin"', "timezone: "),
        ('"http://agents:9000/mail"', '"agents/mail"', "url: "),
        ("[[listeners]]", "[listeners]", "double brackets"),
        ("[[listeners]]", "[[listener]]", "mean listeners"),
        ('name = "morning"', "", "name: This is required"),
    ],
)
def test_a_bad_file_names_the_entry_and_changes_nothing(apply, old, new, message):
    with pytest.raises(CommandError, match=message):
        apply(FILE.replace(old, new))
    assert not Integration.objects.exists() and not Secret.objects.exists()


def test_a_secret_pasted_in_place_of_a_name_is_not_repeated(apply):
    with pytest.raises(CommandError) as caught:
        apply(FILE.replace('"PROVIDER_KEY"', '"re_123abc"'))
    assert "api_key_env" in str(caught.value) and "123abc" not in str(caught.value)


def test_it_revives_nothing_that_an_admin_took_away(apply):
    apply()
    agent = Agent.objects.get()
    ApiKey.objects.update(active=False, issues_tokens=False)
    Agent.objects.update(active=False)
    agent.tools.remove(Tool.objects.get(name="send_email"))
    apply(FILE.replace("hourly_limit = 5", "hourly_limit = 6\nactive = true"))
    assert Agent.objects.values_list("active", "hourly_limit").get() == (False, 6)
    assert ApiKey.objects.values_list("active", "issues_tokens").get() == (False, False)
    assert [tool.name for tool in agent.tools.all()] == ["check_email"]


def test_a_shorter_list_takes_grants_away(apply):
    apply()
    apply(FILE.replace('inboxes = ["support"]', "inboxes = []"))
    assert not Agent.objects.get().inboxes.exists() and Inbox.objects.exists()


def test_a_secret_is_rewritten_only_when_its_variable_changes(apply, monkeypatch):
    apply()
    vault.write(Inbox.objects.get(), "password", "set in the admin")
    apply()
    assert vault.read(Inbox.objects.get().password) == "set in the admin"
    monkeypatch.setenv("MAILBOX_PASSWORD", "newer")
    apply()
    assert vault.read(Inbox.objects.get().password) == "newer"


def test_a_stored_secret_does_not_follow_to_a_new_address(apply):
    apply()
    for entry in (
        '[[inboxes]]\nname="support"\nhost="other.example"',
        '[[integrations]]\nname="main"\napi_url="https://other.example"',
    ):
        with pytest.raises(CommandError, match="given again"):
            apply(entry)
    vault.write(Inbox.objects.get(), "password", "set in the admin")
    apply(FILE.replace("imap.acme.example", "other.example"))
    assert vault.read(Inbox.objects.get().password) == SECRETS["MAILBOX_PASSWORD"]


def test_no_secret_is_in_a_dump(apply):
    apply()
    call_command("dumpdata", stdout=(dump := io.StringIO()))
    assert "helper" in dump.getvalue()
    assert [name for name, value in SECRETS.items() if value in dump.getvalue()] == []
