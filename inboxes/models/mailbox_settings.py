"""The validation rules for the settings of an IMAP inbox: its servers, ports and folders."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from django.core.exceptions import ValidationError

from inboxes.fields import folder_key
from integrations import fields

if TYPE_CHECKING:
    from inboxes.models.inbox import Inbox

# The settings that each name one folder, with what a message calls that folder.
_FOLDER_ROLES = {
    "folder": "the main folder",
    "sent_folder": "the Sent folder",
    "drafts_folder": "the Drafts folder",
    "archive_folder": "the archive folder",
}
# On a standard port, a server speaks only one of the two. With the other, both sides wait or hang up.
_SMTP_SECURITY_OF_PORT: dict[int | None, str] = {465: "tls", 587: "starttls", 25: "starttls"}

# A name, or an IPv4 or IPv6 address.
_HOST = re.compile(r"[\w.-]+|[0-9a-f.]*:[0-9a-f.]*:[0-9a-f:.]*")


def matching_smtp_settings(port: int | None, security: str, given: Collection[str]) -> tuple[int | None, str]:
    """Return `smtp_port` and `smtp_security`, with one following the other if only that one was `given`.

    Only a standard port follows or is followed. A port of None stands for the usual one.
    """
    if port not in _SMTP_SECURITY_OF_PORT or _SMTP_SECURITY_OF_PORT[port] == security:
        return port, security
    if "smtp_port" not in given:
        return None, security
    if "smtp_security" not in given:
        return port, _SMTP_SECURITY_OF_PORT[port]
    return port, security


def clean(inbox: "Inbox") -> None:
    """Normalise the settings and fill in the usual ports, or raise ValidationError."""
    fields.require(inbox, "host", "username", why="for an IMAP mailbox")
    if inbox.oauth_provider and not inbox.oauth_app_id:
        fields.require(inbox, "oauth_client_id", why="for OAuth")
    inbox.host = inbox.host.strip().lower()
    inbox.port = inbox.port or (143 if inbox.security == inbox.Security.STARTTLS else 993)
    if not _HOST.fullmatch(inbox.host):
        raise ValidationError({"host": "Give the host's name alone, such as imap.example.com."})
    for name in ("username", *_FOLDER_ROLES):
        if not getattr(inbox, name).isprintable():
            raise ValidationError({name: "This cannot hold line breaks or control characters."})
    _clean_smtp(inbox)
    _clean_folders(inbox)


def _clean_smtp(inbox: "Inbox") -> None:
    inbox.smtp_host = inbox.smtp_host.strip().lower()
    if not inbox.smtp_host:
        inbox.smtp_port = None
        return
    if not _HOST.fullmatch(inbox.smtp_host):
        raise ValidationError({"smtp_host": "Give the host's name alone, such as smtp.example.com."})
    inbox.smtp_port = inbox.smtp_port or (465 if inbox.smtp_security == inbox.Security.TLS else 587)
    needed = _SMTP_SECURITY_OF_PORT.get(inbox.smtp_port, inbox.smtp_security)
    if needed != inbox.smtp_security:
        message = (
            f"Port {inbox.smtp_port} uses {needed.upper()}. SMTP uses port 465 with TLS, "
            "or port 587 with STARTTLS."
        )
        raise ValidationError({"smtp_security": message})


def _clean_folders(inbox: "Inbox") -> None:
    """Refuse a folder with two roles. Mail in Sent would count as received, or an archive be read."""
    roles: dict[str, str] = {}
    for setting, role in _FOLDER_ROLES.items():
        name = getattr(inbox, setting)
        if name and roles.setdefault(folder_key(name), role) != role:
            raise _two_roles(setting, name, roles[folder_key(name)])
    # The main folder is read anyway, so listing it again does no harm.
    main = folder_key(inbox.folder)
    inbox.extra_folders = [name for name in inbox.extra_folders if folder_key(name) != main]
    for name in inbox.extra_folders:
        if folder_key(name) in roles:
            raise _two_roles("extra_folders", name, roles[folder_key(name)])


def _two_roles(setting: str, folder: str, role: str) -> ValidationError:
    return ValidationError({setting: f"{folder!r} is already {role}. A folder can have only one role."})
