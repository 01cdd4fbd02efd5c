"""A person who uses a mailbox on the test Dovecot, as a mail program would."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from email import message_from_bytes
from email.message import EmailMessage
from email.policy import default

INBOX, SENT, DRAFTS, ARCHIVE, TRASH = "INBOX", "Sent", "Drafts", "Archive", "Trash"


@dataclass
class Stored:
    uid: int
    # In lower case, without \Recent.
    flags: set[str]
    mail: EmailMessage
    raw: bytes


class Person:
    """Mails are named by their subjects. The methods work on every variant of the server."""

    def __init__(self, server, user, stay_logged_in=False):
        """Staying logged in is quicker, but only for one thread and a server that is never restarted."""
        self.server, self.user, self._stay_logged_in = server, user, stay_logged_in
        self._session, self._client = ExitStack(), None

    @contextmanager
    def _logged_in(self):
        if not self._stay_logged_in:
            with self.server.client(self.user) as client:
                yield client
            return
        self._client = self._client or self._session.enter_context(self.server.client(self.user))
        yield self._client

    def log_out(self):
        self._client = None
        self._session.close()

    def renumber(self, folder=INBOX, first_uid=1):
        """Give a folder a new UIDVALIDITY, as its server might."""
        self.log_out()
        return self.server.reset_uidvalidity(self.user, first_uid, folder)

    @contextmanager
    def open(self, folder=INBOX, readonly=False):
        with self._logged_in() as client:
            client.select_folder(folder, readonly=readonly)
            yield client
            if self._stay_logged_in:
                client.unselect_folder()

    def create(self, *folders):
        with self._logged_in() as client:
            for folder in folders:
                client.create_folder(folder)

    def deliver(self, raw, arrived=None):
        self.server.deliver(self.user, raw, arrived)

    def save(self, folder, raw, flags=("\\Seen",), arrived=None):
        """Append a mail to a folder, which is created if need be. `arrived` is in Unix seconds."""
        with self._logged_in() as client:
            if not client.folder_exists(folder):
                client.create_folder(folder)
            client.append(folder, raw, flags, arrived and datetime.fromtimestamp(arrived, UTC))

    def list(self, folder=INBOX):
        with self.open(folder, readonly=True) as client:
            return _list(client)

    def subjects(self, folder=INBOX):
        return [str(stored.mail["Subject"]) for stored in self.list(folder)]

    def find(self, folder, subject):
        [found] = [stored for stored in self.list(folder) if stored.mail["Subject"] == subject]
        return found

    def flag(self, folder, subject, *flags):
        with self.open(folder) as client:
            client.add_flags(_uids(client, subject), flags)

    def unflag(self, folder, subject, *flags):
        with self.open(folder) as client:
            client.remove_flags(_uids(client, subject), flags)

    def copy(self, folder, subject, to):
        with self.open(folder) as client:
            client.copy(_uids(client, subject), to)

    def move(self, folder, subject, to):
        with self.open(folder) as client:
            uids = _uids(client, subject)
            client.copy(uids, to)
            _expunge(client, uids)

    def delete(self, folder, subject):
        with self.open(folder) as client:
            _expunge(client, _uids(client, subject))


def _list(client):
    fetched = client.fetch(client.search(), ["FLAGS", "BODY.PEEK[]"])
    return [
        Stored(
            uid,
            {flag.decode().lower() for flag in items[b"FLAGS"]} - {"\\recent"},
            message_from_bytes(items[b"BODY[]"], policy=default),
            items[b"BODY[]"],
        )
        for uid, items in sorted(fetched.items())
    ]


def _uids(client, subject):
    uids = [stored.uid for stored in _list(client) if stored.mail["Subject"] == subject]
    assert uids, f"no mail has the subject {subject!r}"
    return uids


def _expunge(client, uids):
    client.delete_messages(uids)
    # Dovecot takes UID EXPUNGE even where it does not advertise UIDPLUS.
    client.expunge(uids)
