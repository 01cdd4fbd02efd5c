"""The test of an unsaved inbox's SMTP login gives a plain reason for each failure."""

import pytest

from inboxes.models import Inbox
from inboxes.sync import logins
from integrations.lib.errors import UserFacingError
from tests.support.dovecot import PASSWORD


def check(server, password=PASSWORD, **changes):
    logins.check_smtp(
        Inbox(kind="imap", username="ada", **server.inbox_keys | changes), {"password": password}
    )


def reason(server, **changes):
    with pytest.raises(UserFacingError) as caught:
        check(server, **changes)
    return str(caught.value)


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_no_password_goes_to_a_server_that_is_not_trusted_or_not_allowed(new_submission, settings, security):
    server = new_submission(security)
    check(server)
    settings.MAILWARD_CA_FILE = ""
    assert "certificate" in reason(server)
    settings.MAILWARD_PRIVATE_HOSTS, before = [], server.connections
    assert "MAILWARD_PRIVATE_HOSTS" in reason(server)
    assert (len(server.logins), server.connections, server.sent) == (1, before, [])


def test_no_password_goes_out_without_tls(new_submission):
    server = new_submission("none")
    assert "does not offer STARTTLS" in reason(server) and server.logins == []


def test_the_wrong_security_names_the_ports(new_submission, monkeypatch):
    assert "port 587 with STARTTLS" in reason(new_submission("starttls"), smtp_security="tls")
    monkeypatch.setattr(logins, "TEST_SECONDS", 0.3)
    assert "port 465 with TLS" in reason(new_submission("tls"), smtp_security="starttls")


def test_each_refusal_has_its_advice(submission):
    assert "app password" in reason(submission, password="wrong")
    for phase, fault, advice in [
        ("auth", "535 5.7.139 SmtpClientAuthentication is disabled for the Tenant.", "SMTP is switched off"),
        ("auth", "535 5.7.139 Basic authentication is disabled.", "only OAuth"),
        ("auth", "534 5.7.9 Application-specific password required.", "needs an app password"),
        ("auth", "454 4.7.0 Try later", "at present"),
        ("greeting", "* OK IMAP ready", "does not speak SMTP"),
        ("greeting", "220-and so on\r\n" * 200, "does not speak SMTP"),
    ]:
        submission.fail(phase, fault)
        assert advice in reason(submission)


def test_a_server_without_a_password_login_says_so(new_submission):
    assert "Set up OAuth" in reason(new_submission(auth_exclude_mechanism=["PLAIN", "LOGIN"]))
