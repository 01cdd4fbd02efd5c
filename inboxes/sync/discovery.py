"""Finds the folders that an inbox uses on its server, and keeps its `Folder` rows up to date."""

from dataclasses import dataclass, field

from django.db import transaction

from inboxes import imap
from inboxes.imap import folder_roles
from inboxes.models import Cursor, Folder, Inbox
from inboxes.sync import poll_lease


@dataclass
class Found:
    """The folders that the server has for an inbox's settings."""

    # Each folder's role, by its name on the server. The main folder is the first.
    roles: dict[str, str] = field(default_factory=dict)
    # The role of each folder that a setting names and the server does not have.
    missing: dict[str, str] = field(default_factory=dict)

    @property
    def problems(self) -> list[str]:
        """A sentence for each missing folder."""
        return [
            f"The {role} folder {name!r} does not exist. Create it, or change the inbox's settings."
            for name, role in self.missing.items()
        ]


def find(inbox: Inbox, session: imap.Session) -> Found:
    """Ask the server for its folders and give them their roles. The inbox need not be saved."""
    found = Found({folder_roles.canonical(inbox.folder): Folder.Role.MAIN})
    listed = [folder for folder in session.connection.list_folders() if folder.selectable]
    special = {
        Folder.Role.SENT: inbox.sent_folder,
        Folder.Role.DRAFTS: inbox.drafts_folder,
        Folder.Role.ARCHIVE: inbox.archive_folder,
    }
    if not inbox.follows_people:
        special = {}
    by_setting = [(role, name) for role, name in special.items() if name]
    by_setting += [(Folder.Role.EXTRA, name) for name in inbox.extra_folders]
    for role, name in by_setting:
        if on_server := folder_roles.named(listed, name):
            found.roles.setdefault(on_server, role)
        else:
            found.missing[name] = role
    for role, name in special.items():
        best = None if name else folder_roles.best_for(role, listed, gmail=session.connection.is_gmail)
        # What people sent must not pass for received mail, even if Sent is listed as an extra folder.
        listed_as_extra = role == Folder.Role.SENT and found.roles.get(best or "") == Folder.Role.EXTRA
        if best and (best not in found.roles or listed_as_extra):
            found.roles[best] = role
    return found


def refresh(inbox: Inbox, cursor: Cursor, session: imap.Session) -> Found:
    """Find the folders and update the inbox's rows. The caller holds the mailbox's lease.

    An extra folder that is missing keeps its row, so that reading goes on from there if it comes back.
    """
    found = find(inbox, session)
    missing_extras = {name: role for name, role in found.missing.items() if role == Folder.Role.EXTRA}
    rows = list(inbox.folders.defer("history"))
    # The row of a missing folder has the server's spelling, which may differ from the setting's.
    spellings = [imap.ListedFolder(row.name, "", frozenset()) for row in rows if row.name not in found.roles]
    missing = {folder_roles.named(spellings, name) or name: role for name, role in missing_extras.items()}
    wanted = {name: role for name, role in (missing | found.roles).items() if len(name) <= 255}
    outdated = [row for row in rows if wanted.get(row.name) != row.role or row.is_of_other_account(inbox)]
    kept = {row.name: row for row in rows if row not in outdated}
    changed = [name for name in wanted if name not in kept or kept[name].missing != (name in missing)]
    if outdated or changed:
        with transaction.atomic():
            poll_lease.confirm(cursor)
            Folder.objects.filter(pk__in=[row.pk for row in outdated]).delete()
            for name in changed:
                state = {"missing": name in missing}
                new = {"role": wanted[name], "username": inbox.username.lower(), **state}
                Folder.objects.update_or_create(inbox=inbox, name=name, defaults=state, create_defaults=new)
    return found
