"""Tries a mailbox's login for the admin's forms. It changes nothing in the mailbox, and sends no mail."""

from collections.abc import Mapping
from dataclasses import dataclass

from inboxes.models import Inbox
from inboxes.sync import logins
from integrations.lib.errors import UserFacingError


@dataclass(frozen=True)
class Check:
    """The result of logging in to one server."""

    protocol: str
    ok: bool
    text: str


def run(inbox: Inbox, typed: Mapping[str, str]) -> list[Check]:
    """Try IMAP, and SMTP if the inbox has a host for it. Call this outside any transaction.

    The inbox need not be saved. `typed` holds the secrets that are used in place of the stored ones.
    """
    checks = [_check_imap(inbox, typed)]
    if inbox.smtp_host:
        checks.append(_check_smtp(inbox, typed))
    return checks


def summary(checks: list[Check]) -> tuple[bool, str]:
    """Return whether all checks passed, and their texts on a line each."""
    lines = [f"{check.protocol}: {check.text}" if len(checks) > 1 else check.text for check in checks]
    return all(check.ok for check in checks), "\n".join(lines)


def _check_imap(inbox: Inbox, typed: Mapping[str, str]) -> Check:
    try:
        count = logins.count_messages(inbox, typed)
    except UserFacingError as error:
        return Check("IMAP", False, str(error))
    return Check("IMAP", True, f"Connected. {inbox.folder} holds {count} message{'s' * (count != 1)}.")


def _check_smtp(inbox: Inbox, typed: Mapping[str, str]) -> Check:
    try:
        logins.check_smtp(inbox, typed)
    except UserFacingError as error:
        return Check("SMTP", False, str(error))
    return Check("SMTP", True, "Logged in. No mail was sent.")
