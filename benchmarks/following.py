"""Measures a poll of a large, synced mailbox in which nothing has happened, with and without CONDSTORE.

Filling the mailbox by polls would take minutes. So the server holds copies of a few mails, and the database
gets a stored mail and a Location for each of them directly. A quiet poll reads the content of neither.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks.environment import mailbox
from benchmarks.speed.results import Result, against_limit
from benchmarks.table import print_table
from tests.support.calls import mail
from tests.support.dovecot import dovecot_server
from tests.support.product import installation

USER = "support@example.com"
POLLS = 21
_WITHOUT_CONDSTORE = "imap_capability = IMAP4rev1 SASL-IR ID UIDPLUS\n"
# Prints the duration of each poll in milliseconds, after a first one that compares every Location.
_SCRIPT = """
import json, time, uuid
from django.utils import timezone
from inboxes.models import Cursor, Folder, Location, Message
from inboxes.sync import polls

def poll():
    start = time.perf_counter()
    result = polls.poll(polls.mailboxes(), inbox.pk)
    assert result == polls.Result(), result
    return (time.perf_counter() - start) * 1000

inbox = polls.mailboxes().get()
poll()
folder, validity = inbox.folders.get(role="main"), Cursor.objects.get(pk=inbox.pk).validity
for start in range(1, {mails} + 1, 5000):
    uids = range(start, min(start + 5000, {mails} + 1))
    stored = Message.objects.bulk_create(
        Message(inbox=inbox, identity=uid, thread_id=uuid.uuid4(), date=timezone.now(), size=1)
        for uid in uids
    )
    Location.objects.bulk_create(
        Location(message=message, folder=folder, validity=validity, uid=uid, flags=["\\\\Seen"])
        for uid, message in zip(uids, stored)
    )
Folder.objects.filter(pk=folder.pk).update(compared_validity=None)
poll()
print(json.dumps([poll() for _ in range({polls})]))
assert folder.locations.count() == {mails}
"""


def _fill(dovecot: Any, count: int) -> None:
    with dovecot.client(USER) as client:
        for name in ("Sent", "Drafts", "Archive"):
            client.create_folder(name)
        # Dovecot allows about 32,000 copies of one mail.
        for _ in range(count // 10_000 + 1):
            client.append("INBOX", mail(), ["\\Seen"])
        while (there := client.select_folder("INBOX")[b"EXISTS"]) < count:
            client.copy(f"1:{min(there, count - there, 10_000)}", "INBOX")


def _milliseconds(stack: str, mails: int, *, condstore: bool) -> list[float]:
    """Return the durations of whole polls, from taking the lease to recording the result."""
    # With a file for each mail, filling the mailbox would take most of the time.
    config = "mail_location = mdbox:~/mdbox\n" + ("" if condstore else _WITHOUT_CONDSTORE)
    with tempfile.TemporaryDirectory() as folder, dovecot_server(more_config=config) as dovecot:
        _fill(dovecot, mails)
        trust = {"MAILWARD_CA_FILE": dovecot.ca_file, "MAILWARD_PRIVATE_HOSTS": dovecot.host}
        with installation(folder, stack, durable=True, **trust) as product:
            product.apply(inboxes=[mailbox(product, dovecot, USER, name="support", sync="read", backfill=0)])
            script = _SCRIPT.format(mails=mails, polls=POLLS if condstore else 3)
            return list(json.loads(product.run("shell", "-v0", "-c", script, check=True).stdout))


def quiet_polls(stack: str, mails: int) -> Iterator[Result]:
    work = f"A poll of a quiet, synced mailbox of {mails:,} mails"
    times = _milliseconds(stack, mails, condstore=True)
    yield against_limit(f"{work}, with CONDSTORE", median(times), 100, "ms")
    yield Result("The fastest and the slowest of those polls", f"{min(times):,.0f} and {max(times):,.0f} ms")
    yield Result(f"{work}, without", f"{median(_milliseconds(stack, mails, condstore=False)):,.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=["production", "embedded"], default="production")
    parser.add_argument("--mails", type=int, default=100_000)
    options = parser.parse_args()
    rows = (result.cells for result in quiet_polls(options.stack, options.mails))
    print_table(["Work", "Mailward", "Compared with", "Target", "Holds"], rows)
