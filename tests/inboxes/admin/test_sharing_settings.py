"""The settings for sending as a mailbox and sharing it, in the admin and in the config file."""

import pytest

from config.provisioning.file import BadConfig
from inboxes.admin.inbox_form import SENDING, SHARING
from inboxes.models import Inbox
from integrations import vault
from integrations.admin.markup import page_of
from tests.support.inprocess import apply, logged
from tests.support.visitor import errors

LOGIN = {"name": "box", "kind": "imap", "host": "imap.example.invalid", "username": "ada"}
SMTP = {"smtp_host": "smtp.example.invalid"}
SHARED = {
    **SMTP, "smtp_port": 2465, "smtp_security": "tls", "sync": "two_way", "idle": True,
    "extra_folders": ["Bills, paid", "Entwürfe alt"], "sent_folder": "Out", "drafts_folder": "Unsent",
    "archive_folder": "Done",
}  # fmt: skip


def stored(*names):
    return Inbox.objects.values(*names).get()


@pytest.fixture(params=["admin", "config file"])
def change(request, admin):
    """Change the inbox `box` in one of the two ways. Return the errors as text, or "" if it was saved."""
    apply(inboxes=[{**LOGIN, "password_env": "first"}])

    def in_admin(password="", **values):
        typed = {name: "\r\n".join(one) if isinstance(one, list) else one for name, one in values.items()}
        response = admin.submit(page_of(Inbox.objects.get()), new_password=password, **typed)
        if response.status_code == 302:
            return ""
        return " ".join(f"{name}: {text}" for name, text in errors(response).items())

    def in_file(password="", **values):
        try:
            apply(inboxes=[{"name": "box", **values, **({"password_env": password} if password else {})}])
        except BadConfig as error:
            return str(error)
        return ""

    return in_admin if request.param == "admin" else in_file


def test_every_setting_is_stored_and_logged_once(change):
    assert change(password="first", **SHARED) == ""
    assert stored(*SHARED) == SHARED
    entries = logged("settings.changed")
    assert SHARED.items() <= entries[-1].data["changes"].items()
    assert change(**SHARED) == "" and logged("settings.changed") == entries
    assert change(idle=False) == "" and stored(*SHARED) == SHARED | {"idle": False}


def test_sloppy_spellings_mean_the_same(change):
    for typed, meant in [("two-way", "two_way"), ("off", "off"), ("Two Way", "two_way"), (" READ ", "read")]:
        assert change(sync=typed) == "" and stored("sync") == {"sync": meant}
    typed = {"smtp_host": " SMTP.Example.invalid ", "smtp_security": "Start-TLS", "sent_folder": " Out "}
    assert change(password="first", **typed, extra_folders=[" Bills", "", "Bills ", "inbox"]) == ""
    meant = {**SMTP, "smtp_security": "starttls", "sent_folder": "Out", "extra_folders": ["Bills"]}
    assert stored(*meant) == meant


def test_the_file_may_write_sync_as_false_but_true_could_mean_two_things(database):
    apply(inboxes=[{**LOGIN, "password_env": "first", "sync": "read"}])
    with pytest.raises(BadConfig, match="sync: This must be one of: off, read, two_way"):
        apply(inboxes=[{"name": "box", "sync": True}])
    apply(inboxes=[{"name": "box", "sync": False}])
    assert stored("sync") == {"sync": "off"}


def test_a_bad_value_is_named_and_nothing_is_saved(change):
    before = stored()
    for values, message in [
        ({"sync": "both"}, "sync: "),
        ({"smtp_host": "smtp.example.invalid:587"}, "smtp_host: Give the host's name alone"),
        ({**SMTP, "smtp_port": 0}, "smtp_port: Ensure this value is greater"),
        ({**SMTP, "smtp_port": 587, "smtp_security": "tls"}, "smtp_security: Port 587 uses STARTTLS"),
        ({"sent_folder": "inbox"}, "sent_folder: 'inbox' is already the main folder"),
        ({"sent_folder": "Out", "drafts_folder": "OUT"}, "drafts_folder: 'OUT' is already the Sent folder"),
        ({"archive_folder": "Done", "extra_folders": ["Done"]}, "extra_folders: 'Done' is already the arch"),
        ({"archive_folder": "a\tb"}, "archive_folder: This cannot hold line breaks"),
        ({"extra_folders": [f"f{n}" for n in range(21)]}, "extra_folders: An inbox can have at most 20"),
    ]:
        assert message in change(password="first", **values)
        assert stored() == before


def test_the_standard_ports_and_the_security_follow_each_other(change):
    for values, port, security in [
        (SMTP, 587, "starttls"),
        ({"smtp_security": "tls"}, 465, "tls"),
        ({"smtp_security": "starttls"}, 587, "starttls"),
        ({"smtp_port": 465}, 465, "tls"),
        ({"smtp_port": 2525}, 2525, "tls"),
        ({"smtp_security": "starttls"}, 2525, "starttls"),
        ({"smtp_port": ""}, 587, "starttls"),
    ]:
        assert change(password="first", **values) == ""
        assert stored("smtp_port", "smtp_security") == {"smtp_port": port, "smtp_security": security}


def test_the_password_goes_to_a_new_smtp_server_only_if_it_is_given_again(change):
    assert "again, since the SMTP host changed" in change(**SMTP)
    assert change(password="second", **SMTP) == ""
    assert "again, since the SMTP host changed" in change(smtp_host="other.example.invalid")
    assert "again, since the SMTP port changed" in change(smtp_port=2525)
    assert "again, since the SMTP port changed" in change(smtp_security="tls")
    assert stored("smtp_host", "smtp_port") == {**SMTP, "smtp_port": 587}


def test_clearing_the_smtp_host_keeps_the_password_but_setting_it_again_needs_it(change):
    assert change(password="second", **SMTP) == change(smtp_host="") == ""
    inbox = Inbox.objects.get()
    assert (inbox.smtp_host, inbox.smtp_port, vault.read(inbox.password)) == ("", None, "second")
    assert "again, since the SMTP host changed" in change(**SMTP)
    assert "again, since the host changed" in change(host="other.example.invalid")


def test_oauth_secrets_do_not_follow_to_an_smtp_server_either(member):
    app = {"oauth_provider": "microsoft", "oauth_client_id": "app"}
    secrets = {"new_oauth_client_secret": "secret", "new_oauth_refresh_token": "token"}
    inbox = member.add(Inbox, **LOGIN, **app, **secrets)
    assert errors(member.submit(page_of(inbox), **SMTP)).keys() == secrets.keys()


def test_a_password_does_not_reach_an_smtp_server_by_way_of_another_kind(member):
    inbox = member.add(Inbox, **LOGIN, new_password="first")
    member.save(inbox, kind="raw", **SMTP)
    assert "new_password" in errors(member.submit(page_of(inbox), kind="imap"))


@pytest.mark.every_database
def test_a_post_without_these_fields_keeps_what_is_stored(admin):
    omitted = dict.fromkeys([*SENDING, *SHARING], False)
    inbox = admin.add(Inbox, **LOGIN, **omitted, new_password="first")
    assert (inbox.sync, inbox.idle, inbox.smtp_host, inbox.extra_folders) == ("off", False, "", [])
    apply(inboxes=[{"name": "box", "password_env": "first", **SHARED}])
    admin.save(inbox, **omitted, name="renamed")
    assert stored(*SHARED) == SHARED
    assert logged("settings.changed")[-1].data["changes"] == {"name": "renamed"}


def test_a_preset_does_not_let_integrations_send_as_a_members_mailbox(member):
    inbox = member.add(Inbox, name="box", preset="Zoho", username="ada", new_password="first")
    assert (inbox.host, inbox.smtp_host, inbox.sync) == ("imap.zoho.com", "", "off")
