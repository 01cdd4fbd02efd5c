"""Tries a mailbox's login for the admin's forms. It changes nothing in the mailbox, and sends no mail."""

from dataclasses import dataclass

from inboxes import imap
from inboxes.admin.mailbox_status import missing_roles
from inboxes.models import Folder, Inbox
from inboxes.sync import discovery, logins
from integrations.lib.errors import UserFacingError


@dataclass(frozen=True)
class Check:
    """The result of logging in to one server."""

    protocol: str
    ok: bool
    text: str


def run(inbox: Inbox, typed: dict[str, str]) -> list[Check]:
    """Try IMAP, and SMTP if the inbox has a host for it. Call this outside any transaction.

    The inbox need not be saved. `typed` holds the secrets that are used in place of the stored ones.
    Afterwards it has the newest refresh token, which is the one to store.
    """
    checks = [_check_imap(inbox, typed)]
    if inbox.smtp_host:
        checks.append(_check_smtp(inbox, typed))
    return checks


def summary(checks: list[Check]) -> tuple[bool, str]:
    """Return whether all checks passed, and their texts on a line each."""
    lines = [f"{check.protocol}: {check.text}" if len(checks) > 1 else check.text for check in checks]
    return all(check.ok for check in checks), "\n".join(lines)


def _check_imap(inbox: Inbox, typed: dict[str, str]) -> Check:
    try:
        with imap.connect(logins.login_for(inbox, typed), logins.TEST_SECONDS) as session:
            count = session.open(inbox.folder).count
            uses_more_folders = inbox.follows_people or inbox.extra_folders
            found = discovery.find(inbox, session) if uses_more_folders else discovery.Found()
    except UserFacingError as error:
        return Check("IMAP", False, str(error))
    if found.problems:
        return Check("IMAP", False, " ".join(["The login works.", *found.problems]))
    sentences = [f"Connected. {inbox.folder} holds {count} message{'s' * (count != 1)}."]
    for name, role in found.roles.items():
        if role not in Folder.READ_ROLES:
            sentences.append(f"The {role} folder is {name!r}.")
    for role, effect in missing_roles(inbox, found.roles.values()).items():
        sentences.append(f"No {role} folder was found. {effect}")
    return Check("IMAP", True, " ".join(sentences))


def _check_smtp(inbox: Inbox, typed: dict[str, str]) -> Check:
    try:
        logins.check_smtp(inbox, typed)
    except UserFacingError as error:
        return Check("SMTP", False, str(error))
    return Check("SMTP", True, "Logged in. No mail was sent.")
